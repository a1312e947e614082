"""The `math` grader."""

import importlib.util
import json
import re
import subprocess
import sys
import weakref
from collections import deque
from pathlib import Path
from typing import Any, ClassVar

import attrs

from judgekit_core import CannotFinish, Example, Grade, InputError, Traits, Unscored
from judgekit_graders.base import (
    PASS,
    PASS_FAIL,
    TextGrader,
    accepted_texts,
    clipped,
    fail,
    missing,
    quoted,
)
from judgekit_graders.final_number import last_number
from judgekit_graders.marked import first_sentence, marks
from judgekit_graders.numerals import SCALES, notation
from judgekit_graders.units import Unit, conflict

MAX_EXPRESSION_CHARS = 2000
_FORMULA = re.compile(
    r"(?s)(?<!\\)(\$\$?)(?!\d[\d.,]*+ [a-z]{2})((?:\\.|[^$\\]){1,2000}+)\1"
    r"|\\[(\[](.{1,2000}?)\\[)\]]"
)
_NOT_PROSE = re.compile(
    r"\\[a-z]+(?:\{[A-Za-z ]*\})?|\b(?:sqrt|sin|cos|tan|log|ln|exp|pi|and|or)\b"
)
_TEXT_UNIT = re.compile(
    r"(?<=[\d}i])[\\,~ ]*\\(?:text|mathrm|mbox)\{(?! ?[eij]\})[^{}\d]*\}(?:\^\{?\d\}?)?$"
)
_BARE_UNIT = re.compile(r"(?<=\d)(?: [a-z°]|(?=[a-z]{2}))[a-z /]*(?:\^\d)?$")
_ENDS_IN_WORD = re.compile(r"[^\W\d]{2}$")
_SCALE = re.compile(rf"(?<=\d)[\\,~ ]*(?:\\[a-z]+\{{ ?)?({'|'.join(SCALES)})s?\b(?(1)\}}?)")


class _Workers:
    """Child processes that are started on demand and reused."""

    def __init__(self) -> None:
        self._idle: deque[subprocess.Popen[str]] = deque()
        weakref.finalize(self, _close, self._idle)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Workers, ()

    def ask(self, *request: object) -> str:
        """A worker's reply, which is empty when it reached the time limit."""
        try:
            worker = self._idle.pop()
        except IndexError:
            worker = _start()
        assert worker.stdin and worker.stdout
        print(json.dumps(request), file=worker.stdin, flush=True)
        if reply := worker.stdout.readline().strip():
            self._idle.append(worker)
        else:
            _close(deque([worker]))
        return reply


def _start() -> "subprocess.Popen[str]":
    worker = subprocess.Popen(
        [sys.executable, "-P", str(Path(__file__).with_name("math_worker.py"))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )
    if not (worker.stdout and worker.stdout.readline()):
        _close(deque([worker]))
        raise CannotFinish('Math-Verify did not start. Run: python -c "import math_verify"')
    return worker


def _close(workers: "deque[subprocess.Popen[str]]") -> None:
    for worker in workers:
        worker.kill()
        worker.communicate()


@attrs.frozen
class Math(TextGrader[list[str]]):
    """Passes when the final answer is mathematically equal to an accepted expression."""

    __traits__: ClassVar[Traits] = Traits(revision=1, scale=PASS_FAIL, workers=2)

    timeout: float = attrs.field(default=10)
    """The seconds that one comparison may take. After that the item is unscored."""
    _workers: _Workers = attrs.field(factory=_Workers, init=False, eq=False, repr=False)

    @timeout.validator
    def _check_timeout(self, _: object, seconds: float) -> None:
        if not 0.01 <= seconds <= 3600:
            raise InputError(f"setting 'timeout' is {seconds}. Choose from 0.01 to 3,600 seconds.")

    def __attrs_post_init__(self) -> None:
        if importlib.util.find_spec("math_verify") is None:
            raise InputError(
                "the `math` grader needs Math-Verify. In the judgekit folder, run: "
                "pip install '.[math]'"
            )

    def reference(self, example: Example) -> list[str]:
        if accepted := [_expression(text) or text for text in accepted_texts(example)]:
            return accepted
        raise missing()

    def check(self, answer: str, reference: list[str]) -> Grade:
        if not (found := _expression(answer)):
            return fail("the answer has no expression")
        if len(found) > MAX_EXPRESSION_CHARS:
            return fail(f"the expression is over {MAX_EXPRESSION_CHARS:,} characters long")
        if found in reference:
            return PASS
        wrong = fail(f"found {clipped(found)}, expected {clipped(reference[0])}")
        # Units are dropped before comparing, which alone would take 5 miles for 5 km.
        if any(
            number.value is None and _ENDS_IN_WORD.search(number.text)
            for number in notation().numerals(found)
        ):
            raise Unscored(f"cannot read the scale of {quoted(found)}")
        if not (
            accepted := [
                _as_latex(text) for text in reference if not conflict(_unit(text), _unit(found))
            ]
        ):
            return wrong
        match self._workers.ask(accepted, _as_latex(found), self.timeout):
            case "equal":
                return PASS
            case "different":
                return wrong
            case "bad expected" if "\\" not in (text := _as_words(reference[0])):  # such as a time
                return PASS if _as_words(found) == text else wrong
            case "bad expected":
                raise Unscored(f"cannot read `expected` as an expression: {quoted(reference[0])}")
            case "bad answer":
                raise Unscored(f"cannot read the answer as an expression: {quoted(found)}")
        raise Unscored(f"comparing {quoted(found)} was stopped at the limit of {self.timeout:g} s")


def _expression(text: str) -> str:
    """The marked answer, or else the last formula or number. Empty when there is none."""
    for mark in marks(text):
        if mark.enclosed:
            return mark.text
        stated = first_sentence(mark.text)
        if (formula := _FORMULA.match(mark.text.lstrip(" \n*:"))) and " or " not in stated:
            return (formula[2] or formula[3]).strip()
        if found := _last(stated) or (mark.explicit and _last(mark.text)):
            return found
        if mark.explicit:
            return ""
    return _last(text)


def _last(text: str) -> str:
    text = text.strip().strip("*").removesuffix(".").strip("*")
    formulas = deque(_FORMULA.finditer(text), maxlen=1)
    if text.isalpha() or not re.search(
        r"[A-Za-z]{4}|\b(?:[Ii]s|[Ii]t|[Ss]o|[Nn]ot?|[Tt]he)\b", _NOT_PROSE.sub("", text)
    ):
        return _FORMULA.sub(lambda formula: formula[2] or formula[3], text).strip()
    after = text[formulas[0].end() :] if formulas else text
    if (number := last_number(after, notation())) is not None:
        return "" if number.value is None else number.with_unit
    return (formulas[0][2] or formulas[0][3]).strip() if formulas else ""


def _as_latex(text: str) -> str:
    """The expression with its scale as a power of ten, without its unit, and as LaTeX."""
    text = _SCALE.sub(lambda scale: rf" \times 10^{{{SCALES[scale[1]]}}}", text)
    text = (_BARE_UNIT if _unit(text) and "\\" not in text else _TEXT_UNIT).sub("", text)
    return re.sub(r"(?<![\\A-Za-z])pi\b", r"\\pi", text.replace("**", "^"))


def _as_words(latex: str) -> str:
    return re.sub(r"\\(?:text|math)[a-z]{0,2}\b|\\[ ,]|[{}\s]", "", latex).rstrip(".").lower()


def _unit(text: str) -> Unit:
    last = deque(notation().numerals(text), maxlen=1)
    return last[0].unit if last else Unit()
