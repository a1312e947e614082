"""The default gate's reasons, one function for each kind of finding."""

import math

from judgekit_core import Status
from judgekit_stats.comparing.changes import Change
from judgekit_stats.exact import critical_z
from judgekit_stats.gates.reasons import Reason


def significant(change: Change, p: float, too_few: str) -> Reason:
    """A significant drop above the margin. It blocks unless `too_few` names a minimum size."""
    if too_few:
        return _drop(
            "warn", change, f"but {too_few} needs stronger evidence to block ({format_p(p)})."
        )
    return _drop("fail", change, f"beyond noise ({format_p(p)}).")


def suspect(change: Change, p: float, among_many: bool, level: float, margin: float) -> Reason:
    """A drop above the margin that is not significant, or is only when taken alone."""
    if among_many:
        alone = f"which is significant alone ({format_p(p)})"
        text = f"{alone}, but not among this many metrics and slices."
    else:
        reach = _reach(change, level, margin)
        text = f"but that is not distinguishable at n = {change.n:,}. {reach}"
    return _drop("warn", change, text.strip())


def small(change: Change, p: float, margin: float) -> Reason:
    """A significant drop under the margin."""
    size = change.scores.amount(margin)
    return _drop(
        "warn", change, f"which is significant ({format_p(p)}) but under the margin of {size}."
    )


def hidden(change: Change) -> Reason:
    """Most items got worse, and a few large gains hide it."""
    text = (
        f"{change.name}: {len(change.worse):,} of {change.n:,} items got worse and "
        f"{len(change.better):,} better, but the mean ({change.interval}) hides it."
    )
    return Reason("warn", change.metric, None, text)


def passed(change: Change, is_significant: bool, level: float, margin: float) -> Reason:
    """Why the whole set passes."""
    figures = f"{change.interval}{' points' * change.scores.is_rate}"
    better = (change.losses < 0).sum() > (change.losses > 0).sum()
    if change.drop < -change.scores.jitter(change.span) and better and is_lopsided(change):
        text = f"{change.name} got better: {figures} on {change.n:,} items."
    elif is_significant or (change.scores.is_timing and change.drop < margin):
        text = f"{change.name}: {figures}, within the margin of {change.scores.amount(margin)}."
    else:
        reach = _reach(change, level, margin)
        text = f"{change.name}: {figures}, not distinguishable at n = {change.n:,}. {reach}"
    return Reason("pass", change.metric, None, text.strip())


def is_lopsided(change: Change) -> bool:
    """Return whether significantly more items moved one way than the other."""
    return (change.p_value or 0) <= 0.05


def _reach(change: Change, level: float, margin: float) -> str:
    """The smallest drop in the mean that would have blocked, given how much the sides disagree."""
    if change.layout.part:  # the check would have gone on to catch a smaller one
        return ""
    losses, scores = change.losses, change.scores
    unanimous = math.ceil(-math.log2(level))
    if unanimous > len(losses):
        return "With so few independent items, no drop could have blocked."
    if scores.scale.percentile is not None:
        return ""
    squares, total = float(losses @ losses), float(abs(losses).sum())
    step = squares / total if total else 0.0
    # Rechecks shrink the noise, but an item that breaks loses a whole pass.
    if scores.scale.kind == "pass_fail" or not (total or scores.is_quantity):
        step = max(step, scores.span * change.n / len(losses))
    noise = critical_z(level) * math.sqrt(squares) + step
    drop = max(max(noise, unanimous * step) / change.n, margin)
    return f"The smallest drop that it could have caught is about {scores.amount(drop)}."


def _drop(status: Status, change: Change, verdict: str) -> Reason:
    scores = change.scores
    text = (
        f"{change.name} {'rose' if scores.lower_is_better else 'fell'} by "
        f"{scores.amount(change.drop)} ({scores.level(change.baseline)} to "
        f"{scores.level(change.candidate)} on {change.n:,} items), {verdict}"
    )
    return Reason(status, change.metric, change.slice, text)


def format_p(p: float) -> str:
    """Return a one-sided p-value as text."""
    return "one-sided p < 0.0001" if p < 0.0001 else f"one-sided p = {p:.2g}"
