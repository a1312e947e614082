"""Grades or judges one output in one call, as a test case needs."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import attrs

from judgekit_core.answers.parse import parse_answer
from judgekit_core.api.answers import Answer
from judgekit_core.api.errors import Unscored
from judgekit_core.api.protocols import GraderLike, JudgeLike
from judgekit_core.api.records import Example, Grade, Verdict
from judgekit_core.dataset import load_dataset
from judgekit_core.engine.evaluator import prepared
from judgekit_core.engine.session import Session
from judgekit_core.engine.threads import run_blocking
from judgekit_core.files import PathLike
from judgekit_core.plugins.adapt import as_grade
from judgekit_core.plugins.registry import Registry
from judgekit_core.storage.store import Store

T = TypeVar("T")


def grade(
    grader: GraderLike | str, output: Any, /, *, store: PathLike | None = None, **item: Any
) -> Grade:
    """Grade one output and return its Grade. An exception in the grader is raised.

    `grader` is a grader, a function, a calibrated judge or a registered name. The other keywords
    are the item's fields, such as `input`, `expected` and `context`. Model calls are cached in
    the folder `store`, when it is given.
    """
    built = Registry.discover().grader(grader) if isinstance(grader, str) else grader

    async def graded(session: Session) -> Grade:
        adapter = await prepared(built, session)
        try:
            return as_grade(await session.invoke(adapter.call, *_arguments(output, item)))
        except Unscored as reason:
            return Grade.unscored(str(reason))

    return in_session(graded, store)


def judge(
    judge: JudgeLike, output: Any, /, *, store: PathLike | None = None, **item: Any
) -> Verdict:
    """Ask a judge about one output and return its Verdict. The keywords are those of `grade`.

    A verdict is an opinion and needs no card. To get a score, pass a calibrated judge to `grade`.
    """
    try:
        arguments = _arguments(output, item)
    except Unscored as reason:
        return Verdict(None, str(reason))
    return in_session(lambda session: session.verdict(judge, *arguments), store)


def in_session(work: Callable[[Session], Awaitable[T]], store: PathLike | None = None) -> T:
    """Open a session with default limits, and return the result of `work` in it."""

    async def opened() -> T:
        async with Session(Store(store)) as session:
            return await work(session)

    return run_blocking(opened())


def _arguments(output: Any, item: dict[str, Any]) -> tuple[str, Example]:
    """The final text of the output, and the item as a grader receives it."""
    messages = item.get("messages")
    response = parse_answer(Answer(output, messages=messages) if messages else output)
    [example] = load_dataset([{"id": "1", **item, "output": response.text}])
    context = example.context if response.context is None else response.context
    return response.text, attrs.evolve(example, context=context, response=response)
