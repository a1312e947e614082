"""Carries the interpreter state that tests set up for a candidate: patches, seeds and so on.

Only log records, warnings and environment variables that the tests name come back.
"""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

from .copies import copied_class
from .prompt import MODULE

Change = tuple[str, str, Any]
"""The dotted name of a module or class, an attribute and its value. Or "", an action, its input."""

_STREAMS = ("sys.stdout", "sys.stderr", "sys.stdin", "builtins.input", "builtins.print")
_REPEATED = ("random.seed", "numpy.random.seed", "os.chdir", "sys.setrecursionlimit")
_PATCHED = re.compile(
    r"""(?:patch|setattr)\(\s*["']([\w.]+)\.(\w+)["']"""
    r"""|(?:patch\.object|setattr)\(\s*([\w.]+),\s*["'](\w+)["']"""
    r"|(?<![\w.])([\w.]+)\.(\w+) *=(?!=)"
)
_IMPORTED = re.compile(r"from ([\w.]+) import ([\w, ]+)|import ([\w.]+) as (\w+)")
_PATCHERS = ("unittest.mock", "_pytest.monkeypatch")
_ABSENT = object()


class Watcher:
    """Finds what the tests have changed, among the things that they patch or assign to."""

    def __init__(self, tests: str) -> None:
        self._watched: dict[str, tuple[str, Any, str, Any]] = {}
        self._pending: list[Change] = []
        self._environment = dict(os.environ) if "env" in tests else None
        self._warns = "warn" in tests.lower() or "deprecated_call" in tests
        self._is_async = "async" in tests
        self._variables = set(re.findall(r"""(?:environ|getenv)\S*?["'](\w+)""", tests))
        self.reads_environment = bool(self._variables)
        self._uses_decimal = "getcontext" in tests or "localcontext" in tests
        for path in dict.fromkeys([*_STREAMS, *_patched(tests)]):
            self._watch(path)
        if "patch" in tests:  # a target may be computed, so see what the patchers set
            for patcher in _PATCHERS:
                if patcher in sys.modules or patcher.rpartition(".")[2] in tests:
                    vars(import_module(patcher))["setattr"] = self._setattr
        for path in _REPEATED:
            where, _, name = path.rpartition(".")
            if name in tests and (where != "numpy.random" or re.search(r"numpy|\bnp\.", tests)):
                owner = _resolve(where)
                setattr(owner, name, partial(self._repeat, path, getattr(owner, name)))
        if re.search("logging|Logs|caplog", tests):
            self._pending.append(("", "log", _log))

    def changes(self) -> tuple[Change, ...]:
        """What the candidate must apply before its next step."""
        found, self._pending = self._pending, []
        for where, owner, name, original in [*self._watched.values()]:
            if (value := owner.__dict__.get(name, original)) is not original:
                found.append((where, name, value))
        if self._environment is not None and self._environment != dict(os.environ):
            self._environment = dict(os.environ)
            found.append(("", "environment", tuple(self._environment.items())))
        if self._uses_decimal:
            context = import_module("decimal").getcontext()
            found.append(("", "decimal", (context.prec, context.rounding)))
        if self._warns:
            found.append(("warnings", "warn", _warn))
        if self._is_async and import_module("asyncio")._get_running_loop():
            found.append(("", "loop", None))
        return tuple(found)

    def adopt(self, theirs: dict[str, str]) -> None:
        """Take over the candidate's values of the environment variables that the tests name."""
        for name in self._variables:
            if name in theirs:
                os.environ[name] = theirs[name]
            else:
                os.environ.pop(name, None)

    def _watch(self, path: str) -> None:
        where, _, name = path.rpartition(".")
        with suppress(Exception):  # not a module: the tests' own object, or a proxy
            _keep_class(path)
            if (owner := _resolve(where)) is not sys.modules[MODULE]:  # which forwards by itself
                watched = where, owner, name, vars(owner).get(name, _ABSENT)
                self._watched.setdefault(path, watched)

    def _setattr(self, owner: Any, name: str, value: Any) -> None:
        if type(owner) is ModuleType:
            self._watch(f"{owner.__name__}.{name}")
        elif type(owner) is type and owner.__module__ not in ("__main__", *_PATCHERS):
            self._watch(f"{owner.__module__}.{owner.__qualname__}.{name}")
        setattr(owner, name, value)

    def _repeat(self, path: str, function: Callable[..., Any], *given: Any, **named: Any) -> Any:
        result = function(*given, **named)
        self._pending.append(("", "call", (path, given, tuple(named.items()))))
        return result


@contextmanager
def applied(changes: tuple[Change, ...], loop: Callable[[], Any]) -> Iterator[None]:
    """In the candidate's process: make the changes, and undo the patches afterwards."""
    undo: list[Callable[[], Any]] = []
    for where, name, value in changes:
        if where:
            _keep_class(f"{where}.{name}")
            owner = _resolve(where)
            before = vars(owner).get(name, _ABSENT)
            if before is _ABSENT:
                undo.append(partial(delattr, owner, name))
            else:
                undo.append(partial(setattr, owner, name, before))
            setattr(owner, name, value)
        elif name == "call":
            _resolve(value[0])(*value[1], **dict(value[2]))
        elif name == "environment":
            os.environ.clear()
            os.environ.update(value)
        elif name == "decimal":
            context = import_module("decimal").getcontext()
            context.prec, context.rounding = value
        elif name == "log":
            _forward_logs(value)
        elif not (asyncio := import_module("asyncio"))._get_running_loop():
            # A plain method that is called from a coroutine may start tasks or wake them.
            asyncio._set_running_loop(loop())
            undo.append(partial(asyncio._set_running_loop, None))
            undo.append(partial(loop().call_soon_threadsafe, int))
    try:
        yield
    finally:
        for step in reversed(undo):
            step()


def _patched(tests: str) -> Iterator[str]:
    """The full dotted names of what the tests seem to replace."""
    imported: dict[str, str] = {}
    for module, names, renamed, alias in _IMPORTED.findall(tests):
        imported |= {name: f"{module}.{name}" for name in re.findall(r"\w+", names)}
        imported[alias] = renamed
    for found in _PATCHED.findall(tests):
        path = re.sub(rf"^(?:__main__|{MODULE})\.(?=.*\.)", "", ".".join(filter(None, found)))
        first, _, rest = path.partition(".")
        yield from (path, f"{imported.get(first, first)}.{rest}")


def _keep_class(path: str) -> None:
    """Values such as dates must still be built from the real class while it is patched."""
    with suppress(ValueError):
        copied_class(path)


def _resolve(path: str) -> Any:
    return sys.modules.get(path) or import_module("pkgutil").resolve_name(path)


def _forward_logs(log: Callable[[str, int, str], None]) -> None:
    import logging

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            log(record.name, record.levelno, record.getMessage())

    logging.root.addHandler(Forward())
    logging.root.setLevel(logging.NOTSET)


def _log(name: str, level: int, message: str) -> None:
    import_module("logging").getLogger(name).log(level, message)


def _warn(message: Any, category: Any = None, *_: Any, **__: Any) -> None:
    warnings.warn(message, category, stacklevel=1)
