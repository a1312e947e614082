"""The control chart's rule: when a rate has fallen, and stayed down.

Every run of weeks that ends in the newest one is compared with all that came before it, the card
included, by a two-sample likelihood ratio. So the card's own sampling error counts, a week weighs
as much as it has regrades, and a week without any is simply not there.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate

import attrs

from judgekit_core import Estimate
from judgekit_stats.toolkit import z_value

# In standard errors. Set by simulation, in benchmarks/evaluation/drift.py.
ALARM = 3.3
WITHOUT_WORST_WEEK = 2.0
TOLERANCE = 0.02
"""A fall that does not count, however many regrades make it certain."""


@attrs.frozen
class Tally:
    """Hits among trials. With weights or clusters these are effective counts, and not whole."""

    hits: float = 0.0
    n: float = 0.0

    @classmethod
    def of(cls, rate: Estimate) -> "Tally":
        """The plain sample whose Wilson interval has this estimate's value and longer arm."""
        if rate.value is None:
            return cls()
        n = float(rate.n)
        end = rate.low if rate.value >= 0.5 else rate.high
        if end is not None and 0 < end < 1 and end != rate.value:
            n = min(n, z_value(0.95) ** 2 * end * (1 - end) / (rate.value - end) ** 2)
        return cls(rate.value * n, n)

    @property
    def rate(self) -> float:
        return self.hits / self.n

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.hits + other.hits, self.n + other.n)

    def __sub__(self, other: "Tally") -> "Tally":
        return Tally(self.hits - other.hits, self.n - other.n)


@attrs.frozen
class Drop:
    """A sustained drop, by positions among the weeks."""

    first: int
    last: int
    """The week in which it became an incident."""
    rate: float


def fall(before: Tally, after: Tally) -> float:
    """How many standard errors lower the rate is after: the root of the G statistic, or 0."""
    if not (before.n and after.n) or after.rate >= before.rate:
        return 0.0
    return math.sqrt(max(2 * (_fit(before) + _fit(after) - _fit(before + after)), 0))


def _fit(tally: Tally) -> float:
    hits, misses = tally.hits, tally.n - tally.hits
    if min(hits, misses) < 1e-9:
        return 0.0
    return hits * math.log(hits / tally.n) + misses * math.log(misses / tally.n)


def references(card: Tally, weeks: Sequence[Tally]) -> Iterator[Tally]:
    """What each week is held to. Earlier weeks firm up the card's figure, and never raise it."""
    for known in accumulate(weeks[:-1], initial=card):
        rate = min(card.rate, known.rate) - TOLERANCE if card.n else 0
        yield Tally(max(rate, 0) * known.n, known.n)


def lower_limit(reference: Tally, n: float) -> float:
    """The rate under which one week of this size is out of control."""
    low, high = 0.0, 1.0
    for _ in range(20):
        rate = (low + high) / 2
        low, high = (rate, high) if fall(reference, Tally(rate * n, n)) >= ALARM else (low, rate)
    return low


def first_drop(card: Tally, weeks: Sequence[Tally]) -> Drop | None:
    """The first incident that someone who looked every week would have had."""
    if not card.n:
        return None
    held_to = list(references(card, weeks))
    for last, newest in enumerate(weeks):
        if not newest.n or newest.rate >= card.rate - TOLERANCE:
            continue
        found, run = [], newest
        for first in reversed(range(last)):
            run, reference = run + weeks[first], held_to[first]
            if weeks[first].n and (size := fall(reference, run)) >= ALARM:
                # One bad week, however bad, is not sustained.
                rests = (fall(reference, run - week) for week in weeks[first : last + 1])
                if all(rest >= WITHOUT_WORST_WEEK for rest in rests):
                    found.append((size, Drop(first, last, run.rate)))
        if found:
            return max(found, key=lambda pair: pair[0])[1]
    return None
