"""The rules that turn effects into ship, hold or keep running."""

from collections.abc import Iterator, Sequence
from typing import Literal

import attrs
import numpy as np

from judgekit_core import Estimate, InputError
from judgekit_stats.exact import wilson_bounds
from judgekit_stats.experiments.contrast import FEWEST_UNITS, UNITS_FOR_TAILS, contrast, unit_means
from judgekit_stats.experiments.effects import Effect
from judgekit_stats.experiments.events import Events
from judgekit_stats.experiments.plan import Guardrail, Plan
from judgekit_stats.experiments.sequential import split_p_value

Answer = Literal["ship", "hold", "keep running"]

ASSIGNMENT_ALPHA = 0.001
"""The chance that a check of the assignment ever stops a valid experiment."""
MOST_CROSSED = 0.001
"""The share of users in both arms that can be left out without calling the test broken."""
NAMED = 5


@attrs.frozen
class Split:
    """The number of units in each arm, and the sample-ratio check."""

    control: int
    treatment: int
    p_value: float
    mismatch: bool

    @classmethod
    def of(cls, events: Events, planned: float) -> "Split":
        """Test the arms' sizes against the `planned` share of the treatment."""
        control, treatment = map(int, np.bincount(events.unit_arms(), minlength=2))
        p_value = split_p_value(control, treatment, planned)
        return cls(control, treatment, p_value, p_value < ASSIGNMENT_ALPHA)

    @property
    def units(self) -> int:
        """The number of units in both arms."""
        return self.control + self.treatment


@attrs.frozen
class Guard:
    """A guardrail, and the effect on its metric."""

    guardrail: Guardrail
    effect: Effect

    def __attrs_post_init__(self) -> None:
        rail = self.guardrail
        if self.effect.is_rate and not rail.relative and abs(rail.margin) >= 1:
            raise InputError(
                f"the guardrail {rail.metric} {rail}, which is impossible for a rate. "
                f"Write {rail.margin:g} points as {rail.margin / 100:g}."
            )

    @property
    def harm(self) -> Estimate:
        """The change, signed so that positive is worse."""
        return _signed(self.effect.difference, self.guardrail.margin < 0)

    @property
    def limit(self) -> float:
        """The largest acceptable harm, in the metric's units."""
        scale = (self.effect.control.mean.value or 0) if self.guardrail.relative else 1
        return abs(self.guardrail.margin * scale)

    @property
    def state(self) -> Literal["within", "breached", "open"]:
        """Whether the interval is within the limit, past it, or on both sides of it."""
        if self.harm.low is None or self.harm.high is None:
            return "open"
        if self.harm.low > self.limit:
            return "breached"
        return "within" if self.harm.high <= self.limit else "open"

    def __str__(self) -> str:
        return f"{self.effect.metric} changed by {change(self.effect)}, and {self.guardrail}"


def change(effect: Effect) -> str:
    """A difference with its interval: in points for a rate, and otherwise as it is."""
    found = effect.difference
    if found.value is None:
        return "an amount that is not estimable"
    scale, unit = (100, " points") if effect.is_rate else (1, "")
    value, low, high = (
        None if end is None else figure(end * scale, "+")
        for end in (found.value, found.low, found.high)
    )
    return f"{value}{unit} ({f'{low} to {high}' if low else 'interval not estimable'})"


def figure(number: float, sign: str = "") -> str:
    """Three digits or more, since a cost may be 0.0004 and a latency 4,000."""
    return f"{number:{sign},.0f}" if abs(number) >= 100 else f"{number:{sign}.3g}"


def crossed_users(users: Sequence[str]) -> str:
    """A sentence that names the first few users who were in both arms."""
    count, names = len(users), ", ".join(users[:NAMED])
    who = "1 user was" if count == 1 else f"{count:,} users were"
    return f"{who} in both arms ({names}{', ...' if count > NAMED else ''})"


def assignment_errors(events: Events, plan: Plan, split: Split) -> Iterator[str]:
    """Signs that the arms were not drawn at random, so that no figure can be trusted."""
    if len(events.crossed) > MOST_CROSSED * (split.units + len(events.crossed)):
        yield f"{crossed_users(events.crossed)}. Keep each user in one arm, and start again."
    if split.mismatch:
        yield (
            f"Sample-ratio mismatch: {split.treatment / split.units:.1%} of {split.units:,} "
            f"{events.unit}s got the treatment, and {plan.split:.1%} should have. Find where they "
            "are misassigned or lost, and start again."
        )
    if plan.covariate:
        before = unit_means(events.values[plan.covariate], events.units, split.units)
        known = ~np.isnan(before)
        gap = contrast(before[known], events.unit_arms()[known])
        if gap and abs(gap.value) > gap.half_width(
            plan.anytime(int(known.sum()), ASSIGNMENT_ALPHA)
        ):
            yield (
                f"The covariate {plan.covariate} differs between the arms by more than chance. "
                "Either it was measured after the start, or the assignment is not random."
            )


def decide(
    plan: Plan, unit: str, primary: Effect, guards: Sequence[Guard]
) -> tuple[Answer, list[str]]:
    """The answer for a validly randomised experiment, and its reasons."""
    if vetoes := [f"Guardrail breached: {guard}." for guard in guards if guard.state == "breached"]:
        return "hold", vetoes
    effects = [primary, *(guard.effect for guard in guards)]
    if gaps := [reason for effect in effects for reason in _too_unscored(effect, plan)]:
        return "keep running", gaps
    gain = _signed(primary.difference, plan.lower_is_better)
    planned = f" of the planned {plan.size:,}" if plan.size else ""
    progress = f"{primary.units:,}{planned} {unit}s are scored."
    if gain.low is None or gain.high is None:
        return "keep running", [f"Each arm needs {FEWEST_UNITS} scored {unit}s.", progress]
    moved, ended = change(primary), plan.reached(primary.units)
    significant = primary.p_value is None or primary.p_value < plan.alpha
    if gain.high < 0 and significant:
        return "hold", [f"{primary.metric} got worse: {moved}."]
    if plan.stopping == "fixed" and not ended:
        return "keep running", ["The plan allows a win only at its full size.", progress]
    if gain.low <= 0 or not significant:
        if ended:
            return "hold", [f"The test ended with no gain shown in {primary.metric}: {moved}."]
        return "keep running", [f"No gain is shown yet in {primary.metric}: {moved}.", progress]
    won = f"{primary.metric} improved: {moved}."
    if open_guards := [guard for guard in guards if guard.state == "open"]:
        # More data can still clear a guardrail, unless it is past its margin or the test is over.
        beyond = any((guard.harm.value or 0) >= guard.limit for guard in open_guards)
        answer: Answer = (
            "hold" if ended and (beyond or plan.stopping == "fixed") else "keep running"
        )
        doubts = [f"Guardrail not shown to be within its margin: {guard}." for guard in open_guards]
        return answer, [*doubts, won]
    for effect in () if ended else effects:
        if (
            not effect.is_rate
            and min(effect.control.mean.n, effect.treatment.mean.n) < UNITS_FOR_TAILS
        ):
            wait = (
                f"Each arm needs {UNITS_FOR_TAILS} {unit}s scored on {effect.metric} before an "
                "early win, because a rare extreme value could reverse the result."
            )
            return "keep running", [wait, won, progress]
    within = ["Every guardrail is within its margin."] if guards else []
    return "ship", [won, *_sign_warnings(guards), *within]


def _sign_warnings(guards: Sequence[Guard]) -> Iterator[str]:
    """A margin with the wrong sign would let any harm through."""
    for guard in guards:
        if guard.harm.high is not None and guard.harm.high < -guard.limit:
            yield (
                f"Check the sign: {guard}. If that change is harmful, do not ship, and reverse the "
                "sign of the margin."
            )


def _too_unscored(effect: Effect, plan: Plan) -> Iterator[str]:
    for name, arm in ("control", effect.control), ("treatment", effect.treatment):
        if not arm.events:
            continue
        share = 1 - arm.scored / arm.events
        if wilson_bounds(share, arm.events, 1.96)[0] > plan.max_unscored:
            yield (
                f"{effect.metric} is unscored on {share:.1%} of the {name}'s events, over the "
                f"limit of {100 * plan.max_unscored:g}%. Score them or, if only a random sample is "
                "scored, set --max-unscored."
            )


def _signed(found: Estimate, flip: bool) -> Estimate:
    if not flip:
        return found
    value, low, high = (None if x is None else -x for x in (found.value, found.high, found.low))
    return Estimate(value, low, high, found.n)
