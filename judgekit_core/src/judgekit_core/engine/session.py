"""What components share while they work: the cache, the budget, the log and the repeat index."""

import asyncio
import copy
import inspect
import os
from collections.abc import Awaitable, Callable, Hashable, Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from typing import Any, Self, TypeVar

import attrs
import msgspec

from judgekit_core.api.calls import Completion, Cost, Request
from judgekit_core.api.errors import JudgekitError, Unscored
from judgekit_core.api.protocols import Model
from judgekit_core.api.records import Example, Verdict
from judgekit_core.codec import digest, encode
from judgekit_core.engine.calls.caller import Call, Caller
from judgekit_core.engine.calls.meter import Budget
from judgekit_core.engine.threads import Threads
from judgekit_core.plugins.identity import identify
from judgekit_core.secrets import Redactor, describe
from judgekit_core.storage.store import Store

T = TypeVar("T")
R = TypeVar("R")

NOT_CALLED = "not called: this is a dry run"
LABEL_FIELDS = frozenset({"human", "label", "raters", "rater", "note", "weight"})
"""Fields that say what people thought of an item. No judge is shown them."""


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
        self.caller = Caller(budget or Budget())
        self.redact = Redactor()
        self.threads = Threads()
        self._log = log
        self._exits = AsyncExitStack()
        self._resources: dict[Hashable, asyncio.Future[Any]] = {}
        self._in_flight: dict[str, asyncio.Event] = {}
        self._made: set[str] = set()
        self._known: dict[int, tuple[object, str]] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        self.threads.close()
        try:
            await self._exits.aclose()
        finally:
            self.store.close()

    @property
    def cost(self) -> Cost:
        return self.caller.meter.cost

    def view(
        self, *, repeat: int | None = None, generation: int | str | None = None, fresh: bool = False
    ) -> "Session":
        """The same session at another repeat index or generation. A `fresh` one starts empty."""
        view = copy.copy(self)
        view.repeat = self.repeat if repeat is None else repeat
        view.generation = self.generation if generation is None else generation
        if fresh:
            view.generation = os.urandom(8).hex()
        return view

    def log(self, event: str, **fields: Any) -> None:
        if self._log is not None:
            masked = {k: self.redact(v) if isinstance(v, str) else v for k, v in fields.items()}
            self._log.info(event, **masked)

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
        if id(component) not in self._known:
            self._known[id(component)] = component, digest(identify(component))
        key = digest(self._known[id(component)][1], self.seed, self.repeat, *parts)
        return digest(self.generation, key) if self.generation else key

    async def cached(
        self, key: str, kind: type[T], make: Callable[[], Awaitable[T]], keep: Callable[[T], bool]
    ) -> tuple[T, bool]:
        """The value under `key`, made and stored if need be, and whether it was a hit."""
        while key in self._in_flight:  # two items that ask the same thing pay once
            await self._in_flight[key].wait()
        if (not self.fresh or key in self._made) and (stored := self.store.get(key)):
            with suppress(msgspec.DecodeError, UnicodeDecodeError):  # a damaged entry is a miss
                if keep(value := msgspec.json.decode(stored, type=kind)):
                    return value, True
        self._in_flight[key] = asyncio.Event()
        try:
            encoded = self.redact.json(encode(await make()))
            # Decoded again, so that the first run sees exactly what a cached one will.
            value = msgspec.json.decode(encoded, type=kind)
            if keep(value) and not self.dry_run:
                self.store.put(key, kind.__name__.lower(), encoded)
                if self.fresh:
                    self._made.add(key)
            return value, False
        finally:
            self._in_flight.pop(key).set()

    async def ask(
        self, model: Model, request: Request, accept: Callable[[str], object] = bool
    ) -> Completion:
        """Call a model, or find its answer in the cache. Only replies that `accept` are cached."""
        call = Call(self.key(model, _keyed(request)), model, request)

        async def make() -> Completion:
            if not self.dry_run:
                return await self.caller.call(call, self)
            self.pending.append(call)
            return Completion(problem=NOT_CALLED)

        def usable(reply: Completion) -> bool:
            return reply.problem is None and bool(reply.tool_calls or accept(reply.text))

        completion, hit = await self.cached(call.key, Completion, make, usable)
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
        try:
            async with asyncio.timeout(self.timeout) as limit:
                if inspect.iscoroutinefunction(method):
                    return await method(*arguments)
                result = await self.threads.run(method, *arguments)
                return await result if inspect.isawaitable(result) else result
        except TimeoutError:
            if limit.expired():
                raise TimeoutError(f"no answer within {self.timeout:g} s") from None
            raise

    async def verdict(self, judge: Any, output: str, example: Example) -> Verdict:
        """Any judge's verdict, reached without the labels. A judge that breaks gives none."""
        method, shown = getattr(judge, "judge", judge), (self.redact(output), blind(example))
        return await self.consult(judge, method, shown, Verdict, _checked)

    async def consult(
        self,
        judge: object,
        method: Callable[..., Any],
        arguments: tuple[Any, ...],
        kind: Any,
        check: Callable[[Any], T | None],
    ) -> T:
        """What a judge's method answers, as a record of a `kind` that opens with its decision
        and reason. `check` gives None for what is no such answer. Only decisions are cached.
        """
        calls_models = takes_session(method)

        async def make() -> Any:
            if self.dry_run and not calls_models:
                return kind(None, NOT_CALLED)
            try:
                answer = await self.invoke(method, *arguments)
            except JudgekitError:
                raise
            except Unscored as reason:
                return kind(None, str(reason))
            except Exception as error:
                return kind(None, self.redact(f"the judge raised {describe(error)}"))
            return check(answer) or kind(
                None, f"the judge returned {answer!r:.80}, not a {kind.__name__}"
            )

        def decided(answer: Any) -> bool:
            return attrs.astuple(answer, recurse=False)[0] is not None

        answer: T
        if calls_models:  # which are cached one by one
            answer = await make()
        else:
            answer, _ = await self.cached(self.key(judge, *arguments), kind, make, decided)
        return answer


def _keyed(request: Request) -> dict[str, Any]:
    """A request's part of its cache key. Unused `messages` and `tools` are left out of it."""
    fields = attrs.asdict(request, recurse=False)
    return {name: v for name, v in fields.items() if v or name not in ("messages", "tools")}


def _checked(verdict: Any) -> Verdict | None:
    if not (isinstance(verdict, Verdict) and verdict.passed in (True, False, None)):
        return None
    return attrs.evolve(verdict, passed=None if verdict.passed is None else bool(verdict.passed))


def blind(example: Example) -> Example:
    """The item as a judge may see it."""
    if LABEL_FIELDS.isdisjoint(example.fields):
        return example
    shown = {name: value for name, value in example.fields.items() if name not in LABEL_FIELDS}
    return attrs.evolve(example, fields=shown)


def takes_session(method: Any) -> bool:
    code = getattr(method, "__code__", None)
    if code is None or hasattr(method, "__wrapped__"):
        return "session" in inspect.signature(method).parameters
    # The same answer as `inspect.signature`, at a fiftieth of its cost on every item.
    return "session" in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
