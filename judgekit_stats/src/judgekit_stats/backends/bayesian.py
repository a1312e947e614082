"""Credible intervals from a Dirichlet posterior over the distinct items or clusters."""

import math
from collections.abc import Hashable, Sequence

import attrs
import numpy as np

from judgekit_core import Estimate, InputError
from judgekit_stats.backends import cohen, resampling, samples
from judgekit_stats.backends.resampling import Weigh
from judgekit_stats.backends.samples import Cell, Clusters, Sample


@attrs.frozen
class Bayesian:
    """Equal-tailed credible intervals around the observed figure.

    `prior` is the number of pseudo-observations at each end of the scale, and in each cell of a
    pass/fail table for kappa: 0.5 is Jeffreys' prior for a rate, and 1 is the uniform one.
    """

    level: float = 0.95
    prior: float = 0.5
    draws: int = 10_000
    seed: int = 0

    def __attrs_post_init__(self) -> None:
        resampling.check_settings(self.level, "draws", self.draws, self.seed)
        if not 0.1 <= self.prior < math.inf:
            raise InputError(f"prior must be 0.1 or more, not {self.prior}. Jeffreys' is 0.5.")

    def rate(self, scores: Sequence[float], clusters: Clusters = None) -> Estimate:
        """The mean score."""
        sample = samples.of_scores(scores, clusters)
        if not sample.pass_fail:
            return self._mean(sample)
        from scipy.special import betaincinv

        passed, failed = (sample.units.get((score, 1), 0) + self.prior for score in (1.0, 0.0))
        tails = [(1 - self.level) / 2, (1 + self.level) / 2]
        return sample.within(*betaincinv(passed, failed, tails))

    def difference(
        self, baseline: Sequence[float], candidate: Sequence[float], clusters: Clusters = None
    ) -> Estimate:
        """The mean of candidate minus baseline, over the same items."""
        return self._mean(samples.of_differences(baseline, candidate, clusters))

    def kappa(
        self, first: Sequence[Hashable], second: Sequence[Hashable], clusters: Clusters = None
    ) -> Estimate:
        """Cohen's kappa between two raters of the same items."""
        ratings = samples.of_labels(first, second, clusters)
        default = cohen.interval(ratings, self.level)
        if default.value is None or default.low is None:
            return default
        units: dict[tuple[tuple[Cell, float], ...], float] = dict(ratings.units)
        size = ratings.unit_size
        for cell, count in cohen.prior(ratings.labels, 4 * self.prior).items():
            units[(cell, size),] = units.get(((cell, size),), 0) + count
        values = resampling.kappas(units, ratings.labels, self._weigh(), self.draws)
        return cohen.within(default.value, *resampling.central(values, self.level), ratings.n)

    def _mean(self, sample: Sample) -> Estimate:
        if sample.size < 2:
            return Estimate(sample.mean if sample.n else None, n=sample.n)
        ends = sample.bounds
        if not sample.is_share:
            ends = (
                max(sample.mean - sample.step, ends[0]),
                min(sample.mean + sample.step, ends[1]),
            )
        units: dict[tuple[float, int], float] = dict(sample.units)
        size = round(sample.n / sample.size)
        for end in ends:
            units[end, size] = units.get((end, size), 0) + self.prior
        values = resampling.means(units, self._weigh(), self.draws)
        return sample.within(*resampling.central(values, self.level))

    def _weigh(self) -> Weigh:
        """Gamma draws are a Dirichlet's but for their total, which no statistic here depends on."""
        generator = np.random.default_rng(self.seed)
        return lambda counts, rows: generator.standard_gamma(counts, size=(rows, len(counts)))
