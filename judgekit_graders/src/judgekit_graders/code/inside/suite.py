"""Runs an item's tests, including those that they define and leave for a runner to call."""

import functools
import io
import sys
from collections.abc import Callable
from types import CodeType, CoroutineType, FunctionType, GeneratorType, ModuleType
from typing import Any


class CannotRun(BaseException):
    """Some of the tests did not run, through no fault of the candidate's."""


class Suite(dict[str, Any]):
    """The tests' globals. They note which test functions have been called."""

    def __init__(self, **names: Any) -> None:
        super().__init__(names)
        self._uncalled: dict[str, Any] = {}
        self._module: ModuleType | None = None
        self.returned: set[bool] = set()
        """The verdicts that test functions returned."""

    def __setitem__(self, name: str, value: Any) -> None:
        if self._module is not None:
            if _is_written_here(value) and (name == "check" or name.startswith("test")):
                value = self._watched(name, value)
            vars(self._module)[name] = value  # where unittest.main() looks
        super().__setitem__(name, value)

    def run(
        self,
        code: CodeType,
        module: ModuleType,
        entry_point: str | None,
        candidate_has_exited: Callable[[], bool],
    ) -> None:
        self["__name__"], self._module = "__main__", module
        has_run_classes = False
        try:
            exec(code, self)
        except SystemExit as stop:  # how unittest.main() ends
            if stop.code or candidate_has_exited():
                self._run_classes()  # to name the test that failed
                raise
            has_run_classes = "unittest" in sys.modules
        if check := self._uncalled.get("check"):
            wanted = _required(check)
            if not entry_point or wanted > 1:
                raise CannotRun(
                    "the tests define `check` and never call it. Call it, or give the item an "
                    "`entry_point` for `check(entry_point)`."
                )
            _finish(self["check"](*[eval(entry_point, self)] * wanted))
        for name in list(self._uncalled):
            if name in self._uncalled:
                _call(name, self[name], _required(self._uncalled[name]))
        if not has_run_classes:
            self._run_classes()

    def _run_classes(self) -> None:
        for name, value in list(self.items()):
            if type(value) is type and value.__module__ == "__main__":
                _run_class(name, value)

    def _watched(self, name: str, function: FunctionType) -> Any:
        self._uncalled[name] = function

        @functools.wraps(function)
        def watched(*arguments: Any, **keywords: Any) -> Any:
            self._uncalled.pop(name, None)
            if type(result := function(*arguments, **keywords)) is bool:
                self.returned.add(result)
            return result

        return watched


def _is_written_here(value: Any) -> bool:
    return type(value) is FunctionType and value.__module__ == "__main__"


def _required(function: FunctionType) -> int:
    return function.__code__.co_argcount - len(function.__defaults__ or ())


def _call(name: str, test: Callable[[], Any], required: int) -> None:
    if required > 0:
        raise CannotRun(f"the tests never call `{name}`, which needs arguments. Call it.")
    _finish(test())


def _finish(result: Any) -> None:
    """A test may return its verdict. One that is a coroutine or a generator has not yet run."""
    if result is False:
        raise AssertionError("a test returned False")
    if type(result) is CoroutineType:
        import asyncio

        asyncio.run(result)
    elif type(result) is GeneratorType:
        list(result)


def _run_class(name: str, kind: type) -> None:
    unittest = sys.modules.get("unittest")
    if unittest and issubclass(kind, unittest.TestCase):
        # Also after unittest.main(exit=False), whose failures would otherwise go unseen.
        cases = unittest.defaultTestLoader.loadTestsFromTestCase(kind)
        result = unittest.TextTestRunner(io.StringIO()).run(cases)
        for case, trace in result.errors + result.failures:
            said = [line for line in trace.splitlines()[1:] if line[:1].strip()]
            raise AssertionError(f"{case.id().removeprefix('__main__.')}: {''.join(said[:1])}")
    elif name.startswith("Test"):
        for method in dir(kind):
            if method.startswith("test") and _is_written_here(test := getattr(kind, method)):
                instance = kind()
                if hasattr(instance, "setup_method"):
                    instance.setup_method(*[test] * (_required(instance.setup_method) - 1))
                _call(method, getattr(instance, method), _required(test) - 1)
