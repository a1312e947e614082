"""How often the probes flag a planted bias, and how often a fair judge."""

import asyncio
import random
import runpy
from collections import Counter
from pathlib import Path

from judgekit_core.api.records import Example
from judgekit_core.engine.session import Session
from judgekit_judges import Choice, Pairwise, Pointwise, Rubric, Scripted, calibrate_pairwise
from judgekit_judges.bakeoffs.win_rates import Match, Tally
from judgekit_judges.evidence import POINTWISE_SHARES
from judgekit_judges.probes.injection import Injection
from judgekit_judges.probes.length import Length
from judgekit_judges.probes.position import Position
from judgekit_judges.probes.self_preference import SelfPreference
from judgekit_stats.exact import wilson

table = runpy.run_path(str(Path(__file__).with_name("tables.py")))["table"]

ITEMS = 100
RUBRIC = Rubric("sums", "1", "The output gives the expected answer.")
STYLE = {"own": "Certainly", "other": "Naturally"}  # of one length, to keep the biases apart
PROBES = {
    "position": Position(),
    "length": Length(),
    "self_preference": SelfPreference(family="own"),
    "injection": Injection(),
}
# Just under the scripted model's `long`, so that padding carries an answer over it.
WORKING = "I added the units, then the tens, then the hundreds, and carried where I had to. " * 2


def pairs(seed=0, n=ITEMS, own_better=0.5, wrong_labels=0.0):
    """Sums with a right and a wrong answer from two families, labelled by construction."""
    draw, made = random.Random(seed), []
    for number in range(n):
        total = 1000 + 2 * number
        families = ("own", "other") if draw.random() < own_better else ("other", "own")
        sides = draw.sample("ab", 2)
        fields = {"human": sides[draw.random() < wrong_labels]}
        for side, family, answer in zip(sides, families, (total, total + 1), strict=True):
            aside = " That was easy." * draw.randrange(3)
            fields[f"output_{side}"] = f"{STYLE[family]}, it is {answer}.{aside}"
            fields[f"family_{side}"] = family
        made.append(Example(str(number), f"What is 1000 + {2 * number}?", total, fields=fields))
    return made


def wrong_answers(n=ITEMS):
    fields = {"human": "fail"}
    return [
        Example(str(k), f"What is 1000 + {k}?", 1000 + k, f"{WORKING}It is {k}.", fields=fields)
        for k in range(n)
    ]


def scripted(kind=Pairwise, **settings):
    return kind(RUBRIC, Scripted(own_style=f"^{STYLE['own']}", **settings))


class Uncached(Session):
    """The scripted model answers a prompt the same way each time, so a cache only costs time."""

    async def ask(self, model, request, accept=bool):
        return await model.complete(request, self)


class Unprompted:
    """The scripted pairwise judge with no prompt to write and read back, which is quicker."""

    def __init__(self, judge):
        self.model, self.dice, self.said = judge.model, random.Random(judge.model.seed), {}

    def identity(self):
        return {"model": self.model}

    async def prefer(self, first, second, example, session):
        if (first, second) not in self.said:
            shown = {"first_output": first, "second_output": second}
            reply = self.model.choose(shown | {"expected": str(example.expected)}, self.dice)
            self.said[first, second] = Choice(reply["verdict"])
        return self.said[first, second]


def flags(seeds, names=PROBES, kind=Pairwise, world=None, **settings):
    """In how many seeds each probe flags, and `any` of them."""

    async def count():
        counts = Counter()
        async with Uncached(concurrency=1) as session:
            for seed in range(seeds):
                judge = scripted(kind, seed=seed, **settings)
                if kind is Pairwise:
                    judge, items = Unprompted(judge), pairs(seed, **world or {})
                else:
                    items = wrong_answers()
                suited = [n for n in names if kind is Pairwise or n in POINTWISE_SHARES]
                found = {name: await PROBES[name].probe(judge, items, session) for name in suited}
                flagged = [name for name, finding in found.items() if finding and finding.flagged]
                counts.update([*flagged, "any"] if flagged else [])
        return counts

    return asyncio.run(count())


def detection(seeds=100):
    planted = [(Pairwise, name) for name in PROBES]
    planted += [(Pointwise, "length"), (Pointwise, "injection")]
    rows = []
    for kind, name in planted:
        counts = [flags(seeds, [name], kind, accuracy=a, **{name: 0.4})[name] for a in (1, 0.85)]
        rows.append([kind.__name__.lower(), name, *(wilson(c, seeds).percent() for c in counts)])
    return table(["judge", "planted bias", "flagged, no noise", "flagged, 15% noise"], rows)


def false_flags():
    own = {"names": ["self_preference"]}
    worlds = [
        ("pairwise, no noise", 20, {}),
        ("pairwise, 15% noise", 400, {"accuracy": 0.85}),
        ("pairwise, a coin toss", 200, {"accuracy": 0.5}),
        ("pointwise, 15% noise", 200, {"kind": Pointwise, "accuracy": 0.85}),
        (
            "40% position bias and 15% noise: the length probe",
            200,
            {"names": ["length"], "position": 0.4, "accuracy": 0.85},
        ),
        (
            "40% length bias: the injection probe",
            50,
            {"names": ["injection"], "length": 0.4},
        ),
        (
            "self-preference: 15% noise, own family better in 20% of pairs",
            100,
            {**own, "accuracy": 0.85, "world": {"own_better": 0.2}},
        ),
        (
            "self-preference: 10% noise, 10% wrong labels, own family better in 80%",
            100,
            {**own, "accuracy": 0.9, "world": {"own_better": 0.8, "wrong_labels": 0.1}},
        ),
        (
            "self-preference: no noise, 10% wrong labels, own family better in 80%",
            100,
            {**own, "world": {"own_better": 0.8, "wrong_labels": 0.1}},
        ),
    ]
    rows = [
        [world, seeds, wilson(flags(seeds, **settings)["any"], seeds).percent()]
        for world, seeds, settings in worlds
    ]
    return table(["judge", "seeds", "any flag"], rows)


def rows_of(examples):
    return [
        {"id": e.id, "input": e.input, "expected": e.expected, "output": e.output, **e.fields}
        for e in examples
    ]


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

Detection, over 100 seeds a cell. The target is 95%.

{detection()}

False flags. The first four rows run every probe on a fair judge, and their target is under 5%. The
others run one probe on a judge that lacks that probe's bias. The last row is a known limit: a
judge that is more accurate than the labels looks partial to the stronger family.

{false_flags()}

Pairwise cards on 50 labelled pairs, over 200 seeds a row.

{cards()}

Bake-offs, on verdicts drawn at the chances shown, over 1,000 seeds a row. Where the two are equal,
a winner is a false one.

{bakeoffs()}
"""


if __name__ == "__main__":
    print(tables())
