"""The special methods of stand-ins.

Each is forwarded to the original, except where that would let the other side decide a comparison
with a plain value, which is where tests keep their answers.
"""

import builtins
import math
import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .comparing import GROWING, kind_of

FROZEN = (int, float, str, bytes, tuple, frozenset)
"""A subclass of one of these crosses as its value, which alone decides how it compares."""

_COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]
_DIFFERENCES = ["add", "sub", "truediv", "floordiv", "mod", "divmod", "xor"]
_BINARY = [*_DIFFERENCES, "mul", "matmul", "pow", "and", "or", "lshift", "rshift"]
_NUMERIC = ["abs", "neg", "pos", "invert", "round", "bool", "int", "float", "complex", "index"]
_NUMERIC += ["floor", "ceil", "trunc"]
_PLAIN = ["call", "len", "iter", "next", "reversed", "getitem", "setitem", "delitem", "hash"]
_PLAIN += ["enter", "exit", "aiter", "anext", "aenter", "aexit", "repr", "str", "format", "get"]
_PLAIN += ["set", "delete", "fspath", "bytes", "dir", "missing"]


class Opaque:
    """The base class of stand-ins."""


def notes(stand_in: Any) -> dict[str, Any]:
    """Its own attributes. `vars` would give the original's."""
    return object.__getattribute__(stand_in, "__dict__")  # type: ignore[no-any-return]


def ask_about(target: Any, operation: str, /, *arguments: Any, **keywords: Any) -> Any:
    """Have the other side apply an operation to the original."""
    return type(target)._mirror_ask(operation, target, *arguments, **keywords)


def _is_opaque(value: Any) -> bool:
    return issubclass(type(value), Opaque) and not issubclass(type(value), FROZEN)


def _passed_on(special: str) -> Callable[..., Any]:
    return lambda self, /, *arguments, **keywords: ask_about(self, special, *arguments, **keywords)


def _unless_indiscriminate(self: Opaque, special: str, answer: Any) -> Any:
    """A yes counts only from an object that says no to something it has never seen."""
    if answer is NotImplemented or not answer:
        return answer
    with suppress(Exception):
        return ask_about(self, special, object()) in (False, NotImplemented)
    return True


def _plain(self: Opaque, kind: int | None) -> Any:
    """The plain value that the object stands for, or None."""
    if "_mirror_told" in notes(self):
        return notes(self)["_mirror_told"]
    value = None if kind is None else ask_about(self, "plain", kind)
    return None if isinstance(value, Opaque) or kind_of(value) != kind else value


def _comparison(name: str) -> Callable[..., Any]:
    special = f"__{name}__"

    def compare(self: Opaque, other: Any) -> Any:
        if (copy := ask_about(self, "contents")) is not None:
            if type(copy) not in GROWING:
                return NotImplemented
            return getattr(operator, name)(copy, other)
        if not _is_opaque(other):
            plain = _plain(self, kind_of(other))
            return NotImplemented if plain is None else getattr(operator, name)(plain, other)
        if name == "ne":
            return not self == other  # noqa: SIM201
        answer = ask_about(self, special, other)
        return _unless_indiscriminate(self, special, answer) if name == "eq" else answer

    return compare


def _contains(self: Opaque, item: Any) -> Any:
    if type(copy := ask_about(self, "contents")) in GROWING:
        return item in copy
    return _unless_indiscriminate(self, "__contains__", ask_about(self, "__contains__", item))


def _arithmetic(special: str, is_difference: bool = False) -> Callable[..., Any]:
    """In `abs(result - expected) < 1e-6`, an object could answer 0 whatever was expected.

    So once an object has been told a plain value in this way, the number that the result stands
    for is worked out on this side, from the plain value that the object named beforehand.
    """

    def compute(self: Opaque, *others: Any) -> Any:
        if is_difference and type(copy := ask_about(self, "contents")) in GROWING:
            return getattr(copy, special, lambda _: NotImplemented)(*others)
        is_sum = special == "__radd__" and others == (0,)  # how sum() begins
        # Tests that name the class expect an object, so the 2 in Vector(6, 8) / 2 is no answer.
        is_operand = "_mirror_named" in vars(type(self)) and "sub" not in special
        is_hint = is_difference and not (is_sum or (is_operand and type(others[0]) is int))
        operands = (self, *others)
        if not any(
            "_mirror_told" in notes(one) if _is_opaque(one) else is_hint for one in operands
        ):
            return ask_about(self, special, *others)
        plain = [_plain(one, kind_of(0)) if _is_opaque(one) else one for one in operands]
        result, number = ask_about(self, special, *others), None
        with suppress(Exception):
            number = None if plain[0] is None else _calculate(special, *plain)
        if _is_opaque(result):
            notes(result)["_mirror_told"] = number
        elif result is not NotImplemented:
            if number is None:
                raise TypeError(f"a {type(self).__name__} is not accepted in place of a number")
            return number
        return result

    return compute


def _calculate(special: str, first: Any, *rest: Any) -> Any:
    name = special.strip("_")
    if name in ("bool", "int", "float", "complex", "round", "divmod"):
        return getattr(builtins, name)(first, *rest)
    if name in ("floor", "ceil", "trunc"):
        return getattr(math, name)(first)
    if name.removeprefix("r") in _BINARY and name not in _BINARY:
        return getattr(operator, f"__{name[1:]}__")(*rest, first)
    return getattr(operator, special)(first, *rest)


METHODS: dict[str, Callable[..., Any]] = {
    **{f"__{name}__": _passed_on(f"__{name}__") for name in _PLAIN},
    **{f"__{name}__": _comparison(name) for name in _COMPARISONS},
    **{f"__{name}__": _arithmetic(f"__{name}__") for name in _NUMERIC},
    **{
        f"__{side}{name}__": _arithmetic(f"__{side}{name}__", name in _DIFFERENCES and side != "i")
        for name in _BINARY
        for side in ("", "r", "i")
    },
    "__contains__": _contains,
}
