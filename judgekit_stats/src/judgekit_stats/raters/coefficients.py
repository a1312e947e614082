"""Fleiss' kappa, Krippendorff's alpha and Gwet's AC1, for any number of ratings an item.

Each is 1 - observed disagreement / chance disagreement. They differ in what they take for chance,
and in whether an item or a rating is what counts once, so one function gives every interval.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import attrs
import numpy as np
from numpy.typing import NDArray

from judgekit_core import Estimate
from judgekit_stats.backends import cohen
from judgekit_stats.backends.resampling import Floats
from judgekit_stats.exact import t_value

Scale = Literal["nominal", "ordinal", "interval"]
Numbers = NDArray[np.intp]

PRIOR_LABELS = 7
"""An interval's pseudo-observations are spread over at most this many labels."""


@attrs.frozen(eq=False)
class Tally:
    """Items with two or more ratings. The first three columns list each item's distinct labels."""

    item: Numbers
    label: Numbers
    count: Floats
    weight: Floats
    unit: Numbers
    """For each item: those of one cluster share a number."""
    values: Floats
    """For each label: where it lies on the scale, in rising order."""

    @classmethod
    def of(
        cls,
        items: Sequence[Sequence[int]],
        weights: Sequence[float],
        units: Sequence[int],
        values: Floats,
    ) -> "Tally":
        """The tally of `items`, each a list of label numbers."""
        entries = [(i, *pair) for i, labels in enumerate(items) for pair in Counter(labels).items()]
        item, label, count = np.array(entries, dtype=np.intp).reshape(-1, 3).T
        weight, unit = np.array(weights, dtype=float), np.array(units, dtype=np.intp)
        return cls(item, label, count.astype(float), weight, unit, values)

    def per_item(self, entries: Floats) -> Floats:
        """For each item, the sum of `entries` over its ratings."""
        return np.bincount(self.item, self.count * entries).astype(float)

    def with_prior(self, unit_size: float) -> "Tally":
        """The tally with the pseudo-observations of Cohen's kappa, so every interval has width."""
        seen = np.unique(self.label)
        if len(seen) < 2:
            seen = np.arange(len(self.values))
        grid = seen[np.linspace(0, len(seen) - 1, min(len(seen), PRIOR_LABELS)).astype(int)]
        prior = cohen.prior(len(grid), cohen.PRIOR_UNITS * unit_size)
        extra = Tally.of(
            [grid[[a, b]].tolist() for a, b in prior], [*prior.values()], [], self.values
        )
        return attrs.evolve(
            self,
            item=np.concatenate([self.item, extra.item + len(self.weight)]),
            label=np.concatenate([self.label, extra.label]),
            count=np.concatenate([self.count, extra.count]),
            weight=np.concatenate([self.weight, extra.weight]),
        )


@attrs.frozen
class Coefficient:
    """One coefficient, defined by its distance between labels and its model of chance."""

    scale: Scale = "nominal"
    chance: Literal["none", "fleiss", "krippendorff", "gwet"] = "none"

    def estimate(self, tally: Tally, level: float) -> Estimate:
        """The coefficient with its cluster-robust delta-method interval."""
        n = len(tally.weight)
        one_label = len(np.unique(tally.label)) < 2
        if not n or (one_label and self.chance in ("fleiss", "krippendorff")):
            return Estimate(n=n)
        value, _ = self._linearise(tally)
        _, unit = np.unique(tally.unit, return_inverse=True)
        sizes = np.bincount(unit, tally.weight)
        if len(sizes) < 2:
            return Estimate(value, n=n)
        unit_size = float(sizes @ sizes / sizes.sum())
        smoothed = tally.with_prior(unit_size)
        centre, influence = self._linearise(smoothed)
        by_unit = np.bincount(unit, tally.weight * influence[:n])
        variance = by_unit @ by_unit + unit_size * smoothed.weight[n:] @ influence[n:] ** 2
        margin = t_value(level, sizes.sum() / unit_size - 1) * math.sqrt(variance)
        low = max(centre - margin, 0) if self.chance == "none" else centre - margin
        return cohen.within(value, low, centre + margin, n)

    def _linearise(self, tally: Tally) -> tuple[float, Floats]:
        """The coefficient, and how far one more item like each would move it."""
        ratings = tally.per_item(np.ones_like(tally.count))
        mass = ratings if self.chance == "krippendorff" else np.ones_like(ratings)
        total = float(tally.weight @ mass)
        share = tally.weight * mass / total
        of_label = (share / ratings)[tally.item] * tally.count
        shares = np.bincount(tally.label, of_label, len(tally.values)).astype(float)
        within, to_chance = self._distances(tally, ratings, shares)
        observed, by_chance = share @ within, share @ to_chance
        offset, slope = self._chance(total, len(tally.values))
        expected = offset + slope * by_chance
        ratio = observed / expected
        influence = ratio * slope * 2 * (to_chance - by_chance) - (within - observed)
        return float(1 - ratio), mass / total * influence / expected

    def _chance(self, ratings: float, labels: int) -> tuple[float, float]:
        """Chance disagreement, as a line in the distance between two ratings drawn at random."""
        match self.chance:
            case "none":
                return 1, 0
            case "fleiss":
                return 0, 1
            case "krippendorff":  # draws without replacement
                return 0, ratings / (ratings - 1)
            case "gwet":
                return 1, -1 / (labels - 1)

    def _distances(self, tally: Tally, ratings: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """For each item: the mean distance between its ratings, and from them to a random one."""
        pairs = ratings * (ratings - 1)
        if self.scale == "nominal":
            within = (ratings**2 - tally.per_item(tally.count)) / pairs
            return within, 1 - tally.per_item(shares[tally.label]) / ratings
        # Krippendorff's ordinal distance is the interval one between mid-ranks.
        points = np.cumsum(shares) - shares / 2 if self.scale == "ordinal" else tally.values
        points = points - shares @ points
        sums, squares = (tally.per_item(points[tally.label] ** power) for power in (1, 2))
        return 2 * (ratings * squares - sums**2) / pairs, squares / ratings + shares @ points**2


RAW, FLEISS, GWET = Coefficient(), Coefficient(chance="fleiss"), Coefficient(chance="gwet")


def alpha(scale: Scale) -> Coefficient:
    """Krippendorff's alpha on this scale."""
    return Coefficient(scale, "krippendorff")
