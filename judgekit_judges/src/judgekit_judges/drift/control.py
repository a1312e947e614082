"""The two rules that raise a drift incident.

`first_drop` finds a change: it compares each run of weeks with the card and the weeks before it.
A small card hides a moderate fall that is there from the start, so `first_under_bar` also pools
all the weeks and compares their kappa with the bar.

The constants were set by simulation. benchmarks/evaluation/drift.py measures them on other seeds.
"""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from judgekit_core import Estimate
from judgekit_stats.toolkit import z_value

Numbers = Any
"""A float, or an array of floats."""

AGREEMENT, CATCH_RATE, ON_PASSES, FAILURE_RATE = range(4)
"""The rows of a card's or the weeks' tally. ON_PASSES is agreement on what people passed."""
CHARTS = {"agreement": AGREEMENT, "catch_rate": CATCH_RATE}

WEEK_CORRELATION = 0.015
"""Between the regrades of one week. It lets a 90% rate vary by about 3.5 points between weeks."""
TOLERANCE = {AGREEMENT: 0.02, CATCH_RATE: 0.06}
"""Falls that are ignored. Passes that regraders fail by mistake lower the catch rate the most."""
ALARM, WITHOUT_WORST_WEEK = 3.3, 2.0
"""The standard errors by which a run must fall: as a whole, and without its worst week."""
NEAR_BAR, UNDER_BAR, UNDER_CARD = 0.04, 1.6, 0.5
"""Pooled kappa must be UNDER_BAR standard errors below the bar plus NEAR_BAR, and pooled
agreement UNDER_CARD standard errors below the card's."""
MIN_POOLED = 20
"""How many failures, and how many passes, the pooled rule needs."""


@attrs.frozen(eq=False)
class Tally:
    """Hits among `n` trials: two numbers, or two arrays whose last axis is the week.

    With weights or clusters these are effective counts, and not whole numbers.
    """

    hits: Numbers = 0.0
    n: Numbers = 0.0

    @classmethod
    def of(cls, rate: Estimate) -> "Tally":
        """The simple random sample whose Wilson interval is as wide as this estimate's."""
        if rate.value is None:
            return cls()
        n = float(rate.n)
        end = rate.low if rate.value >= 0.5 else rate.high
        if end is not None and 0 < end < 1 and end != rate.value:
            n = min(n, z_value(0.95) ** 2 * end * (1 - end) / (rate.value - end) ** 2)
        return cls(rate.value * n, n)

    @classmethod
    def table(cls, columns: Sequence[Sequence["Tally"]]) -> "Tally":
        """One tally of arrays, from the four rates of a card or of each week."""
        counts = [[(rate.hits, rate.n) for rate in column] for column in columns]
        return cls(*np.array(counts, float).reshape(-1, 4, 2).T)

    @property
    def rate(self) -> Numbers:
        """The share of hits, or 0 without trials."""
        return self.hits / np.maximum(self.n, 1e-9)

    @property
    def variance(self) -> Numbers:
        """The variance of the rate, with one hit and one miss added so that it is never 0."""
        rate = (self.hits + 1) / (self.n + 2)
        return rate * (1 - rate) / (self.n + 2)

    def discounted(self) -> "Tally":
        """The weeks with their counts reduced, to allow for variation from week to week."""
        design_effect = 1 + np.maximum(self.n - 1, 0) * WEEK_CORRELATION
        return Tally(self.hits / design_effect, self.n / design_effect)

    def cumulative(self) -> "Tally":
        """For each week, the total up to and including it."""
        return Tally(np.cumsum(self.hits, -1), np.cumsum(self.n, -1))

    def __getitem__(self, index: Any) -> "Tally":
        return Tally(self.hits[index], self.n[index])

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.hits + other.hits, self.n + other.n)

    def __sub__(self, other: "Tally") -> "Tally":
        return Tally(self.hits - other.hits, self.n - other.n)


@attrs.frozen
class Drop:
    """The positions of an incident's first week and of the week that raised it, and its figure."""

    first: int
    last: int
    value: float


def find_drops(card: Tally, weeks: Tally, bar: float) -> dict[str, Drop]:
    """The incidents that a weekly check would have raised, by figure, earliest first."""
    found = {name: drop for name, row in CHARTS.items() if (drop := first_drop(card, weeks, row))}
    pooled = first_under_bar(card, weeks, bar)
    if pooled and all(pooled.last < drop.last for drop in found.values()):
        found["kappa"] = pooled
    return dict(sorted(found.items(), key=lambda pair: pair[1].last))


def first_drop(card: Tally, weeks: Tally, row: int) -> Drop | None:
    """The first run of two or more weeks in which the rate in `row` fell and stayed down."""
    regraded = np.flatnonzero(weeks.n[row])
    usable = weeks[:, regraded].discounted()
    totals = usable.cumulative()
    firsts, lasts = np.triu_indices(len(regraded), 1)
    before = card + (totals - usable)[:, firsts]
    runs = card + totals[:, lasts] - before
    reference = _reference(card, before, row, _explained(before, runs) * (row == AGREEMENT))
    sizes = fall(reference, runs[row])
    still_down = usable[row].rate[lasts] < card[row].rate - TOLERANCE[row]
    found = np.flatnonzero((sizes >= ALARM) & still_down)
    for run in found[np.lexsort((-sizes[found], lasts[found]))]:
        each_left_out = runs[row, run] - usable[row, firsts[run] : lasts[run] + 1]
        if fall(reference[run], each_left_out).min() >= WITHOUT_WORST_WEEK:
            first, last = int(regraded[firsts[run]]), int(regraded[lasts[run]])
            return Drop(first, last, float(weeks[row, first : last + 1].cumulative().rate[-1]))
    return None


def first_under_bar(card: Tally, weeks: Tally, bar: float) -> Drop | None:
    """The first week by which the kappa of all weeks but the worst is clearly under `bar`."""
    weeks = weeks.discounted()
    shortfall = card[AGREEMENT].rate * weeks.n[AGREEMENT] - weeks.hits[AGREEMENT]
    is_worst_yet = shortfall >= np.maximum.accumulate(shortfall)
    worst = np.maximum.accumulate(np.arange(len(shortfall)) * is_worst_yet)
    pooled = weeks.cumulative() - weeks[:, worst]
    # Kappa falls when failures get rare, so their rate is kept within the card's interval.
    on_card = card[FAILURE_RATE]
    margin = 2 * np.sqrt(on_card.variance)
    fails = np.clip(pooled[FAILURE_RATE].rate, on_card.rate - margin, on_card.rate + margin)
    fails = np.clip(fails, 0.01, 0.99)
    (now, variance), (then, card_variance) = _agreement(pooled, fails), _agreement(card, fails)
    kappa, error = _kappa(pooled, fails)
    raised = np.flatnonzero(
        (np.minimum(pooled.n[CATCH_RATE], pooled.n[ON_PASSES]) >= MIN_POOLED)
        & (kappa < np.minimum(bar, bar + NEAR_BAR - UNDER_BAR * error))
        & (then - now > UNDER_CARD * np.sqrt(variance + card_variance))
    )
    if not raised.size:
        return None
    return Drop(int(np.flatnonzero(weeks.n[AGREEMENT])[0]), int(raised[0]), float(kappa[raised[0]]))


def lower_limits(card: Tally, weeks: Tally, row: int, drop: Drop | None = None) -> Numbers:
    """For each week, the rate below which that week alone is out of control."""
    weeks = weeks.discounted()
    # The weeks of a drop are left out of the reference, or they would pull the limit down.
    positions = np.minimum(np.arange(weeks.n.shape[1]), drop.first if drop else weeks.n.shape[1])
    reference = _reference(card, card + (weeks.cumulative() - weeks)[:, positions], row)
    n = weeks.n[row]
    limits = np.zeros_like(n)
    for step in 0.5 ** np.arange(1, 21):  # bisection
        limits += step * (fall(reference, Tally((limits + step) * n, n)) >= ALARM)
    return limits


def fall(before: Tally, after: Tally) -> Numbers:
    """By how many standard errors the rate fell: the root of the G statistic, or 0 if it rose."""
    g = 2 * (_log_likelihood(before) + _log_likelihood(after) - _log_likelihood(before + after))
    return np.sqrt(np.maximum(g, 0)) * (after.rate < before.rate)


def _log_likelihood(tally: Tally) -> Numbers:
    rate = np.clip(tally.rate, 1e-12, 1 - 1e-12)
    return tally.hits * np.log(rate) + (tally.n - tally.hits) * np.log1p(-rate)


def _reference(card: Tally, before: Tally, row: int, allowance: Numbers = 0.0) -> Tally:
    """What a run is compared with. Earlier weeks add to the card, but never raise its rate."""
    rate = np.minimum(card[row].rate, before[row].rate - allowance) - TOLERANCE[row]
    return Tally(np.maximum(rate, 0) * before.n[row], before.n[row])


def _explained(before: Tally, after: Tally) -> Numbers:
    """The fall in agreement that a changed failure rate gives with an unchanged judge."""
    more_failures = after[FAILURE_RATE].rate - before[FAILURE_RATE].rate
    return np.maximum(more_failures * (before[ON_PASSES].rate - before[CATCH_RATE].rate), 0)


def _agreement(tally: Tally, fails: Numbers) -> tuple[Numbers, Numbers]:
    """Agreement and its variance, where people fail the share `fails` of the items."""
    caught, passed = tally[CATCH_RATE], tally[ON_PASSES]
    variance = fails**2 * caught.variance + (1 - fails) ** 2 * passed.variance
    return fails * caught.rate + (1 - fails) * passed.rate, variance


def _kappa(tally: Tally, fails: Numbers) -> tuple[Numbers, Numbers]:
    """Cohen's kappa and its delta-method standard error, at the same failure rate."""
    caught, passed, passes = tally[CATCH_RATE], tally[ON_PASSES], 1 - fails
    judge_fails = fails * caught.rate + passes * (1 - passed.rate)
    by_chance = fails * (1 - judge_fails) + passes * judge_fails
    ratio = (1 - _agreement(tally, fails)[0]) / by_chance
    tilt = ratio * (passes - fails)
    variance = (fails * (1 + tilt)) ** 2 * caught.variance
    variance += (passes * (1 - tilt)) ** 2 * passed.variance
    return 1 - ratio, np.sqrt(variance) / by_chance
