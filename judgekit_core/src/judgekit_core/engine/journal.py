"""Keeps a run's outputs until it finishes, so that `--resume` can continue an interrupted one."""

import contextlib
from collections.abc import AsyncIterator, Callable

import msgspec

from judgekit_core.api.answers import Response
from judgekit_core.codec import digest, encode
from judgekit_core.engine.session import Session
from judgekit_core.engine.systems.project import ProjectSystem
from judgekit_core.plugins.identity import identify

MIN_SECONDS = 0.005
"""A faster answer is cheaper to make again than to store."""


class Journal:
    """The outputs of one system that declares no fingerprint."""

    def __init__(self, system: object, session: Session, resume: bool) -> None:
        self._store, self._redact, self._read_only = session.store, session.redact, session.dry_run
        self._system = system
        self._kind = f"unfinished {digest(identify(system))}"
        self._code: str | None = None
        self._earlier = self._store.recall(self._kind) if resume else {}
        if not resume:
            self.clear()

    def find(self, key: Callable[[], str]) -> Response | None:
        """The output that the interrupted run had for a key, unless the code has changed since."""
        if self._earlier and (stored := self._earlier.get(self._with_code(key()))):
            return msgspec.json.decode(stored, type=Response)
        return None

    def add(self, key: Callable[[], str], response: Response) -> None:
        """Keep an output, unless it holds a secret."""
        if self._read_only or (response.seconds or 0) < MIN_SECONDS:
            return
        if not self._redact.finds(encoded := encode(response)):
            self._store.remember(self._kind, self._with_code(key()), encoded)

    def clear(self) -> None:
        """Forget every output."""
        if not self._read_only:
            self._store.forget(self._kind)

    def _with_code(self, key: str) -> str:
        if self._code is None:
            self._code = self._system.code_hash() if isinstance(self._system, ProjectSystem) else ""
        return key + self._code


async def open_journal(system: object, session: Session, resume: bool) -> Journal:
    """The system's journal. It is cleared when the session ends without an error."""

    @contextlib.asynccontextmanager
    async def opened() -> AsyncIterator[Journal]:
        yield (journal := Journal(system, session, resume))
        journal.clear()

    return await session.resource((Journal, id(system)), opened)
