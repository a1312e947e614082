"""Estimates and text that follow a metric's scale."""

import numpy as np
import pytest
from scipy import stats

from judgekit_core import Estimate, Scale, load_dataset
from judgekit_core.toolkit import (
    estimate_percentile,
    estimate_score,
    format_estimate,
    format_score,
    infer_scale,
)


@pytest.mark.parametrize(("n", "percentile"), [(72, 95), (100, 95), (41, 50), (20_000, 99)])
def test_a_percentile_and_its_interval_agree_with_scipy(n, percentile):
    scores = np.random.default_rng(n).lognormal(size=n)
    found = estimate_percentile(scores.tolist(), percentile)
    assert found.value == np.percentile(scores, percentile, method="higher")
    theirs = stats.quantile_test(scores, p=percentile / 100).confidence_interval()
    assert (found.low, found.high) == tuple(theirs)


def test_too_few_independent_scores_give_a_percentile_no_interval():
    assert estimate_percentile(range(71), 95) == Estimate(67, n=71)
    assert estimate_percentile(range(200), 95, [n // 4 for n in range(200)]).high is None


@pytest.mark.parametrize("name", ["default", "bootstrap", "bayesian"])
def test_a_quantity_has_the_same_interval_in_any_unit(registry, name):
    backend, scale = registry.stats_backend(name), Scale("quantity")
    dollars, cents = (
        estimate_score(backend, [0.004 * by, 0.9 * by, by] * 3, scale) for by in (1, 100)
    )
    assert (100 * dollars.low, 100 * dollars.high) == pytest.approx((cents.low, cents.high))


def test_a_rating_stays_within_its_bounds(registry):
    found = estimate_score(registry.stats_backend(), [5, 5, 5, 4], Scale("rating", bounds=(1, 5)))
    assert 1 < found.low < found.value == 4.75 < found.high <= 5


@pytest.mark.parametrize(
    ("scores", "lower", "kind"),
    [
        ([0, 1], True, "pass_fail"),
        ([0.1, 0.125], False, "share"),
        ([0.1, 0.125], True, "quantity"),
        ([0, 0.5, 1], True, "share"),
        ([1, 5], False, "quantity"),
    ],
)
def test_an_undeclared_scale(scores, lower, kind):
    assert infer_scale(scores, lower).kind == kind


def test_text():
    dollars = Scale("quantity", "USD")
    assert format_score(0.00001234, dollars) == "0.00001234 USD"
    assert format_score(12345.6, Scale("quantity")) == "12,346"
    assert format_score(0.875, Scale("share")) == "87.5%"
    assert format_estimate(Estimate(0.02, -0.5, 1), dollars, True) == "+0.02 USD (-0.5 to +1)"


def test_composed_and_decomposed_names_are_one_slice():
    rows = [{"input": n, "slice": name} for n, name in enumerate(["Señal", "sen\u0303al"])]
    assert {example.slice for example in load_dataset(rows)} == {"Señal"}
