"""The percentile bootstrap, over items or whole clusters."""

import math
from collections.abc import Hashable, Sequence

import attrs
import numpy as np

from judgekit_core import Estimate
from judgekit_stats.backends import cohen, resampling, samples
from judgekit_stats.backends.default import mean_interval
from judgekit_stats.backends.resampling import Floats, Weigh
from judgekit_stats.backends.samples import Clusters, Sample


@attrs.frozen
class Bootstrap:
    """Percentile intervals from seeded resamples. They run narrow below about 50 items.

    Where the resamples leave no width, as when every item ties, the default's interval is used.
    """

    level: float = 0.95
    resamples: int = 10_000
    seed: int = 0

    def __attrs_post_init__(self) -> None:
        resampling.check_settings(self.level, "resamples", self.resamples, self.seed)

    def rate(self, scores: Sequence[float], clusters: Clusters = None) -> Estimate:
        """The mean score."""
        return self._mean(samples.of_scores(scores, clusters))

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
        # No resample can show an agreement on a label that the sample has none on.
        if any((label, label) not in ratings.table for label in range(ratings.labels)):
            return default
        values = resampling.kappas(ratings.units, ratings.labels, self._weigh(), self.resamples)
        low, high = resampling.central(values, self.level)
        return default if high - low < 1e-9 else cohen.within(default.value, low, high, ratings.n)

    def _mean(self, sample: Sample) -> Estimate:
        if len(sample.units) > 1:
            values = resampling.means(sample.units, self._weigh(), self.resamples)
            low, high = resampling.central(values, self.level)
            if not math.isclose(low, high, rel_tol=0, abs_tol=1e-9 * sample.step):
                return sample.within(low, high)
        return mean_interval(sample, self.level)

    def _weigh(self) -> Weigh:
        generator = np.random.default_rng(self.seed)

        def resample(counts: Floats, rows: int) -> Floats:
            n = int(counts.sum())
            if 4 * len(counts) < n:
                return generator.multinomial(n, counts / n, size=rows).astype(float)
            # With few repeats, picking units one by one is quicker than a multinomial draw.
            kinds = np.repeat(np.arange(len(counts)), counts.astype(int))
            picks = kinds[generator.integers(n, size=(rows, n))]
            picks += len(counts) * np.arange(rows)[:, None]
            tallies = np.bincount(picks.ravel(), minlength=rows * len(counts))
            return tallies.reshape(rows, -1).astype(float)

        return resample
