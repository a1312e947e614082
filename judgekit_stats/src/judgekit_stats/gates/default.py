"""The default gate: it blocks a drop that is big enough and sure, under one false-alarm budget."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import NormalDist

import attrs

from judgekit_core import Decision, Status
from judgekit_stats.comparing.comparison import TIE, Change, Comparison
from judgekit_stats.exact import check_share
from judgekit_stats.gates.floors import Limits, Reason, decision, not_negative
from judgekit_stats.gates.signflip import Test, share

DROP = 0.03
WHOLE_SET_SHARE = 0.9
"""Of the budget, the most that the whole set spends. By default that is just over the textbook's
one-sided 2.5%, so slices never weaken it. They share whatever it leaves."""


@attrs.frozen(kw_only=True)
class DefaultGate(Limits):
    """`max_drop` is the size from which a sure drop blocks: 3 points unless given."""

    revision = 1

    false_blocks: float = 0.028
    """The most often that noise alone may block, over all the metrics and slices together."""
    slice_drop: float = attrs.field(default=0.10, validator=not_negative)
    min_items: int = 30
    min_slice_items: int = 15

    def __attrs_post_init__(self) -> None:
        check_share("false_blocks", self.false_blocks)
        check_share("slice_drop", self.slice_drop)

    def decide(self, comparison: Comparison) -> Decision:
        reasons = list(self.breaches(comparison))
        sizes = {change.metric: change.n for change in comparison.changes if change.slice is None}
        changes = [
            change
            for change in comparison.changes
            # A slice that holds every item is the whole set again.
            if change.n and (change.slice is None or change.n < sizes[change.metric])
        ]
        able = [
            change
            for change in changes
            if sizes[change.metric] >= self.min_items
            and (change.slice is None or change.n >= self.min_slice_items)
        ]
        drops = {change: self._test(change) for change in changes if change.drop > 0}
        tests = {change: test for change, test in drops.items() if not test.is_faint}
        blocking = self._blocking(able, tests)
        for change in changes:
            whole, p = change.slice is None, tests[change].p if change in tests else 1.0
            # Roughly what the budget leaves this test, for saying what it could have caught.
            level = self._alone / (len(sizes) if whole else 2 * max(len(able), 1))
            if change in blocking:
                reasons.append(_drop("fail", change, f"beyond noise ({_p(p)})."))
            elif not self._is_big(change):
                if p <= self._alone / len(changes):
                    size = change.scores.amount(self._size(change))
                    why = f"which is beyond noise ({_p(p)}) but under the {size} that block."
                    reasons.append(_drop("warn", change, why))
                elif whole and change.drop <= 0 and self._most_got_worse(change):
                    text = (
                        f"{change.name}: {len(change.worse):,} of {change.n:,} items got worse and "
                        f"{len(change.better):,} better, but the mean ({change.interval}) hides it."
                    )
                    reasons.append(Reason.of("warn", change.metric, None, text))
                elif whole and not comparison.simulated:
                    text = self._calm(change, p, level)
                    reasons.append(Reason.of("pass", change.metric, None, text))
            elif why := self._doubt(change, p, sizes[change.metric], level):
                reasons.append(_drop("warn", change, why))
        return decision(reasons)

    @property
    def _alone(self) -> float:
        """The bar for one metric with no slices."""
        return self.false_blocks * WHOLE_SET_SHARE

    def _size(self, change: Change) -> float:
        """The smallest drop that matters."""
        scores = change.scores
        margin = self.margin(change.metric, scores)
        size = DROP * scores.scale if margin is None else margin
        return size if change.slice is None else max(size, self.slice_drop * scores.scale)

    def _is_big(self, change: Change) -> bool:
        tie = TIE * change.scores.scale
        return change.drop > tie and change.drop >= self._size(change) - tie

    def _test(self, change: Change) -> Test:
        scores = change.scores
        least = (self._size(change) - TIE * scores.scale) * change.n
        return Test(change.by_unit(scores.evidence), change.by_unit(scores.losses), least)

    def _blocking(self, able: Sequence[Change], drops: Mapping[Change, Test]) -> set[Change]:
        """The big drops that are sure, once the budget is shared among all that could block.

        The bars depend only on the sizes of the changes, never on their signs, which is what
        keeps the budget exact.
        """
        suspects = [
            change
            for change in able
            if change in drops and self._is_big(change) and drops[change].p <= self.false_blocks
        ]
        if not suspects:
            return set()

        def tests(whole: bool) -> dict[Change, Test]:
            return {c: drops.get(c) or self._test(c) for c in able if (c.slice is None) == whole}

        bar, spent = share(list(_distinct(tests(whole=True))), self._alone)
        blocking = {c for c in suspects if c.slice is None and drops[c].p <= bar}
        if slices := [c for c in suspects if c.slice is not None]:
            bar, _ = share(list(_distinct(tests(whole=False))), self.false_blocks - spent)
            blocking |= {c for c in slices if drops[c].p <= bar}
        return blocking

    def _doubt(self, change: Change, p: float, items: int, level: float) -> str:
        """Why a big drop does not block. Empty when it does not deserve a warning either."""
        if change.slice is not None and change.n < self.min_slice_items:
            few = f"but a slice of under {self.min_slice_items} items cannot block."
            return few if p <= self._alone else ""
        if items < self.min_items:
            return f"but a set of under {self.min_items} items cannot block."
        if p <= self._alone:
            return (
                f"but among this many metrics and slices that is not distinguishable at "
                f"n = {change.n:,} ({_p(p)})."
            )
        return f"but that is not distinguishable at n = {change.n:,}. {self._reach(change, level)}"

    def _most_got_worse(self, change: Change) -> bool:
        losses = change.by_unit(change.scores.losses)
        return bool((losses > 0).sum() > (losses < 0).sum()) and self._is_lopsided(change)

    def _is_lopsided(self, change: Change) -> bool:
        """Whether more items moved one way, either way, than noise would move."""
        return (change.p_value or 0) <= 2 * self._alone

    def _calm(self, change: Change, p: float, level: float) -> str:
        scores = change.scores
        figures = f"{change.interval}{' points' * scores.is_rate}"
        if change.drop < 0 and self._is_lopsided(change):
            return f"{change.name} got better: {figures} on {change.n:,} items."
        if p <= self._alone:
            size = scores.amount(self._size(change))
            return f"{change.name}: {figures}, under the {size} that block."
        reach = self._reach(change, level)
        return f"{change.name}: {figures}, not distinguishable at n = {change.n:,}. {reach}"

    def _reach(self, change: Change, level: float) -> str:
        """The smallest drop that would have blocked, given how much the two sides disagree."""
        if change.slice is None and change.n < self.min_items:
            return f"With under {self.min_items} items, no drop could have blocked."
        evidence, losses = map(change.by_unit, (change.scores.evidence, change.scores.losses))
        # Rechecks quieten the noise, but an item that breaks for good loses as much as ever.
        squares, total = float(losses @ losses), float(abs(losses).sum())
        step = squares / total if total else change.scores.scale * change.n / len(losses)
        unanimous = math.ceil(-math.log2(level))
        if unanimous > len(evidence):
            return "With so few independent items, no drop could have blocked."
        noise = NormalDist().inv_cdf(1 - level) * math.sqrt(evidence @ evidence) + step
        drop = max(max(noise, unanimous * step) / change.n, self._size(change))
        return f"The smallest drop that it could have caught is about {change.scores.amount(drop)}."


def _distinct(tests: Mapping[Change, Test]) -> Iterator[Test]:
    """Metrics that moved exactly alike raise their false alarms together, and so pay once."""
    seen = set()
    for change, test in tests.items():
        evidence = change.scores.evidence[change.rows].tobytes()
        key = change.slice, change.rows.tobytes(), evidence, test.levels.tobytes()
        if key not in seen:
            seen.add(key)
            yield test


def _drop(status: Status, change: Change, verdict: str) -> Reason:
    scores = change.scores
    text = (
        f"{change.name} {'rose' if scores.lower_is_better else 'fell'} by "
        f"{scores.amount(change.drop)} ({scores.level(change.baseline)} to "
        f"{scores.level(change.candidate)} on {change.n:,} items), {verdict}"
    )
    return Reason.of(status, change.metric, change.slice, text)


def _p(p: float) -> str:
    return "one-sided p < 0.0001" if p < 0.0001 else f"one-sided p = {p:.2g}"
