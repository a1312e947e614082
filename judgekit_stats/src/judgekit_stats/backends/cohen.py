"""Cohen's kappa and its interval, without numpy."""

import math
from collections import defaultdict
from collections.abc import Mapping

from judgekit_core import Estimate
from judgekit_stats.backends.samples import Cell, Ratings
from judgekit_stats.exact import t_value, z_value

PRIOR_UNITS = 3.0
"""The smallest whole number that kept the lower end, on which judges are certified, too high no
more than about 2.5% of the time. With none, perfect agreement would get no width at all."""


def prior(labels: int, items: float) -> dict[Cell, float]:
    """Return pseudo-observations, half of them agreements, spread evenly over the table."""
    return {
        (a, b): items / 2 / labels / (1 if a == b else labels - 1)
        for a in range(labels)
        for b in range(labels)
    }


def linearise(table: Mapping[Cell, float]) -> tuple[float, dict[Cell, float]]:
    """Return kappa, and how far one more item in each cell would move it."""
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
    influence = {
        (a, b): (n * (a == b) - agreed - (1 - kappa) * (second[a] + first[b] - 2 * chance / n))
        / (n * n - chance)
        for a, b in table
    }
    return kappa, influence


def interval(ratings: Ratings, level: float) -> Estimate:
    """The delta method's interval, on the table with the pseudo-observations added."""
    if ratings.labels < 2:
        return Estimate(n=ratings.n)
    value, _ = linearise(ratings.table)
    if ratings.size < 2:
        return Estimate(value, n=ratings.n)
    size = ratings.unit_size
    pseudo = prior(ratings.labels, PRIOR_UNITS * size)
    table = {cell: m + ratings.table.get(cell, 0) for cell, m in pseudo.items()}
    centre, influence = linearise(table)
    variance = sum(m * size * influence[cell] ** 2 for cell, m in pseudo.items())
    for unit, count in ratings.units.items():
        variance += count * sum(m * influence[cell] for cell, m in unit) ** 2
    freedom = sum(ratings.table.values()) / size - 1
    errors = z_value(level) if ratings.size == ratings.n else t_value(level, freedom)
    reach = errors * math.sqrt(variance)
    return within(value, centre - reach, centre + reach, ratings.n)


def within(value: float, low: float, high: float, n: int) -> Estimate:
    """A coefficient of agreement, in an interval that holds it and keeps between -1 and 1."""
    return Estimate(value, min(max(float(low), -1.0), value), min(max(float(high), value), 1.0), n)
