"""What the OpenAI and Anthropic providers share: settings, the client, and one attempt at a call.

Calls go through the SDK's `post`, not its typed methods, which cost more time than all the rest.
"""

import abc
import json
import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, ClassVar

import attrs
import msgspec
from attrs import validators

from judgekit_core import CannotFinish, Completion, InputError, Request, Session, TryAgain, Usage
from judgekit_core.toolkit import RESUME, Adapted, encode
from judgekit_judges.providers.address import Address
from judgekit_judges.providers.connection import Connection, open_connection
from judgekit_judges.providers.failures import LONGEST_MESSAGE, Failure
from judgekit_judges.providers.prices import Rates, listed_rates

Body = dict[str, Any]

CUT_OFF = "the reply was cut off at the token limit; raise the model's `max_tokens`"
EMPTY = "the reply was empty"
TEMPERATURE = re.compile(r"(?i)\btemperature\b")
_NAMES_A_KEY = re.compile(r'(?i)(api.?key|access.?token|authorization|secret|password)":')
_SET_BY_US = {
    "model",
    "messages",
    "system",
    "stream",
    "n",
    "temperature",
    "max_tokens",
    "max_completion_tokens",
}
check_temperature: Any = validators.optional([validators.ge(0.0), validators.le(2.0)])
_not_negative: Any = validators.optional([validators.ge(0.0), validators.lt(float("inf"))])


@attrs.frozen(kw_only=True)
class ApiModel(abc.ABC):
    provider: ClassVar[str]
    """Its name in a config, which is also that of its SDK and of the extra that installs it."""
    client_class: ClassVar[str]
    client_options: ClassVar[Mapping[str, Any]] = {}
    home: ClassVar[str]
    path: ClassVar[str]
    key_variables: ClassVar[Sequence[str]]
    batch_limits: ClassVar[tuple[int, int]]
    """The most requests and bytes in one batch."""

    name: str = attrs.field(default="", kw_only=False)
    base_url: str = attrs.field(default="", repr=False, eq=False)
    temperature: float | None = attrs.field(default=0.0, validator=check_temperature)
    max_tokens: int = attrs.field(default=4096, validator=validators.ge(1))
    structured: bool = True
    """Ask the server to enforce the reply's schema."""
    extra: Mapping[str, Any] = attrs.field(factory=dict, hash=False)
    """More fields for the body of each request, such as `reasoning_effort`."""
    api_key_env: str = attrs.field(default="", repr=False, eq=False)
    requests_per_minute: float | None = attrs.field(
        default=None, eq=False, validator=validators.optional(validators.gt(0))
    )
    input_price: float | None = attrs.field(default=None, eq=False, validator=_not_negative)
    """Dollars for a million tokens."""
    output_price: float | None = attrs.field(default=None, eq=False, validator=_not_negative)
    address: Address = attrs.field(init=False, repr=False)

    @address.default
    def _address(self) -> Address:
        return (
            Address.parse(self.base_url, "`base_url`") if self.base_url else self._usual_address()
        )

    def _usual_address(self) -> Address:
        variable = f"{self.provider.upper()}_BASE_URL"
        return Address.parse(os.environ.get(variable) or self.home, variable)

    def __attrs_post_init__(self) -> None:
        if not self.name:
            raise InputError(f'name the model, as in "{self.provider}:NAME".')
        if (self.input_price is None) != (self.output_price is None):
            raise InputError("give both `input_price` and `output_price`, or neither.")
        if self.api_key_env and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.api_key_env):
            raise InputError("`api_key_env` takes a variable's name, such as MY_KEY, not the key.")
        if _NAMES_A_KEY.search(json.dumps(self.extra, default=str)):
            raise InputError("`extra` is stored with runs, and may hold no key. Use `api_key_env`.")
        if taken := sorted(_SET_BY_US.intersection(self.extra)):
            raise InputError(f"`extra` cannot set {taken[0]!r}. Remove it.")

    def identity(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "endpoint": self.address.public,
            "temperature": None if self.temperature is None else float(self.temperature),
            "max_tokens": self.max_tokens,
            "structured": self.structured,
            "extra": self.extra,
        }

    def price(self, usage: Usage) -> float | None:
        if self.input_price is not None and self.output_price is not None:
            own = self.input_price
            return Rates(own, self.output_price, own, own).price(usage)
        # Such as `service_tier`, which has prices of its own.
        options = tuple((k, v) for k, v in self.extra.items() if isinstance(v, str))
        tiers = listed_rates(self.name, self.address.root, self.provider, options)
        return next((rates.price(usage) for rates in tiers if usage.input > rates.above), None)

    @abc.abstractmethod
    def body(self, request: Request, without: Collection[str]) -> tuple[Body, Body]:
        """What to send, and the parameters in it, in short, for the record."""

    @abc.abstractmethod
    def optional(self) -> Mapping[str, re.Pattern[str]]:
        """The parameters that we can do without, and the words in which servers reject each."""

    @abc.abstractmethod
    def read(self, reply: Any, sent: Body) -> Completion:
        """A reply's decoded JSON as a Completion."""

    @abc.abstractmethod
    def batch_line(self, key: str, body: Body) -> Body:
        """One request of a batch."""

    @abc.abstractmethod
    async def start_batch(self, lines: Sequence[bytes], session: Session) -> str:
        """Submit requests, once, and give the batch's id."""

    @abc.abstractmethod
    async def batch_replies(self, id: str, session: Session) -> Sequence[tuple[str, Any]] | None:
        """Each request's key with its reply or error, in any order. None until the batch ends."""

    async def connect(self, session: Session) -> Connection:
        return await session.resource((self, self.api_key_env), lambda: self._open(session))

    async def complete(self, request: Request, session: Session) -> Completion:
        connection = await self.connect(session)
        without = connection.rejected.union(connection.suspected.get(request.prompt, ()))
        body, sent = self.body(request, without)
        url = self.address.root + self.path  # whole, or the SDK parses it three times a call
        try:
            with connection.translating_errors():
                reply = await connection.client.post(url, content=encode(body), cast_to=bytes)
            completion = self.completion(reply, sent)
        except Failure as failure:
            cause = self.cause(failure, session)
            if failure.passing:
                throttled = failure.status == 429
                raise TryAgain(cause, failure.retry_after, throttled, failure.free) from None
            for name, words in self.optional().items():
                if name in sent and name not in without and failure.complains_of(words):
                    connection.suspected.setdefault(request.prompt, set()).add(name)
                    raise Adapted(cause) from None
            return Completion(usage=Usage(), problem=f"the call was rejected: {cause}", sent=sent)
        for name in sorted(without - connection.rejected):
            connection.rejected.add(name)
            session.log("parameter_dropped", model=self.name, name=name)
        return completion

    def completion(self, reply: Any, sent: Body) -> Completion:
        """Raises Failure for an error in place of a reply, and TryAgain for garbage."""
        try:
            decoded = json.loads(reply) if isinstance(reply, bytes) else reply
            if isinstance(decoded, dict) and decoded.get("error"):
                raise Failure(decoded)
            return self.read(decoded, sent)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise TryAgain(f"the reply is not in the API's format: {error}") from None

    def cause(self, failure: Failure, session: Session) -> str:
        """The failure in words. Raises instead when every other call would fail too."""
        cause = session.redact(str(failure))[:LONGEST_MESSAGE]
        where = f"{self.name} at {self.address.public}"
        if failure.spent_quota:
            raise CannotFinish(f"the quota for {where} is spent ({cause}). {RESUME}") from None
        if failure.bad_key:
            variable = self.key_variable()
            remedy = (
                f"Check the key in {variable}."
                if variable
                else f"No key was sent: set {self.key_variables[0]}, or with a `base_url` of "
                "your own, name the key's variable in `api_key_env`."
            )
            raise CannotFinish(f"access to {where} was refused ({cause}). {remedy}") from None
        if failure.unknown_model:
            remedy = "Check the model's name and the base URL."
            raise CannotFinish(f"{where} was not found ({cause}). {remedy}") from None
        return cause

    def key_variable(self) -> str | None:
        """The environment variable whose key is sent."""
        if self.api_key_env:
            return self.api_key_env
        if self.address.root not in (self.home, self._usual_address().root):
            return None  # a key goes only to the server that it was set for
        return next((v for v in self.key_variables if os.environ.get(v, "").strip()), None)

    def _key(self) -> str:
        variable = self.key_variable()
        key = os.environ.get(variable, "").strip() if variable else ""
        if not key and (variable or self.address.root == self.home):
            variable = variable or self.key_variables[0]
            raise InputError(f"{self.provider}:{self.name} needs a key. Set {variable}.")
        if not (key.isascii() and key.isprintable()):  # an HTTP library's error would quote it
            raise InputError(f"the key in {variable} has a line break or a stray character in it.")
        return key or "none"  # the SDKs insist on one, and local servers ignore it

    def _open(self, session: Session) -> AbstractAsyncContextManager[Connection]:
        key = self._key()
        for secret in (key, *self.address.secrets):
            session.redact.add(secret)
        client = self.provider, self.client_class, self.client_options
        return open_connection(*client, self.address, key, session.timeout)
