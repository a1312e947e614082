"""Tells a file's format from its start and its name, and hands it to that format's reader."""

import json
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from judgekit_core.files import reading
from judgekit_core.tables.delimited import delimited_grid
from judgekit_core.tables.grid import Numbered, named_rows
from judgekit_core.tables.jsontext import document_texts, json_rows
from judgekit_core.tables.limits import MAX_DOCUMENT_BYTES, MAX_LINE_CHARS, Fault
from judgekit_core.tables.names import Names
from judgekit_core.tables.text import decoded, lines_of, undecodable

_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an old (.xls) or password-protected workbook. Save it as xlsx or CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"PAR1\x15": "Parquet. Save it as JSONL or CSV",
    b"%PDF-": "a PDF. Give JSONL, JSON, CSV, TSV or xlsx",
}
_LINES = (".jsonl", ".ndjson")


def file_rows(path: str, names: Names) -> Numbered:
    with _seekable(path) as file:
        start = file.read(8)
        file.seek(0)
        for signature, problem in _NOT_READ.items():
            if start.startswith(signature):
                raise Fault(None, f"this file is {problem}.")
        if start.startswith(b"PK\x03\x04"):
            from judgekit_core.tables.workbook import workbook_grid

            yield from named_rows(workbook_grid(path, file, names.expected), names)
            return
        with decoded(file) as text:
            try:
                rows = _text_rows(text, Path(path).suffix.lower(), names)
            except UnicodeDecodeError as error:
                raise undecodable(error) from None
            yield from rows


@contextmanager
def _seekable(path: str) -> Iterator[BinaryIO]:
    with reading(path) as file:
        if file.seekable():
            yield file
            return
        with tempfile.TemporaryFile() as copy:  # a pipe can be read only once
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            yield copy


def _text_rows(text: TextIO, suffix: str, names: Names) -> Numbered:
    start = text.read(1024).lstrip()
    if "\0" in start[:16]:
        raise Fault(None, "this is not a text file. Give JSONL, JSON, CSV, TSV or xlsx.")
    is_json = suffix in (*_LINES, ".json") or re.match(r'\{\s*"|\[\s*[{\]]', start)
    if not is_json:
        return named_rows(delimited_grid(lines_of(text), names.expected), names)
    if start and _is_document(text, start, suffix):
        return names.applied(json_rows(_document(text, names.expected)))
    return names.applied(json_rows(enumerate(lines_of(text), 1)))


def _is_document(text: TextIO, start: str, suffix: str) -> bool:
    """Files named .json often hold JSON Lines, and the other way round."""
    if suffix in _LINES:
        return bool(re.match(r"\[\s*\{|\{\s*\n", start))
    text.seek(0)
    top = text.read(MAX_LINE_CHARS if start.startswith("{") else 0).lstrip()
    first, _, rest = top.partition("\n")
    try:
        json.loads(first)
    except (ValueError, RecursionError):
        return True
    return not rest.strip()


def _document(text: TextIO, expect: Collection[str]) -> Iterator[tuple[int, str]]:
    if text.seek(0, 2) > MAX_DOCUMENT_BYTES:
        raise Fault(None, "over the limit of 256 MiB for one JSON document. Save it as JSONL.")
    text.seek(0)
    return document_texts(text.read(), expect)
