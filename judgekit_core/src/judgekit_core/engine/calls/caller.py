"""Makes the model calls that the cache could not answer, with retries and within the limits."""

import time
from typing import Any, Protocol

import attrs

from judgekit_core.api.answers import Usage
from judgekit_core.api.calls import Completion, Cost, Request, TryAgain
from judgekit_core.api.errors import JudgekitError, Unscored
from judgekit_core.api.protocols import Model
from judgekit_core.codec import digest
from judgekit_core.engine.calls.meter import Budget, Meter
from judgekit_core.engine.calls.retries import AttemptTimedOut, Service
from judgekit_core.engine.calls.tally import Tally
from judgekit_core.engine.calls.tokens import Pricing
from judgekit_core.engine.calls.window import Window
from judgekit_core.engine.timing import Stopwatch, Timer
from judgekit_core.engine.transient import Outage, as_transient
from judgekit_core.plugins.adapt import Adapter, adapt_model
from judgekit_core.plugins.identity import identify
from judgekit_core.secrets import Redactor, describe


class Context(Protocol):
    """What the caller needs of the session, which it also passes on to the model."""

    concurrency: int
    redact: Redactor
    timer: Timer
    tally: Tally | None

    def log(self, event: str, **fields: Any) -> None: ...


@attrs.frozen
class Call:
    """A call that the cache could not answer."""

    key: str
    model: Model
    request: Request


@attrs.frozen
class Route:
    """A model, adapted once, with its prices and the state of the calls to it."""

    model: Adapter[Completion]
    pricing: Pricing
    service: Service


class Caller:
    """Holds what a session's model calls share: the budget, the concurrency and rate limits."""

    def __init__(self, budget: Budget) -> None:
        self.meter = Meter(budget)
        self._window: Window | None = None
        self._services: dict[str, Service] = {}
        self._routes: dict[int, Route] = {}

    def route(self, model: Model, session: Context) -> Route:
        """The adapted model."""
        if id(model) not in self._routes:
            adapter, pricing = adapt_model(model), Pricing.of(model)
            service = Service(pricing.name, session.log, retries=adapter.traits.retries)
            # Two metrics that name one model share its rate limit.
            service = self._services.setdefault(digest(identify(model)), service)
            self._routes[id(model)] = Route(adapter, pricing, service)
            pricing.price(Usage())  # loads the price list now, not while a timeout is running
        return self._routes[id(model)]

    async def call(self, call: Call, session: Context) -> Completion:
        """The model's reply, or a `problem`. Raises an error that would stop every other call."""
        route = self.route(call.model, session)
        worst = self.meter.worst_case(call.model, call.request)
        try:
            if connect := route.model.traits.connect:  # outside the timeout: it may import an SDK
                await connect(session)
            return await route.service.call(
                lambda: self._attempt(route, call.request, worst, session)
            )
        except Outage as outage:
            if session.tally:
                session.tally.outage = True
            return Completion(problem=str(outage))
        except JudgekitError as error:
            error.args = (session.redact(str(error)),)
            raise

    async def _attempt(
        self, route: Route, request: Request, worst: float, session: Context
    ) -> Completion:
        meter = self.meter
        window = self._window = self._window or Window(session.concurrency)
        async with window as ticket:
            await meter.reserve(worst)
            cost = Cost()
            dollars: float | None = 0.0
            try:
                await route.service.take_turn(route.model.traits.requests_per_minute)
                meter.start_call()
                dollars, started = None, time.monotonic()
                completion = await _complete(route.model, request, session)
                cost = route.pricing.cost(completion.usage)
                dollars = cost.dollars
            except TryAgain as fault:
                dollars = 0.0 if fault.free else None
                if fault.usage:
                    cost = route.pricing.cost(fault.usage)
                    dollars = cost.dollars
                if fault.throttled:
                    window.narrow(ticket)
                raise
            finally:
                meter.absorb(cost)
                meter.settle(worst, dollars)
            window.widen()
        seconds = time.monotonic() - started
        if session.tally:
            session.tally.working += seconds
        session.log(
            "call_finished",
            model=route.pricing.name,
            answered_by=completion.model,
            seconds=round(seconds, 3),
            input_tokens=cost.input_tokens,
            output_tokens=cost.output_tokens,
            dollars=cost.dollars,
            problem=completion.problem,
        )
        return completion


async def _complete(model: Adapter[Completion], request: Request, session: Context) -> Completion:
    """One attempt within the timeout. A model that breaks costs one item, not the run."""
    try:
        pending: Any = model.call(request, session)
        completion = await Stopwatch(session.timer).limit(pending)
    except JudgekitError:
        raise
    except TimeoutError:
        raise AttemptTimedOut(str(session.timer.expired())) from None
    except Unscored as reason:
        return Completion(problem=str(reason))
    except Exception as error:
        if fault := as_transient(error):
            raise fault from None
        return Completion(problem=f"the provider raised {describe(error, session.redact)}")
    if isinstance(completion, Completion) and isinstance(completion.text, str):
        return completion
    shown = session.redact(repr(completion))[:80]
    return Completion(problem=f"the provider returned {shown}, not a Completion of text")
