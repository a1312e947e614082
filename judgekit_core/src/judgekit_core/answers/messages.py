"""Recognises and reads messages, and the replies and traces that hold them."""

import re
from typing import Any

from judgekit_core.answers.nodes import Node, as_list, first, node, unreadable
from judgekit_core.answers.parts import call_in, is_action, kind_of, read_part, read_result, text_of
from judgekit_core.answers.spans import is_span, trace_messages
from judgekit_core.answers.transcript import Role, Transcript
from judgekit_core.answers.usage import parse_usage
from judgekit_core.api.errors import Unscored

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "model": "assistant",
    "ai": "assistant",
    "gpt": "assistant",
}
_TOOL_ROLES = ("tool", "function")
_CALL_LISTS = ("tool_calls", "function_call", "invalid_tool_calls", "tool_invocations")
_CALL_LIKE = re.compile(r"tool|call|function|action")
_NOT_CALLS = (*_CALL_LISTS, "tool_call_chunks", "tools")
_TRANSCRIPTS = ("messages", "conversation", "conversations", "trajectory")
_TEXT_KEYS = {"type", "text", "citations", "annotations", "logprobs", "parsed_output"}


def is_conversation(value: Any) -> bool:
    """Whether a JSON value is in a supported message format, and so not an ordinary JSON answer."""
    if isinstance(value, list | tuple):
        parts = [node(part) for part in value]
        if parts and all(_is_text_part(part) for part in parts):
            return True
        return any(isinstance(part, dict) and is_conversation(part) for part in value)
    members = _unwrapped(node(value))
    if _role(members) in (*_ROLES, *_TOOL_ROLES):
        if "role" not in members:  # LangChain
            marked = members["type"] in ("ai", "human") or "additional_kwargs" in members
            return marked and "content" in members
        body = (
            "content",
            "parts",
            "refusal",
            *_CALL_LISTS,
            *["text"] * ("assistant" in value.values()),
        )
        return any(key in members for key in body) or "content" in value
    return is_action(members) or is_span(value) or _contents(members) is not None


def _is_text_part(part: Node) -> bool:
    return kind_of(part) in ("text", "output_text") and "text" in part and part.keys() <= _TEXT_KEYS


def _role(message: Node) -> str:
    if "role" in message:
        return str(message["role"]).lower()
    return str(message.get("type")).removesuffix("MessageChunk").lower()


def _unwrapped(members: Node) -> Node:
    """A message without the wrapper of LangChain's serialisers, or ShareGPT's names for keys."""
    if {"from", "value"} <= members.keys() and members["from"] in ("human", "gpt"):
        return {"role": members["from"], "content": members["value"]}
    if "lc" in members and "kwargs" in members:
        name = str(as_list(members.get("id"))[-1:]).strip("[']")
        kind = re.sub(r"Message(Chunk)?$", "", name).lower()
        return {"type": kind, "additional_kwargs": {}} | node(members["kwargs"])
    if members.keys() == {"type", "data"} and "additional_kwargs" in node(members["data"]):
        return node(members["data"])
    return members


def _contents(reply: Node) -> list[Any] | None:
    """The messages inside a provider's reply or a transcript, or None when it is neither."""
    # Only the first choice is the answer: the others are alternatives to it.
    if choice := node(next(iter(as_list(first(reply, "choices", "candidates"))), None)):
        if reply.get("object") == "text_completion":
            return [{"role": "assistant", "content": choice.get("text")}]
        message = node(first(choice, "message", "content", "delta"))
        if message.keys() & {"role", "parts", "tool_calls"} or "finish_reason" in choice:
            history = as_list(reply.get("automatic_function_calling_history"))
            return [*history, {"role": "assistant"} | message]
    if "prompt_feedback" in reply and "candidates" not in reply:  # Gemini blocked the prompt
        return []
    if reply.get("object") == "response":
        if reply.get("status") in ("failed", "cancelled", "queued", "in_progress"):
            raise Unscored(f"the response is {reply['status']}: {text_of(reply.get('error'))}")
        return as_list(reply.get("output"))
    steps = [node(step) for step in as_list(reply.get("steps"))]
    if steps and all("finish_reason" in step and "content" in step for step in steps):  # Vercel
        return [
            {"role": "assistant", "content": s["content"], "usage": s.get("usage")} for s in steps
        ]
    for key in (*_TRANSCRIPTS, "contents", "output", "message", "response", "content", "parts"):
        if isinstance(inner := reply.get(key), list | tuple | dict) and is_conversation(inner):
            acts = any(is_action(node(part)) for part in as_list(inner))
            if key == "content" and not (acts or reply.keys() & {"stop_reason", "finish_reason"}):
                continue  # a document in a rich text format
            after = first(reply, "output", "answer") if key in _TRANSCRIPTS else None
            return [
                *as_list(inner),
                *[{"role": "assistant", "content": after}] * _is_new(after, inner),
            ]
    calls = [node(call) for call in as_list(reply.get("tool_calls"))]
    if calls and all(call.keys() & {"function", "name", "tool_name"} for call in calls):
        return [{"role": "assistant"} | reply]
    return None


def _is_new(answer: Any, messages: Any) -> bool:
    return isinstance(answer, str) and node(as_list(messages)[-1]).get("content") != answer


def read(value: Any, into: Transcript) -> None:
    """Adds messages, replies, spans or parts to a transcript. Raises Unscored for anything else."""
    values = as_list(value)
    if any(map(is_span, values)):
        messages, usage = trace_messages(values)
        read(messages, into)
        into.usages.append(usage)
        return
    for each in values:
        members = _unwrapped(node(each))
        if isinstance(each, list | tuple):
            if len(each) == 2 and isinstance(each[0], str):  # LangChain's ("user", "Hello")
                each = {"role": each[0], "content": each[1]}
            read(each, into)
        elif "role" in members or (
            "content" in members and _role(members) in (*_ROLES, *_TOOL_ROLES)
        ):
            _read_message(members, into)
        elif not is_action(members) and (contents := _contents(members)) is not None:
            counted = len(into.usages)
            read(contents, into)
            if not any(into.usages[counted:]):
                usage = parse_usage(first(members, "total_usage", "usage", "usage_metadata"))
                into.usages.append(usage)
        elif members:
            read_part(each, "assistant", into)
        else:
            raise unreadable("a message", each)


def _read_message(message: Node, into: Transcript) -> None:
    name = _role(message)
    content = first(message, "parts", "content", "text", "refusal")
    if name in _TOOL_ROLES:
        parts = as_list(content)
        if "tool_call_id" not in message and any(_is_result(node(part)) for part in parts):
            for part in parts:
                read_part(part, "user", into)
        else:  # a message's own id is not its call's
            read_result(
                {k: v for k, v in message.items() if k != "id"} | {"content": content}, into
            )
        return
    if name not in _ROLES:
        raise unreadable(f"a message with the role {name!r}", message)
    role = _ROLES[name]
    into.start_message(role)
    extra = node(message.get("additional_kwargs"))
    if role == "assistant":
        thought = first(message | extra, "reasoning_content", "reasoning", "thinking")
        into.reasoning(thought if isinstance(thought, str) else "")
    elif not content:
        into.turn(role)
    if isinstance(content, dict) and not node(content).keys() & {"type", "text"}:
        content = content if is_action(node(content)) else text_of(content)
    for part in as_list(content):
        read_part(part if isinstance(part, str | dict) else text_of(part), role, into)
    if role == "assistant":
        _read_calls(message, into)
        _read_calls(extra, into)
        into.usages.append(parse_usage(first(message, "usage", "usage_metadata")))


def _is_result(part: Node) -> bool:
    return is_action(part) or kind_of(part).startswith("tool_")


def _read_calls(message: Node, into: Transcript) -> None:
    for key in _CALL_LISTS:
        calls = [call_in(node(call)) for call in as_list(message.get(key))]
        for call in [call for call in calls if not into.has_call(call)]:
            into.call(call)
    for key, value in message.items():
        unknown = _CALL_LIKE.search(key) and key not in _NOT_CALLS and not key.startswith("_")
        if unknown and value and isinstance(value, list | tuple | dict):
            raise unreadable(f"the tool calls under {key!r}", value)
