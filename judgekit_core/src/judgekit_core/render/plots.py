"""The geometry of the HTML report's plots. `page/plots.html` draws them as SVG."""

import math
from collections.abc import Iterable, Sequence

import attrs

from judgekit_core.api.records import Estimate
from judgekit_core.api.report import Chart, Intervals, Scatter, Timeline
from judgekit_core.api.traits import Scale
from judgekit_core.scales import format_estimate

MAX_ROWS = 200
MAX_NAMED_TICKS = 7
_LABEL_HEIGHT, _LABEL_WIDTH = 6, 35
"""The room that a point's label takes in a narrow window, in percent of the plot."""

Ticks = list[tuple[float, str]]


@attrs.frozen
class Axis:
    """A range with round ticks, which maps values to positions from 0 to 100."""

    ticks: tuple[float, ...]
    percent: bool = False
    points: bool = False
    """Whether its percentages are differences, and so are percentage points."""

    @classmethod
    def over(cls, values: Iterable[float | None], percent: bool, points: bool = False) -> "Axis":
        """Return an axis that covers the values."""
        finite = [v for v in values if v is not None and math.isfinite(v)] or [0.0]
        low, high = min(finite), max(finite)
        rough = (high - low or abs(high) or 1) / 5
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * m for m in (1, 2, 5, 10) if unit * m >= rough * 0.999)
        first = math.floor(low / step + 1e-9)
        last = max(math.ceil(high / step - 1e-9), first + 1)
        return cls(tuple(round(n * step, 12) for n in range(first, last + 1)), percent, points)

    def at(self, value: float) -> float:
        """Return a value's position from the left."""
        low, high = self.ticks[0], self.ticks[-1]
        return round(min(max((value - low) / (high - low), 0), 1) * 100, 2)

    def down(self, value: float) -> float:
        """Return a value's position from the top."""
        return round(100 - self.at(value), 2)

    def label(self, value: float) -> str:
        """Return a value as text."""
        if not self.percent:
            return f"{value:,.6g}"
        return f"{value * 100:{'+' * (self.points and value != 0)},.6g}" + "%" * (not self.points)

    def labelled(self) -> Ticks:
        """Return each tick with its label."""
        return [(tick, self.label(tick)) for tick in self.ticks]


@attrs.frozen
class Row:
    """One estimate of an interval plot."""

    label: str
    estimate: Estimate
    text: str
    side: str
    """`better`, `worse`, `above` or `below` when the interval excludes the reference."""


def interval_rows(plot: Intervals) -> tuple[Axis, list[Row]]:
    """Return the axis and the rows to draw. Of too many, flagged and significant rows are kept."""
    rows = [Row(label, e, _text(plot, e), _side(plot, e)) for label, e in plot.rows]
    by_priority = sorted(
        range(len(rows)),
        key=lambda n: (n > 0, rows[n].label not in plot.flagged, rows[n].side != "worse",
                       not rows[n].side),
    )  # fmt: skip
    rows = [rows[n] for n in sorted(by_priority[:MAX_ROWS])]
    ends = [*_ends(row.estimate for row in rows), plot.reference]
    return Axis.over(ends, plot.percent, points=plot.reference == 0), rows


def _text(plot: Intervals, estimate: Estimate) -> str:
    if not plot.percent and plot.unit is None:
        return estimate.plain()
    scale = Scale("share") if plot.percent else Scale("quantity", plot.unit or "")
    return format_estimate(estimate, scale, difference=plot.reference == 0)


def _side(plot: Intervals, estimate: Estimate) -> str:
    low, high, reference = estimate.low, estimate.high, plot.reference
    if low is None or high is None or reference is None or low <= reference <= high:
        return ""
    if plot.lower_is_better is None:
        return "above" if low > reference else "below"
    return "better" if (high < reference) == plot.lower_is_better else "worse"


def _ends(estimates: Iterable[Estimate]) -> list[float | None]:
    return [end for e in estimates for end in (e.low, e.value, e.high)]


def figure(estimate: Estimate, percent: bool) -> str:
    """Return a point's estimate as text."""
    return format_estimate(estimate, Scale("share" if percent else "quantity"))


def chart_axes(chart: Chart) -> tuple[Axis, Axis, Ticks]:
    """Return the x axis, the y axis, and the labelled positions on the x axis."""
    points = [point for series in chart.series.values() for point in series]
    across = Axis.over((x for x, _ in points), percent=False)
    up = Axis.over([*(y for _, y in points), *chart.rules.values()], chart.percent)
    return across, up, _thinned(list(chart.x_names.items())) or across.labelled()


def timeline_axes(plot: Timeline) -> tuple[Axis, Axis, Ticks]:
    """Return the x axis, the y axis, and the labelled positions on the x axis."""
    up = Axis.over(_ends(estimate for _, estimate in plot.points), plot.percent)
    ticks = _thinned([(n, label) for n, (label, _) in enumerate(plot.points)])
    return Axis((-0.5, len(plot.points) - 0.5)), up, ticks


def _thinned(ticks: Ticks) -> Ticks:
    return ticks[:: max(math.ceil(len(ticks) / MAX_NAMED_TICKS), 1)]


def scatter_layout(plot: Scatter) -> tuple[Axis, Axis, Sequence[tuple[Row, float, float]]]:
    """Return both axes, and each point with its x and the height of its label, from the top."""
    known = [(label, x, e, e.value) for label, x, e in plot.points if e.value is not None]
    across = Axis.over((x for _, x, _, _ in known), percent=False)
    up = Axis.over(_ends(e for _, _, e, _ in known), plot.percent)
    placed: list[tuple[Row, float, float]] = []
    for label, x, estimate, y in sorted(known, key=lambda point: -point[3]):
        near = (h for _, other, h in placed if abs(across.at(other) - across.at(x)) < _LABEL_WIDTH)
        height = max([up.down(y), *(h + _LABEL_HEIGHT for h in near)])
        side = "better" if label in plot.marked else ""
        placed.append((Row(label, estimate, figure(estimate, plot.percent), side), x, height))
    return across, up, placed
