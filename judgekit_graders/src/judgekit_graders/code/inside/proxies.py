"""Proxies for objects and classes that stay in the other process."""

from abc import ABCMeta
from collections.abc import Callable, Iterable
from importlib import import_module
from types import FunctionType, GeneratorType
from typing import Any

from .operators import IMMUTABLE, METHODS, ProxyBase, forward, own_attributes

Ask = Callable[..., Any]

FILLED = (list, dict)
"""A subclass of one of these also holds its first contents, for C code such as `json.dumps`."""

_REPORTED_CLASSES = {"generator": GeneratorType, "function": FunctionType}
_ITERATING = ("send", "throw", "next", "__next__")
_OWN = ("__class__", "__mro_entries__", "__dataclass_fields__")
_CLASS_DATA = ("__members__", "__annotations__", "__slots__", "__match_args__")
_METHOD_TYPES = (FunctionType, classmethod, staticmethod, property)


class Proxy(ProxyBase):
    """An object of the other process."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__array"):  # numpy would take the answer for an address in memory
            raise AttributeError(name)
        if name == "__signature__":
            return _signature(self)
        found = forward(self, "getattr", name)
        if name in _ITERATING and type(found).__name__.endswith(("method", "method-wrapper")):
            return lambda *arguments: forward(found, "resume", *arguments)
        return found

    def __deepcopy__(self, memo: object) -> Any:
        return forward(self, "deepcopy")

    def __copy__(self) -> Any:
        return forward(self, "copy")


class ProxyClass(ABCMeta):
    """A class of the other process."""

    def __new__(cls, name: str, bases: Any, members: dict[str, Any], **keywords: Any) -> Any:
        if "_proxy_key" in members:
            return super().__new__(cls, name, bases, members)
        # A class statement extends a proxy. The subclass is made beside the original.
        cell = members.pop("__classcell__", None)
        base = next(base for base in bases if isinstance(base, ProxyClass))
        parts = name, bases, tuple(members.items()), tuple(keywords.items())
        made = base._proxy_ask("subclass", base, *parts)
        if cell is not None:
            cell.cell_contents = made
        return made

    def __call__(cls, /, *arguments: Any, **keywords: Any) -> Any:
        return cls._proxy_ask("__call__", cls, *arguments, **keywords)

    def __getattr__(cls, name: str) -> Any:
        if name.startswith(("_proxy", "_abc", "__")) and name not in _CLASS_DATA:
            raise AttributeError(name)
        return cls._proxy_ask("getattr", cls, name)

    def __setattr__(cls, name: str, value: Any) -> None:
        if name.startswith(("_abc", "_proxy", "__")):
            super().__setattr__(name, value)
            return
        # A patch takes the original from this class's dictionary, and puts it back when it ends.
        if isinstance(method := vars(cls).get(name), Inherited) and method.original is None:
            method.original = cls._proxy_ask("member", cls, name)
        cls._proxy_ask("setattr", cls, name, value.original if type(value) is Inherited else value)

    def __delattr__(cls, name: str) -> None:
        cls._proxy_ask("delattr", cls, name)

    # An enumeration's class is a collection.
    def __iter__(cls) -> Any:
        return cls._proxy_ask("__iter__", cls)

    def __len__(cls) -> Any:
        return cls._proxy_ask("__len__", cls)

    def __getitem__(cls, name: str) -> Any:
        return cls._proxy_ask("subscript", cls, name)

    def __contains__(cls, member: Any) -> Any:
        return any(member is one for one in cls)

    def __bool__(cls) -> bool:
        return True


class Inherited:
    """A method in a proxy class, where `super()` and `dir()` look for it."""

    original: Any = None

    def __set_name__(self, owner: Any, name: str) -> None:
        self._owner, self._name = owner, name

    def __get__(self, instance: Any, kind: Any = None) -> Any:
        if instance is None:
            return self._owner._proxy_ask("getattr", kind, self._name)
        return self._owner._proxy_ask("inherited", self._owner, self._name, instance)


def key_of(value: Any) -> int | None:
    """The other side's number for a proxy. None for anything else."""
    if type(value) is ProxyClass:
        return vars(value).get("_proxy_key")
    return own_attributes(value).get("_proxy_key") if type(type(value)) is ProxyClass else None


def describe(kind: type) -> dict[str, Any]:
    """What `proxy_class` needs to know about a class."""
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


def proxy_class(
    ask: Ask,
    key: int,
    bases: list[type],
    local: type | None,
    *,
    name: str,
    doc: str | None,
    operators: list[str],
    methods: list[str],
    fields: list[str] | None,
) -> type:
    """A class with the original's name, ancestry and operators, and none of its code.

    `local` is this process's copy of the class, if it has one, for the sake of `isinstance`.
    """
    local = None if local and issubclass(local, IMMUTABLE) else local
    members: dict[str, Any] = {"_proxy_key": key, "_proxy_ask": staticmethod(ask)}
    members |= {"__doc__": doc, "_proxy_local": local}
    bases = [base for base in bases if base is not object]
    if any(issubclass(base, (*IMMUTABLE, BaseException)) for base in bases):
        members |= {special: METHODS[special] for special in ("__repr__", "__str__")}
    else:
        plain = [
            m for m in methods if m == "__init__" or not m.startswith(("__", "_proxy", "_abc"))
        ]
        members |= {method: Inherited() for method in plain}
        members |= {special: METHODS[special] for special in operators}
        if fields is not None:
            members["__dataclass_fields__"] = _dataclass_fields(fields)
        members |= {"__getattribute__": _getattribute, "__setattr__": _setattr}
        members |= {"__delattr__": lambda self, name: forward(self, "delattr", name)}
        reported = local or _REPORTED_CLASSES.get(name) or (set if set in bases else None)
        members["__class__"] = reported or property(type)
        bases = [b for b in bases if isinstance(b, ProxyClass) or is_record(b) or b in FILLED]
    if not any(isinstance(base, ProxyClass) for base in bases):
        bases.append(Proxy)
    made: ProxyClass = ProxyClass(name, tuple(bases), members)
    made.__abstractmethods__ = frozenset()
    return made


def proxy(kind: Any, key: int, value: Any) -> Any:
    """A proxy of a proxy class. `value` is a frozen one's value, or an exception's `args`."""
    made: Any
    if issubclass(kind, BaseException):
        native = next(base for base in kind.__mro__ if base.__module__ == "builtins")
        made = native.__new__(kind, *value)
        made.args = value
    elif frozen := base_among(kind, IMMUTABLE):
        made = frozen.__new__(kind, value)
    else:
        made = (base_among(kind, FILLED) or object).__new__(kind)
    own_attributes(made)["_proxy_key"] = key
    return made


def is_subclass(kind: Any, wanted: Any) -> bool:
    """`issubclass`, where a proxy class also counts as the local class of that name."""
    local_classes = (vars(base).get("_proxy_local") for base in getattr(kind, "__mro__", ()))
    return issubclass(kind, wanted) or any(
        local and issubclass(local, wanted) for local in local_classes
    )


def is_instance(value: Any, wanted: Any) -> bool:
    """`isinstance`, likewise."""
    is_proxy = type(type(value)) is ProxyClass
    return isinstance(value, wanted) or (is_proxy and is_subclass(type(value), wanted))


def base_among(kind: type, options: Iterable[type]) -> Any:
    return next((option for option in options if issubclass(kind, option)), None)


def container_base(kind: type) -> list[type]:
    """list, dict or set, if the class extends one."""
    return [base for base in (list, dict, set) if issubclass(kind, base)]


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


def _signature(function: Proxy) -> Any:
    inspect = import_module("inspect")
    parameters, returned = forward(function, "signature")
    return inspect.Signature(
        [inspect.Parameter(name, kind, **dict(given)) for name, kind, given in parameters],
        **dict(returned),
    )


def _getattribute(self: Proxy, name: str) -> Any:
    if name in _OWN or name in METHODS or name in ("__copy__", "__deepcopy__", "__getattr__"):
        return object.__getattribute__(self, name)
    raise AttributeError(name)  # on to __getattr__, past any method inherited from `setup`


def _setattr(self: Proxy, name: str, value: Any) -> None:
    forward(self, "setattr", name, value)
