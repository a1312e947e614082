"""Anthropic's Messages API."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar

import attrs
import msgspec

from judgekit_core import Completion, Request, Session, Usage
from judgekit_judges.providers.api import (
    CUT_OFF,
    EMPTY,
    TEMPERATURE,
    ApiModel,
    Body,
    check_temperature,
)

BATCHES = "/v1/messages/batches"
_SCHEMA = re.compile(r"(?i)output_config(?!\.effort)|output.format|json_schema|structured output")
_PROBLEMS = {
    "max_tokens": CUT_OFF,
    "model_context_window_exceeded": "the reply was cut off at the end of the context window",
    "refusal": "the model refused to answer",
    "schema_enforcement_failed": "the provider could not hold the reply to its schema",
    "pause_turn": "the reply was paused before its end",
}


class _Block(msgspec.Struct):
    type: str
    text: str = ""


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
    """A model of Anthropic's, or of any server with the same API."""

    revision = 1
    provider = "anthropic"
    client_class = "AsyncAnthropic"
    client_options: ClassVar[Mapping[str, Any]] = {"open_telemetry": False}
    home = "https://api.anthropic.com"
    path = "/v1/messages"
    key_variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    batch_limits = (100_000, 256 * 10**6)

    # The version of the API that the SDK speaks has no temperature. Other servers take one.
    temperature: float | None = attrs.field(default=None, kw_only=True, validator=check_temperature)

    def optional(self) -> Mapping[str, re.Pattern[str]]:
        return {"temperature": TEMPERATURE, "output_format": _SCHEMA}

    def body(self, request: Request, without: Collection[str]) -> tuple[Body, Body]:
        sent: Body = {"max_tokens": self.max_tokens, **self.extra}
        if self.temperature is not None and "temperature" not in without:
            sent["temperature"] = self.temperature
        body: Body = {"model": self.name, "messages": [{"role": "user", "content": request.prompt}]}
        body |= sent | ({"system": request.system} if request.system else {})
        if request.schema and self.structured and "output_format" not in without:
            from anthropic import transform_schema

            schema = transform_schema(dict(request.schema))
            form = {"type": "json_schema", "schema": schema}
            body["output_config"] = {**sent.get("output_config", {}), "format": form}
            sent["output_format"] = "json_schema"
        return body, sent

    def read(self, reply: Any, sent: Body) -> Completion:
        parsed = msgspec.convert(reply, _Reply)
        text = "".join(block.text for block in parsed.content if block.type == "text")
        problem = _PROBLEMS.get(parsed.stop_reason or "", None if text.strip() else EMPTY)
        if problem and parsed.stop_details and parsed.stop_details.category:
            problem += f" ({parsed.stop_details.category})"
        usage = parsed.usage.counted() if parsed.usage else None
        return Completion(text, parsed.model or "", usage, problem, sent)

    def batch_line(self, key: str, body: Body) -> Body:
        return {"custom_id": key, "params": body}

    async def start_batch(self, lines: Sequence[bytes], session: Session) -> str:
        connection = await self.connect(session)
        content = b'{"requests":[%b]}' % b",".join(lines)
        with connection.translating_errors():
            batch = await connection.client.post(BATCHES, content=content, cast_to=bytes)
        return str(json.loads(batch)["id"])

    async def batch_replies(self, id: str, session: Session) -> Sequence[tuple[str, Any]] | None:
        connection = await self.connect(session)
        client = connection.client.with_options(max_retries=2)  # reading is free
        with connection.translating_errors():
            batch = json.loads(await client.get(f"{BATCHES}/{id}", cast_to=bytes))
            if batch["processing_status"] != "ended":
                return None
            results = await client.get(f"{BATCHES}/{id}/results", cast_to=bytes)
        rows = (json.loads(line) for line in results.splitlines() if line.strip())
        return [(row["custom_id"], _outcome(row["result"])) for row in rows]


def _outcome(result: Mapping[str, Any]) -> Any:
    return result.get("message") or {"error": result.get("error") or f"request {result['type']}"}
