"""The geometry of the HTML report's plots. The template draws them as SVG."""

import math
from collections.abc import Iterable

import attrs

from judgekit_core.api.report import Chart, Intervals


@attrs.frozen
class Axis:
    """A range with round ticks, that places values from 0 to 100."""

    ticks: tuple[float, ...]
    percent: bool

    @classmethod
    def over(cls, values: Iterable[float | None], percent: bool) -> "Axis":
        finite = [v for v in values if v is not None and math.isfinite(v)] or [0.0]
        low, high = min(finite), max(finite)
        rough = (high - low or abs(high) or 1) / 5
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * m for m in (1, 2, 5, 10) if unit * m >= rough * 0.999)
        first = math.floor(low / step + 1e-9)
        last = max(math.ceil(high / step - 1e-9), first + 1)
        return cls(tuple(round(n * step, 12) for n in range(first, last + 1)), percent)

    def at(self, value: float) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        return round(min(max((value - low) / (high - low), 0), 1) * 100, 2)

    def label(self, value: float) -> str:
        return f"{value * 100:,.6g}%" if self.percent else f"{value:,.6g}"


def interval_axis(plot: Intervals) -> Axis:
    ends = [end for _, e in plot.rows for end in (e.low, e.value, e.high)]
    return Axis.over([*ends, plot.reference], plot.percent)


def chart_axes(chart: Chart) -> tuple[Axis, Axis, list[tuple[float, str]]]:
    """Both axes, and the labelled positions on the horizontal one."""
    points = [point for series in chart.series.values() for point in series]
    across = Axis.over((x for x, _ in points), percent=False)
    up = Axis.over([*(y for _, y in points), *chart.rules.values()], chart.percent)
    named = list(chart.x_names.items())[:: len(chart.x_names) // 8 + 1]
    return across, up, named or [(tick, across.label(tick)) for tick in across.ticks]
