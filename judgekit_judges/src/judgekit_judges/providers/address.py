"""A base URL, with the credentials in it kept apart from what may be stored or shown."""

import re
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import attrs

from judgekit_core import InputError

_SECRET_PARAMETER = re.compile(r"(?i)key|token|secret|sig|code|auth|pass|credential")


@attrs.frozen
class Address:
    root: str
    """Scheme, host and path."""
    query: tuple[tuple[str, str], ...] = attrs.field(repr=False)
    login: tuple[str, str] | None = attrs.field(repr=False)

    @classmethod
    def parse(cls, url: str, source: str) -> "Address":
        try:
            parts = urlsplit(url.strip())
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:  # not quoted, since it may hold a password
            raise InputError(f"{source} is not a URL. Write one like http://localhost:8000/v1.")
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        return cls(
            f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}",
            tuple(parse_qsl(parts.query)),
            (user, password) if user or password else None,
        )

    @property
    def public(self) -> str:
        query = [pair for pair in self.query if not _SECRET_PARAMETER.search(pair[0])]
        return f"{self.root}?{urlencode(query)}" if query else self.root

    @property
    def secrets(self) -> list[str]:
        in_query = [value for name, value in self.query if _SECRET_PARAMETER.search(name)]
        return [*(self.login or ()), *in_query]

    @property
    def is_loopback(self) -> bool:
        return urlsplit(self.root).hostname in ("localhost", "127.0.0.1", "::1")
