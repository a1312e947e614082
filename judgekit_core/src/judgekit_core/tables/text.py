"""Bytes to lines of text."""

import io
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO, TextIO

from judgekit_core.tables.limits import MAX_LINE_CHARS, Fault

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
"""Given any other legacy encoding to choose, the detector gets short Western files wrong."""
_SAMPLE_BYTES = 2**16


def decoded(file: BinaryIO) -> TextIO:
    """The file as text, with `\\n` for every kind of line end."""
    blocks = iter(lambda: file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES), b"")
    encoding = None
    # ASCII says nothing about the encoding, and the first accent may come late.
    if sample := next((block for block in blocks if not block.isascii() or 0 in block), None):
        import chardet

        encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
    file.seek(0)
    return io.TextIOWrapper(file, encoding or "utf-8")


def lines_of(text: TextIO) -> Iterator[str]:
    """The lines from the top, none of them over the limit."""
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
    line = lines_read + error.object.count(b"\n", 0, error.start) + 1
    return Fault(line, "damaged text, or a mix of encodings. Save the file as UTF-8.")
