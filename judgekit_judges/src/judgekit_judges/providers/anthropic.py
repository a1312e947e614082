"""Anthropic's Messages API."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import attrs
import msgspec

from judgekit_core import Completion, Message, Request, ToolCall, Usage
from judgekit_judges.providers.api import ApiModel, BatchReplies
from judgekit_judges.providers.base import (
    EMPTY,
    REFUSED,
    TEMPERATURE,
    Body,
    Connection,
    check_temperature,
    conversation,
    cut_off,
)

API_VERSION = "2026-10-21"
BATCHES = "/v1/messages/batches"
_SCHEMA = re.compile(r"(?i)output_config(?!\.effort)|output.format|json_schema|structured output")
_PROBLEMS = {
    "model_context_window_exceeded": "the reply was cut off at the end of the context window",
    "refusal": REFUSED,
    "schema_enforcement_failed": "the provider could not enforce the reply's schema",
    "pause_turn": "the reply was paused before its end",
}


class _Block(msgspec.Struct):
    type: str
    text: str = ""
    thinking: str = ""
    id: str | None = None
    name: str = ""
    input: Any = None


class _Usage(msgspec.Struct):
    input_tokens: int
    output_tokens: int
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None

    def counted(self) -> Usage:
        read, written = self.cache_read_input_tokens or 0, self.cache_creation_input_tokens or 0
        return Usage(self.input_tokens + read + written, self.output_tokens, read, written)


class _StopDetails(msgspec.Struct):
    category: str | None = None


class _Reply(msgspec.Struct):
    content: list[_Block]
    model: str | None = None
    stop_reason: str | None = None
    stop_details: _StopDetails | None = None
    usage: _Usage | None = None


@attrs.frozen
class Anthropic(ApiModel):
    """A model of Anthropic's, or of any server with the same API, as in `Anthropic("NAME")`."""

    provider = "anthropic"
    home = "https://api.anthropic.com"
    path = "/v1/messages"
    key_variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    batch_limits = (100_000, 256 * 10**6)

    # This version of the API has no temperature, though compatible servers take one.
    temperature: float | None = attrs.field(default=None, kw_only=True, validator=check_temperature)

    def optional(self) -> Mapping[str, re.Pattern[str]]:
        return {"temperature": TEMPERATURE, "output_format": _SCHEMA}

    def api_headers(self) -> Mapping[str, str]:
        return {"anthropic-version": API_VERSION}

    def body(self, request: Request, without: Collection[str]) -> tuple[Body, Body]:
        sent: Body = {"max_tokens": self.limit(without), **self.extra}
        if self.temperature is not None and "temperature" not in without:
            sent["temperature"] = self.temperature
        turns = conversation(request)
        messages = [
            part for turn in turns if turn.role != "system" for part in _as_api_messages(turn)
        ]
        body: Body = {"model": self.name, "messages": messages, **sent}
        if system := "\n\n".join(turn.text for turn in turns if turn.role == "system"):
            body["system"] = system
        if request.tools:
            body["tools"] = [
                {"input_schema" if key == "parameters" else key: v for key, v in tool.items()}
                for tool in request.tools
            ]
        if request.schema and self.structured and "output_format" not in without:
            form = {"type": "json_schema", "schema": request.schema}
            body["output_config"] = {**sent.get("output_config", {}), "format": form}
            sent["output_format"] = "json_schema"
        return body, sent

    def read(self, reply: Any, sent: Body) -> Completion:
        parsed = msgspec.convert(reply, _Reply)
        blocks = parsed.content
        text = "".join(block.text for block in blocks if block.type == "text")
        reasoning = "\n\n".join(block.thinking for block in blocks if block.thinking)
        calls = tuple(
            ToolCall(b.name, b.input, b.id) for b in blocks if b.type.endswith("tool_use")
        )
        problem = _PROBLEMS.get(parsed.stop_reason or "", None if text.strip() or calls else EMPTY)
        if parsed.stop_reason == "max_tokens":
            problem = cut_off(text)
        elif problem and parsed.stop_details and parsed.stop_details.category:
            problem += f" ({parsed.stop_details.category})"
        usage = parsed.usage.counted() if parsed.usage else None
        return Completion(text, parsed.model or "", usage, problem, sent, calls, reasoning)

    def batch_line(self, key: str, body: Body) -> Body:
        return {"custom_id": key, "params": body}

    async def start_batch(self, lines: Sequence[bytes], connection: Connection) -> str:
        content = b'{"requests":[%b]}' % b",".join(lines)
        return str((await self.fetch_json(connection, BATCHES, content))["id"])

    async def batch_replies(self, id: str, connection: Connection) -> BatchReplies | None:
        batch = await self.fetch_json(connection, f"{BATCHES}/{id}")
        if batch["processing_status"] != "ended":
            return None
        rows = await self.fetch_lines(connection, f"{BATCHES}/{id}/results")
        return [(row["custom_id"], _outcome(row["result"])) for row in rows]


def _as_api_messages(message: Message) -> Iterator[Body]:
    if not message.tool_calls:
        if message.text or message.role == "user":  # the API rejects an empty earlier reply
            yield {"role": message.role, "content": message.text}
        return
    blocks: list[Body] = [{"type": "text", "text": message.text}] if message.text else []
    results = []
    for call in message.tool_calls:
        arguments = call.arguments if isinstance(call.arguments, Mapping) else {}
        blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments})
        result = {"tool_use_id": call.id, "content": call.result, "is_error": call.is_error}
        results.append({"type": "tool_result", **result})
    yield {"role": "assistant", "content": blocks}
    yield {"role": "user", "content": results}


def _outcome(result: Mapping[str, Any]) -> Any:
    return result.get("message") or {"error": result.get("error") or f"request {result['type']}"}
