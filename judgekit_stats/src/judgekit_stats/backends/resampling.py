"""What the bootstrap and the Bayesian backend share: a statistic under many random weightings.

The weights go on distinct units, not on items, and are drawn a block at a time, so memory does
not grow with items times draws.
"""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from judgekit_core import InputError
from judgekit_stats.backends.samples import Cell
from judgekit_stats.exact import check_share

Floats = NDArray[np.float64]
Weigh = Callable[[Floats, int], Floats]
"""From the count of each distinct unit, so many rows of random weights."""

BLOCK = 500_000
"""The number of weights held at once."""
FEWEST_DRAWS, MOST_DRAWS = 100, 1_000_000


def check_settings(level: float, name: str, draws: int, seed: int) -> None:
    """Raise InputError for a level, a number of draws or a seed that is out of range."""
    check_share("level", level)
    if not FEWEST_DRAWS <= draws <= MOST_DRAWS:
        raise InputError(f"{name} must be from {FEWEST_DRAWS} to {MOST_DRAWS:,}, not {draws:,}.")
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}.")


def means(units: Mapping[tuple[float, int], float], weigh: Weigh, draws: int) -> Floats:
    """Return the mean under each of `draws` weightings of the (mean, size) units."""
    ordered = sorted(units)  # so that the order of the items does not change the interval
    sums = np.array([(mean * items, items) for mean, items in ordered])
    counts = np.array([units[unit] for unit in ordered], dtype=float)
    return _draw(sums, counts, weigh, draws, lambda totals: totals[:, 0] / totals[:, 1])


def kappas(
    units: Mapping[tuple[tuple[Cell, float], ...], float], labels: int, weigh: Weigh, draws: int
) -> Floats:
    """Kappa under each weighting that leaves it defined."""
    ordered = sorted(units)
    sums = np.zeros((len(ordered), 1 + 2 * labels))  # agreements, then each rater's label counts
    for row, unit in zip(sums, ordered, strict=True):
        for (a, b), count in unit:
            row[[0, 1 + a, 1 + labels + b]] += count * (a == b), count, count

    def kappa(totals: Floats) -> Floats:
        first, second = np.split(totals[:, 1:], 2, axis=1)
        n, chance = first.sum(axis=1), (first * second).sum(axis=1)
        defined = chance < n * n
        values: Floats = (totals[:, 0] * n - chance)[defined] / (n * n - chance)[defined]
        return values

    counts = np.array([units[unit] for unit in ordered], dtype=float)
    return _draw(sums, counts, weigh, draws, kappa)


def _draw(
    sums: Floats, counts: Floats, weigh: Weigh, draws: int, statistic: Callable[[Floats], Floats]
) -> Floats:
    rows = max(1, BLOCK // max(sums.shape))
    sizes: Iterable[int] = (min(rows, draws - done) for done in range(0, draws, rows))
    return np.concatenate([statistic(weigh(counts, size) @ sums) for size in sizes])


def central(values: Floats, level: float) -> tuple[float, float]:
    """Return the equal-tailed interval that holds `level` of the values."""
    low, high = np.quantile(values, [(1 - level) / 2, (1 + level) / 2])
    return float(low), float(high)
