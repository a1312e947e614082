"""The messages between a session and the worker process that runs a named function."""

import asyncio
import pickle
import struct
from collections.abc import Callable, Mapping
from typing import NamedTuple

import attrs

from judgekit_core.api.answers import Response
from judgekit_core.api.errors import InputError
from judgekit_core.secrets import Described, describe

HEADER = struct.Struct("<Q")


@attrs.frozen
class Setup:
    """The first message to a worker. Each later one is `(id, pickled example, repeat)`."""

    name: str
    root: str
    timeout: float
    seed: int
    path: list[str]
    argv: list[str]


class Reply(NamedTuple):
    """The outcome of a call. The reply with id 0 says whether the function could be loaded."""

    id: int
    outcome: Response | Exception | None
    secrets: Mapping[str, str]
    """The worker's secret environment variables, whenever they have changed."""


class Crashed(Described):
    """The function raised an exception, or its process ended."""


def unsendable(error: Exception) -> InputError:
    """The error for an item that cannot be pickled on one side, or unpickled on the other."""
    return InputError(
        f"an item cannot be sent to the system's process ({describe(error)}). Use JSON values, or "
        "set the system's `in_process` to true."
    )


def framed(message: object) -> bytes:
    """A message as it is sent: its length, and then its pickle."""
    data = pickle.dumps(message)
    return HEADER.pack(len(data)) + data


class Outbox:
    """Joins what is sent in one turn of the event loop into one write, which is much faster."""

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write = write
        self._frames: list[bytes] = []

    def send(self, frame: bytes) -> None:
        """Write a framed message at the end of this turn."""
        if not self._frames:
            asyncio.get_running_loop().call_soon(self._flush)
        self._frames.append(frame)

    def _flush(self) -> None:
        data, self._frames = b"".join(self._frames), []
        self._write(data)
