"""How often a steady judge has a drift incident, and how soon a real fall is caught."""

import math
import random
import runpy
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from statistics import median

import attrs

from judgekit_judges import calibrate
from judgekit_judges.drift.control import Tally, first_drop
from judgekit_judges.drift.rejudging import Rejudged, compare_verdicts

table = runpy.run_path(str(Path(__file__).with_name("tables.py")))["table"]

YEARS, FALLS, REJUDGINGS = 1000, 300, 1000
Cells = tuple[int, ...]
"""Both pass, false alarms, missed, both fail."""
CELLS = ((True, True), (True, False), (False, True), (False, False))


@attrs.frozen
class World:
    """How often people fail an item, and how the judge does on their failures and passes."""

    failures: float
    catch_rate: float
    false_alarm_rate: float

    @property
    def chances(self) -> tuple[float, ...]:
        alarms, caught = (
            (1 - self.failures) * self.false_alarm_rate,
            self.failures * self.catch_rate,
        )
        return 1 - self.failures - alarms, alarms, self.failures - caught, caught

    def __str__(self) -> str:
        agreement = self.chances[0] + self.chances[3]
        return f"agrees {agreement:.0%}, catches {self.catch_rate:.0%} of {self.failures:.0%}"

    def draw(self, n: int, dice: random.Random) -> Cells:
        counts = Counter(dice.choices(range(4), self.chances, k=n))
        return tuple(counts[cell] for cell in range(4))


GOOD, FALLEN = World(0.3, 0.9, 0.1), World(0.3, 0.7, 0.3)
BORDERLINE, LUCKY = World(0.3, 0.8, 0.1), World(0.3, 0.75, 0.15)


@cache
def certified(cells: Cells) -> bool:
    items = [cell for cell, count in zip(CELLS, cells, strict=True) for _ in range(count)]
    human, verdicts = zip(*items, strict=True)
    return calibrate(dict(enumerate(verdicts)), dict(enumerate(human))).usable


def card(world: World, dice: random.Random, labels: int = 100) -> Cells:
    """Only a card that passed the bar is ever watched, and such a card tends to flatter."""
    while not certified(cells := world.draw(labels, dice)):
        pass
    return cells


def incident(on_card: Cells, weeks: Sequence[Cells]) -> float:
    """The week of the first incident on either chart, from 1. Infinite when there is none."""
    charts: list[Callable[[Cells], Tally]] = [
        lambda c: Tally(c[0] + c[3], sum(c)),
        lambda c: Tally(c[3], c[2] + c[3]),
    ]
    drops = [first_drop(tally(on_card), list(map(tally, weeks))) for tally in charts]
    return min((drop.last + 1 for drop in drops if drop), default=math.inf)


def false_incidents(
    world: World, years: int, sizes: Sequence[int] = (50,), one_week: World | None = None
) -> float:
    """The share of years with an incident. `one_week` stands in for the judge in week 10."""
    dice, count = random.Random(f"steady {world} {sizes}"), 0
    for _ in range(years):
        worlds = [one_week if one_week and week == 9 else world for week in range(52)]
        weeks = [each.draw(dice.choice(sizes), dice) for each in worlds]
        count += incident(card(world, dice), weeks) <= 52
    return count / years


def delays(after: World, steady_weeks: int, trials: int) -> list[float]:
    """Weeks from a good judge's fall to its incident, in the trials that had none before."""
    dice, found = random.Random(f"fall {after} {steady_weeks}"), []
    for _ in range(trials):
        weeks = [world.draw(50, dice) for world in [GOOD] * steady_weeks + [after] * 26]
        if (delay := incident(card(GOOD, dice), weeks) - steady_weeks) > 0:
            found.append(delay)
    return sorted(found)


def called_changed(then: float, now: float, trials: int, turned: int = 0) -> float:
    """How often `rejudge` reports a change, for a judge that errs at random on each call.

    On `turned` of the 100 items it has also come to take the other side.
    """
    dice, count = random.Random(f"rejudge {then} {now} {turned}"), 0
    human = [n % 10 >= 3 for n in range(100)]
    for _ in range(trials):
        while True:
            old = [label != (dice.random() < then) for label in human]
            pairs = Counter(zip(human, old, strict=True))
            if certified(tuple(pairs[cell] for cell in CELLS)):
                break
        items = []
        for n, label in enumerate(human):
            first, second = ((label != (n < turned)) != (dice.random() < now) for _ in range(2))
            items.append(Rejudged(str(n), label, old[n], first, second))
        count += compare_verdicts(items).changed
    return count / trials


def _weeks(found: Sequence[float]) -> str:
    ends = median(found), found[len(found) * 9 // 10]
    return "{} ({})".format(*("over 26" if math.isinf(end) else f"{end:g}" for end in ends))


def tables() -> str:
    worlds = (GOOD, World(0.3, 0.96, 0.04), World(0.15, 0.9, 0.05), World(0.5, 0.9, 0.1))
    steady = [
        [str(world), "50", f"{false_incidents(world, YEARS):.1%}"]
        for world in (*worlds, BORDERLINE, LUCKY)
    ] + [
        [str(GOOD), "0, 5, 50 or 200", f"{false_incidents(GOOD, YEARS, (0, 5, 50, 200)):.1%}"],
        [str(GOOD), "500", f"{false_incidents(GOOD, YEARS, (500,)):.1%}"],
        [f"{GOOD}; one week at 70%", "50", f"{false_incidents(GOOD, YEARS, one_week=FALLEN):.1%}"],
    ]
    falls = [
        [str(after), *(_weeks(delays(after, weeks, FALLS)) for weeks in (0, 13))]
        for after in (FALLEN, World(0.3, 0.9, 0.386), World(0.3, 0.8, 0.2), World(0.3, 0.6, 0.1))
    ]
    rejudged = [
        [name, f"{called_changed(then, now, REJUDGINGS, turned):.1%}"]
        for name, then, now, turned in (
            ("unchanged, errs on 3% of calls", 0.03, 0.03, 0),
            ("unchanged, errs on 10%", 0.1, 0.1, 0),
            ("unchanged, errs on 15%, and was lucky to be certified", 0.15, 0.15, 0),
            ("erred on 10%, now on 30%", 0.1, 0.3, 0),
            ("errs on 3%, and has turned on 10 items", 0.03, 0.03, 10),
            ("errs on 10%, and has turned on 20 items", 0.1, 0.1, 20),
        )
    ]
    return f"""## Drift

Each trial draws cards of 100 labels until one passes the default bar, so the card's luck is
included, and then looks at both charts every week. People never err and the judge errs at random.
"Catches 90% of 30%" means that people fail 30% of the items and the judge fails 90% of those. A
steady row is {YEARS:,} years, so a rate of 5% has a standard error of 0.7 points. The judge that
catches 75% is under the bar, and has a card only by luck.

{table(["steady judge", "regrades a week", "years with an incident"], steady)}

Weeks until the incident, as the median (and 90th percentile) of {FALLS} trials with 50 regrades a
week. Before its fall the judge {GOOD}.

{table(["after the fall", "falls at once", "falls after 13 weeks"], falls)}

`drift rejudge` on 100 labels, {REJUDGINGS:,} trials a row:

{table(["judge", "called changed"], rejudged)}
"""


if __name__ == "__main__":
    print(tables())
