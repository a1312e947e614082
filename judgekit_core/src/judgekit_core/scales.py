"""Estimates and formats scores according to their `Scale`, without numpy."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal
from itertools import accumulate

from judgekit_core.api.protocols import StatsBackend
from judgekit_core.api.records import Estimate
from judgekit_core.api.traits import Scale

Clusters = Sequence[Hashable] | None
TAIL = 0.025
"""The chance that a percentile lies beyond one end of its interval."""


def infer_scale(scores: Iterable[float], lower_is_better: bool = False) -> Scale:
    """Return the scale of a metric that declares none, given the scores of its single tries.

    Where lower is better, fractions are a quantity unless they run from exactly 0 to exactly 1,
    so a latency or a cost is one in any unit.
    """
    values = set(scores)
    if values <= {0, 1}:
        return Scale("pass_fail")
    low, high = min(values), max(values)
    is_share = (low, high) == (0, 1) if lower_is_better else low >= 0 and high <= 1
    return Scale("share" if is_share else "quantity")


def is_rate(scale: Scale) -> bool:
    """Return whether scores on this scale are shown as percentages."""
    return scale.kind in ("pass_fail", "share")


def standard_units(scale: Scale, largest: float) -> tuple[float, float]:
    """Return the origin and the unit in which to give scores to a stats backend.

    A backend takes scores from 0 to 1 to be bounded. So a rating is mapped onto that range, and a
    quantity, whose `largest` size is given, out of it.
    """
    if scale.bounds:
        return scale.bounds[0], scale.bounds[1] - scale.bounds[0]
    if is_rate(scale) or not 0 < largest <= 1:
        return 0.0, 1.0
    return 0.0, 2.0 ** (math.frexp(largest)[1] - 2)  # a power of two, which divides exactly


def rescaled(estimate: Estimate, origin: float, unit: float) -> Estimate:
    """Return an estimate made in `standard_units` in the metric's own units."""
    ends = estimate.value, estimate.low, estimate.high
    value, low, high = (None if end is None else origin + end * unit for end in ends)
    return Estimate(value, low, high, estimate.n)


def estimate_score(
    backend: StatsBackend, scores: Sequence[float], scale: Scale, clusters: Clusters = None
) -> Estimate:
    """Return the mean of `scores`, or the percentile that `scale` asks for, with its interval."""
    if scale.percentile is not None:
        return estimate_percentile(scores, scale.percentile, clusters)
    if is_rate(scale):
        return backend.rate(scores, clusters)
    origin, unit = standard_units(scale, max(map(abs, scores), default=0))
    standard = [(score - origin) / unit for score in scores]
    return rescaled(backend.rate(standard, clusters), origin, unit)


def percentile_index(n: int, percentile: float) -> int:
    """Return the position of a percentile among `n` sorted scores, rounded toward the tail.

    The 95th percentile of 100 scores is the fifth highest, so five slow answers in 100 move it.
    """
    position = round((n - 1) * percentile / 100, 9)
    return math.ceil(position) if percentile >= 50 else math.floor(position)


def estimate_percentile(
    scores: Sequence[float], percentile: float, clusters: Clusters = None
) -> Estimate:
    """Return a percentile with its distribution-free 95% interval, from order statistics.

    A cluster counts as one observation. With too few to bound the percentile (under 72 for the
    95th), there is no interval.
    """
    if not (n := len(scores)):
        return Estimate()
    ordered, share = sorted(scores), percentile / 100
    value = ordered[percentile_index(n, percentile)]
    units = n if clusters is None else n * n // sum(m * m for m in Counter(clusters).values())
    below, above = _rank(units, share), _rank(units, 1 - share)
    if not (below and above):
        return Estimate(value, n=n)
    low, high = ordered[(below - 1) * n // units], ordered[-1 - (above - 1) * n // units]
    return Estimate(value, min(low, value), max(high, value), n)


def _rank(n: int, share: float) -> int:
    """The highest rank among `n` whose score is above that quantile with a chance under TAIL."""
    if not 0 < share < 1:
        return 0
    start = max(0, int(n * share - 5 * math.sqrt(n)))
    logs = (
        math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
        + k * math.log(share) + (n - k) * math.log1p(-share)
        for k in range(start, n + 1)
    )  # fmt: skip
    return next(k for k, total in enumerate(accumulate(map(math.exp, logs)), start) if total > TAIL)


def format_score(value: float | None, scale: Scale) -> str:
    """Return a score as text: `87.5%`, `4.25` or `0.45 s`."""
    if value is None:
        return "not estimable"
    return f"{value:.1%}" if is_rate(scale) else f"{_figure(value)} {scale.unit}".rstrip()


def format_estimate(estimate: Estimate, scale: Scale, difference: bool = False) -> str:
    """Return an estimate and its interval as text. A `difference` of rates is in points."""
    if is_rate(scale) or estimate.value is None:
        return estimate.points() if difference else estimate.percent()
    sign = "+" * difference
    value = f"{_figure(estimate.value, sign)} {scale.unit}".rstrip()
    if estimate.low is None or estimate.high is None:
        return f"{value} (interval not estimable)"
    return f"{value} ({_figure(estimate.low, sign)} to {_figure(estimate.high, sign)})"


def _figure(value: float, sign: str = "") -> str:
    """Four significant digits, or every digit of a larger whole part, and never an exponent."""
    if abs(value) >= 1000:
        return f"{value:{sign},.0f}"
    return f"{Decimal(f'{round(value, 12) + 0:.4g}'):{sign}f}"
