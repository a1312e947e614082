"""How well a judge agrees with people on one group of items."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence

import attrs

from judgekit_core import Estimate, StatsBackend
from judgekit_stats.toolkit import linearise, z_value

Cell = tuple[int, int]
"""What people said and what the judge said, with 1 for pass."""
Statistic = Callable[[Mapping[Cell, float]], tuple[float, Mapping[Cell, float]]]
"""From a table to a value, and to how far one more item in each cell would move it."""

CELLS = BOTH_PASS, FALSE_ALARM, MISSED, BOTH_FAIL = (1, 1), (1, 0), (0, 1), (0, 0)


@attrs.frozen
class Judged:
    """One labelled item, and what the judge made of it."""

    id: str
    human: bool
    judge: bool | None
    slice: str | None = None
    cluster: str | None = None
    weight: float = 1.0
    reason: str = ""
    output: str = ""
    input: str = ""

    @property
    def cell(self) -> Cell:
        return int(self.human), int(bool(self.judge))

    @property
    def unit(self) -> Hashable:
        return (self.id,) if self.cluster is None else self.cluster


@attrs.frozen
class Figures:
    """The counts are of items. The estimates use the sampling weights, when there are any."""

    both_pass: int
    false_alarms: int
    """People passed these, and the judge failed them."""
    missed: int
    """People failed these, and the judge passed them."""
    both_fail: int
    unscored: int
    unscored_failures: int
    """The unscored items that people failed."""
    agreement: Estimate
    kappa: Estimate
    catch_rate: Estimate
    """The share of people's failures that the judge failed too."""
    false_alarm_rate: Estimate
    """The share of people's passes that the judge failed."""

    @property
    def n(self) -> int:
        """The items that have both a label and a verdict."""
        return self.both_pass + self.false_alarms + self.missed + self.both_fail

    @property
    def total(self) -> int:
        return self.n + self.unscored

    @property
    def failures(self) -> int:
        """The scored items that people failed."""
        return self.missed + self.both_fail

    @property
    def one_label(self) -> bool:
        """Whether people passed all the scored items, or failed them all."""
        return self.failures in (0, self.n)


def figures(items: Sequence[Judged], backend: StatsBackend) -> Figures:
    scored = [item for item in items if item.judge is not None]
    weighted = len({item.weight for item in scored}) > 1

    def rate(hits: Sequence[Cell], misses: Sequence[Cell]) -> Estimate:
        among = [item for item in scored if item.cell in hits or item.cell in misses]
        if weighted and among:
            imagined = 4 / len([*hits, *misses])  # Agresti and Coull's two hits and two misses
            return _weighted(_share(hits), among, _imagined(scored, [*hits, *misses], imagined), 0)
        return backend.rate([float(item.cell in hits) for item in among], _clusters(among))

    people, judge = [item.human for item in scored], [item.judge for item in scored]
    if weighted and len({*people, *judge}) > 1:
        kappa = _weighted(linearise, scored, _imagined(scored, CELLS, 0.5), -1)
    else:
        kappa = backend.kappa(people, judge, _clusters(scored))
    counts = Counter(item.cell for item in scored)
    return Figures(
        both_pass=counts[BOTH_PASS],
        false_alarms=counts[FALSE_ALARM],
        missed=counts[MISSED],
        both_fail=counts[BOTH_FAIL],
        unscored=len(items) - len(scored),
        unscored_failures=sum(item.judge is None and not item.human for item in items),
        agreement=rate([BOTH_PASS, BOTH_FAIL], [FALSE_ALARM, MISSED]),
        kappa=kappa,
        catch_rate=rate([BOTH_FAIL], [MISSED]),
        false_alarm_rate=rate([FALSE_ALARM], [BOTH_PASS]),
    )


def _clusters(items: Sequence[Judged]) -> list[Hashable] | None:
    return [item.unit for item in items] if any(item.cluster for item in items) else None


def _share(hits: Sequence[Cell]) -> Statistic:
    def statistic(table: Mapping[Cell, float]) -> tuple[float, dict[Cell, float]]:
        total = sum(table.values())
        share = sum(table.get(cell, 0) for cell in hits) / total
        return share, {cell: ((cell in hits) - share) / total for cell in table}

    return statistic


def _imagined(
    items: Sequence[Judged], cells: Sequence[Cell], count: float
) -> dict[Cell, tuple[float, float]]:
    """For each cell, how many items to imagine in it, and their weight.

    A sample that favours the judge's failures thins out its passes, so one more missed failure
    would weigh as much as a pass does, whether or not any was seen.
    """
    weights = {side: [item.weight for item in items if item.judge == side] for side in (0, 1)}
    typical = {side: found or weights[1 - side] for side, found in weights.items()}
    return {cell: (count, sum(typical[cell[1]]) / len(typical[cell[1]])) for cell in cells}


def _weighted(
    statistic: Statistic,
    items: Sequence[Judged],
    imagined: Mapping[Cell, tuple[float, float]],
    floor: float,
) -> Estimate:
    """A weighted estimate with its linearised 95% interval, steadied by a few imagined items."""
    table: dict[Cell, float] = defaultdict(float)
    for item in items:
        table[item.cell] += item.weight
    value, _ = statistic(dict(table))
    centre, pulls = statistic({cell: table[cell] + m * w for cell, (m, w) in imagined.items()})
    by_unit: dict[Hashable, float] = defaultdict(float)
    for item in items:
        by_unit[item.unit] += item.weight * pulls[item.cell]
    variance = sum(pull**2 for pull in by_unit.values())
    variance += sum(m * (w * pulls[cell]) ** 2 for cell, (m, w) in imagined.items())
    reach = z_value(0.95) * math.sqrt(variance)
    low, high = max(centre - reach, floor), min(centre + reach, 1.0)
    return Estimate(value, min(low, value), max(high, value), len(items))
