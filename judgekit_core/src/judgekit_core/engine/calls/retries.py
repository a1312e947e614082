"""Retries transient errors, for models, judges and systems alike."""

import asyncio
import contextlib
import random
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import attrs

from judgekit_core.api.calls import Adapted, TryAgain, Unreachable
from judgekit_core.api.errors import CannotFinish, JudgekitError
from judgekit_core.engine.calls.meter import RESUME
from judgekit_core.engine.transient import Outage

T = TypeVar("T")

ATTEMPTS = {"failed": 5, "timed out": 2, "throttled": 8, "adapted": 5}
"""A call is given up when this many of its attempts have ended in one way."""
MOST_ATTEMPTS = 30
FIRST_WAIT, LONGEST_WAIT = 0.5, 8.0
LONGEST_RETRY_AFTER = 120
DOWN_AFTER = 5
"""A service is down when this many calls are given up with no answer to any call meanwhile.
Fewer may be the fault of their inputs."""


class AttemptTimedOut(TryAgain):
    """One attempt at a model call outlasted the session's timeout."""


@attrs.define
class Service:
    """The state of the calls to one model, judge or system."""

    name: str
    log: Callable[..., None]
    required: bool = True
    """When it is down, stop the work. Otherwise go on, without retries until it answers again."""
    retries: int | None = None
    _answers: int = 0
    _given_up: int = 0
    _next_start: float = 0.0
    _fatal: JudgekitError | None = None
    _stopped: asyncio.Event = attrs.Factory(asyncio.Event)

    async def call(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """The result of `attempt`, which is repeated while it raises `TryAgain`.

        Raises `Outage` when this call is given up, and `CannotFinish` when every call should be.
        """
        try:
            if self._fatal:
                raise self._fatal.with_traceback(None)
            return await self._retried(attempt)
        except JudgekitError as error:
            self._fatal = self._fatal or error
            self._stopped.set()
            raise

    async def take_turn(self, per_minute: float | None) -> None:
        """Wait until a rate limit allows one more attempt."""
        now = start = time.monotonic()
        if per_minute:
            start = max(now, self._next_start)
            self._next_start = start + 60 / per_minute
        await self._wait(start - now)

    async def _retried(self, attempt: Callable[[], Awaitable[T]]) -> T:
        ended: dict[str, int] = {}
        attempts = 0
        answers_at_start = answers = self._answers
        while True:
            try:
                result = await attempt()
            except TryAgain as error:
                fault = error
            else:
                self._answers, self._given_up = self._answers + 1, 0
                return result
            kind = _kind(fault)
            attempts += 1
            if self._answers > answers:  # a call that lost its turn to others has not failed
                answers, ended["throttled"] = self._answers, 0
            ended[kind] = ended.get(kind, 0) + 1
            if ended[kind] >= self._attempts(kind) or attempts == MOST_ATTEMPTS:
                break
            wait = _backoff(ended[kind]) if fault.after is None else fault.after
            if wait > LONGEST_RETRY_AFTER:
                raise CannotFinish(
                    f"{self.name} asks for a wait of {wait:,.0f} s ({fault}). {RESUME}"
                )
            self.log("call_retried", model=self.name, attempt=attempts, cause=str(fault), wait=wait)
            await self._wait(wait)
        if self._answers == answers_at_start:
            self._given_up += DOWN_AFTER if isinstance(fault, Unreachable) else 1
            if self._given_up >= DOWN_AFTER and self.required:
                raise CannotFinish(f"{self.name} is not answering ({fault}). {RESUME}")
        self.log("call_failed", model=self.name, attempts=attempts, cause=str(fault))
        times = "once, with" if attempts == 1 else f"{attempts} times, last with"
        raise Outage(f"the call failed {times}: {fault}")

    def _attempts(self, kind: str) -> int:
        if self._given_up >= DOWN_AFTER:
            return 1
        if self.retries is not None and kind == "failed":
            return self.retries + 1
        return ATTEMPTS[kind]

    async def _wait(self, seconds: float) -> None:
        """Sleep, but stop early when another call has met a fatal error."""
        if seconds > 0:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._stopped.wait(), seconds)
        if self._fatal:
            raise self._fatal.with_traceback(None)


def _kind(fault: TryAgain) -> str:
    if isinstance(fault, AttemptTimedOut):
        return "timed out"
    if isinstance(fault, Adapted):
        return "adapted"
    return "throttled" if fault.throttled else "failed"


def _backoff(failures: int) -> float:
    """Seconds, jittered so that calls that failed together do not return together."""
    return round(min(FIRST_WAIT * 2.0 ** (failures - 1), LONGEST_WAIT) * random.uniform(0.5, 1), 3)
