"""The `python` grader: a candidate passes by giving an item's tests the right answers."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from judgekit_core import Example, Grade, InputError, Traits, Unscored
from judgekit_graders.base import EMPTY, PASS_FAIL, fail, missing, response_of
from judgekit_graders.code.sandbox import Limits, Pool
from judgekit_graders.code.source import is_prompt, sources, wanted_globals, with_imports
from judgekit_graders.values import from_cell

if TYPE_CHECKING:
    from judgekit_core import Session

MAX_CODE_CHARS = 2**20
_ASSERTS = re.compile(r"(?im)^(?! *#).*?(?:assert|raise|\bfail\b|exit\()")
_CONCURRENT = re.compile(r"[Tt]hread|\basync|\bconcurrent\b|\bawait\b")
_USES_PYTEST = re.compile(r"(?m)\bpytest\b|^(?:async )?def test|^class Test\w*(?:\(\))?:")
_IMPORTS = re.compile(r"(?m)(?:^|[;:])[ \t]*(?:from +([\w.]+) +import\b|import +([\w., ]+))")
_PLAIN_MODULES = {
    *("bisect", "collections", "copy", "functools", "heapq", "itertools", "json", "math"),
    *("pytest", "random", "re", "solution", "string", "sys", "time", "typing", "unittest"),
}
_NEEDS_TWO_PROCESSES = re.compile(r"patch|tmpdir|\b(?:math|re|time)\.\w+ *=(?!=)")
# The objects of those modules, and pytest's fixtures, that two processes could not share.
_LIBRARY_OBJECTS = re.compile(
    r"\b(?:JSON(?:De|En)coder|Template|Formatter|ChainMap|User(?:Dict|List|String)"
    r"|cap(?:sys|fd|log)\w*|recwarn|pytestconfig|tmp_path_factory|sys\.implementation)\b"
    r"|def test\w*\([^)]*\b(?:request|subtests|cache)\b"
)
_PAIR_KEYS = (("input", "output"), ("stdin", "stdout"), ("input", "expected"))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _paths(paths: Any) -> tuple[Path, ...]:
    return tuple(map(Path, [paths] if isinstance(paths, str | Path) else paths))


@attrs.frozen(kw_only=True)
class Python:
    """Runs the item's `tests` against the code in the output, in a sandbox.

    `tests` is Python (asserts, pytest or unittest), or pairs of standard input and output.
    """

    tests: str | None = None
    """For items that have none, like `setup` and `entry_point`."""
    setup: str | None = None
    """Trusted code that both sides run first."""
    entry_point: str | None = None
    timeout: float = 10
    """Seconds on the clock for one candidate and its tests."""
    memory_mb: int = 1024
    confine: bool = True
    hide: tuple[Path, ...] = attrs.field(default=(), converter=_paths)
    """Files and folders among the installed libraries that candidates must not read."""
    workers: int = attrs.field(default=_cores(), eq=False)
    _pool: Pool = attrs.field(init=False, eq=False, repr=False)
    _pytest_pool: Pool = attrs.field(init=False, eq=False, repr=False)

    def identity(self) -> dict[str, Any]:
        """Its settings. Hidden paths count by name, since their content changes no result."""
        settings = attrs.asdict(self, recurse=False, filter=lambda field, _: bool(field.eq))
        return settings | {"hide": [str(path) for path in self.hide]}

    def __attrs_post_init__(self) -> None:
        for name, low, high in (
            ("timeout", 0.01, 86_400),
            ("memory_mb", 64, 2**24),
            ("workers", 1, 1024),
        ):
            if not low <= (value := getattr(self, name)) <= high:
                raise InputError(f"setting {name!r} is {value}. Choose from {low} to {high:,}.")
        if self.entry_point is not None and not self.entry_point.isidentifier():
            raise InputError(f"setting 'entry_point': {self.entry_point!r} is not a Python name.")
        if self.tests is not None:
            try:
                compile(self.tests, "tests", "exec")
            except (SyntaxError, ValueError) as error:
                raise InputError(f"setting 'tests' is not Python: {error}. Correct it.") from None
        for path in self.hide:
            if not path.exists():
                raise InputError(f"setting 'hide': there is no {path}. Correct it.")
        limits = Limits(self.timeout, self.memory_mb, self.confine, self.hide)
        object.__setattr__(self, "_pool", Pool(limits))
        # Apart, because every module in a fork server makes its forks slower.
        with_pytest = attrs.evolve(limits, preload=("inside.with_pytest",))
        object.__setattr__(self, "_pytest_pool", Pool(with_pytest))

    @property
    def __traits__(self) -> Traits:
        return Traits(
            revision=3,
            scale=PASS_FAIL,
            workers=self.workers,
            prepare=self.prepare,
            references=("tests", "test", "setup", "entry_point"),
        )

    def prepare(self, session: "Session") -> "Python":
        """Refuses before anything is spent, where candidates cannot be confined."""
        if not session.dry_run:
            self._pool.warm()
        return self

    def grade(self, output: str, example: Example) -> Grade:
        """Runs the code in `output` against the item's tests, in a sandbox."""
        try:
            pairs = _pairs(example, "tests") or _pairs(example, "test")
            tests = "" if pairs else _code(example, "tests") or _code(example, "test") or self.tests
            if not (tests := tests or "") and not pairs:
                raise missing("tests")
            entry_point = _code(example, "entry_point").strip() or self.entry_point
            if entry_point and not entry_point.isidentifier():
                raise missing("entry_point")
            setup = _code(example, "setup") or self.setup or ""
            output = response_of(output, example).text
        except Unscored as reason:
            return Grade.unscored(str(reason))
        if not setup and is_prompt(example.input, entry_point):
            setup = example.input
        if len(output) > MAX_CODE_CHARS:
            return fail(f"the output is over the limit of {MAX_CODE_CHARS:,} characters")
        if not (programs := sources(output, setup, entry_point, tests)):
            return EMPTY
        threads = not pairs and any(map(_CONCURRENT.search, (tests, setup, *programs)))
        both = {"setup": setup, "entry_point": entry_point, "threads": threads}
        asserts = bool(_ASSERTS.search(f"{tests}\n{setup}"))
        wanted = wanted_globals(tests, setup, programs)
        programs = [with_imports(program, tests, setup, entry_point) for program in programs]
        pool = self._pytest_pool if _USES_PYTEST.search(tests) else self._pool
        return pool.run(
            both | {"tests": tests, "pairs": pairs, "asserts": asserts, "wanted": wanted},
            both | {"sources": programs},
            inline=not pairs and _allows_inline(f"{setup}\n{tests}"),
        )


def _allows_inline(trusted: str) -> bool:
    """Whether the tests patch nothing, and have no library objects to hand to the candidate."""
    imports = (first or rest for first, rest in _IMPORTS.findall(trusted))
    modules = {name.split()[0] for names in imports for name in names.split(",") if name.strip()}
    return modules <= _PLAIN_MODULES and not (
        _NEEDS_TWO_PROCESSES.search(trusted) or _LIBRARY_OBJECTS.search(trusted)
    )


def _pairs(example: Example, field: str) -> list[tuple[str, str]]:
    """A field's pairs of standard input and expected output. Empty if it holds something else."""
    try:
        value = from_cell(example.get(field, ""))
    except ValueError:
        return []
    if isinstance(value, Mapping) and not value.get("fn_name"):
        inputs, outputs = value.get("inputs"), value.get("outputs")
        if isinstance(inputs, list) and isinstance(outputs, list) and len(inputs) == len(outputs):
            value = list(zip(inputs, outputs, strict=True))
        else:
            value = [value]
    if not isinstance(value, list | tuple):
        return []
    pairs = [_pair(case) for case in value]
    return pairs if all(pairs) else []  # type: ignore[return-value]


def _pair(case: Any) -> tuple[str, str] | None:
    if isinstance(case, Mapping) and case.get("testtype", "stdin") == "stdin":
        case = next(([case[a], case[b]] for a, b in _PAIR_KEYS if a in case and b in case), None)
    match case:
        case [str(given), str(expected)]:
            return given, expected
    return None


def _code(example: Example, field: str) -> str:
    """A field that holds code, as text or as a list of statements. Empty when it is blank."""
    value = example.get(field, "")
    try:
        value = from_cell(value)
    except ValueError:
        value = str(value)  # code that happens to start with a bracket
    if isinstance(value, list | tuple) and all(isinstance(line, str) for line in value):
        value = "\n".join(value)
    if not isinstance(value, str):
        raise missing(field)
    return value if value.strip() else ""
