"""The change in each metric, in the whole set and in each slice."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from judgekit_core import Estimate, Registry, Run, StatsBackend
from judgekit_core.toolkit import (
    estimate_percentile,
    format_estimate,
    percentile_index,
    rescaled,
    standard_units,
)
from judgekit_stats.backends.default import Default
from judgekit_stats.comparing.paired import TIE, Layout, Paired, Rows
from judgekit_stats.comparing.scores import Array
from judgekit_stats.exact import difference_of, sign_test

STOPPED = 1.3
"""Widens an interval after stopping early, which happens when the figure is at its most extreme.
This is the ratio of Pocock's boundary for ten looks to that for one."""


def summary(values: Array, percentile: float | None) -> float:
    """Return the mean of `values`, or the given percentile of them."""
    if percentile is None:
        return float(values.sum()) / values.size
    index = percentile_index(values.size, percentile)
    return float(np.partition(values, index, axis=None)[index])


def metric_name(metric: str, scores: Paired) -> str:
    """Return the metric's name for a message, with its percentile if any: `speed (p95)`."""
    percentile = scores.scale.percentile
    return metric if percentile is None else f"{metric} (p{percentile:g})"


@attrs.frozen(eq=False, repr=False)
class Change:
    """What happened to one metric, in the whole set or in one slice."""

    metric: str
    slice: str | None
    """None for the whole set."""
    rows: Rows
    """The items that both sides scored."""
    scores: Paired
    layout: Layout
    stats: StatsBackend

    def __repr__(self) -> str:
        return f"<Change in {self.name}: {self.interval} on {self.n} items>"

    @property
    def name(self) -> str:
        """The metric and the slice, for a message."""
        name = metric_name(self.metric, self.scores)
        return name if self.slice is None else f"{name} in slice {self.slice}"

    @property
    def n(self) -> int:
        """How many items both sides scored."""
        return len(self.rows)

    @property
    def total(self) -> int:
        """How many items both sides have, scored or not."""
        return int(self.layout.shared[self.layout.groups[self.slice]].sum())

    @property
    def baseline(self) -> float | None:
        """The baseline's mean, or its percentile where the scale names one. None with no items."""
        return self._levels[0] if self.n else None

    @property
    def candidate(self) -> float | None:
        """The same figure for the candidate."""
        return self._levels[1] if self.n else None

    @cached_property
    def drop(self) -> float:
        """How much worse the candidate is, whichever way the metric runs. NaN with no items."""
        if not self.n:
            return math.nan
        if self.scores.scale.percentile is None:
            return summary(self.scores.losses[self.rows], None)
        return self.scores.sign * (self._levels[0] - self._levels[1])

    @property
    def span(self) -> float:
        """What a relative margin is a share of: the scale's range, or a quantity's baseline."""
        return (self.scores.is_quantity and abs(self.baseline or 0)) or self.scores.span

    @property
    def worse(self) -> list[str]:
        """The ids of the items that got worse."""
        return [self.layout.ids[row] for row in self.rows[self.scores.moves[self.rows] > 0]]

    @property
    def better(self) -> list[str]:
        """The ids of the items that got better."""
        return [self.layout.ids[row] for row in self.rows[self.scores.moves[self.rows] < 0]]

    @cached_property
    def difference(self) -> Estimate:
        """`candidate` minus `baseline`, with its interval."""
        found, rows = self._difference, self.layout.groups[self.slice]
        complete = len(rows) == len(self.layout.full.groups[self.slice])
        if complete or found.value is None or found.low is None or found.high is None:
            return found
        most = math.inf if self.scores.is_quantity else self.scores.span
        low, high = (found.value + STOPPED * (end - found.value) for end in (found.low, found.high))
        return attrs.evolve(found, low=max(low, -most), high=min(high, most))

    @property
    def _difference(self) -> Estimate:
        scale, clusters = self.scores.scale, self.layout.clusters
        if scale.percentile is not None:
            units = self.rows if clusters is None else clusters[self.rows]
            names = np.repeat(units, self.scores.tries).tolist()
            was, now = (
                estimate_percentile(side.ravel().tolist(), scale.percentile, names)
                for side in self._tries
            )
            return attrs.evolve(difference_of(now, was), n=self.n)
        sides = self.scores.settled[:, self.rows]
        origin, unit = standard_units(scale, float(np.abs(sides).max(initial=0)))
        baseline, candidate = ((sides - origin) / unit).tolist()
        named = None if clusters is None else clusters[self.rows].tolist()
        return rescaled(self.stats.difference(baseline, candidate, named), 0, unit)

    @property
    def interval(self) -> str:
        """`difference` as text."""
        return format_estimate(self.difference, self.scores.scale, difference=True)

    @cached_property
    def losses(self) -> Array:
        """The loss of each independent unit, an item or a cluster: what a gate tests."""
        if self.scores.scale.percentile is None or not self.n:
            losses = self.scores.losses[self.rows]
        else:
            was, now = (side.mean(axis=1) for side in self._tails(self.scores.scale.percentile))
            losses = self.scores.sign * (was - now)
        if self.layout.clusters is not None:
            _, units = np.unique(self.layout.clusters[self.rows], return_inverse=True)
            losses = np.bincount(units, losses).astype(float)
            losses[np.abs(losses) <= TIE * self.scores.span] = 0
        return losses

    @property
    def removed_noise(self) -> float:
        """How much rechecks took off the sum of the items' squared losses."""
        return max(float(self.scores.removed_noise[self.rows].sum()), 0)

    @cached_property
    def p_value(self) -> float | None:
        """The exact two-sided sign test on `losses`. None with no items."""
        worse, better = int((self.losses > 0).sum()), int((self.losses < 0).sum())
        return sign_test(worse, better) if self.n else None

    def row(self) -> dict[str, Any]:
        """Return the figures as a row for a table or for JSON."""
        moves = self.scores.moves[self.rows]
        return {
            "metric": self.metric,
            "slice": self.slice,
            "scored": self.n,
            "total": self.total,
            "baseline": self.baseline,
            "candidate": self.candidate,
            "difference": self.difference.value,
            "low": self.difference.low,
            "high": self.difference.high,
            "worse": int((moves > 0).sum()),
            "better": int((moves < 0).sum()),
            "p_value": self.p_value,
        }

    def _tails(self, percentile: float) -> list[Array]:
        """Each side's tries, reduced to what bears on a percentile.

        That is whether they exceed the pooled percentile, which equal percentiles do equally
        often whatever their shapes. A small set has too few such tries to show even a huge
        change, so from a doubling on, all movement between the two percentiles counts.
        """
        low, high = sorted(self._levels)
        if high - low >= abs(low):
            return [side.clip(low, high) for side in self._tries]
        pooled = summary(np.array(self._tries), percentile)
        return [np.where((side > pooled) | (side >= high), high - low, 0.0) for side in self._tries]

    @property
    def _tries(self) -> tuple[Array, Array]:
        return self.scores.baseline[self.rows], self.scores.candidate[self.rows]

    @cached_property
    def _levels(self) -> list[float]:
        percentile = self.scores.scale.percentile
        sides = self.scores.settled[:, self.rows] if percentile is None else self._tries
        return [summary(side, percentile) for side in sides]


@attrs.frozen(eq=False, repr=False)
class Compared:
    """The data of a `Comparison`, which is all that its reports need."""

    layout: Layout
    metrics: Mapping[str, Paired]
    stats: StatsBackend = attrs.Factory(Default)
    baseline: Run | None = None
    candidate: Run | None = None
    notes: Sequence[str] = ()
    registry: Registry | None = None
    stats_name: str = "default"
    """The backend's registered name, by which a run with no baseline is reported."""
    simulated: bool = False
    """True in a simulation, where a gate need not explain a pass."""
    picks: Rows | None = None
    """Which of the baseline's stored rounds each item is compared with. None for the first."""

    @cached_property
    def changes(self) -> list[Change]:
        """For each metric, the change in the whole set and then in each slice."""
        changes = []
        for metric, scores in self.metrics.items():
            scored = ~np.isnan(scores.losses) if scores.has_gaps else None
            for name, rows in self.layout.groups.items():
                kept = rows if scored is None else rows[scored[rows]]
                changes.append(Change(metric, name, kept, scores, self.layout, self.stats))
        return changes

    @cached_property
    def has_baseline(self) -> bool:
        """False when there is only a candidate, and so every change has no items."""
        return bool(self.layout.shared.any())
