"""How often a steady judge has a drift incident, and how soon a real fall is caught."""

import math
import zlib
from functools import cache

import attrs
import numpy as np
from tables import table

from judgekit_judges import calibrate
from judgekit_judges.drift.control import Tally, find_drops
from judgekit_judges.drift.rejudging import Rejudged, compare_verdicts

YEARS, FALLS, REJUDGINGS = 2000, 1000, 1000
CELLS = ((False, False), (False, True), (True, False), (True, True))
"""People's label and the judge's verdict, in the order of every table of counts here."""


@attrs.frozen
class World:
    """A judge, and the conditions in which its verdicts are regraded."""

    failures: float = 0.3
    catch_rate: float = 0.9
    false_alarm_rate: float = 0.1
    variation: float = 0.0
    """The weekly standard deviation of the log odds of a failure, and of a judge's error."""
    memory: float = 0.0
    """The correlation of that variation between one week and the next."""
    regrader_error: float = 0.0
    regraders: int = 1
    """An item on which two regraders differ is left out, as `drift check` does."""
    sizes: tuple[int, ...] = (50,)

    def weeks(self, count, random):
        """A table of counts for each week."""
        shifts = random.normal(0, self.variation, (count, 2))
        for week in range(1, count if self.memory else 0):
            shifts[week] *= math.sqrt(1 - self.memory**2)
            shifts[week] += self.memory * shifts[week - 1]
        odds = np.array([self.failures, 1 - self.catch_rate, self.false_alarm_rate])
        odds = odds / (1 - odds) * np.exp(shifts[:, [0, 1, 1]])
        fails, misses, alarms = (odds / (1 + odds)).T
        true = np.c_[
            fails * (1 - misses), fails * misses, (1 - fails) * alarms, (1 - fails) * (1 - alarms)
        ]
        right, wrong = (
            (1 - self.regrader_error) ** self.regraders,
            self.regrader_error**self.regraders,
        )
        seen = (right * true + wrong * true[:, [2, 3, 0, 1]]) / (right + wrong)
        return random.multinomial(
            random.binomial(random.choice(self.sizes, count), right + wrong), seen
        )

    def card(self, random):
        """Only a usable card is ever monitored, and such a card tends to flatter its judge."""
        labelled = World(self.failures, self.catch_rate, self.false_alarm_rate, sizes=(100,))
        while not is_usable(counts := tuple(labelled.weeks(1, random)[0].tolist())):
            pass
        return counts


@cache
def is_usable(counts):
    items = [cell for cell, count in zip(CELLS, counts, strict=True) for _ in range(count)]
    human, verdicts = zip(*items, strict=True)
    return calibrate(dict(enumerate(verdicts)), dict(enumerate(human))).usable


def tally(tables):
    caught, missed, alarms, passed = np.asarray(tables, float).T
    fails, passes = caught + missed, alarms + passed
    hits = [caught + passed, caught, passed, fails]
    return Tally(np.array(hits), np.array([fails + passes, fails, passes, fails + passes]))


def incidents(judge, periods, trials):
    """The week of each trial's first incident, or infinity. `periods` are worlds with lengths."""
    random, found = np.random.default_rng(zlib.crc32(repr((judge, periods)).encode())), []
    for _ in range(trials):
        weeks = np.concatenate([world.weeks(count, random) for world, count in periods])
        drops = find_drops(tally([judge.card(random)]), tally(weeks), bar=0.6)
        found.append(min((drop.last + 1 for drop in drops.values()), default=math.inf))
    return np.array(found)


def called_changed(then, now, trials, turned=0):
    """How often `rejudge` reports a change. `then` and `now` are the items' chances of an error.

    On `turned` of the 100 items the judge has also changed its mind.
    """
    random, count = np.random.default_rng(turned), 0
    human = np.arange(100) % 10 >= 3
    for _ in range(trials):
        old = ~human
        while not is_usable(tuple(np.bincount(2 * human + old, minlength=4).tolist())):
            old = human ^ (random.random(100) < then)
        today = human ^ (np.arange(100) < turned) ^ (random.random((2, 100)) < now)
        verdicts = np.vstack([human, old, today]).T.tolist()
        count += compare_verdicts([Rejudged("", *each) for each in verdicts]).changed
    return count / trials


GOOD, NEAR_BAR = World(), World(catch_rate=0.8)
VARY, ERR = {"variation": 0.35}, {"regrader_error": 0.05}
CONDITIONS = {
    "ideal": {},
    "weeks vary": VARY,
    "regraders err on 5%": ERR,
    "weeks vary, and regraders err on 5%": VARY | ERR,
    "the same, 0 to 200 regrades a week": VARY | ERR | {"sizes": (0, 5, 50, 200)},
    "the same, 500 regrades a week": VARY | ERR | {"sizes": (500,)},
    "weeks vary by 5 points": {"variation": 0.55},
    "weeks vary, with a correlation of 0.6 from one to the next": VARY | {"memory": 0.6},
    "regraders err on 10%": {"regrader_error": 0.1},
    "the same, two regraders an item": {"regrader_error": 0.1, "regraders": 2},
}
STEADY = {
    "agrees 96%, catches 96% of 30%": (World(0.3, 0.96, 0.04), {}),
    "agrees 90%, catches 90% of 50%; weeks vary, regraders err on 5%": (World(0.5), VARY | ERR),
    "agrees 94%, catches 90% of 15%": (World(0.15, 0.9, 0.05), {}),
    "that judge, when regraders err on 5%": (World(0.15, 0.9, 0.05), ERR),
    "agrees 87%, catches 80% of 30%": (NEAR_BAR, {}),
    "the same; weeks vary": (NEAR_BAR, VARY),
    "the same; regraders err on 5%": (NEAR_BAR, ERR),
    "the same; two such regraders an item": (NEAR_BAR, ERR | {"regraders": 2}),
    "agrees 90%; failures are 30% on the card and 10% in production": (GOOD, {"failures": 0.1}),
}


def share(found):
    return f"{np.isfinite(found).mean():.1%}"


def delay(found, steady_weeks=0):
    weeks = found[found > steady_weeks] - steady_weeks
    middle = np.quantile(weeks, 0.5, method="lower")
    return f"{share(weeks)} ({'over 26' if math.isinf(middle) else f'{middle:g}'})"


def tables() -> str:
    both = []
    for name, changes in CONDITIONS.items():
        steady, fallen = attrs.evolve(GOOD, **changes), World(0.3, 0.8, 0.2, **changes)
        false = incidents(GOOD, [(steady, 52)], YEARS)
        both.append([name, share(false), delay(incidents(GOOD, [(fallen, 26)], FALLS))])
    lenient = World(0.2, 0.85, 0.02)
    years = [(n, judge, [(attrs.evolve(judge, **c), 52)]) for n, (judge, c) in STEADY.items()] + [
        ("agrees 90%; one week at 70%", GOOD, [(GOOD, 9), (World(0.3, 0.7, 0.3), 1), (GOOD, 42)]),
        (
            "catches 85%, fails 2% of passes; failures go from 20% to 70% in week 27",
            lenient,
            [(lenient, 26), (attrs.evolve(lenient, failures=0.7), 26)],
        ),
    ]
    others = [[name, share(incidents(judge, periods, YEARS))] for name, judge, periods in years]
    falls = [
        [name, *(delay(incidents(was, [(was, n), (now, 26)], FALLS), n) for n in (0, 13))]
        for name, was, now in (
            ("70%, catching 70% of 30%", GOOD, World(0.3, 0.7, 0.3)),
            ("70%, catching 90% of 30%", GOOD, World(0.3, 0.9, 0.386)),
            ("81%, catching 60% of 30%", GOOD, World(0.3, 0.6, 0.1)),
            ("80%, catching 80% of 30%", GOOD, World(0.3, 0.8, 0.2)),
            ("80%, catching 80% of 20%", World(0.2), World(0.2, 0.8, 0.2)),
            ("80%, catching 80% of 50%, which is a kappa of 0.6", World(0.5), World(0.5, 0.8, 0.2)),
        )
    ]
    uneven = np.where(np.arange(100) % 5, 0.0, 0.5)
    rejudged = [
        [name, f"{called_changed(then, now, REJUDGINGS, turned):.1%}"]
        for name, then, now, turned in (
            ("unchanged, errs on 3% of calls", 0.03, 0.03, 0),
            ("unchanged, errs on 10%", 0.1, 0.1, 0),
            ("unchanged, tosses a coin on a fifth of the items", uneven, uneven, 0),
            ("unchanged, errs on 15%, and was lucky to be certified", 0.15, 0.15, 0),
            ("erred on 10%, now on 30%", 0.1, 0.3, 0),
            ("errs on 3%, and has changed its mind on 10 items", 0.03, 0.03, 10),
            ("errs on 10%, and has changed its mind on 20 items", 0.1, 0.1, 20),
        )
    ]
    return f"""## Drift

Each trial draws cards of 100 correct labels until one is usable, so the card's luck is included,
and then checks every week. There are 50 regrades a week unless a row says otherwise. "Catches 90%
of 30%" means that 30% of the items are failures and the judge fails 90% of those. Where weeks vary,
agreement has a standard deviation of 3 points between weeks, and the failure rate one of 7. A
steady row is {YEARS:,} years and a fall is {FALLS:,} trials. The rules were tuned on other seeds.

A judge that agrees 90% and catches 90% of 30% either stays so, or is at 80% from week one. The
targets are false incidents in under 3% of years, and 90% of falls caught within 26 weeks.

{table(["conditions", "years with a false incident", "fall caught (median week)"], both)}

The two targets cannot both hold everywhere. With regraders who err on 10% of items, the steady
judge appears to agree 82% of the time, which is nearly the fall. A judge near the bar has the same
problem at 5%. A second regrader removes it. Other steady judges:

{table(["judge", "years with a false incident"], others)}

Other falls from 90% agreement: the share caught within 26 weeks, and the median week.

{table(["agreement falls to", "from week one", "after 13 weeks"], falls)}

`drift rejudge` on 100 labels, {REJUDGINGS:,} trials a row:

{table(["judge", "called changed"], rejudged)}
"""


if __name__ == "__main__":
    print(tables())
