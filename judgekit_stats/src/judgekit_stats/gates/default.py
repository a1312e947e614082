"""The default gate: blocks a drop that is above the margin and statistically significant."""

import math
from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np

from judgekit_core import Decision
from judgekit_stats.comparing.changes import Change
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.paired import TIE
from judgekit_stats.exact import check_share
from judgekit_stats.gates import wording
from judgekit_stats.gates.floors import Limits
from judgekit_stats.gates.reasons import Explained
from judgekit_stats.gates.signflip import SignFlip, is_skewed, shared_level, z_score

MARGIN = 0.03
"""The default margin, as a share of a change's span."""
WHOLE_SET_SHARE = 0.9
"""The most of the budget that the whole set uses. By default that is just over the textbook's
one-sided 2.5%, so slices never weaken it. They share whatever it leaves."""
WARN_LEVEL, SLICE_WARN_BUDGET = 0.125, 0.035
"""How often noise may reach a warning or a block: in the whole set, and in all slices together.
The first is the mid-p value of two items that get worse while none gets better."""
OVERWHELMING, OVERWHELMING_IN_SLICE = 0.01, 0.001
"""The p-values at which a set or a slice with too few items still blocks."""
LARGE, COLLAPSE = 0.25, 0.5
"""Drops as a share of a bounded scale. For a quantity they are a doubling and a tripling."""
LUCK = 1.25
"""Divided by the baseline's stored rounds, the share of removed noise that is counted back."""
STEADY_ROUNDS, MOSTLY = 4, 0.75
"""A drop is not noise if this share of the movement repeats in every one of so many rounds."""


@attrs.frozen(kw_only=True)
class DefaultGate(Limits):
    """Tests every metric and slice under one false-block budget, and applies the limits."""

    false_blocks: float = 0.028
    """The highest probability that noise alone blocks, over all metrics and slices together."""
    slice_drop: float = 0.10
    """The margin in a slice, as a share of the span."""
    min_items: int = 30
    """A smaller set blocks only on overwhelming evidence."""
    min_slice_items: int = 15
    """The same for a slice."""

    def __attrs_post_init__(self) -> None:
        check_share("false_blocks", self.false_blocks)
        check_share("slice_drop", self.slice_drop)

    def decide(self, comparison: Comparison) -> Decision:
        """Return the verdict on `comparison`, with a reason for each metric and flagged slice."""
        reasons = list(self.breaches(comparison))
        wholes = [change for change in comparison.changes if change.slice is None]
        rows = {change.metric: change.rows for change in wholes}
        sliced = len(comparison.layout.groups) > 1
        gains = {c.metric: c.losses.min() for c in wholes if sliced and is_skewed(c.losses)}
        tests = {
            change: self._test(change, gains.get(change.metric))
            for change in comparison.changes
            # A slice that holds every item is the whole set again.
            if change.n
            and (change.slice is None or not np.array_equal(change.rows, rows[change.metric]))
        }
        # Within one standard deviation, p is at least 3/32 (Dvořák and Klein, 2022).
        p = {c: test.p for c, test in tests.items() if c.drop > 0 and z_score(c.losses) > 1}
        large = {change: value for change, value in p.items() if self._reaches_margin(change)}
        significant = self._significant(tests, large)
        suspect = _suspect(tests, large)
        for change in tests:
            if change.drop <= 0 and change.slice is not None:
                continue
            value, whole, margin = p.get(change, 1.0), change.slice is None, self.margin(change)
            # Roughly this test's part of the budget, for saying what it could have caught.
            level = self._whole_set_level / (len(rows) if whole else 2 * len(tests))
            if change in significant:
                few = self._too_few(change, value, len(rows[change.metric]))
                reasons.append(wording.significant(change, value, few))
            elif self._reaches_margin(change) and (change in suspect or _is_plain(change, margin)):
                among_many = value <= self._whole_set_level
                reasons.append(wording.suspect(change, value, among_many, level, margin))
            elif value <= self._whole_set_level / len(tests) and not change.scores.is_timing:
                reasons.append(wording.small(change, value, margin))
            elif whole and change.drop <= 0 and _most_got_worse(change):
                reasons.append(wording.hidden(change))
            elif whole and not comparison.simulated:
                reasons.append(wording.passed(change, value <= level, level, margin))
        return Explained.of(reasons)

    def margin(self, change: Change) -> float:
        """Return the smallest drop that can block this change, in the metric's own units."""
        margin = self.given_margin(change.metric, change.scores)
        if margin is None:
            is_timing = change.scores.is_timing
            margin = float(change.scores.jitter(change.span)) if is_timing else MARGIN * change.span
        return margin if change.slice is None else max(margin, self.slice_drop * change.span)

    @property
    def _whole_set_level(self) -> float:
        return self.false_blocks * WHOLE_SET_SHARE

    def _reaches_margin(self, change: Change) -> bool:
        tie = TIE * change.scores.span
        return change.drop > tie and change.drop >= self.margin(change) - tie

    def _test(self, change: Change, gain: float | None) -> SignFlip:
        """`gain` is given where the whole set has rare large gains. A slice may hold none of them
        by chance, so it is tested as if it held two more."""
        losses, least = change.losses, (self.margin(change) - TIE * change.scores.span) * change.n
        if change.scores.scale.percentile is not None:
            least = 0
        if gain is not None and change.slice is not None:
            losses, least = np.append(losses, [gain, gain]), least + 2 * gain
        return SignFlip(losses, least, _allowance(change))

    def _significant(
        self, tests: Mapping[Change, SignFlip], large: Mapping[Change, float]
    ) -> set[Change]:
        """The large drops that are significant once the budget is shared among all the tests.

        The levels depend on the sizes of the losses and not on their signs, which keeps the
        budget exact.
        """
        hopeful = [change for change, p in large.items() if p <= self.false_blocks]
        if not hopeful:
            return set()
        level, spent = shared_level(_distinct(tests, whole=True), self._whole_set_level)
        found = {c for c in hopeful if c.slice is None and large[c] <= level}
        if slices := [c for c in hopeful if c.slice is not None]:
            level, _ = shared_level(_distinct(tests, whole=False), self.false_blocks - spent)
            found |= {c for c in slices if large[c] <= level}
        return found

    def _too_few(self, change: Change, p: float, items: int) -> str:
        """Names the minimum size that keeps a significant drop from blocking, if any does."""
        level = OVERWHELMING if change.slice is None else OVERWHELMING_IN_SLICE
        if p <= level or _severity(change) >= COLLAPSE:
            return ""
        if change.slice is not None and change.n < self.min_slice_items:
            return f"a slice of under {self.min_slice_items} items"
        return "" if items >= self.min_items else f"a set of under {self.min_items} items"


def luck(stored: int) -> float:
    """Return the share of the noise that rechecks removed which counts again, given stored rounds.

    A stored baseline's luck is the same in every check, and would bring a few teams most of the
    false blocks. Only a part is counted back, so rechecks still cost no power.
    """
    return min(LUCK / stored, 0.25) if stored else 0.0


def _allowance(change: Change) -> float:
    """How much to take off the total loss, for variance that flipping signs does not show."""
    further, percentile = change.scores.further, change.scores.scale.percentile
    if percentile is not None and change.drop < change.span:
        # The tries beyond the pooled percentile are fixed in number, so one side's gain is the
        # other's loss. When one side is much steadier, that doubles the variance.
        extra = float(change.losses @ change.losses)
    elif further and further.stored:
        extra = change.removed_noise * luck(further.stored)
    else:
        return 0.0
    variance = float(change.losses @ change.losses)
    return 2 * (math.sqrt(variance + extra) - math.sqrt(variance))


def _suspect(tests: Mapping[Change, SignFlip], large: Mapping[Change, float]) -> set[Change]:
    """The large drops that are unlikely enough for a warning, which has a budget of its own."""
    found = set()
    if whole := [change for change in large if change.slice is None]:
        metrics = sum(bool(len(test.levels)) for test in _distinct(tests, whole=True))
        found = {change for change in whole if tests[change].mid_p * metrics <= WARN_LEVEL}
    if slices := [c for c, p in large.items() if c.slice is not None and p <= SLICE_WARN_BUDGET]:
        level, _ = shared_level(_distinct(tests, whole=False), SLICE_WARN_BUDGET)
        found |= {c for c in slices if large[c] <= level or _severity(c) >= COLLAPSE}
    return found


def _is_plain(change: Change, margin: float) -> bool:
    """Whether a drop in the whole set must not pass, though it rests on too few units to test:
    it is very large, or rechecks showed that it comes from broken items."""
    if change.slice is not None:
        return False
    if change.scores.scale.percentile is not None:
        # A percentile jumps when a few stalls cross it, so it must be worse than every old try.
        sign, tries = change.scores.sign, change.scores.baseline[change.rows]
        if sign * (change.candidate or 0) >= (sign * tries).min():
            return False
    steady = change.scores.steady_losses(STEADY_ROUNDS)[change.rows]
    mostly = np.abs(steady).sum() > MOSTLY * np.abs(change.scores.losses[change.rows]).sum()
    return _severity(change) >= LARGE or bool(mostly and steady.mean() >= margin * (1 - TIE))


def _severity(change: Change) -> float:
    return change.drop / change.span * (LARGE if change.scores.is_quantity else 1) + TIE


def _most_got_worse(change: Change) -> bool:
    return bool(np.sign(change.losses).sum() > 0) and wording.is_lopsided(change)


def _distinct(tests: Mapping[Change, SignFlip], whole: bool) -> Iterator[SignFlip]:
    """Metrics that moved exactly alike raise their false alarms together, and so count once."""
    seen: set[Sequence[object]] = set()
    for change, test in tests.items():
        if (change.slice is None) == whole:
            key = change.slice, change.rows.tobytes(), change.losses.tobytes(), test.least
            if key not in seen:
                seen.add(key)
                yield test
