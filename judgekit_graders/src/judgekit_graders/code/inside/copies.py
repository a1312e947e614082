"""The types that cross between the processes as copies, and how each is taken apart and rebuilt."""

import copyreg
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from importlib import import_module
from itertools import chain
from typing import Any

Parts = Callable[[Any], Iterable[Any]]


def _fields(names: str) -> Parts:
    return lambda value: [getattr(value, name) for name in names.split()]


def _text(value: Any) -> list[str]:
    return [str(value)]


def _nothing(value: Any) -> list[Any]:
    return []


_CLOCK = "hour minute second microsecond tzinfo"

# Each is rebuilt by calling its class with these parts. Names, so that none need be imported.
CONSTANTS: dict[str, Parts] = {
    "builtins.complex": _fields("real imag"),
    "builtins.range": _fields("start stop step"),
    "builtins.slice": _fields("start stop step"),
    "builtins.ellipsis": _nothing,
    "builtins.NotImplementedType": _nothing,
    "decimal.Decimal": _text,
    "fractions.Fraction": _fields("numerator denominator"),
    "datetime.date": _fields("year month day"),
    "datetime.time": _fields(_CLOCK),
    "datetime.datetime": _fields(f"year month day {_CLOCK}"),
    "datetime.timedelta": _fields("days seconds microseconds"),
    "datetime.timezone": lambda zone: zone.__getinitargs__(),
    "zoneinfo.ZoneInfo": _fields("key"),
    "pathlib.PosixPath": _text,
    "pathlib.PurePosixPath": _text,
    "uuid.UUID": _text,
}

# Each is made empty from these parts and then filled, and filled again whenever it changes.
CONTAINERS: dict[str, Parts] = {
    "builtins.list": _nothing,
    "builtins.dict": _nothing,
    "builtins.set": _nothing,
    "builtins.bytearray": _nothing,
    "collections.Counter": _nothing,
    "collections.OrderedDict": _nothing,
    "collections.defaultdict": _fields("default_factory"),
    "collections.deque": lambda queue: [(), queue.maxlen],
    "array.array": _fields("typecode"),
    "types.SimpleNamespace": _nothing,
    "numpy.ndarray": lambda array: [array.shape, array.dtype.str],
}
_SINGLETONS = {"builtins.ellipsis": type(...), "builtins.NotImplementedType": type(NotImplemented)}
_MAPPINGS = (dict, Counter, OrderedDict, defaultdict)


def name_of(kind: type) -> str:
    return f"{str(kind.__module__).partition('.')[0]}.{kind.__name__}"


def copied_class(name: str) -> Any:
    """The class of that name, which must be one of those above."""
    if name not in CONSTANTS and name not in CONTAINERS:
        raise ValueError(f"{name} does not cross")
    module, _, attribute = name.partition(".")
    return _SINGLETONS.get(name) or getattr(import_module(module), attribute)


def empty(name: str, parts: list[Any]) -> Any:
    if name == "numpy.ndarray":  # its constructor would accept raw memory as well
        shape, dtype = parts
        return import_module("numpy").zeros(shape, dtype)
    if name not in CONTAINERS:
        raise ValueError(f"{name} is no container")
    return copied_class(name)(*parts)


def contents(container: Any) -> Iterable[Any]:
    """What a container, or an instance of a class from `setup`, holds, as one flat sequence."""
    kind = type(container)
    if kind in (list, set, deque, bytearray) or (name := name_of(kind)) == "array.array":
        return container  # type: ignore[no-any-return]
    if name == "numpy.ndarray":
        return container.ravel().tolist()  # type: ignore[no-any-return]
    pairs = container if kind in _MAPPINGS else attributes(container)
    return chain.from_iterable(pairs.items())


def fill(container: Any, items: list[Any]) -> None:
    kind = type(container)
    if kind in (list, bytearray):
        container[:] = items
    elif kind in (set, deque):
        container.clear()
        (container.update if kind is set else container.extend)(items)
    elif (name := name_of(kind)) == "array.array":
        container[:] = kind(container.typecode, items)
    elif name == "numpy.ndarray":
        container.flat[:] = items
    else:
        pairs = dict(zip(items[::2], items[1::2], strict=True))
        if kind in _MAPPINGS:
            if list(container) != list(pairs):  # otherwise a loop over it can go on
                container.clear()
            for key, value in pairs.items():
                container[key] = value
        else:
            getattr(container, "__dict__", {}).clear()
            set_attributes(container, pairs)


def attributes(instance: Any) -> dict[str, Any]:
    slots = copyreg._slotnames(type(instance))  # type: ignore[attr-defined]
    filled = {name: getattr(instance, name) for name in slots if hasattr(instance, name)}
    return getattr(instance, "__dict__", {}) | filled


def set_attributes(instance: Any, values: dict[str, Any]) -> None:
    for name, value in values.items():
        if not replaces_method(instance, name):
            object.__setattr__(instance, name, value)


def replaces_method(instance: Any, name: str) -> bool:
    """Data may be set on a trusted object, but nothing that would stand in for its code."""
    return name.startswith("__") or callable(getattr(type(instance), name, None))
