"""The worker process that runs a named function. `isolation.py` starts it and talks to it.

Requests and replies are pickles, each preceded by its length, on standard input and output.
"""

import asyncio
import contextlib
import faulthandler
import os
import pickle
import sys
import threading
import time
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from judgekit_core.api.answers import Response
from judgekit_core.api.calls import TryAgain
from judgekit_core.api.errors import CannotFinish, InputError, Unscored
from judgekit_core.api.records import Example
from judgekit_core.codec import plain
from judgekit_core.engine.systems.calling import UserFunction
from judgekit_core.engine.systems.protocol import HEADER, Crashed, Reply, Setup, framed, unsendable
from judgekit_core.engine.threads import run_blocking
from judgekit_core.engine.timing import TimedOut, Timer
from judgekit_core.engine.transient import as_transient
from judgekit_core.plugins.loading import load_function
from judgekit_core.secrets import Redactor, describe, secret_variables

HEARTBEAT = 0.1
FROZEN_AFTER = 1.0
"""Seconds beyond the timeout after which a worker whose event loop does not run ends itself."""


class Worker:
    """Answers requests, several at a time, with the same threads and timeouts as in a session."""

    def __init__(self, requests: BinaryIO, replies: BinaryIO, nowhere: int) -> None:
        self._requests, self._replies, self._nowhere = requests, replies, nowhere
        self._setup: Setup = self._receive()
        self._timer = Timer(self._setup.timeout)
        self._redact = Redactor()
        self._calls: set[asyncio.Task[None]] = set()
        self._last_beat = 0.0

    def run(self) -> None:
        """Load the function, and serve until the other side closes standard input."""
        sys.path[:], sys.argv[:] = self._setup.path, self._setup.argv
        try:
            function = UserFunction(load_function(self._setup.name, Path(self._setup.root)))
        except InputError as error:
            self._reply(0, InputError(f"{error}. Fix that, or `function` in [system]."))
        else:
            run_blocking(self._serve(function))

    async def _serve(self, function: UserFunction) -> None:
        loop, closed = asyncio.get_running_loop(), asyncio.Event()

        def start(*request: Any) -> None:
            self._calls.add(task := loop.create_task(self._answer(function, *request)))
            task.add_done_callback(self._calls.discard)

        def listen() -> None:
            while request := self._receive():
                loop.call_soon_threadsafe(start, *request)
            loop.call_soon_threadsafe(closed.set)

        threading.Thread(target=listen, daemon=True).start()
        self._reply(0, None)
        while not closed.is_set():
            self._beat()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(closed.wait(), HEARTBEAT)

    def _beat(self) -> None:
        # This timer runs in C, so it fires even while a call holds the interpreter lock.
        if (now := time.monotonic()) - self._last_beat >= HEARTBEAT / 2:
            self._last_beat = now
            limit = self._setup.timeout + FROZEN_AFTER
            faulthandler.dump_traceback_later(limit, exit=True, file=self._nowhere)

    async def _answer(self, function: UserFunction, id: int, item: bytes, repeat: int) -> None:
        outcome: Any
        try:
            response = await function.answer(self._timer, _example(item), self._setup.seed, repeat)
            # Any part may be of a class that only this process has, even the text.
            outcome = msgspec.convert(plain(response), Response)
        except BaseException as error:
            outcome = self._portable(error)
        self._reply(id, outcome)
        self._beat()

    def _portable(self, error: BaseException) -> Exception:
        """The error as one of our own classes, which the other side can unpickle."""
        kinds: tuple[type[Exception], ...] = (TimedOut, Unscored, CannotFinish, InputError)
        if kind := next((kind for kind in kinds if isinstance(error, kind)), None):
            return kind(str(error))
        if fault := as_transient(error):
            return TryAgain(str(fault), fault.after, fault.throttled)
        return Crashed(describe(error))

    def _reply(self, id: int, outcome: Any) -> None:
        secrets = secret_variables(os.environ) if self._redact.refresh() else {}
        with contextlib.suppress(BrokenPipeError):  # the session's process was killed
            self._replies.write(framed(Reply(id, outcome, secrets)))
            self._replies.flush()

    def _receive(self) -> Any:
        if len(header := self._requests.read(HEADER.size)) < HEADER.size:
            return None
        return pickle.loads(self._requests.read(HEADER.unpack(header)[0]))


def _example(item: bytes) -> Example:
    try:
        example: Example = pickle.loads(item)
    except Exception as error:  # as for a class of the calling script
        raise unsendable(error) from None
    return example


def _skip_racy_bytecode() -> None:
    """Python takes a source file as unchanged while its size and its time in whole seconds are.
    Write no bytecode for a file so new that a second edit could keep both."""
    write = SourceFileLoader.set_data

    def set_data(loader: SourceFileLoader, *arguments: Any, **named: Any) -> None:
        if time.time() - Path(loader.path).stat().st_mtime > 2:
            write(loader, *arguments, **named)

    SourceFileLoader.set_data = set_data  # type: ignore[method-assign,assignment]


def main() -> None:
    """Take the pipes for the protocol, so that what the function prints or reads cannot harm it."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    if sys.platform != "win32":  # a forked process that kept the pipe open would hide our exit
        os.register_at_fork(after_in_child=lambda: os.dup2(nowhere, replies.fileno()))
    _skip_racy_bytecode()
    Worker(requests, replies, nowhere).run()
