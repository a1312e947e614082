"""Cohen's kappa between pairs of people."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations

from judgekit_core import Estimate, StatsBackend
from judgekit_stats.backends.default import Default
from judgekit_stats.labels import Label, Labelled

Shared = list[tuple[Label, Label, Labelled]]


def shared_items(items: Iterable[Labelled]) -> dict[tuple[str, str], Shared]:
    """For each pair of raters, the items that both labelled. The pair with the most is first."""
    pairs: dict[tuple[str, str], Shared] = defaultdict(list)
    for item in items:
        for (first, a), (second, b) in combinations(sorted(item.independent.items()), 2):
            pairs[first, second].append((a, b, item))
    return dict(sorted(pairs.items(), key=lambda pair: (-len(pair[1]), pair[0])))


def unit_of(item: Labelled) -> tuple[bool, str]:
    """What counts as one piece of evidence: the item's cluster, or else the item."""
    cluster = item.example.cluster
    return cluster is None, item.id if cluster is None else cluster


def human_kappa(items: Iterable[Labelled], backend: StatsBackend | None = None) -> Estimate | None:
    """Cohen's kappa of the two people who share the most items; None when no two share any.

    It is the same statistic as a judge's kappa, so the two can stand side by side. Pooling every
    pair would count against people a third rater who saw only the disputed items.
    """
    for shared in shared_items(items).values():
        first, second, both = zip(*shared, strict=True)
        return (backend or Default()).kappa(first, second, [unit_of(item) for item in both])
    return None
