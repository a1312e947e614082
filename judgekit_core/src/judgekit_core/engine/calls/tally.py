"""What one answer of a system used through the session: time, tokens and dollars."""

import contextlib
from collections.abc import Iterator
from time import monotonic

import attrs

from judgekit_core.api.answers import Usage


@attrs.define
class Tally:
    """Filled in by the session while a system answers."""

    usages: list[Usage | None] = attrs.Factory(list)
    dollars: list[float | None] = attrs.Factory(list)
    cached: int = 0
    """How many of the model calls came from the cache."""
    outage: bool = False
    """Whether a model call was given up after transient errors."""
    working: float = 0.0
    """Seconds of real work inside the session, without queueing, backoff or failed attempts."""
    _inside: float = 0.0
    _depth: int = 0

    def inside(self) -> float:
        """Seconds spent waiting for the session, whose calls each have their own timeout."""
        return self._inside + (monotonic() if self._depth else 0.0)

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """Count the time of a call to the session. Calls that overlap count once."""
        if not self._depth:
            self._inside -= monotonic()
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
            if not self._depth:
                self._inside += monotonic()
