"""Lets people's labels of a comparison decide in place of the judge."""

import math
from collections.abc import Iterator, Mapping
from statistics import NormalDist

import attrs

from judgekit_core import Decision, Gate, Status
from judgekit_stats.comparing.changes import Change
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.paired import TIE
from judgekit_stats.estimating.anchored import AnchoredDifference
from judgekit_stats.gates.default import (
    OVERWHELMING,
    SLICE_WARN_BUDGET,
    WHOLE_SET_SHARE,
    DefaultGate,
)
from judgekit_stats.gates.floors import Limits
from judgekit_stats.gates.reasons import Explained, Reason
from judgekit_stats.gates.result import reasons_of
from judgekit_stats.gates.threshold import ThresholdGate
from judgekit_stats.gates.wording import format_p

RULED_OUT = 1.5
"""A pass needs an interval that rules out a drop of this many margins."""
HEADROOM = 0.85
"""A larger sample aims at this share of the half-width needed, so that one usually suffices."""


@attrs.frozen
class AnchoredGate:
    """Another gate, whose finding on a drop is replaced wherever people's labels settle it.

    Labels that settle nothing can only make the verdict worse. Floors stay on the judge's scores.
    """

    inner: Gate[Comparison]
    anchors: Mapping[str, AnchoredDifference]
    """By metric."""

    def decide(self, comparison: Comparison) -> Decision:
        """Return the verdict on `comparison`, with people's findings before the judge's."""
        added, settled, judged = list[Reason](), set(), reasons_of(self.inner, comparison)
        floors = list(self.inner.breaches(comparison)) if isinstance(self.inner, Limits) else []
        flagged = {(r.metric, r.slice) for r in judged if r not in floors}
        for change in comparison.changes:
            if (anchor := self.anchors.get(change.metric)) and change.slice in anchor.differences:
                finding = Finding(change, anchor, self._rules(change), comparison)
                where = change.metric, change.slice
                added += finding.reasons(where in flagged, isinstance(self.inner, ThresholdGate))
                if finding.is_settled and not finding.confirms_drop:
                    settled.add(where)
        concerns = [r for r in judged if r.status != "pass" or r.metric not in self.anchors]
        kept = [r for r in concerns if r in floors or (r.metric, r.slice) not in settled]
        return Explained.of([*added, *kept])

    def _rules(self, change: Change) -> DefaultGate:
        if isinstance(self.inner, DefaultGate):
            return self.inner
        return DefaultGate(max_drop=self.inner.max_drop if isinstance(self.inner, Limits) else None)


@attrs.frozen
class Finding:
    """What people's labels say of one metric, in the whole set or in one slice."""

    change: Change
    anchor: AnchoredDifference
    rules: DefaultGate
    comparison: Comparison

    @property
    def margin(self) -> float:
        """The smallest drop that can block."""
        return self.rules.margin(self.change)

    @property
    def drop(self) -> float:
        """How much worse people would have found the candidate."""
        return -self.change.scores.sign * self.anchor.differences[self.change.slice].value

    @property
    def is_large(self) -> bool:
        """Whether the drop reaches the margin."""
        return self.drop > TIE and self.drop >= self.margin - TIE

    @property
    def confirms_drop(self) -> bool:
        """Whether the drop is significant alone. Such labels never lift the judge's block.

        Slices are many, so there the whole interval must also be beyond the margin.
        """
        is_sure = self.change.slice is None or self._drop_bounds[0] >= self.margin - TIE
        return self.is_large and is_sure and self.p <= self.rules.false_blocks

    @property
    def _drop_bounds(self) -> list[float]:
        bounds = self.anchor.differences[self.change.slice].bounds()
        return sorted(-self.change.scores.sign * bound for bound in bounds)

    @property
    def is_settled(self) -> bool:
        """Whether the interval is narrow enough to decide on.

        An unfinished sample never is, because it may have been stopped at a favourable moment.
        """
        reach = self._drop_bounds[1] - self.drop
        return not self.anchor.pending and reach < self._half_width_needed + TIE

    @property
    def size_wanted(self) -> int:
        """The size of a larger sample that should settle the comparison."""
        anchor, half_width = self.anchor, min(self._half_width_needed, self.margin)
        if self.change.slice is not None:  # its interval shrinks in step with the whole set's
            whole, own = (anchor.differences[name].error for name in (None, self.change.slice))
            half_width *= whole / (own or 1)
        least = math.ceil(len(anchor.sample.drawn) / HEADROOM)
        return min(max(anchor.pairs_wanted(HEADROOM * half_width), least), len(anchor.pairs.order))

    @property
    def _half_width_needed(self) -> float:
        """One margin; less for a drop just under the margin, and more for a gain."""
        if self.is_large:
            return self.margin
        return min(self.margin - min(self.drop, 0), RULED_OUT * self.margin - self.drop)

    @property
    def p(self) -> float:
        """The one-sided p-value of the drop, with every gap counted in the candidate's favour."""
        found, name = self.anchor.differences[self.change.slice], self.change.slice
        gaps = found.below if self.change.scores.lower_is_better else found.above
        continuity = 1 / len(self.anchor.pairs.layout.groups[name])
        z = (self.drop - gaps - continuity) / found.test_error if found.test_error else -math.inf
        return NormalDist().cdf(-z)

    def reasons(self, flagged: bool, ignore_noise: bool) -> Iterator[Reason]:
        """Yield the finding. A slice has one only if the judge `flagged` it or the labels do.

        With `ignore_noise`, any drop over the margin blocks.
        """
        whole, metrics = self.change.slice is None, len(self.comparison.metrics)
        tests = metrics * (1 if whole else len(self.comparison.layout.groups) - 1)
        budget = self.rules.false_blocks * (WHOLE_SET_SHARE if whole else 1 - WHOLE_SET_SHARE)
        if self.change.n < (self.rules.min_items if whole else self.rules.min_slice_items):
            budget = min(budget, OVERWHELMING)
        large, p = self.is_large, self.p
        margin = f"the margin of {self.change.scores.amount(self.margin)}"
        if large and p <= budget / tests:
            yield self._reason("fail", f"a drop beyond noise ({format_p(p)})")
        elif ignore_noise and whole and self.is_settled and self.drop > self.margin + TIE:
            yield self._reason("fail", f"a drop over {margin}")
        elif large and p <= (self.rules.false_blocks if whole else SLICE_WARN_BUDGET / tests):
            yield self._reason("warn", "a drop that is significant alone, but not among all tests")
        elif not (whole or flagged):
            return
        elif not self.is_settled:
            yield self._reason("warn", "which does not settle the comparison", self._remedy())
        elif large:
            yield self._reason("warn", "a drop that is not significant", self._remedy())
        elif p <= budget / tests:
            yield self._reason("warn", f"a drop that is significant but under {margin}")
        else:
            yield self._reason("pass", f"a drop under {margin}" if self.drop > TIE else "no drop")

    def _remedy(self) -> str:
        if warnings := " ".join(self.anchor.warnings()):
            return warnings
        if (size := self.size_wanted) == len(self.anchor.sample.drawn):
            return "Every differing pair is labelled, so only more items would decide it."
        return f"Run `judgekit label` again with --size {size}."

    def _reason(self, status: Status, verdict: str, remedy: str = "") -> Reason:
        change, people = self.change, self.anchor.estimate_in(self.change.slice)
        text = (
            f"{change.name}: by people's labels of {people.n:,} pairs the change is "
            f"{people.points()} points, {verdict}. The judge found {change.interval}. {remedy}"
        )
        return Reason(status, change.metric, change.slice, text.strip())
