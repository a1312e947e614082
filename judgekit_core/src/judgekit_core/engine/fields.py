"""Which of an item's fields a system and a judge may see."""

from collections.abc import Set
from typing import Any

import attrs

from judgekit_core.api.records import Example

_LABELS = frozenset({"human", "label", "raters", "rater"})
LABEL_FIELDS = _LABELS | {"note", "weight"}
"""Fields that say what people thought of an item. No judge is shown them."""


def blind(example: Example) -> Example:
    """The item as a judge may see it: without labels, or a rater's note and weight."""
    return _without(example, LABEL_FIELDS)


def unlabelled(example: Example) -> Example:
    """The item as the system under test may see it: without labels."""
    return _without(example, _LABELS)


def _without(example: Example, hidden: Set[str]) -> Example:
    if hidden.isdisjoint(example.fields):
        return example
    shown: dict[str, Any] = {name: v for name, v in example.fields.items() if name not in hidden}
    return attrs.evolve(example, fields=shown)
