"""Reads spans that follow the OpenTelemetry GenAI or the OpenInference conventions."""

from typing import Any

from judgekit_core.answers.nodes import Node, as_list, decoded, first, node
from judgekit_core.answers.usage import parse_usage, total
from judgekit_core.api.answers import Usage
from judgekit_core.api.errors import Unscored

_PREFIXES = ("gen_ai.", "openinference.", "llm.input_messages", "llm.output_messages")


def is_span(value: Any) -> bool:
    """Whether a JSON value is a span of a model, an agent or a tool, or the attributes of one."""
    return any(str(key).startswith(_PREFIXES) for key in span_attributes(value))


def span_attributes(span: Any) -> Node:
    """A JSON span's attributes under dotted keys, from OTLP's encoding, a flat or a nested one."""
    if not isinstance(span, dict):
        return {}
    found = span.get("attributes", span)
    if isinstance(found, list):  # OTLP's JSON encoding
        pairs = map(node, found)
        return {
            pair["key"]: _otlp(pair.get("value")) for pair in pairs if type(pair.get("key")) is str
        }
    if not isinstance(found, dict):
        return {}
    # Some exports nest the attributes.
    return _flattened(found) if "span" in node(found.get("openinference")) else found


def _otlp(value: Any) -> Any:
    kind, inner = next(iter(node(value).items()), ("", None))
    if kind == "array_value":
        return [_otlp(each) for each in as_list(node(inner).get("values"))]
    if kind == "kvlist_value":
        return span_attributes({"attributes": as_list(node(inner).get("values"))})
    return decoded(inner) if kind == "int_value" else inner


def _flattened(value: Any, prefix: str = "") -> Node:
    if not isinstance(value, dict | list) or prefix.endswith("arguments."):
        return {prefix.removesuffix("."): value}
    members = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, inner in members for k, v in _flattened(inner, f"{prefix}{key}.").items()}


def trace_messages(values: list[Any]) -> tuple[list[Any], Usage | None]:
    """The conversation in one trace's spans, as JSON messages, and the tokens that it used.

    A model's span repeats the history, so the last one holds the conversation. Calls that only
    other spans show are added before its reply."""
    spans = [span_attributes(span) for span in sorted(filter(is_span, values), key=_start)]
    replies = [(span, reply) for span in spans if (reply := _messages(span, "output"))]
    tools = [call for span in spans if (call := _tool_call(span))]
    if not replies and not tools:
        raise Unscored("the spans hold no messages. Turn on the capture of message content")
    span, reply = replies[-1] if replies else ({}, [])
    history = _messages(span, "input")
    earlier = [call for _, other in replies[:-1] for call in _calls(other)]
    known = _calls([*history, *reply])
    missing: list[Node] = []
    for calls in (tools, earlier):
        unmatched = known + missing
        for call in calls:
            if match := next((other for other in unmatched if _is_same(call, other)), None):
                unmatched.remove(match)
            else:
                missing.append(call)
    added = [{"role": "assistant", "tool_calls": missing}] if missing else []
    # An agent's span repeats the totals of the model spans below it.
    usages = [_usage(span) for span in spans if not _is_agent(span)]
    return [*history, *added, *reply], total(usages) or total(map(_usage, spans))


def _start(span: Any) -> tuple[int, str]:
    """Sorts nanoseconds and ISO times alike."""
    start = str(first(node(span), "start_time", "start_time_unix_nano") or "")
    return len(start) * start.isdigit(), start


def _is_agent(span: Node) -> bool:
    operation = span.get("gen_ai.operation.name"), span.get("openinference.span.kind")
    return any(name in operation for name in ("invoke_agent", "invoke_workflow", "AGENT", "CHAIN"))


def _under(attributes: Node, prefix: str) -> Node:
    return {k.removeprefix(prefix): v for k, v in attributes.items() if str(k).startswith(prefix)}


def _numbered(attributes: Node, prefix: str, inner: str = "") -> list[Node]:
    """The list that keys such as `prefix.0.inner.name` spell out."""
    members = _under(attributes, f"{prefix}.")
    numbers = {int(head) for key in members if (head := key.partition(".")[0]).isdecimal()}
    return [_under(members, f"{number}.{inner}") for number in sorted(numbers)]


def _messages(span: Node, side: str) -> list[Any]:
    if (messages := span.get(f"gen_ai.{side}.messages")) is not None:
        found = as_list(decoded(messages))
        if side == "output":
            return found[:1]  # the others are alternative choices
        system = decoded(span.get("gen_ai.system_instructions"))
        return [{"role": "system", "parts": system}, *found] if system else found
    older = "gen_ai.prompt" if side == "input" else "gen_ai.completion"
    flat = _numbered(span, f"llm.{side}_messages", "message.") or _numbered(span, older)
    return [_unflattened(message) for message in flat]


def _unflattened(message: Node) -> Node:
    calls = _numbered(message, "tool_calls", "tool_call.")
    calls = calls if any(calls) else _numbered(message, "tool_calls")
    if "function_call_name" in message:
        arguments = message.get("function_call_arguments_json")
        calls.append({"name": message["function_call_name"], "arguments": arguments})
    # A `tool_use` part only marks the place of a call in `tool_calls`.
    parts = _numbered(message, "contents", "message_content.")
    return {
        "role": message.get("role", "assistant"),
        "content": [part for part in parts if part.get("type") != "tool_use"]
        or message.get("content"),
        "tool_call_id": message.get("tool_call_id"),
        "name": message.get("name"),
        "tool_calls": [call | _under(call, "function.") for call in calls],
    }


def _tool_call(span: Node) -> Node | None:
    if "gen_ai.tool.name" in span:
        call = _under(span, "gen_ai.tool.call.") | {"name": span["gen_ai.tool.name"]}
    elif span.get("openinference.span.kind") == "TOOL":
        call = _under(span, "tool.") | {"arguments": span.get("input.value")}
        call["result"] = span.get("output.value")
    else:
        return None
    fields = {key: call.get(key) for key in ("name", "id", "arguments", "result")}
    return fields | {"is_error": "error.type" in span}


def _calls(messages: list[Any]) -> list[Node]:
    parts = (
        node(part)
        for message in map(node, messages)
        for part in (*as_list(message.get("parts")), *as_list(message.get("tool_calls")))
    )
    return [part for part in parts if "name" in part and "response" not in str(part.get("type"))]


def _is_same(call: Node, other: Node) -> bool:
    key = "id" if call.get("id") and other.get("id") else "name"
    return bool(call[key] == other[key])


def _usage(span: Node) -> Usage | None:
    counts = _under(span, "gen_ai.usage.") | _under(span, "llm.token_count.")
    cached = {
        "cache_read": counts.get("cache_read.input_tokens"),
        "cache_write": first(counts, "cache_write.input_tokens", "cache_creation.input_tokens"),
    }
    return parse_usage(counts | cached | _under(counts, "prompt_details."))
