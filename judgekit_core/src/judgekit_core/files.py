"""Reading and writing whole files, with messages in place of tracebacks."""

import errno
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO

from judgekit_core.api.errors import CannotFinish, InputError

PathLike = str | os.PathLike[str]
"""A path, as text or as a path object."""

MAX_TEXT_BYTES = 16 * 2**20
"""The largest config, rubric, template or card."""


@contextmanager
def reading(path: PathLike) -> Iterator[BufferedReader]:
    """Open a file to read bytes. Raises InputError when it cannot be opened."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115 - errors in the caller's block are not ours
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}. Check the path.") from None
    with file:
        yield file


def read_text(path: PathLike) -> str:
    """Read a UTF-8 file of up to 16 MiB, with `\\n` for its line ends."""
    with reading(path) as file:
        data = file.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"{path}: over the limit of 16 MiB. Check that it is the right file.")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from None


def file_hash(path: PathLike) -> str:
    """The SHA-256 of a file's content, in hexadecimal."""
    with reading(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def has_content(path: PathLike) -> bool:
    """Whether writing there would lose anything."""
    return Path(path).is_file() and Path(path).stat().st_size > 0


def cannot_write(path: PathLike, error: OSError) -> CannotFinish:
    """The error to raise when writing to `path` failed, with the cause and a remedy."""
    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    remedy = "Free some space" if full else "Choose a place that you can write to"
    return CannotFinish(f"{path}: cannot write it: {error.strerror}. {remedy}, then run again.")


@contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file to write bytes atomically: after any failure, an existing file is unchanged."""
    try:
        if Path(path).is_char_device() or Path(path).is_fifo():  # such as /dev/stdout
            with Path(path).open("wb") as stream:
                yield stream
            return
        target = Path(path).resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from None


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically, as `writing` does."""
    with writing(path) as file:
        file.write(text.encode(errors="replace"))


def check_format(path: PathLike, what: str, found: object, known: int) -> None:
    """Refuse a stored file whose format version this release cannot read."""
    if not isinstance(found, int):
        raise InputError(f"{path}: not a judgekit {what}: it has no format version.")
    if found > known:
        raise InputError(
            f"{path}: this {what} has format version {found}, and this judgekit reads up to "
            f"{known}. Upgrade judgekit to open it."
        )
