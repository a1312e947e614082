"""An append-only JSONL file, which several raters can share and which survives a crash."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import attrs
import msgspec

from judgekit_core import read_rows
from judgekit_core.toolkit import MAX_LINE_CHARS, encode, reading
from judgekit_judges.locking import locked
from judgekit_stats.toolkit import LABELS_FORMAT

Row = dict[str, Any]


def is_ledger(path: Path) -> bool:
    """Return whether `path` is new, or is a labels file that `judgekit label` made."""
    if path.suffix.lower() != ".jsonl":
        return False
    if not path.exists():
        return True
    with reading(path) as file:
        first = file.readline(4 * MAX_LINE_CHARS)
    if b'"drawn_from"' in first:
        return True
    opening = b'{"format_version":'  # of a first line that a crash cut short, if there is any
    return not first.endswith(b"\n") and opening.startswith(first.rstrip(b"\0")[: len(opening)])


@attrs.frozen
class Ledger:
    """An append-only file of rows. Read and append inside `with ledger.lock()`."""

    path: Path

    @property
    def torn(self) -> Path:
        """The file that receives a line left incomplete by a crash."""
        return self.path.with_name(f"{self.path.name}.torn")

    @contextlib.contextmanager
    def lock(self) -> Iterator[bool]:
        """Lock the file. Yields whether an incomplete last line had to be moved out."""
        with locked(self.path):
            yield self._repair()

    def version(self) -> object:
        """Return a value that changes whenever the file is written, replaced or removed."""
        with contextlib.suppress(FileNotFoundError):
            stat = self.path.stat()
            return stat.st_ino, stat.st_size, stat.st_mtime_ns
        return None

    def rows(self) -> list[Row]:
        """Return every row."""
        return [row for _, row in read_rows(self.path)] if self._size() else []

    def append(self, rows: Iterable[Row]) -> None:
        """Add rows, and return once they are on disk. On failure the file is unchanged."""
        lines = [encode({"format_version": LABELS_FORMAT} | row) + b"\n" for row in rows]
        if lines:
            _add(self.path, b"".join(lines))

    def _size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def _repair(self) -> bool:
        """End the file with a whole line."""
        if not self._size():
            return False
        with self.path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            if file.read() == b"\n":
                return False
            file.seek(0)
            last = file.read().rpartition(b"\n")[2]
        try:
            msgspec.json.decode(last)
        except (msgspec.DecodeError, UnicodeDecodeError):
            _add(self.torn, last + b"\n")
            os.truncate(self.path, self._size() - len(last))
            return True
        _add(self.path, b"\n")
        return False


def _add(path: Path, data: bytes) -> None:
    before = path.stat().st_size if path.exists() else 0
    try:
        with path.open("ab") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        with contextlib.suppress(OSError):
            os.truncate(path, before)
        raise
