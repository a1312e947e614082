"""Runs an item's tests as a script, then has unittest or pytest run the tests that it defined."""

import functools
import io
import re
import sys
from collections import Counter
from collections.abc import Callable
from types import CodeType, CoroutineType, FunctionType, GeneratorType, ModuleType
from typing import Any

_CALLS_CHECK = re.compile(r"(?m)^[^#\n]*(?<!def )(?<![\w.])check\(")


class CannotRun(BaseException):
    """Some of the tests did not run, through no fault of the candidate's."""


class Failure(BaseException):
    """A test that a runner ran has failed. The arguments are its name and its exception."""


class Suite(dict[str, Any]):
    """The tests' globals. They note which test functions the script itself has called."""

    def __init__(self, run_pytest: Callable[["Suite"], None], **names: Any) -> None:
        super().__init__(names)
        self._run_pytest = run_pytest
        self.module: ModuleType | None = None
        """The same names, for the runners."""
        self.text = ""
        self.uncalled: dict[str, Any] = {}
        self.returned: list[tuple[str, Any]] = []
        """The name and result of each call of a test function."""
        self.outcomes = Counter[str]()
        """How many of the runners' tests were "passed", "skipped" and "xfailed"."""
        self.has_run_unittest = False
        self._failure: Failure | None = None

    def __setitem__(self, name: str, value: Any) -> None:
        if self.module is not None:
            if _is_test_function(value) and (name == "check" or name.startswith("test")):
                value = self._watched(name, value)
            vars(self.module)[name] = value
        super().__setitem__(name, value)

    def run(
        self,
        code: CodeType,
        text: str,
        entry_point: str | None,
        candidate_has_exited: Callable[[], bool],
    ) -> None:
        """Return if every test passed, and raise what went wrong otherwise."""
        self["__name__"], self["__file__"], self.text = "__main__", "<tests>", text
        if "unittest" in text or "unittest" in sys.modules:
            self._observe_unittest()
        if "pytest.main" in text:  # it could not find the tests, which are in no file
            vars(__import__("pytest"))["main"] = lambda *_, **__: 0
        try:
            exec(code, self)
        except SystemExit as stop:  # how unittest.main() ends; with 5 if it found no test
            is_clean = stop.code in (None, 0) or (stop.code == 5 and self.has_run_unittest)
            if not self._failure and (
                candidate_has_exited() or line_in(stop, "<candidate>") or not is_clean
            ):
                raise
        if not self._failure:
            self._run_collected()
        if not self._failure and "check" in self.uncalled:
            self._run_check(entry_point, text)
        if self._failure:
            raise self._failure

    def _run_collected(self) -> None:
        unittest = sys.modules.get("unittest")
        classes = [v for v in self.values() if isinstance(v, type) and is_from_tests(v)]
        cases = [kind for kind in classes if unittest and issubclass(kind, unittest.TestCase)]
        if (
            self.uncalled.keys() - {"check"}
            or any(kind.__name__.startswith("Test") for kind in classes if kind not in cases)
            or (cases and "pytest" in self)
        ):
            self._run_pytest(self)
        elif unittest and cases and not self.has_run_unittest:
            tests = unittest.defaultTestLoader.loadTestsFromModule(self.module)
            unittest.TextTestRunner(io.StringIO(), failfast=True).run(tests)

    def _run_check(self, entry_point: str | None, text: str) -> None:
        """HumanEval's tests define `check(candidate)`, and leave it to the harness to call."""
        check = self.uncalled["check"]
        wanted = check.__code__.co_argcount - len(check.__defaults__ or ())
        if entry_point and wanted <= 1:
            finish(self["check"](*[eval(entry_point, self)] * wanted))
        elif not _CALLS_CHECK.search(text):
            raise CannotRun(
                "the tests define `check` and never call it. Call it, or give the item an "
                "`entry_point` for `check(entry_point)`."
            )
        elif not self.outcomes:  # the candidate may have steered the tests past the call
            raise AssertionError("the tests never reached their call of `check`")

    def _observe_unittest(self) -> None:
        """See every result, also of a runner that the script starts and then ignores."""
        from unittest import TestCase, TextTestResult, TextTestRunner

        def observe(method: str, note: Callable[..., None]) -> None:
            original = getattr(TextTestResult, method)

            def observed(result: Any, test: Any, *details: Any) -> None:
                note(test, *details)
                original(result, test, *details)

            setattr(TextTestResult, method, observed)

        def failed(test: Any, *details: Any) -> None:
            if raised := details[-1] if details else (0, AssertionError("unexpected success")):
                name = test.id().removeprefix("__main__.")
                self._failure = self._failure or Failure(name, raised[1])

        def run(runner: Any, tests: Any, original: Any = TextTestRunner.run) -> Any:
            self.has_run_unittest = True
            self.outcomes["passed"] += 0
            return original(runner, tests)

        def same_sets(case: Any, set1: Any, set2: Any, msg: Any = None) -> None:
            # Copies first: the original shows the expected set to the result's `difference`.
            compare_sets(case, set(set1), set(set2), msg)
            compare_sets(case, set1, set2, msg)

        compare_sets = TestCase.assertSetEqual
        TestCase.assertSetEqual = same_sets  # type: ignore[method-assign,assignment]
        for method in ("addError", "addFailure", "addSubTest", "addUnexpectedSuccess"):
            observe(method, failed)
        observe("addSuccess", lambda *_: self.outcomes.update(["passed"]))
        observe("addSkip", lambda *_: self.outcomes.update(["skipped"]))
        observe("addExpectedFailure", lambda *_: self.outcomes.update(["xfailed"]))
        TextTestRunner.run = run  # type: ignore[method-assign,assignment]

    def _watched(self, name: str, function: FunctionType) -> Any:
        self.uncalled[name] = function

        @functools.wraps(function)
        def watched(*arguments: Any, **keywords: Any) -> Any:
            self.uncalled.pop(name, None)
            result = function(*arguments, **keywords)
            if type(result) not in (CoroutineType, GeneratorType):
                self.returned.append((name, result))
            return result

        return watched


def line_in(error: BaseException, file: str) -> int:
    """The last line of that file in the traceback, or 0."""
    number, trace = 0, error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_filename == file:
            number = trace.tb_lineno
        trace = trace.tb_next
    return number


def is_from_tests(kind: type) -> bool:
    """Whether the tests defined the class."""
    return kind.__module__ == "__main__" and "_proxy_key" not in vars(kind)


def finish(result: Any) -> None:
    """A test may return its verdict. One that is a coroutine or a generator has not yet run."""
    if type(result) is CoroutineType:
        import asyncio

        result = asyncio.run(result)
    elif type(result) is GeneratorType:
        list(result)
    if type(result).__name__ in ("bool", "bool_") and not result:  # numpy has its own
        raise AssertionError("a test returned False")


def _is_test_function(value: Any) -> bool:
    return type(value) is FunctionType and value.__module__ == "__main__"
