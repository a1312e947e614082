"""What a judge sees of an answer that has reasoning or is a conversation."""

from collections.abc import Sequence
from typing import Any

import attrs

from judgekit_core import Answer, Example, Message
from judgekit_core.toolkit import as_chat, as_turns, parse_answer, parse_messages


def answered(example: Example) -> Example:
    """A labelled item with its `output` and `messages` parsed, as a run would have them.

    Raises Unscored when they cannot be read.
    """
    messages = example.fields.get("messages")
    if example.output is None and messages is None:
        return example
    response = parse_answer(Answer(example.output, messages=messages))
    return attrs.evolve(example, output=response.text, response=response)


def without_reasoning(example: Example) -> Example:
    """The item with no trace of the reasoning behind its answer."""
    response = example.response
    if response is None or not (response.reasoning or response.messages):
        return example
    messages = tuple(attrs.evolve(message, reasoning="") for message in response.messages)
    return attrs.evolve(
        example,
        output=example.output and response.text,
        fields={n: as_chat(messages) if n == "messages" else v for n, v in example.fields.items()},
        response=attrs.evolve(response, reasoning="", messages=messages),
    )


def conversation_of(example: Example) -> str:
    """The turns that led to the item's output, as text. Empty for a plain answer."""
    if example.response is not None:
        return turns_before_output(example.response.messages, example.input)
    messages = example.fields.get("messages")
    return turns_before_output(parse_messages(messages), example.input) if messages else ""


def turns_before_output(messages: Sequence[Message], input: Any) -> str:
    """A conversation as text, without its final answer. Empty if it adds nothing to `input`."""
    turns = list(messages)
    if turns and turns[-1].role == "assistant" and not turns[-1].tool_calls:
        turns.pop()
    roles = [turn.role for turn in turns if turn.role != "system"]
    return "" if not roles or (roles == ["user"] and input is not None) else as_turns(turns)
