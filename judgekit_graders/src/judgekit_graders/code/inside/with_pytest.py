"""Has pytest collect and run tests that are in memory. In a file, the candidate could read them."""

import inspect
import os
import re
import unittest
from pathlib import Path
from typing import Any

import pytest

from .suite import CannotRun, Failure, Suite, finish, is_from_tests

# Nothing is read from the working folder, where the candidate can write.
_OPTIONS = [
    *("-x", "-s", "-q", "--tb=no", "--assert=plain", "--noconftest", "--rootdir=/"),
    *("-c", os.devnull, "-p", "no:cacheprovider", "-p", "no:faulthandler"),
]


def run(suite: Suite) -> None:
    """Count the outcomes in `suite.outcomes`, and raise for the first test that fails."""
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    suite.outcomes["passed"] += 0
    plugin = Plugin(suite)
    status = _main([*_OPTIONS, "/"], plugins=[plugin])
    if plugin.problem:
        raise plugin.problem
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        raise AssertionError(f"pytest ended early with {status!r}")
    if status and not suite.outcomes["passed"] and not suite.has_run_unittest:
        suite.outcomes.clear()  # there were only helpers with names like those of tests


def _main(arguments: list[str], plugins: list[Any]) -> Any:
    from _pytest.config import main  # the script's own `pytest.main` has been replaced

    return main(arguments, plugins)


class Plugin:
    """Gives pytest the tests' module, and notes what happens."""

    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self.problem: BaseException | None = None

    def pytest_collection(self, session: pytest.Session) -> bool:
        module = pytest.Module.from_parent(session, path=Path("/tests.py"))
        module.obj = self._suite.module
        session.items = list(session.genitems(module))
        session.testscollected = len(session.items)
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: Any) -> list[Any] | None:
        """Leave out what is the candidate's, and what the script has already run."""
        if isinstance(obj, type):
            is_done = issubclass(obj, unittest.TestCase) and self._suite.has_run_unittest
            return None if is_from_tests(obj) and not is_done else []
        if type(collector) is not pytest.Module:
            return None
        if (test := self._suite.uncalled.get(name)) is None:
            return []
        needs_arguments = test.__code__.co_argcount and not hasattr(test, "pytestmark")
        is_helper = needs_arguments and any(
            other is not test and name in other.__code__.co_names
            for other in self._suite.uncalled.values()
        )
        return [] if is_helper else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: Any) -> bool:
        """As pytest does, but a coroutine is awaited and a returned False fails."""
        given = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
        finish(pyfuncitem.obj(**given))
        return True

    def pytest_warning_recorded(self, warning_message: Any) -> None:
        if warning_message.category is pytest.PytestCollectionWarning:
            text = str(warning_message.message)
            named = self._suite.get(text.partition("'")[2].partition("'")[0])
            if inspect.isclass(named) and any(name.startswith("test") for name in dir(named)):
                self.problem = self.problem or CannotRun(f"pytest {text}")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and not self.problem and isinstance(report.longrepr, str):
            self.problem = Failure(report.head_line, AssertionError(report.longrepr))
        elif report.skipped:
            self._suite.outcomes["xfailed" if hasattr(report, "wasxfail") else "skipped"] += 1
        elif report.passed and report.when == "call":
            self._suite.outcomes["passed"] += 1

    def pytest_exception_interact(self, node: Any, call: pytest.CallInfo[Any]) -> None:
        error = call.excinfo.value if call.excinfo else None
        if isinstance(error, pytest.FixtureLookupError) and self._names_fixture(node, error):
            problem = f"`{node.name}` needs arguments, and there is no fixture `{error.argname}`"
            self.problem = self.problem or CannotRun(problem)
        elif not isinstance(self.problem, CannotRun):
            self.problem = Failure(node.name, error)

    def _names_fixture(self, node: Any, error: pytest.FixtureLookupError) -> bool:
        """Whether the tests spell the name out. A computed one may be the candidate's choice."""
        info, name = node._fixtureinfo, str(error.argname)
        fixtures = [fixture for found in info.name2fixturedefs.values() for fixture in found]
        literal = rf"""(?:getfixturevalue|usefixtures)\([^()]*["']{re.escape(name)}["']"""
        return any(name in user.argnames for user in (info, *fixtures)) or bool(
            re.search(literal, self._suite.text)
        )
