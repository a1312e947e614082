"""Reads an HTTP endpoint's reply, whole or streamed, into an `Answer`."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from judgekit_core.answers.chunks import is_chunks
from judgekit_core.answers.parse import fold_stream, is_messages, parse_messages
from judgekit_core.api.answers import Answer
from judgekit_core.api.calls import TryAgain
from judgekit_core.api.errors import Unscored
from judgekit_core.codec import as_text

_JSON_LINES = re.compile(r"ndjson|jsonl|json-?lines")
_LINE_END = re.compile(r"\r\n|\r|\n")  # `splitlines` would also split at U+2028
_TOOL_KEYS = ("tool", "tool_name", "toolName")
_ARGUMENT_KEYS = ("arguments", "args", "params", "tool_input", "action_input")
_CALLED_TOOLS = re.compile(r"(?i)tools?_?(used|call)|(used|called)_?tools")
_MISSING = object()
_LAST_CHUNK = '{"choices": [{"delta": {}, "finish_reason": "stop"}]}'
"""Some servers end an OpenAI stream with `[DONE]` alone."""


def read_reply(text: str, content_type: str, paths: Mapping[str, str]) -> Answer:
    """The answer in a reply's body. `paths` locates `answer`, `messages` and the other parts.

    Raises Unscored when a path is not in the reply, and TryAgain when a stream fails."""
    if content_type == "text/event-stream":
        return _from_stream(list(_server_sent_events(text)), paths)
    if _JSON_LINES.search(content_type):
        return _from_stream([line for line in _LINE_END.split(text) if line.strip()], paths)
    if not paths and "json" not in content_type:
        return Answer(text)
    try:
        reply = json.loads(text)
    except (ValueError, RecursionError):
        raise Unscored(f"the reply is not JSON, and its Content-Type is {content_type}") from None
    parts = {name: _found([reply], name, path)[0] for name, path in paths.items()}
    output = parts.pop("answer", None if "messages" in parts else reply)
    if "answer" in paths and "messages" not in paths:
        parts["messages"] = _with_tool_calls(reply)
    return Answer(output, **parts)


def _with_tool_calls(reply: Any) -> Any:
    """The messages or tool calls in a reply, or None. A path to the text must not hide them."""
    for value in [reply, *(reply.values() if isinstance(reply, dict) else ())]:
        if is_messages(value) and any(message.tool_calls for message in parse_messages(value)):
            return value
    return list(_calls_in(reply)) or None


def _calls_in(value: Any) -> Iterator[Mapping[str, Any]]:
    """Whatever looks like a tool call in an endpoint's own format, at any depth."""
    if isinstance(value, list):
        for part in value:
            yield from _calls_in(part)
    elif isinstance(value, dict):
        arguments = [value[key] for key in _ARGUMENT_KEYS if key in value]
        name_keys = (*_TOOL_KEYS, "name", "function", "action") if arguments else _TOOL_KEYS
        if "name" in value and "arguments" in value:
            yield value
        elif names := [value[key] for key in name_keys if isinstance(value.get(key), str)]:
            yield {"name": names[0], "arguments": arguments[0] if arguments else {}}
        else:
            for key, part in value.items():
                if _CALLED_TOOLS.search(key) and isinstance(part, list):
                    part = [{"tool": one} if isinstance(one, str) else one for one in part]
                yield from _calls_in(part)


def _server_sent_events(text: str) -> Iterator[str]:
    """The data of each event."""
    name, data = "", list[str]()
    is_openai = '"choices"' in text and '"finish_reason"' in text
    for line in [*_LINE_END.split(text), ""]:
        field, _, value = line.partition(":")
        if field == "data":
            data.append(value.removeprefix(" "))
        elif field == "event":
            name = value.strip()
        elif not line:
            if name == "error":
                raise TryAgain(f"the stream reported an error: {' '.join(data)}")
            if data == ["[DONE]"]:
                yield from [_LAST_CHUNK] * is_openai
            elif data and name != "ping":
                yield "\n".join(data)
            name, data = "", []


def _from_stream(texts: list[str], paths: Mapping[str, str]) -> Answer:
    events = [_event(text) for text in texts]
    if not events:
        raise TryAgain("the stream ended without any data")
    if not paths and not all(isinstance(event, dict | str) for event in events):
        return Answer("".join(texts))  # a stream of plain text
    for event in events:
        if isinstance(event, dict) and (event.get("error") or event.get("type") == "error"):
            raise TryAgain(f"the stream reported an error: {as_text(event)}")
    found = {name: _found(events, name, path) for name, path in paths.items()}
    pieces = found.pop("answer", None if "messages" in found else events)
    parts = {name: values[-1] for name, values in found.items()}
    if "messages" in found:
        parts["messages"] = _merged(found["messages"])
    elif "answer" in paths and is_chunks(events):
        parts["messages"] = fold_stream(events).messages
    elif "answer" in paths:
        parts["messages"] = _merged([_with_tool_calls(event) for event in events]) or None
    return Answer(None if pieces is None else fold_stream(pieces), **parts)


def _event(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return _MISSING


def _merged(values: list[Any]) -> list[Any]:
    """The messages of a stream whose events hold either new messages or all of them so far."""
    merged: list[Any] = []
    for value in values:
        if not isinstance(value, list):
            merged += [] if value is None else [value]
        elif len(value) > len(merged) and value[: len(merged)] == merged:
            merged = list(value)
        else:
            merged += value
    return merged


def _found(replies: list[Any], name: str, path: str) -> list[Any]:
    """The values at `path` in the replies that have it. At least one must."""
    values = [value for reply in replies if (value := _at(reply, path)) is not _MISSING]
    if not values:
        keys = sorted({key for reply in replies if isinstance(reply, dict) for key in reply})
        raise Unscored(f"the reply has nothing at `{name}` = {path!r}. Its keys are {keys[:20]}")
    return values


def _at(value: Any, path: str) -> Any:
    for step in path.split("."):
        if isinstance(value, list) and re.fullmatch(r"-?\d+", step):
            value = value[int(step)] if -len(value) <= int(step) < len(value) else _MISSING
        else:
            value = value.get(step, _MISSING) if isinstance(value, dict) else _MISSING
    return value
