"""The difference between two arms in one metric. Each unit counts once, whatever its events."""

import math

import attrs
import numpy as np
from numpy.typing import NDArray

from judgekit_core import Estimate
from judgekit_stats.exact import wilson_bounds

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.intp]

FEWEST_UNITS = 30
"""The minimum for each arm. With fewer, the variance is too uncertain for an interval."""
UNITS_FOR_TAILS = 300
"""What each arm needs for a metric that is not a rate. A large loss for one user in a hundred has
then been seen with a probability of 95%."""
_ROUNDING = 1e-9


@attrs.frozen
class Contrast:
    """The treatment's mean minus the control's."""

    value: float
    error: float
    null_error: float
    """The standard error if the arms are alike, as in the pooled z-test."""
    smaller_arm: int
    is_rate: bool
    third_moment: float
    """The third central moment of `value`. It is 0 when equal arms have the same shape."""

    def half_width(self, z: float) -> float:
        """Half the width of the symmetric interval at `z` standard errors."""
        # A rate that is still 0 shows no variance, yet may be as high as Wilson's bound.
        return max(z * self.error, wilson_bounds(0, self.smaller_arm, z)[1] if self.is_rate else 0)

    def widths(self, z: float) -> tuple[float, float]:
        """How far the interval extends below and above the value.

        A sample with too few of an arm's extreme values understates both its mean and its variance,
        so the interval is longer on the side of a long tail.
        """
        near = self.half_width(z)
        lean = (
            0 if self.is_rate or not self.error else z * z * self.third_moment / self.error**2 / 2
        )
        far = abs(lean) + math.hypot(lean, near)
        return (near, far) if lean > 0 else (far, near)

    @property
    def z(self) -> float | None:
        """The test statistic, or None when the scores do not vary."""
        return self.value / self.null_error if self.null_error else None

    @property
    def p_value(self) -> float | None:
        """Two-sided, and valid for a single look."""
        return None if self.z is None else math.erfc(abs(self.z) / math.sqrt(2))


def contrast(scores: Floats, treated: Flags, is_rate: bool = False) -> Contrast | None:
    """Compare the scores of the `treated` units with the rest. None when an arm has too few."""
    control, treatment = scores[~treated], scores[treated]
    m, n = len(control), len(treatment)
    if min(m, n) < FEWEST_UNITS:
        return None
    before, after = float(control.mean()), float(treatment.mean())
    value = 0.0 if math.isclose(before, after, rel_tol=_ROUNDING) else after - before
    variances = float(control.var()), float(treatment.var())
    separate = variances[0] / m + variances[1] / n
    # A small arm that has not seen a rare value yet understates its variance, so the larger of
    # Welch's and Student's variances is used. With equal arms they are the same.
    pooled = variances[0] / n + variances[1] / m
    error = math.sqrt(max(separate, pooled))
    null_error = math.sqrt(max(separate, pooled + value * value / (m + n)))
    up, down = treatment - after, control - before
    third = float((up * up) @ up / n**3 - (down * down) @ down / m**3)
    return Contrast(value, error, null_error, min(m, n), is_rate, third)


def unit_means(values: Floats, units: Codes, count: int) -> Floats:
    """The mean of each unit's scored events, or NaN where it has none."""
    scored = ~np.isnan(values)
    events = np.bincount(units, scored, count)
    totals = np.bincount(units, np.where(scored, values, 0), count)
    return totals / np.where(events > 0, events, np.nan)


def adjusted(scores: Floats, covariate: Floats, treated: Flags) -> Floats:
    """Scores minus what the covariate predicts (CUPED). A unit without one is left as it is."""
    known = ~np.isnan(covariate)
    if min(np.sum(known & treated), np.sum(known & ~treated)) < FEWEST_UNITS:
        return scores
    centred = np.where(known, covariate - covariate[known].mean(), 0)
    # The slope is taken within arms, so that the treatment's own effect does not leak into it.
    within = centred - np.where(treated, centred[treated].mean(), centred[~treated].mean())
    spread = np.sum(within * within)
    if spread <= np.sum((_ROUNDING * covariate[known]) ** 2):
        return scores
    return np.asarray(scores - centred * np.sum(within * scores) / spread)


def arm_mean(scores: Floats, is_rate: bool, z: float) -> Estimate:
    """One arm's mean, with Wilson's interval for a rate."""
    if not (n := len(scores)):
        return Estimate()
    mean, variance = float(scores.mean()), float(scores.var())
    if is_rate:
        # Users' mean scores vary less than single verdicts, so the effective size is larger.
        effective = (
            n * mean * (1 - mean) / variance if variance > _ROUNDING and n >= FEWEST_UNITS else n
        )
        return Estimate(mean, *wilson_bounds(mean, effective, z), n)
    if n < FEWEST_UNITS:
        return Estimate(mean, n=n)
    margin = z * math.sqrt(variance / n)
    return Estimate(mean, mean - margin, mean + margin, n)
