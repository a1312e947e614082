"""A deployed HTTP endpoint as the system under test."""

import contextlib
import os
from collections.abc import AsyncIterator, Mapping
from typing import Any, Literal

import attrs

from judgekit_core.answers.parse import is_messages, parse_messages
from judgekit_core.answers.turns import as_chat
from judgekit_core.api.answers import Answer, Message
from judgekit_core.api.calls import TryAgain
from judgekit_core.api.errors import CannotFinish, InputError, Unscored
from judgekit_core.api.records import Example
from judgekit_core.api.traits import Traits
from judgekit_core.codec import as_text, digest, encode
from judgekit_core.engine import http
from judgekit_core.engine.session import Session
from judgekit_core.engine.systems.http_replies import read_reply
from judgekit_core.engine.systems.templates import PLACEHOLDER, fill_json

MAX_REPLY_BYTES = 32 * 2**20


class HttpError(Exception):
    """The endpoint rejected an item, which counts as a failure of the system."""


@attrs.frozen
class _Client:
    session: Any
    address: http.Address
    conversations: dict[tuple[str, int], str] = attrs.Factory(dict)
    """The `conversation_id` of each item and repeat."""


@attrs.frozen(kw_only=True)
class Http:
    """Sends each item to a URL, and reads the answer from the reply. See docs/agents.md."""

    url: str = attrs.field(kw_only=False, repr=False)
    method: Literal["POST", "PUT", "GET"] = "POST"
    headers: Mapping[str, str] = attrs.field(factory=dict, validator=http.check_headers)
    query: Mapping[str, Any] = attrs.Factory(dict)
    body: dict[str, Any] | list[Any] | None = None
    """A JSON template. By default `{"input": "{{input}}"}`, or nothing with GET."""
    answer: str | None = None
    """A dotted path into the reply, as are the next four. By default the whole reply is read."""
    messages: str | None = None
    context: str | None = None
    usage: str | None = None
    cost: str | None = None
    version: str | None = None
    """Outputs are reused while this stays the same. Without it they never are."""

    def __attrs_post_init__(self) -> None:
        if PLACEHOLDER.search(self.url):
            raise InputError("`url` takes no {{field}}. Put the field in `query` or `body`.")
        if self.method == "GET" and self.body is not None:
            raise InputError("a GET request has no `body`. Put the fields in `query`.")
        if not PLACEHOLDER.search(as_text([self._body, self.query])):
            raise InputError(
                "the request is the same for every item. Write {{input}}, with double braces, "
                "in `body` or `query`."
            )
        http.import_aiohttp()  # now, so that it is no part of the first item's latency

    @property
    def __traits__(self) -> Traits:
        return Traits(revision=1, identity=self._identity, fingerprint=self._fingerprint)

    def _identity(self) -> dict[str, Any]:
        settings = attrs.asdict(self, recurse=False, filter=lambda _, value: value is not None)
        return settings | {"url": self._shown, "headers": http.public_headers(self.headers)}

    def _fingerprint(self) -> str | None:
        return None if self.version is None else digest(self.version, self._address().public)

    @property
    def _body(self) -> Any:
        return {"input": "{{input}}"} if self.body is None and self.method != "GET" else self.body

    @property
    def _shown(self) -> str:
        """The URL as written, with its variables unexpanded and without credentials."""
        return http.without_credentials(self.url)

    def _address(self) -> http.Address:
        return http.Address.parse(http.expand_variables(self.url, "`url`"), "`url`")

    async def generate(self, example: Example, session: Session) -> Answer:
        """Make one request. Raises TryAgain for a transient error, which the harness retries."""
        client = await session.resource((Http, id(self)), lambda: self._open(session))
        answer: Answer = await session.timed(self._request, client, example, session)
        return answer

    @contextlib.asynccontextmanager
    async def _open(self, session: Session) -> AsyncIterator[_Client]:
        address = self._address()
        session.redact.add(*address.secrets)
        headers = http.expand_headers(self.headers, session.redact)
        async with http.open_client(address, headers, session.timeout) as opened:
            yield _Client(opened, address)

    async def _request(self, client: _Client, example: Example, session: Session) -> Answer:
        values = _conversation(example, session.repeat, client.conversations)
        query = [(name, as_text(v)) for name, v in fill_json(self.query, example, values).items()]
        options: dict[str, Any] = {"params": [*client.address.query, *query]}
        if self._body is not None:
            options["data"] = encode(fill_json(self._body, example, values))
            if "Content-Type" not in client.session.headers:
                options["headers"] = {"Content-Type": "application/json"}
        with http.connection_errors(self._shown):
            # A redirect could take the headers to another host.
            async with client.session.request(
                self.method, client.address.root, allow_redirects=False, **options
            ) as response:
                content = bytearray()
                async for chunk in response.content.iter_any():
                    content += chunk
                    if len(content) > MAX_REPLY_BYTES:
                        raise ValueError("its reply is over the limit of 32 MiB")
        text = content.decode(response.charset or "utf-8-sig", errors="replace")
        if response.status >= 300:
            self._raise_for(response.status, response.headers, session.redact(text))
        paths = {
            "answer": self.answer,
            "messages": self.messages,
            "context": self.context,
            "usage": self.usage,
            "cost": self.cost,
        }
        return read_reply(text, response.content_type, {k: v for k, v in paths.items() if v})

    def _raise_for(self, status: int, headers: Mapping[str, str], text: str) -> None:
        cause = f"HTTP {status}: {' '.join(text[:300].split())}".removesuffix(": ")
        if status in (408, 429) or status >= 500:
            raise TryAgain(cause, http.retry_after(headers), throttled=status == 429)
        if status < 400:
            target = http.without_credentials(headers.get("Location", "another URL"))
            raise CannotFinish(f"{self._shown} redirects to {target}. Put the final URL in `url`.")
        if status in (401, 405):
            setting = "headers" if status == 401 else "method"
            raise CannotFinish(f"{self._shown} refused the request ({cause}). Check `{setting}`.")
        if status in (403, 404):  # more likely a gateway's answer than the system's
            raise Unscored(f"{self._shown} answered {cause}")
        raise HttpError(cause)


def _conversation(example: Example, repeat: int, ids: dict[tuple[str, int], str]) -> dict[str, Any]:
    """The placeholders that describe the conversation so far."""
    if is_messages(example.input):
        turns, chat = parse_messages(example.input), example.input
    else:
        turns = (Message("user", as_text(example.get("input", ""))),)
        chat = as_chat(turns)
    asked = [turn.text for turn in turns if turn.role == "user"]
    key = example.id, repeat
    if len(asked) == 1 or key not in ids:  # a script that starts again gets a new id
        ids[key] = os.urandom(16).hex()
    values = {"messages": chat, "message": asked[-1] if asked else "", "conversation_id": ids[key]}
    return {name: value for name, value in values.items() if name not in example.fields}
