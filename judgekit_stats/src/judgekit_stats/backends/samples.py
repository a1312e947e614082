"""What every backend needs of its input: checked, and reduced to counts of distinct units.

A unit is an item, or a whole cluster. Working on counts makes the cost of an interval depend on
the number of distinct units, which for pass/fail scores is two or three.
"""

import math
import operator
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence, Sized
from typing import Any

import attrs

from judgekit_core import Estimate, InputError

Clusters = Sequence[Hashable] | None
Cell = tuple[int, int]
"""The labels that two raters gave one item, numbered from 0."""

MAX_LABELS = 200


@attrs.frozen
class Sample:
    """Scores, or paired differences, whose mean is wanted."""

    units: dict[tuple[float, int], int]
    """How many units have each (mean, number of items)."""
    n: int
    mean: float
    bounds: tuple[float, float]
    """Where the mean can lie. Scores that all fall between 0 and 1 are taken to stay there."""
    step: float
    """How far a value that the sample happened to miss might lie from the rest."""
    is_share: bool
    """Whether a missed value is taken to lie anywhere from 0 to 1. That needs a score of exactly
    1, or none but 0: other fractions may be costs or seconds, whose unit must not matter."""
    pass_fail: bool
    """Whether each unit is one item that passed or failed."""

    @property
    def size(self) -> int:
        """The number of units."""
        return sum(self.units.values())

    def within(self, low: float, high: float) -> Estimate:
        """The mean, in an interval that holds it and keeps to the values that are possible."""
        low, high = min(float(low), self.mean), max(float(high), self.mean)
        return Estimate(self.mean, max(low, self.bounds[0]), min(high, self.bounds[1]), self.n)


def of_scores(scores: Sequence[float], clusters: Clusters) -> Sample:
    """Return the sample of the scores themselves."""
    scores = _plain(scores)
    counts = Counter(scores)
    return _sample(scores, counts, _finite(counts), clusters, paired=False)


def of_differences(
    baseline: Sequence[float], candidate: Sequence[float], clusters: Clusters
) -> Sample:
    """Return the sample of each item's candidate score minus its baseline score."""
    _check_lengths(baseline, candidate)
    baseline, candidate = _plain(baseline), _plain(candidate)
    scores = _finite({*baseline, *candidate})
    differences = list(map(operator.sub, map(float, candidate), map(float, baseline)))
    return _sample(differences, Counter(differences), scores, clusters, paired=True)


def _plain(values: Sequence[Any]) -> Sequence[Any]:
    """An array's own scalars are several times slower to count than Python's."""
    return values.tolist() if hasattr(values, "tolist") else values


def _finite(scores: Collection[float]) -> Collection[float]:
    try:
        if all(map(math.isfinite, scores)):
            return scores
    except TypeError:
        pass
    raise InputError("every score must be a finite number. Leave unscored items out.")


def _sample(
    values: Sequence[float],
    counts: Counter[float],
    scores: Collection[float],
    clusters: Clusters,
    paired: bool,
) -> Sample:
    _check_lengths(values, clusters)
    n, floor = len(values), -1.0 if paired else 0.0
    if not n:
        return Sample({}, 0, 0.0, (floor, 1.0), 1.0, True, False)
    if clusters is None:
        units = {(float(value), 1): count for value, count in counts.items()}
    else:
        totals: dict[Hashable, float] = defaultdict(float)
        for cluster, value in zip(clusters := _plain(clusters), values, strict=True):
            totals[cluster] += float(value)
        units = Counter((totals[name] / m, m) for name, m in Counter(clusters).items())
    lowest, highest = float(min(scores)), float(max(scores))
    least, most = float(min(counts)), float(max(counts))
    mean = min(max(math.fsum(values) / n, least), most)  # rounding can carry it just outside
    if lowest >= 0 and highest in (0, 1):
        pass_fail = all(score in (0, 1) for score in scores) and sum(units.values()) == n
        return Sample(units, n, mean, (floor, 1.0), 1.0, True, pass_fail)
    scale = max(highest, -lowest)
    step = most - least if most - least > 1e-9 * scale else scale
    bounds = (0.0 if lowest >= 0 and not paired else -math.inf, math.inf)
    if lowest >= 0 and highest < 1:
        bounds = (floor, 1.0)
    return Sample(units, n, mean, bounds, step, False, False)


@attrs.frozen
class Ratings:
    """Two raters' labels for the same items."""

    units: dict[tuple[tuple[Cell, float], ...], int]
    """How many units have each table of counts."""
    table: dict[Cell, float]
    labels: int
    n: int

    @classmethod
    def of_table(cls, table: Mapping[Cell, int], labels: int) -> "Ratings":
        """Independent items, from the number in each cell."""
        return cls({((c, 1),): m for c, m in table.items()}, {**table}, labels, sum(table.values()))

    @property
    def size(self) -> int:
        """The number of units."""
        return sum(self.units.values())

    @property
    def unit_size(self) -> float:
        """The size of the unit that a typical item is in."""
        squares = (sum(m for _, m in unit) ** 2 * count for unit, count in self.units.items())
        return sum(squares) / sum(self.table.values())


def of_labels(
    first: Sequence[Hashable],
    second: Sequence[Hashable],
    clusters: Clusters,
    weights: Sequence[float] | None = None,
) -> Ratings:
    """Return two raters' labels as counts, with sampling weights if any."""
    _check_lengths(first, second, clusters, weights)
    first, second = _plain(first), _plain(second)
    pairs = Counter(zip(first, second, strict=True))
    labels = sorted({label for pair in pairs for label in pair}, key=repr)
    if len(labels) > MAX_LABELS:
        raise InputError(
            f"kappa takes up to {MAX_LABELS} distinct labels, not {len(labels):,}. "
            "Group them into categories."
        )
    number = {label: position for position, label in enumerate(labels)}
    if clusters is None and weights is None:
        cells = {(number[a], number[b]): count for (a, b), count in pairs.items()}
        return Ratings.of_table(cells, len(labels))
    names = range(len(first)) if clusters is None else _plain(clusters)
    sizes = [1] * len(first) if weights is None else _plain(weights)
    tables: dict[Hashable, dict[Cell, float]] = defaultdict(lambda: defaultdict(int))
    for name, a, b, size in zip(names, first, second, sizes, strict=True):
        tables[name][number[a], number[b]] += size
    units = Counter(tuple(sorted(unit.items())) for unit in tables.values())
    table: dict[Cell, float] = defaultdict(int)
    for unit, count in units.items():
        for cell, m in unit:
            table[cell] += m * count
    return Ratings(units, dict(table), len(labels), len(first))


def _check_lengths(*columns: Sized | None) -> None:
    lengths = [len(column) for column in columns if column is not None]
    if len(set(lengths)) > 1:
        raise InputError(f"give one value for each item: these have lengths {lengths}.")
