"""Templates with `{{field}}` placeholders, for prompts and request bodies."""

import re
from collections.abc import Mapping
from typing import Any

from judgekit_core.api.errors import InputError, unknown
from judgekit_core.api.records import Example
from judgekit_core.codec import as_text

# Double braces, because prompts are full of JSON.
PLACEHOLDER = re.compile(r"\{\{ *(\w[\w .-]*?) *\}\}")
"""Matches a placeholder for a field in a template."""


def fill_text(template: str, example: Example, values: Mapping[str, Any]) -> str:
    """Replace each placeholder with one of `values` or with the item's field, as text.

    There is one pass, so braces in an item's own text stay as they are."""
    return PLACEHOLDER.sub(lambda match: as_text(_value(match[1], example, values)), template)


def fill_json(template: Any, example: Example, values: Mapping[str, Any]) -> Any:
    """Fill every string in a JSON value. A lone placeholder keeps its field's JSON type."""
    if isinstance(template, Mapping):
        return {key: fill_json(part, example, values) for key, part in template.items()}
    if isinstance(template, list | tuple):
        return [fill_json(part, example, values) for part in template]
    if not isinstance(template, str):
        return template
    if whole := PLACEHOLDER.fullmatch(template):
        return _value(whole[1], example, values)
    return fill_text(template, example, values)


def _value(name: str, example: Example, values: Mapping[str, Any]) -> Any:
    if name in values:
        return values[name]
    if name == "context":  # a retriever may find nothing
        return "\n\n".join(f"[{passage.id}] {passage.text}" for passage in example.passages)
    if name in example.fields:
        return example.get(name, "")
    if name not in ("id", "input", "slice"):  # never the answers that it is graded against
        known = {"id", "input", "slice", "context", *values, *example.fields}
        raise unknown("field", name, known, f"the template, for item {example.id!r}")
    if example.get(name) is None:
        raise InputError(f"item {example.id!r} has no `{name}` for the template. Give it one.")
    return example.get(name)
