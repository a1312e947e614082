"""Prediction-powered inference: the judge's mean on all items, corrected by a labelled sample."""

import math

import attrs
import numpy as np
from numpy.typing import NDArray

from judgekit_core import Estimate
from judgekit_stats.backends.resampling import Floats
from judgekit_stats.exact import t_value, wilson_bounds, z_value

Numbers = NDArray[np.intp]

IMAGINED_ERRORS = 3.5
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
        return int(np.count_nonzero(self.weight))


@attrs.frozen(eq=False)
class Fit:
    """An estimate, and how far each unit pulled it: through its labels, and through the judge."""

    value: float
    reliance: float
    """The tuned weight of the judge, from 0 (ignored) to 1."""
    by_labels: Floats
    by_judge: Floats
    imagined: float
    """The variance that a few more errors of the judge would bring."""
    size: float
    """The effective number of labelled units."""
    labels: int
    clustered: bool

    def minus(self, other: "Fit") -> "Fit":
        """The difference of two fits to the same items, whichever of them each has labels for."""
        return Fit(
            self.value - other.value,
            (self.reliance + other.reliance) / 2,
            self.by_labels - other.by_labels,
            self.by_judge - other.by_judge,
            self.imagined + other.imagined,
            min(self.size, other.size),
            min(self.labels, other.labels),
            self.clustered or other.clustered,
        )

    def interval(self, level: float, floor: float) -> Estimate:
        """A score interval, which with no help from the judge is Wilson's."""
        value = min(max(self.value, floor), 1.0)
        if self.size < 1.5:
            return Estimate(value, n=self.labels)
        z = t_value(level, self.size - 1) if self.clustered else z_value(level)
        variance = float(self.by_labels @ self.by_labels)
        pulls = self.by_labels + self.by_judge
        of_run = max(float(pulls @ pulls) - variance, 0)
        # A handful of errors often gives too small a variance. This fades once there are a dozen.
        steadied = math.hypot(variance, self.imagined)
        # When errors go mostly one way their variance grows that way, but a handful may by chance.
        lean = 0.0
        if variance > 1e-18:
            lean = z * z * float(np.sum(self.by_labels**3)) * variance / steadied**2 / 2
        shrink = 1 + z * z / self.size
        reach = math.sqrt(lean**2 + shrink * z * z * steadied)
        _, unseen = wilson_bounds(0, self.size, z)  # errors that a sample of this size can miss
        below, above = (
            math.sqrt(max((reach + side) / shrink, unseen * room) ** 2 + z * z * of_run)
            for side, room in ((-lean, min(value - floor, 1)), (lean, min(1 - value, 1)))
        )
        return Estimate(value, max(value - below, floor), min(value + above, 1.0), self.labels)


def fit(columns: Columns, use_judge: bool = True) -> Fit | None:
    """People's mean over all the items, or None with no labels."""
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
    pulls = share * (human - mean - reliance * spread)
    if reliance:
        # A fitted line flatters its own points, most of all those that alone hold up one end.
        leverage = share * (1 + spread**2 / variance)
        pulls /= np.sqrt(1 - np.minimum(leverage, 0.5))
    _, unit = np.unique(columns.unit, return_inverse=True)
    shares = np.bincount(unit, share)
    clustered = np.count_nonzero(shares) < n
    by_labels = np.bincount(unit, pulls).astype(float)
    if clustered:
        by_labels /= np.sqrt(1 - np.minimum(shares, 0.5))
    return Fit(
        float(mean - reliance * (share @ judge)),
        reliance,
        by_labels,
        np.bincount(unit, reliance * judge / total).astype(float),
        IMAGINED_ERRORS * reliance * float(share @ share) ** 2,
        float(1 / (shares @ shares)),
        n,
        bool(clustered),
    )


def _centred(judge: Floats) -> Floats:
    """An unscored item is put at the mean, where it neither helps nor biases the estimate."""
    scored = ~np.isnan(judge)
    return np.where(scored, judge - judge[scored].mean() if scored.any() else 0.0, 0.0)
