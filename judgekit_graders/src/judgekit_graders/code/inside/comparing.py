"""How an object is compared with a plain value without being told that value.

Tests keep their answers in plain values. So the object's side names the one plain value that the
object equals, and the other side compares the two.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from numbers import Number
from typing import Any

from . import copies

MUTABLE: dict[type, type] = {list: list, dict: dict, set: set}
MUTABLE |= {type({}.keys()): set, type({}.items()): set}
"""A subclass of one of these is compared by a copy of its present contents."""

_KINDS = (Number, str, bytes, tuple, list, dict, set, frozenset)
_CONVERSIONS: tuple[Callable[[Any], Any], ...] = (
    lambda value: import_module("fractions").Fraction(str(value)),
    lambda value: import_module("fractions").Fraction(*copies.attributes(value).values()),
    lambda value: complex(*copies.attributes(value).values()),
    lambda value: tuple(copies.attributes(value).values()),
    lambda value: list(copies.attributes(value).values()),
    float,
    int,
    str,
)


def contents(value: Any) -> Any:
    """A plain copy of a list, dict or set of any subclass. None for anything else."""
    return next((copy(value) for base, copy in MUTABLE.items() if isinstance(value, base)), None)


def kind_of(value: Any) -> int | None:
    """All that the object's side learns about the value that it is compared with."""
    return next((n for n, kind in enumerate(_KINDS) if isinstance(value, kind)), None)


def plain_value(value: Any, kind: int) -> Any:
    """A plain value of that kind which the object takes for its equal. None if none is found."""
    for guess in _guesses(value, _KINDS[kind]):
        with suppress(Exception):
            if isinstance(guess, _KINDS[kind]) and (
                value == guess or (value <= guess and value >= guess)
            ):
                return guess
    return None


def _guesses(value: Any, kind: Any) -> Iterator[Any]:
    for part in copies.attributes(value).values():
        yield part
        if type(part) in (list, tuple):
            yield from (list(part), tuple(part), *part[:1])
    for convert in (*_CONVERSIONS, kind) if hasattr(value, "__len__") else _CONVERSIONS:
        with suppress(Exception):
            yield convert(value)
    yield 0
