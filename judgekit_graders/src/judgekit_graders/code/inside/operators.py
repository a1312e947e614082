"""The special methods of proxies.

Each is forwarded to the original, except where that would let the other side decide a comparison
with a plain value, which is where tests keep their answers.
"""

import builtins
import math
import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .comparing import MUTABLE, kind_of

IMMUTABLE = (int, float, str, bytes, tuple, frozenset)
"""A subclass of one of these crosses as its value, which alone decides how it compares."""

_COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]
_DIFFERENCES = ["add", "sub", "truediv", "floordiv", "mod", "divmod", "xor"]
_BINARY = [*_DIFFERENCES, "mul", "matmul", "pow", "and", "or", "lshift", "rshift"]
_NUMERIC = ["abs", "neg", "pos", "invert", "round", "bool", "int", "float", "complex", "index"]
_NUMERIC += ["floor", "ceil", "trunc"]
_PLAIN = ["call", "len", "iter", "next", "reversed", "getitem", "setitem", "delitem", "hash"]
_PLAIN += ["enter", "exit", "aiter", "anext", "aenter", "aexit", "repr", "str", "format", "get"]
_PLAIN += ["set", "delete", "fspath", "bytes", "dir", "missing"]


class ProxyBase:
    """The base class of proxies."""


def own_attributes(proxy: Any) -> dict[str, Any]:
    """Its own attributes. `vars` would give the original's."""
    return object.__getattribute__(proxy, "__dict__")  # type: ignore[no-any-return]


def forward(target: Any, operation: str, /, *arguments: Any, **keywords: Any) -> Any:
    """Have the other side apply an operation to the original."""
    return type(target)._proxy_ask(operation, target, *arguments, **keywords)


def _is_proxy(value: Any) -> bool:
    return issubclass(type(value), ProxyBase) and not issubclass(type(value), IMMUTABLE)


def _forwarded(special: str) -> Callable[..., Any]:
    return lambda self, /, *arguments, **keywords: forward(self, special, *arguments, **keywords)


def _unless_indiscriminate(self: ProxyBase, special: str, answer: Any) -> Any:
    """A yes counts only from an object that says no to something it has never seen."""
    if answer is NotImplemented or not answer:
        return answer
    with suppress(Exception):
        return forward(self, special, object()) in (False, NotImplemented)
    return True


def _plain(self: ProxyBase, kind: int | None) -> Any:
    """The plain value that the object stands for, or None."""
    if "_proxy_number" in own_attributes(self):
        return own_attributes(self)["_proxy_number"]
    value = None if kind is None else forward(self, "plain", kind)
    return None if isinstance(value, ProxyBase) or kind_of(value) != kind else value


def _comparison(name: str) -> Callable[..., Any]:
    special = f"__{name}__"

    def compare(self: ProxyBase, other: Any) -> Any:
        if (copy := forward(self, "contents")) is not None:
            if type(copy) not in MUTABLE:
                return NotImplemented
            return getattr(operator, name)(copy, other)
        if not _is_proxy(other):
            plain = _plain(self, kind_of(other))
            return NotImplemented if plain is None else getattr(operator, name)(plain, other)
        if name == "ne":
            return not self == other  # noqa: SIM201
        answer = forward(self, special, other)
        return _unless_indiscriminate(self, special, answer) if name == "eq" else answer

    return compare


def _contains(self: ProxyBase, item: Any) -> Any:
    if type(copy := forward(self, "contents")) in MUTABLE:
        return item in copy
    return _unless_indiscriminate(self, "__contains__", forward(self, "__contains__", item))


def _arithmetic(special: str, is_difference: bool = False) -> Callable[..., Any]:
    """In `abs(result - expected) < 1e-6`, an object could answer 0 whatever was expected.

    So once an object has been told a plain value in this way, the number that the result stands
    for is worked out on this side, from the plain value that the object named beforehand.
    """

    def compute(self: ProxyBase, *others: Any) -> Any:
        if is_difference and type(copy := forward(self, "contents")) in MUTABLE:
            return getattr(copy, special, lambda _: NotImplemented)(*others)
        is_sum = special == "__radd__" and others == (0,)  # how sum() begins
        # Tests that name the class expect an object, so the 2 in Vector(6, 8) / 2 is no answer.
        is_operand = "_proxy_named" in vars(type(self)) and "sub" not in special
        is_hint = is_difference and not (is_sum or (is_operand and type(others[0]) is int))
        operands = (self, *others)
        if not any(
            "_proxy_number" in own_attributes(one) if _is_proxy(one) else is_hint
            for one in operands
        ):
            return forward(self, special, *others)
        plain = [_plain(one, kind_of(0)) if _is_proxy(one) else one for one in operands]
        result, number = forward(self, special, *others), None
        with suppress(Exception):
            number = None if plain[0] is None else _calculate(special, *plain)
        if _is_proxy(result):
            own_attributes(result)["_proxy_number"] = number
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
    **{f"__{name}__": _forwarded(f"__{name}__") for name in _PLAIN},
    **{f"__{name}__": _comparison(name) for name in _COMPARISONS},
    **{f"__{name}__": _arithmetic(f"__{name}__") for name in _NUMERIC},
    **{
        f"__{side}{name}__": _arithmetic(f"__{side}{name}__", name in _DIFFERENCES and side != "i")
        for name in _BINARY
        for side in ("", "r", "i")
    },
    "__contains__": _contains,
}
