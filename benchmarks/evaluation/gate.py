"""The gate's false blocks, warnings and power, beside the textbook gate's."""

import itertools
import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from judgekit_core import Scale
from judgekit_stats import audit, compare, gate
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.paired import Layout, Paired
from judgekit_stats.exact import wilson
from judgekit_stats.gates.default import DefaultGate
from judgekit_stats.gates.policy import Policy
from judgekit_stats.gates.rechecks import Request
from judgekit_stats.gates.threshold import ThresholdGate

HERE = Path(__file__).resolve().parent

sys.path.insert(0, str(HERE))
from gate_worlds import (  # noqa: E402
    BASELINES,
    STORED,
    World,
    beta,
    check,
    mix,
    simulate,
    textbook_blocks,
    unlucky_teams,
)
from tables import table  # noqa: E402

DATA = HERE.parents[2] / "shared" / "data"
PLOT = HERE.parents[1] / "docs" / "gate-power.svg"
COLUMNS = ["no rechecks", "stored", "live"]

UNCHANGED = {
    "150 items, 24% are coin flips": World(mix(0.24)),
    "30 items, 15% are coin flips": World(mix(0.15), 30),
    "10 items, 60% are coin flips": World(mix(0.6), 10),
    "200 items with chances from Beta(4, 1)": World(beta(4, 1), 200),
    "10 slices of 15, 60% are coin flips": World(mix(0.6), 150, 10),
    "10 slices of 50, 24% are coin flips": World(mix(0.24), 500, 10),
    "5 slices of 30, 60% are coin flips, 4 metrics": World(mix(0.6), 150, 5, metrics=4),
    "fractional scores, 5 slices of 20": World(beta(2, 2), 100, 5, levels=4),
    "3 repeats, 3 slices of 20": World(beta(1, 1), 60, 3, repeats=3),
    "30 clusters of 5 that move as one": World(mix(0.6), 150, 3, cluster=5),
    "200 items, 0.5% of the candidate's tries unscored": World(mix(0.24), 200, unscored=0.005),
}
SAME_RATE = {
    "Beta(4, 1); the candidate turns deterministic": World(beta(4, 1, 1), 200),
    "the same in 10 slices of 30": World(beta(4, 1, 1), 300, 10),
    "Beta(4, 1); a deterministic baseline turns flaky": World(beta(4, 1, 0), 200),
    "6% break and 6% are fixed for good": World(mix(0, 0.06, 0.06)),
    "4% are fixed for good, the rest fall 4.2 points": World(
        mix(fixed=0.04, rest=(0.9, 0.9 - 0.04 / 0.96))
    ),
    "100 hard items (10% pass), 3 repeats; turns deterministic": World(
        beta(1, 9, 1), 100, repeats=3
    ),
    "10 slices of 20 (20% pass), 5 repeats; turns deterministic": World(
        beta(20, 80, 1), 200, 10, repeats=5
    ),
}
WORSE = {
    "**5% break for good; 12% are coin flips**": World(mix(0.12, 0.05)),
    "10% break for good; 8% are coin flips": World(mix(0.08, 0.1)),
    "8% break and 3% are fixed for good": World(mix(0, 0.08, 0.03)),
    "every item falls from 94% to 89%": World(mix(rest=(0.94, 0.89))),
    "200 items; a deterministic baseline turns flaky and 8 points worse": World(
        beta(4, 1, 0, 0.08), 200
    ),
    "200 items; a flaky baseline turns deterministic and 8 points worse": World(
        beta(4, 1, 1, 0.08), 200
    ),
    "**10 slices of 50; 20% of one breaks; 24% are coin flips**": World(
        mix(0.24, 0.2, part=0.1), 500, 10
    ),
    "10 slices of 50; every item of one falls 20 points": World(
        beta(4, 1, drop=0.2, part=0.1), 500, 10
    ),
    "20 items; half break for good; 20% are coin flips": World(mix(0.2, 0.5), 20),
}


def percent(share):
    return f"{share:.1%}"


def reruns_for(world, most):
    """Worlds with slices cost several times as much, and get fewer reruns."""
    return most if world.slices == 1 else most // 2


def null_table(worlds, warnings):
    rows = []
    for seed, (label, world) in enumerate(worlds.items()):
        rates = simulate(world, reruns := reruns_for(world, 4000), seed=seed)
        cells = [
            percent(rates[name, "fail"]) + f" ({percent(rates[name, 'warn'])})" * warnings
            for name in BASELINES
        ]
        calls = " / ".join(f"{rates[name, 'calls']:.0%}" for name in ("stored", "live"))
        rows.append([label, f"{reruns:,}", percent(rates["textbook", "fail"]), *cells, calls])
    return table(["world", "reruns", "textbook", *COLUMNS, "more calls"], rows)


def power_table():
    rows = []
    for label, world in WORSE.items():
        rates = simulate(world, reruns_for(world, 1500))
        shares = [percent(rates[name, "fail"]) for name in ("textbook", *BASELINES)]
        calls = " / ".join(f"{rates[name, 'calls']:.0%}" for name in ("stored", "live"))
        rows.append([label, *shares, calls])
    return table(["world", "textbook", *COLUMNS, "more calls"], rows)


def luck_table(teams=600):
    label = "200 items with chances from Beta(4, 1)"
    counts = [unlucky_teams(UNCHANGED[label], teams, rounds) for rounds in (1, STORED)]
    cells = [wilson(count, teams).percent() for count in counts]
    return table([f"{teams} teams", "1 stored try", f"{STORED} stored tries"], [[label, *cells]])


def rules_table():
    """Each row gives a policy, a world, and what the policy ought to do there."""
    both = {"both": {"all": ["m0", "m1"]}}
    steady, flaky = World(mix(rest=(0.9, 0.9)), 200), World(mix(0.24), 150, 5)
    cases = [
        ("floor 85%; true rate 90%, 200 items", DefaultGate(min=0.85), {}, steady, "pass"),
        ("floor 88%; the same", DefaultGate(min=0.88), {}, steady, "pass"),
        ("floor 95%; the same", DefaultGate(min=0.95), {}, steady, "block"),
        ("mandatory 70%; true rate 88%, 30 items", DefaultGate(mandatory={"s0": 0.7}), {}, flaky,
         "pass"),
        ("mandatory 80%; the same", DefaultGate(mandatory={"s0": 0.8}), {}, flaky, "pass"),
        ("a composite of two metrics; the candidate turns deterministic", DefaultGate(), both,
         World(beta(4, 1, 1), metrics=2), "pass"),
        ("threshold gate, 3 points; 24% are coin flips", ThresholdGate(max_drop=0.03), {},
         World(mix(0.24)), "pass"),
        ("threshold gate, 3 points; 5% break, 12% are coin flips", ThresholdGate(max_drop=0.03), {},
         World(mix(0.12, 0.05)), "block"),
    ]  # fmt: skip
    rows = []
    for label, decider, composites, world, ought in cases:
        rates = simulate(world, 600, ("none", "stored"), Policy(decider, composites=composites))
        rows.append([label, ought, *(percent(rates[name, "fail"]) for name in ("none", "stored"))])
    return table(["rule and world", "ought to", "blocked", "with stored rechecks"], rows)


def hidden_failures(reruns=1000):
    """The verdicts when 8% of 150 items break, and three of the failures are left unscored."""
    random, world = np.random.default_rng(0), World(mix(0.12, 0.08))
    layout, counts = world.layout(), Counter()
    for _ in range(reruns):
        run = world.system(random)
        old, new = (run(Request(side, layout.groups[None], range(1))) for side in (0, 1))
        whole = check(world, layout, run, old, 0, candidate=new)[0].status
        new["m0"][np.flatnonzero(new["m0"] < old["m0"])[:3]] = np.nan
        if whole == "fail":
            counts[check(world, layout, run, old, 0, candidate=new)[0].status] += 1
    return counts


def timings(by=1.0, drift=0.0, spread=0.3, stalls=0.0, slow=0.0):
    """Lognormal timings. `drift` moves a whole run at once, `stalls` are 20 times as long on
    either side, and the candidate is `by` times slower and takes 30 s on a share `slow`."""

    def draw(random, n):
        sides = random.lognormal(-0.8, 0.4, n) * random.lognormal(0, spread, (2, n))
        sides *= random.lognormal(0, drift, (2, 1))
        sides *= np.where(random.random((2, n)) < stalls, 20, 1)
        sides[1] *= by
        sides[1, : round(slow * n)] = 30
        return sides

    return draw


TIMINGS = {
    "unchanged": timings(),
    "unchanged; 3% of calls stall": timings(stalls=0.03),
    "unchanged; each run drifts by 5%": timings(drift=0.05),
    "unchanged; each run drifts by 10%": timings(drift=0.1),
    "1.5 times slower": timings(by=1.5),
    "10 times slower": timings(by=10),
    "5% of items take 30 s": timings(slow=0.05),
}


def paired(sides, scale, lower=True):
    n = sides.shape[1]
    layout = Layout([""] * n, [None] * n, np.ones(n, dtype=bool))
    scores = Paired(sides[0, :, None], sides[1, :, None], lower, scale=scale)
    return Comparison(layout, {"m": scores}, simulated=True)


def timing_table(reruns=1000):
    mean, p95 = Scale("quantity", "s"), Scale("quantity", "s", percentile=95)
    rules = [(mean, 100, None), (p95, 30, None), (p95, 100, None), (p95, 100, 20)]
    rows = []
    for label, draw in TIMINGS.items():
        rows.append([label])
        for scale, n, ceiling in rules:
            random, decider = np.random.default_rng(0), DefaultGate(max=ceiling)
            found = Counter(
                decider.decide(paired(draw(random, n), scale)).status for _ in range(reruns)
            )
            rows[-1].append(
                f"{percent(found['fail'] / reruns)} ({percent(found['warn'] / reruns)})"
            )
    return table(["world", "mean", "p95, 30 items", "p95", "p95 with a 20 s ceiling"], rows)


def kinds_table(reruns=1500):
    """Worlds in which the two sides have the same mean, or the same p95, and different shapes."""
    cost, p95 = Scale("quantity", "USD"), Scale("quantity", "USD", percentile=95)
    stars = Scale("rating", bounds=(1, 5))

    def skewed(sigmas, level):
        sigma = np.array(sigmas)[:, None]
        return lambda random, n: np.exp(sigma * random.normal(size=(2, n)) - level(sigma)) / 100

    def ratings(random, n):
        return np.array([np.full(n, 2.0), random.choice([1.0, 5.0], n, p=[0.75, 0.25])])

    cases = [
        ("mean cost; both skewed", cost, skewed((0.8, 0.8), lambda s: s * s / 2)),
        ("mean cost; only the baseline is skewed", cost, skewed((0.8, 0.1), lambda s: s * s / 2)),
        ("mean cost; only the candidate is skewed", cost, skewed((0.1, 0.8), lambda s: s * s / 2)),
        ("p95 cost; both skewed", p95, skewed((0.8, 0.8), lambda s: 1.645 * s)),
        ("p95 cost; only the baseline is skewed", p95, skewed((0.8, 0.1), lambda s: 1.645 * s)),
        ("p95 cost; only the candidate is skewed", p95, skewed((0.1, 0.8), lambda s: 1.645 * s)),
        ("rating; always 2, against 1 or 5", stars, ratings),
    ]
    rows = []
    for label, scale, draw in cases:
        random, blocks, covered = np.random.default_rng(0), 0, 0
        for _ in range(reruns):
            comparison = paired(draw(random, 100), scale, lower=scale is not stars)
            blocks += DefaultGate().decide(comparison).status == "fail"
            covered += comparison.difference.low <= 0 <= comparison.difference.high
        rows.append([label, percent(blocks / reruns), percent(covered / reruns)])
    return table(["no true difference; 100 items", "false blocks", "interval coverage"], rows)


def audit_table(audits=4):
    """What `audit` reports from four runs of a world, beside the truth."""
    rows = []
    for label, flips, broken in (("24% are coin flips", 0.24, 0.05), ("4% are", 0.04, 0.05)):
        world, random = World(mix(flips)), np.random.default_rng(0)
        worse = World(mix(flips * (1 - broken / (1 - flips / 2)), broken))
        truth = [simulate(w, 1000, ("none",))["none", "fail"] for w in (world, worse)]
        found = []
        for seed in range(audits):
            runs = world.system(random)(Request(0, np.arange(world.items), range(4)))["m0"]
            result = audit([dict(enumerate(run)) for run in runs.T.tolist()], reruns=500, seed=seed)
            found.append([result.false_blocks.value, result.power[1].for_good.value])
        means = np.mean(found, axis=0)
        rows.append(
            [label, *(f"{percent(a)} ({percent(b)})" for a, b in zip(means, truth, strict=True))]
        )
    return table(["150 items", "false blocks", "a 5-point drop is blocked"], rows)


def read_jsonl(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def real_data():
    if not DATA.is_dir():
        return "Not measured: the data is not beside the checkout, in `../shared/data`."
    slices = {row["id"]: row["slice"] for row in read_jsonl(DATA / "evouna" / "items.jsonl")}
    labels, rows = defaultdict(dict), []
    for row in read_jsonl(DATA / "evouna" / "outputs.jsonl"):
        if row["human"] is not None:
            labels[row["system"]][row["id"]] = row["human"]
    for pair, items in itertools.product((("fid", "gpt35"), ("chatgpt", "gpt4")), (300, 3020)):
        ids = [id for id in slices if all(id in labels[system] for system in pair)][:items]
        layout = Layout(ids, [slices[id] for id in ids], np.ones(len(ids), dtype=bool))
        sides = np.array([[labels[system][id] for id in ids] for system in pair], float)
        random, counts = np.random.default_rng(0), Counter()
        for _ in range(1000):
            swapped = np.where(random.random(len(ids)) < 0.5, sides, sides[::-1])[:, :, None]
            comparison = Comparison(layout, {"m": Paired(*swapped)}, simulated=True)
            counts["textbook"] += textbook_blocks(comparison)
            counts[DefaultGate().decide(comparison).status] += 1
        shares = [percent(counts[name] / 1000) for name in ("textbook", "fail", "warn")]
        rows.append([" and ".join(pair), f"{len(ids):,}", *shares])
    rewards = read_jsonl(DATA / "tau_airline" / "rewards.jsonl")
    runs = [{r["id"]: r["score"] for r in rewards if r["trial"] == trial} for trial in range(4)]
    tau = Counter(gate(compare(*pair)).status for pair in itertools.permutations(runs, 2))
    return f"""\
Two real systems from EVOUNA (Wang et al., 2023), with its annotators' labels and each question's
first word as its slice. Swapping the two labels at random for each item gives real disagreement
and no change (1,000 reruns a row).

{table(["systems", "items", "textbook blocks", "judgekit blocks", "judgekit warns"], rows)}

Four real reruns of one agent on τ-bench's airline tasks (Yao et al., 2024) make 12 ordered pairs.
The gate blocks {tau["fail"]} of them, and warns on {tau["warn"]}."""


def draw_plot():
    import matplotlib

    matplotlib.use("svg")
    from matplotlib import pyplot

    drops = (0, 2, 3, 4, 5, 6, 8, 10, 12)
    rates = [simulate(World(mix(0.12, drop / 100)), 400) for drop in drops]
    lines = {
        "live": ("rechecks, live baseline", "#0072b2", "-"),
        "stored": ("rechecks, stored baseline", "#009e73", "--"),
        "none": ("no rechecks", "#e69f00", "-"),
        "textbook": ("textbook gate", "#333333", ":"),
    }
    with pyplot.rc_context({"svg.hashsalt": "judgekit", "svg.fonttype": "none"}):
        figure, axes = pyplot.subplots(figsize=(7, 4), layout="constrained")
        for name, (label, colour, style) in lines.items():
            blocked = [100 * rate[name, "fail"] for rate in rates]
            axes.plot(drops, blocked, style, color=colour, label=label, lw=2)
        axes.set(xlabel="items that break for good (%)", ylabel="changes blocked (%)")
        axes.set(title="150 items, of which 12% are coin flips", ylim=(0, 101), xlim=(0, 12))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.3)
        axes.legend(frameon=False, loc="lower right")
        figure.savefig(PLOT, metadata={"Date": None})
        pyplot.close(figure)


def tables() -> str:
    draw_plot()
    gaps = hidden_failures()
    return f"""## The gate

Seeded simulations of the default gate, running the same recheck code as `judgekit check`.
*Stored* is a baseline saved with {STORED} tries of each item, and *live* is a `[baseline_system]`.
*More calls* are the candidate's rechecks as a share of its first run (stored / live).

The textbook gate blocks a drop of 3 points on 30 or more items, or of 10 points in a slice of 15 or
more, when a two-sided sign test is under 0.05.
A rate near 2.5% has a standard error of 0.25 points at 4,000 reruns, and
0.35 at 2,000.

### False blocks and warnings

Nothing changed. Each cell is the share blocked, with the share that warns in brackets.

{null_table(UNCHANGED, warnings=True)}

The expected pass rate is unchanged, but the two sides are not equally flaky. The share blocked:

{null_table(SAME_RATE, warnings=False)}

A baseline is saved once and used for many checks, so its luck recurs. The share of teams that see
ten or more false blocks in 100 harmless changes, with its 95% interval. To save time, a team with
no block in its first 30 checks, or under three in 60, is counted as having fewer than ten.

{luck_table()}

{real_data()}

### Power

The share of changes blocked, at 150 items unless stated (1,500 reruns a row, or 750 with slices).
Rechecks gain where items are flaky on both sides. With slices, the textbook gate gives each its
own 2.5%, which is what raises its false blocks above.

{power_table()}

![Changes blocked, by the share of items that break; 400 reruns a point](gate-power.svg)

Of {gaps.total()} blocked changes, with three of their failures then left unscored,
{gaps["fail"]} were still blocked, {gaps["warn"]} warned and {gaps["pass"]} passed.

### Latency, cost and ratings

Timings of 100 items unless stated, at about 0.5 s, with 30% jitter on each call. Each cell is the
share blocked, with the share that warns in brackets (1,000 reruns). Drift is the standard deviation
of a factor that slows or speeds a whole run, which no test within one run can tell from a change.

{timing_table()}

{kinds_table()}

### Floors, composites and the threshold gate

A floor and the threshold gate apply no test, so they block on noise when the true score is close to
the limit (600 reruns a row).

{rules_table()}

### The audit

What `judgekit audit` reports from four runs (the mean of four audits), with the truth in brackets.

{audit_table()}
"""


if __name__ == "__main__":
    print(tables())
