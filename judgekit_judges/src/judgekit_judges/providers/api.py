"""A model behind an HTTP API that also takes batches."""

import abc
import contextlib
import json
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any, ClassVar

import attrs

from judgekit_core import InputError, Session, TryAgain
from judgekit_core.toolkit import Address, connection_errors, encode, expand_headers, open_client
from judgekit_judges.providers.base import Body, ChatModel, Connection
from judgekit_judges.providers.failures import ApiError
from judgekit_judges.providers.prices import Rates, listed_rates

BatchReplies = Sequence[tuple[str, Any]]
"""Each request's key with its reply or error. The key "" has an error of the whole batch."""

JSON = {"Content-Type": "application/json"}


@attrs.frozen(kw_only=True)
class ApiModel(ChatModel):
    """Calls go straight through aiohttp: an SDK would double their CPU time."""

    home: ClassVar[str]
    path: ClassVar[str]
    key_variables: ClassVar[Sequence[str]]
    batch_limits: ClassVar[tuple[int, int]]
    """The most requests and bytes in one batch."""

    batch_tokens: int | None = attrs.field(
        default=None, eq=False, validator=attrs.validators.optional(attrs.validators.gt(0))
    )
    address: Address = attrs.field(init=False, repr=False)

    @address.default
    def _address(self) -> Address:
        return _base(self.base_url, "`base_url`") if self.base_url else self._default_address()

    def _default_address(self) -> Address:
        variable = f"{self.provider.upper()}_BASE_URL"
        return _base(os.environ.get(variable) or self.home, variable)

    @property
    def endpoint(self) -> str:
        return self.address.public

    def listed_rates(self) -> tuple[Rates, ...]:
        # Some options, such as `service_tier`, have prices of their own.
        options = tuple((k, v) for k, v in self.extra.items() if isinstance(v, str))
        return listed_rates(self.name, self.address.root, self.provider, options)

    @abc.abstractmethod
    def api_headers(self) -> Mapping[str, str]:
        """The headers that the API needs beside the key."""

    @abc.abstractmethod
    def batch_line(self, key: str, body: Body) -> Body:
        """One request of a batch."""

    @abc.abstractmethod
    async def start_batch(self, lines: Sequence[bytes], connection: Connection) -> str:
        """Submit the requests, without retrying, and return the batch's id."""

    @abc.abstractmethod
    async def batch_replies(self, id: str, connection: Connection) -> BatchReplies | None:
        """A batch's replies in any order, or None while it is running."""

    def key_variable(self) -> str | None:
        """The environment variable whose key is sent, if any."""
        if self.api_key_env:
            return self.api_key_env
        if self.address.root not in (self.home, self._default_address().root):
            return None  # a key goes only to the server that it was set for
        required = self.key_variables[0] if self.address.root == self.home else None
        return next((v for v in self.key_variables if os.environ.get(v, "").strip()), required)

    def key_remedy(self) -> str:
        if variable := self.key_variable():
            return f"Check the key in {variable}."
        return (
            f"No key was sent: set {self.key_variables[0]}, or with a `base_url` of your own, "
            "name the key's variable in `api_key_env`."
        )

    @contextlib.asynccontextmanager
    async def open(self, session: Session) -> AsyncIterator[Connection]:
        if not self.base_url and self.address != self._default_address():
            # The key that came with the new address must not go to the old one.
            raise InputError(
                f"{self.provider.upper()}_BASE_URL changed after the model was set up, as when the "
                "system loads it from `.env`. Export it before you run judgekit."
            )
        headers = {"User-Agent": "judgekit", **self.api_headers()}
        if variable := self.key_variable():
            headers["Authorization"] = f"Bearer {self._key(variable, session)}"
        headers |= expand_headers(self.headers, session.redact)
        session.redact.add(*self.address.secrets)
        async with open_client(self.address, headers, session.timeout) as client:
            yield Connection(client)

    async def send(self, body: Body, connection: Connection) -> Any:
        return await self.fetch_json(connection, self.path, encode(body))

    async def fetch(self, connection: Connection, path: str, data: Any = None) -> bytes:
        """GET `path`, or POST `data` (JSON bytes or a form) to it. Raises ApiError or TryAgain."""
        with connection_errors(self.endpoint):
            async with connection.client.request(
                "GET" if data is None else "POST",
                self.address.root + path,
                params=self.address.query,
                data=data,
                headers=JSON if isinstance(data, bytes) else None,
            ) as response:
                content: bytes = await response.read()
        if response.status >= 400:
            raise ApiError(content, response.status, response.headers)
        return content

    async def fetch_json(self, connection: Connection, path: str, data: Any = None) -> Any:
        """Like `fetch`, with the reply decoded."""
        content = await self.fetch(connection, path, data)
        try:
            return json.loads(content)
        except (ValueError, RecursionError) as error:
            raise TryAgain(f"the reply is not in the API's format: {error}") from None

    async def fetch_lines(self, connection: Connection, path: str) -> list[Any]:
        """The rows of the JSON Lines file at `path`."""
        content = await self.fetch(connection, path)
        return [json.loads(line) for line in content.splitlines() if line.strip()]


def _base(url: str, source: str) -> Address:
    address = Address.parse(url, source)
    return attrs.evolve(address, root=address.root.rstrip("/"))
