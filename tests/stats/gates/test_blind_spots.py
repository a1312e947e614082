"""Regressions that a mean, a unit or a gap could hide."""

import pytest

from judgekit_core import Harness, InputError
from judgekit_stats import compare, gate


def scores(values):
    return dict(enumerate(values))


def test_one_outlier_does_not_make_a_slowdown_an_improvement():
    old, new = scores([60_000] + [1000] * 99), scores([1500] * 100)
    result = gate(compare(old, new, lower_is_better="score"))
    assert result.status == "warn" and "99 of 100 items got worse" in result.reasons[0]


@pytest.mark.parametrize("unit", [1, 1000])
def test_a_tenfold_cost_blocks_in_any_unit(unit):
    old, new = scores([0.002 * unit] * 200), scores([0.02 * unit] * 200)
    assert gate(compare(old, new, lower_is_better=True)).status == "fail"


def test_an_unscored_slice_warns():
    slices = scores(["safety"] * 20 + ["rest"] * 980)
    result = gate(compare(scores([1] * 1000), scores([None] * 20 + [1] * 980), slices=slices))
    assert result.status == "warn" and "safety: 20 of 20 items are unscored" in result.reasons[0]


def test_an_item_with_no_slice_keeps_the_baselines():
    old = [{"id": n, "score": 1, "slice": "a" if n >= 30 else "b"} for n in range(1000)]
    new = [row | {"score": 0, "slice": None} if row["id"] < 12 else row for row in old]
    assert gate(compare(old, new)).status == "fail"
    assert "30 items were in another slice" in str(compare(old, [r | {"slice": "a"} for r in old]))


@pytest.mark.parametrize("percents", [[100, 0], [20, 50]])
def test_shares_are_not_compared_with_percentages(percents):
    with pytest.raises(InputError, match="one scale"):
        compare(scores([0.6, 0.98]), scores(percents))


def test_a_mandatory_slice_is_found_in_any_case():
    comparison = compare({"a": 1}, {"a": 1}, slices={"a": "Refunds"})
    assert gate(comparison, mandatory={"refunds": 1.0}).status == "pass"


def test_a_reference_is_the_same_in_json_and_in_a_sheet(registry):
    harness = Harness({"m": registry.grader("abstains")})
    runs = (harness.run([{"id": 1, "output": "5", "answerable": x}]) for x in (True, "TRUE"))
    assert compare(*runs).difference.value == 0
