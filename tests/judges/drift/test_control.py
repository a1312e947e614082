"""The drift rules against references, and against their error rates in small simulations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency
from statsmodels.stats.inter_rater import cohens_kappa

from judgekit_core import Estimate
from judgekit_judges.drift.control import AGREEMENT, Tally, fall, find_drops, lower_limits
from judgekit_judges.drift.rejudging import Rejudged, compare_verdicts
from judgekit_stats.exact import wilson

CARD = [27, 3, 7, 63]
"""Failures caught and missed, then passes failed and passed."""
tables = st.lists(st.integers(0, 30), min_size=4, max_size=4)


def tally(*counts):
    caught, missed, alarms, passed = np.array(counts, float).reshape(-1, 4).T
    fails, passes = caught + missed, alarms + passed
    hits = [caught + passed, caught, passed, fails]
    return Tally(np.array(hits), np.array([fails + passes, fails, passes, fails + passes]))


def drops(weeks, card=CARD):
    return find_drops(tally(card), tally(*weeks), bar=0.6)


def simulate(trials, weeks, accuracy, variation=0.0, regrader_error=0.0, size=50):
    """Each trial's week of first incident, or 99. The card is of a judge that agrees 90%."""
    random, raised = np.random.default_rng(7), []
    while len(raised) < trials:
        card = random.multinomial(100, np.array(CARD) / 100)
        if card[0] < 4 * card[1] or cohens_kappa(card.reshape(2, 2)).kappa < 0.6:
            continue
        right = random.normal(accuracy, variation, weeks).clip(0, 1)
        true = np.c_[0.3 * right, 0.3 * (1 - right), 0.7 * (1 - right), 0.7 * right]
        seen = true + regrader_error * (true[:, [2, 3, 0, 1]] - true)
        found = drops(random.multinomial(size, seen), card)
        raised.append(min((drop.last + 1 for drop in found.values()), default=99))
    return np.array(raised)


@pytest.mark.parametrize("table", [[[90, 10], [70, 30]], [[30, 0], [9, 4]], [[5, 5], [0, 7]]])
def test_a_fall_is_the_root_of_the_g_statistic(table):
    before, after = (Tally(hits, hits + misses) for hits, misses in table)
    g = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert (fall(before, after) ** 2, fall(after, before)) == pytest.approx((g, 0))


def test_pooled_kappa_is_cohens():
    [(figure, drop)] = drops([[12, 3, 7, 28]] * 26).items()
    assert figure == "kappa"
    assert drop.value == pytest.approx(cohens_kappa([[12, 3], [7, 28]]).kappa)


def test_the_limit_is_lower_for_a_small_week_and_a_small_card():
    def limit(card, week):
        return lower_limits(
            tally(np.multiply(CARD, card)), tally(np.multiply(CARD, week)), AGREEMENT
        )

    assert 0 < limit(1, 0.1) < limit(1, 0.5) < limit(10, 0.5) < 0.88


def test_a_wide_interval_counts_as_fewer_items():
    half = wilson(45, 50)
    assert Tally.of(half).n == pytest.approx(50)
    assert Tally.of(Estimate(half.value, half.low, half.high, 100)).n == pytest.approx(50)


@given(st.lists(tables, max_size=10), st.lists(tables, max_size=3))
def test_later_weeks_and_empty_ones_change_no_incident(weeks, later):
    found = drops(weeks)
    spaced = drops([each for week in weeks for each in (week, [0, 0, 0, 0])])
    assert {k: 2 * drop.last for k, drop in found.items()} == {k: d.last for k, d in spaced.items()}
    assert all(drop.first < drop.last for drop in found.values())
    assert found.items() <= drops(weeks + later).items()


def test_falling_back_to_the_cards_figure_is_no_incident():
    assert not drops([[297, 3, 7, 693]] * 10 + [[267, 33, 77, 623]] * 10)


def test_more_failures_are_not_blamed_on_an_unchanged_judge():
    card, more_failures, worse_judge = [17, 3, 1, 79], [136, 24, 1, 39], [34, 6, 30, 130]
    steady = [[34, 6, 2, 158]] * 20
    assert not drops(steady + [more_failures] * 20, card)
    assert "agreement" in drops(steady + [worse_judge] * 20, card)


@pytest.mark.parametrize("size", [50, 500])
def test_false_incidents_are_rare_when_weeks_vary_and_regraders_err(size):
    assert np.mean(simulate(500, 52, 0.9, 0.03, 0.05, size) <= 52) < 0.03


def test_a_fall_to_80_percent_from_week_one_is_caught_within_26_weeks():
    assert np.mean(simulate(500, 26, 0.8) <= 26) >= 0.9


def test_a_fall_to_70_percent_is_caught_within_a_median_of_three_weeks():
    assert np.median(simulate(200, 8, 0.7)) <= 3


@pytest.mark.parametrize(("today", "low", "high"), [(0.1, 0, 0.02), (0.3, 0.7, 1)])
def test_rejudging_tells_noise_from_change(today, low, high):
    right = np.random.default_rng(0).random((200, 100, 3)) >= [0.1, today, today]
    shifts = [compare_verdicts([Rejudged("", True, *x) for x in items]) for items in right.tolist()]
    assert low <= np.mean([shift.changed for shift in shifts]) <= high
