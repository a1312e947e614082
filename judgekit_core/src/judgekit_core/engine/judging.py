"""Calls a judge for the session: masks what it sees, retries it and caches its answers."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol, TypeVar

import attrs

from judgekit_core.api.errors import InputError, JudgekitError, Unscored
from judgekit_core.api.records import Example, Verdict
from judgekit_core.codec import plain
from judgekit_core.engine.calls.retries import Service
from judgekit_core.engine.timing import TimedOut
from judgekit_core.engine.transient import Outage, raising_transient
from judgekit_core.plugins.adapt import Adapter, takes_session
from judgekit_core.secrets import Redactor, describe

T = TypeVar("T")

NOT_CALLED = "not called: this is a dry run"
"""The reason that a dry run gives for a missing reply or verdict."""


class Context(Protocol):
    """What a consultant needs of the session."""

    dry_run: bool
    redact: Redactor

    def key(self, component: object, *parts: Any) -> str: ...

    async def invoke(self, method: Callable[..., Any], *arguments: Any) -> Any: ...

    async def cached(
        self, key: str, kind: type[T], make: Callable[[], Awaitable[T]], keep: Callable[[T], bool]
    ) -> tuple[T, bool]: ...


class Consultant:
    """The calls to one judge in one session."""

    def __init__(self, judge: Adapter[object], log: Callable[..., None]) -> None:
        self.judge = judge
        self._fingerprint = judge.traits.fingerprint() if judge.traits.fingerprint else None
        self._service = Service("the judge", log)

    async def answer(
        self,
        session: Context,
        method: Callable[..., Any],
        arguments: tuple[Any, ...],
        kind: Any,
        check: Callable[[Any], T | None],
    ) -> T:
        """See `Session.consult`. Answers are reused only for a judge that has a fingerprint."""
        shown = session.redact.record(arguments)

        def attempt() -> Awaitable[Any]:
            return raising_transient(session.invoke(method, *shown))

        async def make() -> Any:
            if session.dry_run and not (self.judge.traits.runs_in_dry_run or takes_session(method)):
                return kind(None, NOT_CALLED)
            try:
                answer = await self._service.call(attempt)
            except JudgekitError:
                raise
            except (Outage, TimedOut) as error:
                undecided = kind(None, session.redact(str(error)))
                return attrs.evolve(undecided, failed=True) if kind is Verdict else undecided
            except Unscored as reason:
                return kind(None, session.redact(str(reason)))
            except Exception as error:
                return kind(None, f"the judge raised {describe(error, session.redact)}")
            if (checked := check(answer)) is not None:
                return checked
            returned = session.redact(repr(answer))[:80]
            return kind(None, f"the judge returned {returned}, not a {kind.__name__}")

        result: T
        if self._fingerprint is None:
            result = await make()
        else:
            shown = tuple(map(_untimed, shown))
            key = session.key(self.judge, self._fingerprint, *shown)
            result, _ = await session.cached(key, kind, make, _is_decided)
        return result


def _untimed(argument: Any) -> Any:
    """Latency differs in every run, so a judge that saw it could never be cached."""
    if isinstance(argument, Example) and argument.response:
        return attrs.evolve(argument, response=attrs.evolve(argument.response, seconds=None))
    return argument


def _is_decided(answer: Any) -> bool:
    if isinstance(answer, Verdict):
        return answer.value is not None
    return attrs.astuple(answer, recurse=False)[0] is not None


def as_verdict(result: object) -> Verdict | None:
    """What a judge returned, as a Verdict, or None when it is neither a Verdict nor a bool."""
    if not isinstance(result, Verdict):
        is_bool = type(result).__name__ in ("bool", "bool_")  # numpy's too
        return Verdict(bool(result)) if is_bool else None
    if result.passed is None or type(result.passed) is bool:
        return result
    if type(passed := plain(result.passed)) is not bool:
        raise InputError(
            f"a judge returned a Verdict whose `passed` is of type {type(result.passed).__name__}. "
            "Give True, False or None. A rating goes in Verdict(label=...)."
        )
    return attrs.evolve(result, passed=passed)
