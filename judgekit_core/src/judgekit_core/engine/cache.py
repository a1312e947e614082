"""A session's view of the cache: typed values, made once and stored without secrets."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import msgspec

from judgekit_core.api.answers import Response
from judgekit_core.codec import encode
from judgekit_core.secrets import Redactor
from judgekit_core.storage.store import Store

T = TypeVar("T")


class Cache:
    """A `fresh` cache reads only what it stored itself."""

    def __init__(self, store: Store, redact: Redactor, *, fresh: bool, read_only: bool) -> None:
        self._store = store
        self._redact = redact
        self._read_only = read_only
        self._readable: set[str] | None = set() if fresh else None
        self._in_flight: dict[str, asyncio.Event] = {}

    async def get(
        self,
        key: str,
        kind: type[T],
        make: Callable[[], Awaitable[T]],
        keep: Callable[[T], bool],
        reuse: bool,
        mask: bool,
    ) -> tuple[T, bool]:
        """The stored value or a new one, and whether it was stored.

        Without `mask`, a value that holds a secret is returned as it is and is not stored.
        """
        while key in self._in_flight:  # two items that ask the same thing pay once
            await self._in_flight[key].wait()
        readable = reuse and (self._readable is None or key in self._readable)
        if readable and (stored := self._store.get(key)):
            try:
                if keep(value := msgspec.json.decode(stored, type=kind)):
                    return value, True
            except (msgspec.DecodeError, UnicodeDecodeError):
                pass  # a damaged entry is a miss
        self._in_flight[key] = asyncio.Event()
        try:
            encoded = encode(await make())
            masked = self._redact.json(encoded)
            # Decoded again, so that the first run sees exactly what a cached one will.
            value = msgspec.json.decode(masked if mask else encoded, type=kind)
            if (mask or masked is encoded) and not self._read_only and keep(value):
                name = "answer" if kind is Response else kind.__name__.lower()
                self._store.put(key, name, masked)
                if self._readable is not None:
                    self._readable.add(key)
            return value, False
        finally:
            self._in_flight.pop(key).set()
