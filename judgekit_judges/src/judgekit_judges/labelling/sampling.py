"""Chooses the items to label, in an order of which every prefix is an unbiased sample."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from judgekit_core import InputError
from judgekit_core.toolkit import digest

Stratum = tuple[str | None, str | None]
"""A verdict and a slice."""


def shuffled(ids: Sequence[str], size: int, *seed: object) -> list[str]:
    """Return `size` of the ids in a seeded random order, whatever order they are given in."""
    return heapq.nsmallest(size, ids, key=lambda id_: digest(seed, id_))


def stratified(strata: Mapping[str, Stratum], size: int, seed: int) -> dict[str, float]:
    """Return each sampled id with its weight, which is 1 over its chance of being sampled."""
    if 2 * len(set(strata.values())) > size:  # too many slices to sample from each
        strata = {id_: (verdict, None) for id_, (verdict, _) in strata.items()}
    members = defaultdict(list)
    for id_, stratum in strata.items():
        members[stratum].append(id_)
    if size < len(members):
        raise InputError(f"a stratified sample needs a --size of at least {len(members)}.")
    sizes = {stratum: len(members[stratum]) for stratum in sorted(members, key=repr)}
    weights = {
        id_: sizes[stratum] / count
        for stratum, count in _allocate(sizes, size).items()
        for id_ in shuffled(members[stratum], count, "draw", seed)
    }
    # A second shuffle: the position in the queue must not reveal the verdict.
    return {id_: weights[id_] for id_ in shuffled(list(weights), size, "order", seed)}


def _allocate(sizes: Mapping[Stratum, int], size: int) -> dict[Stratum, int]:
    """Allocate half of the sample in proportion to stratum size, and half equally by verdict.

    The first half keeps every weight within about twice that of a simple random sample.
    """
    total, slices = sum(sizes.values()), Counter(verdict for verdict, _ in sizes)
    shares = {s: n / total + 1 / (len(slices) * slices[s[0]]) for s, n in sizes.items()}
    counts = dict.fromkeys(sizes, 1)
    for _ in range(min(size, total) - len(sizes)):
        with_room = (stratum for stratum in sizes if counts[stratum] < sizes[stratum])
        counts[max(with_room, key=lambda s: shares[s] / (counts[s] + 0.5))] += 1
    return counts
