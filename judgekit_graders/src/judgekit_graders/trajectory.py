"""Reads the tool calls out of messages in OpenAI's and Anthropic's forms."""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from judgekit_graders.values import parse_json

_CALL_TYPES = (None, "function", "function_call", "tool_use", "server_tool_use", "mcp_tool_use")
# A call's arguments: OpenAI's name for them, Anthropic's, and a common short one.
_ARGUMENTS = ("arguments", "input", "args")
# Where a transcript, a response, a choice or a message keeps its parts.
_PARTS = ("messages", "output", "message", "content", "tool_calls", "function_call")


@attrs.frozen
class Call:
    name: str
    arguments: Mapping[str, Any] | None
    """None when the call does not give them."""


def calls_in(value: Any) -> Iterator[Call]:
    """The calls in order. Raises ValueError for one whose arguments are not a JSON object."""
    if isinstance(value, list | tuple):
        for part in value:
            yield from calls_in(part)
    # What a user or a tool said is no call, whatever it looks like.
    elif isinstance(value, Mapping) and value.get("role", "assistant") == "assistant":
        if isinstance(value.get("function"), Mapping):
            yield from calls_in(value["function"])
        elif _is_call(value):
            yield Call(value["name"], _arguments(value))
        elif isinstance(value.get("choices"), list):
            yield from calls_in(value["choices"][:1])  # the others are alternatives to the first
        elif not str(value.get("type")).endswith(("_result", "_output")):
            for key in _PARTS:
                yield from calls_in(value.get(key))


def _is_call(value: Mapping[str, Any]) -> bool:
    return (
        isinstance(value.get("name"), str)
        and value.get("type") in _CALL_TYPES
        and "role" not in value  # a message may carry its author's name
    )


def _arguments(call: Mapping[str, Any]) -> Mapping[str, Any] | None:
    arguments = next((call[key] for key in _ARGUMENTS if call.get(key) is not None), None)
    if isinstance(arguments, str):
        try:
            arguments = parse_json(arguments) if arguments.strip() else {}
        except ValueError as error:
            raise ValueError(f"a call's arguments are not usable JSON: {error}") from None
    if arguments is not None and not isinstance(arguments, Mapping):
        raise ValueError("a call's arguments are not an object")
    return arguments
