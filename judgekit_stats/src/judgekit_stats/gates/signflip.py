"""The sign-flip permutation test, and one false-positive budget shared among many such tests.

If nothing changed, each unit's loss was as likely to have been a gain. So, given the sizes of the
losses, the probability of any total can be counted. On pass/fail scores this is the sign test.
"""

import functools
import math
from collections.abc import Iterable

import attrs
import numpy as np
from numpy.typing import NDArray

from judgekit_stats.comparing.paired import TIE
from judgekit_stats.comparing.scores import Array

STEPS = 60
"""Sizes are rounded to this many steps. Rounding ignores signs, so the test stays exact."""
MOST_COUNTED = 400
"""Above this many changed units, the normal approximation replaces the exact count."""
SKEW_WEIGHT = 2.0
"""The Edgeworth term (2z² + 1) / 6 for a studentised mean, at a z of about 2.3."""


def z_score(losses: Array) -> float:
    """Return the total loss in standard deviations, which is much quicker to find than p."""
    return float(losses.sum()) / (math.sqrt(losses @ losses) or 1.0)


def is_skewed(losses: Array) -> bool:
    """Return whether small losses stand against large gains more than random signs explain."""
    return z_score(_excess_cubes(losses)) < -2


def _excess_cubes(losses: Array) -> Array:
    """The part of each cubed loss that the total does not explain. It is 0 for equal sizes."""
    squares = losses * losses
    excess = squares - squares @ squares / (squares.sum() or 1.0)
    return np.where(np.abs(excess) > 1e-9 * squares, losses * excess, 0)


@attrs.frozen(eq=False)
class SignFlip:
    """Tests whether `losses` sum to more than 0, for a gate that needs `least` to block."""

    losses: Array
    least: float = 0.0
    allowance: float = 0.0
    """Taken off the total before it is tested."""

    @property
    def exact_p(self) -> float:
        """The one-sided probability of this much loss, if every sign were random."""
        return self._at_least(self._lost)

    @functools.cached_property
    def p(self) -> float:
        """`exact_p` after the allowance, raised where small losses stand against large gains.

        Sides with equal means but unequal flakiness give that shape, and a sample that happens to
        hold too few of the gains looks like a drop. Pass/fail scores are never adjusted.
        """
        # Turning one step from lost to gained moves the total by two.
        return self._at_least(
            self._lost - self._skew - round(self.allowance / self._rounded[1] / 2)
        )

    @property
    def mid_p(self) -> float:
        """`p` with no allowance, counting half of the probability of the observed total."""
        lost = self._lost - self._skew
        return (self._at_least(lost) + self._at_least(lost + 1)) / 2

    @functools.cached_property
    def levels(self) -> Array:
        """The p-values that the test can attain with a total of `least` or more, rising."""
        (steps, step), (start, tail) = self._rounded, self._tail
        total, slack = int(np.abs(steps).sum()), np.abs(steps * step - self.losses).sum()
        # Whatever the signs, the losses sum to at most step * (2 * lost - total) + slack.
        net = min(max((self.least - slack) / step, -total), total + 2)
        needed = math.ceil((net + total) / 2 - 1e-6)
        reachable = min(max(needed - start, 0), len(tail) - 1)
        return tail[reachable:][::-1] if needed <= total else tail[:0]

    def _at_least(self, lost: int) -> float:
        start, tail = self._tail
        return 1.0 if lost < start else float(tail[min(lost - start, len(tail) - 1)])

    @functools.cached_property
    def _lost(self) -> int:
        return int(np.maximum(self._rounded[0], 0).sum())

    @functools.cached_property
    def _skew(self) -> int:
        """The steps to take off `_lost`, for the third moment that the total does not explain."""
        steps = self._rounded[0].astype(float)
        if np.abs(steps).max(initial=0) <= 1:
            return 0
        skew = max(-_excess_cubes(steps).sum() / (steps @ steps), 0)
        return math.ceil(SKEW_WEIGHT * skew / 2 - 1e-6)

    @functools.cached_property
    def _rounded(self) -> tuple[NDArray[np.intp], float]:
        """Each unit's loss as a whole number of steps, and the size of a step."""
        sizes = np.abs(self.losses)
        step = (sizes.max(initial=0) or 1.0) / STEPS
        # To the nearest, or small losses would be inflated; but every change still counts.
        rounded = np.maximum(np.rint(sizes / step), sizes > TIE * step)
        steps = np.copysign(rounded, self.losses).astype(np.intp)
        common = abs(np.gcd.reduce(steps)) or 1
        return steps // common, step * common

    @functools.cached_property
    def _tail(self) -> tuple[int, Array]:
        counts = np.bincount(np.abs(self._rounded[0])).tolist()
        return _tail(tuple((size, count) for size, count in enumerate(counts) if size and count))


@functools.lru_cache(maxsize=512)
def _tail(sizes: tuple[tuple[int, int], ...]) -> tuple[int, Array]:
    """From (size, count) pairs: a first total, and the probability of each total from it upward
    being reached by the sizes that are lost."""
    total = sum(size * count for size, count in sizes)
    if sum(count for _, count in sizes) > MOST_COUNTED:
        squares = sum(size * size * count for size, count in sizes)
        spread, half_step = math.sqrt(squares) / 2, squares / total / 2
        start = total // 2
        sums = np.arange(start, min(total, start + int(7 * spread)) + 1)
        z = (sums - half_step - total / 2) / spread
        return start, np.fromiter(map(math.erfc, (z / math.sqrt(2)).tolist()), float) / 2
    ways, reach = np.zeros(total + 2), 1
    ways[0] = 1
    for size, count in sizes:
        for _ in range(count):
            ways[size : reach + size] += ways[:reach]
            reach += size
    return 0, (np.cumsum(ways[::-1]) / ways.sum())[::-1]


def shared_level(tests: Iterable[SignFlip], budget: float) -> tuple[float, float]:
    """Return the largest significance level that all the tests can use within `budget`, and the
    probability that one of them then rejects by chance.

    Bonferroni charges each test the nominal level. This charges only the level that it can
    attain: a slice with three changed items can never be significant, and so costs nothing.
    """
    usable = [test.levels[: test.levels.searchsorted(budget, "right")] for test in tests]
    levels = np.concatenate([[0.0], *usable])
    costs = np.concatenate([[0.0], *(np.diff(own, prepend=0) for own in usable if len(own))])
    order = levels.argsort()
    levels, spent = levels[order], costs[order].cumsum()
    # Tests that attain the same level are all paid for, or none is.
    affordable = (spent <= budget) & np.append(levels[1:] > levels[:-1], True)
    return float(levels[affordable].max()), float(spent[affordable].max())
