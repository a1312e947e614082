"""Prediction-powered inference: the judge's mean on all items, corrected by a labelled sample."""

import math

import attrs
import numpy as np
from numpy.typing import NDArray

from judgekit_core import Estimate
from judgekit_stats.backends.resampling import Floats
from judgekit_stats.exact import t_value, wilson_bounds, z_value

Numbers = NDArray[np.intp]

PSEUDO_ERRORS = 3.5
"""Chosen by simulation, to keep coverage near the stated level from 20 labels up."""


@attrs.frozen(eq=False)
class Columns:
    """One entry for each item of a run."""

    judge: Floats
    """NaN when unscored."""
    human: Floats
    weight: Floats
    """The sampling weight, and 0 for an item with no label."""
    unit: Numbers
    """Items of one cluster share a number."""

    def __getitem__(self, rows: Numbers) -> "Columns":
        return Columns(self.judge[rows], self.human[rows], self.weight[rows], self.unit[rows])

    @property
    def labels(self) -> int:
        """How many items are labelled."""
        return int(np.count_nonzero(self.weight))


@attrs.frozen(eq=False)
class Fit:
    """An estimate, and each unit's influence on it through the labels and through the judge."""

    value: float
    reliance: float
    """The tuned weight of the judge, from 0 (ignored) to 1."""
    by_labels: Floats
    by_judge: Floats
    pseudo_variance: float
    """The variance that a few more errors of the judge would add."""
    size: float
    """The effective number of labelled units."""
    labels: int
    clustered: bool

    def minus(self, other: "Fit") -> "Fit":
        """Return the difference of two fits to the same items, which may have different labels."""
        return Fit(
            self.value - other.value,
            (self.reliance + other.reliance) / 2,
            self.by_labels - other.by_labels,
            self.by_judge - other.by_judge,
            self.pseudo_variance + other.pseudo_variance,
            min(self.size, other.size),
            min(self.labels, other.labels),
            self.clustered or other.clustered,
        )

    def interval(self, level: float, floor: float, skipped: float = 0) -> Estimate:
        """Return a score interval, which with no help from the judge is Wilson's.

        `floor` is the lowest possible value. The `skipped` share of the items may have any value.
        """
        value = min(max(self.value, floor), 1.0)
        if self.size < 1.5:
            return Estimate(value, n=self.labels)
        z = t_value(level, self.size - 1) if self.clustered else z_value(level)
        variance = float(self.by_labels @ self.by_labels)
        influence = self.by_labels + self.by_judge
        run_variance = max(float(influence @ influence) - variance, 0)
        # A few errors often underestimate the variance. The padding fades from about a dozen on.
        padded = math.hypot(variance, self.pseudo_variance)
        # Errors that go mostly one way skew the estimate. With few errors, the skew is shrunk.
        skew = 0.0
        if variance > 1e-18:
            skew = z * z * float(np.sum(self.by_labels**3)) * variance / padded**2 / 2
        shrink = 1 + z * z / self.size
        half_width = math.sqrt(skew**2 + shrink * z * z * padded)
        _, unseen = wilson_bounds(0, self.size, z)  # errors that a sample of this size can miss
        below, above = (
            math.sqrt(max((half_width + side) / shrink, unseen * room) ** 2 + z * z * run_variance)
            for side, room in ((-skew, min(value - floor, 1)), (skew, min(1 - value, 1)))
        )
        low, high = max(value - below, floor), min(value + above, 1.0)
        low, high = low - skipped * (low - floor), high + skipped * (1 - high)
        return Estimate(value, low, high, self.labels)


def fit(columns: Columns, use_judge: bool = True) -> Fit | None:
    """Return the estimate of people's mean over all the items, or None with no labels."""
    n, total = columns.labels, len(columns.weight)
    if not n:
        return None
    share, human = columns.weight / columns.weight.sum(), columns.human
    judge = _centred(columns.judge)
    spread, mean = judge - share @ judge, share @ human
    variance, reliance = share @ spread**2, 0.0
    if use_judge and 3 < n < total and variance > 1e-12:
        # The slope of the labels on the judge is the weight that makes the interval narrowest.
        slope = share @ (spread * (human - mean)) / variance
        reliance = float(np.clip(slope, 0, 1))
    influence = share * (human - mean - reliance * spread)
    if reliance:
        # Residuals understate the error at points of high leverage (the HC2 correction).
        leverage = share * (1 + spread**2 / variance)
        influence /= np.sqrt(1 - np.minimum(leverage, 0.5))
    _, unit = np.unique(columns.unit, return_inverse=True)
    shares = np.bincount(unit, share)
    clustered = np.count_nonzero(shares) < n
    by_labels = np.bincount(unit, influence).astype(float)
    if clustered:
        by_labels /= np.sqrt(1 - np.minimum(shares, 0.5))
    return Fit(
        float(mean - reliance * (share @ judge)),
        reliance,
        by_labels,
        np.bincount(unit, reliance * judge / total).astype(float),
        PSEUDO_ERRORS * reliance * float(share @ share) ** 2,
        float(1 / (shares @ shares)),
        n,
        bool(clustered),
    )


def _centred(judge: Floats) -> Floats:
    """An unscored item is put at the mean, where it neither helps nor biases the estimate."""
    scored = ~np.isnan(judge)
    return np.where(scored, judge - judge[scored].mean() if scored.any() else 0.0, 0.0)
