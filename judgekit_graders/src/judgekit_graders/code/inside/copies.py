"""The types that cross between the processes as copies, and how each is taken apart and rebuilt."""

import copyreg
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from itertools import chain
from typing import Any

from . import tables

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
    "numpy.dtype": lambda dtype: [tuple(dtype.descr) if dtype.names else dtype.str],
    "pandas.Timestamp": lambda time: [time.to_datetime64(), time.tzinfo],
    "pandas.Timedelta": lambda span: [span.to_timedelta64()],
    "pandas.Period": lambda period: [str(period), period.freqstr],
    "pandas.Interval": _fields("left right closed"),
    "pandas.Index": tables.index_parts,
    "pandas.NaTType": _nothing,
    "pandas.NAType": _nothing,
    "numpy.generic": lambda scalar: [scalar.item(), scalar.dtype],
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
    "numpy.ndarray": lambda array: [array.shape, array.dtype],
    "pandas.Series": _nothing,
    "pandas.DataFrame": _nothing,
}
_BUILDERS: dict[str, Callable[..., Any]] = {
    # The constructor of an array would accept raw memory as well.
    "numpy.ndarray": lambda shape, dtype: import_module("numpy").zeros(shape, dtype),
    "numpy.dtype": lambda form: import_module("numpy").dtype(
        form if type(form) is str else [*form]
    ),
    "numpy.generic": lambda value, dtype: import_module("numpy").array(value, dtype)[()],
    "pandas.Index": tables.index_from,
    "pandas.NaTType": lambda: import_module("pandas").NaT,
    "pandas.NAType": lambda: import_module("pandas").NA,
    "pandas.Timestamp": lambda time, zone: (
        import_module("pandas").Timestamp(time, tz="UTC").tz_convert(zone)
        if zone
        else import_module("pandas").Timestamp(time)
    ),
}
_FAMILIES = ("numpy.dtype", "numpy.generic", "pandas.Index")  # their subclasses cross too
_SINGLETONS = {"builtins.ellipsis": type(...), "builtins.NotImplementedType": type(NotImplemented)}
_MAPPINGS = (dict, Counter, OrderedDict, defaultdict)


def name_of(kind: type) -> str:
    return f"{str(kind.__module__).partition('.')[0]}.{kind.__name__}"


def copied_as(kind: type) -> str:
    """The name under which the tables above would list an instance of the class."""
    if (name := name_of(kind)).startswith(("numpy.", "pandas.")):
        return next((base for base in map(name_of, kind.__mro__) if base in _FAMILIES), name)
    return name


def is_copied(kind: type) -> bool:
    name = name_of(kind)
    return (name in CONSTANTS or name in CONTAINERS) and "_proxy_key" not in vars(kind)


@cache  # tests may patch the class later
def copied_class(name: str) -> Any:
    """The class of that name, which must be one of those above."""
    if name not in CONSTANTS and name not in CONTAINERS:
        raise ValueError(f"{name} does not cross")
    module, _, attribute = name.partition(".")
    return _SINGLETONS.get(name) or getattr(import_module(module), attribute)


def build(name: str, parts: list[Any]) -> Any:
    """A constant, or an empty container."""
    return (_BUILDERS.get(name) or copied_class(name))(*parts)


def contents(container: Any) -> Iterable[Any]:
    """What a container, or an instance of a class from `setup`, holds, as one flat sequence."""
    kind = type(container)
    if kind in (list, set, deque, bytearray) or (name := name_of(kind)) == "array.array":
        return container  # type: ignore[no-any-return]
    if name == "numpy.ndarray":
        return container.ravel().tolist()  # type: ignore[no-any-return]
    if name.startswith("pandas."):
        return tables.contents(container)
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
        if container.dtype.kind in "OV":  # an element may itself be a sequence
            places = import_module("numpy").ndindex(container.shape)
            for place, item in zip(places, items, strict=True):
                container[place] = item
        else:
            container.flat[:] = items
    elif name.startswith("pandas."):
        tables.fill(container, items)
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
