"""Reads single values as people type them. Each raises ValueError with the cause and remedy."""

from typing import Any


def parse_id(value: Any) -> str:
    return str(value).strip()


def parse_label(value: Any) -> bool | None:
    """Pass, fail, or None for an empty cell."""
    word = "" if value is None else str(value).strip().lower()
    if word in ("pass", "yes", "true", "1", "fail", "no", "false", "0"):
        return word in ("pass", "yes", "true", "1")
    if word:
        raise ValueError(f"{value!r} is not a label. Write pass or fail, or leave it empty.")
    return None


def parse_number(value: Any) -> float | None:
    """A number, a label as 1 or 0, or None for an empty cell."""
    try:
        return float(value)
    except (TypeError, ValueError):
        label = parse_label(value)
        return None if label is None else float(label)
