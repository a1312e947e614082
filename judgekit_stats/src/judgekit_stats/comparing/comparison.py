"""Two systems' scores on the same items: what a gate decides on."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from judgekit_core import Estimate, InputError, Registry, Report, Reportable, Run, StatsBackend
from judgekit_core.toolkit import Trust, unknown
from judgekit_stats.backends.default import Default
from judgekit_stats.comparing.scores import Array, is_rate
from judgekit_stats.exact import sign_test

Rows = NDArray[np.intp]

SMALL_AMOUNT = 0.1
"""Where lower is better, fractions that average under this are amounts and not rates."""
TIE = 1e-9
"""Figures closer than this, in units of the metric's scale, differ only by rounding."""


@attrs.frozen(eq=False)
class Layout:
    """The candidate's items and how they are grouped."""

    ids: Sequence[str]
    slices: Sequence[str | None]
    shared: NDArray[np.bool_]
    """Whether the baseline has the item too."""
    clusters: Rows | None = None
    """Each item's cluster as a number. None when every item stands alone."""

    @cached_property
    def groups(self) -> dict[str | None, Rows]:
        """The rows of the whole set, under None, and then of each slice."""
        members: dict[str, list[int]] = defaultdict(list)
        for row, name in enumerate(self.slices):
            if name is not None:
                members[name].append(row)
        named = {name: np.array(members[name]) for name in sorted(members)}
        return {None: np.arange(len(self.ids)), **named}  # type: ignore[dict-item]


class Rechecks(NamedTuple):
    """Further tries of some items."""

    rows: Rows
    pairs: Array
    """By side (the baseline first), item and round. NaN where a try is unscored or was not made."""


@attrs.frozen(eq=False)
class Paired:
    """One metric's scores: a row an item, a column a try, and as many tries on either side."""

    baseline: Array
    candidate: Array
    lower_is_better: bool = False
    trust: Trust = "grader"
    further: Rechecks | None = None

    @cached_property
    def first(self) -> Array:
        """The baseline's and the candidate's score for each item, before any recheck."""
        return np.add.reduce((self.baseline, self.candidate), axis=2) / self.candidate.shape[1]  # type: ignore[no-any-return]

    @cached_property
    def is_rate(self) -> bool:
        if self.lower_is_better:
            tries = np.array([self.baseline, self.candidate])
            if ((tries > 0) & (tries < 1)).any() and np.nanmean(tries) < SMALL_AMOUNT:
                return False
        return is_rate(self.first)

    @cached_property
    def scale(self) -> float:
        """What 100 points are: 1 for a rate, and otherwise the size of an average score."""
        return 1.0 if self.is_rate else float(np.nanmean(np.abs(self.first))) or 1.0

    @cached_property
    def disagreements(self) -> Rows:
        """The rows that are worth rechecking."""
        return np.flatnonzero(self._apart(self.first))

    @cached_property
    def rounds(self) -> dict[int, list[Sequence[float]]]:
        """Every scored pair of each rechecked item, the first pair included."""
        if self._rechecked is None:
            return {}
        rows, pairs = self._rechecked
        return {
            row: [pair for pair in tried if not math.isnan(sum(pair))]
            for row, tried in zip(rows.tolist(), pairs.transpose(1, 2, 0).tolist(), strict=True)
        }

    @cached_property
    def settled(self) -> Array:
        """`first`, with a rechecked item's scores averaged over the pairs that disagree.

        The item was picked because its first pair disagreed, and any of its disagreeing pairs
        was as likely to come first. So this mean has the first pair's expectation and less
        noise. A mean over all the pairs would shrink a thinly spread drop toward zero.
        """
        if self._rechecked is None:
            return self.first
        scores, (rows, pairs) = self.first.copy(), self._rechecked
        apart = self._apart(pairs)
        scores[:, rows] = np.where(apart, pairs, 0).sum(axis=2) / apart.sum(axis=1)
        return scores

    @cached_property
    def losses(self) -> Array:
        """How much worse each item got: negative when it got better, NaN when unscored."""
        losses: Array = self._sign * (self.settled[0] - self.settled[1])
        losses[np.abs(losses) <= TIE * self.scale] = 0
        return losses

    @cached_property
    def evidence(self) -> Array:
        """`losses`, with a rechecked item weighed by how steadily its pairs point one way."""
        if self._rechecked is None:
            return self.losses
        evidence, (rows, pairs) = self.losses.copy(), self._rechecked
        losses = self._sign * (pairs[0] - pairs[1])
        scored = (~np.isnan(losses)).sum(axis=1)
        losses[~self._apart(pairs)] = 0
        steadiness = np.abs(np.sign(losses).sum(axis=1))
        evidence[rows] = losses.sum(axis=1) * steadiness / scored**2
        return evidence

    def kind(self, row: int) -> str:
        """`broken`, `fixed` or `flaky` for a changed item with several tries, and `worse` or
        `better` for one with a single try."""
        pairs = [*zip(self.baseline[row], self.candidate[row], strict=True)]
        pairs += self.rounds.get(row, [])[1:]  # type: ignore[arg-type]
        losses = [self._sign * (was - now) / self.scale for was, now in pairs]
        if len(losses) == 1:
            return "worse" if losses[0] > 0 else "better"
        return "broken" if min(losses) > TIE else "fixed" if max(losses) < -TIE else "flaky"

    def level(self, value: float | None) -> str:
        """A score in words."""
        if value is None:
            return "not estimable"
        return f"{value:.1%}" if self.is_rate else f"{value:,.6g}"

    def amount(self, value: float) -> str:
        """The size of a change in words."""
        return f"{100 * value:.1f} points" if self.is_rate else f"{value:,.4g}"

    @cached_property
    def _rechecked(self) -> Rechecks | None:
        """The further tries of the items that disagreed, with their first pair in front."""
        if self.further is None:
            return None
        kept = self._apart(self.first[:, self.further.rows])
        rows, pairs = self.further.rows[kept], self.further.pairs[:, kept]
        return Rechecks(rows, np.concatenate([self.first[:, rows, None], pairs], axis=2))

    def _apart(self, pairs: Array) -> NDArray[np.bool_]:
        apart: NDArray[np.bool_] = np.abs(pairs[1] - pairs[0]) > TIE * self.scale
        return apart

    @property
    def _sign(self) -> int:
        return -1 if self.lower_is_better else 1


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
        return self.metric if self.slice is None else f"{self.metric} in slice {self.slice}"

    @property
    def n(self) -> int:
        return len(self.rows)

    @property
    def total(self) -> int:
        """The items that both sides have, scored or not."""
        return int(self.layout.shared[self.layout.groups[self.slice]].sum())

    @property
    def baseline(self) -> float | None:
        return self._mean(self.scores.settled[0]) if self.n else None

    @property
    def candidate(self) -> float | None:
        return self._mean(self.scores.settled[1]) if self.n else None

    @cached_property
    def drop(self) -> float:
        """How much worse the candidate is, whichever way the metric runs. NaN with no items."""
        return self._mean(self.scores.losses) if self.n else math.nan

    @property
    def worse(self) -> list[str]:
        """The ids of the items that got worse."""
        return [self.layout.ids[row] for row in self.rows[self.scores.losses[self.rows] > 0]]

    @property
    def better(self) -> list[str]:
        return [self.layout.ids[row] for row in self.rows[self.scores.losses[self.rows] < 0]]

    @cached_property
    def difference(self) -> Estimate:
        """The candidate's mean minus the baseline's, with its interval."""
        clusters = self.layout.clusters
        baseline, candidate = self.scores.settled[:, self.rows].tolist()
        named = None if clusters is None else clusters[self.rows].tolist()
        return self.stats.difference(baseline, candidate, named)

    @property
    def interval(self) -> str:
        return self.difference.points() if self.scores.is_rate else self.difference.plain()

    @cached_property
    def p_value(self) -> float | None:
        """The exact two-sided sign test, with a cluster as one unit."""
        losses, tie = self.by_unit(self.scores.losses), TIE * self.scores.scale
        return sign_test(int((losses > tie).sum()), int((losses < -tie).sum())) if self.n else None

    def by_unit(self, values: Array) -> Array:
        """The items' values, summed within each cluster."""
        if self.layout.clusters is None:
            return values[self.rows]
        _, units = np.unique(self.layout.clusters[self.rows], return_inverse=True)
        return np.bincount(units, values[self.rows]).astype(float)

    def row(self) -> dict[str, Any]:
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
            "worse": int((self.scores.losses[self.rows] > 0).sum()),
            "better": int((self.scores.losses[self.rows] < 0).sum()),
            "p_value": self.p_value,
        }

    def _mean(self, values: Array) -> float:
        return float(values[self.rows].sum()) / self.n


@attrs.frozen(eq=False, repr=False)
class Comparison(Reportable):
    """Made by `compare`. A gate usually needs only `changes`."""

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
    """True in an audit, where nobody reads why a change passed."""

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.layout.ids)} items: {', '.join(self.metrics)}>"

    @cached_property
    def changes(self) -> list[Change]:
        """For each metric, the whole set and then each slice."""
        changes = []
        for metric, scores in self.metrics.items():
            scored = ~np.isnan(scores.losses)
            changes += [
                Change(metric, name, rows[scored[rows]], scores, self.layout, self.stats)
                for name, rows in self.layout.groups.items()
            ]
        return changes

    @cached_property
    def has_baseline(self) -> bool:
        return bool(self.layout.shared.any())

    def change(self, metric: str | None = None, slice: str | None = None) -> Change:
        """One of the changes. The metric may be left out when there is only one."""
        if metric is None and len(self.metrics) > 1:
            raise InputError(f"name the metric, as in change({next(iter(self.metrics))!r}).")
        if metric is not None and metric not in self.metrics:
            raise unknown("metric", metric, self.metrics)
        if slice not in self.layout.groups:
            raise unknown("slice", slice, filter(None, self.layout.groups))
        return next(c for c in self.changes if metric in (None, c.metric) and c.slice == slice)

    @property
    def difference(self) -> Estimate:
        """The only metric's difference over the whole set."""
        return self.change().difference

    @property
    def p_value(self) -> float | None:
        return self.change().p_value

    def rechecked(self, further: Mapping[str, Rechecks]) -> "Comparison":
        """The same comparison with further tries, by metric."""
        metrics = {
            name: attrs.evolve(scores, further=further.get(name))
            for name, scores in self.metrics.items()
        }
        return attrs.evolve(self, metrics=metrics)

    def rows(self) -> list[dict[str, Any]]:
        """One row for each metric and slice."""
        return [change.row() for change in self.changes]

    def report(self) -> Report:
        from judgekit_stats.comparing.display import describe

        return describe(self)
