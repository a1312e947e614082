"""Token counts, as each provider names them."""

import math
from collections.abc import Iterable
from typing import Any

import attrs

from judgekit_core.answers.nodes import Node, node, to_json
from judgekit_core.api.answers import Usage

_INPUT = ("input", "input_tokens", "prompt_tokens", "prompt_token_count", "prompt")
_OUTPUT = ("output", "output_tokens", "completion_tokens", "candidates_token_count", "completion")
_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details")
# Anthropic and Bedrock leave these out of their input count. The others include them.
_READ_APART = ("cache_read_input_tokens",)
_WRITTEN_APART = ("cache_creation_input_tokens", "cache_write_input_tokens")
_READ = (
    "cache_read",
    "cached_tokens",
    "cache_read_tokens",
    "cached_input_tokens",
    "cached_content_token_count",
)
_WRITTEN = ("cache_write", "cache_creation", "cache_write_tokens")


def parse_usage(value: Any) -> Usage | None:
    """A provider's usage object or its JSON as a `Usage`. None when it holds no token counts."""
    if value is None or isinstance(value, Usage):
        return value
    counts = node(to_json(value))
    if not any(_is_count(counts.get(key)) for key in (*_INPUT, *_OUTPUT)):
        return None
    for key in _DETAILS:
        counts = node(counts.get(key)) | counts
    tokens_in = _count(counts, *_INPUT) + _count(counts, "tool_use_prompt_token_count")
    if "prompt_tokens" not in counts:  # a proxy may give both forms, with the cache included
        tokens_in += _count(counts, *_READ_APART) + _count(counts, *_WRITTEN_APART)
    return Usage(
        tokens_in,
        _count(counts, *_OUTPUT) + _count(counts, "thoughts_token_count"),
        _count(counts, *_READ_APART, *_READ),
        _count(counts, *_WRITTEN_APART, *_WRITTEN),
    )


def _is_count(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < math.inf


def _count(counts: Node, *keys: str) -> int:
    return next((int(counts[k]) for k in keys if _is_count(counts.get(k))), 0)


def total(usages: Iterable[Usage | None]) -> Usage | None:
    """The sum of the usages that are known, or None when none is."""
    rows = [attrs.astuple(usage) for usage in usages if usage is not None]
    return Usage(*map(sum, zip(*rows, strict=True))) if rows else None
