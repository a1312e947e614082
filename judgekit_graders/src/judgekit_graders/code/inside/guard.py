"""The tests' end of the link, which limits what the candidate can do with their objects."""

import io
import re
from collections.abc import Callable, Iterator
from itertools import count
from types import FunctionType, SimpleNamespace
from typing import Any, NoReturn

from .copies import replaces_method
from .link import Link
from .operators import IMMUTABLE
from .prompt import MODULE
from .proxies import ProxyClass
from .state import Watcher

_OPEN_MODULES = ("re", "random", "queue", "_queue", "_thread", "tempfile")
_USED_BY_OPERATORS = (
    "builtins",
    "functools",
    "itertools",
    "operator",
    "_operator",
    "_collections",
    "unittest.mock",
)
_NUMPY_FUNCTIONS = ("ufunc", "_ArrayFunctionDispatcher")
_OPEN_CLASSES = ("Event", "Semaphore", "BoundedSemaphore", "Condition", "Barrier")
_PLAIN = (type(None), bool, int, float, str, bytes, tuple, list, dict, set)
_READABLE = ("__name__", "__qualname__", "__doc__", "__module__", "__annotations__")
_NAMED_TUPLE = ("_asdict", "_fields", "_replace")
_DECORATED_CLASS = re.compile(r"@(?!dataclass|total_ordering)\w+(?:\(.*\))?\s+class (\w+)")
_TOO_SHORT = "the object has fewer items than its length"
_BATCH, _SECONDS_A_BATCH = 1000, 0.5


class TesterLink(Link):
    """Lets the candidate use what the tests handed it, and reach nothing else through that."""

    def __init__(
        self,
        descriptor: int,
        classes: dict[str, type],
        tests: str,
        conclude: Callable[[bool | None, str], NoReturn],
        allow_seconds: Callable[[float], None],
    ) -> None:
        super().__init__(descriptor, classes, count(2, 2))
        self._conclude, self._allow_seconds = conclude, allow_seconds
        self._watcher = Watcher(tests)
        self._decorated = _DECORATED_CLASS.findall(tests)
        self._requests = count(1)
        self._callables: dict[str, Any] = {}
        self._plain_values: dict[tuple[int, int], Any] = {}
        self._lengths: dict[int, int] = {}  # by id(), until the tests next act on the candidate
        self.values.on_export = self._note
        self.has_exited = False

    def find(self, name: str) -> Any:
        """A global of the candidate's. Data is looked up afresh each time, as it may be rebound."""
        found = self._callables.get(name) or self.ask("name", name)
        if found and callable(found[0]):
            self._callables[name] = found
            if type(found[0]) is ProxyClass and name[0].isupper():
                found[0]._proxy_named = True
        return found

    def ask(self, operation: str, /, *arguments: Any, **keywords: Any) -> Any:
        if not next(self._requests) % _BATCH:
            self._allow_seconds(_SECONDS_A_BATCH)
        # Only what the tests offer unprompted counts: the candidate can choose what it asks for.
        self._thread.is_offering = operation == "__call__" and not self._depth()
        try:
            if operation == "plain":
                return self._plain_value(*arguments)
            if operation != "contents" and not self._depth():
                self._plain_values.clear()
            if operation in ("__len__", "__iter__", "__getitem__"):
                return self._read_sequence(operation, *arguments)
            self._lengths.clear()
            result = super().ask(operation, *arguments, **keywords)
            if operation == "__call__" and self._watcher.reads_environment:
                self._watcher.adopt(dict(super().ask("environment")))
            return result
        except SystemExit:
            self.has_exited = True
            raise

    def perform(self, operation: str, arguments: Any, keywords: Any, changes: Any) -> Any:
        self._thread.depth = self._depth() + 1
        try:
            is_read = operation == "getattr" and self.values.is_exported(arguments[0])
            if is_read and (summary := _summary(*arguments)) is not None:
                return summary
            self._check(operation, *arguments)
            return super().perform(operation, arguments, keywords, changes)
        finally:
            self._thread.depth -= 1
            self._thread.is_offering = False

    def changes(self) -> tuple[Any, ...]:
        return self._watcher.changes()

    def abort(self, reason: str) -> NoReturn:
        self._conclude(False, reason)

    def _plain_value(self, target: Any, kind: int) -> Any:
        """An object keeps its value until the tests act again: `1 < x < 2` must compare one."""
        if (key := (id(target), kind)) not in self._plain_values:
            self._plain_values[key] = super().ask("plain", target, kind)
        return self._plain_values[key]

    def _read_sequence(self, operation: str, target: Any, *key: Any) -> Any:
        """Hold an object to its length, or `zip(result, expected)` could compare nothing.

        A class that the tests name is exempt: a multiset may count more than it yields.
        """
        length = self._lengths.get(id(target), 0)
        try:
            result = super().ask(operation, target, *key)
        except IndexError:
            if key and type(key[0]) is int and 0 <= key[0] < length:
                raise ValueError(_TOO_SHORT) from None
            raise
        if operation == "__len__" and "_proxy_named" not in vars(type(target)):
            self._lengths[id(target)] = result
        return _at_least(length, result) if length and operation == "__iter__" else result

    def assign(self, name: str, *value: Any) -> None:
        """Set a global of the candidate's. Without a value, undo the last assignment."""
        self._callables.pop(name, None)
        self.ask("assign", name, *value)

    def _depth(self) -> int:
        return getattr(self._thread, "depth", 0)

    def _check(self, operation: str, target: Any, /, *rest: Any) -> None:
        if not self.values.is_exported(target) or (
            isinstance(target, type) and not _is_user_class(target)
        ):
            raise TypeError("the tests did not hand that to the candidate")
        if operation == "setattr" and _is_mock(target) and type(rest[1]) in _PLAIN:
            operation = "getattr"  # data may be set on what it mocks
        if (
            operation == "setattr"
            and isinstance(target, type)
            and target.__name__ in self._decorated
        ):
            return  # changing the class is what a class decorator is for
        if operation == "plain" and not _is_user_class(type(target)):
            raise TypeError("the tests' object has no plain value")
        if operation in ("getattr", "setattr", "delattr") and not _is_open(
            target, rest[0], changing=operation != "getattr"
        ):
            raise AttributeError(f"the candidate cannot reach {rest[0]!r} in the tests")

    def _note(self, value: Any) -> None:
        """End at a library object, before the candidate's answer can affect what is scored."""
        kind = type(value)
        if getattr(self._thread, "is_offering", False) and not (
            _has_open_attributes(value)
            or kind.__module__ in _USED_BY_OPERATORS
            or kind.__name__ in _NUMPY_FUNCTIONS
            or isinstance(value, (type, BaseException, *IMMUTABLE))
            or hasattr(kind, "_proxy_key")
        ):
            name = f"{kind.__module__}.{kind.__name__}"
            self._conclude(None, f"the tests pass a {name}, which the candidate cannot use safely")


def _at_least(length: int, iterator: Iterator[Any]) -> Iterator[Any]:
    end = object()
    while (item := next(iterator, end)) is not end:
        length -= 1
        yield item
    if length > 0:
        raise ValueError(_TOO_SHORT)


def _summary(target: Any, name: Any) -> Any:
    """A harmless copy of an attribute that would lead to the tests' internals, or None."""
    if name == "__dict__" and _is_user_class(type(target)):
        return {key: value for key, value in vars(target).items() if not key.startswith("_")}
    if name == "__code__" and type(target) is FunctionType:
        parts = ("co_argcount", "co_kwonlyargcount", "co_varnames", "co_flags", "co_name")
        return SimpleNamespace(**{part: getattr(target.__code__, part) for part in parts})
    return None


def _is_user_class(kind: type) -> bool:
    return kind.__module__ in ("__main__", MODULE)


def _is_mock(target: Any) -> bool:
    return type(target).__module__ == "unittest.mock"


def _is_text(target: Any) -> bool:
    return issubclass(target if isinstance(target, type) else type(target), str)


def _has_open_attributes(target: Any) -> bool:
    kind = type(target)
    return (
        _is_user_class(kind)
        or isinstance(target, io.IOBase)
        or kind.__module__ in _OPEN_MODULES
        or (kind.__module__ == "threading" and kind.__name__ in _OPEN_CLASSES)
    )


def _is_open(target: Any, name: Any, changing: bool) -> bool:
    """Public attributes of the tests' own objects, files and mocks. Others lead to frames."""
    if type(name) is not str:
        return False
    if name in _READABLE or (name in _NAMED_TUPLE and isinstance(target, tuple)):
        return not changing
    if name.startswith("_") or (name in ("format", "format_map") and _is_text(target)):
        return False  # a format string can name any attribute
    if isinstance(target, type):
        return not changing
    if changing:
        return _is_user_class(type(target)) and not replaces_method(target, name)
    if _is_mock(target):
        # What it mocks, and not how it is configured or what it has recorded.
        return name != "method_calls" and not hasattr(type(target), name)
    return _has_open_attributes(target) or (
        name in ("send", "throw", "close") and hasattr(target, "__next__")
    )
