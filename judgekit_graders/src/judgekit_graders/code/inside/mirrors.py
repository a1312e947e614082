"""Stand-ins for objects that stay in the other process.

A stand-in passes on what is done to it, except where that would let the other side decide a
comparison with a plain value, which is where tests keep their answers.
"""

import builtins
import operator
from abc import ABCMeta
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import import_module
from types import FunctionType, GeneratorType
from typing import Any

from .comparing import GROWING, kind_of

Ask = Callable[..., Any]

FROZEN = (int, float, str, bytes, tuple, frozenset)
"""A subclass of one of these crosses as its value, which alone decides how it compares."""

FILLED = (list, dict)
"""A subclass of one of these also holds its first contents, for C code such as `json.dumps`."""

_POSES = {"generator": GeneratorType, "function": FunctionType}
_COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]
_DIFFERENCES = ["add", "sub", "truediv", "floordiv", "mod", "xor"]
_BINARY = [*_DIFFERENCES, "mul", "matmul", "pow", "and", "or", "lshift", "rshift"]
_NUMERIC = ["abs", "neg", "pos", "invert", "round", "bool", "int", "float", "complex", "index"]
_PLAIN = ["call", "len", "iter", "next", "reversed", "getitem", "setitem", "delitem", "hash"]
_PLAIN += ["enter", "exit", "aiter", "anext", "aenter", "aexit", "repr", "str", "format", "get"]
_PLAIN += ["set", "delete", "fspath", "bytes", "dir", "missing"]
_ITERATING = ("send", "throw", "next", "__next__")
_OWN = ("__class__", "__mro_entries__", "__dataclass_fields__")
_CLASS_DATA = ("__members__", "__annotations__", "__slots__", "__match_args__")
_METHOD_TYPES = (FunctionType, classmethod, staticmethod, property)


class Mirror:
    """An object of the other process."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__array"):  # numpy would take the answer for an address in memory
            raise AttributeError(name)
        if name == "__signature__":
            return _signature(self)
        found = _ask(self, "getattr", name)
        if name in _ITERATING and type(found).__name__.endswith(("method", "method-wrapper")):
            return lambda *arguments: _ask(found, "resume", *arguments)
        return found

    def __deepcopy__(self, memo: object) -> Any:
        return _ask(self, "deepcopy")

    def __copy__(self) -> Any:
        return _ask(self, "copy")


class MirrorClass(ABCMeta):
    """A class of the other process."""

    def __new__(cls, name: str, bases: Any, members: dict[str, Any], **keywords: Any) -> Any:
        if "_mirror_key" in members:
            return super().__new__(cls, name, bases, members)
        # A class statement extends a stand-in. The subclass is made beside the original.
        cell = members.pop("__classcell__", None)
        base = next(base for base in bases if isinstance(base, MirrorClass))
        parts = name, bases, tuple(members.items()), tuple(keywords.items())
        made = base._mirror_ask("subclass", base, *parts)
        if cell is not None:
            cell.cell_contents = made
        return made

    def __call__(cls, /, *arguments: Any, **keywords: Any) -> Any:
        return cls._mirror_ask("__call__", cls, *arguments, **keywords)

    def __getattr__(cls, name: str) -> Any:
        if name.startswith(("_mirror", "_abc", "__")) and name not in _CLASS_DATA:
            raise AttributeError(name)
        return cls._mirror_ask("getattr", cls, name)

    def __setattr__(cls, name: str, value: Any) -> None:
        if name.startswith(("_abc", "__")):
            super().__setattr__(name, value)
            return
        # A patch takes the original from this class's dictionary, and puts it back when it ends.
        if isinstance(method := vars(cls).get(name), Inherited) and method.original is None:
            method.original = cls._mirror_ask("member", cls, name)
        cls._mirror_ask("setattr", cls, name, value.original if type(value) is Inherited else value)

    def __delattr__(cls, name: str) -> None:
        cls._mirror_ask("delattr", cls, name)

    # An enumeration's class is a collection.
    def __iter__(cls) -> Any:
        return cls._mirror_ask("__iter__", cls)

    def __len__(cls) -> Any:
        return cls._mirror_ask("__len__", cls)

    def __getitem__(cls, name: str) -> Any:
        return cls._mirror_ask("__getitem__", cls, name)

    def __bool__(cls) -> bool:
        return True


class Inherited:
    """A method in a stand-in class, where `super()` and `dir()` look for it."""

    original: Any = None

    def __set_name__(self, owner: Any, name: str) -> None:
        self._owner, self._name = owner, name

    def __get__(self, instance: Any, kind: Any = None) -> Any:
        if instance is None:
            return self._owner._mirror_ask("getattr", kind, self._name)
        return self._owner._mirror_ask("inherited", self._owner, self._name, instance)


def key_of(value: Any) -> int | None:
    """The other side's number for a stand-in. None for anything else."""
    if type(value) is MirrorClass:
        return vars(value).get("_mirror_key")
    return _notes(value).get("_mirror_key") if type(type(value)) is MirrorClass else None


def describe(kind: type) -> dict[str, Any]:
    """What `mirror_class` needs to know about a class."""
    members = {name: v for base in reversed(kind.__mro__) for name, v in vars(base).items()}
    is_dataclass = "__dataclass_fields__" in members
    return {
        "name": kind.__name__,
        "doc": kind.__doc__ if isinstance(kind.__doc__, str) else None,
        "operators": [name for name in METHODS if members.get(name) is not None],
        "methods": [name for name, v in vars(kind).items() if isinstance(v, _METHOD_TYPES)],
        "fields": [f.name for f in import_module("dataclasses").fields(kind)]
        if is_dataclass
        else None,
    }


def mirror_class(
    ask: Ask,
    key: int,
    bases: list[type],
    twin: type | None,
    *,
    name: str,
    doc: str | None,
    operators: list[str],
    methods: list[str],
    fields: list[str] | None,
) -> type:
    """A class with the original's name, ancestry and operators, and none of its code.

    `twin` is this process's copy of the class, if it has one, for the sake of `isinstance`.
    """
    members: dict[str, Any] = {"_mirror_key": key, "_mirror_ask": staticmethod(ask)}
    members["__doc__"] = doc
    bases = [base for base in bases if base is not object]
    if any(issubclass(base, (*FROZEN, BaseException)) for base in bases):
        members |= {special: METHODS[special] for special in ("__repr__", "__str__")}
    else:
        plain = [
            m for m in methods if m == "__init__" or not m.startswith(("__", "_mirror", "_abc"))
        ]
        members |= {method: Inherited() for method in plain}
        members |= {special: METHODS[special] for special in operators}
        if fields is not None:
            members["__dataclass_fields__"] = _dataclass_fields(fields)
        members |= {"__getattribute__": _getattribute, "__setattr__": _setattr}
        members |= {"__delattr__": lambda self, name: _ask(self, "delattr", name)}
        twin = None if twin and issubclass(twin, FROZEN) else twin
        posing = twin or _POSES.get(name) or (set if set in bases else None)
        members["__class__"] = posing or property(type)
        bases = [b for b in bases if isinstance(b, MirrorClass) or is_record(b) or b in FILLED]
    if not any(isinstance(base, MirrorClass) for base in bases):
        bases.append(Mirror)
    made: MirrorClass = MirrorClass(name, tuple(bases), members)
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
        made = (base_among(kind, FILLED) or object).__new__(kind)
    _notes(made)["_mirror_key"] = key
    return made


def base_among(kind: type, options: Iterable[type]) -> Any:
    return next((option for option in options if issubclass(kind, option)), None)


def is_record(kind: type) -> bool:
    """Whether instances are nothing but their attributes."""
    return type(kind) in (type, ABCMeta) and all(
        base is object or base.__module__ not in ("builtins", "collections")
        for base in kind.__mro__
    )


def _notes(stand_in: Any) -> dict[str, Any]:
    """Its own attributes. `vars` would give the original's."""
    return object.__getattribute__(stand_in, "__dict__")  # type: ignore[no-any-return]


def _dataclass_fields(names: list[str]) -> dict[str, Any]:
    dataclasses = import_module("dataclasses")
    fields = {name: dataclasses.field() for name in names}
    for name, field in fields.items():
        field.name, field._field_type = name, dataclasses._FIELD
    return fields


def _signature(function: Mirror) -> Any:
    inspect = import_module("inspect")
    parameters, returned = _ask(function, "signature")
    return inspect.Signature(
        [inspect.Parameter(name, kind, **dict(given)) for name, kind, given in parameters],
        **dict(returned),
    )


def _ask(target: Any, operation: str, /, *arguments: Any, **keywords: Any) -> Any:
    return type(target)._mirror_ask(operation, target, *arguments, **keywords)


def _getattribute(self: Mirror, name: str) -> Any:
    if name in _OWN or name in METHODS or name in ("__copy__", "__deepcopy__", "__getattr__"):
        return object.__getattribute__(self, name)
    raise AttributeError(name)  # on to __getattr__, past any method inherited from `setup`


def _setattr(self: Mirror, name: str, value: Any) -> None:
    _ask(self, "setattr", name, value)


def _is_opaque(value: Any) -> bool:
    return issubclass(type(value), Mirror) and not issubclass(type(value), FROZEN)


def _passed_on(special: str) -> Callable[..., Any]:
    return lambda self, /, *arguments, **keywords: _ask(self, special, *arguments, **keywords)


def _unless_indiscriminate(self: Mirror, special: str, answer: Any) -> Any:
    """A yes counts only from an object that says no to something it has never seen."""
    if answer is NotImplemented or not answer:
        return answer
    with suppress(Exception):
        return _ask(self, special, object()) in (False, NotImplemented)
    return True


def _plain(self: Mirror, kind: int | None) -> Any:
    """The plain value that the object stands for, or None."""
    if "_mirror_told" in _notes(self):
        return _notes(self)["_mirror_told"]
    value = None if kind is None else _ask(self, "plain", kind)
    return None if isinstance(value, Mirror) or kind_of(value) != kind else value


def _comparison(name: str) -> Callable[..., Any]:
    special = f"__{name}__"

    def compare(self: Mirror, other: Any) -> Any:
        if (copy := _ask(self, "contents")) is not None:
            if type(copy) not in GROWING:
                return NotImplemented
            return getattr(operator, name)(copy, other)
        if not _is_opaque(other):
            plain = _plain(self, kind_of(other))
            return NotImplemented if plain is None else getattr(operator, name)(plain, other)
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

    So once an object has been told a plain value in this way, the number that the result stands
    for is worked out on this side, from the plain value that the object named beforehand.
    """

    def compute(self: Mirror, *others: Any) -> Any:
        if is_difference and type(copy := _ask(self, "contents")) in GROWING:
            return getattr(copy, special, lambda _: NotImplemented)(*others)
        is_sum = special == "__radd__" and others == (0,)  # how sum() begins
        operands = (self, *others)
        if not any(
            "_mirror_told" in _notes(one) if _is_opaque(one) else is_difference and not is_sum
            for one in operands
        ):
            return _ask(self, special, *others)
        plain = [_plain(one, kind_of(0)) if _is_opaque(one) else one for one in operands]
        result, number = _ask(self, special, *others), None
        with suppress(Exception):
            number = None if plain[0] is None else _calculate(special, *plain)
        if _is_opaque(result):
            _notes(result)["_mirror_told"] = number
        elif result is not NotImplemented:
            if number is None:
                raise TypeError(f"a {type(self).__name__} is not accepted in place of a number")
            return number
        return result

    return compute


def _calculate(special: str, first: Any, *rest: Any) -> Any:
    name = special.strip("_")
    if name in ("bool", "int", "float", "complex", "round"):
        return getattr(builtins, name)(first, *rest)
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
