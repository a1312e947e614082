"""What the built-in providers share: their settings, and one attempt at a call."""

import abc
import contextlib
import json
import os
import re
from collections.abc import Collection, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, ClassVar

import attrs
import msgspec
from attrs import validators

from judgekit_core import (
    CannotFinish,
    Completion,
    InputError,
    Message,
    Request,
    Session,
    Traits,
    TryAgain,
    Unscored,
    Usage,
)
from judgekit_core.toolkit import (
    RESUME,
    Adapted,
    check_headers,
    encode,
    parse_answer,
    public_headers,
)
from judgekit_judges.providers.failures import ApiError, shown_cause
from judgekit_judges.providers.prices import Rates

Body = dict[str, Any]

DEFAULT_LIMIT, REASONING_LIMIT = 4096, 25_000
"""Reply limits when `max_tokens` is not set. Calls start with the lower, because many servers
reject the higher or count all of it against a rate limit."""
LOW_LIMIT = "default_max_tokens"
"""DEFAULT_LIMIT as a parameter that can be dropped, in favour of REASONING_LIMIT."""

CUT_OFF = "the reply was cut off at the token limit; raise the model's `max_tokens`"
NO_ANSWER = "the reply was cut off: reasoning used up the token limit; raise `max_tokens`"
EMPTY = "the reply was empty"
REFUSED = "the model refused to answer"
NOT_RUN = "The tool was not run."
"""Sent as the result of an earlier tool call that has none, since the APIs require one."""

TEMPERATURE = re.compile(r"(?i)\btemperature\b")
_NAMES_A_KEY = re.compile(
    r'(?i)((api|access|secret).?key|(access|session).?token|authorization|secret|password)":'
)
_RESERVED = {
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
_not_negative: Any = validators.optional([validators.ge(0), validators.lt(float("inf"))])
_positive: Any = validators.optional(validators.gt(0))


@attrs.frozen
class Connection:
    """A session's client for one model, and the parameters that it no longer sends."""

    client: Any
    dropped: set[str] = attrs.Factory(set)
    on_trial: dict[bytes, set[str]] = attrs.Factory(dict)
    """Parameters dropped for one request only. An error may merely quote the prompt, so they are
    dropped for all requests once that one has succeeded without them."""


@attrs.frozen(kw_only=True)
class ChatModel(abc.ABC):
    """The settings and error handling of a chat model. docs/providers.md has the settings."""

    provider: ClassVar[str]

    name: str = attrs.field(default="", kw_only=False)
    base_url: str = attrs.field(default="", repr=False, eq=False)
    temperature: float | None = attrs.field(default=0.0, validator=check_temperature)
    max_tokens: int | None = attrs.field(default=None, validator=_positive)
    structured: bool = True
    extra: Mapping[str, Any] = attrs.field(factory=dict, hash=False)
    headers: Mapping[str, str] = attrs.field(factory=dict, hash=False, validator=check_headers)
    api_key_env: str = attrs.field(default="", repr=False)
    retries: int | None = attrs.field(default=None, eq=False, validator=_not_negative)
    requests_per_minute: float | None = attrs.field(default=None, eq=False, validator=_positive)
    input_price: float | None = attrs.field(default=None, eq=False, validator=_not_negative)
    output_price: float | None = attrs.field(default=None, eq=False, validator=_not_negative)

    def __attrs_post_init__(self) -> None:
        if not self.name:
            raise InputError(f'name the model, as in "{self.provider}:NAME".')
        if (self.input_price is None) != (self.output_price is None):
            raise InputError("give both `input_price` and `output_price`, or neither.")
        if self.api_key_env and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.api_key_env):
            raise InputError("`api_key_env` takes a variable's name, such as MY_KEY, not the key.")
        if _NAMES_A_KEY.search(json.dumps(self.extra, default=str)):
            raise InputError("`extra` is stored with runs, and may hold no key. Use `api_key_env`.")
        if reserved := sorted(_RESERVED.intersection(self.extra)):
            raise InputError(f"`extra` cannot set {reserved[0]!r}. Remove it.")

    @property
    def __traits__(self) -> Traits:
        return Traits(
            revision=1,
            identity=self._identity,
            name=self.name,
            max_tokens=self.max_tokens or REASONING_LIMIT,
            requests_per_minute=self.requests_per_minute,
            retries=self.retries,
            price=self.price,
            connect=self.connect,
        )

    def _identity(self) -> dict[str, Any]:
        headers = public_headers(self.headers)
        return {
            "name": self.name,
            "endpoint": self.endpoint,
            "temperature": None if self.temperature is None else float(self.temperature),
            "max_tokens": self.limit(()),
            "structured": self.structured,
            "extra": self.extra,
        } | ({"headers": headers} if headers else {})

    @property
    @abc.abstractmethod
    def endpoint(self) -> str:
        """Where calls go, without credentials."""

    @abc.abstractmethod
    def listed_rates(self) -> tuple[Rates, ...]:
        """The model's published prices, from the highest tier down."""

    @abc.abstractmethod
    def open(self, session: Session) -> AbstractAsyncContextManager[Connection]:
        """Check the credentials and open a client."""

    @abc.abstractmethod
    def body(self, request: Request, without: Collection[str]) -> tuple[Body, Body]:
        """The request body, less the parameters in `without`, and its `Completion.sent`."""

    @abc.abstractmethod
    def optional(self) -> Mapping[str, re.Pattern[str]]:
        """The parameters that can be dropped, each with a pattern for the error that rejects it."""

    @abc.abstractmethod
    async def send(self, body: Body, connection: Connection) -> Any:
        """Make one request and return its decoded reply. Raises ApiError or TryAgain."""

    @abc.abstractmethod
    def read(self, reply: Any, sent: Body) -> Completion:
        """Convert a decoded reply."""

    @abc.abstractmethod
    def key_remedy(self) -> str:
        """What the user should do when access is refused."""

    def limit(self, without: Collection[str]) -> int:
        """The token limit to send."""
        return self.max_tokens or (REASONING_LIMIT if LOW_LIMIT in without else DEFAULT_LIMIT)

    def price(self, usage: Usage) -> float | None:
        """The cost of `usage` in dollars, or None when the model has no known price."""
        if self.input_price is not None and self.output_price is not None:
            own = self.input_price
            return Rates(own, self.output_price, own, own).price(usage)
        tiers = self.listed_rates()
        return next((rates.price(usage) for rates in tiers if usage.input > rates.above), None)

    async def connect(self, session: Session) -> Connection:
        """The session's connection to this model, opened on first use."""
        return await session.resource(self, lambda: self.open(session))

    async def complete(self, request: Request, session: Session) -> Completion:
        """Make one attempt at a call. The session caches, retries and budgets it."""
        connection = await self.connect(session)
        key = encode(request)
        without = connection.dropped.union(connection.on_trial.get(key, ()))
        body, sent = self.body(request, without)
        try:
            completion = self.completion(await self.send(body, connection), sent)
        except ApiError as error:
            cause = self._cause(error, session)
            if error.transient:
                raise TryAgain(cause, error.retry_after, error.status == 429, error.free) from None
            for name, pattern in self.optional().items():
                if name in sent and name not in without and error.rejects(pattern):
                    connection.on_trial.setdefault(key, set()).add(name)
                    raise Adapted(cause) from None
            problem = f"the call was rejected: {cause}"
            if LOW_LIMIT in without:
                problem = f"{CUT_OFF}. With a limit of {REASONING_LIMIT:,}, {problem}"
            return Completion(usage=Usage(), problem=problem, sent=sent)
        if completion.problem in (CUT_OFF, NO_ANSWER):
            if self.max_tokens is None and LOW_LIMIT not in without:
                connection.on_trial.setdefault(key, set()).add(LOW_LIMIT)
                raise Adapted(f"cut off at {DEFAULT_LIMIT:,} tokens", completion.usage)
            without.discard(LOW_LIMIT)  # a model that never stops gains nothing from more room
        for name in sorted(without - connection.dropped):
            connection.dropped.add(name)
            session.log("parameter_dropped", model=self.name, name=name)
        return completion

    def completion(self, reply: Any, sent: Body) -> Completion:
        """Read a decoded reply. Raises ApiError if it is an error, and TryAgain if malformed."""
        if isinstance(reply, dict) and reply.get("error"):
            raise ApiError(reply)
        try:
            return self.read(reply, sent)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise TryAgain(f"the reply is not in the API's format: {error}") from None

    def _cause(self, error: ApiError, session: Session) -> str:
        """Describe the error, or raise CannotFinish if every other call would fail too."""
        cause = shown_cause(str(error), session)
        where = f"{self.name} at {self.endpoint}" if self.endpoint else self.name
        if error.spent_quota:
            raise CannotFinish(f"the quota for {where} is spent ({cause}). {RESUME}") from None
        if error.bad_key:
            remedy = self.key_remedy()
            raise CannotFinish(f"access to {where} was refused ({cause}). {remedy}") from None
        if error.unknown_model:
            remedy = "Check the model's name and the base URL."
            raise CannotFinish(f"{where} was not found ({cause}). {remedy}") from None
        return cause

    def _key(self, variable: str, session: Session) -> str:
        key = os.environ.get(variable, "").strip()
        if not key:
            raise InputError(f"{self.provider}:{self.name} needs a key. Set {variable}.")
        if not (key.isascii() and key.isprintable()):  # an HTTP library's error would quote it
            raise InputError(f"the key in {variable} has a line break or a stray character in it.")
        session.redact.add(key)
        return key


def cut_off(text: str) -> str:
    """The problem with a reply that reached the token limit after writing `text`."""
    with contextlib.suppress(Unscored):
        if parse_answer(text).text.strip():
            return CUT_OFF
    return NO_ANSWER


def conversation(request: Request) -> list[Message]:
    """A request's turns in the order of sending. Every tool call gets an id and a result."""
    turns = [Message("system", request.system)] if request.system else []
    for position, message in enumerate(request.messages):
        calls = tuple(
            attrs.evolve(
                call,
                id=call.id or f"call_{position}_{number}",
                result=NOT_RUN if call.result is None else call.result,
            )
            for number, call in enumerate(message.tool_calls)
        )
        turns.append(attrs.evolve(message, tool_calls=calls))
    if request.prompt or not request.messages:
        turns.append(Message("user", request.prompt))
    return turns
