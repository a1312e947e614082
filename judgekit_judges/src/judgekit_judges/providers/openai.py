"""OpenAI's API, and the servers that are compatible with it."""

import io
import os
from collections.abc import Mapping, Sequence

import attrs

from judgekit_core import TryAgain
from judgekit_core.toolkit import encode
from judgekit_judges.providers.api import ApiModel, BatchReplies
from judgekit_judges.providers.base import Body, Connection
from judgekit_judges.providers.chat import ChatCompletions
from judgekit_judges.providers.failures import ApiError

BATCH_ENDPOINT = "/v1/chat/completions"
_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


@attrs.frozen
class OpenAI(ApiModel, ChatCompletions):
    """A model of OpenAI's, or of any server with the same API, as in `OpenAI("NAME")`."""

    provider = "openai"
    home = "https://api.openai.com/v1"
    path = "/chat/completions"
    key_variables = ("OPENAI_API_KEY",)
    batch_limits = (50_000, 200 * 10**6)

    @property
    def _limit_names(self) -> Sequence[str]:
        # OpenAI's reasoning models need the newer name, which some servers silently ignore.
        names = ("max_completion_tokens", "max_tokens")
        return names if self.address.root == self.home else names[::-1]

    def api_headers(self) -> Mapping[str, str]:
        return {name: os.environ[v] for name, v in _ACCOUNT.items() if os.environ.get(v)}

    def batch_line(self, key: str, body: Body) -> Body:
        return {"custom_id": key, "method": "POST", "url": BATCH_ENDPOINT, "body": body}

    async def start_batch(self, lines: Sequence[bytes], connection: Connection) -> str:
        import aiohttp

        form = aiohttp.FormData({"purpose": "batch"})
        form.add_field("file", io.BytesIO(b"\n".join([*lines, b""])), filename="batch.jsonl")
        try:
            file = await self.fetch_json(connection, "/files", form)
        except (ApiError, TryAgain) as error:
            error.free = True  # without its file, no batch can have started
            raise
        order = {
            "input_file_id": file["id"],
            "endpoint": BATCH_ENDPOINT,
            "completion_window": "24h",
        }
        return str((await self.fetch_json(connection, "/batches", encode(order)))["id"])

    async def batch_replies(self, id: str, connection: Connection) -> BatchReplies | None:
        batch = await self.fetch_json(connection, f"/batches/{id}")
        if batch["status"] not in ("completed", "failed", "expired", "cancelled"):
            return None
        replies = [
            ("", {"error": error}) for error in (batch.get("errors") or {}).get("data") or ()
        ]
        for file in filter(None, (batch.get("output_file_id"), batch.get("error_file_id"))):
            replies += [
                (row["custom_id"], row if row.get("error") else row["response"]["body"])
                for row in await self.fetch_lines(connection, f"/files/{file}/content")
            ]
        return replies
