"""What goes to a model, what comes back, and what it cost."""

from collections.abc import Mapping
from typing import Any

import attrs

from judgekit_core.api.answers import Message, ToolCall, Usage


@attrs.frozen
class Request:
    """One call to a model: the `system` prompt, then `messages`, then `prompt` as a user turn."""

    prompt: str = ""
    system: str = ""
    schema: Mapping[str, Any] | None = None
    """A JSON Schema for the reply, used where the provider can enforce one."""
    sample: int = 0
    """Tells apart the votes on one prompt. It is in the cache key, and is not sent."""
    stand_in: bool = False
    """Made up in a dry run, to price a call that depends on another's reply. Never sent."""
    messages: tuple[Message, ...] = ()
    """The conversation so far. With messages, an empty `prompt` is not sent."""
    tools: tuple[Mapping[str, Any], ...] = ()
    """The tools that the model may call, each as `{"name", "description", "parameters"}`."""


@attrs.frozen
class Completion:
    """A model's reply to one `Request`."""

    text: str = ""
    model: str = ""
    """The model that answered, as the provider named it."""
    usage: Usage | None = None
    problem: str | None = None
    """Why the reply is unusable: cut off, refused, empty, or the call failed. Never cached."""
    sent: Mapping[str, Any] = attrs.Factory(dict)
    """The parameters that were really sent, apart from the messages."""
    tool_calls: tuple[ToolCall, ...] = ()
    reasoning: str = ""
    """The model's thinking, where the provider returns it apart from the text."""


class TryAgain(Exception):
    """Raised by a model or a system for a transient error. The call is retried."""

    def __init__(
        self, cause: str, after: float | None = None, throttled: bool = False, free: bool = False
    ) -> None:
        super().__init__(cause)
        self.after = after
        """Seconds that the provider asked us to wait."""
        self.throttled = throttled
        self.usage: Usage | None = None
        """The tokens that the failed attempt was billed for, when they are known."""
        self.free = free or throttled
        """The provider rejected the call without billing it. A lost call may have been billed."""


class Unreachable(TryAgain):
    """No connection could be made, so the request itself cannot be at fault."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, free=True)


class Adapted(TryAgain):
    """The provider rejected a parameter, and the next attempt will go without it."""

    def __init__(self, cause: str, usage: Usage | None = None) -> None:
        super().__init__(cause, after=0, free=True)
        self.usage = usage


@attrs.frozen
class Cost:
    """What a run paid for. Answers from the cache are counted apart, and are free."""

    calls: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float | None = 0.0
    """None when a price is unknown."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.calls + other.calls,
            self.cached + other.cached,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.dollars is None or other.dollars is None else self.dollars + other.dollars,
        )

    def __str__(self) -> str:
        cached = f", {self.cached:,} from the cache" if self.cached else ""
        if not self.calls:
            return f"No model calls{cached}."
        price = "price unknown" if self.dollars is None else f"${self.dollars:,.4f}"
        tokens = self.input_tokens + self.output_tokens
        calls = f"{self.calls:,} model call{'s' * (self.calls != 1)}"
        return f"{calls}{cached}, {tokens:,} tokens, {price}."
