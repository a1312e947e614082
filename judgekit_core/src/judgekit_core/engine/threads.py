"""Runs blocking code beside the event loop, in threads that never keep the process alive."""

import asyncio
import contextlib
import contextvars
import functools
import queue
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


class Interrupted(BaseException):
    """Raised inside a call that has run out of time. `except Exception` does not catch it."""


class ThreadCall:
    """One call in a thread. `report` receives its result and its exception, in that thread."""

    def __init__(self, call: Callable[[], Any], report: Callable[[Any, Any], object]) -> None:
        self._call, self._context = call, contextvars.copy_context()
        self._report = report
        self._lock = threading.Lock()
        self._thread: int | None = None
        self._interrupted = False
        self.is_over = False

    def run(self, release: Callable[[], None]) -> bool:
        """Make the call, and say whether the thread may be used again."""
        result = None
        error: BaseException | None = None
        try:
            with self._lock:
                self._thread = threading.get_ident()
            try:
                result = None if self._interrupted else self._context.run(self._call)
            finally:
                with self._lock:
                    self._thread = None
        except (StopIteration, SystemExit, Interrupted) as raised:  # asyncio cannot carry these
            error = RuntimeError(repr(raised))
        except BaseException as raised:
            error = raised
        self.is_over = True
        # An interrupted thread is not used again: the exception may still be on its way.
        if reusable := not self._interrupted:
            release()
        self._report(result, error)
        return reusable

    def interrupt(self) -> None:
        """Raise `Interrupted` in the call as soon as it next runs Python code."""
        import ctypes

        with self._lock:
            self._interrupted = True
            if self._thread:
                raise_in = ctypes.pythonapi.PyThreadState_SetAsyncExc
                raise_in(ctypes.c_ulong(self._thread), ctypes.py_object(Interrupted))


class Threads(ThreadPoolExecutor):
    """An executor of daemon threads, started as needed.

    The standard one joins its threads at exit, so one hung call would keep the process alive.
    Nothing of it is used here, but asyncio takes no other class as a loop's default executor.
    """

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[ThreadCall | None] = queue.SimpleQueue()
        self._idle: list[None] = []  # a counter that needs no lock
        self._started = 0

    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        """Start a call in a free thread."""
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()
        call = functools.partial(function, *args, **kwargs)
        self._start(ThreadCall(call, functools.partial(_settle, future)))
        return future

    def run(self, function: Callable[..., T], *arguments: Any) -> "asyncio.Future[T]":
        """Like `submit`, with a future to await."""
        return self.launch(functools.partial(function, *arguments))[0]

    def launch(self, call: Callable[[], T]) -> "tuple[asyncio.Future[T], ThreadCall]":
        """Like `run`, and also returns the job, which can be interrupted."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()

        def report(result: T, error: BaseException | None) -> None:
            with contextlib.suppress(RuntimeError):  # the run ended without waiting for us
                loop.call_soon_threadsafe(_settle, future, result, error)

        self._start(job := ThreadCall(call, report))
        return future, job

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """End the idle threads, and each busy one after its call. It never waits."""
        for _ in range(self._started):
            self._jobs.put(None)

    def _start(self, job: ThreadCall) -> None:
        try:
            self._idle.pop()
        except IndexError:
            self._started += 1
            threading.Thread(target=self._work, daemon=True).start()
        self._jobs.put(job)

    def _work(self) -> None:
        release = functools.partial(self._idle.append, None)
        with contextlib.suppress(Interrupted):
            while (job := self._jobs.get()) and job.run(release):
                del job  # which holds the call's arguments


def _settle(
    future: "Future[T] | asyncio.Future[T]", result: T, error: BaseException | None
) -> None:
    if future.done():
        return
    if error is not None:
        future.set_exception(error)
    else:
        future.set_result(result)


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """Finish a coroutine, also when an event loop is already running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        nested = False
    else:
        nested = True
    if not nested:
        return asyncio.run(_with_daemon_threads(work))
    loop = asyncio.new_event_loop()
    task = loop.create_task(_with_daemon_threads(work))

    def finish() -> T:
        with contextlib.closing(loop):
            return loop.run_until_complete(task)

    with Threads() as thread:
        try:
            return thread.submit(finish).result()
        finally:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(task.cancel)  # an interrupted cell stops spending


async def _with_daemon_threads(work: Coroutine[Any, Any, T]) -> T:
    asyncio.get_running_loop().set_default_executor(Threads())  # which `asyncio.to_thread` uses
    return await work
