"""Keeps API keys out of whatever is printed or stored."""

import os
import re

SECRET_NAME = re.compile(r"(?i)(api_?key|(access|secret|private)_?key|token|secret|password)$")
# Shorter values are placeholders such as "not-needed", and would match ordinary words.
SHORTEST_SECRET = 12
_LIKE_A_KEY = re.compile(rf"[^<>\[\]]{{{SHORTEST_SECRET},}}")


def is_secret(name: str, value: object) -> bool:
    """Whether a setting is a credential. A `stop_token` of `</s>` or `Yes` is not."""
    if not (isinstance(value, str) and SECRET_NAME.search(name)):
        return False
    return not name.lower().endswith("token") or bool(_LIKE_A_KEY.fullmatch(value.strip()))


class Redactor:
    """Masks the values of the environment variables whose names mark them as secret."""

    def __init__(self) -> None:
        self._secrets = [
            value.strip()
            for name, value in os.environ.items()
            if SECRET_NAME.search(name) and len(value.strip()) >= SHORTEST_SECRET
        ]

    def add(self, secret: str) -> None:
        """Also mask a key that came from somewhere else."""
        if len(secret) >= SHORTEST_SECRET and secret not in self._secrets:
            self._secrets.append(secret)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[redacted]")
        return text

    def json(self, encoded: bytes) -> bytes:
        return self(encoded.decode()).encode() if self._secrets else encoded


def describe(error: BaseException) -> str:
    """An exception as one line for a reason or a message."""
    return Redactor()(f"{type(error).__name__}: {error}".removesuffix(": "))[:2000]
