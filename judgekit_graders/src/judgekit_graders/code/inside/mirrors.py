"""Stand-ins for objects that stay in the other process.

A stand-in passes on what is done to it, except where that would let the other side decide a
comparison with a plain value, which is where tests keep their answers.
"""

import operator
from abc import ABCMeta
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import GeneratorType
from typing import Any

Ask = Callable[..., Any]

FROZEN = (int, float, str, bytes, tuple, frozenset)
"""A subclass of one of these crosses as its value, which alone decides how it compares."""
GROWING: dict[type, type] = {list: list, dict: dict, set: set}
GROWING |= {type({}.keys()): set, type({}.items()): set}
"""One of these is compared by a copy of its present contents."""

_COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]
_DIFFERENCES = ["add", "sub", "truediv", "floordiv", "mod", "xor"]
_BINARY = [*_DIFFERENCES, "mul", "matmul", "pow", "and", "or", "lshift", "rshift"]
_NUMERIC = ["abs", "neg", "pos", "invert", "round", "bool", "int", "float", "complex", "index"]
_PLAIN = ["call", "len", "iter", "next", "reversed", "getitem", "setitem", "delitem", "hash"]
_PLAIN += ["enter", "exit", "aiter", "anext", "aenter", "aexit", "repr", "str", "format", "get"]
_ITERATING = ("send", "throw", "next", "__next__")
_OWN = ("__class__", "__dict__", "__mro_entries__")


class Mirror:
    """An object of the other process."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__array"):  # numpy would take the answer for an address in memory
            raise AttributeError(name)
        found = _ask(self, "getattr", name)
        if name in _ITERATING and isinstance(found, Mirror):
            return lambda *arguments: _ask(found, "resume", *arguments)
        return found

    def __deepcopy__(self, memo: object) -> Any:
        return _ask(self, "deepcopy")

    def __copy__(self) -> Any:
        return _ask(self, "copy")


class MirrorClass(ABCMeta):
    """A class of the other process."""

    def __call__(cls, /, *arguments: Any, **keywords: Any) -> Any:
        if "_mirror_key" not in vars(cls):
            raise TypeError(f"{cls.__name__} cannot extend a class from the other process")
        return cls._mirror_ask("__call__", cls, *arguments, **keywords)

    def __getattr__(cls, name: str) -> Any:
        if name.startswith(("_mirror", "_abc", "__")) and name != "__members__":
            raise AttributeError(name)
        return cls._mirror_ask("getattr", cls, name)

    def __setattr__(cls, name: str, value: Any) -> None:
        if name.startswith(("_abc", "__")):
            super().__setattr__(name, value)
        else:
            cls._mirror_ask("setattr", cls, name, value)

    # An enumeration's class is a collection.
    def __iter__(cls) -> Any:
        return cls._mirror_ask("__iter__", cls)

    def __len__(cls) -> Any:
        return cls._mirror_ask("__len__", cls)

    def __getitem__(cls, name: str) -> Any:
        return cls._mirror_ask("__getitem__", cls, name)

    def __bool__(cls) -> bool:
        return True


def key_of(value: Any) -> int | None:
    """The other side's number for a stand-in. None for anything else."""
    if isinstance(type(value), MirrorClass) or type(value) is MirrorClass:
        return vars(value).get("_mirror_key")  # type: ignore[no-any-return]
    return None


def mirror_class(ask: Ask, key: int, name: str, bases: list[type], has: Iterable[str]) -> type:
    """A class with the original's name, ancestry and operators, and none of its code."""
    members: dict[str, Any] = {"_mirror_key": key, "_mirror_ask": staticmethod(ask)}
    bases = [base for base in bases if base is not object]
    if any(issubclass(base, (*FROZEN, BaseException)) for base in bases):
        members |= {special: METHODS[special] for special in ("__repr__", "__str__")}
    else:
        members |= {special: METHODS[special] for special in has}
        members |= {"__getattribute__": _getattribute, "__setattr__": _setattr}
        members |= {"__delattr__": lambda self, name: _ask(self, "delattr", name)}
        # Really being a list would let C code read the stand-in's own, empty contents.
        posing = [GeneratorType] if name == "generator" else [b for b in bases if b in GROWING]
        bases = [base for base in bases if isinstance(base, MirrorClass) or is_record(base)]
        if posing:
            members["__class__"] = posing[0]
    if not any(isinstance(base, MirrorClass) for base in bases):
        bases.append(Mirror)
    made = MirrorClass(name, tuple(bases), members)
    made.__abstractmethods__ = frozenset()
    return made


def mirror(kind: Any, key: int, value: Any) -> Any:
    """A stand-in of a mirrored class. `value` is a frozen one's value, or an exception's `args`."""
    made: Any
    if issubclass(kind, BaseException):
        native = next(base for base in kind.__mro__ if base.__module__ == "builtins")
        made = native.__new__(kind, *value)
        made.args = value
    elif frozen := base_among(kind, FROZEN):
        made = frozen.__new__(kind, value)
    else:
        made = object.__new__(kind)
    vars(made)["_mirror_key"] = key
    return made


def base_among(kind: type, options: Iterable[type]) -> Any:
    return next((option for option in options if issubclass(kind, option)), None)


def is_record(kind: type) -> bool:
    """Whether instances are nothing but their attributes."""
    return type(kind) in (type, ABCMeta) and all(
        base is object or base.__module__ not in ("builtins", "collections")
        for base in kind.__mro__
    )


def _ask(target: Any, operation: str, /, *arguments: Any, **keywords: Any) -> Any:
    return type(target)._mirror_ask(operation, target, *arguments, **keywords)


def _getattribute(self: Mirror, name: str) -> Any:
    if name in _OWN or name in METHODS or name in vars(Mirror).keys() - {"__doc__", "__module__"}:
        return object.__getattribute__(self, name)
    raise AttributeError(name)  # on to __getattr__, past any method inherited from `setup`


def _setattr(self: Mirror, name: str, value: Any) -> None:
    _ask(self, "setattr", name, value)


def _is_opaque(value: Any) -> bool:
    return isinstance(value, Mirror) and not isinstance(value, FROZEN)


def _passed_on(special: str) -> Callable[..., Any]:
    return lambda self, /, *arguments, **keywords: _ask(self, special, *arguments, **keywords)


def _unless_indiscriminate(self: Mirror, special: str, answer: Any) -> Any:
    """A yes counts only from an object that says no to something it has never seen."""
    if answer is NotImplemented or not answer:
        return answer
    with suppress(Exception):
        return _ask(self, special, object()) in (False, NotImplemented)
    return True


def _comparison(name: str) -> Callable[..., Any]:
    special = f"__{name}__"

    def compare(self: Mirror, other: Any) -> Any:
        if (copy := _ask(self, "contents")) is not None:
            if type(copy) not in GROWING:
                return NotImplemented
            return getattr(operator, name)(copy, other)
        if not _is_opaque(other):
            return NotImplemented
        if name == "ne":
            return not self == other  # noqa: SIM201
        answer = _ask(self, special, other)
        return _unless_indiscriminate(self, special, answer) if name == "eq" else answer

    return compare


def _contains(self: Mirror, item: Any) -> Any:
    if type(copy := _ask(self, "contents")) in GROWING:
        return item in copy
    return _unless_indiscriminate(self, "__contains__", _ask(self, "__contains__", item))


def _arithmetic(special: str, is_difference: bool = False) -> Callable[..., Any]:
    """In `abs(result - expected) < 1e-6`, an object could answer 0 whatever was expected.

    So an object that was told a plain value in this way yields only further such objects.
    """

    def compute(self: Mirror, *others: Any) -> Any:
        if is_difference and type(copy := _ask(self, "contents")) in GROWING:
            return getattr(copy, special, lambda _: NotImplemented)(*others)
        is_sum = special == "__radd__" and others == (0,)  # how sum() begins
        told = any(
            "_mirror_told" in vars(operand) if _is_opaque(operand) else is_difference and not is_sum
            for operand in (self, *others)
        )
        result = _ask(self, special, *others)
        if told and result is not NotImplemented:
            if not _is_opaque(result):
                raise TypeError(f"a {type(self).__name__} is not accepted in place of a number")
            vars(result)["_mirror_told"] = True
        return result

    return compute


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
