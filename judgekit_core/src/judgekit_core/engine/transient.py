"""Recognises transient errors, as provider SDKs and HTTP libraries raise them.

The libraries are recognised by their class names, so that none of them has to be imported.
"""

import contextlib
from collections.abc import Awaitable
from typing import Any, TypeVar

from judgekit_core.api.calls import TryAgain
from judgekit_core.api.errors import JudgekitError, Unscored
from judgekit_core.secrets import describe

T = TypeVar("T")

_CONNECTION_ERRORS = {
    "ConnectionError",  # Python, requests, botocore, redis
    *("gaierror", "IncompleteRead", "SSLEOFError"),  # socket, http.client, ssl
    "APIConnectionError",  # openai, anthropic, litellm
    *("NetworkError", "TimeoutException", "RemoteProtocolError", "ProxyError"),  # httpx
    *("ClientConnectionError", "ClientPayloadError"),  # aiohttp
    *("ReadTimeout", "ChunkedEncodingError"),  # requests
    *("ConnectTimeoutError", "ReadTimeoutError", "MaxRetryError"),  # urllib3, botocore
    "ConnectionClosedError",  # botocore
}
_LONGEST_CHAIN = 8


class Outage(Unscored):
    """A transient error outlasted the retries. The item is unscored, and marked as an outage."""


def as_transient(error: BaseException) -> TryAgain | None:
    """The `TryAgain` for a connection error, HTTP 429 or HTTP 5xx, and None for anything else.

    An error that was raised `from` a transient one is transient too.
    """
    cause: BaseException | None = error
    for _ in range(_LONGEST_CHAIN):
        if cause is None or isinstance(cause, TryAgain):
            return cause
        if isinstance(cause, BaseExceptionGroup):
            parts = [as_transient(part) for part in cause.exceptions]
            return parts[0] if all(parts) else None
        if (status := _status(cause)) is not None:
            if status != 429 and not 500 <= status < 600:
                return None
            return TryAgain(describe(error), _retry_after(cause), throttled=status == 429)
        if any(kind.__name__ in _CONNECTION_ERRORS for kind in type(cause).__mro__):
            return TryAgain(describe(error))
        cause = cause.__cause__ or _reason(cause)
    return None


async def raising_transient(work: Awaitable[T]) -> T:
    """Await `work`. A transient error becomes `TryAgain`, and any other is raised as it is."""
    try:
        return await work
    except (TryAgain, Unscored, JudgekitError):
        raise
    except Exception as error:
        if fault := as_transient(error):
            raise fault from None
        raise


def _reason(error: BaseException) -> BaseException | None:
    """The error inside urllib's `URLError`."""
    reason = getattr(error, "reason", None)
    return reason if isinstance(reason, BaseException) else None


def _status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore
        found = [response.get("ResponseMetadata", {}).get("HTTPStatusCode")]
    else:
        found = [getattr(o, n, None) for o in (error, response) for n in ("status_code", "status")]
    if type(error).__module__.startswith("google."):
        found.append(getattr(error, "code", None))
    return next((int(status) for status in found if isinstance(status, int)), None)


def _retry_after(error: BaseException) -> float | None:
    for holder in (error, getattr(error, "response", None)):
        headers: Any = getattr(holder, "headers", None)
        with contextlib.suppress(TypeError, LookupError, ValueError):
            return max(0.0, float(headers["Retry-After"]))
    return None
