"""Stand-ins for objects and classes that stay in the other process."""

from abc import ABCMeta
from collections.abc import Callable, Iterable
from importlib import import_module
from types import FunctionType, GeneratorType
from typing import Any

from .operators import FROZEN, METHODS, Opaque, ask_about, notes

Ask = Callable[..., Any]

FILLED = (list, dict)
"""A subclass of one of these also holds its first contents, for C code such as `json.dumps`."""

_POSES = {"generator": GeneratorType, "function": FunctionType}
_ITERATING = ("send", "throw", "next", "__next__")
_OWN = ("__class__", "__mro_entries__", "__dataclass_fields__")
_CLASS_DATA = ("__members__", "__annotations__", "__slots__", "__match_args__")
_METHOD_TYPES = (FunctionType, classmethod, staticmethod, property)


class Mirror(Opaque):
    """An object of the other process."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__array"):  # numpy would take the answer for an address in memory
            raise AttributeError(name)
        if name == "__signature__":
            return _signature(self)
        found = ask_about(self, "getattr", name)
        if name in _ITERATING and type(found).__name__.endswith(("method", "method-wrapper")):
            return lambda *arguments: ask_about(found, "resume", *arguments)
        return found

    def __deepcopy__(self, memo: object) -> Any:
        return ask_about(self, "deepcopy")

    def __copy__(self) -> Any:
        return ask_about(self, "copy")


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
        if name.startswith(("_abc", "_mirror", "__")):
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
        return cls._mirror_ask("subscript", cls, name)

    def __contains__(cls, member: Any) -> Any:
        return any(member is one for one in cls)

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
    return notes(value).get("_mirror_key") if type(type(value)) is MirrorClass else None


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
    twin = None if twin and issubclass(twin, FROZEN) else twin
    members: dict[str, Any] = {"_mirror_key": key, "_mirror_ask": staticmethod(ask)}
    members |= {"__doc__": doc, "_mirror_twin": twin}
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
        members |= {"__delattr__": lambda self, name: ask_about(self, "delattr", name)}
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
    notes(made)["_mirror_key"] = key
    return made


def is_subclass(kind: Any, wanted: Any) -> bool:
    """`issubclass`, where a stand-in class also counts as its twin."""
    twins = (vars(base).get("_mirror_twin") for base in getattr(kind, "__mro__", ()))
    return issubclass(kind, wanted) or any(twin and issubclass(twin, wanted) for twin in twins)


def is_instance(value: Any, wanted: Any) -> bool:
    """`isinstance`, likewise."""
    is_mirror = type(type(value)) is MirrorClass
    return isinstance(value, wanted) or (is_mirror and is_subclass(type(value), wanted))


def base_among(kind: type, options: Iterable[type]) -> Any:
    return next((option for option in options if issubclass(kind, option)), None)


def is_record(kind: type) -> bool:
    """Whether instances are nothing but their attributes."""
    return type(kind) in (type, ABCMeta) and all(
        base is object or base.__module__ not in ("builtins", "collections")
        for base in kind.__mro__
    )


def _dataclass_fields(names: list[str]) -> dict[str, Any]:
    dataclasses = import_module("dataclasses")
    fields = {name: dataclasses.field() for name in names}
    for name, field in fields.items():
        field.name, field._field_type = name, dataclasses._FIELD
    return fields


def _signature(function: Mirror) -> Any:
    inspect = import_module("inspect")
    parameters, returned = ask_about(function, "signature")
    return inspect.Signature(
        [inspect.Parameter(name, kind, **dict(given)) for name, kind, given in parameters],
        **dict(returned),
    )


def _getattribute(self: Mirror, name: str) -> Any:
    if name in _OWN or name in METHODS or name in ("__copy__", "__deepcopy__", "__getattr__"):
        return object.__getattribute__(self, name)
    raise AttributeError(name)  # on to __getattr__, past any method inherited from `setup`


def _setattr(self: Mirror, name: str, value: Any) -> None:
    ask_about(self, "setattr", name, value)
