"""Limits the calls in flight, and backs off when a provider says that they are too many."""

import asyncio


class Window:
    """Halves when throttled, and grows back by one for each window of answers, as TCP does."""

    def __init__(self, widest: int) -> None:
        self.width = float(widest)
        self._widest = widest
        self._in_flight = 0
        self._cuts = 0
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()

    async def __aenter__(self) -> int:
        """Wait for a place. The ticket that is returned is for `narrow`."""
        async with self._queue:
            while self._in_flight >= int(self.width):
                self._freed.clear()
                await self._freed.wait()
            self._in_flight += 1
        return self._cuts

    async def __aexit__(self, *error: object) -> None:
        self._in_flight -= 1
        self._freed.set()

    def widen(self) -> None:
        """Allow slightly more calls, after one was answered."""
        self.width = min(self.width + 1 / self.width, self._widest)

    def narrow(self, ticket: int) -> None:
        """Halve the calls in flight, after the call with this ticket was throttled."""
        if ticket == self._cuts:  # calls that left together are throttled together: one cut
            self._cuts += 1
            self.width = max(min(self.width, self._in_flight) / 2, 1)
