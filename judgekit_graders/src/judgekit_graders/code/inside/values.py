"""Python values as JSON and back, keeping what two processes share in step.

Constants are copied. Containers are copied and numbered, and each message carries the new contents
of those that changed, for as long as both sides hold them. Everything else stays where it is, and
the other side gets a proxy. Decoding calls no constructor outside a fixed list.
"""

import builtins
import marshal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from types import TracebackType
from typing import Any

from . import copies, proxies, snapshots
from .operators import IMMUTABLE
from .prompt import MODULE

_ATOMS = frozenset({type(None), bool, float, str})
_BIG = 2**64
_SIZED, _LONG = (str, bytes, tuple, frozenset), 1000
_KEPT_FOR = 8  # messages, for a large container that may well be passed again
_SEQUENCES = {"tuple": tuple, "frozenset": frozenset}
_RUNNERS = ("unittest", "_pytest", "pytest")  # their exceptions would skip or end the tests


class Values:
    """One side's record of what has crossed."""

    def __init__(
        self,
        ask: proxies.Ask,
        classes: Mapping[str, type],
        keys: Iterator[int],
        awaited: Callable[[Any], Any],
    ) -> None:
        self.is_concurrent = False
        self.on_export: Callable[[Any], Any] = lambda value: None
        self.on_class: Callable[[str, Any], Any] = lambda name, kind: None
        self._ask, self._awaited = ask, awaited
        self._classes = classes  # from `setup`, and so on both sides
        self._fresh = keys
        self._keys: dict[int, int] = {}  # by id(), for containers and exported objects
        self._containers: dict[int, Any] = {}
        self._snapshots: dict[int, Any] = {}
        self._encodings: dict[int, bytes] = {}  # of containers whose contents are made on demand
        self._received = self._unpacking = 0
        self._may_refer = False
        self._long_sent: dict[int, tuple[int, Any]] = {}  # by id()
        self._long_received: dict[int, Any] = {}
        self._dropped: list[int] = []
        self._errors: dict[int, tuple[int, BaseException]] = {}  # copies, by id()
        self._last_named: dict[int, int] = {}
        self._new: list[Any] = []
        self._new_classes: list[Any] = []
        self._unsent: list[int] = []
        self._exported: dict[int, Any] = {}
        self._proxies: dict[int, Any] = {}

    def is_exported(self, value: Any) -> bool:
        return self._keys.get(id(value)) in self._exported

    def pack(self, values: Iterable[Any]) -> list[Any]:
        # Filling a set can ask the other side for a hash, while containers are still half done.
        self._unsent = [] if self._unpacking else list(self._containers)
        self._may_refer = True  # not within containers, which are decoded in another order
        encoded = self._encode_all(values)
        self._may_refer = False
        changed = []
        for key in self._unsent:  # it grows, so that a long linked list needs no recursion
            if (state := self._state_if_changed(key)) is not None:
                changed.append([key, state])
        new, self._new = self._new, []
        classes, self._new_classes = self._new_classes, []
        # Two references are this table's and the argument's: nobody here can see it any more.
        dropped = []
        for key in self._unsent:
            if sys.getrefcount(self._containers[key]) <= 2 and not self._is_kept(key):
                dropped.append(key)
                self._forget(key)
        return [classes, new, changed, dropped, encoded]

    def unpack(self, message: list[Any]) -> list[Any]:
        self._received += 1
        self._unpacking += 1
        try:
            return self._unpack(*message)
        finally:
            self._unpacking -= 1

    def _unpack(
        self, classes: Any, new: Any, changed: Any, dropped: Any, encoded: Any
    ) -> list[Any]:
        for description in classes:  # ahead of the values, which are not decoded in order
            self._add_class(*description)
        for key, kind, parts in new:
            if parts is None:
                made: Any = object.__new__(self._classes[kind])
            elif kind in copies.CONTAINERS:
                made = copies.build(kind, self._decode_all(parts))
            else:
                raise ValueError(f"{kind} is no container")
            self._containers[key], self._keys[id(made)] = made, key
        # Sets and dicts last: what they hash must be filled first.
        changed.sort(key=lambda change: isinstance(self._containers[change[0]], set | dict))
        for key, state in changed:
            copies.fill(self._containers[key], self._decode_all(state))
        values = self._decode_all(encoded)
        self._dropped += dropped
        while self._dropped and self._unpacking == 1:  # an outer message may still need them
            self._forget(self._dropped.pop())
        for key, _ in changed:
            if key in self._containers:
                self._remember(key)
        return values

    def _state_if_changed(self, key: int) -> list[Any] | None:
        container, before = self._containers[key], self._encodings.get(key)
        snapshot = self._snapshots.get(key)
        if snapshot is not None and snapshots.matches(container, snapshot, self.is_concurrent):
            return None
        self._remember(key)
        if before is not None and before == self._encodings[key]:
            return None
        return self._encode_all(copies.contents(container))

    def _remember(self, key: int) -> None:
        container = self._containers[key]
        if copies.name_of(type(container)).startswith(("pandas.", "array.")):
            # Never loaded. Unlike ==, it tells 1 from True.
            self._encodings[key] = marshal.dumps(self._encode_all(copies.contents(container)), 2)
        else:
            self._snapshots[key] = snapshots.take(container)

    def _is_kept(self, key: int) -> bool:
        """With threads, a message about a dropped container could already be on its way."""
        is_recent = self._received - self._last_named.get(key, -_KEPT_FOR) < _KEPT_FOR
        return self.is_concurrent or (
            is_recent and snapshots.is_large(self._snapshots.get(key, ()))
        )

    def _forget(self, key: int) -> None:
        del self._keys[id(self._containers.pop(key))]
        for table in (self._snapshots, self._encodings, self._last_named):
            table.pop(key, None)

    def _encode_all(self, values: Iterable[Any]) -> list[Any]:
        items = list(values)
        if len(items) < 8:
            return [self._encode(item) for item in items]
        kinds = set(map(type, items))
        if kinds <= _ATOMS or (kinds == {int} and min(items) > -_BIG and max(items) < _BIG):
            return items
        return [item if type(item) in _ATOMS else self._encode(item) for item in items]

    def _encode(self, value: Any) -> Any:
        """A long constant is sent once, and then referred to for as long as it is recent."""
        if not (self._may_refer and type(value) in _SIZED and len(value) >= _LONG):
            return self._encode_anew(value)
        if id(value) in self._long_sent:
            return ["again", self._long_sent[id(value)][0]]
        encoded, key = self._encode_anew(value), next(self._fresh)
        _put_recent(self._long_sent, id(value), (key, value), _KEPT_FOR)
        return ["long", key, encoded]

    def _encode_anew(self, value: Any) -> Any:
        kind = type(value)
        if kind is int:
            return value if -_BIG < value < _BIG else ["int", hex(value)]
        if kind in _ATOMS:
            return value
        if kind is tuple or kind is frozenset:
            return [kind.__name__, *self._encode_all(value)]
        if kind is TracebackType:  # as given to __exit__
            return None
        if kind is bytes:
            return ["bytes", value.hex()]
        if (key := self._keys.get(id(value))) in self._containers:
            return ["container", key]
        if (key := proxies.key_of(value)) is not None:
            return ["yours", key]
        if isinstance(value, type):
            return self._encode_class(value)
        name, shared = copies.copied_as(kind), self._is_shared(kind)
        if name in copies.CONSTANTS:
            return ["constant", name, *self._encode_all(copies.CONSTANTS[name](value))]
        if name in copies.CONTAINERS:
            return self._share(value, name, self._encode_all(copies.CONTAINERS[name](value)))
        if shared and isinstance(value, Enum):
            return ["member", kind.__name__, self._encode(value.value)]
        if shared and proxies.is_record(kind):
            return self._share(value, kind.__name__, None)
        return self._encode_object(value)

    def _is_shared(self, kind: type) -> bool:
        """By name: a candidate that repeats a class of `setup` still means that class."""
        return kind.__module__ == MODULE and kind.__name__ in self._classes

    def _share(self, container: Any, kind: str, parts: list[Any] | None) -> list[Any]:
        key = self._keys[id(container)] = next(self._fresh)
        self._containers[key] = container
        self._unsent.append(key)
        self._new.append([key, kind, parts])
        return ["container", key]

    def _export(self, value: Any) -> int:
        if id(value) not in self._keys:
            key = self._keys[id(value)] = next(self._fresh)
            self._exported[key] = value
            self.on_export(value)
        return self._keys[id(value)]

    def _encode_class(self, kind: type) -> list[Any]:
        if self._is_shared(kind):
            return ["shared", kind.__name__]
        if getattr(builtins, kind.__name__, None) is kind:
            return ["builtin", kind.__name__]
        if copies.is_copied(kind):
            return ["copied", copies.name_of(kind)]
        if copies.copied_as(kind) == "numpy.generic":  # as in dtype=np.float32
            return ["scalar type", self._encode(sys.modules["numpy"].dtype(kind))]
        if not self.is_exported(kind):
            bases = [*kind.__bases__, *proxies.container_base(kind)]
            parts = self._encode_all(dict.fromkeys(bases)), proxies.describe(kind)
            self._new_classes.append([self._export(kind), kind.__module__, *parts])
        return ["mine", self._export(kind)]

    def _encode_object(self, value: Any) -> list[Any]:
        kind = type(value)
        if id(value) in self._errors:
            return ["yours", self._errors[id(value)][0]]
        if isinstance(value, BaseException):
            state = tuple(vars(value).items())
            context = None if value.__suppress_context__ else value.__context__
            reduced = value.__reduce__()[1] if kind.__module__ == "builtins" else value.args
            parts = self._encode_all([kind, value.args, reduced, state, value.__cause__, context])
            return ["error", self._export(value), *parts]
        if hasattr(kind, "__await__"):
            return ["awaitable", self._export(value), self._encode_class(kind)]
        plain = None
        if base := proxies.base_among(kind, IMMUTABLE):
            plain = frozenset(value) if base is frozenset else base.__getnewargs__(value)[0]
        elif issubclass(kind, proxies.FILLED) and not self.is_exported(value):
            plain = tuple(dict.items(value) if issubclass(kind, dict) else list.__iter__(value))
        return ["object", self._export(value), self._encode_class(kind), self._encode(plain)]

    def _decode_all(self, encoded: list[Any]) -> list[Any]:
        if set(map(type, encoded)).isdisjoint((list, dict)):
            return list(encoded)
        return [self._decode(item) if type(item) in (list, dict) else item for item in encoded]

    def _decode(self, encoded: Any) -> Any:
        match encoded:
            case ["container", key]:
                self._last_named[key] = self._received
                return self._containers[key]
            case ["tuple" | "frozenset" as kind, *items]:
                return _SEQUENCES[kind](self._decode_all(items))
            case ["long", key, value]:
                [value] = self._decode_all([value])
                _put_recent(self._long_received, key, value, 2 * _KEPT_FOR)
                return value
            case ["again", key]:
                return self._long_received[key]
            case ["int", digits]:
                return int(digits, 16)
            case ["bytes", digits]:
                return bytes.fromhex(digits)
            case ["yours", key]:
                return self._exported[key]
            case ["mine", key]:
                return self._proxies[key]
            case ["constant", name, *parts] if name in copies.CONSTANTS:
                return copies.build(name, self._decode_all(parts))
            case ["shared", name]:
                return self._classes[name]
            case ["member", name, value] if issubclass(self._classes[name], Enum):
                return self._classes[name](*self._decode_all([value]))
            case ["builtin", name] if isinstance(getattr(builtins, name), type) and name[0] != "_":
                return getattr(builtins, name)
            case ["copied", name]:
                return copies.copied_class(name)
            case ["scalar type", dtype]:
                return copies.build("numpy.dtype", [self._decode(dtype)]).type
            case ["object", key, *parts]:
                return self._object(key, *self._decode_all(parts))
            case ["error", key, *parts]:
                return self._error(key, *self._decode_all(parts))
            case ["awaitable", key, kind]:
                return self._awaited(self._object(key, self._decode(kind), None))
        raise ValueError("unknown kind of value")

    def _add_class(self, key: int, module: str, bases: Any, shape: dict[str, Any]) -> None:
        made = local = _library_class(module, shape["name"])
        if not (local and issubclass(local, Exception)):
            made = proxies.proxy_class(self._ask, key, self._decode_all(bases), local, **shape)
        if module == "__main__":
            self.on_class(shape["name"], made)
        self._proxies[key] = made

    def _object(self, key: int, kind: Any, plain: Any) -> Any:
        if key not in self._proxies:
            if not isinstance(kind, proxies.ProxyClass):
                if self._is_shared(kind) and (base := proxies.base_among(kind, IMMUTABLE)):
                    return base.__new__(kind, plain)
                bases = proxies.container_base(kind)
                kind = proxies.proxy_class(self._ask, -1, bases, kind, **proxies.describe(kind))
            self._proxies[key] = proxies.proxy(kind, key, plain)
        if plain is not None and (base := proxies.base_among(kind, proxies.FILLED)):
            base.__init__(self._proxies[key], plain)
        return self._proxies[key]

    def _error(self, key: int, kind: Any, args: Any, reduced: Any, state: Any, *chain: Any) -> Any:
        if not issubclass(kind, BaseException):
            raise TypeError("not an exception")
        if isinstance(kind, proxies.ProxyClass):
            error = self._object(key, kind, args)
        else:
            error = kind.__new__(kind, *args)
            if kind.__module__ == "builtins":
                with suppress(TypeError):  # for `errno`, `value` and the like
                    error = kind(*reduced)
            error.args = args
            copies.set_attributes(error, dict(state))
            self._errors[id(error)] = key, error
        error.__cause__, error.__context__ = chain
        return error


def _put_recent(table: dict[int, Any], key: int, value: Any, size: int) -> None:
    table[key] = value
    if len(table) > size:
        del table[next(iter(table))]


def _library_class(module: str, name: str) -> type | None:
    """A class that this side has imported too, such as json.JSONDecodeError."""
    if module.partition(".")[0] in (*_RUNNERS, MODULE, "__main__", "builtins", "inside"):
        return None
    if module not in sys.modules:
        return None
    found = vars(sys.modules[module]).get(name)
    if isinstance(found, type) and found.__module__ == module:
        return found
    return None
