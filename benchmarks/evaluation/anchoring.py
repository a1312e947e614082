"""What people's labels of a comparison cost, and how often the gate is wrong with them.

Run it alone with `python benchmarks/evaluation/anchoring.py`.
"""

import gettext
import itertools
import json
from collections import Counter, defaultdict
from importlib.resources import files
from pathlib import Path

import attrs
import numpy as np
from tables import table

from judgekit_core import Example, Header, InputError, Item, Metric, Registry, Run
from judgekit_stats import estimate, gate
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.paired import Layout, Paired
from judgekit_stats.comparing.scores import read_scores
from judgekit_stats.estimating.anchored import AnchoredDifference
from judgekit_stats.estimating.gating import AnchoredGate, Finding
from judgekit_stats.estimating.pairs import HALF_WIDTH, Pairs
from judgekit_stats.estimating.profile import profile_outputs
from judgekit_stats.estimating.stratified import (
    CLASSES,
    IDENTICAL,
    PASS,
    StratifiedSample,
    labelling_order,
    pairs_needed,
)
from judgekit_stats.gates.default import DefaultGate

HERE = Path(__file__).resolve().parent


DATA = HERE.parents[2] / "shared/data"
GATE = DefaultGate()
DRAWS = {"evouna": 1000, "nq301": 1000, "gate": 400, "missed": 10, "unlike": 10, "estimate": 300}


def read(name):
    return [json.loads(line) for line in (DATA / name).read_bytes().splitlines()]


def real_runs(name, judge):
    """Each system's run as the judge scored it, with people's label for each id."""
    items = {row["id"]: row for row in read(f"{name}/items.jsonl")}
    contains, systems = Registry.discover().grader("contains"), defaultdict(list)
    for row in read(f"{name}/outputs.jsonl"):
        if row["human"] is not None:
            systems[row["system"]].append(row)

    def item(row):
        id_, output, expected = row["id"], row["output"] or "", items[row["id"]]["expected"]
        if judge == "contains":
            passed = contains.grade(output, Example(id_, expected=expected)).passed
        else:
            passed = row["judges"][judge]
        return Item(id_, None, output, {"correct": float(bool(passed))}, expected=expected)

    header = Header(metrics={"correct": Metric({})})
    return [
        (read_scores(Run.of(header, map(item, rows)), ""), {r["id"]: r["human"] for r in rows})
        for rows in systems.values()
    ]


def real_pairs(name, judge, choose=itertools.combinations):
    """Each pair of systems, with people's labels of both sides."""
    for (old, before), (new, after) in choose(real_runs(name, judge), 2):
        pairs = Pairs.of(old, new, None)
        yield pairs, np.array([(before[i], after[i]) for i in pairs.layout.ids], dtype=float)


def redrawn(pairs, generator):
    lots = generator.random(len(pairs.strata))
    return attrs.evolve(pairs, order=labelling_order(pairs.strata, lots))


def labelled(pairs, changes, size):
    drawn = pairs.order[:size]
    return AnchoredDifference(pairs, StratifiedSample(pairs.strata, drawn, changes[drawn]), 0)


def bounds(pairs, changes, size, draws, generator):
    found = (labelled(redrawn(pairs, generator), changes, size) for _ in range(draws))
    return np.array([one.sample.difference(pairs.layout.groups[None]).bounds() for one in found])


def precision_row(name, judge):
    generator, rows = np.random.default_rng(0), []
    for pairs, human in real_pairs(name, judge):
        changes, n = human[:, 1] - human[:, 0], len(human)
        plain = 1 / ((HALF_WIDTH / 1.96) ** 2 / changes.var(ddof=1) + 1 / n)
        strata = (changes[pairs.strata == s] for s in range(IDENTICAL + 1))
        variances = np.array([part.var(ddof=1) if len(part) > 1 else 0 for part in strata])
        size = pairs_needed(pairs.strata, pairs.order, HALF_WIDTH, variances)
        full, few = (
            bounds(pairs, changes, pairs_labelled, draws, generator) - changes.mean()
            for pairs_labelled, draws in ((size, DRAWS[name]), (size // 3, DRAWS[name] // 10))
        )
        covered = [np.mean((b[:, 0] < 1e-9) & (b[:, 1] > -1e-9)) for b in (full, few)]
        default = pairs_needed(pairs.strata, pairs.order, HALF_WIDTH)
        rows.append([plain, size, default, np.diff(full).mean() / 2, *covered])
    plain, size, default, width, covered, covered_by_few = np.mean(rows, axis=0)
    return [
        f"{name}, {judge}, {len(rows)} pairs of systems",
        *(f"{plain:.0f}", f"{size:.0f} ({size / plain:.0%})", f"±{100 * width:.2f}"),
        f"{covered:.1%} ({min(row[4] for row in rows):.1%})",
        *(f"{covered_by_few:.1%}", f"{default:.0f}"),
    ]


def comparison_of(pairs, scores):
    paired = Paired(scores[:, :1], scores[:, 1:])
    return Comparison(pairs.layout, {pairs.metric: paired}, simulated=True)


def verdict(comparison, anchor):
    return AnchoredGate(GATE, {anchor.pairs.metric: anchor}).decide(comparison).status


def as_advised(pairs, changes, comparison):
    """The default sample, extended up to twice while it leaves the comparison unsettled."""
    anchor = labelled(pairs, changes, pairs_needed(pairs.strata, pairs.order, HALF_WIDTH))
    flagged = {None, *(reason.slice for reason in GATE.decide(comparison).records)}
    for _ in range(2):
        found = [Finding(c, anchor, GATE, comparison) for c in comparison.changes]
        if sizes := [
            f.size_wanted for f in found if f.change.slice in flagged and not f.is_settled
        ]:
            anchor = labelled(pairs, changes, max(sizes))
    return anchor


def missed_row(judge):
    generator, tally, verdicts = np.random.default_rng(0), Counter(), defaultdict(list)
    for pairs, human in real_pairs("nq301", judge, itertools.permutations):
        judged = comparison_of(pairs, pairs.scores)
        people, alone = (gate(c).status == "fail" for c in (comparison_of(pairs, human), judged))
        tally[people, alone] += 1
        for _ in range(DRAWS["missed"] if people or alone else 0):
            anchor = as_advised(redrawn(pairs, generator), human[:, 1] - human[:, 0], judged)
            verdicts[people, alone].append(verdict(judged, anchor))

    def times(people, alone, status):
        return f"{verdicts[people, alone].count(status) / DRAWS['missed']:.1f}"

    return [
        *(judge, tally[True, True] + tally[True, False], tally[True, False]),
        *(times(True, False, status) for status in ("fail", "warn", "pass")),
        f"{times(True, True, 'fail')} of {tally[True, True]}",
        f"{times(False, True, 'fail')} of {tally[False, True]}",
    ]


@attrs.frozen
class World:
    """People pass 75% of the baseline. The judge catches 85% there, with 5% false alarms."""

    name: str
    drop: float = 0
    catch: float = 0.85
    alarm: float = 0.05
    """The judge's rates on the candidate's changed outputs."""
    churn: float = 0.04
    """The share of items that get better. As many, and `drop` more, get worse."""
    items: int = 1000
    slices: int = 1
    cluster: int = 1
    labelling: str = "as advised"

    def draw(self, generator):
        n, units = self.items, np.arange(self.items) // self.cluster
        kind = generator.random(n)[units]
        worse = kind < self.churn + self.drop
        better = kind > 1 - self.churn
        human = np.stack([kind < 0.75, (kind < 0.75) & ~worse | better], axis=1)
        changed = worse | better | (generator.random(n) < 0.6)
        chances = np.where(human, [0.95, 1 - self.alarm], [0.15, 1 - self.catch])
        scores = (generator.random((n, 2)) < chances).astype(float)
        scores[~changed, 1] = scores[~changed, 0]
        strata = np.where(changed, scores @ [CLASSES * PASS, PASS], IDENTICAL).astype(int)
        slices = [str(i % self.slices) for i in range(n)] if self.slices > 1 else [None] * n
        layout = Layout(range(n), slices, np.ones(n, bool), units if self.cluster > 1 else None)
        order = labelling_order(strata, generator.random(n))
        return Pairs("score", (), scores, layout, "", strata, order), np.diff(1.0 * human).ravel()

    def label(self, pairs, changes, comparison):
        if self.labelling == "30 pairs":
            return labelled(pairs, changes, 30)
        if self.labelling == "losses skipped":
            changes = np.where(changes < 0, np.nan, changes)
        return as_advised(pairs, changes, comparison)


WORLDS = [
    World("harmless"),
    World("harmless, 200 items", items=200),
    World("harmless; the judge is harsher on the candidate", alarm=0.2),
    World("the same, 200 items", alarm=0.2, items=200),
    World("the same, 1,000 items in 5 slices", alarm=0.2, slices=5),
    World("harmless, clusters of 5 copies", cluster=5),
    World("harmless, 30% of items flip", churn=0.15),
    World("6 points worse", 0.06),
    World("6 points worse; the judge catches 30% on the candidate", 0.06, 0.3),
    World("the same, 200 items", 0.06, 0.3, items=200),
    World("6 points worse; the judge passes every new output", 0.06, 0, 0),
    World("the same, only 30 pairs labelled", 0.06, 0, 0, labelling="30 pairs"),
    World("the same, the rater skips every loss", 0.06, 0, 0, labelling="losses skipped"),
]


def gate_row(world):
    generator, alone, anchored, sizes = np.random.default_rng(0), Counter(), Counter(), []
    for _ in range(draws := DRAWS["gate"]):
        pairs, changes = world.draw(generator)
        anchor = world.label(pairs, changes, comparison := comparison_of(pairs, pairs.scores))
        alone[GATE.decide(comparison).status] += 1
        anchored[verdict(comparison, anchor)] += 1
        sizes.append(len(anchor.sample.drawn))
    shares = [alone["fail"], alone["pass"], *(anchored[s] for s in ("fail", "warn", "pass"))]
    return [world.name, *(f"{count / draws:.1%}" for count in shares), f"{np.mean(sizes):.0f}"]


def real_outputs():
    systems = defaultdict(list)
    sources = ["evouna/outputs", "nq301/outputs", "gsm8k/outputs", "humaneval/outputs"]
    sources += ["begin_wow/items", "expertqa/items", "math_cot/outputs", "mmlu_pro/outputs"]
    for source in sources:
        for row in read(f"{source}.jsonl"):
            systems[source.split("/")[0], row.get("system")].append(row["output"])
    return {name: outputs for name, outputs in systems.items() if len(outputs) >= 100}


def translations(language):
    """Sphinx's messages of six words or more, in English and as people translated them."""
    with (files("sphinx") / f"locale/{language}/LC_MESSAGES/sphinx.mo").open("rb") as file:
        catalogue = gettext.GNUTranslations(file)._catalog
    found = [(a, b) for a, b in catalogue.items() if isinstance(a, str) and len(a.split()) >= 6]
    return [a for a, _ in found], [b for _, b in found]


def unlike_rows():
    generator, systems = np.random.default_rng(0), real_outputs()

    def row(name, cases):
        flagged = []
        for (card, candidate), _ in itertools.product(cases, range(DRAWS["unlike"])):
            first, second = generator.permutation(len(card)), generator.permutation(len(candidate))
            second = first if card is candidate else second
            labels = profile_outputs([card[i] for i in first[:50]])
            outputs = profile_outputs([candidate[i] for i in second[-50:]])
            flagged.append(any(labels.differences(outputs)))
        return [name, len(cases), f"{np.mean(flagged):.1%}"]

    def between(name, keep=lambda system: True):
        chosen = [
            texts for (data, system), texts in systems.items() if data == name and keep(system)
        ]
        return list(itertools.pairwise(chosen))

    wordy = [systems["evouna", name] for name in ("gpt35", "chatgpt", "gpt4", "newbing")]
    languages = ["de", "es", "fr", "it", "nl", "pt_BR", "pl", "sv", "tr", "ru", "el", "ja", "ko"]
    return [
        row("other outputs of the same system", [(texts, texts) for texts in systems.values()]),
        row("another system on gsm8k or begin_wow", between("gsm8k") + between("begin_wow")),
        row("another system on nq301", between("nq301")),
        row("evouna: a chat model in place of fid", [(systems["evouna", "fid"], t) for t in wordy]),
        *(row(f"English translated to {name}", [translations(name)]) for name in languages),
    ]


def estimate_worlds(generator, n=400):
    """Functions that simulate a run and its labels, and return an interval and the truth."""

    def judged(human, catch=0.8, alarm=0.05):
        return 1.0 * (generator.random(n) < np.where(human, 1 - alarm, 1 - catch))

    def sample(size=80):
        return generator.choice(n, size, replace=False).tolist()

    def run(scores, **columns):
        rows = [{"id": i, "score": None if s != s else s} for i, s in enumerate(scores.tolist())]
        return [row | {k: str(v[row["id"]]) for k, v in columns.items()} for row in rows]

    def labels(human, ids):
        return {i: bool(human[i]) for i in ids}

    def rate(chance, judge=judged, ids=sample, **columns):
        human = generator.random(n) < chance
        return estimate(run(judge(human), **columns), labels(human, ids()))

    def skipping():
        scores = judged(human := generator.random(n) < 0.7, 0.6)
        rows = [{"id": i, "label": bool(human[i])} for i in sample(120)]
        hard = (human != scores) & (generator.random(n) < 0.7)
        rows = [row | {"label": None, "skipped": True} if hard[row["id"]] else row for row in rows]
        return estimate(run(scores), rows).estimate, 0.7

    def difference():
        old, ids = generator.random(n) < 0.8, sample(120)
        new = old & (generator.random(n) > 0.1)
        baseline = {"baseline": run(judged(old)), "baseline_labels": labels(old, ids[:80])}
        found = estimate(run(judged(new, 0.3)), labels(new, ids[40:]), **baseline)
        return found.difference.overall.estimate, -0.08

    def gaps(human):
        return np.where(~human & (generator.random(n) < 0.7), np.nan, judged(human))

    def blind(human):
        return np.where(hard, judged(human, 0.2), judged(human, 0.95))

    hard, cluster = np.arange(n) % 8 == 0, np.arange(n) // 40
    return {
        "99% pass": lambda: (rate(0.99).estimate, 0.99),
        "the judge leaves most failures unscored": lambda: (rate(0.7, gaps).estimate, 0.7),
        "ten unlike clusters": lambda: (
            rate(generator.beta(2, 1, 10)[cluster], cluster=cluster).estimate,
            2 / 3,
        ),
        "a slice with about ten labels, where the judge is blind": lambda: (
            rate(np.where(hard, 0.5, 0.9), blind, slice=hard).slices["True"].estimate,
            0.5,
        ),
        "a difference, with half of the labelled items shared": difference,
        "the rater skips 70% of the judge's mistakes": skipping,
        "the first 80 items of a run that gets harder": lambda: (
            rate(np.linspace(0.95, 0.45, n), ids=lambda: range(80)).estimate,
            0.7,
        ),
    }


def estimate_row(name, world):
    tally = Counter()
    for _ in range(draws := DRAWS["estimate"]):
        try:
            found, truth = world()
            tally[found.low is None or found.low <= truth <= found.high] += 1
        except InputError:
            tally["refused"] += 1
    return [name, *(f"{tally[key] / draws:.1%}" for key in (True, "refused", False))]


def real_tables():
    if not DATA.exists():
        return "The public data are not beside the checkout, so the tables on them were not made."
    precision = table(
        ["data and judge", "random pairs", "drawn pairs", "half-width", "coverage (worst)",
         "coverage with a third of them", "default sample"],
        [precision_row("evouna", "contains"), precision_row("nq301", "gpt-4")],
    )  # fmt: skip
    missed = table(
        ["judge", "people block", "the judge misses", "of those, now blocked", "WARN", "PASS",
         "its right blocks kept", "its other blocks kept"],
        [missed_row(judge) for judge in ("gpt-4", "text-davinci-003", "bem")],
    )  # fmt: skip
    unlike = table(["the candidate's outputs", "cases", "called unlike"], unlike_rows())
    return f"""The pairs to label for ±3 points on real systems with people's labels (EVOUNA,
Wang et al., 2023; NQ301, Kamalloo et al., 2023), as means over the pairs of systems. Both sizes use
the true variances and the finite-population correction. Coverage is over {DRAWS["nq301"]:,} samples
for each pair of systems. The strata and their rates were chosen on these same data.

{precision}

The 132 ordered pairs of NQ301's systems, gated on people's labels of every output, on a recorded
judge, and on that judge with the advised sample (mean counts over {DRAWS["missed"]} samples):

{missed}

How often `check` calls 50 outputs unlike the 50 on a card ({DRAWS["unlike"]} samples a case). The
first two rows are false alarms. The translations are those of Sphinx's messages.

{unlike}"""


def tables() -> str:
    simulated = table(
        [
            "world",
            "judge alone: blocks",
            "passes",
            "with labels: blocks",
            "warns",
            "passes",
            "pairs",
        ],
        map(gate_row, WORLDS),
    )
    worlds = estimate_worlds(np.random.default_rng(0))
    corrected = table(
        ["world", "covered", "refused", "wrong"], itertools.starmap(estimate_row, worlds.items())
    )
    return f"""## A difference anchored on people

The default gate with a simulated judge and labels that are true by construction, on 1,000 items
unless stated, {DRAWS["gate"]} checks a row. About 63% of the outputs change, and 8% of the items
flip by chance. The sample is the default one, extended up to twice while it is too small.

{simulated}

{real_tables()}

## Corrected pass rates in awkward cases

The 95% interval of `judgekit estimate` on simulated runs of 400 items with 80 to 120 labels
({DRAWS["estimate"]} runs a row):

{corrected}
"""


if __name__ == "__main__":
    print(tables())
