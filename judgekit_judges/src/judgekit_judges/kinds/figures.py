"""How well a judge agrees with people on one group of items."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from itertools import product

import attrs

from judgekit_core import Estimate, Example, StatsBackend, Verdict
from judgekit_stats.toolkit import z_value

Label = bool | int | float | str
Cell = tuple[Label, Label]
"""People's label and the judge's."""
Rate = Callable[[Label, Label], bool | None]
"""Whether a cell is a hit, or None when the rate leaves that cell out."""
Distance = Callable[[Label, Label], float]
_Statistic = Callable[[Mapping[Cell, float]], tuple[float, Mapping[Cell, float]]]

UNSCORED = "unscored"


@attrs.frozen
class Judged:
    """One labelled item with the judge's verdict on it."""

    example: Example
    human: Label
    verdict: Verdict
    weight: float = 1.0
    """The inverse of the item's probability of being sampled."""
    unit: Hashable = attrs.field()
    """Items that share a unit are not independent of each other."""

    @unit.default
    def _cluster_or_id(self) -> Hashable:
        return (self.example.id,) if self.example.cluster is None else self.example.cluster

    @property
    def cell(self) -> Cell:
        """People's label and the judge's, which is `UNSCORED` when it gave none."""
        return self.human, UNSCORED if (said := self.verdict.value) is None else said


@attrs.frozen
class Figures:
    """Counts of items, and estimates that use the sampling weights when there are any."""

    confusion: dict[str, dict[str, int]]
    """Items by people's label, and then by the judge's label or "unscored"."""
    agreement: Estimate
    kappa: Estimate
    rates: dict[str, Estimate] = attrs.Factory(dict)
    """The kind's own rates, by name."""
    counts: dict[str, int] = attrs.Factory(dict)
    """Scored items by the kind's name for their outcome."""
    one_label: bool = False
    """People gave every scored item the same label."""

    @property
    def total(self) -> int:
        """The number of labelled items."""
        return sum(sum(row.values()) for row in self.confusion.values())

    @property
    def unscored(self) -> int:
        """The number of labelled items without a verdict."""
        return sum(row[UNSCORED] for row in self.confusion.values())

    @property
    def n(self) -> int:
        """The number of items with both a label and a verdict."""
        return self.total - self.unscored

    @property
    def failures(self) -> int:
        """The number of scored items that people failed."""
        return self.counts.get("missed", 0) + self.counts.get("both_fail", 0)

    @property
    def catch_rate(self) -> Estimate:
        """The share of people's failures that a pass/fail judge fails too."""
        return self.rates.get("catch_rate", Estimate())

    @property
    def false_alarm_rate(self) -> Estimate:
        """The share of people's passes that a pass/fail judge fails."""
        return self.rates.get("false_alarm_rate", Estimate())

    def flat(self) -> dict[str, float | None]:
        """The figures as plain numbers, each estimate followed by the ends of its interval."""
        row: dict[str, float | None] = {"n": self.n, **self.counts, UNSCORED: self.unscored}
        for name, x in {"agreement": self.agreement, "kappa": self.kappa, **self.rates}.items():
            row |= {name: x.value, f"{name}_low": x.low, f"{name}_high": x.high}
        return row


def rate(
    items: Sequence[Judged], labels: Sequence[Label], is_hit: Rate, backend: StatsBackend
) -> Estimate:
    """The share of hits among the scored `items` that `is_hit` does not leave out."""
    hit = {cell: x for cell in product(labels, labels) if (x := is_hit(*cell)) is not None}
    among = [item for item in items if item.cell in hit]
    if not (among and is_weighted(items)):
        return backend.rate([float(hit[item.cell]) for item in among], _clusters(among))

    def share(table: Mapping[Cell, float]) -> tuple[float, dict[Cell, float]]:
        total = sum(table.values())
        value = sum(count for cell, count in table.items() if hit[cell]) / total
        return value, {cell: (hit[cell] - value) / total for cell in table}

    # Agresti and Coull's two hits and two misses.
    prior = {cell: 2 / list(hit.values()).count(x) for cell, x in hit.items()}
    return _linearised(share, among, _with_weights(prior, items), floor=0)


def kappa(
    items: Sequence[Judged], labels: Sequence[Label], distance: Distance, backend: StatsBackend
) -> Estimate:
    """Cohen's kappa on scored `items`, weighted by `distance` unless that is always 0 or 1."""
    apart = {cell: distance(*cell) for cell in product(labels, labels)}
    people, judge = [item.human for item in items], [item.cell[1] for item in items]
    is_plain = all(far == (a != b) for (a, b), far in apart.items()) and not is_weighted(items)
    if is_plain or len({*people, *judge}) < 2:
        return backend.kappa(people, judge, _clusters(items))

    # One agreement and one disagreement, so that perfect agreement still gets an interval.
    k = len(labels)
    prior = {(a, b): 1 / k if a == b else 1 / k / (k - 1) for a, b in apart}
    return _linearised(
        partial(kappa_and_slopes, apart=apart), items, _with_weights(prior, items), -1
    )


def kappa_and_slopes(
    table: Mapping[Cell, float], apart: Mapping[Cell, float]
) -> tuple[float, dict[Cell, float]]:
    """Weighted kappa, given each cell's count and distance, and its derivative by each count."""
    n = sum(table.values())
    rows, columns = defaultdict[Label, float](float), defaultdict[Label, float](float)
    for (a, b), count in table.items():
        rows[a] += count / n
        columns[b] += count / n
    by_row = {a: sum(apart[a, b] * share for b, share in columns.items()) for a in rows}
    by_column = {b: sum(apart[a, b] * share for a, share in rows.items()) for b in columns}
    chance = sum(share * by_row[a] for a, share in rows.items())
    ratio = sum(apart[cell] * count for cell, count in table.items()) / n / chance
    return 1 - ratio, {
        (a, b): (ratio * (by_row[a] + by_column[b] - chance) - apart[a, b]) / chance / n
        for a, b in table
    }


def is_weighted(items: Sequence[Judged]) -> bool:
    """Whether the items have unequal sampling weights."""
    return len({item.weight for item in items}) > 1


def _clusters(items: Sequence[Judged]) -> list[Hashable] | None:
    units = [item.unit for item in items]
    return units if len(set(units)) < len(units) else None


def _with_weights(
    prior: Mapping[Cell, float], items: Sequence[Judged]
) -> dict[Cell, tuple[float, float]]:
    """Each pseudo-count with its weight: the mean weight of the items with that verdict.

    A sample that favours the judge's failures thins out its passes, so one more missed failure
    would weigh as much as a pass does, whether or not any was seen.
    """
    weights = defaultdict(list)
    for item in items:
        weights[item.cell[1]].append(item.weight)
    means = {said: sum(found) / len(found) for said, found in weights.items()}
    usual = sum(item.weight for item in items) / len(items)
    return {cell: (count, means.get(cell[1], usual)) for cell, count in prior.items()}


def _linearised(
    statistic: _Statistic,
    items: Sequence[Judged],
    prior: Mapping[Cell, tuple[float, float]],
    floor: float,
) -> Estimate:
    """A weighted estimate with its cluster-robust delta-method 95% interval.

    `statistic` maps a table to a value and to its derivative by each cell's count. The interval
    is taken on the table with the pseudo-counts of `prior` added.
    """
    table: dict[Cell, float] = defaultdict(float)
    for item in items:
        table[item.cell] += item.weight
    value, _ = statistic(dict(table))
    centre, slopes = statistic({cell: table[cell] + m * w for cell, (m, w) in prior.items()})
    by_unit: dict[Hashable, float] = defaultdict(float)
    for item in items:
        by_unit[item.unit] += item.weight * slopes[item.cell]
    variance = sum(influence**2 for influence in by_unit.values())
    variance += sum(m * (w * slopes[cell]) ** 2 for cell, (m, w) in prior.items())
    margin = z_value(0.95) * math.sqrt(variance)
    low, high = max(centre - margin, floor), min(centre + margin, 1.0)
    return Estimate(value, min(low, value), max(high, value), len(items))
