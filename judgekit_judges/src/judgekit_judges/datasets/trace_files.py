"""Reads the spans in a file of OpenTelemetry JSON or in a Langfuse export."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from judgekit_core import InputError, read_rows
from judgekit_core.toolkit import MAX_DOCUMENT_BYTES, PathLike, reading, span_attributes
from judgekit_judges.datasets.langfuse import is_langfuse, langfuse_spans
from judgekit_judges.datasets.spans import Span, members, non_negative, objects, unix_time

_SPACE = re.compile(r"\s*")
_WRAPPERS = ("resourcespans", "batches", "scopespans", "spans", "data", "traces", "observations")


def read_traces(path: PathLike) -> dict[str, list[Span]]:
    """The spans of each trace, in order of time. A span that was exported twice counts once."""
    traces: dict[str, dict[tuple[str, str | None], Span]] = {}
    try:
        for record in _records(path):
            for span in _spans(record, {}):
                traces.setdefault(span.trace, {})[span.id, span.parent] = span
    except RecursionError:
        raise InputError(f"{path}: nested too deeply to be a trace file.") from None
    if not traces:
        raise InputError(
            f"{path}: it has no spans. Give OpenTelemetry JSON, or a Langfuse export of traces "
            "or observations."
        )
    return {id: sorted(spans.values(), key=lambda s: s.start or 0) for id, spans in traces.items()}


def _records(path: PathLike) -> Iterator[Any]:
    """The rows of a table, or the JSON values in a file, one after another."""
    if Path(path).suffix.lower() in (".csv", ".parquet"):
        yield from (row for _, row in read_rows(path))
        return
    with reading(path) as file:
        if Path(path).stat().st_size > MAX_DOCUMENT_BYTES:
            raise InputError(f"{path}: over the limit of 256 MiB. Export a shorter period.")
        data = file.read(MAX_DOCUMENT_BYTES)
    decode, end = json.JSONDecoder().raw_decode, 0
    try:
        text = data.decode(json.detect_encoding(data))
        while (gap := _SPACE.match(text, end)) and gap.end() < len(text):
            value, end = decode(text, gap.end())
            yield value
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}: not JSON ({error.msg}). Correct it or remove the line."
        ) from None
    except ValueError:
        raise InputError(f"{path}: not JSON text. Export the traces as JSON.") from None


def _spans(record: Any, resource: dict[str, Any]) -> Iterator[Span]:
    if isinstance(record, list):
        for inner in record:
            yield from _spans(inner, resource)
        return
    row = members(record)
    resource = resource | span_attributes(row.get("resource"))
    ids = row | members(row.get("context"))  # the SDK's `to_json` nests them
    if "traceid" in ids and "spanid" in ids:
        yield _span(ids, resource | span_attributes({"attributes": row.get("attributes")}))
    elif is_langfuse(record):
        yield from langfuse_spans(record)
    else:
        for key in ("trace", *_WRAPPERS):
            if key in row:
                yield from _spans(row[key], resource)


def _span(row: dict[str, Any], attributes: dict[str, Any]) -> Span:
    for event in objects(row.get("events")):
        if event.get("name") == "gen_ai.client.inference.operation.details":
            attributes |= span_attributes(event)
    status = members(row.get("status"))
    code = status.get("code") or status.get("statuscode") or row.get("statuscode")
    return Span(
        str(row["traceid"]).removeprefix("0x"),
        str(row["spanid"]),
        str(row.get("parentspanid") or row.get("parentid") or "") or None,
        unix_time(row.get("starttimeunixnano") or row.get("starttime")),
        unix_time(row.get("endtimeunixnano") or row.get("endtime")),
        {"name": row.get("name")} | attributes,
        failed=non_negative(code) == 2 or str(code).endswith("ERROR"),
    )
