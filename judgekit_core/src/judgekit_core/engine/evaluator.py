"""Takes one example from input to scores."""

import asyncio
import inspect
import json
import re
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Collection,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import suppress
from typing import Any

import attrs

from judgekit_core.api.answers import Answer
from judgekit_core.api.errors import JudgekitError, Unscored
from judgekit_core.api.protocols import System
from judgekit_core.api.records import Example, Grade
from judgekit_core.codec import as_text, digest
from judgekit_core.engine.session import Session, takes_session
from judgekit_core.results import Item, Try
from judgekit_core.secrets import describe
from judgekit_core.tables.cells import parse_label

MAX_OUTPUT_CHARS = 16 * 2**20
_ADDRESS = re.compile(r'"<.* at 0x\w+>"')  # all the text that a plain object has
_WITHHELD = "withheld, since the output holds a secret from the environment"
Grading = Callable[[str, Example, Session], Grade | Awaitable[Grade]]


@attrs.frozen
class Job:
    """What is to be done to every example."""

    system: System | None
    fingerprint: Any
    graders: Mapping[str, Any]
    lower_is_better: Collection[str]
    repeats: Sequence[int]

    @staticmethod
    def fingerprint_of(system: System | None) -> Any:
        return getattr(system, "fingerprint", lambda: None)()


class Evaluator:
    def __init__(self, job: Job, session: Session) -> None:
        self._system = job.system
        self._fingerprint = job.fingerprint
        self._graders = {name: _grading(grader) for name, grader in job.graders.items()}
        self._references = {
            name for grader in job.graders.values() for name in getattr(grader, "references", ())
        }
        self._lower_is_better = job.lower_is_better
        self.reused = 0
        self._sessions = [session.view(repeat=repeat) for repeat in job.repeats]

    async def evaluate(self, example: Example) -> Item:
        # One after another, so that a system with state gives its answers in repeat order.
        tries = [await self._try(example, session) for session in self._sessions]
        item = Item.of(example, tries)
        if self._references and (found := self._references & example.fields.keys()):
            hashes = {name: _hash(example.fields[name]) for name in sorted(found)}
            return attrs.evolve(item, references=hashes)
        return item

    async def _try(self, example: Example, session: Session) -> Try:
        output, context = example.output, None
        if self._system is not None:
            try:
                answer = await self._answer(self._system, example, session)
            except JudgekitError:
                raise
            except Unscored as reason:
                return self._without_output(str(reason), None)
            except (Exception, SystemExit) as error:
                return self._without_output(f"the system raised {describe(error)}", 0.0)
            output, context = answer.output, answer.context
            if context is not None:
                example = attrs.evolve(example, context=context)
        if output is None:
            return self._without_output("the item has no recorded output", 0.0)
        scores: dict[str, float | None] = {}
        reasons, details = {}, {}
        for name, grading in self._graders.items():
            try:
                grade = grading(output, example, session)
                if type(grade) is not Grade:
                    grade = _validated(await grade if inspect.isawaitable(grade) else grade)
                scores[name] = grade.value
            except JudgekitError:
                raise
            except (Exception, SystemExit) as error:
                why = (
                    str(error)
                    if isinstance(error, Unscored)
                    else f"the grader raised {describe(error)}"
                )
                grade, scores[name] = Grade.unscored(why), None
            if grade.reason or scores[name] is None:
                reasons[name] = str(grade.reason) or "the grader gave no score"
            if grade.details:
                details[name] = grade.details
        if (masked := session.redact(output)) != output:
            # A reason may quote a part of the secret, which no later masking would find.
            return Try(
                masked, scores, dict.fromkeys(reasons, _WITHHELD), context=context, masked=True
            )
        return Try(output, scores, reasons, details or None, context)

    async def _answer(self, system: System, example: Example, session: Session) -> Answer:
        if self._fingerprint is None:
            return await _generated(system, example, session)
        # An output with a secret in it is graded as it is, and so cannot be cached.
        leaked: list[Answer] = []

        async def make() -> Answer:
            answer = await _generated(system, example, session)
            if session.redact(answer.output) != answer.output:
                leaked.append(answer)
            return answer

        key = session.key(system, self._fingerprint, attrs.evolve(example, output=None))
        answer, hit = await session.cached(key, Answer, make, lambda _: not leaked)
        self.reused += hit
        return leaked[0] if leaked else answer

    def _without_output(self, reason: str, score: float | None) -> Try:
        # Where lower is better, 0 would reward a crash.
        scores = {name: None if name in self._lower_is_better else score for name in self._graders}
        return Try(None, scores, dict.fromkeys(scores, reason), error=reason)


def _hash(value: Any) -> str:
    """The same for a value from JSON and for its text in a sheet."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = parse_label(value)
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return digest(int(value) if isinstance(value, bool) else value)[:8]


async def _generated(system: System, example: Example, session: Session) -> Answer:
    if session.dry_run and not getattr(system, "runs_in_dry_run", False):
        return _stand_in(example, session)
    try:
        result = await session.invoke(system.generate, example)
    except Unscored:
        if session.dry_run:
            return _stand_in(example, session)
        raise
    answer = result if isinstance(result, Answer) else Answer(result)
    output = answer.output
    if isinstance(output, Iterator):
        output = await session.timed("".join, output)
    elif isinstance(output, AsyncIterator):
        output = await session.timed(_joined, output)
    return Answer(_text(output), answer.context)


async def _joined(stream: AsyncIterator[str]) -> str:
    return "".join([piece async for piece in stream])


def _text(output: Any) -> str:
    if output is None:
        raise TypeError("it returned None, not an output")
    text = output.decode() if isinstance(output, bytes) else as_text(output)
    if not isinstance(output, str) and _ADDRESS.fullmatch(text):
        raise TypeError(f"it returned a {type(output).__name__}. Return text or a JSON value")
    if len(text) > MAX_OUTPUT_CHARS:
        raise ValueError("its output is over the limit of 16 Mi characters")
    return text


def _stand_in(example: Example, session: Session) -> Answer:
    """For a dry run: an output of a likely length that no cache entry can match."""
    unique = digest(example.id, session.repeat)[:8]
    return Answer(f"{example.output or 'An answer of a usual length. ' * 28} {unique}")


def _grading(grader: Any) -> Grading:
    method = getattr(grader, "grade", grader)
    if workers := getattr(grader, "workers", 0):
        slots = asyncio.Semaphore(workers)

        async def in_thread(output: str, example: Example, session: Session) -> Grade:
            if session.dry_run:
                return Grade.unscored("not graded: this is a dry run")
            async with slots:
                grade: Grade = await session.threads.run(method, output, example)
                return grade

        return in_thread
    if takes_session(method) or inspect.iscoroutinefunction(method):
        return lambda output, example, session: session.invoke(method, output, example)
    return lambda output, example, session: method(output, example)


def _validated(result: object) -> Grade:
    if isinstance(result, Grade):
        return result
    return Grade.unscored(
        f"the grader returned {type(result).__name__}, not a Grade. Return Grade(passed=...)."
    )
