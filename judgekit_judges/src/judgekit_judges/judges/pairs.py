"""Items with two outputs, and who won them."""

import contextlib
from typing import Any, Literal

from judgekit_core import Example
from judgekit_core.toolkit import as_text, column_key, parse_label

Side = Literal["a", "b", "tie"]
PAIR_FIELDS = frozenset(
    f"{name}_{side}" for name in ("output", "family", "context", "messages") for side in "ab"
)
"""A judge is not shown these, because they would tell it which output is which."""

_SIDES: dict[str, Side] = {"a": "a", "b": "b", "tie": "tie", "draw": "tie", "equal": "tie"}


def parse_side(value: Any) -> Side | None:
    """A winner as people type it, or None for an empty cell."""
    if side := _SIDES.get(column_key(value).removeprefix("output_").removeprefix("model_")):
        return side
    with contextlib.suppress(ValueError):
        if parse_label(value) is None:  # it knows the many ways to write nothing
            return None
    raise ValueError(f"{value!r:.60} is not a winner. Write a, b or tie, or leave it empty.")


def is_pair(example: Example) -> bool:
    """Whether an item is a pair. An empty cell is an empty output, so one side is enough."""
    return example.get("output_a") is not None or example.get("output_b") is not None


def outputs_of(pair: Example) -> tuple[str, str]:
    """A pair's outputs a and b."""
    return as_text(pair.get("output_a", "")), as_text(pair.get("output_b", ""))


def share(winner: Side | None, side: Side) -> float | None:
    """What one side gets of a verdict: 1 for a win, a half for a tie, 0 for a loss."""
    return None if winner is None else 0.5 if winner == "tie" else float(winner == side)
