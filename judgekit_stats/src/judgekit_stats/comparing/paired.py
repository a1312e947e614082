"""One metric's scores on both sides of a comparison, item by item."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from judgekit_core import Scale
from judgekit_core.toolkit import Trust, format_score, is_rate
from judgekit_stats.comparing.scores import Array, scale_of

Rows = NDArray[np.intp]
Flags = NDArray[np.bool_]

TIE = 1e-9
"""Figures closer than this share of the metric's span differ only by rounding."""
SECONDS = {"s": 1.0, "ms": 1e-3, "min": 60.0}
"""The units that mark a quantity as a timing, in seconds."""
JITTER_SHARE, JITTER_SECONDS = 0.2, 0.02
"""A timing can move by the larger of these with the load on the machine or the provider alone."""


class Part(NamedTuple):
    """The items of the layout `full` that had run when a check stopped early."""

    full: "Layout"
    sample: Flags
    """A random sample of them all, on which the whole set's figures rest."""
    ran: Flags
    """The sample, and further items of the slices that needed more."""


@attrs.frozen(eq=False)
class Layout:
    """The candidate's items and how they are grouped."""

    ids: Sequence[str]
    slices: Sequence[str | None]
    shared: Flags
    """Whether the baseline has the item too, and the candidate ran it."""
    clusters: Rows | None = None
    """The first row of each item's cluster. None when there are no clusters."""
    part: Part | None = None
    """None when every item ran."""

    @cached_property
    def groups(self) -> dict[str | None, Rows]:
        """The rows of the whole set, under None, and then of each slice."""
        if self.part:
            groups = {name: rows[self.ran[rows]] for name, rows in self.full.groups.items()}
            return groups | {None: np.flatnonzero(self.part.sample)}
        members: dict[str, list[int]] = defaultdict(list)
        for row, name in enumerate(self.slices):
            if name is not None:
                members[name].append(row)
        named = {name: np.array(members[name]) for name in sorted(members)}
        return {None: np.arange(len(self.ids)), **named}  # type: ignore[dict-item]

    @cached_property
    def units(self) -> dict[str | None, tuple[int, int]]:
        """For each group, its number of independent units, and the items in the largest."""
        if self.clusters is None:
            return {name: (len(rows), 1) for name, rows in self.groups.items()}
        sizes = (np.unique(self.clusters[g], return_counts=True)[1] for g in self.groups.values())
        return {name: (len(s), int(s.max())) for name, s in zip(self.groups, sizes, strict=True)}

    @property
    def full(self) -> "Layout":
        """The layout with the items that did not run as well."""
        return self.part.full if self.part else self

    @property
    def ran(self) -> Flags:
        """Whether the candidate ran the item."""
        return self.part.ran if self.part else np.ones_like(self.shared)

    def partly(self, sample: Flags, ran: Flags) -> "Layout":
        """Return the layout of a check that has run only some items. See `Part`."""
        return attrs.evolve(self, shared=self.shared & ran, part=Part(self, sample, ran))


class Rechecks(NamedTuple):
    """Further tries of the items in `rows`."""

    rows: Rows
    pairs: Array
    """By side (the baseline first), item and round. NaN where a try is unscored or was not made."""
    stored: int = 0
    """How many stored rounds the baseline's tries come from, which other checks also use."""
    most: int = 0
    """How many rounds an undecided check could go on to."""


@attrs.frozen(eq=False)
class Paired:
    """One metric's scores: a row for each item, and a column for each try, equal on both sides."""

    baseline: Array
    candidate: Array
    lower_is_better: bool = False
    trust: Trust = "grader"
    further: Rechecks | None = None
    scale: Scale = attrs.field()
    """As declared, or else inferred from the scores."""
    direction_assumed: bool = False
    """Whether nothing says that higher is better, and the scores could be latencies or costs."""

    @scale.default
    def _inferred(self) -> Scale:
        return scale_of([self.baseline, self.candidate], self.lower_is_better)

    @cached_property
    def first(self) -> Array:
        """The baseline's and the candidate's score for each item, before any recheck."""
        sums: Array = np.add.reduce((self.baseline, self.candidate), axis=2)
        return sums / self.tries

    @cached_property
    def has_gaps(self) -> bool:
        """Whether any item is unscored, or missing, on either side."""
        return math.isnan(self.first.sum())

    @property
    def tries(self) -> int:
        """How many tries of each item are compared on each side, before any recheck."""
        return int(self.candidate.shape[1])

    @property
    def is_rate(self) -> bool:
        """Whether the scores are passes or shares, and so shown as percentages."""
        return is_rate(self.scale)

    @cached_property
    def is_quantity(self) -> bool:
        """Whether the scores have no bounds, as a latency or a cost has none."""
        return not (self.is_rate or self.scale.bounds)

    @property
    def is_timing(self) -> bool:
        """Whether the scores are declared to be in a unit of time."""
        return self.scale.unit in SECONDS

    @property
    def sign(self) -> int:
        """1 where a higher score is better, and -1 where a lower one is."""
        return -1 if self.lower_is_better else 1

    @cached_property
    def extremes(self) -> tuple[float, float]:
        """The worst and the best score: the scale's bounds, or those seen in a quantity."""
        low, high = self.scale.bounds or (0.0, 1.0)
        if self.is_quantity and len(seen := self._seen):
            low, high = float(seen.min()), float(seen.max())
        return (high, low) if self.lower_is_better else (low, high)

    @cached_property
    def span(self) -> float:
        """The distance between the scale's bounds, or the size of a quantity's average score."""
        if self.is_quantity:
            return float(np.abs(self._seen).sum() / max(len(self._seen), 1)) or 1.0
        return abs(self.extremes[1] - self.extremes[0])

    def jitter(self, level: float | Array) -> Array:
        """Return how far a timing of this size can move by itself. It is 0 for other scores."""
        if not self.is_timing:
            return np.zeros_like(level, dtype=float)
        return np.maximum(JITTER_SHARE * np.abs(level), JITTER_SECONDS / SECONDS[self.scale.unit])

    @cached_property
    def disagreements(self) -> Rows:
        """The rows on which the two sides differ before any recheck."""
        return np.flatnonzero(self._differ(self.first))

    @cached_property
    def rounds(self) -> dict[int, list[Sequence[float]]]:
        """Every scored (baseline, candidate) pair of each rechecked row, the first included."""
        if self._rechecked is None:
            return {}
        rows, pairs, *_ = self._rechecked
        return {
            row: [pair for pair in tried if not math.isnan(sum(pair))]
            for row, tried in zip(rows.tolist(), pairs.transpose(1, 2, 0).tolist(), strict=True)
        }

    @cached_property
    def settled(self) -> Array:
        """`first`, with a rechecked item's scores averaged over its pairs that disagree.

        The item was picked because its first pair disagreed, and any of its disagreeing pairs
        was as likely to come first. So this mean has the first pair's expectation and less
        noise. A mean over all the pairs would shrink a thinly spread drop toward zero.
        """
        if self._rechecked is None:
            return self.first
        scores, (rows, pairs, *_) = self.first.copy(), self._rechecked
        differ = self._differ(pairs)
        scores[:, rows] = np.where(differ, pairs, 0).sum(axis=2) / differ.sum(axis=1)
        return scores

    @cached_property
    def losses(self) -> Array:
        """How much worse each item got: negative when it got better, NaN when unscored."""
        losses: Array = self.sign * (self.settled[0] - self.settled[1])
        losses[np.abs(losses) <= TIE * self.span] = 0
        return losses

    @cached_property
    def removed_noise(self) -> Array:
        """How much rechecks took off each item's squared loss."""
        removed: Array = (self.first[0] - self.first[1]) ** 2 - self.losses**2
        return removed

    @cached_property
    def moves(self) -> Array:
        """1 for an item that got worse, -1 for one that got better, and 0 within timing jitter."""
        moved = np.abs(self.losses) > self.jitter(self.first[0])
        return np.where(moved, np.sign(self.losses), 0)

    def steady_losses(self, rounds: int) -> Array:
        """Return `losses`, kept only for items that moved one way in all of `rounds` or more."""
        steady = np.zeros_like(self.losses)
        if self._rechecked is not None:
            rows, pairs, *_ = self._rechecked
            moves = np.sign(pairs[0] - pairs[1])
            scored = (~np.isnan(moves)).sum(axis=1)
            kept = rows[(np.abs(np.nansum(moves, axis=1)) == scored) & (scored >= rounds)]
            steady[kept] = self.losses[kept]
        return steady

    def kind(self, row: int) -> str:
        """Return `broken`, `fixed` or `flaky` for a changed item with several tries, and `worse`
        or `better` for one with a single try."""
        pairs = [*zip(self.baseline[row], self.candidate[row], strict=True)]
        pairs += self.rounds.get(row, [])[1:]  # type: ignore[arg-type]
        losses = [self.sign * (was - now) / self.span for was, now in pairs]
        if len(losses) == 1 or self.is_quantity:
            return "worse" if self.losses[row] > 0 else "better"
        return "broken" if min(losses) > TIE else "fixed" if max(losses) < -TIE else "flaky"

    def level(self, value: float | None) -> str:
        """Return a score as text, in the metric's own units."""
        return format_score(value, self.scale)

    def amount(self, value: float) -> str:
        """Return the size of a change as text, in points for a rate."""
        return f"{100 * value:.1f} points" if self.is_rate else self.level(value)

    @cached_property
    def _seen(self) -> Array:
        tries = np.concatenate([self.baseline.ravel(), self.candidate.ravel()])
        seen: Array = tries[~np.isnan(tries)]
        return seen

    @cached_property
    def _rechecked(self) -> Rechecks | None:
        """The further tries of the items that disagreed, with their first pair in front."""
        if self.further is None:
            return None
        kept = self._differ(self.first[:, self.further.rows])
        rows, pairs = self.further.rows[kept], self.further.pairs[:, kept]
        return Rechecks(rows, np.concatenate([self.first[:, rows, None], pairs], axis=2))

    def _differ(self, pairs: Array) -> Flags:
        differ: Flags = np.abs(pairs[1] - pairs[0]) > TIE * self.span
        return differ
