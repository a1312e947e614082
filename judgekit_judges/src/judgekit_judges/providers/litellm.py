"""Bedrock, Vertex AI, Gemini and LiteLLM's other providers."""

import contextlib
import importlib
import os
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

import attrs

from judgekit_core import InputError, Session
from judgekit_core.toolkit import Address, expand_headers
from judgekit_judges.providers.base import Body, Connection
from judgekit_judges.providers.chat import ChatCompletions
from judgekit_judges.providers.failures import ApiError
from judgekit_judges.providers.prices import Rates, listed_rates

# LiteLLM otherwise downloads these tables from GitHub. Only the environment can turn that off.
_OFFLINE = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}
_VENDOR_ROUTES = ("", "openai", "anthropic", "gemini")
# The session retries, parameters must not be dropped unrecorded, and no callback may log a call.
_OPTIONS = {"num_retries": 0, "max_retries": 0, "drop_params": False, "no-log": True}


@attrs.frozen
class LiteLLM(ChatCompletions):
    """A model by its LiteLLM name, as in `LiteLLM("bedrock/MODEL")`."""

    provider = "litellm"

    address: Address | None = attrs.field(init=False, repr=False)

    @address.default
    def _address(self) -> Address | None:
        # LiteLLM reads these variables too, so they must be part of the identity.
        prefix = self.name.partition("/")[0].upper().removesuffix("_CHAT")
        url = self.base_url or os.getenv(f"{prefix}_API_BASE") or os.getenv(f"{prefix}_BASE_URL")
        return Address.parse(url, "the base URL") if url else None

    @property
    def endpoint(self) -> str:
        return self.address.public if self.address else ""

    def listed_rates(self) -> tuple[Rates, ...]:
        return listed_rates(self.name, "", self.provider)

    def key_remedy(self) -> str:
        return f"Check {self.api_key_env or 'the credentials that LiteLLM reads for it'}."

    @contextlib.asynccontextmanager
    async def open(self, session: Session) -> AsyncIterator[Connection]:
        options: Body = {**_OPTIONS, "timeout": session.timeout}
        if self.base_url:
            options["api_base"] = self.base_url
        if self.api_key_env:
            options["api_key"] = self._key(self.api_key_env, session)
        elif self.base_url and self.name.rpartition("/")[0].partition("/")[0] in _VENDOR_ROUTES:
            options["api_key"] = "not-needed"  # or LiteLLM sends the vendor's key to this server
        if self.headers:
            options["extra_headers"] = expand_headers(self.headers, session.redact)
        if self.address:
            session.redact.add(*self.address.secrets)
        litellm = _import_litellm()
        try:
            yield Connection(partial(litellm.acompletion, **options))
        finally:
            await litellm.close_litellm_async_clients()

    async def send(self, body: Body, connection: Connection) -> Any:
        from openai import OpenAIError  # the base of LiteLLM's errors

        try:
            reply = await connection.client(**body)
        except OpenAIError as error:
            headers = getattr(error, "litellm_response_headers", None)
            raise ApiError(str(error), getattr(error, "status_code", None), headers) from None
        return reply.model_dump(warnings=False)


def _import_litellm() -> Any:
    os.environ.update(_OFFLINE)
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # or it loads a .env file
    try:
        litellm: Any = importlib.import_module("litellm")
    except ImportError as error:
        raise InputError(
            f"the litellm provider needs the package {error.name}. In judgekit's checkout, "
            "run: pip install '.[litellm]'"
        ) from None
    litellm.disable_hf_tokenizer_download = litellm.suppress_debug_info = True
    return litellm
