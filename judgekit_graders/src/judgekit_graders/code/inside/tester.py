"""The tests' process. It alone holds the tests, and it alone gives the verdict."""

import builtins
import io
import os
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import count
from types import CodeType, ModuleType
from typing import Any, NoReturn

from .copies import replaces_method
from .frames import receive, send
from .link import ORIGINAL_STREAMS, STREAMS, Link
from .prompt import MODULE, run_setup, stubs
from .suite import CannotRun, Suite

Conclude = Callable[[bool | None, str], NoReturn]
_REASON_CHARS = 300


class TesterLink(Link):
    """Lets the candidate use what the tests handed it, and reach nothing else through that."""

    def __init__(self, descriptor: int, classes: dict[str, type], conclude: Conclude) -> None:
        super().__init__(descriptor, classes, count(2, 2))
        self._conclude = conclude
        self.has_exited = False

    def ask(self, operation: str, /, *arguments: Any, **keywords: Any) -> Any:
        try:
            return super().ask(operation, *arguments, **keywords)
        except SystemExit:
            self.has_exited = True
            raise

    def perform(self, operation: str, arguments: Any, keywords: Any, streams: Any) -> Any:
        target = arguments[0]
        if not self.values.is_lent(target) or (isinstance(target, type) and not _is_ours(target)):
            raise TypeError("the tests did not hand that to the candidate")
        if operation in ("getattr", "setattr", "delattr") and not _is_open(
            target, arguments[1], changing=operation != "getattr"
        ):
            raise AttributeError(f"the candidate cannot reach {arguments[1]!r} in the tests")
        return super().perform(operation, arguments, keywords, streams)

    def streams(self) -> tuple[tuple[str, Any], ...]:
        return tuple(
            (name, stream)
            for name, owner in STREAMS.items()
            if (stream := getattr(owner, name)) is not ORIGINAL_STREAMS[name]
        )

    def break_off(self, reason: str) -> NoReturn:
        self._conclude(False, reason)


def _is_ours(kind: type) -> bool:
    return kind.__module__ in ("__main__", MODULE)


def _is_text(target: Any) -> bool:
    return issubclass(target if isinstance(target, type) else type(target), str)


def _is_open(target: Any, name: Any, changing: bool) -> bool:
    """Public attributes of the tests' own objects, files and mocks. Others lead to frames."""
    if type(name) is not str:
        return False
    if name in ("__name__", "__qualname__", "__doc__"):
        return not changing
    if name.startswith("_") or (name in ("format", "format_map") and _is_text(target)):
        return False  # a format string can name any attribute
    if isinstance(target, type):
        return not changing
    if changing:
        return _is_ours(type(target)) and not replaces_method(target, name)
    if type(target).__module__ == "unittest.mock":
        return not hasattr(type(target), name)  # what it mocks, and not how it is configured
    return (
        _is_ours(type(target))
        or isinstance(target, io.IOBase)
        or type(target).__module__ in ("re", "random", "queue", "_thread")
        or (name in ("send", "throw", "close") and hasattr(target, "__next__"))
    )


class Names(dict[str, Any]):
    """The tests' builtins. Only a name that nothing trusted defines is the candidate's."""

    link: Link
    entry_point: str | None = None
    used = False

    def __missing__(self, name: str) -> Any:
        if not hasattr(self, "link"):
            raise KeyError(name)
        found = self.link.ask("name", name)
        if name in sys.stdlib_module_names and name != self.entry_point:
            # Tests may rely on the candidate's `import math`, but not on its `math.isclose`.
            if not found:
                return import_module(name)
            self.used = True
            return lambda *arguments, **keywords: found[0](*arguments, **keywords)
        self.used = True
        if not found:
            raise KeyError(name)
        if callable(found[0]):
            self[name] = found[0]  # anything else is looked up afresh, as it may be rebound
        return found[0]


def main(job: int, descriptor: int) -> None:
    def conclude(passed: bool | None, reason: str) -> NoReturn:
        try:
            send(job, [passed, reason[:_REASON_CHARS]])
        finally:
            os._exit(0)

    settings = receive(job)
    tests, entry_point = settings["tests"], settings["entry_point"]
    names = Names(vars(builtins))
    suite = Suite(__name__=MODULE, __builtins__=names)
    module = sys.modules[MODULE] = sys.modules["__main__"] = ModuleType("__main__")
    # Until the candidate is loaded a fault is the item's. From then on it is the candidate's.
    try:
        code = _compiled(tests)
        classes = run_setup(settings["setup"], entry_point, suite)
        for name in stubs(suite, entry_point):
            del suite[name]
    except BaseException as error:
        conclude(None, f"the item's tests or setup do not run: {_described(error)}")
    link = names.link = TesterLink(descriptor, classes, conclude)
    vars(module)["__getattr__"] = partial(_imported, tests, suite, names)
    names.entry_point = entry_point
    names.pop(entry_point, None)
    try:
        link.ask("load")
    except BaseException as error:
        conclude(False, f"the candidate does not load: {_described(error)}")
    try:
        suite.run(code, module, entry_point, lambda: link.has_exited)
    except CannotRun as reason:
        conclude(None, str(reason))
    except BaseException as error:
        if isinstance(error, ModuleNotFoundError) and not names.used:
            conclude(None, f"the item's tests do not run: {_described(error)}")
        conclude(False, f"{_described(error)}{_place(error, tests)}")
    if not settings["asserts"] and suite.returned != {True}:
        if suite.returned:
            conclude(False, "a test returned False")
        conclude(None, "the tests assert nothing. Write them as `assert f(1) == 2`")
    conclude(*((True, "") if names.used else (None, "the tests never use the candidate")))


def _imported(tests: str, suite: Suite, names: Names, name: str) -> Any:
    """For `from solution import f`. Only what the tests name: unittest asks for its own hooks."""
    if name in tests and not name.startswith("__"):
        with suppress(KeyError):
            return suite[name] if name in suite else names[name]
    raise AttributeError(name)


def _compiled(tests: str) -> CodeType:
    with warnings.catch_warnings(record=True) as remarks:
        code = compile(tests, "<tests>", "exec")
    for remark in remarks:
        if "assertion is always true" in str(remark.message):  # assert (a == b, "why")
            raise SyntaxError(f"line {remark.lineno}: {remark.message}")
    return code


def _described(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "MemoryError: stopped at the memory limit"
    try:
        text = str(error)[: _REASON_CHARS // 2]
    except BaseException:
        text = ""
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _place(error: BaseException, tests: str) -> str:
    number, trace = 0, error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_filename == "<tests>":
            number = trace.tb_lineno
        trace = trace.tb_next
    line = "".join(tests.split("\n")[number - 1 : number]).strip()
    return f" at line {number} of the tests: {line}" if number else ""
