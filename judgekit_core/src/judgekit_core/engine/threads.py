"""Runs blocking code beside the event loop."""

import asyncio
import contextlib
import contextvars
import queue
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


class Threads:
    """Daemon threads, started as needed.

    A ThreadPoolExecutor would do, except that a function that hangs past its timeout would keep
    its slot, and then keep the interpreter from exiting.
    """

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._started = 0
        self._idle = 0

    def run(self, function: Callable[..., T], *arguments: Any) -> "asyncio.Future[T]":
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()
        context = contextvars.copy_context()

        def finish(settle: Callable[[Any], None], outcome: Any) -> None:
            self._idle += 1
            if not future.done():
                settle(outcome)

        def job() -> None:
            outcome: tuple[Callable[[Any], None], Any]
            try:
                outcome = future.set_result, context.run(function, *arguments)
            except (StopIteration, SystemExit) as error:  # a future cannot carry these
                outcome = future.set_exception, RuntimeError(repr(error))
            except BaseException as error:
                outcome = future.set_exception, error
            with contextlib.suppress(RuntimeError):  # the run ended without waiting for us
                loop.call_soon_threadsafe(finish, *outcome)

        if self._idle:
            self._idle -= 1
        else:
            self._started += 1
            threading.Thread(target=self._work, daemon=True).start()
        self._jobs.put(job)
        return future

    def _work(self) -> None:
        while job := self._jobs.get():
            job()

    def close(self) -> None:
        for _ in range(self._started):
            self._jobs.put(None)


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """Finish a coroutine, also when an event loop is already running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        nested = False
    else:
        nested = True
    if not nested:
        return asyncio.run(work)
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    with contextlib.closing(loop), ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)  # an interrupted cell stops spending
