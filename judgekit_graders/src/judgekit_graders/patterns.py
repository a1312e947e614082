"""Users' regular expressions, run under a time limit so that no output can hang one."""

import functools
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import attrs

from judgekit_core import InputError, Unscored

if TYPE_CHECKING:
    from regex import Pattern

SECONDS = 1
"""The CPU time that a pattern may spend on one output, plus as much per 500,000 characters."""
_STRETCH_CHARS = 500_000


@functools.lru_cache(maxsize=256)
def compiled(pattern: str) -> "Pattern[str]":
    """The compiled pattern, cached. Raises InputError for an invalid one."""
    import regex

    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError, ValueError) as error:
        raise InputError(f"{pattern!r} is not a regular expression: {error}.") from None


def check_pattern(_: object, setting: "attrs.Attribute[Any]", pattern: str | None) -> None:
    """An attrs validator, so that a bad pattern is refused before any item runs."""
    if pattern is not None:
        try:
            compiled(pattern)
        except InputError as error:
            raise InputError(f"setting {setting.name!r}: {error} Correct it.") from None


def matches_whole(pattern: str, text: str) -> bool:
    """Whether the pattern matches all of the text. Raises Unscored at the time limit."""
    with _limited(pattern, text) as seconds:
        return compiled(pattern).fullmatch(text, timeout=seconds) is not None


def captures(pattern: str, text: str) -> Iterator[str]:
    """Each match: its first group that took part, or all of it when the pattern has no group."""
    with _limited(pattern, text) as seconds:
        for match in compiled(pattern).finditer(text, timeout=seconds):
            found = next((part for part in match.groups() or [match[0]] if part is not None), "")
            if found or match[0]:  # `.*` also matches the nothing at the end of a text
                yield found


def last_capture(pattern: str, text: str) -> str | None:
    """The last of `captures`, or None when the pattern does not match."""
    return next(iter(deque(captures(pattern, text), maxlen=1)), None)


@contextmanager
def _limited(pattern: str, text: str) -> Iterator[float]:
    seconds = SECONDS * (1 + len(text) / _STRETCH_CHARS)
    try:
        yield seconds
    except (TimeoutError, MemoryError):
        raise Unscored(
            f"the pattern {pattern!r} was stopped at its limit of {seconds:.0f} s on this output. "
            "Rewrite it to backtrack less."
        ) from None
