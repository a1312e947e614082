"""A check for gate authors to call from their own tests. It raises AssertionError."""

import random
from collections.abc import Mapping
from typing import Any

from judgekit_core import Decision, Gate
from judgekit_core.conformance import check_component, expect
from judgekit_core.toolkit import describe
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.pairing import compare

ITEMS = 200


def check_gate(gate: Gate[Comparison]) -> None:
    """Assert that a gate decides any comparison, and the same way twice; that it does not pass a
    collapse; and that it does not block a change that left every item the same or better."""
    check_component(gate)

    def decided(
        case: str, old: Mapping[int, Any] | None, new: Mapping[int, Any], **how: Any
    ) -> Decision:
        try:
            first, again = (gate.decide(compare(old, new, **how)) for _ in range(2))
        except Exception as error:
            raise AssertionError(f"{case} made it raise {describe(error)}") from error
        expect(isinstance(first, Decision), f"it must return a Decision, not {first!r:.40}")
        expect(first == again, f"{case} must get the same decision twice")
        expect(
            not isinstance(first.reasons, str) and all(isinstance(r, str) for r in first.reasons),
            "its reasons must be a list of strings",
        )
        expect(first.status == "pass" or first.reasons, "a warning or a block must give a reason")
        return first

    ids, draw = range(ITEMS), random.Random(0)
    perfect = dict.fromkeys(ids, 1)
    poor = {id: int(id % 10 == 0) for id in ids}
    noisy = {id: draw.random() for id in ids}
    slices = {id: "overall" if id < 2 else f"slice {id % 3}" for id in ids}
    for case, old in (("no change", perfect), ("an improvement", poor)):
        expect(
            decided(case, old, perfect, slices=slices).status != "fail", f"{case} must not block"
        )
    collapse = decided("a collapse", perfect, poor, slices=slices)
    expect(collapse.status != "pass", "a fall from 100% to 10% must not pass")
    decided("no baseline", None, perfect, slices=slices)
    decided("a single item", {0: 1}, {0: 0})
    decided("fractional scores", noisy, {id: draw.random() for id in ids})
    decided("a slice with nothing scored", perfect, {**perfect, 0: None, 1: None}, slices=slices)
    decided("nothing scored", perfect, dict.fromkeys(ids))
    decided("one cluster", perfect, poor, clusters=dict.fromkeys(ids, "one"))
    decided("rechecks", perfect, poor, rechecks={1: [(1, 0), (1, 1)], 2: [(None, 0)]})
