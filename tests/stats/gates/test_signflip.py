"""The sign-flip test and the shared budget, against scipy and brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from judgekit_stats.gates.signflip import SignFlip, shared_level, z_score


@given(st.lists(st.integers(-4, 4).filter(bool), min_size=2, max_size=8))
def test_sign_flip_agrees_with_scipy(values):
    values = np.array(values, dtype=float)
    theirs = stats.permutation_test(
        (values,), np.sum, permutation_type="samples", alternative="greater", n_resamples=np.inf
    )
    assert SignFlip(values).exact_p == pytest.approx(theirs.pvalue)
    assert SignFlip(values).p >= SignFlip(values).exact_p


@pytest.mark.parametrize(("worse", "better"), [(14, 4), (220, 180), (225, 185), (2600, 2450)])
def test_on_pass_fail_scores_it_is_the_sign_test(worse, better):
    values = np.repeat([1.0, -1.0], [worse, better])
    exact = stats.binomtest(worse, worse + better, alternative="greater").pvalue
    assert SignFlip(values).p == pytest.approx(exact, rel=0.005)


@given(st.lists(st.integers(-9, 9), min_size=1, max_size=12))
def test_a_total_within_one_standard_deviation_is_never_significant(values):
    values = np.array(values, dtype=float)
    assert z_score(values) > 1 or SignFlip(values).p >= 3 / 32


@given(st.lists(st.lists(st.integers(1, 3), max_size=12), min_size=1, max_size=6))
def test_the_shared_level_is_the_highest_that_the_budget_pays_for(groups):
    tests = [SignFlip(np.array(sizes, dtype=float)) for sizes in groups]

    def cost(level):
        return sum(test.levels[test.levels <= level].max(initial=0) for test in tests)

    levels = [0, *(level for test in tests for level in test.levels)]
    best = max(level for level in levels if cost(level) <= 0.05)
    assert shared_level(tests, 0.05) == pytest.approx((best, cost(best)))
