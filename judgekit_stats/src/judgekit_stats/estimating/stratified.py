"""A mean difference from a stratified sample of pairs: the order to label in, and the estimate."""

import bisect
import math
from functools import cached_property

import attrs
import numpy as np

from judgekit_stats.backends.resampling import Floats
from judgekit_stats.comparing.paired import Rows
from judgekit_stats.exact import z_value

CLASSES, PASS = 4, 3
"""An output is in class PASS, or in a lower one for a fail. A pair's stratum is CLASSES times the
baseline's class plus the candidate's."""
SAME_WORDS, IDENTICAL = 16, 17
"""The strata of pairs that differ only in case or punctuation, and that do not differ at all."""
RATES = np.array([*[1.0] * 15, 0.55, 0.4, 0.0])
"""Each stratum's relative sampling rate. People seldom split a pair that the judge passed twice."""
PLANNED_VARIANCES = np.array([*[0.22] * 15, 0.04, 0.02, 0.0])
"""The variance of people's differences in each stratum that is assumed before there are labels."""
PSEUDO_ERRORS = 1.5
"""Added to the squared residuals, so that a sample with none does not look exact."""


def labelling_order(strata: Rows, lots: Floats) -> Rows:
    """Return the rows of the differing pairs, so ordered that every prefix is a stratified sample.

    `lots` holds a random number for each row. Two pairs of each stratum come first.
    """
    due = np.full(len(strata), np.inf)
    for stratum in range(IDENTICAL):
        rows = np.flatnonzero(strata == stratum)
        rank = np.arange(len(rows))
        due[rows[lots[rows].argsort()]] = (rank > 1) * (rank + 0.5) / len(rows) / RATES[stratum]
    return np.lexsort((lots, due))[: np.count_nonzero(strata != IDENTICAL)]


def pairs_needed(
    strata: Rows, order: Rows, half_width: float, variances: Floats = PLANNED_VARIANCES
) -> int:
    """Return how many pairs of `order` should give a 95% interval of this half-width."""
    sizes = _counts(strata)

    def is_enough(pairs: int) -> bool:
        drawn = _counts(strata[order[:pairs]])
        costs = _costs(sizes, drawn)
        variance = costs @ (drawn * variances) + _pseudo_variance(drawn, costs)
        return bool(z_value(0.95) * math.sqrt(variance) <= half_width * len(strata))

    fewest = int(np.minimum(sizes[:IDENTICAL], 2).sum())
    return bisect.bisect_left(range(len(order)), True, lo=fewest, key=is_enough)


@attrs.frozen
class Difference:
    """People's mean difference over some items, candidate minus baseline."""

    value: float
    error: float
    """The standard error that comes from labelling only a sample of these items."""
    test_error: float
    """The standard error that also counts the items as a sample of the system's inputs."""
    below: float
    """How much lower the value would be if every gap in the sample were a loss."""
    above: float
    """How much higher it would be if every gap were a gain."""

    def bounds(self, level: float = 0.95) -> tuple[float, float]:
        """Return the interval for what people would have found by labelling all of these items."""
        reach = z_value(level) * self.error
        return max(self.value - self.below - reach, -1), min(self.value + self.above + reach, 1)


@attrs.frozen(eq=False)
class StratifiedSample:
    """People's differences on a prefix of the labelling order."""

    strata: Rows
    """For every item, labelled or not."""
    drawn: Rows
    """The rows of the sample."""
    differences: Floats
    """For each row of the sample, from -1 to 1. NaN for a gap: a pair that lacks a label."""

    def difference(self, rows: Rows, clusters: Rows | None = None) -> Difference:
        """Return the estimate for these items. `clusters` numbers the cluster of every item."""
        strata, sizes, drawn = self.strata[rows], _counts(self.strata), self._drawn_counts
        means, residuals, gaps = self._means[strata], self._residuals[rows], self._gaps[rows]
        weights, costs = (sizes / np.maximum(drawn, 1))[strata], _costs(sizes, drawn)[strata]
        labelled = self._labelled_counts[strata]
        # Residuals around a stratum's own mean are too small by this factor.
        widened = residuals * np.sqrt(labelled / np.maximum(labelled - 1, 1))
        chances = drawn[strata] / sizes[strata]
        pseudo = _pseudo_variance(chances, costs)
        variance = float(costs @ widened**2) + pseudo
        # Not centred, as in a sign test: this is the variance when nothing has changed.
        scores = means + weights * residuals
        overall = float(scores @ scores) + float(costs @ (widened**2 - residuals**2))
        if clusters is not None:
            totals = np.bincount(clusters[rows], scores)
            overall = max(overall, float(totals @ totals))
        return Difference(
            value=float(np.clip(scores.mean(), -1, 1)),
            error=math.sqrt(variance) / len(rows),
            test_error=math.sqrt(overall + pseudo) / len(rows),
            below=float(gaps @ (1 + means)) / len(rows),
            above=float(gaps @ (1 - means)) / len(rows),
        )

    @property
    def variances(self) -> Floats:
        """Each stratum's variance, which starts as the planned one and follows the labels."""
        squares = np.bincount(self.strata, self._residuals**2, len(RATES))
        freedom = np.maximum(self._labelled_counts - 1, 0)
        variances: Floats = (squares + 2 * PLANNED_VARIANCES) / (freedom + 2)
        return variances

    @cached_property
    def _drawn_counts(self) -> Rows:
        return _counts(self.strata[self.drawn])

    @cached_property
    def _labelled_counts(self) -> Rows:
        return _counts(self.strata[self.drawn[~np.isnan(self.differences)]])

    @cached_property
    def _means(self) -> Floats:
        totals = np.bincount(self.strata[self.drawn], np.nan_to_num(self.differences), len(RATES))
        means: Floats = totals / np.maximum(self._labelled_counts, 1)
        return means

    @cached_property
    def _residuals(self) -> Floats:
        residuals, means = np.zeros(len(self.strata)), self._means[self.strata[self.drawn]]
        residuals[self.drawn] = np.nan_to_num(self.differences - means)
        return residuals

    @cached_property
    def _gaps(self) -> Floats:
        """How many items each unknown pair stands for. A stratum not yet reached is all unknown."""
        drawn = self._drawn_counts[self.strata]
        gaps: Floats = ((drawn == 0) & (self.strata != IDENTICAL)).astype(float)
        unknown = self.drawn[np.isnan(self.differences)]
        gaps[unknown] = _counts(self.strata)[self.strata[unknown]] / drawn[unknown]
        return gaps


def _pseudo_variance(labels: Floats | Rows, costs: Floats) -> float:
    """The pseudo-errors go where the variance would come from: the thinly sampled strata."""
    return PSEUDO_ERRORS * float(labels @ costs**2) / (float(labels @ costs) or 1)


def _counts(strata: Rows) -> Rows:
    return np.bincount(strata, minlength=len(RATES))


def _costs(sizes: Rows, drawn: Rows) -> Floats:
    """What a squared residual in each stratum adds to the variance of the total."""
    weights = np.where(drawn > 0, sizes / np.maximum(drawn, 1), 0)
    costs: Floats = weights * np.maximum(weights - 1, 0)
    return costs
