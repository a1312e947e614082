"""Cohen's kappa and its interval, without numpy."""

import math
from collections import defaultdict
from collections.abc import Mapping

from judgekit_core.records import Estimate
from judgekit_stats.backends.samples import Cell, Ratings
from judgekit_stats.exact import t_value, z_value

PRIOR_ITEMS = 2.0


def prior(labels: int, items: float = PRIOR_ITEMS) -> dict[Cell, float]:
    """Imagined items, half of them agreed on, spread evenly over the table."""
    return {
        (a, b): items / 2 / labels / (1 if a == b else labels - 1)
        for a in range(labels)
        for b in range(labels)
    }


def linearise(table: Mapping[Cell, float]) -> tuple[float, dict[Cell, float]]:
    """Kappa, and how far one more item in each cell would move it."""
    n = sum(table.values())
    first: dict[int, float] = defaultdict(float)
    second: dict[int, float] = defaultdict(float)
    for (a, b), count in table.items():
        first[a] += count
        second[b] += count
    # In counts, so that a kappa of exactly 0.6 comes out as 0.6.
    chance = sum(count * second[label] for label, count in first.items())
    agreed = sum(count for (a, b), count in table.items() if a == b)
    kappa = (agreed * n - chance) / (n * n - chance)
    pulls = {
        (a, b): (n * (a == b) - agreed - (1 - kappa) * (second[a] + first[b] - 2 * chance / n))
        / (n * n - chance)
        for a, b in table
    }
    return kappa, pulls


def interval(ratings: Ratings, level: float) -> Estimate:
    if ratings.labels < 2:
        return Estimate(n=ratings.n)
    value, _ = linearise(ratings.table)
    if ratings.size < 2:
        return Estimate(value, n=ratings.n)
    squares = sum(sum(m for _, m in unit) ** 2 * count for unit, count in ratings.units.items())
    unit_size = squares / ratings.n
    imagined = prior(ratings.labels, PRIOR_ITEMS * unit_size)
    centre, pulls = linearise(
        {cell: m + ratings.table.get(cell, 0) for cell, m in imagined.items()}
    )
    variance = sum(m * unit_size * pulls[cell] ** 2 for cell, m in imagined.items())
    for unit, count in ratings.units.items():
        variance += count * sum(m * pulls[cell] for cell, m in unit) ** 2
    z = z_value(level) if unit_size == 1 else t_value(level, ratings.n / unit_size - 1)
    reach = z * math.sqrt(variance)
    low, high = max(centre - reach, -1.0), min(centre + reach, 1.0)
    return Estimate(value, min(low, value), max(high, value), ratings.n)
