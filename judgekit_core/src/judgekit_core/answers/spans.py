"""Reads spans that follow the OpenTelemetry GenAI or the OpenInference conventions."""

from typing import Any

from judgekit_core.answers.nodes import Node, as_list, decoded, node, unreadable
from judgekit_core.api.answers import Usage

_PREFIXES = ("gen_ai.", "openinference.", "llm.input_messages", "llm.output_messages")


def is_span(value: Any) -> bool:
    """Whether a JSON value is a span of a model or a tool, or the attributes of one."""
    return any(str(key).startswith(_PREFIXES) for key in _attributes(value))


def _attributes(span: Any) -> Node:
    if not isinstance(span, dict):
        return {}
    found = span.get("attributes", span)
    if isinstance(found, list):  # OTLP's JSON encoding
        return {pair["key"]: _otlp(pair.get("value")) for pair in found if "key" in node(pair)}
    return found if isinstance(found, dict) else {}


def _otlp(value: Any) -> Any:
    kind, inner = next(iter(node(value).items()), ("", None))
    if kind == "array_value":
        return [_otlp(each) for each in as_list(node(inner).get("values"))]
    if kind == "kvlist_value":
        return _attributes({"attributes": as_list(node(inner).get("values"))})
    return decoded(inner) if kind == "int_value" else inner


def trace_messages(spans: list[Any]) -> tuple[list[Any], Usage | None]:
    """The conversation in one trace's spans, as JSON messages, and the tokens that it used."""
    raise unreadable("a span", spans)
