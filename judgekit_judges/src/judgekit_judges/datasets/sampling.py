"""Seeded orders that spread a choice evenly over groups."""

from collections.abc import Callable, Hashable, Iterable
from itertools import chain, zip_longest
from typing import TypeVar

from judgekit_core.toolkit import digest

T = TypeVar("T")


def shuffled(values: Iterable[T], name: Callable[[T], object], seed: int) -> list[T]:
    """The values in the order of a hash of their names, so that adding one moves no others."""
    return sorted(values, key=lambda value: digest(seed, name(value)))


def interleaved(values: Iterable[T], group: Callable[[T], Hashable]) -> list[T]:
    """One value from each group in turn, so that every prefix is spread over the groups."""
    groups: dict[Hashable, list[T]] = {}
    for value in values:
        groups.setdefault(group(value), []).append(value)
    return [v for v in chain.from_iterable(zip_longest(*groups.values())) if v is not None]
