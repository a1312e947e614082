"""The Chat Completions format of OpenAI, which compatible servers and LiteLLM also use."""

import contextlib
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import attrs
import msgspec

from judgekit_core import Completion, Request, ToolCall, TryAgain, Usage
from judgekit_core.toolkit import as_chat, as_text
from judgekit_judges.providers.base import (
    EMPTY,
    REFUSED,
    TEMPERATURE,
    Body,
    ChatModel,
    conversation,
    cut_off,
)
from judgekit_judges.providers.failures import ApiError

_SCHEMA = re.compile(r"(?i)response_format|json_schema|structured output")
# Mentioning the limit is not enough: the error for a prompt that is too long does so too.
_UNSUPPORTED = r"(?i)(?=.*\b{}\b).*(unsupported|not support|unknown|unrecogni|not permitted|forbid)"


class _Part(msgspec.Struct):
    type: str = "text"
    text: str = ""
    refusal: str = ""
    thinking: "str | list[_Part]" = ""


class _Function(msgspec.Struct):
    name: str
    arguments: Any = None
    input: Any = None
    """What a custom tool takes in place of arguments."""


class _Call(msgspec.Struct):
    id: str | None = None
    function: _Function | None = None
    custom: _Function | None = None


class _Message(msgspec.Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    tool_calls: list[_Call] | None = None
    function_call: _Function | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Cached(msgspec.Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _Cached | None = None

    def counted(self) -> Usage | None:
        if self.prompt_tokens is None or self.completion_tokens is None:
            return None
        cached = self.prompt_tokens_details or _Cached()
        # Gemini counts its reasoning in the total alone.
        output = max(self.completion_tokens, (self.total_tokens or 0) - self.prompt_tokens)
        return Usage(
            self.prompt_tokens, output, cached.cached_tokens or 0, cached.cache_write_tokens or 0
        )


class _Reply(msgspec.Struct):
    choices: list[dict[str, Any]]
    model: str | None = None
    usage: _Usage | None = None


@attrs.frozen(slots=False)
class ChatCompletions(ChatModel):
    """Writes requests and reads replies in the Chat Completions format."""

    @property
    def _limit_names(self) -> Sequence[str]:
        """The token limit's parameter to try first, and its alternative."""
        return "max_tokens", "max_completion_tokens"

    def optional(self) -> Mapping[str, re.Pattern[str]]:
        limit = self._limit_names[0]
        return {
            "temperature": TEMPERATURE,
            limit: re.compile(_UNSUPPORTED.format(limit)),
            "response_format": _SCHEMA,
        }

    def body(self, request: Request, without: Collection[str]) -> tuple[Body, Body]:
        first, second = self._limit_names
        sent: Body = {second if first in without else first: self.limit(without), **self.extra}
        if self.temperature is not None and "temperature" not in without:
            sent["temperature"] = self.temperature
        body = {"model": self.name, "messages": as_chat(conversation(request)), **sent}
        if request.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        if request.schema and self.structured and "response_format" not in {*without, *sent}:
            schema = {"name": "reply", "schema": request.schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
            sent["response_format"] = "json_schema"
        return body, sent

    def read(self, reply: Any, sent: Body) -> Completion:
        parsed = msgspec.convert(reply, _Reply)
        if not parsed.choices:
            raise TryAgain("the reply has no choices")
        first = parsed.choices[0]
        if first.get("error") or first.get("finish_reason") in ("error", "abort"):
            raise ApiError(first.get("error") or "the server failed in the middle of its reply")
        if first.get("finish_reason") == "content_filter":  # Azure then sends no message
            first["message"] = first.get("message") or {}
        choice = msgspec.convert(first, _Choice)
        message, parts = choice.message, _parts(choice.message.content)
        text, problem = _text(parts), None
        calls = tuple(_calls(message))
        if refusal := message.refusal or "".join(part.refusal for part in parts):
            text, problem = refusal, REFUSED
        elif choice.finish_reason == "content_filter":
            problem = f"{REFUSED} (the provider's content filter)"
        elif choice.finish_reason == "length":
            problem = cut_off(text)
        elif not (text.strip() or calls):
            problem = EMPTY
        reasoning = message.reasoning_content or message.reasoning
        reasoning = as_text(reasoning or "".join(_text(_parts(part.thinking)) for part in parts))
        usage = parsed.usage.counted() if parsed.usage else None
        return Completion(text, parsed.model or "", usage, problem, sent, calls, reasoning)


def _parts(content: str | list[_Part] | None) -> list[_Part]:
    return content if isinstance(content, list) else [_Part(text=content or "")]


def _text(parts: Sequence[_Part]) -> str:
    return "".join(part.text for part in parts if part.type in ("text", "output_text"))


def _calls(message: _Message) -> Iterator[ToolCall]:
    legacy = [_Call(function=message.function_call)] if message.function_call else []
    for call in message.tool_calls or legacy:
        if (function := call.function or call.custom) is None:
            raise ValueError("a tool call has no function")
        arguments = function.input if function.arguments is None else function.arguments
        if call.function and isinstance(arguments, str):
            with contextlib.suppress(ValueError):  # invalid JSON is the model's, and is kept
                arguments = json.loads(arguments or "{}")
        yield ToolCall(function.name, arguments, call.id)
