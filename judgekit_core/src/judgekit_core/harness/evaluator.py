"""Takes one example from input to scores."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import Any

import attrs

from judgekit_core.calls.session import Session, takes_session
from judgekit_core.codec import as_text, digest
from judgekit_core.errors import JudgekitError, Unscored
from judgekit_core.protocols import System
from judgekit_core.records import Answer, Example, Grade
from judgekit_core.run import Item, Try
from judgekit_core.secrets import describe

MAX_OUTPUT_CHARS = 16 * 2**20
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
        self._lower_is_better = job.lower_is_better
        self._sessions = [session.view(repeat=repeat) for repeat in job.repeats]

    async def evaluate(self, example: Example) -> Item:
        # One after another, so that a system with state gives its answers in repeat order.
        tries = [await self._try(example, session) for session in self._sessions]
        return Item.of(example, tries)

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
        return Try(output, scores, reasons, details or None, context)

    async def _answer(self, system: System, example: Example, session: Session) -> Answer:
        async def make() -> Answer:
            if session.dry_run and not getattr(system, "runs_in_dry_run", False):
                return _stand_in(example, session)
            try:
                result = await session.invoke(system.generate, example)
            except Unscored:
                if session.dry_run:
                    return _stand_in(example, session)
                raise
            answer = result if isinstance(result, Answer) else Answer(result)
            if answer.output is None:
                raise TypeError("it returned None, not an output")
            if len(text := as_text(answer.output)) > MAX_OUTPUT_CHARS:
                raise ValueError("its output is over the limit of 16 Mi characters")
            return Answer(session.redact(text), answer.context)

        if self._fingerprint is None:
            return await make()
        key = session.key(system, self._fingerprint, attrs.evolve(example, output=None))
        return (await session.cached(key, Answer, make, lambda _: True))[0]

    def _without_output(self, reason: str, score: float | None) -> Try:
        # Where lower is better, 0 would reward a crash.
        scores = {name: None if name in self._lower_is_better else score for name in self._graders}
        return Try(None, scores, dict.fromkeys(scores, reason), error=reason)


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
