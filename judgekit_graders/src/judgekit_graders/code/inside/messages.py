"""Messages between processes: JSON, each preceded by its length."""

import json
from os import read, write  # by name, since tests may patch the module
from typing import Any

UNUSED = "the item's tests fail before they use the candidate"
MAX_BYTES = 64 * 2**20
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
_decode = json.JSONDecoder().raw_decode


class TooLarge(ValueError):
    def __init__(self) -> None:
        super().__init__(f"a message is over the limit of {MAX_BYTES >> 20} MiB")


def frame(message: Any) -> bytes:
    body = _encode(message).encode("utf-8", "surrogatepass")
    if len(body) > MAX_BYTES:
        raise TooLarge
    return len(body).to_bytes(4) + body


def send(descriptor: int, message: Any) -> None:
    rest = memoryview(frame(message))
    while rest:
        rest = rest[write(descriptor, rest) :]


def receive(descriptor: int) -> Any:
    """The next message. Raises EOFError when the other side has gone."""
    if (size := int.from_bytes(_read(descriptor, 4))) > MAX_BYTES:
        raise TooLarge
    return _decode(_read(descriptor, size).decode("utf-8", "surrogatepass"))[0]


def _read(descriptor: int, size: int) -> bytes:
    parts = []
    while size:
        if not (part := read(descriptor, min(size, 2**18))):
            raise EOFError
        parts.append(part)
        size -= len(part)
    return b"".join(parts)
