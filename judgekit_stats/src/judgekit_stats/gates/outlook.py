"""Forecasts, from the items that have run, what the gate would say about all of them.

Every way of blocking is a total over the items passing a threshold: the total loss for a drop or a
floor, and a count for a percentile or for unscored items. The items run in a random order, so the
total so far predicts the final one.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import attrs
import numpy as np

from judgekit_core import Gate
from judgekit_stats.comparing.changes import Change, summary
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.paired import TIE, Layout, Paired
from judgekit_stats.comparing.scores import Array
from judgekit_stats.exact import critical_z
from judgekit_stats.gates.default import WHOLE_SET_SHARE, DefaultGate, luck
from judgekit_stats.gates.floors import Limit, limit_for
from judgekit_stats.gates.signflip import z_score
from judgekit_stats.gates.threshold import ThresholdGate
from judgekit_stats.gates.unscored import MAX_UNSCORED

UNSEEN = 2
"""The variance allows for this many units, not yet seen, that lose all that they can."""
UNDER_LIMIT, OVER = 3.2, 2.8
"""The standard errors by which a forecast must be under a fixed limit, or over any threshold."""
UNDER_NOISE, LATE = 2.06, 0.4
"""The same for being under the significance threshold. It grows by up to the second figure, with
the square of the share that has run, because a late stop saves little."""
EVIDENCE = 3.7
"""The log likelihood ratio, of no loss against a loss at a fixed limit, that rules the loss out."""
PERCENTILE_Z = 5.0
"""The z score at which a percentile's test is sure to be significant in the full run."""

CLEAR, OPEN, BLOCKED = range(3)
Foreseeable = DefaultGate | ThresholdGate


class Outlook(NamedTuple):
    """What the full run may yet block on."""

    open: set[str | None]
    """The slices, and None for the whole set, that are not in the clear."""
    blocked: bool
    """Whether one of them is all but sure to block."""

    def settles(self, blocks: bool) -> bool:
        """Return whether the forecast confirms the gate's verdict on the items so far."""
        return self.blocked if blocks else not self.open


def is_foreseeable(gate: Gate[Comparison]) -> bool:
    """Return whether the gate's rules are known here. A subclass may have others."""
    return type(gate) in (DefaultGate, ThresholdGate)


def outlook(comparison: Comparison, gate: Gate[Comparison], max_unscored: Limit) -> Outlook:
    """Return the outlook for a comparison whose candidate has run only some of the items."""
    if not (isinstance(gate, Foreseeable) and is_foreseeable(gate) and comparison.has_baseline):
        return Outlook({None}, False)
    full, states = comparison.layout.full, dict[str | None, int]()
    mandatory = gate.mandatory_in(full.groups)
    limits = {name: gate.limits(name, s, mandatory) for name, s in comparison.metrics.items()}
    for change in comparison.changes:
        found = [OPEN]
        if len(comparison.layout.groups[change.slice]):
            found = [
                _drop(change, gate, len(comparison.changes)),
                *_limit(change, limits[change.metric].get(change.slice)),
                *_unscored(change, max_unscored),
            ]
        states[change.slice] = max(states.get(change.slice, CLEAR), *found)
    blocked = BLOCKED in states.values() or any(name not in full.groups for name in mandatory)
    return Outlook({name for name, state in states.items() if state != CLEAR}, blocked)


@attrs.frozen
class _Forecast:
    """The final total of some values, over the whole set or a slice."""

    total: float
    error: float
    """The standard error of `total`, which is 0 once every unit has run."""
    squares: float
    """The final sum of the units' squares."""
    step: float
    """The size of a typical value other than 0."""
    growth: float
    """All the units, divided by those that have run."""
    span: float

    @classmethod
    def of(cls, values: Array, change: Change, span: float) -> "_Forecast":
        """`values` has an entry, of at most `span`, for each item that has run in the group."""
        layout = change.layout
        units, largest = layout.full.units[change.slice]
        if layout.clusters is not None:
            _, places = np.unique(layout.clusters[layout.groups[change.slice]], return_inverse=True)
            values = np.bincount(places, values).astype(float)
        growth, seen = units / len(values), float(values @ values)
        squares = growth * (seen + UNSEEN * (span * largest) ** 2 * (growth > 1))
        step = seen / (float(np.abs(values).sum()) or 1.0)
        error = math.sqrt(squares * (growth - 1))
        return cls(growth * float(values.sum()), error, squares, step, growth, span)

    def against(self, limit: float) -> int:
        """Whether the total will exceed a fixed limit. This is Wald's sequential test."""
        if self.total - limit > OVER * self.error:
            return BLOCKED
        unlikely = limit > 0 and (limit / 2 - self.total) * limit >= EVIDENCE * self.error**2
        # A sample with few losses understates how much it would vary if the limit were reached.
        error = max(self.error, math.sqrt(max(limit, 0) * self.span * (self.growth - 1)))
        return CLEAR if unlikely or limit - self.total >= UNDER_LIMIT * error else OPEN


def _drop(change: Change, gate: Foreseeable, tests: int) -> int:
    """Whether the drop will reach the margin, and be significant if the gate asks for that."""
    scores, layout = change.scores, change.layout
    if (margin := _margin(change, gate)) is None:
        return CLEAR
    if scores.scale.percentile is not None:
        return _percentile_drop(change, margin)
    rows = layout.groups[change.slice]
    forecast = _Forecast.of(_zeroed(scores.losses[rows]), change, scores.span)
    removable, counted_back = (forecast.growth * noise for noise in _recheck_noise(change))
    forecast = attrs.evolve(forecast, error=math.sqrt(forecast.error**2 + removable))
    items = change.n * len(layout.full.groups[change.slice]) / len(rows)
    state = forecast.against(margin * items - forecast.step / 2)
    if isinstance(gate, DefaultGate) and state != CLEAR:
        least = max(forecast.squares - removable, 0) + counted_back
        # The test can get anything from all of its part of the budget to an even share of it.
        level = gate.false_blocks * (WHOLE_SET_SHARE if change.slice is None else 1)
        low = critical_z(level) * math.sqrt(least) + forecast.step / 2
        high = (
            critical_z(level / tests) * math.sqrt(forecast.squares + counted_back) + forecast.step
        )
        if low - forecast.total >= (UNDER_NOISE + LATE / forecast.growth**2) * forecast.error:
            state = CLEAR
        elif forecast.total - high < OVER * forecast.error:
            state = OPEN
    # A few huge values can raise a mean. Six are the fewest that can be significant, and half of
    # the items miss them all once in 64. With no test, one is enough.
    needed = 2 if isinstance(gate, DefaultGate) else 1
    return max(state, OPEN) if scores.is_quantity and forecast.growth > needed else state


def _recheck_noise(change: Change) -> tuple[float, float]:
    """The variance that further rounds would remove, and that the gate would then count back."""
    if not (further := change.scores.further):
        return 0.0, 0.0
    # This is the share of a coin flip's variance that is left after so many rounds.
    now, last = (2 * (1 - 0.5**k) / k for k in (1 + further.pairs.shape[2], 1 + further.most))
    removable = change.removed_noise * max(now - last, 0) / (1 - now)
    return removable, luck(further.stored) * (change.removed_noise + removable)


def _margin(change: Change, gate: Foreseeable) -> float | None:
    if isinstance(gate, ThresholdGate):
        return gate.given_margin(change.metric, change.scores) if change.slice is None else None
    return gate.margin(_of_baseline(change) if change.scores.is_quantity else change)


def _of_baseline(change: Change) -> Change:
    """The baseline against itself on all of the group, whose level sets a quantity's margin."""
    scores, rows = change.scores, change.layout.full.groups[change.slice]
    itself = attrs.evolve(scores, candidate=scores.baseline)
    return attrs.evolve(change, scores=itself, rows=rows[~np.isnan(scores.first[0, rows])])


def _percentile_drop(change: Change, margin: float) -> int:
    """The baseline's percentile is known, so the margin is a limit on the candidate's."""
    scores, whole = change.scores, _of_baseline(change)
    if whole.baseline is None:
        return CLEAR
    # An item that one side did not score is left out on both, and so moves nothing.
    candidate = np.where(np.isnan(scores.losses)[:, None], scores.baseline, scores.candidate)
    limit = whole.baseline - scores.sign * margin * (1 - TIE)
    state = _beyond(change, scores.baseline, candidate, limit)
    return OPEN if state == BLOCKED and z_score(change.losses) < PERCENTILE_Z else state


def _limit(change: Change, limit: float | None) -> Iterator[int]:
    """Whether the candidate will break a floor or a ceiling.

    Its final total is the baseline's, which is known, less the losses.
    """
    if limit is None:
        return
    scores, layout = change.scores, change.layout
    baseline, candidate = _filled(scores, layout)
    rows, everything = layout.groups[change.slice], layout.full.groups[change.slice]
    if len(rows) == len(everything):
        room = scores.sign * (summary(candidate[rows], scores.scale.percentile) - limit)
        yield CLEAR if room >= -TIE * scores.span else BLOCKED
    elif scores.scale.percentile is not None:
        yield _beyond(change, baseline, candidate, limit)
    else:
        losses = scores.sign * (baseline[rows] - candidate[rows]).mean(axis=1)
        room = scores.sign * (baseline[everything].mean() - limit) * len(everything)
        state = _Forecast.of(losses, change, scores.span).against(room)
        yield max(state, OPEN) if scores.is_quantity else state  # one huge value can break it


def _filled(scores: Paired, layout: Layout) -> tuple[Array, Array]:
    """Both sides with the worst score for an unscored try. A new item is its own baseline."""
    baseline = np.where(layout.full.shared[:, None], scores.baseline, scores.candidate)
    worst = scores.extremes[0]
    return np.nan_to_num(baseline, nan=worst), np.nan_to_num(scores.candidate, nan=worst)


def _beyond(change: Change, baseline: Array, candidate: Array, limit: float) -> int:
    """Whether so many tries will be worse than `limit` that the metric's percentile is too."""
    scores, layout = change.scores, change.layout
    rows, everything = layout.groups[change.slice], layout.full.groups[change.slice]
    was, now = ((scores.sign * (limit - side) > 0).mean(axis=1) for side in (baseline, candidate))
    share = (scores.scale.percentile or 0) / 100
    allowed = (share if scores.sign > 0 else 1 - share) * (~np.isnan(baseline[everything, 0])).sum()
    room = allowed - was[everything].sum() - 0.5 / scores.tries
    return _Forecast.of(now[rows] - was[rows], change, 1).against(room)


def _unscored(change: Change, limit: Limit) -> Iterator[int]:
    """Whether too many items will be unscored. It is asked only once some are."""
    scores, layout = change.scores, change.layout
    if change.slice is not None:
        return
    gaps = np.isnan(scores.first) & [layout.full.shared, layout.ran]
    if gaps.any():
        most = MAX_UNSCORED if (given := limit_for(limit, change.metric)) is None else given
        further = (gaps[1] & ~gaps[0])[layout.groups[None]].astype(float)
        yield _Forecast.of(further, change, 1).against(
            most * layout.full.shared.sum() - gaps[0].sum()
        )


def _zeroed(values: Array) -> Array:
    return np.where(np.isnan(values), 0, values)
