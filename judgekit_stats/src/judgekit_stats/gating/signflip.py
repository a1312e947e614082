"""The sign-flip test, and one budget of false alarms shared among many of them.

When nothing changed, each unit's loss was as likely to have been a gain. So given the sizes of
the losses, the chance of any outcome can be counted. With pass/fail scores this is the exact
sign test.
"""

import functools
import math
from collections import Counter
from collections.abc import Sequence

import attrs
import numpy as np

from judgekit_stats.comparing.scores import Array

STEPS = 48
"""Sizes are rounded to this many steps. Rounding ignores signs, so the test stays exact."""
MOST_COUNTED = 400
"""Above this many changed units, the normal curve stands in for the count."""


@attrs.frozen(eq=False)
class Test:
    p: float
    """The one-sided chance of this much evidence of a drop when nothing changed."""
    levels: Array
    """The p-values that could go with a drop big enough to block, in rising order."""


def sign_flip(evidence: Array, losses: Array, least: float) -> Test:
    """Test the sum of `evidence`, for a gate that blocks when `losses` sum to `least` or more."""
    moved = (evidence != 0) | (losses != 0)
    values = evidence[moved].tolist()
    if not (top := max(map(abs, values), default=0)):
        return Test(1.0, np.empty(0))
    # Up, so that small changes still count beside a huge one.
    sizes = [math.ceil(abs(value) / top * STEPS - 1e-6) for value in values]
    common = math.gcd(*sizes)
    sizes, step = [size // common for size in sizes], top / STEPS * common
    total = lost = 0
    slack = 0.0
    for size, value, loss in zip(sizes, values, losses[moved].tolist(), strict=True):
        total += size
        lost += size if value > 0 else 0
        slack += abs(math.copysign(size * step, value) - loss)
    start, tail = _tail(tuple(sorted(Counter(filter(None, sizes)).items())))
    # Whatever the signs, the losses sum to at most step * (2 * lost - total) + slack.
    needed = math.ceil(min(max((least - slack) / step, -total), total + 2) / 2 + total / 2 - 1e-6)
    p = 1.0 if lost < start else float(tail[min(lost - start, len(tail) - 1)])
    reachable = min(max(needed - start, 0), len(tail) - 1)
    return Test(p, tail[reachable:][::-1] if needed <= total else tail[:0])


@functools.lru_cache(maxsize=512)
def _tail(sizes: tuple[tuple[int, int], ...]) -> tuple[int, Array]:
    """From (size, how many): the chance that the lost sizes sum to each whole number or more,
    from the number that is returned first."""
    total = sum(size * count for size, count in sizes)
    if sum(count for _, count in sizes) > MOST_COUNTED:
        squares = sum(size * size * count for size, count in sizes)
        spread, half_step = math.sqrt(squares) / 2, squares / total / 2
        start = total // 2
        sums = range(start, min(total, start + int(7 * spread)) + 1)
        z = ((k - half_step - total / 2) / spread for k in sums)
        return start, np.array([math.erfc(value / math.sqrt(2)) / 2 for value in z])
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
