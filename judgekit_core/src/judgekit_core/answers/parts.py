"""Reads the parts of a message: text, reasoning, tool calls and tool results."""

import re
from typing import Any

from judgekit_core.answers.nodes import Node, as_list, decoded, first, node, unreadable
from judgekit_core.answers.transcript import Role, Transcript
from judgekit_core.api.answers import ToolCall
from judgekit_core.codec import as_text

_TEXT = ("text", "input_text", "output_text", "refusal")
_REASONING = ("reasoning", "thinking", "redacted_thinking", "reasoning_content")
_CALL = re.compile(r"(\w+)_call(?:_chunk)?|(?:\w+_)?tool_use|function|custom|mcp_approval_request")
_RESULT = re.compile(r"\w*(?:tool_result|call_output|call_response|tool_error)|\w+_result")
# Parts that are neither text nor an action.
_ATTACHMENT = re.compile(
    r"(?:input_|output_|inline_|reasoning_)?(?:image|audio|video|file|document|blob|uri|media|data)"
    r"(?:_\w+)?|source(?:_\w+)?|cache_point|guard_content|search_result|text_plain"
    r"|container_upload|mcp_list_tools|(?:mcp|tool)_approval_response|tool_approval_request"
    r"|item_reference|compaction|thought|thought_signature"
)
# Gemini and Bedrock give a part no `type`: its one key says what it is.
_KEYED_CALLS = ("function_call", "tool_use", "tool_call", "executable_code")
_KEYED_RESULTS = ("function_response", "tool_result", "tool_response", "code_execution_result")
_HOSTED = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call")
_ARGUMENTS = ("arguments", "input", "args", "parameters", "action", "operation")
_IDS = ("call_id", "tool_call_id", "tool_use_id", "id")


def kind_of(part: Node) -> str:
    """A part's `type`, with underscores for hyphens."""
    return str(part.get("type", "")).replace("-", "_")


def is_action(part: Node) -> bool:
    """Whether an object can only be a tool call, a tool result or reasoning in a known format."""
    kind = kind_of(part)
    if not kind:
        keys = (*_KEYED_CALLS, *_KEYED_RESULTS)
        return any(node(part.get(key)).keys() & {"name", "tool_use_id", "code"} for key in keys)
    if kind in _REASONING:
        return bool(part.keys() & {"signature", "summary"})
    if kind in ("function", "custom"):  # a tool's definition has `parameters` instead
        return bool(node(part.get(kind)).keys() & {"arguments", "input"})
    if _CALL.fullmatch(kind):
        named = part.keys() & {"name", "tool_name"} and part.keys() & set(_ARGUMENTS)
        return bool(named or "call_id" in part or (kind in _HOSTED and "id" in part))
    return bool(part.keys() & set(_IDS[:3])) and bool(_RESULT.fullmatch(kind) or "tool" in kind)


def read_part(value: Any, role: Role, into: Transcript) -> None:
    """Adds one part to the transcript. Raises Unscored for a part of an unknown kind."""
    if isinstance(value, str):
        return into.text(role, value)
    part = node(value)
    kind = kind_of(part)
    if not kind:
        _read_keyed(part, value, role, into)
    elif kind in _TEXT:
        into.text(role, text_of(first(part, "text", "content", "refusal")))
    elif kind in _REASONING:
        keys = ("thinking", "reasoning", "reasoning_content", "text", "content", "summary")
        into.reasoning(text_of(next(filter(None, map(part.get, keys)), None)))
    elif kind == "step_start":
        into.start_step()
    elif _ATTACHMENT.fullmatch(kind) and not kind.endswith(("_call", "_call_output")):
        if role != "assistant":
            into.text(role, f"[{kind}]")
    elif "tool_invocation" in part:  # Vercel's UI messages, before version 5
        into.call(call_in(node(part["tool_invocation"])))
    elif "state" in part and kind.startswith(("tool_", "dynamic_tool")):  # and since
        into.call(call_in({"name": part.get("tool_name", part["type"][5:])} | part))
    elif _RESULT.fullmatch(kind):
        read_result(part, into)
    elif _CALL.fullmatch(kind):
        if role == "assistant":
            into.call(call_in(part))
    else:
        raise unreadable(f"a message part of type {part['type']!r}", value)
    return None


def _read_keyed(part: Node, value: Any, role: Role, into: Transcript) -> None:
    if key := next((key for key in _KEYED_CALLS if key in part), None):
        inner = node(part[key])
        if key == "executable_code":
            inner = {"name": "code_execution", "args": {"code": inner.get("code")}}
        if role == "assistant":
            into.call(call_in(inner))
    elif key := next((key for key in _KEYED_RESULTS if key in part), None):
        read_result(node(part[key]), into)
    elif "reasoning_content" in part:
        into.reasoning(text_of(node(part["reasoning_content"]).get("reasoning_text")))
    elif "citations_content" in part:
        into.text(role, text_of(node(part["citations_content"]).get("content")))
    elif "text" in part and part.get("thought"):
        into.reasoning(text_of(part["text"]))
    elif "text" in part:
        into.text(role, text_of(part["text"]))
    elif "name" in part:
        if role == "assistant":
            into.call(call_in(part))
    elif not isinstance(value, dict) or not all(map(_ATTACHMENT.fullmatch, part)):
        raise unreadable("a message part", value)


def call_in(part: Node) -> ToolCall:
    """The call that a part describes, with its result if it has one. Raises Unscored."""
    kind = kind_of(part)
    call = part | node(first(part, "function", "custom", "server_tool_call"))
    built_in = re.fullmatch(r"(?!function|\w*tool|mcp)(\w+)_call", kind)  # OpenAI's web_search_call
    name = first(call, "name", "tool_name", "tool_type") or (built_in and built_in[1])
    if not isinstance(name, str):
        raise unreadable("a tool call", part)
    arguments = first(call, *_ARGUMENTS)
    if kind in ("custom", "custom_tool_call"):  # the input is free text
        arguments = {"input": arguments}
    elif isinstance(arguments, str):
        arguments = decoded(arguments) if arguments.strip() else {}
    if kind == "invalid_tool_call":  # LangChain's: the error is its parser's, not the tool's
        return ToolCall(name, arguments, _id(call))
    result = first(call, "result", "output", "error", "error_text")
    return ToolCall(
        name,
        arguments,
        _id(call),
        None if result is None else text_of(result),
        _is_error(call),
    )


def read_result(part: Node, into: Transcript) -> None:
    """Gives the result in a part or a tool message to its call."""
    keys = ("content", "output", "response", "result", "error", "server_tool_call_response")
    value = first(part, *keys)
    inner = node(value)
    is_error = (
        _is_error(part)
        or kind_of(part) == "tool_error"
        or bool(re.search(r"^error_|_error$|_denied$", kind_of(inner)))
        or ("response" in part and "name" in part and bool(inner.get("error")))  # Gemini
    )
    if "type" in inner and "value" in inner:  # Vercel
        value = inner["value"]
    into.result(_id(part), first(part, "name", "tool_name"), text_of(value), is_error)


def _id(part: Node) -> str | None:
    found = first(part, *_IDS)
    return None if found is None else str(found)


def _is_error(part: Node) -> bool:
    return bool(
        part.get("is_error")
        or part.get("error")
        or part.get("status") in ("error", "failed")
        or part.get("state") in ("output-error", "output-denied")
        or part.get("outcome") in ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")
    )


def text_of(value: Any) -> str:
    """Text, or a list of text parts, as text. Any other value is returned as JSON."""
    texts = [_text_in(part) for part in as_list(value)]
    if all(isinstance(text, str) for text in texts):
        return "\n".join(texts)
    return as_text(value)


def _text_in(value: Any) -> Any:
    part = node(value)
    if part.keys() == {"json"}:
        return as_text(part["json"])
    is_text = "text" in kind_of(part) or part.keys() <= {"text", "signature"}
    return part["text"] if is_text and "text" in part else value
