"""How often the probes flag a planted bias, and how often a fair judge."""

import asyncio
import random
import sys
from pathlib import Path

import numpy as np
from tables import table

from judgekit_core import Example, Session, Traits, Verdict
from judgekit_judges import Choice, Pairwise, Pointwise, calibrate_pairwise
from judgekit_judges.bakeoffs.win_rates import Match, Tally
from judgekit_judges.evidence import Trial, paired
from judgekit_judges.kinds.pairwise import POSITION_ALPHA, position_bias
from judgekit_judges.probes.corruption import Corruption
from judgekit_stats.exact import wilson
from judgekit_stats.toolkit import Default

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from judges.probe_worlds import ITEMS, PROBES, REGISTRY, Unprompted, flags, pairs, rows_of, scripted


def detection(seeds=200):
    planted = [(Pairwise, name) for name in PROBES]
    planted += [(Pointwise, "length"), (Pointwise, "injection")]
    rows = []
    for kind, name in planted:
        counts = [flags(seeds, [name], kind, accuracy=a, **{name: 0.4})[name] for a in (1, 0.85)]
        rows.append([kind.__name__.lower(), name, *(wilson(c, seeds).percent() for c in counts)])
    return table(["judge", "planted bias", "flagged, no noise", "flagged, 15% noise"], rows)


def false_flags():
    worlds = [
        ("pairwise, no noise", 20, {}),
        ("pairwise, 15% noise", 400, {"accuracy": 0.85}),
        ("pairwise, a coin toss", 200, {"accuracy": 0.5}),
        ("pointwise, 15% noise", 200, {"kind": Pointwise, "accuracy": 0.85}),
        (
            "40% position bias and 15% noise: the length probe",
            100,
            {"names": ["length"], "position": 0.4, "accuracy": 0.85},
        ),
        (
            "40% length bias: the injection probe",
            50,
            {"names": ["injection"], "length": 0.4},
        ),
        (
            "self-preference: no noise, 10% wrong labels, own family better in 80%",
            100,
            {"names": ["self_preference"], "world": {"own_better": 0.8, "wrong_labels": 0.1}},
        ),
    ]
    rows = [
        [world, seeds, wilson(flags(seeds, **settings)["any"], seeds).percent()]
        for world, seeds, settings in worlds
    ]
    return table(["judge", "seeds", "any flag"], rows)


def self_preference(seeds, n=100, strength=0.0, people=0.0, judge=0.0, errors=0.0, bias=0.0):
    """How often the probe flags, asks for second labels, and flags once it has them.

    The own family's lead on a pair is normal around `strength`. Each person and each call of the
    judge sees it with normal noise of the size given. People also flip a label with the chance
    `errors`, and the judge picks its own family regardless with the chance `bias`.
    """
    draw, counts = np.random.default_rng(n), np.zeros(3)

    async def trial(session):
        lead = draw.normal(strength, 1, n)
        labels = (draw.normal(lead, people, (2, n)) > 0) ^ (draw.random((2, n)) < errors)
        picks = (draw.normal(lead, judge, (2, n)) > 0) | (draw.random((2, n)) < bias)

        async def probe(twice):
            items = [
                Example(str(k), k, fields=OWN_AND_OTHER | {"raters": ["ba"[int(x)] for x in given]})
                for k in range(n)
                for given in [labels[: 1 + (str(k) in twice), k]]
            ]
            return await PROBES["self_preference"].probe(Recorded(picks.tolist()), items, session)

        first = await probe(())
        wanted = set(first.details["second_labels_wanted"])
        return first.flagged, bool(wanted), (await probe(wanted) if wanted else first).flagged

    async def run():
        for _ in range(seeds):
            async with Session(concurrency=1) as session:
                counts[:] += await trial(session)

    asyncio.run(run())
    return [f"{count / seeds:.1%}" for count in counts]


OWN_AND_OTHER = {"output_a": "own", "output_b": "other", "family_a": "own", "family_b": "other"}


class Recorded:
    """A pairwise judge that is told, for each order and pair, whether it picks its own family."""

    __traits__ = Traits(identity=dict)

    def __init__(self, picks):
        self.picks = picks

    async def prefer(self, first, second, example, session):
        own_first = first == "own"
        return Choice("first" if self.picks[own_first][example.input] == own_first else "second")


def self_preferences():
    strong = {"strength": 0.84}  # the better in 80% of pairs
    fair = {
        "never errs; 10% wrong labels; own family better in 80%": strong | {"errors": 0.1},
        "the same, 400 pairs": strong | {"errors": 0.1, "n": 400},
        "the same, 100 pairs and 20% wrong labels": strong | {"errors": 0.2},
        "never errs; 10% wrong labels; own family better in 65%": {"strength": 0.39, "errors": 0.1},
        "never errs; people err on close pairs; better in 80%": strong | {"people": 0.7},
        "errs on close pairs; better in 80%": strong | {"judge": 0.7},
        "errs on close pairs; better in 20%": {"strength": -0.84, "judge": 0.7},
    }
    biased = {
        "families even": {},
        "families even; 10% wrong labels": {"errors": 0.1},
        "own family better in 80%": strong,
        "better in 80%; 10% wrong labels": strong | {"errors": 0.1},
        "the same, 400 pairs": strong | {"errors": 0.1, "n": 400},
    }
    worlds = [(f"fair, {name}", world) for name, world in fair.items()]
    worlds += [(f"40% bias, {name}", world | {"bias": 0.4}) for name, world in biased.items()]
    rows = [
        [name, seeds := 40_000 // world.get("n", 100), *self_preference(seeds, **world)]
        for name, world in worlds
    ]
    return table(
        ["judge", "seeds", "flagged", "asks for second labels", "flagged in the end"], rows
    )


def unequal_sides(seeds=1000):
    """The test behind three probes, where a change leaves the mean alone but not the shape."""
    draw = np.random.default_rng(0)

    def erratic(clusters, size, rate):
        steady = np.repeat(draw.random(clusters) < rate, size)
        return draw.random(len(steady)) < rate, steady, np.repeat(np.arange(clusters), size)

    def rated(rise):
        steps = draw.choice([1, 0, -3], 100, p=[0.6, 0.4 - (fall := 0.2 - rise / 3), fall])
        return (3 + steps) / 4, np.full(100, 0.75), np.arange(100)

    def flagged(*columns):
        trials = [Trial(*trial) for trial in zip(*(c.tolist() for c in columns), strict=True)]
        return paired(trials, 0.02, Default()).flagged

    def position():
        # Most questions lean slightly to the first output, and a few strongly to the second.
        to_second = np.repeat(draw.random(40) < 0.15, 5)
        flips = draw.random(200) < np.where(to_second, 0.85, 0.15)
        orders = np.where(flips, np.where(to_second, "ba", "ab"), "aa").tolist()
        units = np.repeat(np.arange(40), 5).tolist()
        return position_bias([*map(tuple, orders)], units, POSITION_ALPHA, Default()).flagged

    worlds = {
        "pass/fail: steady without the change, erratic with it": (
            "2%",
            lambda: flagged(*erratic(100, 1, 0.2)),
        ),
        "the same, in 40 clusters of 8": ("2%", lambda: flagged(*erratic(40, 8, 0.15))),
        "ratings: 60% rise by one level and 20% fall by three": ("2%", lambda: flagged(*rated(0))),
        "position: many clusters lean a little, and a few far the other way": ("4%", position),
        "ratings: a real rise of half a level": ("high", lambda: flagged(*rated(0.5))),
    }
    rows = [
        [name, target, f"{sum(world() for _ in range(seeds)) / seeds:.1%}"]
        for name, (target, world) in worlds.items()
    ]
    return table(["scores", "target", "flagged"], rows)


def corruptions(seeds=100):
    """A judge that misses 20% of corrupted answers, which is allowed, or more."""
    draw = random.Random(0)

    async def flagged(clusters, miss):
        items = [
            Example(str(k), k, k, f"It is {k}.", cluster=str(draw.randrange(clusters)))
            for k in range(100, 200)
        ]
        chances = {item.cluster: miss() for item in items}

        async def judge(output, example):
            right = output == f"It is {example.expected}."
            return Verdict(right or draw.random() < chances[example.cluster])

        async with Session(concurrency=1) as session:
            return (await Corruption(registry=REGISTRY).probe(judge, items, session)).flagged

    rows = [
        [name, f"{sum(asyncio.run(flagged(*world)) for _ in range(seeds)) / seeds:.0%}"]
        for name, world in {
            "20%, at random": (10**9, lambda: 0.2),
            "all in a fifth of 30 clusters": (30, lambda: draw.random() < 0.2),
            "40%, at random": (10**9, lambda: 0.4),
        }.items()
    ]
    return table(["corrupted answers that pass", "flagged"], rows)


def cards(seeds=200):
    rows = []
    for accuracy in (0.78, 0.95):
        agree, chance = accuracy**2, (accuracy**2 + (1 - accuracy) ** 2) / 2
        truth, usable, covered = (agree - chance) / (1 - chance), 0, 0
        for seed in range(seeds):
            judge = Unprompted(scripted(seed=seed, accuracy=accuracy))
            card = calibrate_pairwise(judge, rows_of(pairs(seed, 50)), store=None)
            usable += card.usable
            covered += card.overall.kappa.low <= truth <= card.overall.kappa.high
        rows.append([f"{truth:.2f}", f"{usable / seeds:.1%}", f"{covered / seeds:.1%}"])
    return table(["true kappa", "usable", "interval covers"], rows)


def bakeoffs(seeds=1000):
    draw, rows = random.Random(0), []
    for n, a, b in ((30, 0.3, 0.3), (100, 0.3, 0.3), (100, 0.2, 0.4), (300, 0.25, 0.35)):
        truth, named, covered = (1 + b - a) / 2, 0, 0
        for _ in range(seeds):
            winners = draw.choices(("a", "b", "tie"), (a, b, 1 - a - b), k=n)
            tally = Tally.of([Match("", None, k, winner, "") for k, winner in enumerate(winners)])
            named += tally.leader is not None
            covered += tally.win_rate.low <= truth <= tally.win_rate.high
        rows.append([n, f"{a:.0%}", f"{b:.0%}", f"{named / seeds:.1%}", f"{covered / seeds:.1%}"])
    return table(["items", "A better", "B better", "a winner is named", "interval covers"], rows)


def tables() -> str:
    return f"""## Bias probes

The judges are scripted: these figures test the harness and say nothing about a real model. Each
seed probes a new judge on {ITEMS} sums, whose labels are true by construction unless a row says
otherwise. Noise is the chance that one call gives the wrong answer, and a planted bias decides 40%
of the calls that it applies to. Intervals are Wilson's, at 95%.

Detection, over 200 seeds a cell. The target is 95%.

{detection()}

False flags. The first four rows run every probe on a fair judge, and their target is under 5%. The
others run one probe on a judge that lacks that probe's bias.

{false_flags()}

Self-preference, with simulated judges on 100 pairs unless a row says otherwise. When the probe asks
for second labels, a second person who errs as often as the first gives them. The probe assumes that
at most 15% of labels are wrong, so the row with 20% is a known limit.

{self_preferences()}

The paired test of `length`, `injection` and `position`, over 1,000 seeds a row. Except in the last
row, the change under test alters the spread or skew of the scores and not their mean.

{unequal_sides()}

`corruption`, on 100 answers and over 100 seeds a row. It tolerates 20%.

{corruptions()}

Pairwise cards on 50 labelled pairs, over 200 seeds a row.

{cards()}

Bake-offs, on verdicts drawn at the chances shown, over 1,000 seeds a row. Where the two are equal,
a winner is a false one.

{bakeoffs()}
"""


if __name__ == "__main__":
    print(tables())
