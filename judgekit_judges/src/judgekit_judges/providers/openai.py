"""OpenAI's Chat Completions API, and the servers that copy it."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import attrs
import msgspec

from judgekit_core import Completion, Request, Session, TryAgain, Usage
from judgekit_judges.providers.api import CUT_OFF, EMPTY, TEMPERATURE, ApiModel, Body
from judgekit_judges.providers.failures import Failure

BATCH_ENDPOINT = "/v1/chat/completions"
_SCHEMA = re.compile(r"(?i)response_format|json_schema|structured output")
# Not any mention of the limit: a prompt that is too long for it draws one too.
_UNSUPPORTED = r"(?i)(?=.*\b{}\b).*(unsupported|not support|unknown|unrecogni|not permitted|forbid)"


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message | None = None
    finish_reason: str | None = None
    error: Any = None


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
    choices: list[_Choice]
    model: str | None = None
    usage: _Usage | None = None


@attrs.frozen
class OpenAI(ApiModel):
    """A model of OpenAI's, or of any server with the same API."""

    revision = 1
    provider = "openai"
    client_class = "AsyncOpenAI"
    home = "https://api.openai.com/v1"
    path = "/chat/completions"
    key_variables = ("OPENAI_API_KEY",)
    batch_limits = (50_000, 200 * 10**6)

    @property
    def _limit_names(self) -> Sequence[str]:
        """The name to try first, then the other. Some servers silently ignore the newer one."""
        names = ("max_completion_tokens", "max_tokens")
        return names if self.address.root == self.home else names[::-1]

    def optional(self) -> Mapping[str, re.Pattern[str]]:
        limit = self._limit_names[0]
        return {
            "temperature": TEMPERATURE,
            limit: re.compile(_UNSUPPORTED.format(limit)),
            "response_format": _SCHEMA,
        }

    def body(self, request: Request, without: Collection[str]) -> tuple[Body, Body]:
        first, second = self._limit_names
        sent: Body = {second if first in without else first: self.max_tokens, **self.extra}
        if self.temperature is not None and "temperature" not in without:
            sent["temperature"] = self.temperature
        system = [{"role": "system", "content": request.system}] if request.system else []
        messages = [*system, {"role": "user", "content": request.prompt}]
        body = {"model": self.name, "messages": messages, **sent}
        if request.schema and self.structured and "response_format" not in {*without, *sent}:
            schema = {"name": "reply", "schema": request.schema, "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
            sent["response_format"] = "json_schema"
        return body, sent

    def read(self, reply: Any, sent: Body) -> Completion:
        parsed = msgspec.convert(reply, _Reply)
        if not parsed.choices:
            raise TryAgain("the reply has no choices")
        choice = parsed.choices[0]
        if choice.error or choice.finish_reason in ("error", "abort"):
            raise Failure(choice.error or "the server failed in the middle of its reply")
        message = choice.message or _Message()
        text, problem = message.content or "", None
        if message.refusal:
            text, problem = message.refusal, "the model refused to answer"
        elif choice.finish_reason == "content_filter":
            problem = "the provider's content filter refused the reply"
        elif choice.finish_reason == "length":
            problem = CUT_OFF
        elif not text.strip():
            problem = EMPTY
        usage = parsed.usage.counted() if parsed.usage else None
        return Completion(text, parsed.model or "", usage, problem, sent)

    def batch_line(self, key: str, body: Body) -> Body:
        return {"custom_id": key, "method": "POST", "url": BATCH_ENDPOINT, "body": body}

    async def start_batch(self, lines: Sequence[bytes], session: Session) -> str:
        connection = await self.connect(session)
        client, content = connection.client, b"\n".join([*lines, b""])
        with connection.translating_errors():
            uploader = client.with_options(max_retries=2)  # a file uploaded twice costs nothing
            file = await uploader.files.create(file=("batch.jsonl", content), purpose="batch")
            batch = await client.batches.create(
                input_file_id=file.id, endpoint=BATCH_ENDPOINT, completion_window="24h"
            )
        return str(batch.id)

    async def batch_replies(self, id: str, session: Session) -> Sequence[tuple[str, Any]] | None:
        connection = await self.connect(session)
        client = connection.client.with_options(max_retries=2)  # reading is free
        with connection.translating_errors():
            batch = await client.batches.retrieve(id)
            if batch.status not in ("completed", "failed", "expired", "cancelled"):
                return None
            ids = filter(None, (batch.output_file_id, batch.error_file_id))
            files = [(await client.files.content(file)).content for file in ids]
        # What is wrong with the batch as a whole belongs to no request.
        whole = [("", {"error": e.message}) for e in (batch.errors and batch.errors.data) or ()]
        rows = (json.loads(line) for file in files for line in file.splitlines() if line.strip())
        return whole + [
            (row["custom_id"], row if row.get("error") else row["response"]["body"]) for row in rows
        ]
