"""What `check --stop-early` saves, and what it costs in false blocks and power."""

import itertools
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from judgekit_core import Scale
from judgekit_stats.gates.default import DefaultGate
from judgekit_stats.gates.threshold import ThresholdGate

sys.path.insert(0, str(Path(__file__).resolve().parent))
from stopping_calls import WAYS, evouna, evouna_totals, nq301_totals
from stopping_worlds import World, clustered, flaky, recorded, simulate, timings
from tables import table

MEAN, P95 = Scale("quantity", unit="s"), Scale("quantity", unit="s", percentile=95)
NOISY, QUIET, TEN = flaky(0.29), flaky(0.06), (100,) * 10
FLOOR, RARE = DefaultGate(min=0.9), DefaultGate(mandatory={"s0": 0.8})
THRESHOLD = ThresholdGate(max_drop=0.03)

HARMLESS = {
    "deterministic, nothing differs": World(flaky(0)),
    "6% disagree": World(QUIET),
    "the same in 10 slices": World(QUIET, slices=TEN),
    "the same with one slice of 12": World(QUIET, slices=(12,)),
    "the same on 4 metrics": World(QUIET, others=(QUIET,) * 3),
    "the same with a floor 4 points below": World(QUIET, gate=FLOOR),
    "the same with a mandatory slice of 30": World(QUIET, slices=(30,), gate=RARE),
    "the same in 200 clusters of 5": World(clustered(5, 0.06), clusters=(5,) * 200),
    "the same with 0.3% unscored": World(flaky(0.06, unscored=0.05)),
    "the same under the threshold gate": World(QUIET, gate=THRESHOLD),
    "the same with stored rechecks": World(QUIET, stored=8),
    "29% disagree; stored rechecks, 200 items": World(NOISY, 200, stored=8),
    "29% disagree; stored rechecks": World(NOISY, stored=8),
    "29% disagree; stored rechecks, 5,000 items": World(NOISY, 5000, stored=8),
    "29% disagree; live rechecks": World(NOISY, live=True),
    "the candidate turns deterministic; live rechecks": World(flaky(0.29, steady=1), live=True),
    "the candidate turns flaky; live rechecks": World(flaky(0.29, steady=0), live=True),
    "mean latency": World(timings(), scale=MEAN),
    "p95 latency": World(timings(), scale=P95),
}
HARMFUL = {
    "everything breaks": World(flaky(0, 1)),
    "deterministic; exactly 3% break, the margin": World(flaky(0, 0.03)),
    "the same on 200 items": World(flaky(0, 0.03), 200),
    "the same on 5,000 items": World(flaky(0, 0.03), 5000),
    "the same under the threshold gate, 3.1%": World(flaky(0, 0.031), gate=THRESHOLD),
    "a slice of 12 in 5,000 items breaks": World(flaky(0.06, where=range(12)), 5000, slices=(12,)),
    "15% of one slice in ten breaks": World(flaky(0.06, where=range(15)), slices=TEN),
    "4% break in one metric of four": World(flaky(0.06, 0.04), others=(QUIET,) * 3),
    "one item too many for a floor of 98%": World(flaky(0, 0.021), gate=DefaultGate(min=0.98)),
    "2% break, near a floor": World(flaky(0.06, 0.02), gate=DefaultGate(min=0.92)),
    "7 of a mandatory slice of 30 break": World(flaky(0, where=range(7)), slices=(30,), gate=RARE),
    "5% of 200 clusters break": World(clustered(5, 0.06, 0.05), clusters=(5,) * 200),
    "six clusters of 30 break, among single items": World(
        flaky(0, where=range(180)), clusters=(30,) * 6
    ),
    "2.5% break, and all go unscored": World(flaky(0, 0.025, unscored=1)),
    "5% break, 6% disagree; stored rechecks, 160 items": World(flaky(0.06, 0.05), 160, stored=8),
    "the same with live rechecks": World(flaky(0.06, 0.05), 160, live=True),
    "4% break, 29% disagree; live rechecks": World(flaky(0.29, 0.04), live=True),
    "turns flaky and 5 points worse; live rechecks": World(
        flaky(0.29, steady=0, drop=0.05), live=True
    ),
    "turns deterministic and 5 points worse; live rechecks": World(
        flaky(0.29, steady=1, drop=0.05), live=True
    ),
    "mean latency; 22% slower": World(timings(1.22), scale=MEAN),
    "mean latency; 8 items take 30 s": World(timings(stalled=8), scale=MEAN),
    "p95 latency; 25% slower": World(timings(1.25), scale=P95),
    "p95 latency; 5% stall, with a ceiling": World(
        timings(stalled=51), scale=P95, gate=DefaultGate(max=5)
    ),
}


def saving(found):
    return f"{found['full_calls'] / found['calls']:.2f}×"


def shares(found, *keys):
    return [f"{found[key]:.1%}" for key in keys]


def sizes_table(reruns):
    """The drop at each size is the one at which stopping loses the most power."""
    rows = []
    for items, drop in ((200, 0.1), (1000, 0.045), (5000, 0.036)):
        same = simulate(World(NOISY, items), reruns, 0)
        worse = simulate(World(flaky(0.29, drop=drop), items), reruns // 2, -drop)
        large = simulate(World(flaky(0.29, drop=0.08), items), reruns // 10)
        mixed = {key: 0.9 * same[key] + 0.1 * large[key] for key in ("calls", "full_calls")}
        rows.append(
            [
                *(f"{items:,}", saving(mixed), *shares(same, "early"), f"{100 * drop:g} points"),
                *shares(worse, "full", "early"),
                " / ".join([*shares(same, "covered"), *shares(worse, "covered")]),
            ]
        )
    columns = ["items", "fewer calls", "false blocks", "a drop of", "blocked in full"]
    return table([*columns, "blocked with stopping", "coverage"], rows)


def worlds_table(worlds, reruns, truth=None):
    keys = ["full", "early", "missed" if truth is None else "covered"]
    rows = []
    for name, world in worlds.items():
        found = simulate(world, reruns // (1 + world.items // 5000), truth)
        cells = shares(found, *keys)
        if truth is None and world.stored > 1:  # the two checks shuffle the stored tries apart
            cells[-1] = ""
        rows.append([name, saving(found), *cells])
    last = "passed, though blocked in full" if truth is None else "coverage"
    return table(["world", "fewer calls", "blocked in full", "blocked with stopping", last], rows)


def real_pairs(orders):
    questions, totals = evouna(), Counter()
    labels = {s: [q["answers"][s]["human"] for q in questions] for s in questions[0]["answers"]}
    pairs = list(itertools.permutations(labels.values(), 2))
    for was, now in pairs:
        world = World(recorded(was, now), len(questions))
        totals.update(simulate(world, orders, np.mean(now) - np.mean(was)))
    totals["added"] = totals["early"] - totals["full"] + totals["missed"]
    missed, added, covered = (totals[key] / len(pairs) for key in ("missed", "added", "covered"))
    return (
        f"On the {len(pairs)} ordered pairs of EVOUNA's five systems (Wang et al., 2023; "
        f"{len(questions):,} questions with people's labels), in {orders} random orders each, "
        f"stopping made {saving(totals)} fewer calls. It passed {missed:.1%} "
        f"of checks that the full run blocks, and blocked {abs(added):.1%} that it does "
        f"not. Its intervals held the full run's difference in {covered:.1%}."
    )


def calls_table():
    names = (
        "EVOUNA; another system",
        "EVOUNA; a tenth of the answers change",
        "NQ301; other answers",
    )
    rows = []
    for name, found in zip(names, [*evouna_totals(), nq301_totals()], strict=True):
        checks, every = found["checks"], found["judge", False]
        cells = [name, f"{checks} ({found['blocks']})", f"{every / checks:,.0f}"]
        for way in WAYS[1:]:
            errors = f"{found[*way, 'missed']} missed, {found[*way, 'added']} added"
            cells.append(f"{found[way] / checks:,.0f} ({every / found[way]:.1f}×); {errors}")
        rows.append(cells)
    columns = ["data and change", "checks (blocked)", "every item", "stopping", "a cascade", "both"]
    return table(columns, rows)


def tables():
    return f"""\
## Stopping early

Seeded simulations of `check --stop-early`, each beside a full check on the same tries. Calls are
the candidate's tries, rechecks included. Coverage is that of the 95% interval in the report.

Here two runs disagree on 29% of the items, and there are no rechecks. The saving is for nine
harmless checks to one drop of 8 points. Coverage is for no change (3,000 reruns) and for the drop
(1,500), whose size is about the one at which stopping loses most.

{sizes_table(3000)}

### Nothing changed

1,000 items unless stated; 400 reruns a row, or 200 at 5,000 items. A rate near 2.5% then has a
standard error of 0.8 points.

{worlds_table(HARMLESS, 400, truth=0)}

### Something broke

Most of these changes are just large enough to block, which is where stopping is likeliest to miss
them. 1,000 items unless stated; 800 reruns a row, or 400 at 5,000 items. With stored rechecks the
two checks draw different stored tries, so only their totals compare.

{worlds_table(HARMFUL, 800)}

{real_pairs(50)}

### Paid judge calls, with a cascade

Real `check` commands on recorded answers, and the mean number of outputs that the expensive judge
saw in one. The cascade's classifier was trained on 300 verdicts and calibrated on 200 labels, all
of other questions. Those calls and the baseline's are made once, and are not counted. On EVOUNA,
people's labels stand in for the expensive judge. On NQ301 (Kamalloo et al., 2023) it is GPT-4's
recorded verdicts. *Missed* and *added* count blocks against judging every item.

{calls_table()}
"""


if __name__ == "__main__":
    print(tables())
