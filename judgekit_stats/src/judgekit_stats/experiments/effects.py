"""What the treatment did to each metric."""

import attrs
import numpy as np

from judgekit_core import Estimate
from judgekit_stats.experiments.contrast import (
    Flags,
    Floats,
    adjusted,
    arm_mean,
    contrast,
    unit_means,
)
from judgekit_stats.experiments.events import Events
from judgekit_stats.experiments.plan import Guardrail, Plan


@attrs.frozen
class Arm:
    """One metric in one arm, and how many of the arm's events were scored."""

    mean: Estimate
    """The mean of the units' own means. Its `n` counts the units with a score."""
    scored: int
    events: int


@attrs.frozen
class Effect:
    """What the treatment did to one metric."""

    metric: str
    is_rate: bool
    control: Arm
    treatment: Arm
    difference: Estimate
    """The treatment minus the control, with the interval that decides."""
    z: float | None = None
    p_value: float | None = None
    """From the pooled z-test. Given only at a fixed horizon, where it is valid."""
    variance_removed: float | None = None
    """The share of the variance that the covariate explains."""
    unscored_allowance: float = 0.0
    """How far each end of the interval was widened, because one arm has more unscored events."""

    @property
    def units(self) -> int:
        """The number of scored units in both arms."""
        return self.control.mean.n + self.treatment.mean.n


def effect(
    events: Events, plan: Plan, guardrail: Guardrail | None = None, look: int | None = None
) -> Effect:
    """The effect on a guardrail's metric, or without one on the primary metric.

    `look` is the experiment's count of scored units, where that is not this metric's own.
    """
    metric = guardrail.metric if guardrail else plan.metric
    values, everyone = events.values[metric], events.unit_arms()
    unscored = np.isnan(values)
    is_rate = bool(np.all(unscored | (values == 0) | (values == 1)))
    means = unit_means(values, events.units, len(everyone))
    known = ~np.isnan(means)
    scores, treated = means[known], everyone[known]
    look = len(scores) if look is None else look
    final = plan.stopping == "fixed" and plan.reached(look)
    z = plan.z(look if final else min(look, len(scores)))

    def arm(units: Flags, own: Flags) -> Arm:
        mean = arm_mean(scores[units], is_rate, z)
        return Arm(mean, int(np.count_nonzero(own & ~unscored)), int(np.count_nonzero(own)))

    arms = arm(~treated, ~events.treated), arm(treated, events.treated)
    found, removed = contrast(scores, treated, is_rate), None
    if found is None:
        before, after = (each.mean.value for each in arms)
        value = None if before is None or after is None else after - before
        return Effect(metric, is_rate, *arms, Estimate(value, n=len(scores)))
    if plan.covariate and not guardrail and found.error:
        covariate = unit_means(events.values[plan.covariate], events.units, len(everyone))[known]
        plain, found = found, contrast(adjusted(scores, covariate, treated), treated, is_rate)
        assert found
        removed = 1 - (found.error / plain.error) ** 2
    allowance = _unscored_gap(unscored, events, plan) * (1 if is_rate else _span(values))
    stretch = guardrail.stretch if guardrail else 1
    below, above = (width * stretch + allowance for width in found.widths(z))
    difference = Estimate(found.value, found.value - below, found.value + above, len(scores))
    test = (found.z, found.p_value) if final else (None, None)
    return Effect(metric, is_rate, *arms, difference, *test, removed, allowance)


def _span(values: Floats) -> float:
    return float(np.nanmax(values) - np.nanmin(values))


def _unscored_gap(unscored: Flags, events: Events, plan: Plan) -> float:
    """The share by which one arm is scored less than the other, or 0 if that is not significant.

    A treatment that times out on hard questions looks better on those that are left. This share,
    times the metric's range, bounds that bias (as in Lee's bounds).
    """
    if not unscored.any():
        return 0.0
    treated = events.unit_arms()
    scored = 1 - unit_means(unscored.astype(float), events.units, len(treated))
    gap = contrast(scored, treated, is_rate=True)
    if not gap or abs(gap.value) <= gap.half_width(plan.anytime(len(treated), plan.alpha)):
        return 0.0
    return abs(gap.value) / float(max(scored[treated].mean(), scored[~treated].mean()))
