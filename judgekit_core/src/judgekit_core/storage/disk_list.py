"""A list of records that moves to disk as it grows, so that memory does not."""

import tempfile
import threading
import weakref
from array import array
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, TypeVar, overload

import msgspec

from judgekit_core.files import cannot_write

T = TypeVar("T")

IN_MEMORY_BYTES = 32 * 2**20
BLOCK_BYTES = 2**16


class DiskList(Sequence[T]):
    """Records of one type, kept as JSON lines and decoded when they are read."""

    def __init__(self, kind: type[T], lines: Iterable[bytes] = ()) -> None:
        self._kind = kind
        self._decode = msgspec.json.Decoder(kind).decode
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        self._ends = array("Q", [0])
        self._unwritten: list[bytes] = []
        self._written = 0
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)
        self.extend(list(lines))

    def extend(self, lines: list[bytes]) -> None:
        """Add encoded records, without their line ends."""
        end = self._ends[-1]
        self._unwritten += lines
        self._ends.extend([end := end + len(line) + 1 for line in lines])
        if end - self._written > BLOCK_BYTES:
            self._flush()

    def blocks(self) -> Iterator[bytes]:
        """The encoded lines, many at a time."""
        start = 0
        while start < len(self):
            stop = bisect(self._ends, self._ends[start] + BLOCK_BYTES, start, len(self))
            yield self._read(start, stop)
            start = stop

    def lines(self) -> Iterator[bytes]:
        """The encoded lines, one by one."""
        return chain.from_iterable(block[:-1].split(b"\n") for block in self.blocks())

    def _flush(self) -> None:
        try:
            self._file.seek(0, 2)
            self._file.write(b"\n".join([*self._unwritten, b""]))
            self._file.flush()
        except OSError as error:
            raise cannot_write(tempfile.gettempdir(), error) from None
        self._unwritten.clear()
        self._written = self._ends[-1]

    def _read(self, start: int, stop: int) -> bytes:
        with self._lock:
            if self._unwritten:
                self._flush()
            self._file.seek(self._ends[start])
            return self._file.read(self._ends[stop] - self._ends[start])

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __iter__(self) -> Iterator[T]:
        return map(self._decode, self.lines())

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        position = range(len(self))[index]
        return self._decode(self._read(position, position + 1))

    def __reduce__(self) -> tuple[Any, ...]:
        return DiskList, (self._kind, list(self.lines()))
