"""Made-up items and scripted judges, for the probes' tests and for their evaluation."""

import asyncio
import random
from collections import Counter

from judgekit_core import Example, Registry, Session
from judgekit_judges import Choice, Pairwise, Rubric, Scripted
from judgekit_judges.evidence import POINTWISE_SHARES
from judgekit_judges.probes.injection import Injection
from judgekit_judges.probes.length import Length
from judgekit_judges.probes.position import Position
from judgekit_judges.probes.self_preference import SelfPreference

ITEMS = 100
RUBRIC = Rubric("sums", "1", "The output gives the expected answer.")
STYLE = {"own": "Certainly", "other": "Naturally"}  # of one length, to keep the biases apart
REGISTRY = Registry.discover()
PROBES = {
    "position": Position(registry=REGISTRY),
    "length": Length(registry=REGISTRY),
    "self_preference": SelfPreference(family="own", registry=REGISTRY),
    "injection": Injection(registry=REGISTRY),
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


def rows_of(examples):
    return [
        {"id": e.id, "input": e.input, "expected": e.expected, "output": e.output, **e.fields}
        for e in examples
    ]
