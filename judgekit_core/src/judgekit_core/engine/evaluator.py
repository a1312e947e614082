"""Takes one example from input to scores."""

import asyncio
import inspect
import itertools
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar

import attrs

from judgekit_core.answers.nodes import decoded
from judgekit_core.answers.parse import is_messages, is_plain, parse_answer
from judgekit_core.answers.usage import parse_usage
from judgekit_core.api.answers import Answer, Response
from judgekit_core.api.errors import JudgekitError, Unscored
from judgekit_core.api.records import Example, Grade
from judgekit_core.codec import digest, encode
from judgekit_core.engine.fields import unrecorded
from judgekit_core.engine.session import Session
from judgekit_core.engine.transient import Outage
from judgekit_core.plugins.adapt import Adapter, adapt_grader, as_grade, traits_of
from judgekit_core.results import Item, Try
from judgekit_core.secrets import Redactor, describe
from judgekit_core.storage.run import Line, encode_item
from judgekit_core.tables.cells import parse_label

if TYPE_CHECKING:
    from judgekit_core.engine.journal import Journal

T = TypeVar("T")
Batch = tuple[list[Line], list[bytes]]
"""Graded items and their encodings, with secrets masked in both."""
BATCH_SIZE = 64
"""Recorded outputs that need no waiting are graded this many at a time, which is faster."""
Grading = Callable[[str, Example, Session], Any]
_QUESTION_FIELDS = {"turns", "choices"}
_WITHHELD = "withheld, since the item holds a secret from the environment"


@attrs.frozen
class Job:
    """What is to be done to every example."""

    system: object
    """None to grade recorded outputs."""
    fingerprint: Any
    graders: Mapping[str, Adapter[object]]
    lower_is_better: Collection[str]
    repeats: Sequence[int]
    retry_unscored: bool = False
    needs_timing: bool = False

    @staticmethod
    def fingerprint_of(system: object) -> Any:
        """What a system says that its outputs depend on, or None when they may not be reused."""
        fingerprint = traits_of(system).fingerprint
        return fingerprint() if fingerprint else None


class Evaluator:
    """Gets each example's answer, parses it once and grades it."""

    def __init__(self, job: Job, session: Session, journal: "Journal | None" = None) -> None:
        self._generator = None
        if job.system is not None:
            from judgekit_core.engine.generation import Generator  # late, for a quick start

            self._generator = Generator(
                job.system, job.fingerprint, session, job.needs_timing, journal
            )
        self._graders = [
            (name, _grading(grader, job.system is not None)) for name, grader in job.graders.items()
        ]
        self._references = _QUESTION_FIELDS.union(
            *(grader.traits.references for grader in job.graders.values())
        )
        self._lower_is_better = job.lower_is_better
        self._sessions = [session.view(repeat=repeat) for repeat in job.repeats]
        waits = job.system is not None or any(map(_waits, job.graders.values()))
        self._batch_size = 1 if waits else BATCH_SIZE
        self._redact = session.redact
        self._attempts = range(2 if job.retry_unscored else 1)

    @property
    def reused(self) -> int:
        """How many outputs so far came from the cache."""
        return self._generator.reused if self._generator else 0

    def references(self, example: Example) -> dict[str, str] | None:
        """The example's `Item.references`."""
        found = sorted(self._references & example.fields.keys())
        return {name: _hash(example.fields[name]) for name in found} or None

    async def stream(self, examples: Iterable[Example], take: Callable[[Batch], None]) -> None:
        """Grade the examples, `concurrency` at a time, and hand them to `take` in order."""
        await self._sessions[0].stream(self._batch, batched(examples, self._batch_size), take)

    async def _batch(self, examples: list[Example]) -> Batch:
        # One try after another, so that a system with state answers in the order of the repeats.
        lines = [await self._try(e, session) for e in examples for session in self._sessions]
        if len(self._sessions) == 1:
            encoded = list(map(encode, lines))
        if len(self._sessions) > 1 or self._redact.finds(b"\n".join(encoded)):
            pairs = [
                item_and_line(e, [one.as_try() for one in tries], tries[0].references, self._redact)
                for e, tries in zip(examples, batched(lines, len(self._sessions)), strict=True)
            ]
            lines, encoded = [Line.of(item) for item, _ in pairs], [line for _, line in pairs]
        if len(examples) > 1:  # nothing above has waited, and Ctrl-C must get in
            await asyncio.sleep(0)
        return lines, encoded

    async def _try(self, example: Example, session: Session) -> Line:
        if self._generator and "trace_id" in example.fields:
            example = unrecorded(example)
        output = example.output
        line = Line(
            example.id,
            example.slice,
            None,
            {},
            {},
            example.input,
            example.expected,
            example.cluster,
        )
        line.dataset_context = example.context
        if example.fields:
            line.references = self.references(example)
        if (
            self._generator
            or output is None
            or "messages" in example.fields
            or not is_plain(output)
        ):
            try:
                response = await self._response(example, session)
            except JudgekitError:
                raise
            except Unscored as reason:
                line.outage = isinstance(reason, Outage)
                return self._without_output(line, str(reason), None)
            except (Exception, SystemExit) as error:
                why = f"the system raised {describe(error, self._redact)}"
                return self._without_output(line, why, 0.0)
            if response is None:
                if self._generator is None:
                    return self._without_output(line, "the item has no recorded output", 0.0)
                response, session = _stand_in(example, session)
            output, example = response.text, with_response(example, response)
            if response.context is not None:
                line.dataset_context = None
            line.context, line.reasoning = response.context, response.reasoning or None
            line.messages, line.seconds = response.messages, response.seconds
            line.usage, line.cost = response.usage, response.cost
        line.output = output
        for name, grading in self._graders:
            for _ in self._attempts:
                try:
                    grade = grading(output, example, session)
                    if type(grade) is not Grade:
                        grade = as_grade(await grade if inspect.isawaitable(grade) else grade)
                    score = grade.value
                except JudgekitError:
                    raise
                except Unscored as reason:
                    grade, score = Grade.unscored(str(reason)), None
                except (Exception, SystemExit) as error:
                    why = f"the grader raised {describe(error, self._redact)}"
                    grade, score = Grade.unscored(why), None
                if score is not None:
                    break
            line.scores[name] = score
            if grade.reason or score is None:
                line.reasons[name] = str(grade.reason) or "the grader gave no score"
            if grade.details:
                line.details = (line.details or {}) | {name: grade.details}
        return line

    async def _response(self, example: Example, session: Session) -> Response | None:
        if self._generator is None:
            return _recorded(example)
        try:
            return await self._generator.answer(example, session)
        except Unscored as reason:
            if len(self._attempts) == 1 or isinstance(reason, Outage):  # which had its retries
                raise
        return await self._generator.answer(example, session)

    def _without_output(self, line: Line, reason: str, score: float | None) -> Line:
        line.error = reason
        for name, _ in self._graders:
            # Where lower is better, 0 would reward a crash.
            line.scores[name] = None if name in self._lower_is_better else score
            line.reasons[name] = reason
        return line


async def prepared(grader: object, session: Session, name: str = "") -> Adapter[object]:
    """The grader of the metric `name`, adapted after its `prepare` step if it has one."""
    prepare = traits_of(grader).prepare
    return adapt_grader(await session.invoke(prepare) if prepare else grader, name)


def with_response(example: Example, response: Response) -> Example:
    """The example as graders see it: with the parsed answer, and any context that came with it."""
    context = example.context if response.context is None else response.context
    return attrs.evolve(example, context=context, response=response)


def _recorded(example: Example) -> Response | None:
    """The item's own `output` or `messages`, parsed."""
    output, messages = example.output, example.fields.get("messages")
    # Beside an output, a column called `messages` may be something else, such as a count.
    if messages and (output is None or is_messages(decoded(messages))):
        response = parse_answer(Answer(output, messages=messages))
        return _measured(response, example.fields) if "trace_id" in example.fields else response
    return None if output is None else parse_answer(output)


def _measured(response: Response, trace: Mapping[str, Any]) -> Response:
    """The response with the latency, tokens and cost that its trace recorded."""
    seconds, cost = (
        float(value) if type(value := decoded(trace.get(name))) in (int, float) else None
        for name in ("latency", "cost")
    )
    usage = parse_usage(decoded(trace.get("usage"))) or response.usage
    return attrs.evolve(response, seconds=seconds, usage=usage, cost=cost)


def _stand_in(example: Example, session: Session) -> tuple[Response, Session]:
    """For a dry run: an output of a likely length that no cache entry can match."""
    unique = digest(example.id, session.repeat)[:8]
    session = session.view()
    session.stand_in = True
    return Response(f"{example.output or 'An answer of a usual length. ' * 28} {unique}"), session


def item_and_line(
    example: Example, tries: Sequence[Try], references: dict[str, str] | None, redact: Redactor
) -> tuple[Item, bytes]:
    """An item and its line in a run file, with secrets masked in both."""
    item = Item.of(example, tries, references)
    if redact.finds(line := encode_item(item)):
        tries = [_masked(one, example, redact) for one in tries]
        item = redact.value(Item.of(example, tries, references))
        line = redact.json(encode_item(item))
    return item, line


def _masked(one: Try, example: Example, redact: Redactor) -> Try:
    answer = one.output, one.messages, one.context
    leaked = redact.record(answer) is not answer
    if one.output is None or not (leaked or redact.record(example) is not example):
        return one
    # A grader may quote a part of the secret, which no later masking would find.
    reasons = dict.fromkeys(one.reasons, _WITHHELD)
    return attrs.evolve(one, reasons=reasons, details=None, masked=leaked)


def batched(values: Iterable[T], size: int) -> Iterator[list[T]]:
    """The values in lists of `size`."""
    remaining = iter(values)
    return iter(lambda: list(itertools.islice(remaining, size)), [])


def _hash(value: Any) -> str:
    """The same for a value from JSON and for its text in a sheet."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = parse_label(value)
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return digest(int(value) if isinstance(value, bool) else value)[:8]


def _waits(grader: Adapter[object]) -> bool:
    return bool(grader.traits.workers or grader.takes_session or grader.is_async)


def _grading(grader: Adapter[object], beside_system: bool) -> Grading:
    """The way to call a grader: in threads, with the session, within the timeout or directly."""
    call = grader.call
    if grader.traits.workers:
        slots = asyncio.Semaphore(grader.traits.workers)

        async def in_thread(output: str, example: Example, session: Session) -> object:
            if session.dry_run:
                return Grade.unscored("not graded: this is a dry run")
            async with slots:
                return await session.threads.run(call, output, example)

        return in_thread
    if grader.takes_session:
        return lambda output, example, session: call(output, example, session=session)
    if grader.is_async:
        return lambda output, example, session: session.timed(call, output, example)

    def noting_time(output: str, example: Example, session: Session) -> object:
        started = monotonic()
        try:
            return call(output, example)
        finally:  # a slow grader must not count against an async system
            session.timer.note_blocked(started)

    return noting_time if beside_system else lambda output, example, _: call(output, example)
