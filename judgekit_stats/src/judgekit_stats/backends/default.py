"""The default backend: closed-form intervals that hold at small sizes, with no numpy."""

import math
from collections.abc import Hashable, Sequence

import attrs

from judgekit_core.records import Estimate
from judgekit_stats.backends import cohen, samples
from judgekit_stats.backends.samples import Clusters, Sample
from judgekit_stats.exact import check_share, t_value, wilson, z_value


@attrs.frozen
class Default:
    """Wilson for a rate, Bonett and Price for a paired difference, Student's t for the rest."""

    revision = 1

    level: float = 0.95

    def __attrs_post_init__(self) -> None:
        check_share("level", self.level)

    def rate(self, scores: Sequence[float], clusters: Clusters = None) -> Estimate:
        """The mean score."""
        sample = samples.of_scores(scores, clusters)
        if sample.pass_fail:
            return wilson(sample.units.get((1.0, 1), 0), sample.n, self.level)
        return student(sample, self.level)

    def difference(
        self, baseline: Sequence[float], candidate: Sequence[float], clusters: Clusters = None
    ) -> Estimate:
        """The mean of candidate minus baseline, over the same items."""
        sample = samples.of_differences(baseline, candidate, clusters)
        if sample.pass_fail and sample.n:
            return _bonett_price(sample, self.level)
        return student(sample, self.level)

    def kappa(
        self, first: Sequence[Hashable], second: Sequence[Hashable], clusters: Clusters = None
    ) -> Estimate:
        """Cohen's kappa between two raters of the same items."""
        return cohen.interval(samples.of_labels(first, second, clusters), self.level)


def _bonett_price(sample: Sample, level: float) -> Estimate:
    """The normal interval, after adding one item that got better and one that got worse."""
    n = sample.n + 2
    better, worse = ((sample.units.get((sign, 1), 0) + 1) / n for sign in (1.0, -1.0))
    centre = better - worse
    reach = z_value(level) * math.sqrt((better + worse - centre**2) / n)
    return bounded(sample, centre - reach, centre + reach)


def student(sample: Sample, level: float) -> Estimate:
    """The cluster-robust t interval, widened for a long tail and for values that went unseen."""
    if sample.size < 2:
        return Estimate(sample.mean if sample.n else None, n=sample.n)
    n, mean = sample.n, sample.mean
    variance = third = concentration = 0.0
    matches = 1
    for (value, items), count in sample.units.items():
        weight = items / n
        pull = weight * (value - mean) / sample.step
        variance += count * pull * pull / (1 - weight)
        third += count * pull * pull * pull
        concentration += count * weight * weight
        matches += count * (count - 1)
    # When most units have the same value, the sample says little about the rare other ones.
    sameness = matches / sample.size**2
    variance += 2 * (sameness * concentration) ** 2
    t = t_value(level, 1 / concentration - 1)
    # With a long tail the variance grows with the mean, so that end reaches further.
    lean = t * t * third / variance / 2
    near = t * math.sqrt(variance)
    far = abs(lean) + math.hypot(lean, near)
    below, above = (near, far) if lean > 0 else (far, near)
    return bounded(sample, mean - below * sample.step, mean + above * sample.step)


def bounded(sample: Sample, low: float, high: float) -> Estimate:
    """The sample's mean, in an interval that holds it and keeps to the values that are possible."""
    floor, ceiling = sample.bounds
    low, high = min(low, sample.mean), max(high, sample.mean)
    return Estimate(sample.mean, max(low, floor), min(high, ceiling), sample.n)
