"""SDK objects as JSON values, with one spelling of their keys."""

import functools
import json
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from judgekit_core.api.errors import Unscored
from judgekit_core.codec import as_text, plain
from judgekit_core.secrets import Redactor

Node = dict[str, Any]


def to_json(value: Any) -> Any:
    """An SDK object as dicts, lists and scalars. Raises Unscored for an opaque object."""
    try:
        return msgspec.to_builtins(value, enc_hook=_converted)
    except (TypeError, RecursionError) as error:
        raise Unscored(f"cannot read the {type(value).__name__} as an answer: {error}") from None


def _converted(value: Any) -> Any:
    kind: Any = type(value)
    if hasattr(value, "get_span_context"):  # an OpenTelemetry span
        return {"attributes": dict(value.attributes or {}), "start_time": value.start_time}
    if kind.__repr__ is object.__repr__ and kind.__str__ is object.__str__:
        if isinstance(value, Mapping):
            return dict(value)
        raise TypeError(f"a {kind.__name__} is not text, JSON or a supported message")
    return plain(value)


def node(value: Any) -> Node:
    """An object's non-null members under snake_case keys. Empty for any other value.

    Only the top level is renamed, so that a tool's arguments stay as they were written."""
    if not isinstance(value, dict):
        return {}
    return {_snake(key): member for key, member in value.items() if member is not None}


@functools.lru_cache(maxsize=1024)
def _snake(key: object) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(key)).lower()


def first(members: Node, *keys: str) -> Any:
    """The value of the first key that is present, or None."""
    return next((members[key] for key in keys if key in members), None)


def as_list(value: Any) -> list[Any]:
    """A list as it is, None as no values, and anything else as one value."""
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]


def decoded(value: Any) -> Any:
    """The value that JSON text holds. Anything else, including ambiguous JSON, is unchanged."""
    if not isinstance(value, str):
        return value
    try:
        return _decode(value)
    except (ValueError, RecursionError):
        return value


def _unique(pairs: list[tuple[str, Any]]) -> Node:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return members


_decode = json.JSONDecoder(object_pairs_hook=_unique).decode


def unreadable(what: str, value: Any) -> Unscored:
    """The error for a structure that is not in a supported format."""
    return Unscored(f"cannot read {what}: {excerpt(value)}")


def excerpt(value: Any) -> str:
    """The start of a value, for a message. It is masked first, so no part of a secret is left."""
    text = Redactor()(as_text(value))
    return text[:200] + "…" * (len(text) > 200)
