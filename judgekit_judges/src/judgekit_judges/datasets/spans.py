"""One record for a span of any trace format, and what the formats' readers share."""

import json
import math
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import attrs


@attrs.frozen
class Span:
    """One step of a trace. Its attributes follow the GenAI or the OpenInference conventions."""

    trace: str
    id: str
    parent: str | None
    start: float | None
    """In seconds since 1970, as `end` is."""
    end: float | None
    attributes: Mapping[str, Any]
    failed: bool = False


def members(value: Any) -> dict[str, Any]:
    """Return an object's non-null members, with `traceId` and `trace_id` both as `traceid`."""
    pairs = value.items() if isinstance(value, dict) else ()
    return {key.replace("_", "").lower(): inner for key, inner in pairs if inner is not None}


def objects(value: Any) -> list[dict[str, Any]]:
    """The objects in a list. Empty for any other value."""
    return [inner for inner in value if isinstance(inner, dict)] if isinstance(value, list) else []


def decoded(value: Any) -> Any:
    """The list, object or string that JSON text holds. Anything else is unchanged."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{", '"')):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return value


def non_negative(value: Any) -> float | None:
    """A finite number that is not negative, from a number or its text. Otherwise None."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number < math.inf else None


def unix_time(value: Any) -> float | None:
    """Seconds since 1970, from nanoseconds or an ISO time. None when it is missing."""
    if (nanoseconds := non_negative(value)) is not None:
        return nanoseconds / 1e9 or None
    try:
        time = datetime.fromisoformat(str(value))
    except ValueError:
        return None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
