"""Quantities, percentiles and ratings are gated and shown in their own units."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from judgekit_core import Header, InputError, Item, Metric, Run, Scale, Try
from judgekit_stats import audit, compare, gate

SECONDS, P95 = Scale("quantity", "s"), Scale("quantity", "s", percentile=95)
STARS = Scale("rating", bounds=(1, 5))


def run_of(values, scale=None, lower=True):
    header = Header(metrics={"m": Metric({}, lower_is_better=lower, scale=scale)})
    return Run.of(header, [Item(str(n), scores={"m": float(v)}) for n, v in enumerate(values)])


def timed(old, new, scale=SECONDS):
    return compare(dict(enumerate(old)), dict(enumerate(new)), lower_is_better=True, scales=scale)


@pytest.mark.parametrize("scale", [None, Scale("quantity")])
@pytest.mark.parametrize("unit", [1e-4, 1, 8, 1000])
def test_a_latency_gets_one_verdict_in_any_unit(unit, scale):
    old, new = [0.1 * unit] * 40, [0.125 * unit] * 40
    in_milliseconds = timed([100] * 40, [125] * 40, scale).difference
    for comparison in timed(old, new, scale), compare(run_of(old, scale), run_of(new, scale)):
        result = gate(comparison)
        assert result.status == "fail" and "%" not in result.reasons[0]
        assert comparison.difference.low / unit == pytest.approx(in_milliseconds.low / 1000)


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("unit", [1, 100, 1e6])
def test_the_interval_of_undeclared_costs(unit, lower):
    old, new = (dict(enumerate(np.array(c * 20) * unit)) for c in ([0.004, 0.006], [0.02, 0.03]))
    found = compare(old, new, lower_is_better=lower).difference
    assert (found.low / unit, found.high / unit) == pytest.approx((0.0187, 0.0213), abs=1e-4)


@pytest.mark.parametrize("items", [20, 100, 200])
def test_one_slow_item_in_twenty_breaks_a_p95_ceiling(items):
    slow = items // 20
    old, new = [0.45] * items, [30.0] * slow + [0.45] * (items - slow)
    result = gate(timed(old, new, P95), max=2)
    assert result.status == "fail"
    assert "score (p95) is 30 s, over its ceiling of 2 s." in result.reasons
    assert gate(timed(old, [0.45, *new[1:]], P95), max=2).status == "pass"
    assert gate(timed(old, new, P95)).status != "pass"


def test_a_percentile_is_of_tries_and_not_of_their_means():
    header = Header(metrics={"m": Metric({}, lower_is_better=True, scale=P95)}, repeats=2)
    tries = (Try("", {"m": 1.0}), Try("", {"m": 3.0}))
    run = Run.of(header, [Item(str(n), scores={"m": 2.0}, tries=tries) for n in range(10)])
    assert "is 3 s, over its ceiling" in gate(compare(None, run), max=2.5).reasons[0]


@pytest.mark.parametrize("scale", [SECONDS, P95])
@pytest.mark.parametrize("items", [10, 40])
def test_ten_times_slower_blocks(scale, items):
    old, new = np.random.default_rng(0).lognormal(-1, 0.4, (2, items))
    assert gate(timed(old, 10 * new, scale)).status == "fail"


@pytest.mark.parametrize("scale", [SECONDS, P95])
def test_timing_jitter_passes(scale):
    old, new = np.random.default_rng(0).lognormal(0, 0.05, (2, 300))
    assert gate(timed(old, 1.1 * new, scale)).status == "pass"
    quick = timed(old / 1000, new / 300, scale)
    assert gate(quick).status == "pass" and not quick.change().worse
    assert gate(timed(old, 1.1 * new, scale), max_drop=0.05).status == "fail"


@pytest.mark.parametrize("spreads", [(0.8, 0.1), (0.1, 0.8)])
def test_equal_percentiles_of_unequal_shapes_seldom_block(spreads):
    random, sigma = np.random.default_rng(0), np.array(spreads)[:, None]
    draws = np.exp(sigma * (random.normal(size=(300, 2, 100)) - 1.645))
    cost = Scale("quantity", percentile=95)
    blocks = sum(gate(timed(*sides, cost)).status == "fail" for sides in draws)
    assert blocks <= stats.binom.ppf(0.99, 300, 0.028)


def test_a_ceiling_is_not_met_by_having_no_timings():
    result = gate(compare(None, {"a": None}, lower_is_better=True, scales=SECONDS), max=1)
    assert any("no scores to hold to its ceiling" in reason for reason in result.reasons)


def test_a_rating_is_gated_and_shown_in_its_own_units():
    old, new = (run_of(r, STARS, lower=False) for r in ([5, 4] * 20, [4, 4] * 20))
    result = gate(compare(old, new))
    assert result.status == "fail" and "fell by 0.5 (4.5 to 4 on 40 items)" in result.reasons[0]
    assert -0.9 < result.comparison.difference.low < -0.5 < result.comparison.difference.high < 0
    assert gate(compare(old, new), max_drop=1).status == "warn"
    assert "is 4, under its floor of 4.2" in gate(compare(None, new), min=4.2).reasons[0]
    with pytest.raises(InputError, match="between 1 and 5"):
        gate(compare(old, new), min=0.9)


def test_the_lowest_rating_is_not_a_pass():
    ones = run_of([1] * 5, STARS, lower=False)
    assert "100.0%" not in str(compare(ones, ones))
    assert gate(compare(None, ones), min=2).status == "fail"


def test_scores_that_do_not_fit_their_scale_are_refused():
    with pytest.raises(InputError, match="the candidate: score has the score 7"):
        compare({"a": 5}, {"a": 7}, scales=STARS)
    with pytest.raises(InputError, match="another unit"):
        compare(run_of([1], SECONDS), run_of([1000], Scale("quantity", "ms")))


def test_an_audit_plants_drops_on_the_metrics_own_scale():
    random = np.random.default_rng(0)
    ratings = [dict(enumerate(random.integers(3, 6, 60).tolist())) for _ in range(4)]
    found = audit(ratings, scales=STARS, reruns=20, drop=0.5)
    assert found.power[0].for_good.value < 0.3 < 0.9 < found.power[-1].for_good.value
    timings = [dict(enumerate(random.lognormal(0, 0.1, 60))) for _ in range(2)]
    found = audit(timings, scales=SECONDS, lower_is_better=True, reruns=20, drop=0.5)
    assert {point.drop: point.spread.value for point in found.power if point.drop != 0.25} == {
        0.05: 0, 0.1: 0, 0.5: 1, 1: 1
    }  # fmt: skip


@pytest.mark.parametrize("usual", [450, 0.3, 0.002])
def test_a_rise_in_a_table_with_no_direction_does_not_pass(usual, judgekit_cli):
    random = np.random.default_rng(0)
    for name, factor in (("a", 1), ("b", 2), ("c", 1)):
        values = usual * factor * random.uniform(0.9, 1.1, 60)
        rows = (f"{id},{value}\n" for id, value in enumerate(values))
        Path(f"{name}.csv").write_text("id,score\n" + "".join(rows))

    def verdict(*words):
        return json.loads(judgekit_cli("gate", "a.csv", *words, "--json").stdout)

    assert verdict("b.csv")["status"] == "warn"
    assert verdict("b.csv")["reasons"][0].startswith("If lower is better")
    assert verdict("b.csv", "--lower-is-better", "score")["status"] == "fail"
    declared, unchanged = verdict("b.csv", "--higher-is-better"), verdict("c.csv")
    assert (declared["status"], declared["notes"]) == ("pass", [])
    assert (unchanged["status"], "no declared direction" in unchanged["notes"][0]) == ("pass", True)
