"""Runs a named function in a worker process.

A thread cannot be stopped while it holds the interpreter lock, as a backtracking regular expression
does, and a process can. One worker serves all the calls, so the function's module is loaded once
and keeps its state. When a worker freezes or crashes, the calls that it had are made again one at
a time, so that only the one that caused it fails.
"""

import asyncio
import contextlib
import itertools
import os
import pickle
import sys
from pathlib import Path
from time import monotonic
from typing import Self

from judgekit_core.api.answers import Response
from judgekit_core.api.errors import InputError
from judgekit_core.api.records import Example
from judgekit_core.engine.session import Session
from judgekit_core.engine.systems.processes import kill
from judgekit_core.engine.systems.protocol import (
    HEADER,
    Crashed,
    Outbox,
    Reply,
    Setup,
    framed,
    unsendable,
)
from judgekit_core.engine.timing import TimedOut
from judgekit_core.secrets import secrets_in

LOAD_SECONDS = 300
EXIT_SECONDS = 5
"""How long a worker may take over its exit handlers, such as a flush of traces."""
_START = "from judgekit_core.engine.systems.worker import main; main()"


class WorkerLost(Exception):
    """The worker ended while it had several calls, any of which may be the cause."""


class Connection:
    """One worker process."""

    def __init__(self, process: asyncio.subprocess.Process, session: Session) -> None:
        assert process.stdin
        self._process, self._session, self._stdin = process, session, process.stdin
        self._outbox = Outbox(self._stdin.write)
        self._ids = itertools.count()
        self._waiting: dict[int, asyncio.Future[Response | Exception | None]] = {}
        self._reader = asyncio.create_task(self._read())
        self.is_usable = True
        self._has_timed_out_call = False

    async def send(self, *message: object) -> Response | None:
        """Send the setup or a call, and return its outcome."""
        id = next(self._ids)
        self._waiting[id] = reply = asyncio.get_running_loop().create_future()
        self._outbox.send(framed((id, *message) if id else message[0]))
        outcome: Response | Exception | None = await reply
        self._has_timed_out_call |= isinstance(outcome, TimedOut)
        if isinstance(outcome, TimedOut) and not self._waiting:
            await self.close()  # nothing else needs it, so the timed-out call can be killed
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def close(self) -> None:
        """Let an idle worker exit normally, and kill any other."""
        self.is_usable = False
        self._stdin.close()
        try:
            if not (self._waiting or self._has_timed_out_call):
                await asyncio.wait([self._reader], timeout=EXIT_SECONDS)
        finally:
            kill(self._process)
            await self._reader

    async def _read(self) -> None:
        assert self._process.stdout
        read, last_reply = self._process.stdout.readexactly, monotonic()
        with contextlib.suppress(asyncio.IncompleteReadError):
            while True:
                reply: Reply = pickle.loads(await read(*HEADER.unpack(await read(HEADER.size))))
                last_reply = monotonic()
                for name, value in reply.secrets.items():  # as if the function had loaded them here
                    self._session.redact.add(*secrets_in([(name, value)]))
                    os.environ.setdefault(name, value)
                if not (future := self._waiting.pop(reply.id)).done():
                    future.set_result(reply.outcome)
        self.is_usable = False
        code = await self._process.wait()
        error: Exception = Crashed(f"ChildProcessError: its process ended with exit code {code}")
        if len(self._waiting) > 1:
            error = WorkerLost()
        elif monotonic() - last_reply >= self._session.timeout:
            error = self._session.timer.expired()
        for future in self._waiting.values():
            if not future.done():
                future.set_result(error)
        self._waiting.clear()


class Isolated:
    """A named function with its workers: one for all calls, and one for calls made alone."""

    def __init__(self, name: str, root: Path, session: Session) -> None:
        self._setup = Setup(name, str(root), session.timeout, session.seed, sys.path, sys.argv)
        self._session = session
        self._workers: dict[str, Connection] = {}
        self._starting, self._alone = asyncio.Lock(), asyncio.Lock()

    async def __aenter__(self) -> Self:
        await self._worker("shared")
        return self

    async def __aexit__(self, *error: object) -> None:
        await asyncio.gather(*(worker.close() for worker in self._workers.values()))

    async def answer(self, example: Example, repeat: int) -> Response:
        """The function's parsed and timed answer."""
        try:
            item = pickle.dumps(example)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise unsendable(error) from None
        try:
            response = await (await self._worker("shared")).send(item, repeat)
        except WorkerLost:
            async with self._alone:
                response = await (await self._worker("alone")).send(item, repeat)
        assert response is not None
        return response

    async def _worker(self, role: str) -> Connection:
        async with self._starting:
            if (worker := self._workers.get(role)) and worker.is_usable:
                return worker
            if worker:
                await worker.close()
            self._workers[role] = await self._started()
            return self._workers[role]

    async def _started(self) -> Connection:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-c", _START),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
        worker = Connection(process, self._session)
        try:
            await asyncio.wait_for(worker.send(self._setup), LOAD_SECONDS)
        except BaseException as error:
            await worker.close()
            if isinstance(error, Crashed | TimeoutError):
                cause = str(error) or f"its import took over {LOAD_SECONDS} s"
                raise InputError(f"cannot load {self._setup.name!r}: {cause}.") from None
            raise
        return worker
