"""Every coefficient for one group of items."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import get_args

import attrs
import numpy as np

from judgekit_core import Estimate
from judgekit_stats.backends.default import Default
from judgekit_stats.backends.resampling import Floats
from judgekit_stats.backends.samples import MAX_LABELS
from judgekit_stats.labels import Label, Labelled
from judgekit_stats.raters.coefficients import FLEISS, GWET, RAW, Scale, Tally, alpha
from judgekit_stats.raters.pairs import Shared, shared_items, unit_of

SCALES: tuple[Scale, ...] = get_args(Scale)
MOST_PAIRS = 10


@attrs.frozen
class PairKappa:
    """Cohen's kappa between two raters, and the number of items on which they differ."""

    raters: tuple[str, str]
    kappa: Estimate
    disagreements: int


@attrs.frozen
class Figures:
    """The coefficients of one criterion, or of one slice of it."""

    items: int
    """The number of items with two or more ratings."""
    raw_agreement: Estimate
    """The chance that two raters of one item give it the same label."""
    cohen_kappa: Estimate
    """Between the two raters who share the most items."""
    fleiss_kappa: Estimate
    krippendorff_alpha: Estimate
    gwet_ac1: Estimate
    alpha_by_scale: Mapping[str, Estimate]
    pairs: Sequence[PairKappa]


@attrs.frozen(eq=False)
class Measure:
    """How one criterion is measured, in every slice alike."""

    numbers: Mapping[Label, int]
    """Each label's place in `values`."""
    values: Floats
    ordered: bool
    scale: Scale
    tie_breakers: Collection[str]
    level: float

    def figures(self, items: Sequence[Labelled], most_pairs: int = MOST_PAIRS) -> Figures:
        """Every coefficient for `items`, and Cohen's kappa for up to `most_pairs` of raters."""
        everyone = self._tally(items, ())
        regulars = self._tally(items, self.tie_breakers) if self.tie_breakers else everyone
        scales = SCALES if self.ordered else SCALES[:1]
        alphas: dict[str, Estimate] = {s: alpha(s).estimate(everyone, self.level) for s in scales}
        pairs = [
            self._pair(raters, shared)
            for raters, shared in list(shared_items(items).items())[:most_pairs]
            if not any(rater in self.tie_breakers for rater in raters)
        ]
        return Figures(
            items=len(everyone.weight),
            raw_agreement=RAW.estimate(regulars, self.level),
            cohen_kappa=pairs[0].kappa if pairs else Estimate(),
            fleiss_kappa=FLEISS.estimate(regulars, self.level),
            krippendorff_alpha=alphas[self.scale],
            gwet_ac1=GWET.estimate(regulars, self.level),
            alpha_by_scale=alphas,
            pairs=pairs,
        )

    def _tally(self, items: Sequence[Labelled], without: Collection[str]) -> Tally:
        kept, labels, units = [], [], dict[Hashable, int]()
        for item in items:
            given = [self.numbers[x] for r, x in item.independent.items() if r not in without]
            if len(given) > 1:
                kept.append(item)
                labels.append(given)
        numbered = [units.setdefault(unit_of(item), len(units)) for item in kept]
        return Tally.of(labels, _weights(kept), numbered, self.values)

    def _pair(self, raters: tuple[str, str], shared: Shared) -> PairKappa:
        first, second, items = zip(*shared, strict=True)
        kappa = Estimate(n=len(items))
        if len(self.values) <= MAX_LABELS:
            numbered = [[self.numbers[label] for label in labels] for labels in (first, second)]
            units = [unit_of(item) for item in items]
            kappa = Default(self.level).kappa(numbered[0], numbered[1], units, _weights(items))
        return PairKappa(raters, kappa, sum(a != b for a, b, _ in shared))


def _weights(items: Sequence[Labelled]) -> list[float]:
    """Sampling weights with a mean of 1. An item with none counts as a typical one."""
    known = [item.weight for item in items if item.weight is not None]
    if len(set(known)) < 2:
        return [1] * len(items)
    mean = float(np.mean(known))
    return [(item.weight or mean) / mean for item in items]


def tie_breakers(items: Iterable[Labelled]) -> list[str]:
    """The raters who were evidently asked only where the others disagreed.

    Including them would turn each split into a majority, and so overstate agreement.
    """
    seen, split = Counter[str](), Counter[str]()
    rated = [labels for item in items if len(labels := item.independent) > 1]
    for labels in rated:
        votes = Counter(labels.values())
        for rater, label in labels.items():
            seen[rater] += 1
            split[rater] += len(votes) - (votes[label] == 1) > 1
    found = []
    for rater in (r for r in seen if split[r] >= 5 and split[r] > 0.8 * seen[r]):
        elsewhere = [len(set(labels.values())) > 1 for labels in rated if rater not in labels]
        if len(elsewhere) >= 10 and sum(elsewhere) < 0.1 * len(elsewhere):
            found.append(rater)
    return sorted(found)
