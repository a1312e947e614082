"""Decides whether a slice reaches the bar.

A slice's own kappa is noisy, and is low wherever one label is rare, even for a good judge. So a
slice that falls short gets a second estimate: its error rates, shrunk slightly toward the overall
ones, and its kappa at the overall mix of labels. benchmarks/evaluation/cards.py measures the rule.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import product
from statistics import NormalDist

from judgekit_judges.kinds.bar import Bar, Shortfall, reaches
from judgekit_judges.kinds.base import Kind
from judgekit_judges.kinds.figures import Cell, Figures, Judged, kappa_and_slopes

PRIOR = 2
"""For each of people's labels, how many items the overall error rates count as in a slice."""
ACCEPT, REFUSE = 0.85, 0.02
"""Between these probabilities of reaching the bar, a slice is undecided."""
FEW, MANY = 20, 50
"""How many more labels it asks for. A slice that probably falls short gets the larger step,
because each further look is another chance to pass by luck."""
ENOUGH, ACCEPT_AT_LAST = 120, 0.55
"""A slice with this many labels asks for no more, and needs only this probability."""


def review(
    name: str,
    figures: Figures,
    items: Sequence[Judged],
    overall: Sequence[Judged],
    kind: Kind,
    bar: Bar,
) -> Shortfall | str:
    """The slice's shortfall. Otherwise a note on why it passes, empty when that is plain."""
    kappa, target = figures.kappa, bar.per_slice
    if kappa.value is None or reaches(kappa.value, target):
        return ""
    estimate, chance = adjusted_kappa(items, overall, kind, target)
    text = (
        f"On the slice {name!r} kappa is {kappa.plain()}, under the bar of {target:g}. At the "
        f"overall mix of labels it is about {estimate:.2f}, with a {chance:.0%} chance of reaching "
        "the bar"
    )
    is_last = figures.n >= ENOUGH
    # Without an agreement on two different labels, the estimate would rest on other slices alone.
    is_tested = len({item.human for item in items if item.human == item.cell[1]}) > 1
    if chance >= ACCEPT_AT_LAST if is_last else chance >= ACCEPT and is_tested:
        return f"{text}, which is enough."
    if chance < REFUSE or is_last:
        return Shortfall("judge" if chance < REFUSE else "judge_or_labels", f"{text}.")
    if figures.one_label:
        text += ". People gave all its items one label, so it needs labels of the other sort too"
    return Shortfall("labels", f"{text}.", FEW if chance >= 0.5 else MANY)


def adjusted_kappa(
    items: Sequence[Judged], overall: Sequence[Judged], kind: Kind, bar: float
) -> tuple[float, float]:
    """A slice's kappa at the overall mix of labels, and the probability that it reaches `bar`.

    For each of people's labels, the judge's answers have a Dirichlet posterior. Kappa's posterior
    is taken as normal, by the delta method. Both sequences hold scored items only.
    """
    labels, total = kind.labels, sum(item.weight for item in overall)
    everywhere, here = _effective_counts(overall), _effective_counts(items)
    mix = {a: sum(item.weight for item in overall if item.human == a) / total for a in labels}
    if max(mix.values()) == 1:  # people gave one label throughout, so kappa is 0 at any mix
        return 0.0, 0.5
    chances: dict[Cell, float] = {}
    sizes = {}
    for a in labels:
        usual = {b: everywhere[a, b] + 1 / len(labels) for b in labels}
        row = {b: here[a, b] + PRIOR * usual[b] / sum(usual.values()) for b in labels}
        sizes[a] = sum(row.values())
        chances |= {(a, b): count / sizes[a] for b, count in row.items()}
    apart = {cell: kind.distance(*cell) for cell in product(labels, labels)}
    value, slopes = kappa_and_slopes({c: mix[c[0]] * p for c, p in chances.items()}, apart)
    variance = 0.0
    for a in labels:
        mean = sum(chances[a, b] * slopes[a, b] for b in labels)
        spread = sum(chances[a, b] * (slopes[a, b] - mean) ** 2 for b in labels)
        variance += mix[a] ** 2 * spread / (sizes[a] + 1)
    return value, 1 - NormalDist(value, math.sqrt(variance) or 1e-9).cdf(bar)


def _effective_counts(items: Sequence[Judged]) -> dict[Cell, float]:
    """The table, scaled to the number of independent, unweighted items that it is worth."""
    agreement = sum(i.weight for i in items if i.human == i.cell[1]) / sum(i.weight for i in items)
    by_unit: dict[Hashable, float] = defaultdict(float)
    weights, squares = defaultdict[Hashable, float](float), defaultdict[Hashable, float](float)
    independent = 0.0
    for item in items:
        residual = item.weight * ((item.human == item.cell[1]) - agreement)
        by_unit[item.unit] += residual
        independent += residual**2
        weights[item.human] += item.weight
        squares[item.human] += item.weight**2
    design_effect = max(sum(x**2 for x in by_unit.values()) / independent, 1) if independent else 1
    counts: dict[Cell, float] = defaultdict(float)
    for item in items:
        counts[item.cell] += item.weight * weights[item.human] / squares[item.human] / design_effect
    return counts
