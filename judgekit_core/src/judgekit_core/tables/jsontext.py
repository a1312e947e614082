"""JSON Lines, and JSON documents that hold a list of rows."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import msgspec

from judgekit_core.codec import encode
from judgekit_core.tables.cells import column_key
from judgekit_core.tables.limits import MAX_NESTING, Fault, too_deep

_decode = msgspec.json.Decoder().decode
_scan = json.JSONDecoder(object_hook=lambda _: None).raw_decode
"""Finds where a value ends, and keeps none of its objects."""
_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_LIST_OF_OBJECTS = re.compile(r"\[\s*\{")
_TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels. Flatten it."


def json_rows(texts: Iterable[tuple[int, str]]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each numbered text as an object."""
    for line, text in texts:
        try:
            row = _decode(text)
        except (msgspec.DecodeError, RecursionError):
            if text.isspace():
                continue
            row = _as_python_wrote_it(line, text)
        if type(row) is not dict:
            raise Fault(line, 'not a JSON object. Write each row as {"id": ..., ...}.')
        if len(text) > 2 * MAX_NESTING and too_deep(text, row):
            raise Fault(line, _TOO_DEEP)
        yield line, row


def document_texts(text: str, expect: Collection[str]) -> Iterator[tuple[int, str]]:
    """The line and the text of each row in a list, or in an object's one list of rows."""
    try:
        json.loads(text, object_hook=lambda _: None)
    except (ValueError, RecursionError) as error:
        raise _not_json(getattr(error, "lineno", None), error) from None
    start = len(text) - len(text.lstrip())
    spans = _parts(text, start) if text[start] == "[" else _rows_in_object(text, start, expect)
    line, counted = 1, 0
    for start, end in spans:
        line, counted = line + text.count("\n", counted, start), start
        yield line, text[start:end]


def _rows_in_object(text: str, start: int, expect: Collection[str]) -> Iterable[tuple[int, int]]:
    if text[start] != "{":
        return [(start, len(text))]
    parts = _parts(text, start)
    members = {json.loads(text[slice(*key)]): at for key, (at, _) in zip(parts, parts, strict=True)}
    known = {name: at for name, at in members.items() if column_key(name) in expect}
    lists = [n for n, at in members.items() if n not in known and _LIST_OF_OBJECTS.match(text, at)]
    if any(text.startswith('{"0":', at) for at in known.values()):
        raise Fault(None, 'holds columns, not rows. In pandas, save it with orient="records".')
    if not lists or {"input", "output"} & set(map(column_key, known)):
        return [(start, len(text))] if known or not expect else ()
    if len(lists) > 1:
        raise Fault(None, f"holds several lists of rows ({', '.join(lists)}). Keep one of them.")
    return _parts(text, members[lists[0]])


def _parts(text: str, opening: int) -> Iterator[tuple[int, int]]:
    """Where each value (or key) of a valid list or object starts and ends."""
    end = opening + 1
    while (gap := _BETWEEN_VALUES.match(text, end)) and text[gap.end()] not in "]}":
        end = _scan(text, gap.end())[1]
        yield gap.end(), end


def _as_python_wrote_it(line: int, text: str) -> Any:
    """Python's own json module also writes NaN and halves of surrogate pairs: null and `?` here."""
    try:
        return _decode(encode(json.loads(text.rstrip())))
    except (ValueError, RecursionError) as error:
        raise _not_json(line, error) from None


def _not_json(line: int | None, error: Exception) -> Fault:
    if isinstance(error, RecursionError):
        return Fault(line, _TOO_DEEP)
    cause = str(error).partition(":")[0]
    if isinstance(error, json.JSONDecodeError):
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
    return Fault(line, f"not JSON ({cause}). Correct it or remove the row.")
