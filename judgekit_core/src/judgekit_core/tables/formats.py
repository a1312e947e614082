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
from judgekit_core.tables.grid import named_rows
from judgekit_core.tables.in_memory import dict_rows
from judgekit_core.tables.jsontext import document_texts, json_rows
from judgekit_core.tables.label_studio import flatten_tasks
from judgekit_core.tables.limits import MAX_DOCUMENT_BYTES, MAX_LINE_CHARS, Fault
from judgekit_core.tables.names import Names, Numbered
from judgekit_core.tables.parquet import parquet_rows
from judgekit_core.tables.text import decoded, detect_encoding, lines_of, undecodable

_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an old (.xls) or password-protected workbook. Save it as xlsx or CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"%PDF-": "a PDF. Give JSONL, JSON, CSV, xlsx or Parquet",
}
_LINES = (".jsonl", ".ndjson")


def file_rows(path: str, names: Names, sheet: str | None, encoding: str | None) -> Numbered:
    """Each row's line and values. `sheet` is for workbooks, and `encoding` for CSV."""
    with _seekable(path) as file:
        start = file.read(1024)
        file.seek(0)
        for signature, problem in _NOT_READ.items():
            if start.startswith(signature):
                raise Fault(None, f"this file is {problem}.")
        if start.startswith(b"PK\x03\x04"):
            from judgekit_core.tables.workbook import workbook_grid

            yield from named_rows(workbook_grid(path, file, names, sheet), names)
        elif start.startswith(b"PAR1\x15"):
            yield from names.applied(dict_rows(parquet_rows(file)))
        else:
            yield from _text_rows(file, start, Path(path).suffix.lower(), names, encoding)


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


def _text_rows(
    file: BinaryIO, head: bytes, suffix: str, names: Names, encoding: str | None
) -> Numbered:
    unicode = json.detect_encoding(head)
    start = head.decode(unicode, errors="replace").lstrip()
    if suffix in (*_LINES, ".json") or re.match(r'\{\s*"|\[\s*[{\]]', start):
        with decoded(file, unicode) as text:
            try:
                is_document = start and _is_document(text, start, suffix)
                texts = (
                    _document(text, names.expected) if is_document else enumerate(lines_of(text), 1)
                )
                yield from names.applied(flatten_tasks(json_rows(texts)))
            except UnicodeDecodeError as error:
                raise undecodable(error) from None
    elif "\0" in start[:16]:
        raise Fault(None, "this is not a text file. Give JSONL, JSON, CSV, xlsx or Parquet.")
    else:
        with decoded(file, encoding or detect_encoding(file)) as text:
            yield from named_rows(delimited_grid(lines_of(text), names.expected), names)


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
