"""What components share while they work: the cache, the budget, the log and the repeat index."""

import asyncio
import inspect
import os
from collections.abc import Awaitable, Callable, Hashable, Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from time import monotonic
from typing import Any, Self, TypeVar

import attrs

from judgekit_core.api.calls import Completion, Cost, Request
from judgekit_core.api.protocols import Model
from judgekit_core.api.records import Example, Verdict
from judgekit_core.codec import canonical
from judgekit_core.engine.cache import Cache
from judgekit_core.engine.calls.caller import Call, Caller
from judgekit_core.engine.calls.meter import Budget
from judgekit_core.engine.calls.tally import Tally
from judgekit_core.engine.fields import blind
from judgekit_core.engine.judging import NOT_CALLED, Consultant, as_verdict
from judgekit_core.engine.keys import Keys
from judgekit_core.engine.timing import Timer
from judgekit_core.plugins.adapt import adapt_judge, takes_session
from judgekit_core.secrets import Redactor
from judgekit_core.storage.store import Store

T = TypeVar("T")
R = TypeVar("R")


class Session:
    """Open it with `async with`. One session has one budget, however many runs it serves."""

    def __init__(
        self,
        store: Store | None = None,
        *,
        budget: Budget | None = None,
        concurrency: int = 8,
        timeout: float = 120,
        seed: int = 0,
        dry_run: bool = False,
        fresh: bool = False,
        log: Any = None,
    ) -> None:
        self.store = store or Store(None)
        self.concurrency = concurrency
        self.timeout = timeout
        """Seconds for one output, one grade or one attempt at a model call."""
        self.seed = seed
        self.dry_run = dry_run
        self.fresh = fresh
        """Whether to ignore what earlier sessions cached. New results replace the old ones."""
        self.repeat = 0
        self.generation: int | str = 0
        """Cache entries count only within their generation."""
        self.pending: list[Call] = []
        """In a dry run, the calls that a real one would make."""
        self.remarks: list[str] = []
        """In a dry run, sentences to print under the bill."""
        self.stand_in = False
        """Whether the output being graded was made up by a dry run."""
        self.tally: Tally | None = None
        """Set while the system under test answers."""
        self.caller = Caller(budget or Budget())
        self.redact = Redactor()
        self.timer = Timer(timeout, serial=concurrency == 1)
        self.threads = self.timer.threads
        """`await threads.run(function, ...)` runs blocking code with no timeout."""
        self._log = log
        self._cache = Cache(self.store, self.redact, fresh=fresh, read_only=dry_run)
        self._reuse = True
        self._exits = AsyncExitStack()
        self._resources: dict[Hashable, asyncio.Future[Any]] = {}
        self._keys = Keys(seed)
        self._consultants: dict[int, tuple[object, Consultant]] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: Any) -> None:
        self.threads.shutdown()
        try:
            for opening in self._resources.values():
                opening.cancel()
            await asyncio.gather(*self._resources.values(), return_exceptions=True)
            await self._exits.__aexit__(*error)
        finally:
            self.store.close()

    @property
    def cost(self) -> Cost:
        """What the session's model calls have cost so far."""
        return self.caller.meter.cost

    def view(
        self, *, repeat: int | None = None, generation: int | str | None = None, fresh: bool = False
    ) -> "Session":
        """The same session at another repeat index or generation. A `fresh` one starts empty."""
        view = object.__new__(type(self))
        vars(view).update(vars(self))
        view.repeat = self.repeat if repeat is None else repeat
        view.generation = self.generation if generation is None else generation
        if fresh:
            view.generation = os.urandom(8).hex()
        return view

    def for_system(self, tally: Tally, reuse: bool) -> "Session":
        """The view that a system answers in. Without `reuse` it reads nothing from the cache."""
        view = self.view()
        view.tally, view._reuse = tally, reuse
        return view

    def log(self, event: str, **fields: Any) -> None:
        """Log an event with its secrets masked, if the session has a logger."""
        if self._log is not None:
            self._log.info(event, **self.redact.value(fields))

    async def resource(
        self, key: Hashable, make: Callable[[], AbstractAsyncContextManager[T]]
    ) -> T:
        """Something opened once and closed with the session, such as an HTTP client."""
        if key not in self._resources:
            self._resources[key] = asyncio.ensure_future(self._exits.enter_async_context(make()))
        opening = self._resources[key]
        opened: T = opening.result() if opening.done() else await asyncio.shield(opening)
        return opened

    async def each(self, work: Callable[[T], Awaitable[R]], values: Iterable[T]) -> list[R]:
        """`work` for every value, `concurrency` at a time, with the results in order."""
        results: list[R] = []
        await self.stream(work, values, results.append)
        return results

    async def stream(
        self,
        work: Callable[[T], Awaitable[R]],
        values: Iterable[T],
        take: Callable[[R], None],
        width: int = 0,
    ) -> None:
        """Like `each`, but hands each result to `take` and keeps none.

        After an error no more work starts. Work under way may finish, since it is paid for.
        """
        queue = enumerate(values)
        early: dict[int, R] = {}
        errors: list[Exception] = []
        turn = 0

        async def worker() -> None:
            nonlocal turn
            try:
                for position, value in queue:
                    if errors:
                        return
                    early[position] = await work(value)
                    while turn in early:
                        take(early.pop(turn))
                        turn += 1
                    if position % 64 == 63:  # work that never waits must still let Ctrl-C in
                        await asyncio.sleep(0)
            except Exception as error:
                errors.append(error)

        await asyncio.gather(*(worker() for _ in range(width or self.concurrency)))
        if errors:
            raise errors[0]

    def key(self, component: object, *parts: Any) -> str:
        """The cache key for what `component` makes of `parts`, in this view and at this seed."""
        return self._keys.of(component, self.repeat, self.generation, list(map(canonical, parts)))

    async def cached(
        self, key: str, kind: type[T], make: Callable[[], Awaitable[T]], keep: Callable[[T], bool]
    ) -> tuple[T, bool]:
        """The value under `key`, made and stored if need be, and whether it was a hit.

        Only values that `keep` accepts are stored.
        """
        # A secret that the system leaks must reach the graders as it is.
        return await self._cache.get(key, kind, make, keep, self._reuse, mask=self.tally is None)

    async def ask(
        self, model: Model, request: Request, accept: Callable[[str], object] = bool
    ) -> Completion:
        """Call a model, or find its answer in the cache. Only replies that `accept` are cached.

        Secrets are masked in every request except those of the system under test.
        """
        tally = self.tally
        if tally is None:
            request = self.redact.record(request)
        key = self._keys.of(model, self.repeat, self.generation, [self._keys.request(request)])

        async def make() -> Completion:
            if not self.dry_run:
                return await self.caller.call(Call(key, model, request), self)
            marked = attrs.evolve(request, stand_in=True) if self.stand_in else request
            self.pending.append(Call(key, model, marked))
            return Completion(problem=NOT_CALLED)

        def usable(reply: Completion) -> bool:
            return reply.problem is None and bool(reply.tool_calls or accept(reply.text))

        if tally is None:
            completion, hit = await self.cached(key, Completion, make, usable)
        else:
            with tally.waiting():
                completion, hit = await self.cached(key, Completion, make, usable)
            tally.cached += hit
            tally.usages.append(completion.usage)
            pricing = self.caller.route(model, self).pricing
            tally.dollars.append(pricing.cost(completion.usage).dollars)
        if hit:
            self.caller.meter.hit()
        return completion

    async def invoke(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Call a component's method, sync or async, within the timeout.

        One that takes `session` gets it and has no overall timeout: each of its model calls has.
        """
        if takes_session(method):
            result = method(*arguments, session=self)
            return await result if inspect.isawaitable(result) else result
        return await self.timed(method, *arguments)

    async def timed(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Await an async function, or run a blocking one in a thread, within the timeout."""
        if self.tally is None:
            return await self.timer.call(method, *arguments)
        started = monotonic()
        with self.tally.waiting():
            result = await self.timer.call(method, *arguments)
        self.tally.working += monotonic() - started
        return result

    async def verdict(self, judge: object, output: str, example: Example) -> Verdict:
        """Any judge's verdict, reached without the labels. A judge that breaks gives none."""
        consultant = self._consultant(judge)
        shown = output, blind(example)
        return await consultant.answer(self, consultant.judge.call, shown, Verdict, as_verdict)

    async def consult(
        self,
        judge: object,
        method: Callable[..., Any],
        arguments: tuple[Any, ...],
        kind: Callable[[None, str], T],
        check: Callable[[Any], T | None],
    ) -> T:
        """Call a judge's `method`, with secrets masked and transient errors retried.

        `kind` is the record of its answer, whose first fields are a decision and a reason.
        `check` turns what the method returned into that record, or returns None if it cannot.
        """
        return await self._consultant(judge).answer(self, method, arguments, kind, check)

    def _consultant(self, judge: object) -> Consultant:
        if id(judge) not in self._consultants:
            self._consultants[id(judge)] = judge, Consultant(adapt_judge(judge), self.log)
        return self._consultants[id(judge)][1]
