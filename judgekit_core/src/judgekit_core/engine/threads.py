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


class Threads(ThreadPoolExecutor):
    """An executor of daemon threads, started as needed.

    The standard one joins its threads at exit, so one hung call would keep the process alive.
    Nothing of it is used here, but asyncio takes no other class as a loop's default executor.
    """

    def __init__(self) -> None:
        self._idle: list[queue.SimpleQueue[Callable[[], None] | None]] = []
        self._running: dict[Future[Any], int] = {}
        self._lock = threading.Lock()
        self._closed = False

    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        """Start a call in a free thread."""
        future: Future[T] = Future()
        try:
            jobs = self._idle.pop()
        except IndexError:
            jobs = queue.SimpleQueue()
            threading.Thread(target=self._work, args=(jobs,), daemon=True).start()
        call = functools.partial(contextvars.copy_context().run, function, *args, **kwargs)
        jobs.put(functools.partial(self._run, call, future, jobs))
        return future

    def run(self, function: Callable[..., T], *arguments: Any) -> "asyncio.Future[T]":
        """Like `submit`, with a future to await."""
        return asyncio.wrap_future(self.submit(function, *arguments))

    def interrupt(self, future: Future[Any]) -> None:
        """Raise `Interrupted` in a call as soon as it next runs Python code."""
        import ctypes

        with self._lock:
            if thread := self._running.pop(future, None):
                raise_in = ctypes.pythonapi.PyThreadState_SetAsyncExc
                raise_in(ctypes.c_ulong(thread), ctypes.py_object(Interrupted))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """End the idle threads, and each busy one after its call. It never waits."""
        with self._lock:
            self._closed = True
            for jobs in self._idle:
                jobs.put(None)
            self._idle.clear()

    def _work(self, jobs: "queue.SimpleQueue[Callable[[], None] | None]") -> None:
        with contextlib.suppress(Interrupted):
            while job := jobs.get():
                job()

    def _run(self, call: Callable[[], T], future: Future[T], jobs: Any) -> None:
        settle: Callable[[], None] | None = None
        try:
            self._running[future] = threading.get_ident()
            if future.set_running_or_notify_cancel():
                settle = functools.partial(future.set_result, call())
        except (StopIteration, SystemExit, Interrupted) as error:  # asyncio cannot carry these
            settle = functools.partial(future.set_exception, RuntimeError(repr(error)))
        except BaseException as error:
            settle = functools.partial(future.set_exception, error)
        with self._lock:
            # An interrupted thread is not used again: the exception may still be on its way.
            if self._running.pop(future, None) and not self._closed:
                self._idle.append(jobs)
            else:
                jobs.put(None)
        if settle:
            settle()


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
