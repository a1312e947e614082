"""The default backend: closed-form intervals that hold at small sizes."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence

import attrs

from judgekit_core import Estimate
from judgekit_stats.backends import cohen, samples
from judgekit_stats.backends.samples import Clusters, Sample
from judgekit_stats.exact import check_share, t_value, wilson, wilson_bounds, z_value


@attrs.frozen
class Default:
    """Wilson for a rate, Bonett and Price for a paired difference, Student's t for the rest."""

    level: float = 0.95

    def __attrs_post_init__(self) -> None:
        check_share("level", self.level)

    def rate(self, scores: Sequence[float], clusters: Clusters = None) -> Estimate:
        """The mean score."""
        return mean_interval(samples.of_scores(scores, clusters), self.level)

    def difference(
        self, baseline: Sequence[float], candidate: Sequence[float], clusters: Clusters = None
    ) -> Estimate:
        """The mean of candidate minus baseline, over the same items."""
        return mean_interval(samples.of_differences(baseline, candidate, clusters), self.level)

    def kappa(
        self,
        first: Sequence[Hashable],
        second: Sequence[Hashable],
        clusters: Clusters = None,
        weights: Sequence[float] | None = None,
    ) -> Estimate:
        """Cohen's kappa between two raters of the same items, with sampling weights if any."""
        return cohen.interval(samples.of_labels(first, second, clusters, weights), self.level)


def mean_interval(sample: Sample, level: float) -> Estimate:
    """Return the sample's mean, with the closed-form interval that suits its scores."""
    if not sample.pass_fail:
        return _student(sample, level)
    if sample.bounds[0] < 0:
        return _bonett_price(sample, level)
    return wilson(sample.units.get((1.0, 1), 0), sample.n, level)


def _bonett_price(sample: Sample, level: float) -> Estimate:
    """The normal interval, after adding one item that got better and one that got worse."""
    n = sample.n + 2
    better, worse = ((sample.units.get((sign, 1), 0) + 1) / n for sign in (1.0, -1.0))
    centre = better - worse
    reach = z_value(level) * math.sqrt((better + worse - centre**2) / n)
    return sample.within(centre - reach, centre + reach)


def _student(sample: Sample, level: float) -> Estimate:
    """The cluster-robust t interval, widened for a long tail and for values that went unseen."""
    if sample.size < 2:
        return Estimate(sample.mean if sample.n else None, n=sample.n)
    n, mean, step = sample.n, sample.mean, sample.step
    variance = third = concentration = 0.0
    for (value, items), count in sample.units.items():
        weight = items / n
        pull = weight * (value - mean) / step
        variance += count * pull * pull / (1 - weight)
        third += count * pull * pull * pull
        concentration += count * weight * weight
    units = 1 / concentration  # fewer than there are when their sizes differ
    t = t_value(level, units - 1)
    # With a long tail the variance grows with the mean, so that end reaches further.
    lean = t * t * third / variance / 2 if variance else 0.0
    near = t * math.sqrt(variance)
    far = abs(lean) + math.hypot(lean, near)
    below, above = (near, far) if lean > 0 else (far, near)
    _, unseen = wilson_bounds(0, units, z_value(level))
    down, up = _room(sample)
    return sample.within(
        mean - max(below * step, down * unseen), mean + max(above * step, up * unseen)
    )


def _room(sample: Sample) -> tuple[float, float]:
    """How far below and above the mean to suppose that values which went unseen may lie."""
    if sample.is_share and sample.bounds == (0, 1):
        return sample.mean, 1 - sample.mean
    # Ties are the sign of a scale on which a change is rare but large.
    by_value: Counter[float] = Counter()
    for (value, _), count in sample.units.items():
        by_value[value] += count
    ties = sum(count * (count - 1) for count in by_value.values())
    room = sample.step * (ties + 1) / (sample.size * (sample.size - 1) + 1)
    return room, room
