"""Which of an item's fields a system and a judge may see."""

from collections.abc import Set
from typing import Any

import attrs

from judgekit_core.api.records import Example

_LABELS = frozenset({"human", "label", "raters", "rater"})
LABEL_FIELDS = _LABELS | {"note", "weight"}
"""Fields that say what people thought of an item. No judge is shown them."""
RECORDED_FIELDS = frozenset({"messages", "latency", "usage", "cost", "trace_id"})
"""On an item with a `trace_id`, the fields that describe its recorded answer."""
_REVIEW = LABEL_FIELDS | {"generated_by", "reviewed_by"}
_GENERATED = _REVIEW | {"quote", "source", "variation_of", "original"}


def blind(example: Example) -> Example:
    """The item as a judge may see it: without labels, a rater's note and weight, or its origin."""
    return _without(example, _GENERATED if "generated_by" in example.fields else _REVIEW)


def unrecorded(example: Example) -> Example:
    """An item from a trace without its recorded answer, which a new run must not see or grade."""
    return _without(attrs.evolve(example, output=None), RECORDED_FIELDS)


def unlabelled(example: Example) -> Example:
    """The item as the system under test may see it: without labels."""
    return _without(example, _LABELS)


def _without(example: Example, hidden: Set[str]) -> Example:
    if hidden.isdisjoint(example.fields):
        return example
    shown: dict[str, Any] = {name: v for name, v in example.fields.items() if name not in hidden}
    return attrs.evolve(example, fields=shown)
