"""HTTP for model providers and the `http` system. aiohttp is imported by the first request."""

import contextlib
import math
import os
import re
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import attrs

from judgekit_core.api.calls import TryAgain, Unreachable
from judgekit_core.api.errors import InputError
from judgekit_core.codec import digest
from judgekit_core.secrets import Redactor, describe

if TYPE_CHECKING:
    import aiohttp

CONNECT_TIMEOUT = 5
_CREDENTIAL = re.compile(r"(?i)key|token|secret|sig|code|auth|pass|credential|cookie")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")


@attrs.frozen
class Address:
    """A URL whose credentials are kept apart from the parts that may be stored or shown."""

    root: str
    """Scheme, host and path."""
    query: tuple[tuple[str, str], ...] = attrs.field(repr=False)
    login: tuple[str, str] | None = attrs.field(repr=False)

    @classmethod
    def parse(cls, url: str, source: str) -> "Address":
        """Split a URL. `source` names the setting in the InputError for an invalid one."""
        try:
            parts = urlsplit(url.strip())
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:  # not quoted, since it may hold a password
            raise InputError(f"{source} is not a URL. Write one like http://localhost:8000/v1.")
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        return cls(
            f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}",
            tuple(parse_qsl(parts.query, keep_blank_values=True)),
            (user, password) if user or password else None,
        )

    @property
    def public(self) -> str:
        """The URL without its credentials."""
        return without_credentials(f"{self.root}?{urlencode(self.query)}")

    @property
    def secrets(self) -> list[str]:
        """The credentials in the URL."""
        in_query = [value for name, value in self.query if _CREDENTIAL.search(name)]
        return [*(self.login or ()), *in_query]


def without_credentials(url: str) -> str:
    """A URL, or a template for one, without its login and its secret query parameters."""
    root, _, query = re.sub(r"(?<=//)[^/?#]*@", "", url, count=1).partition("?")
    kept = [pair for pair in query.split("&") if not _CREDENTIAL.search(pair.partition("=")[0])]
    return f"{root}?{'&'.join(kept)}".removesuffix("?")


def expand_variables(template: str, setting: str) -> str:
    """Replace each `${NAME}` with that environment variable. Raises InputError if it is unset."""

    def value(match: re.Match[str]) -> str:
        found = os.environ.get(match[1], "").strip()
        if not found:
            raise InputError(f"{setting} needs the environment variable {match[1]}. Set it.")
        if not (found.isascii() and found.isprintable()):  # aiohttp's error would quote it
            raise InputError(f"{match[1]} has a line break or a stray character in it.")
        return found

    return _VARIABLE.sub(value, template)


def check_headers(_: object, __: object, headers: Mapping[str, str]) -> None:
    """An attrs validator that refuses malformed headers, and credentials written in the config."""
    for name, value in headers.items():
        if not (_HEADER_NAME.fullmatch(name) and value.isprintable()):
            raise InputError("a header has a line break or a stray character in it. Remove it.")
        if _CREDENTIAL.search(name) and not _VARIABLE.search(value):
            raise InputError(
                f"the header {name} looks like a credential. Put its value in an environment "
                'variable, and refer to that, as in "Bearer ${MY_KEY}".'
            )


def expand_headers(headers: Mapping[str, str], redact: Redactor) -> dict[str, str]:
    """The headers to send. What they take from the environment is added to `redact`."""
    for name in _VARIABLE.findall(" ".join(headers.values())):
        redact.add(os.environ.get(name, "").strip())
    return {name: expand_variables(value, f"the header {name}") for name, value in headers.items()}


def public_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """The headers that belong in an identity: all but credentials, with variables hashed."""
    return {
        name.lower(): _VARIABLE.sub(lambda m: digest(os.environ.get(m[1], "").strip())[:8], value)
        for name, value in headers.items()
        if not _CREDENTIAL.search(" ".join([name, *_VARIABLE.findall(value)]))
    }


def import_aiohttp() -> Any:
    """The aiohttp module. Raises InputError, with the command to install it, if it is missing."""
    try:
        import aiohttp
    except ImportError:
        raise InputError(
            "HTTP calls need aiohttp. In judgekit's checkout, run: "
            "pip install './judgekit_core[http]'"
        ) from None
    return aiohttp


@contextlib.asynccontextmanager
async def open_client(
    address: Address, headers: Mapping[str, str], timeout: float
) -> AsyncIterator["aiohttp.ClientSession"]:
    """Open an aiohttp session that sends `headers`, and uses the environment's proxy.

    It keeps no cookies, so that one item cannot affect another. Callers time their own
    calls: it only gives up on a server that is silent for over `timeout` and over ten minutes.
    """
    aiohttp = import_aiohttp()
    sent = {name.title(): value for name, value in headers.items()}
    if address.login:
        sent["Authorization"] = aiohttp.encode_basic_auth(*address.login)
    async with aiohttp.ClientSession(
        headers=sent,
        proxy=_proxy(address),
        connector=aiohttp.TCPConnector(limit=0, ssl=_tls(address)),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(
            sock_connect=CONNECT_TIMEOUT, sock_read=max(timeout + 1, 600)
        ),
    ) as client:
        yield client


def _proxy(address: Address) -> str | None:
    # aiohttp's `trust_env` would look this up in a thread for every request, and send ~/.netrc.
    from urllib.request import getproxies, proxy_bypass

    url = urlsplit(address.root)
    if url.hostname in ("localhost", "127.0.0.1", "::1") or proxy_bypass(url.netloc):
        return None
    proxy = getproxies().get(url.scheme) or getproxies().get("all")
    if proxy and proxy.startswith("socks"):
        raise InputError(
            f"a SOCKS proxy is not supported. Set {url.scheme.upper()}_PROXY to an HTTP proxy, or "
            f"add {url.hostname} to NO_PROXY."
        )
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


def _tls(address: Address) -> Any:
    """The operating system's certificates, unless OpenSSL's variables name others."""
    if address.root.startswith("http:") or os.environ.keys() & {"SSL_CERT_FILE", "SSL_CERT_DIR"}:
        return True
    import ssl

    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@contextlib.contextmanager
def connection_errors(where: str) -> Iterator[None]:
    """Raise Unreachable if no connection to `where` can be made, and TryAgain if one breaks."""
    import aiohttp

    try:
        yield
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        cause = error.strerror or type(error).__name__
        raise Unreachable(f"cannot connect to {where}: {cause}") from None
    except aiohttp.ClientResponseError as error:  # its text has the URL, with any credentials
        raise TryAgain(f"{where} gave no valid HTTP reply ({type(error).__name__})") from None
    except aiohttp.ClientError as error:
        raise TryAgain(f"the connection broke: {describe(error)}") from None


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds to wait, from `retry-after-ms`, or from `Retry-After` as a number or a date."""
    from email.utils import parsedate_to_datetime

    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with contextlib.suppress(ValueError):
            if 0 <= (seconds := float(headers.get(name, "")) * unit) < math.inf:
                return seconds
    with contextlib.suppress(ValueError):
        date = parsedate_to_datetime(headers.get("retry-after", ""))
        return max(date.timestamp() - time.time(), 0)
    return None
