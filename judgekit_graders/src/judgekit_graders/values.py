"""Strict JSON parsing, and comparison of JSON values by type and value."""

import json
import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from judgekit_graders.base import quoted

MAX_DEPTH = 100
MAX_DIGITS = 400
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep"


def parse_json(text: str) -> Any:
    """One JSON value. Raises ValueError, also for a repeated key, NaN and input past the limits."""
    try:
        value = _decode(text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if depth(value) > MAX_DEPTH:
        raise ValueError(_TOO_DEEP)
    return value


def depth(value: Any) -> int:
    """How deeply lists and objects are nested in a JSON value. A scalar has depth 0."""
    levels, level = 0, [value]
    while level := [inner for outer in level for inner in _children(outer)]:
        levels += 1
    return levels


def from_cell(value: Any) -> Any:
    """A field of an item. A CSV cell can hold a list or an object only as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        return parse_json(value)
    return value


def _children(value: Any) -> Iterable[Any]:
    return value.values() if type(value) is dict else value if type(value) is list else ()


def same(first: Any, second: Any) -> bool:
    """Equality as JSON has it: 1 is 1.0, and unlike in Python it is not true."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return len(first) == len(second) and includes(first, second)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(same, first, second))
    return isinstance(first, bool) == isinstance(second, bool) and first == second


def includes(whole: Mapping[str, Any], part: Mapping[str, Any]) -> bool:
    """Whether `whole` has every key of `part`, with the same value."""
    return all(key in whole and same(whole[key], value) for key, value in part.items())


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:  # parsers disagree on which of the two counts
            raise ValueError(f"the key {quoted(key)} is repeated")
        members[key] = value
    return members


def _integer(text: str) -> int:
    if len(text) > MAX_DIGITS:
        raise ValueError(f"the number {quoted(text)} has more than {MAX_DIGITS} digits")
    return int(text)


def _real(text: str) -> float | Decimal:
    """A float, unless that would round the number: 1.00000000000000001 is no integer."""
    number = float(text)
    if number == 0 and not text.lower().partition("e")[0].strip("-0."):
        return number
    if len(text) > MAX_DIGITS or number == 0 or math.isinf(number):
        raise ValueError(f"the number {quoted(text)} is out of range")
    return number if Decimal(repr(number)) == Decimal(text) else Decimal(text)


def _constant(name: str) -> None:
    raise ValueError(f"JSON has no {name}")


_decode = json.JSONDecoder(
    object_pairs_hook=_object, parse_int=_integer, parse_float=_real, parse_constant=_constant
).decode
