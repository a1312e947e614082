"""Which items to label, in an order whose every first part is a fair sample."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from judgekit_core import InputError
from judgekit_core.toolkit import digest

Stratum = tuple[str | None, str | None]
"""A verdict and a slice."""


def shuffled(ids: Sequence[str], size: int, *seed: object) -> list[str]:
    """The first ids of a random order, which does not depend on the order that they came in."""
    return heapq.nsmallest(size, ids, key=lambda id_: digest(seed, id_))


def stratified(strata: Mapping[str, Stratum], size: int, seed: int) -> dict[str, float]:
    """Each drawn id with its weight: 1 over its chance of being picked."""
    if 2 * len(set(strata.values())) > size:  # too many slices to give each a place
        strata = {id_: (verdict, None) for id_, (verdict, _) in strata.items()}
    members = defaultdict(list)
    for id_, stratum in strata.items():
        members[stratum].append(id_)
    if size < len(members):
        raise InputError(f"a stratified sample needs a --size of at least {len(members)}.")
    sizes = {stratum: len(members[stratum]) for stratum in sorted(members, key=repr)}
    weights = {
        id_: sizes[stratum] / places
        for stratum, places in _places(sizes, size).items()
        for id_ in shuffled(members[stratum], places, "draw", seed)
    }
    # A second shuffle: a place in the queue must tell nothing of the verdict.
    return {id_: weights[id_] for id_ in shuffled(list(weights), size, "order", seed)}


def _places(sizes: Mapping[Stratum, int], size: int) -> dict[Stratum, int]:
    """Half of the places go by size, and half equally to each verdict and its slices.

    The first half keeps every weight within about twice a random sample's.
    """
    total, slices = sum(sizes.values()), Counter(verdict for verdict, _ in sizes)
    shares = {s: n / total + 1 / (len(slices) * slices[s[0]]) for s, n in sizes.items()}
    places = dict.fromkeys(sizes, 1)
    for _ in range(min(size, total) - len(sizes)):
        with_room = (stratum for stratum in sizes if places[stratum] < sizes[stratum])
        places[max(with_room, key=lambda s: shares[s] / (places[s] + 0.5))] += 1
    return places
