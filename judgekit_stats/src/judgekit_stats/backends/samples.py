"""What every backend needs of its input: checked, and reduced to counts of distinct units.

A unit is an item, or a whole cluster. Working on counts makes the cost of an interval depend on
the number of distinct units, which for pass/fail scores is two or three.
"""

import math
import operator
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence, Sized

import attrs

from judgekit_core.errors import InputError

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
    pass_fail: bool
    """Whether each unit is one item that passed or failed."""

    @property
    def size(self) -> int:
        """The number of units."""
        return sum(self.units.values())


def of_scores(scores: Sequence[float], clusters: Clusters) -> Sample:
    return _sample(scores, _distinct(scores), clusters, floor=0.0)


def of_differences(
    baseline: Sequence[float], candidate: Sequence[float], clusters: Clusters
) -> Sample:
    _check_lengths(baseline, candidate)
    scores = _distinct(baseline) | _distinct(candidate)
    differences = list(map(operator.sub, map(float, candidate), map(float, baseline)))
    return _sample(differences, scores, clusters, floor=-1.0)


def _distinct(scores: Sequence[float]) -> set[float]:
    distinct = set(scores)
    try:
        if all(map(math.isfinite, distinct)):
            return distinct
    except TypeError:
        pass
    raise InputError("every score must be a finite number. Leave unscored items out.")


def _sample(
    values: Sequence[float], scores: set[float], clusters: Clusters, floor: float
) -> Sample:
    _check_lengths(values, clusters)
    if not scores:
        return Sample({}, 0, 0.0, (floor, 1.0), 1.0, True)
    if clusters is None:
        units = {(float(value), 1): count for value, count in Counter(values).items()}
    else:
        totals: dict[Hashable, float] = defaultdict(float)
        for cluster, value in zip(clusters, values, strict=True):
            totals[cluster] += float(value)
        units = Counter((totals[name] / m, m) for name, m in Counter(clusters).items())
    n, lowest, highest = len(values), float(min(scores)), float(max(scores))
    least, most = float(min(values)), float(max(values))
    mean = min(max(math.fsum(values) / n, least), most)
    if lowest >= 0 and highest <= 1:
        pass_fail = scores <= {0, 1} and sum(units.values()) == n
        return Sample(units, n, mean, (floor, 1.0), 1.0, pass_fail)
    step = most - least if not math.isclose(most, least) else abs(most) or max(highest, -lowest)
    bounds = (0.0 if floor == 0 and lowest >= 0 else -math.inf, math.inf)
    return Sample(units, n, mean, bounds, step, False)


@attrs.frozen
class Ratings:
    """Two raters' labels for the same items."""

    units: dict[tuple[tuple[Cell, int], ...], int]
    """How many units have each table of counts."""
    table: dict[Cell, float]
    labels: int
    n: int

    @property
    def size(self) -> int:
        """The number of units."""
        return sum(self.units.values())


def of_labels(first: Sequence[Hashable], second: Sequence[Hashable], clusters: Clusters) -> Ratings:
    _check_lengths(first, second, clusters)
    pairs = Counter(zip(first, second, strict=True))
    labels = sorted({label for pair in pairs for label in pair}, key=repr)
    if len(labels) > MAX_LABELS:
        raise InputError(
            f"kappa takes up to {MAX_LABELS} distinct labels, not {len(labels):,}. "
            "Group them into categories."
        )
    number = {label: position for position, label in enumerate(labels)}
    table = {(number[a], number[b]): count for (a, b), count in pairs.items()}
    units: dict[tuple[tuple[Cell, int], ...], int]
    if clusters is None:
        units = {((cell, 1),): count for cell, count in table.items()}
    else:
        cells = defaultdict(list)
        for (name, a, b), count in Counter(zip(clusters, first, second, strict=True)).items():
            cells[name].append(((number[a], number[b]), count))
        units = Counter(tuple(sorted(unit)) for unit in cells.values())
    return Ratings(units, dict(table), len(labels), len(first))


def _check_lengths(*columns: Sized | None) -> None:
    lengths = [len(column) for column in columns if column is not None]
    if len(set(lengths)) > 1:
        raise InputError(f"give one value for each item: these have lengths {lengths}.")
