"""Floors and ceilings: hard limits on the candidate's own scores, which hold under every gate."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from judgekit_core import InputError
from judgekit_core.toolkit import slice_key, unknown
from judgekit_stats.comparing.changes import metric_name, summary
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.paired import TIE, Paired, Rows
from judgekit_stats.gates.reasons import Reason

Limit = float | dict[str, float] | None
"""One number for every metric, or a number for each named metric."""


def limit_for(limit: Limit, metric: str) -> float | None:
    """Return the number that `limit` sets for a metric, or None."""
    return limit.get(metric) if isinstance(limit, Mapping) else limit


def _numbers(limit: Any) -> Sequence[float]:
    if isinstance(limit, Mapping):
        return [number for inner in limit.values() for number in _numbers(inner)]
    return [] if limit is None else [limit]


def _finite(_: Any, field: Any, limit: Any) -> None:
    if not all(map(math.isfinite, _numbers(limit))):
        raise InputError(f"{field.name} must be a finite number.")


def _not_negative(_: Any, field: Any, limit: Any) -> None:
    if not all(0 <= number < math.inf for number in _numbers(limit)):
        raise InputError(f"{field.name} must be 0 or more. Write a drop of 3 points as 0.03.")


@attrs.frozen(kw_only=True)
class Limits:
    """Limits in the metrics' own units. A score on a limit meets it, and an unscored item counts
    as the worst score."""

    min: Limit = attrs.field(default=None, validator=_finite)
    """Floors, for the metrics where higher is better."""
    max: Limit = attrs.field(default=None, validator=_finite)
    """Ceilings, for the metrics where lower is better."""
    mandatory: dict[str, float | dict[str, float]] = attrs.field(factory=dict, validator=_finite)
    """Slices that must have items, each with its own floor."""
    max_drop: Limit = attrs.field(default=None, validator=_not_negative)
    """The margin: the size from which a drop can block."""

    def named(self) -> Iterator[tuple[str, str]]:
        """Yield (setting, metric) for each limit that names a metric."""
        limits = [("min", self.min), ("max", self.max), ("max_drop", self.max_drop)]
        for setting, limit in [*limits, *(("mandatory", m) for m in self.mandatory.values())]:
            if isinstance(limit, Mapping):
                yield from ((setting, name) for name in limit)

    def check_names(self, metrics: Collection[str]) -> None:
        """Raise InputError if a limit names a metric that is not among `metrics`."""
        for setting, name in self.named():
            if name not in metrics:
                raise unknown("metric", name, metrics, f"the gate's {setting}")

    def given_margin(self, metric: str, scores: Paired) -> float | None:
        """Return the metric's `max_drop`, or None if it has none."""
        margin = limit_for(self.max_drop, metric)
        return _in_range("max_drop", metric, scores, margin, (0, scores.span))

    def breaches(self, comparison: Comparison) -> Iterator[Reason]:
        """Yield a failing reason for each limit that the candidate does not meet."""
        self.check_names(comparison.metrics)
        self._check_directions(comparison.metrics)
        groups = comparison.layout.groups
        mandatory = self.mandatory_in(groups)
        for name in mandatory:
            if name not in groups:
                found = ", ".join(filter(None, groups))[:200] or "none"
                text = f"The mandatory slice {name} has no items (slices found: {found})."
                yield Reason("fail", "", name, text)
        for metric, scores in comparison.metrics.items():
            for where, limit in self.limits(metric, scores, mandatory).items():
                if len(groups.get(where, ())):
                    yield from _breach(metric, where, scores, groups[where], limit)

    def mandatory_in(self, slices: Collection[str | None]) -> dict[str, Limit]:
        """Return `mandatory`, with its slices spelt as they are in `slices`."""
        spelt = {slice_key(name): name for name in slices if name} if self.mandatory else {}
        return {spelt.get(slice_key(name), name): own for name, own in self.mandatory.items()}

    def limits(
        self, metric: str, scores: Paired, mandatory: Mapping[str, Limit]
    ) -> dict[str | None, float]:
        """Return a metric's floors or ceilings by slice, with None for the whole set."""
        lower, bounds = scores.lower_is_better, scores.scale.bounds or (-math.inf, 1)
        given = {None: self.max if lower else self.min} | {
            name: own for name, own in mandatory.items() if isinstance(own, Mapping) or not lower
        }
        found = {
            where: _in_range("a limit", metric, scores, limit_for(limit, metric), bounds)
            for where, limit in given.items()
        }
        return {where: limit for where, limit in found.items() if limit is not None}

    def _check_directions(self, metrics: Mapping[str, Paired]) -> None:
        """A limit that could never apply is a mistake, and must not pass silently."""
        for setting, limit, lower in (("min", self.min, False), ("max", self.max, True)):
            if limit is None:
                continue
            names = list(limit if isinstance(limit, Mapping) else metrics)
            wrong = [name for name in names if metrics[name].lower_is_better != lower]
            if wrong and (isinstance(limit, Mapping) or wrong == names):
                raise InputError(
                    f"`{setting}` does not apply to {wrong[0]}, where "
                    f"{'higher' if lower else 'lower'} is better. "
                    f"Use `{'min' if lower else 'max'}`, or change `lower_is_better`."
                )


def _in_range(
    what: str, metric: str, scores: Paired, limit: float | None, allowed: tuple[float, float]
) -> float | None:
    """A margin of 5 on a rate would never block, and neither would a floor of 0.9 on a rating."""
    if limit is None or scores.is_quantity or allowed[0] <= limit <= allowed[1]:
        return limit
    if scores.is_rate and scores.lower_is_better:  # an undeclared count may so far be all 0 or 1
        return limit
    low, high = sorted(scores.extremes)
    remedy = "Give it in those units, for that metric by name."
    if scores.is_rate:
        remedy = f"Write {limit:g}% as {limit / 100:g}."
    raise InputError(
        f"{what} for {metric} is {limit:g}, but its scores lie between {low:g} and {high:g}. "
        + remedy
    )


def _breach(
    metric: str, slice: str | None, scores: Paired, rows: Rows, limit: float
) -> Iterator[Reason]:
    tries, worst = scores.candidate[rows], scores.extremes[0]
    gaps, name = np.isnan(tries), metric_name(metric, scores)
    where = name if slice is None else f"{name} in the mandatory slice {slice}"
    kind = "ceiling" if scores.lower_is_better else "floor"
    if gaps.all() and scores.is_quantity:
        yield Reason("fail", metric, slice, f"{where} has no scores to hold to its {kind}.")
        return
    value = summary(np.where(gaps, worst, tries), scores.scale.percentile)
    if scores.sign * (limit - value) > TIE * scores.span:
        side = "over" if scores.lower_is_better else "under"
        text = f"{where} is {scores.level(value)}, {side} its {kind} of {scores.level(limit)}"
        if unscored := int(gaps.any(axis=1).sum()):
            counted = "failed" if scores.is_rate else scores.level(worst)
            text += f", with {unscored:,} unscored counted as {counted}"
        yield Reason("fail", metric, slice, text + ".")
