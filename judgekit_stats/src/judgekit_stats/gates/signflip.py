"""The sign-flip test, and one budget of false alarms shared among many of them.

When nothing changed, each unit's loss was as likely to have been a gain. So given the sizes of
the losses, the chance of any outcome can be counted. With pass/fail scores this is the exact
sign test.
"""

import functools
import math
from collections.abc import Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from judgekit_stats.comparing.scores import Array

STEPS = 48
"""Sizes are rounded to this many steps. Rounding ignores signs, so the test stays exact."""
MOST_COUNTED = 400
"""Above this many changed units, the normal curve stands in for the count."""


@attrs.frozen(eq=False)
class Test:
    """Tests the sum of `evidence`, for a gate that blocks when `losses` sum to `least` or more."""

    evidence: Array
    losses: Array
    least: float

    @property
    def is_faint(self) -> bool:
        """Whether the sum is within one standard deviation, which is far quicker to tell than `p`.

        Whatever the sizes, p is then at least 3/32 (Dvořák and Klein, 2022).
        """
        steps, _ = self._rounded
        return bool(steps.sum() <= math.sqrt(steps @ steps))

    @functools.cached_property
    def p(self) -> float:
        """The one-sided chance of this much evidence of a drop when nothing changed."""
        (steps, _), (start, tail) = self._rounded, self._chances
        lost = int(steps[steps > 0].sum())
        return 1.0 if lost < start else float(tail[min(lost - start, len(tail) - 1)])

    @functools.cached_property
    def levels(self) -> Array:
        """The p-values that could go with a drop big enough to block, in rising order."""
        (steps, step), (start, tail) = self._rounded, self._chances
        total, slack = int(np.abs(steps).sum()), np.abs(steps * step - self.losses).sum()
        # Whatever the signs, the losses sum to at most step * (2 * lost - total) + slack.
        net = min(max((self.least - slack) / step, -total), total + 2)
        needed = math.ceil((net + total) / 2 - 1e-6)
        reachable = min(max(needed - start, 0), len(tail) - 1)
        return tail[reachable:][::-1] if needed <= total else tail[:0]

    @functools.cached_property
    def _rounded(self) -> tuple[NDArray[np.intp], float]:
        """Each unit's evidence as a whole number of steps, and the size of a step."""
        sizes = np.abs(self.evidence)
        step = (sizes.max(initial=0) or 1.0) / STEPS
        # Up, so that small changes still count beside a huge one.
        steps = np.copysign(np.ceil(sizes / step - 1e-6), self.evidence).astype(np.intp)
        common = np.gcd.reduce(steps) or 1
        return steps // abs(common), step * abs(common)

    @functools.cached_property
    def _chances(self) -> tuple[int, Array]:
        counts = np.bincount(np.abs(self._rounded[0])).tolist()
        return _tail(tuple((size, count) for size, count in enumerate(counts) if size and count))


@functools.lru_cache(maxsize=512)
def _tail(sizes: tuple[tuple[int, int], ...]) -> tuple[int, Array]:
    """From (size, how many): the chance that the lost sizes sum to each whole number or more,
    from the number that is returned first."""
    total = sum(size * count for size, count in sizes)
    if sum(count for _, count in sizes) > MOST_COUNTED:
        squares = sum(size * size * count for size, count in sizes)
        spread, half_step = math.sqrt(squares) / 2, squares / total / 2
        start = total // 2
        sums = np.arange(start, min(total, start + int(7 * spread)) + 1)
        z = (sums - half_step - total / 2) / spread
        return start, np.fromiter(map(math.erfc, (z / math.sqrt(2)).tolist()), float) / 2
    chances, reach = np.zeros(total + 1), 1
    chances[0] = 1
    for size, count in sizes:
        for _ in range(count):
            chances[size : reach + size] += chances[:reach]
            reach += size
    return 0, (np.cumsum(chances[::-1]) / chances.sum())[::-1]


def share(tests: Sequence[Test], budget: float) -> tuple[float, float]:
    """The largest p-value that all the tests may block at, and the chance that one of them will.

    Bonferroni charges each test its nominal level. This charges what it can really spend: a
    slice with three changed items can never be sure, and so costs nothing.
    """
    usable = [t.levels[: t.levels.searchsorted(budget, "right")] for t in tests if len(t.levels)]
    if not (usable := [levels for levels in usable if len(levels)]):
        return 0.0, 0.0
    if len(usable) == 1:
        return float(usable[0][-1]), float(usable[0][-1])
    choices = np.concatenate(usable)
    spent = sum(
        np.concatenate(([0.0], levels))[levels.searchsorted(choices, "right")] for levels in usable
    )
    affordable = np.asarray(spent) <= budget
    return (
        float(choices[affordable].max(initial=0)),
        float(np.asarray(spent)[affordable].max(initial=0)),
    )
