"""Keeps API keys and passwords out of whatever is printed, stored or sent to a judge."""

import html
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import attrs
import msgspec

from judgekit_core.codec import encode

T = TypeVar("T")

MASK = "[redacted]"
"""What stands in place of a secret."""
SECRET_NAME = re.compile(r"(?i)(api_?key|(access|secret|private)_?key|token|secret|password)$")
"""Settings that hold a credential. It is narrower than for variables: `sort_key` is no secret."""
_SECRET_VARIABLE = re.compile(
    rf"{SECRET_NAME.pattern}|(^|_)((?<!public_)keys?|pass|passwd|passphrase|pat|auth)(_\d+)?$"
    r"|_pwd$|(^|_)(api_?key|secret|password)_(?!.*(file|path|dir|name|id|url|env)$)"
)
_EMBEDDED = re.compile(
    r"(?i)://[^\s/:@]*:([^\s/]+)@|://([\w-]{20,})@"  # the password or token of a URL
    r"|(?:^|[;?&\s])(?:password|pwd|accountkey|api_?key|(?:access_)?token)=([^;&\s]+)"
    r"|\b(?:authorization: *(?:\w+ +)?|api-key: *)(\S+)"
)
_LIKE_A_KEY = re.compile(r"[^<>\[\]]{12,}")


def is_secret(name: str, value: object) -> bool:
    """Whether a setting is a credential. A `stop_token` of `</s>` or `Yes` is not."""
    if not (isinstance(value, str) and SECRET_NAME.search(name)):
        return False
    return not name.lower().endswith("token") or bool(_LIKE_A_KEY.fullmatch(value.strip()))


def secrets_in(variables: Iterable[tuple[str, str]]) -> Iterator[str]:
    """The credentials among named values: whole values, and passwords in URLs and headers."""
    for name, value in variables:
        if _SECRET_VARIABLE.search(name):
            yield value.strip()
        for match in _EMBEDDED.finditer(value):
            password = match[match.lastindex or 0]
            yield from (password, unquote(password))
            if "://" in match[0]:  # however short it is, it is unmistakable inside its URL
                yield match[0].removeprefix("://")


def secret_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that hold a credential, and those that say which server a key is for."""
    return {
        name: value
        for name, value in environment.items()
        if name.endswith(("_BASE_URL", "_API_BASE")) or any(secrets_in([(name, value)]))
    }


def _is_distinctive(secret: str) -> bool:
    """A short placeholder such as `not-needed` or `postgres` would match ordinary text."""
    if len(secret) >= 12:
        return True
    return len(secret) >= 7 and not re.fullmatch(r"[A-Za-z_ -]+|[\d.]+", secret)


def _spellings(secret: str) -> set[str]:
    """A secret as it reads in JSON, in JSON within JSON, in a repr, in a URL and in HTML."""
    found = {secret, repr(secret)[1:-1], quote(secret, "", errors="replace"), html.escape(secret)}
    for _ in range(3):  # a run file adds one level to what the output has
        found |= {json.dumps(s, ensure_ascii=a)[1:-1] for s in found for a in (True, False)}
    return found


class Redactor:
    """Masks the secrets in the environment, as it is at the moment of masking, and added ones."""

    def __init__(self) -> None:
        self._added: set[str] = set()
        self._secrets: list[str] = []
        self._encoded: list[bytes] = []
        self._environment: object = None

    def add(self, *secrets: str) -> None:
        """Also mask keys that came from somewhere else."""
        if self._added.issuperset(secrets):
            return
        self._added.update(secrets)
        known = set[str]().union(*map(_spellings, filter(_is_distinctive, self._added)))
        # Longest first, so that no tail is left of a secret that extends another.
        self._secrets = sorted(known, key=lambda secret: (-len(secret), secret))
        self._encoded = [secret.encode(errors="replace") for secret in self._secrets]

    def __call__(self, text: str) -> str:
        """The text with every secret replaced by `[redacted]`."""
        self.refresh()
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return text

    def finds(self, encoded: bytes) -> bool:
        """Whether encoded JSON or UTF-8 text holds a secret."""
        self.refresh()
        return self._holds(encoded)

    def json(self, encoded: bytes) -> bytes:
        """Encoded JSON with its strings masked. The result is always valid JSON."""
        if not self.finds(encoded):
            return encoded
        return msgspec.json.encode(self.value(msgspec.json.decode(encoded)))

    def value(self, value: T) -> T:
        """A copy of text, a list, a mapping or an attrs record with every string in it masked."""
        masked: Any = value
        if isinstance(value, str):
            masked = self(value)
        elif isinstance(value, Mapping):
            masked = {self.value(key): self.value(part) for key, part in value.items()}
        elif isinstance(value, list | tuple):
            masked = (list if isinstance(value, list) else tuple)(map(self.value, value))
        elif attrs.has(kind := type(value)):
            parts = {f.alias: getattr(value, f.name) for f in attrs.fields(kind) if f.init}
            masked = kind(**{name: self.value(part) for name, part in parts.items()})
        return masked  # type: ignore[no-any-return]

    def record(self, value: T) -> T:
        """Like `value`, but quick for what holds no secret, which is returned as it is."""
        self.refresh()
        return self.value(value) if self._encoded and self._holds(encode(value)) else value

    def _holds(self, encoded: bytes) -> bool:
        return any(map(encoded.__contains__, self._encoded))

    def refresh(self) -> bool:
        """Read the environment if it has changed, and say whether it had."""
        # This runs for every item. Comparing the dict behind `os.environ` takes a microsecond,
        # and decoding the variables fifty times that.
        current = vars(os.environ)["_data"]
        if current == self._environment:
            return False
        self._environment = dict(current)
        self.add(*secrets_in(os.environ.items()))
        return True


class Described(Exception):
    """An exception from another process, whose message is already what `describe` gave there."""


def describe(error: BaseException, redact: Redactor | None = None) -> str:
    """An exception as one line for a reason or a message: masked first, and then cut."""
    text = str(error) if isinstance(error, Described) else f"{type(error).__name__}: {error}"
    return (redact or Redactor())(text.removesuffix(": "))[:2000]
