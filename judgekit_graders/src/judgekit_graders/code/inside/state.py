"""Carries the interpreter state that tests set up for a candidate: patches, seeds and so on.

It goes one way only. Log records and warnings come back through functions that the tests lend.
"""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import Any

from .prompt import MODULE

Change = tuple[str, str, Any]
"""The dotted name of a module or class, an attribute and its value. Or "", an action, its input."""

_STREAMS = ("sys.stdout", "sys.stderr", "sys.stdin", "builtins.input", "builtins.print")
_REPEATED = ("random.seed", "numpy.random.seed", "os.chdir", "sys.setrecursionlimit")
_PATCHED = re.compile(
    r"""(?:patch|setattr)\(\s*["']([\w.]+)\.(\w+)["']"""
    r"""|(?:patch\.object|setattr)\(\s*([\w.]+),\s*["'](\w+)["']"""
    r"|(?<![\w.])([\w.]+)\.(\w+) = "
)
_ABSENT = object()


class Watcher:
    """Finds what the tests have changed, among the things that their text names."""

    def __init__(self, tests: str) -> None:
        self._watched: list[tuple[str, Any, str, Any]] = []
        self._pending: list[Change] = []
        self._environment = dict(os.environ) if "env" in tests else None
        self._warns = "warn" in tests.lower() or "deprecated_call" in tests
        self._is_async = "async" in tests
        patched = [".".join(filter(None, found)) for found in _PATCHED.findall(tests)]
        for path in dict.fromkeys([*_STREAMS, *patched]):
            where, _, name = re.sub(rf"^(?:__main__|{MODULE})\.(?=.*\.)", "", path).rpartition(".")
            with suppress(Exception):  # not a module: the tests' own object, or a stand-in
                owner = _resolve(where := MODULE if where == "__main__" else where)
                self._watched.append((where, owner, name, vars(owner).get(name, _ABSENT)))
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
        for where, owner, name, original in self._watched:
            if (value := owner.__dict__.get(name, original)) is not original:
                found.append((where, name, value))
        if self._environment is not None and self._environment != dict(os.environ):
            self._environment = dict(os.environ)
            found.append(("", "environment", tuple(self._environment.items())))
        if self._warns:
            found.append(("warnings", "warn", _warn))
        if self._is_async and import_module("asyncio")._get_running_loop():
            found.append(("", "loop", None))
        return tuple(found)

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
