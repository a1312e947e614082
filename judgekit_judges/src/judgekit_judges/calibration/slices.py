"""Decides whether each slice reaches the bar.

A slice's own kappa is noisy, and is low wherever one label is rare, even for a good judge. So a
slice below the bar gets a second estimate: its error rates, shrunk slightly toward the overall
ones, and its kappa at the overall mix of labels. benchmarks/evaluation/cards.py measures the rule.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import product
from statistics import NormalDist

from judgekit_judges.kinds.bar import Bar, Shortfall, reaches, too_many_unscored
from judgekit_judges.kinds.base import Kind
from judgekit_judges.kinds.figures import Cell, Figures, Judged, Label, kappa_and_slopes

PRIOR = 2
"""For each of people's labels, how many items the overall error rates count as in a slice."""
ACCEPT, REFUSE = 0.85, 0.05
"""Between these probabilities of reaching the bar, a slice is undecided."""
SMALL_STEP, LARGE_STEP = 15, 50
"""How many more labels it asks for. A slice that is probably below the bar gets the larger step,
because each further test is another chance of a false pass."""
MAX_SLICE_LABELS, ACCEPT_AT_MAX = 120, 0.55
"""A slice with this many labels asks for no more, and needs only this probability."""


def review_slices(
    groups: Mapping[str, Sequence[Judged]],
    figures: Mapping[str, Figures],
    items: Sequence[Judged],
    overall: Figures,
    kind: Kind,
    bar: Bar,
) -> tuple[dict[str, list[Shortfall]], list[str]]:
    """The shortfalls of each slice that has any, and notes on those that pass by the estimate."""
    target, notes, weak = bar.per_slice, [], {}
    checked = {name: f for name, f in figures.items() if f.total >= bar.slice_size}
    kappas = {name: f.kappa.value for name, f in checked.items() if f.kappa.value is not None}
    uncertain = {name for name, kappa in kappas.items() if not reaches(kappa, target)}
    if uncertain and not reaches(overall.kappa.low, target):
        # The judge as a whole is near the bar, so a small slice may have passed by luck.
        uncertain |= {name for name in kappas if checked[name].n < MAX_SLICE_LABELS}
    for name, own in checked.items():
        group = f"items of the slice {name!r}"
        found = list(too_many_unscored(own.unscored, own.total, bar.group_unscored, group))
        if name in uncertain:
            result = _review(
                name, own, _scored(kind, groups[name]), _scored(kind, items), kind, target
            )
            if isinstance(result, Shortfall):
                found.append(result)
            elif result:
                notes.append(result)
        if found:
            weak[name] = found
    return weak, notes


def _scored(kind: Kind, items: Sequence[Judged]) -> Sequence[Judged]:
    return kind.for_kappa([item for item in items if item.verdict.value is not None])


def _review(
    name: str,
    own: Figures,
    items: Sequence[Judged],
    overall: Sequence[Judged],
    kind: Kind,
    bar: float,
) -> Shortfall | str:
    """An uncertain slice's shortfall, or a note on why it passes, which may be empty."""
    estimate, chance = adjusted_kappa(items, overall, kind, bar)
    wanted = SMALL_STEP if chance >= 0.5 else LARGE_STEP
    text = f"On the slice {name!r} kappa is {own.kappa.plain()}"
    if reaches(own.kappa.value, bar):
        return "" if chance >= ACCEPT else Shortfall("labels", f"{text}: too uncertain.", wanted)
    text += (
        f", under the bar of {bar:g}. Allowing for its size and its mix of labels it is about "
        f"{estimate:.2f}, and its chance of reaching the bar is {chance:.0%}"
    )
    is_last = own.n >= MAX_SLICE_LABELS
    # Without an agreement on two different labels, the estimate would rest on other slices alone.
    is_tested = len({item.human for item in items if item.human == item.cell[1]}) > 1
    if chance >= ACCEPT_AT_MAX if is_last else chance >= ACCEPT and is_tested:
        return f"{text}, which is enough."
    if chance < REFUSE or is_last:
        return Shortfall("judge" if chance < 0.025 else "judge_or_labels", f"{text}.")
    if own.one_label:
        text += ". People gave all its items one label, so it needs labels of the other sort too"
    return Shortfall("labels", f"{text}.", wanted)


def adjusted_kappa(
    items: Sequence[Judged], overall: Sequence[Judged], kind: Kind, bar: float
) -> tuple[float, float]:
    """A slice's kappa at the overall mix of labels, and the probability that it reaches `bar`.

    Only imbalanced labels explain a low kappa. A slice with more balanced labels than the whole
    set must reach the bar at its own mix too. Both sequences hold scored items only.
    """
    apart = {cell: kind.distance(*cell) for cell in product(kind.labels, kind.labels)}

    def mix_of(group: Sequence[Judged]) -> dict[Label, float]:
        total = sum(item.weight for item in group)
        return {a: sum(i.weight for i in group if i.human == a) / total for a in kind.labels}

    def balance(mix: Mapping[Label, float]) -> float:
        return sum(mix[a] * mix[b] * far for (a, b), far in apart.items())

    usual, own = mix_of(overall), mix_of(items)
    if not balance(usual):  # people gave one label throughout, so kappa says nothing
        return 0.0, 0.5
    here, everywhere = _effective_counts(items), _effective_counts(overall)
    mixes = [usual, own] if balance(own) > balance(usual) else [usual]
    posteriors = [_posterior(here, everywhere, mix, apart) for mix in mixes]
    worst = max(posteriors, key=lambda kappa: kappa.cdf(bar))
    return worst.mean, 1 - worst.cdf(bar)


def _posterior(
    here: Mapping[Cell, float],
    everywhere: Mapping[Cell, float],
    mix: Mapping[Label, float],
    apart: Mapping[Cell, float],
) -> NormalDist:
    """Kappa at a `mix` of labels, by the delta method from a Dirichlet posterior for each row."""
    labels = list(mix)
    chances: dict[Cell, float] = {}
    sizes = {}
    for a in labels:
        usual = {b: everywhere[a, b] + 1 / len(labels) for b in labels}
        row = {b: here[a, b] + PRIOR * usual[b] / sum(usual.values()) for b in labels}
        sizes[a] = sum(row.values())
        chances |= {(a, b): count / sizes[a] for b, count in row.items()}
    value, slopes = kappa_and_slopes({c: mix[c[0]] * p for c, p in chances.items()}, apart)
    variance = 0.0
    for a in labels:
        mean = sum(chances[a, b] * slopes[a, b] for b in labels)
        spread = sum(chances[a, b] * (slopes[a, b] - mean) ** 2 for b in labels)
        variance += mix[a] ** 2 * spread / (sizes[a] + 1)
    return NormalDist(value, math.sqrt(variance) or 1e-9)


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
