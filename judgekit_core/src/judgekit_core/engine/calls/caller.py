"""Makes the model calls that the cache could not answer, with retries and within the limits."""

import asyncio
import contextlib
import random
import time
from collections import Counter
from typing import TYPE_CHECKING

import attrs

from judgekit_core.api.calls import Adapted, Completion, Request, TryAgain, Unreachable, Usage
from judgekit_core.api.errors import CannotFinish, JudgekitError, Unscored
from judgekit_core.api.protocols import Model
from judgekit_core.codec import digest
from judgekit_core.engine.calls.meter import RESUME, Budget, Meter, name_of
from judgekit_core.engine.calls.tokens import cost_of, price
from judgekit_core.engine.calls.window import Window
from judgekit_core.plugins.identity import identify
from judgekit_core.secrets import describe

if TYPE_CHECKING:
    from judgekit_core.engine.session import Session

ATTEMPTS = {"failed": 5, "timed out": 2, "throttled": 8, "adapted": 5}
"""A call is given up when this many of its attempts have ended in one way."""
MOST_ATTEMPTS = 30
FIRST_WAIT, LONGEST_WAIT = 0.5, 8.0
LONGEST_RETRY_AFTER = 120
DOWN_AFTER = 5
"""Calls given up with no answer to any call since they began. Fewer may be their prompts' fault."""


@attrs.frozen
class Call:
    """A call that the cache could not answer."""

    key: str
    model: Model
    request: Request


class TimedOut(TryAgain):
    """An attempt outlasted the session's timeout."""


@attrs.define
class Lane:
    """How the calls to one model are going."""

    answers: int = 0
    given_up: int = 0
    next_start: float = 0.0
    fatal: JudgekitError | None = None
    stopped: asyncio.Event = attrs.Factory(asyncio.Event)

    async def wait(self, seconds: float) -> None:
        """Sleep, but no longer than there is any point in calling this model."""
        if seconds > 0:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.stopped.wait(), seconds)
        if self.fatal:
            raise self.fatal.with_traceback(None)

    async def take_turn(self, per_minute: float | None) -> None:
        now = start = time.monotonic()
        if per_minute:
            start = max(now, self.next_start)
            self.next_start = start + 60 / per_minute
        await self.wait(start - now)


class Caller:
    def __init__(self, budget: Budget) -> None:
        self.meter = Meter(budget)
        self._window: Window | None = None
        self._lanes: dict[str, Lane] = {}
        self._models: dict[int, tuple[Model, Lane]] = {}

    async def call(self, call: Call, session: "Session") -> Completion:
        """The model's reply, or a `problem`. Raises what no other call would get past either."""
        lane = self._lane(call.model)
        worst = self.meter.worst_case(call.model, call.request)
        try:
            if hasattr(call.model, "connect"):  # outside the timeout: it may import an SDK
                await call.model.connect(session)
            return await self._persist(call, worst, lane, session)
        except JudgekitError as error:
            error.args = (session.redact(str(error)),)
            lane.fatal = lane.fatal or error
            lane.stopped.set()
            raise

    def _lane(self, model: Model) -> Lane:
        if id(model) not in self._models:
            # Two metrics that name one model share its rate limit.
            lane = self._lanes.setdefault(digest(identify(model)), Lane())
            self._models[id(model)] = model, lane
            price(model, Usage())  # loads its price list now, and not while a timeout is running
        return self._models[id(model)][1]

    async def _persist(
        self, call: Call, worst: float, lane: Lane, session: "Session"
    ) -> Completion:
        name = name_of(call.model)
        ended: Counter[str] = Counter()
        answers_at_start = answers = lane.answers
        attempt = 0
        while True:
            attempt += 1
            try:
                return await self._attempt(call, worst, lane, session)
            except TryAgain as error:
                fault = error
            if lane.answers > answers:  # a call that lost its turn to others has not failed
                answers, ended["throttled"] = lane.answers, 0
            kind = _kind(fault)
            ended[kind] += 1
            if ended[kind] == ATTEMPTS[kind] or attempt == MOST_ATTEMPTS:
                break
            wait = _backoff(ended[kind]) if fault.after is None else fault.after
            if wait > LONGEST_RETRY_AFTER:
                raise CannotFinish(f"{name} asks for a wait of {wait:,.0f} s ({fault}). {RESUME}")
            session.log("call_retried", model=name, attempt=attempt, cause=str(fault), wait=wait)
            await lane.wait(wait)
        if lane.answers == answers_at_start:
            lane.given_up += 1
            if lane.given_up >= DOWN_AFTER or isinstance(fault, Unreachable):
                raise CannotFinish(f"{name} is not answering ({fault}). {RESUME}")
        session.log("call_failed", model=name, attempts=attempt, cause=str(fault))
        return Completion(problem=f"the call failed {attempt} times, last with: {fault}")

    async def _attempt(
        self, call: Call, worst: float, lane: Lane, session: "Session"
    ) -> Completion:
        model, meter = call.model, self.meter
        window = self._window = self._window or Window(session.concurrency)
        async with window as ticket:
            await meter.reserve(worst)
            dollars: float | None = 0.0
            try:
                await lane.take_turn(getattr(model, "requests_per_minute", None))
                meter.start_call()
                dollars, started = None, time.monotonic()
                completion = await _complete(call, session)
                cost = cost_of(model, completion.usage)
                meter.absorb(cost)
                dollars = cost.dollars
            except TryAgain as fault:
                dollars = 0.0 if fault.free else None
                if fault.throttled:
                    window.narrow(ticket)
                raise
            finally:
                meter.settle(worst, dollars)
            window.widen()
        lane.answers, lane.given_up = lane.answers + 1, 0
        session.log(
            "call_finished",
            model=name_of(model),
            answered_by=completion.model,
            seconds=round(time.monotonic() - started, 3),
            input_tokens=cost.input_tokens,
            output_tokens=cost.output_tokens,
            dollars=cost.dollars,
            problem=completion.problem,
        )
        return completion


async def _complete(call: Call, session: "Session") -> Completion:
    """One attempt within the timeout. A model that breaks costs one item, not the run."""
    try:
        async with asyncio.timeout(session.timeout):
            completion = await call.model.complete(call.request, session)
    except (TryAgain, JudgekitError):
        raise
    except TimeoutError:
        raise TimedOut(f"no answer within {session.timeout:g} s") from None
    except ConnectionError as error:
        raise TryAgain(describe(error)) from None
    except Unscored as reason:
        return Completion(problem=str(reason))
    except Exception as error:
        return Completion(problem=f"the provider raised {describe(error)}")
    if isinstance(completion, Completion) and isinstance(completion.text, str):
        return completion
    return Completion(problem=f"the provider returned {completion!r:.80}, not a Completion of text")


def _kind(fault: TryAgain) -> str:
    if isinstance(fault, TimedOut):
        return "timed out"
    if isinstance(fault, Adapted):
        return "adapted"
    return "throttled" if fault.throttled else "failed"


def _backoff(failures: int) -> float:
    """Seconds, jittered so that calls that failed together do not return together."""
    return round(min(FIRST_WAIT * 2.0 ** (failures - 1), LONGEST_WAIT) * random.uniform(0.5, 1), 3)
