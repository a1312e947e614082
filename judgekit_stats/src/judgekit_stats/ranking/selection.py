"""Which variants are tied with the best: subset selection by paired sign-flip tests.

A variant is out once any other beats it. The true best can be beaten only by one of its k - 1
rivals, so the error budget is divided by k - 1, and not by the number of pairs.
"""

import math
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from judgekit_stats.comparing.changes import summary
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.paired import TIE, Layout, Rows
from judgekit_stats.gates.signflip import SignFlip, z_score
from judgekit_stats.gates.unscored import worst_case
from judgekit_stats.ranking.lineup import Column

ERROR = 0.035
"""The budget for leaving out the true best. The rest of the promised 5% is kept for skewed scores,
on which the test is approximate."""
EARLY_ERROR, FINAL_ERROR = 0.035, 0.02
"""With early stopping, the budget of all the early looks together, and of the last. Successive
looks share most of their items, so the chance of an error at any of them is well below the sum."""
EARLY_UNSEEN = 2.0
"""`Look.unseen` at an early look, whose few items are likelier to miss a long tail."""
FIRST_LOOK, GROWTH, MOST_LOOKS = 20, 1.4, 10
"""The fewest independent units at a look, and how many times more each look has than the last."""

Scorer = Callable[[Sequence[str], int], Awaitable[tuple[Column, Rows | None]]]
"""Takes variants and a number of units. Returns their scores on that many, and the clusters."""


class Look(NamedTuple):
    """One round of tests."""

    units: int
    """How many items or clusters it has."""
    error: float = ERROR
    unseen: float = 1.2
    """Where differences vary in size, a lead may come from a long tail that the sample missed. It
    must then survive one further loss, of this many times the largest difference."""


def ordered(column: Column, variants: Sequence[str]) -> list[str]:
    """Return `variants` from best to worst, by the items that all of them have a score for."""
    scored = ~np.isnan(sum(column.tries[name].sum(axis=1) for name in variants))
    if not scored.any():
        return list(variants)
    sign, percentile = 1 if column.lower_is_better else -1, column.scale.percentile
    return sorted(variants, key=lambda name: sign * summary(column.tries[name][scored], percentile))


def beaten(column: Column, clusters: Rows | None, look: Look | None = None) -> dict[str, str]:
    """Return each variant that is significantly worse than another, with that other."""
    order = ordered(column, list(column.tries))
    n = len(column.tries[order[0]])
    look = look or Look(n)
    each = look._replace(error=look.error / (len(order) - 1))
    layout = Layout([""] * n, (), np.ones(n, dtype=bool), clusters)
    out = {}
    for place, name in enumerate(order):
        rivals = (rival for rival in order[:place] if _beats(column, layout, rival, name, each))
        if (winner := next(rivals, None)) is not None:
            out[name] = winner
    return out


def _beats(column: Column, layout: Layout, winner: str, loser: str, look: Look) -> bool:
    """Whether `winner` is ahead beyond noise, even if each missing score went against it."""
    comparison, _ = worst_case(Comparison(layout, {"": column.pair(loser, winner)}))
    change = comparison.changes[0]
    if not change.n or -change.drop <= change.scores.jitter(change.span):
        return False
    gains = -change.losses
    sizes = np.abs(gains[gains != 0])
    if len(sizes) and np.ptp(sizes) > TIE * sizes.max():
        gains = np.append(gains, -sizes.max() * look.unseen)
    return z_score(gains) > 1.5 and SignFlip(gains).p <= look.error  # z is much quicker to find


def looks(units: int) -> list[Look]:
    """Return the looks of a run over this many units that may stop early."""
    sizes = [math.ceil(units / GROWTH**steps) for steps in range(MOST_LOOKS, 0, -1)]
    early = [size for size in sizes if size >= FIRST_LOOK]
    last = Look(units, FINAL_ERROR if early else ERROR)
    return [*(Look(size, EARLY_ERROR / len(early), EARLY_UNSEEN) for size in early), last]


async def race(variants: Sequence[str], schedule: Iterable[Look], score: Scorer) -> dict[str, str]:
    """Score the variants look by look, dropping the beaten ones, and return those as `beaten` does.

    It ends early when only one variant is left.
    """
    out: dict[str, str] = {}
    for look in schedule:
        if len(left := [name for name in variants if name not in out]) == 1:
            break
        out |= beaten(*await score(left, look.units), look)
    return out
