"""Times calls and ends them at the timeout.

Async calls share one event loop, so one that blocks holds up the rest. Each call is therefore
charged only for its own time, and an alarm signal interrupts a call that blocks for too long.
"""

import asyncio
import inspect
import signal
import threading
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator
from time import monotonic, thread_time
from typing import Any, TypeVar

from judgekit_core.engine.threads import Interrupted, Threads

T = TypeVar("T")

BLOCKING = 0.01
"""Holding the event loop for this many seconds counts as blocking it."""
ALARM_INTERVAL = 0.25
CLEANUP_SECONDS = 1.0
"""How long a cancelled call may take to clean up before it is dropped."""
SERIAL_WAIT = 5.0
"""At concurrency 1, the least time to wait for a timed-out thread before the next call starts."""
_CHECKS = 20


class Timer:
    """What the timed calls on one event loop share: the timeout, threads and blocked time."""

    def __init__(self, timeout: float, serial: bool = False) -> None:
        self.timeout = timeout
        self.serial = serial
        self.threads = Threads()
        self.blocked = 0.0
        """Seconds for which the loop has been blocked so far."""
        self._counted_until = 0.0

    def note_blocked(self, since: float) -> float:
        """Record that the loop could not run from `since` until now. Returns the seconds added."""
        now = monotonic()
        if now - since < BLOCKING:
            return 0.0
        added = now - max(since, self._counted_until)
        self.blocked, self._counted_until = self.blocked + added, now
        return added

    def expired(self) -> TimeoutError:
        """The error for a call that ran out of time."""
        return TimedOut(f"no answer within {self.timeout:g} s")

    async def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Await an async function, or run a blocking one in a thread, within the timeout."""
        watch = Stopwatch(self)
        if inspect.iscoroutinefunction(function):
            return await watch.on_loop(function(*arguments))
        result = await watch.in_thread(function, *arguments)
        return await watch.on_loop(result) if inspect.isawaitable(result) else result


class TimedOut(TimeoutError):
    """A call outlasted the session's timeout."""


class Stopwatch:
    """The time that one call has used. `paused` returns further seconds to leave out."""

    def __init__(self, timer: Timer, paused: Callable[[], float] = float) -> None:
        self._timer = timer
        self._paused = paused
        self._origin = monotonic() - timer.blocked - paused()
        self._expired = False
        self._check: asyncio.TimerHandle | None = None
        self._drop: asyncio.Timeout | None = None
        self.seconds = 0.0
        """The time of the finished `in_thread` and `on_loop` steps, without queueing."""

    def _used(self) -> float:
        return monotonic() - self._timer.blocked - self._paused() - self._origin

    def _watch(self, expire: Callable[[], object], due: float | None = None) -> None:
        """Check the time at intervals, and call `expire` when it is used up."""
        timer = self._timer
        if due is not None:
            timer.note_blocked(due)  # a late check means that something else held the process
        if (left := timer.timeout - self._used()) <= 0:
            self._expired = True
            expire()
            return
        wait = max(min(timer.timeout / _CHECKS, left), 0.001)
        loop = asyncio.get_running_loop()
        self._check = loop.call_later(wait, self._watch, expire, monotonic() + wait)

    async def limit(self, work: Awaitable[T]) -> T:
        """Await `work`, and cancel it with `TimedOut` when the time is used up."""

        def expire() -> None:
            cancel.reschedule(0)
            drop.reschedule(asyncio.get_running_loop().time() + CLEANUP_SECONDS)
            self._drop = drop

        try:
            async with asyncio.timeout(None) as drop, asyncio.timeout(None) as cancel:
                self._watch(expire)
                result = await work
        except Exception:
            if not self._expired:
                raise
        finally:
            self._stop_watching()
        if self._expired:
            raise self._timer.expired()
        return result

    async def in_thread(self, function: Callable[..., T], *arguments: Any) -> T:
        """Run a blocking function in a thread. At the timeout the thread is interrupted."""
        timer = self._timer

        def measured() -> tuple[T, float, float]:
            started, cpu = monotonic(), thread_time()
            return function(*arguments), monotonic() - started, thread_time() - cpu

        future, job = timer.threads.launch(measured)
        self._watch(lambda: None if future.done() else future.set_exception(timer.expired()))
        try:
            result, seconds, cpu = await future
        except TimedOut:
            job.interrupt()
            deadline = monotonic() + max(timer.timeout, SERIAL_WAIT)
            while timer.serial and not job.is_over and monotonic() < deadline:
                await asyncio.sleep(0.01)  # the function may not be thread-safe
            raise
        finally:
            self._stop_watching()
        if cpu > timer.timeout:  # it held the interpreter lock, so nothing could stop it sooner
            raise timer.expired()
        self.seconds += seconds
        return result

    def _stop_watching(self) -> None:
        if self._check:
            self._check.cancel()

    async def on_loop(self, work: Awaitable[T]) -> T:
        """Await `work` on this event loop, counting the time for which it blocks as its own."""
        before = self._used()
        try:
            result: T = await self.limit(self._stepped(_awaited(work)))
        except Interrupted:
            raise self._timer.expired() from None
        if (used := self._used()) > self._timer.timeout + ALARM_INTERVAL:
            raise self._timer.expired()  # it blocked where no alarm could reach it
        self.seconds += max(used - before, 0)
        return result

    @types.coroutine
    def _stepped(self, work: Coroutine[Any, Any, T]) -> Generator[Any, Any, T]:
        """Does what `await work` does, with each step between two awaits under the alarm."""
        resume: Callable[[Any], Any] = work.send
        value: Any = None
        while True:
            try:
                waiting_for = self._step(resume, value)
            except StopIteration as finished:
                return finished.value  # type: ignore[no-any-return]
            try:
                resume, value = work.send, (yield waiting_for)
            except BaseException as error:
                if (self._drop and self._drop.expired()) or isinstance(error, GeneratorExit):
                    raise
                resume, value = work.throw, error

    def _step(self, resume: Callable[[Any], Any], value: Any) -> Any:
        started, blocked = monotonic(), self._timer.blocked
        if can_alarm := _has_alarm():
            handler = signal.signal(signal.SIGALRM, self._on_alarm)
            delay, interval = signal.setitimer(signal.ITIMER_REAL, ALARM_INTERVAL, ALARM_INTERVAL)
        try:
            return resume(value)
        finally:
            if can_alarm:  # put back any alarm of the program's own, such as a test runner's
                left = delay and max(delay - (monotonic() - started), 0.001)
                signal.setitimer(signal.ITIMER_REAL, left, interval)
                signal.signal(signal.SIGALRM, handler)
            self._timer.note_blocked(started)
            self._origin -= self._timer.blocked - blocked

    def _on_alarm(self, _: int, frame: types.FrameType | None) -> None:
        if frame and frame.f_code is Stopwatch._step.__code__:
            return
        if self._used() >= self._timer.timeout:
            raise Interrupted
        task = asyncio.current_task()
        if task and task.cancelling():  # Ctrl-C
            raise asyncio.CancelledError


def _has_alarm() -> bool:
    """Python runs signal handlers only in the main thread, and Windows has no alarm."""
    return hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()


async def _awaited(work: Awaitable[T]) -> T:
    return await work
