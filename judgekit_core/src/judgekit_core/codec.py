"""JSON in and out, and digests of JSON values."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import msgspec


def _simplified(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, PurePath):
        return value.as_posix()
    if hasattr(value, "tolist"):  # numpy's arrays and scalars
        return value.tolist()
    if hasattr(value, "model_dump"):  # pydantic's models, which the provider SDKs return
        return value.model_dump(mode="json")
    return str(value)


_encode = msgspec.json.Encoder(enc_hook=_simplified).encode
_canonical = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def plain(value: Any) -> Any:
    """Records and other objects as dicts, lists and scalars."""
    return msgspec.to_builtins(value, enc_hook=_simplified)


def encode(value: Any) -> bytes:
    """Compact UTF-8 JSON on one line."""
    try:
        return _encode(value)
    except UnicodeEncodeError:
        # Text cut in the middle of an emoji holds half a surrogate pair, which UTF-8 cannot store.
        text = json.dumps(plain(value), ensure_ascii=False)
        return _encode(json.loads(text.encode(errors="replace")))


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else encode(value).decode()


def canonical(value: Any) -> str:
    """The JSON text that is hashed. Stored cache keys and cards depend on its exact form."""
    return _canonical(value if type(value) is str else plain(value))


def text_digest(text: str) -> str:
    """A hash of text."""
    return hashlib.sha256(text.encode()).hexdigest()


def digest(*parts: Any) -> str:
    """A hash of JSON values. JSON's own quoting keeps `("a|b", "c")` apart from `("a", "b|c")`."""
    return text_digest(canonical(parts))
