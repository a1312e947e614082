"""Writes a conversation out: as text for a judge, or as messages for a model."""

from collections.abc import Iterable
from typing import Any

from judgekit_core.api.answers import Message
from judgekit_core.codec import as_text


def as_turns(messages: Iterable[Message]) -> str:
    """The turns, tool calls and tool results as readable text, without the reasoning.

    Only headings start at the margin. Every line of content is indented, so the text of one turn
    cannot pose as another turn."""
    blocks = []
    for message in messages:
        if message.text or not message.tool_calls:
            blocks.append(_block(message.role.capitalize(), message.text))
        for call in message.tool_calls:
            arguments = "" if call.arguments is None else as_text(call.arguments)
            blocks.append(_block("Assistant calls a tool", f"{call.name}({arguments})"))
            if call.result is not None or call.is_error:
                heading = "Tool error" if call.is_error else "Tool result"
                blocks.append(_block(heading, call.result or ""))
    return "\n\n".join(blocks)


def _block(heading: str, text: str) -> str:
    return "\n".join([f"{heading}:", *(f"    {line}" for line in text.splitlines())])


def as_chat(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """The conversation as OpenAI chat messages, without the reasoning. Calls get ids if needed."""
    chat: list[dict[str, Any]] = []
    for number, message in enumerate(messages):
        turn: dict[str, Any] = {"role": message.role, "content": message.text}
        chat.append(turn)
        for index, call in enumerate(message.tool_calls):
            id = call.id or f"call_{number}_{index}"
            function = {"name": call.name, "arguments": as_text(call.arguments or {})}
            made = {"id": id, "type": "function", "function": function}
            turn.setdefault("tool_calls", []).append(made)
            if call.result is not None:
                chat.append({"role": "tool", "tool_call_id": id, "content": call.result})
    return chat
