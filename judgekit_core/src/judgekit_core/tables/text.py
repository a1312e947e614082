"""Bytes to lines of text."""

import io
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO, TextIO

from judgekit_core.tables.limits import MAX_DETECTED_BYTES, MAX_LINE_CHARS, Fault


def detect_encoding(file: BinaryIO) -> str:
    """The encoding of a CSV file, as chardet detects it."""
    import chardet

    file.seek(0)
    found = chardet.detect(
        file.read(MAX_DETECTED_BYTES + 1),
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=MAX_DETECTED_BYTES,
    )["encoding"]
    return "utf-8" if found is None or found == "ascii" else found


def decoded(file: BinaryIO, encoding: str) -> TextIO:
    """The file as text, with `\\n` for every kind of line end."""
    file.seek(0)
    try:
        return io.TextIOWrapper(file, encoding)
    except LookupError:
        raise Fault(None, f"unknown encoding {encoding!r}. Use one such as cp1252.") from None


def lines_of(text: TextIO) -> Iterator[str]:
    """The lines from the top. A line over the limit, or one that cannot be decoded, is refused."""
    text.seek(0)
    number = 0
    try:
        for number, line in enumerate(iter(partial(text.readline, MAX_LINE_CHARS + 1), ""), 1):
            if len(line) > MAX_LINE_CHARS:
                raise Fault(number, "over the limit of 16 Mi characters a line. Shorten this row.")
            yield line
    except UnicodeDecodeError as error:
        raise undecodable(error, number) from None


def undecodable(error: UnicodeDecodeError, lines_read: int = 0) -> Fault:
    """The fault for bytes that are not valid in the file's encoding, with their line."""
    line = lines_read + error.object.count(b"\n", 0, error.start) + 1
    return Fault(
        line,
        f"damaged text: byte {error.object[error.start]:#04x} is not valid {error.encoding}. "
        "Save the file as UTF-8 or, for a CSV, set `encoding`.",
    )
