"""Reads Langfuse's traces and observations as spans."""

from collections.abc import Iterator
from typing import Any

import attrs

from judgekit_core import Unscored
from judgekit_core.toolkit import as_text, is_messages, parse_messages, plain
from judgekit_judges.datasets.spans import Span, decoded, members, non_negative, objects, unix_time

_KINDS = {"GENERATION": "LLM", "TOOL": "TOOL", "RETRIEVER": "RETRIEVER", "EMBEDDING": "EMBEDDING"}


def is_langfuse(record: Any) -> bool:
    """Whether a JSON object is an observation, or a trace."""
    keys = members(record).keys()
    is_trace = {"id", "timestamp"} <= keys and bool(keys & {"input", "output", "observations"})
    return is_trace or {"id", "traceid", "type"} <= keys


def langfuse_spans(record: dict[str, Any]) -> Iterator[Span]:
    """The span of an observation, or those of a trace and of the observations inside it."""
    row = members(record)
    is_trace = "type" not in row
    trace = str(row["id"] if is_trace else row["traceid"])
    start = unix_time(row.get("starttime") or row.get("timestamp"))
    end, latency = unix_time(row.get("endtime")), non_negative(row.get("latency"))
    if is_trace and start is not None and latency is not None:
        end = start + latency
    parent = None if is_trace else str(row.get("parentobservationid") or trace)
    attributes = record | _attributes(row, _KINDS.get(str(row.get("type")).upper(), "CHAIN"))
    yield Span(trace, str(row["id"]), parent, start, end, attributes, row.get("level") == "ERROR")
    for observation in objects(decoded(row.get("observations"))):
        if is_langfuse(inner := {"traceId": trace} | observation):
            yield from langfuse_spans(inner)


def _attributes(row: dict[str, Any], kind: str) -> dict[str, Any]:
    given, made = decoded(row.get("input")), decoded(row.get("output"))
    found = {
        "openinference.span.kind": kind,
        "session.id": row.get("sessionid"),
        "input.value": given,
        "output.value": made,
        "llm.cost.total": _cost(row),
        **_tokens(row),
    }
    if kind == "LLM":
        found["gen_ai.input.messages"] = _messages(given, "user")
        found["gen_ai.output.messages"] = _messages(made, "assistant")
    elif kind == "TOOL":
        if isinstance(given, dict) and given.get("args") == [] and "kwargs" in given:  # @observe
            found["input.value"] = given["kwargs"]
        found["tool.name"] = row.get("name")
    elif kind == "RETRIEVER":
        found["gen_ai.retrieval.documents"] = made
    return {key: value for key, value in found.items() if value is not None}


def _messages(value: Any, role: str) -> Any:
    """A generation's input or output in the one form whose tool calls a trace can match up."""
    if value is None:
        return None
    if not is_messages(value):
        return [{"role": role, "content": as_text(value)}]
    try:
        return [plain(attrs.asdict(message)) for message in parse_messages(value)]
    except Unscored:  # reported when its trace is read
        return value


def _cost(row: dict[str, Any]) -> float | None:
    details = members(decoded(row.get("costdetails")))
    parts = sum(non_negative(value) or 0 for value in details.values())
    totals = (details.get("total"), row.get("totalcost"), row.get("calculatedtotalcost"), parts)
    # Langfuse writes 0 for a model whose price it does not know.
    return next(filter(None, map(non_negative, totals)), None)


def _tokens(row: dict[str, Any]) -> dict[str, int]:
    """Langfuse's counts do not overlap: `input` leaves out `input_cached_tokens`."""
    details = members(decoded(row.get("usagedetails"))) or members(decoded(row.get("usage")))
    counts = {
        key: int(non_negative(value) or 0) for key, value in details.items() if "cost" not in key
    }
    read, written = (
        sum(count for key, count in counts.items() if any(word in key for word in words))
        for words in (("input", "prompt"), ("output", "completion"))
    )
    names = {"gen_ai.usage.input_tokens": read, "gen_ai.usage.output_tokens": written}
    return names if read or written else {}
