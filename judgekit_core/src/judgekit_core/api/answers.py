"""An answer, parsed once into the parts that graders, judges and pages read."""

from typing import Any, Literal

import attrs


@attrs.frozen
class Usage:
    """Tokens. `input` includes those read from and written to the provider's prompt cache."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


@attrs.frozen
class Answer:
    """What a system returns when it has more than text."""

    output: Any
    context: Any = None
    """The passages that it retrieved."""
    messages: Any = None
    """The conversation that led to the output, in any supported message format."""
    usage: Any = None
    """Its tokens: a `Usage`, or the usage object of a provider's SDK."""
    cost: float | None = None
    """In dollars."""


@attrs.frozen
class ToolCall:
    """One call to a tool, with its result when the conversation has it."""

    name: str
    arguments: Any = None
    id: str | None = None
    result: str | None = None
    is_error: bool = False


@attrs.frozen
class Message:
    """One turn of a conversation. A tool's result is part of its call, not a turn."""

    role: Literal["system", "user", "assistant"]
    text: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()


@attrs.frozen
class Response:
    """A parsed answer. Graders and judges find it in `example.response`."""

    text: str = ""
    """The final text, without reasoning, tool calls or earlier turns."""
    reasoning: str = ""
    messages: tuple[Message, ...] = ()
    """Empty for a plain text answer."""
    context: Any = None
    seconds: float | None = None
    """How long the system took, without queueing. None for a recorded or reused answer."""
    usage: Usage | None = None
    cost: float | None = None
    """In dollars."""

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        """Every call in the conversation, in order."""
        return tuple(call for message in self.messages for call in message.tool_calls)
