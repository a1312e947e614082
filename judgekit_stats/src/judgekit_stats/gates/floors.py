"""Hard limits on the candidate's own scores, which both built-in gates apply."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from judgekit_core import Decision, InputError, Status
from judgekit_core.toolkit import unknown
from judgekit_stats.comparing.comparison import TIE, Comparison, Paired

Limit = float | dict[str, float] | None
"""One number for every metric, or a number by metric."""
WORST_FIRST: tuple[Status, ...] = ("fail", "warn", "pass")


class Reason(str):
    """A reason that also knows the row of the report that it is about."""

    __slots__ = ("metric", "slice", "status")
    status: Status
    metric: str
    slice: str | None

    @classmethod
    def of(cls, status: Status, metric: str, slice: str | None, text: str) -> "Reason":
        reason = cls(text)
        reason.status, reason.metric, reason.slice = status, metric, slice
        return reason


def decision(reasons: Iterable[Reason]) -> Decision:
    ordered = sorted(reasons, key=lambda reason: WORST_FIRST.index(reason.status))
    return Decision(ordered[0].status if ordered else "pass", ordered)


def limit_for(limit: Limit, metric: str) -> float | None:
    return limit.get(metric) if isinstance(limit, Mapping) else limit


def _numbers(limit: Any) -> Sequence[float]:
    if isinstance(limit, Mapping):
        return [number for inner in limit.values() for number in _numbers(inner)]
    return [] if limit is None else [limit]


def _finite(_: Any, field: Any, limit: Any) -> None:
    if not all(map(math.isfinite, _numbers(limit))):
        raise InputError(f"{field.name} must be a finite number.")


def not_negative(_: Any, field: Any, limit: Any) -> None:
    if not all(0 <= number < math.inf for number in _numbers(limit)):
        raise InputError(f"{field.name} must be 0 or more. Write a drop of 3 points as 0.03.")


@attrs.frozen(kw_only=True)
class Limits:
    """An unscored item counts as failed, and a score on the limit meets it."""

    min: Limit = attrs.field(default=None, validator=_finite)
    max: Limit = attrs.field(default=None, validator=_finite)
    """Ceilings, for the metrics where lower is better."""
    mandatory: dict[str, float | dict[str, float]] = attrs.field(factory=dict, validator=_finite)
    """Slices that must be there, each with its own floor."""
    max_drop: Limit = attrs.field(default=None, validator=not_negative)

    def check_names(self, metrics: Collection[str]) -> None:
        limits = {"min": self.min, "max": self.max, "max_drop": self.max_drop}
        for setting, limit in [
            *limits.items(),
            *(("mandatory", m) for m in self.mandatory.values()),
        ]:
            for name in limit if isinstance(limit, Mapping) else ():
                if name not in metrics:
                    raise unknown("metric", name, metrics, f"the gate's {setting}")

    def margin(self, metric: str, scores: Paired) -> float | None:
        return _checked("max_drop", metric, scores, limit_for(self.max_drop, metric))

    def breaches(self, comparison: Comparison) -> Iterator[Reason]:
        self.check_names(comparison.metrics)
        self._check_directions(comparison.metrics)
        groups = comparison.layout.groups
        spelt = {name.casefold(): name for name in groups if name}
        mandatory = {spelt.get(n.casefold(), n): limit for n, limit in self.mandatory.items()}
        for name in mandatory:
            if name not in groups:
                found = ", ".join(filter(None, groups))[:200] or "none"
                text = f"The mandatory slice {name} has no items (slices found: {found})."
                yield Reason.of("fail", "", name, text)
        for metric, scores in comparison.metrics.items():
            lower = scores.lower_is_better
            limits = {None: limit_for(self.max if lower else self.min, metric)} | {
                name: limit_for(limit, metric)
                for name, limit in mandatory.items()
                if name in groups and (isinstance(limit, Mapping) or not lower)
            }
            for where, given in limits.items():
                if (limit := _checked("a limit", metric, scores, given)) is not None:
                    yield from _breach(metric, where, scores, groups[where], limit)

    def _check_directions(self, metrics: Mapping[str, Paired]) -> None:
        """A limit that could never apply is a mistake, and must not pass in silence."""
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


def _checked(what: str, metric: str, scores: Paired, limit: float | None) -> float | None:
    """A margin of 5 on a rate would never block, and a floor of 90 always would."""
    if limit is not None and limit > 1 and scores.is_rate and not scores.lower_is_better:
        raise InputError(
            f"{what} for {metric} is {limit:g}, but its scores lie between 0 and 1. "
            f"Write {limit:g}% as {limit / 100:g}."
        )
    return limit


def _breach(
    metric: str, slice: str | None, scores: Paired, rows: Any, limit: float
) -> Iterator[Reason]:
    everything, lower = scores.first[1], scores.lower_is_better
    values = everything[rows]
    unscored = int(np.isnan(values).sum())
    if lower:
        worst = np.nanmax(everything, initial=float(scores.is_rate))
    else:
        worst = np.nanmin(everything, initial=0.0)
    mean = float(np.nansum(values) + unscored * worst) / len(values)
    if (mean - limit if lower else limit - mean) > TIE * scores.scale:
        where = metric if slice is None else f"{metric} in the mandatory slice {slice}"
        side = "over its ceiling" if lower else "under its floor"
        counted = f", with {unscored:,} unscored counted as failed" if unscored else ""
        text = f"{where} is {scores.level(mean)}, {side} of {scores.level(limit)}{counted}."
        yield Reason.of("fail", metric, slice, text)
