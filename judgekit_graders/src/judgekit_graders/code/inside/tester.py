"""The tests' process. It alone holds the tests, and it alone gives the verdict."""

import ast
import re
import sys
import warnings
from functools import partial
from os import _exit  # by name, since tests may patch the module
from types import CodeType
from typing import Any, NoReturn

from . import inline
from .candidate import Globals
from .guard import TesterLink
from .messages import UNUSED, receive, send
from .names import Names, tested_builtins
from .prompt import MODULE, run_setup, stubs
from .proxies import is_instance, is_subclass
from .shared import SOLUTION, share
from .suite import CannotRun, Failure, Suite, line_in

_REASON_CHARS = 300
_FORKS = re.compile(r"(?s)multiprocessing.*\b(?:Pool|Process)\(|ProcessPoolExecutor\(")
# These need an object's implementation, which a proxy does not have, or a network.
_NOT_CARRIED = re.compile(
    r"\b(?:getsource|getclosurevars|getsizeof|get_type_hints|settrace|setprofile|dis\.\w+"
    r"|tracemalloc\.\w+|weakref\.\w+|loads\(pickle\.dumps|patch\.dict\(.sys\.modules)\b"
    r"|\.__(?:code|closure|globals)__|\bsys\.modules\[.*\] = "
    r"|\b(?:socket\.socket|HTTPServer|create_server|start_server|create_connection)\("
)
# Comments, imports, and test functions that end before the line which failed.
_IRRELEVANT = re.compile(
    r"(?m)^[ \t]*(?:#|import |from )[^;\n]*"
    r"|^([ \t]*)(?:async )?def test.*\n(?>(?:\1[ \t].*\n|[ \t]*\n)*)(?!\1[ \t)])"
)


class Tester:
    """Grades one candidate. Every method that concludes ends the process."""

    def __init__(self, job: int, descriptor: int) -> None:
        self._job, self._descriptor = job, descriptor
        self._item = receive(job)
        self._link: TesterLink | None = None

    def conclude(self, passed: bool | None, reason: str = "") -> NoReturn:
        self._end_with(["verdict", passed, reason[:_REASON_CHARS]])

    def run(self) -> NoReturn:
        if self._item["pairs"]:
            self._run_pairs()
        self._run_tests()

    def _run_pairs(self) -> NoReturn:
        link = self._connect({})
        for number, (given, expected) in enumerate(self._item["pairs"], 1):
            try:
                status, output, error = link.ask("program", given)
                if status:
                    self.conclude(False, f"input {number}: exit code {status}: {error}")
                if (got := _lines(output)) != (wanted := _lines(expected)):
                    shown = ("\n".join(lines)[:100] for lines in (wanted, got))
                    self.conclude(False, "input {}: expected {!r}, got {!r}".format(number, *shown))
            except BaseException as problem:
                self.conclude(False, f"the candidate does not run: {_described(problem)}")
        self.conclude(True)

    def _run_tests(self) -> NoReturn:
        tests, entry_point = self._item["tests"], self._item["entry_point"]
        names = Names(tests)
        suite = Suite(_run_pytest, __name__=MODULE, __builtins__=names)
        module = names[SOLUTION] = names.as_module(suite)
        sys.modules[MODULE] = sys.modules["__main__"] = module
        # Until the candidate is used a fault is the item's. From then on it is the candidate's.
        try:
            names.subjects = {entry_point} if entry_point else tested_builtins(tests)
            code = _compiled(tests, set(self._item["wanted"]), names.subjects, self._item["setup"])
            classes = run_setup(self._item["setup"], entry_point, suite)
            for name in stubs(suite, entry_point):
                del suite[name]
        except BaseException as error:
            self.conclude(None, f"the item's tests or setup do not run: {_described(error)}")
        if _FORKS.search(tests):
            self.conclude(None, "the tests start processes, which cannot reach the candidate")
        for name in names.subjects:
            names.pop(name, None)
        try:
            self._load(names, classes)
        except BaseException as error:
            self.conclude(False, f"the candidate does not load: {_described(error)}")
        names.expose(suite)
        suite.module = module
        try:
            suite.run(code, tests, entry_point, lambda: bool(self._link and self._link.has_exited))
        except CannotRun as reason:
            self.conclude(None, str(reason))
        except Failure as failure:
            self._failed(names, f"{failure.args[0]}: ", failure.args[1])
        except BaseException as error:
            self._failed(names, "", error)
        self._finished(names, suite)

    def _load(self, names: Names, classes: dict[str, type]) -> None:
        item = self._item
        if "sources" in item:
            leave = partial(self._end_with, ["separate"])
            found = Globals(inline.load(item["sources"], item["setup"], item["entry_point"], leave))
            names.find, names.assign = found.find, found.assign
            names.on_module = lambda name: name in inline.LIBRARIES or leave()
        else:
            link = self._connect(classes)
            link.ask("load")
            names.find, names.assign = link.find, link.assign
            aware = {"isinstance": is_instance, "issubclass": is_subclass}
            names.update({name: aware[name] for name in aware.keys() - names.subjects})

    def _connect(self, classes: dict[str, type]) -> TesterLink:
        self._link = TesterLink(
            self._descriptor,
            classes,
            self._item["tests"],
            self.conclude,
            lambda seconds: send(self._job, ["allow", seconds]),
        )
        if self._item["threads"]:
            self._link.allow_threads()
        return self._link

    def _failed(self, names: Names, test: str, error: BaseException) -> NoReturn:
        """Whether a failure is unscored depends on what the tests did, never on the candidate."""
        lines = self._item["tests"].split("\n")
        number = line_in(error, "<tests>")
        place = f" at line {number} of the tests: {lines[number - 1].strip()}" if number else ""
        reason = f"{test}{_described(error)}{place}"
        if not names.used:
            self.conclude(None, f"{UNUSED}: {reason}")
        if found := _NOT_CARRIED.search(_IRRELEVANT.sub("", "\n".join(lines[:number]))):
            limit = f"`{found[0]}`"
            self.conclude(None, f"the tests use {limit}, which needs a single process: {reason}")
        self.conclude(False, reason)

    def _finished(self, names: Names, suite: Suite) -> NoReturn:
        # Beside tests of another name, `assert abs(-1) == 1` may only be a sanity check.
        if names.lacking and (self._item["entry_point"] or not names.supplied):
            self.conclude(False, f"the candidate does not define `{min(names.lacking)}`")
        if suite.outcomes and not suite.outcomes["passed"]:
            if suite.outcomes["skipped"] and names.consulted:
                self.conclude(False, "every test was skipped after it used the candidate")
            self.conclude(None, "no test ran: all are skipped or expected to fail, or none exists")
        if not self._item["asserts"]:
            returning = _returning_functions(self._item["tests"])
            if not (verdicts := [result for name, result in suite.returned if name in returning]):
                self.conclude(None, "the tests assert nothing. Write them as `assert f(1) == 2`")
            if not all(verdicts):
                self.conclude(False, "a test returned False")
        if not names.used:
            self.conclude(None, "the tests never use the candidate")
        self.conclude(True)

    def _end_with(self, message: list[Any]) -> NoReturn:
        try:
            send(self._job, message)
        finally:
            _exit(0)


def main(job: int, descriptor: int) -> None:
    Tester(job, descriptor).run()


def _run_pytest(suite: Suite) -> None:
    from .with_pytest import run  # plain asserts must not pay for importing pytest

    run(suite)


def _lines(output: str) -> list[str]:
    return [line.rstrip() for line in str.rstrip(output).split("\n")]


def _compiled(tests: str, wanted: set[str], subjects: set[str], setup: str) -> CodeType:
    source = share(ast.parse(tests, "<tests>"), wanted, subjects, setup) if wanted else tests
    with warnings.catch_warnings(record=True) as remarks:
        code = compile(source, "<tests>", "exec")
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


def _returning_functions(tests: str) -> set[str]:
    return {
        function.name
        for function in ast.walk(ast.parse(tests))
        if isinstance(function, ast.FunctionDef)
        and any(isinstance(node, ast.Return) and node.value for node in ast.walk(function))
    }
