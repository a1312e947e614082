"""The drift rules against references, and quick versions of the simulations in the manual."""

import runpy
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

from judgekit_core.api.records import Estimate
from judgekit_judges.drift.control import ALARM, Tally, fall, first_drop, lower_limit
from judgekit_stats.exact import wilson

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "evaluation" / "drift.py"
CARD = Tally(90, 100)
tallies = st.integers(0, 80).flatmap(lambda n: st.builds(Tally, st.integers(0, n), st.just(n)))


@pytest.fixture(scope="module")
def sim():
    return SimpleNamespace(**runpy.run_path(str(BENCHMARK)))


@pytest.mark.parametrize("table", [[[90, 10], [70, 30]], [[30, 0], [9, 4]], [[5, 5], [0, 7]]])
def test_a_fall_is_the_root_of_the_g_statistic(table):
    before, after = (Tally(hits, hits + misses) for hits, misses in table)
    g = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert (fall(before, after) ** 2, fall(after, before)) == pytest.approx((g, 0))


def test_the_limit_widens_for_a_small_week_and_a_small_card():
    limit = lower_limit(CARD, 50)
    assert fall(CARD, Tally(limit * 50, 50)) == pytest.approx(ALARM, abs=1e-3)
    assert lower_limit(CARD, 10) < limit < lower_limit(Tally(900, 1000), 50)


def test_a_wide_interval_counts_as_fewer_items():
    assert Tally.of(wilson(45, 50)).n == pytest.approx(50)
    half = wilson(45, 50)
    assert Tally.of(Estimate(half.value, half.low, half.high, 100)).n == pytest.approx(50)


@given(st.lists(tallies, max_size=10), st.lists(tallies, max_size=3))
def test_later_weeks_and_empty_ones_change_no_incident(weeks, later):
    drop = first_drop(CARD, weeks)
    spaced = first_drop(CARD, [each for week in weeks for each in (week, Tally())])
    assert (drop and 2 * drop.last) == (spaced and spaced.last)
    if drop:
        assert drop.first < drop.last
        assert first_drop(CARD, weeks + later) == drop


def test_falling_back_to_the_cards_figure_is_no_incident():
    assert first_drop(CARD, [Tally(990, 1000)] * 10 + [Tally(890, 1000)] * 10) is None


@pytest.mark.parametrize("world", ["GOOD", "BORDERLINE"])
def test_a_steady_judge_has_an_incident_in_under_5_percent_of_years(sim, world):
    assert sim.false_incidents(getattr(sim, world), 300) < 0.05


@pytest.mark.parametrize("steady_weeks", [0, 13])
def test_a_fall_from_90_to_70_is_caught_within_a_median_of_three_weeks(sim, steady_weeks):
    assert median(sim.delays(sim.FALLEN, steady_weeks, 100)) <= 3


def test_rejudging_tells_noise_from_change(sim):
    assert sim.called_changed(0.1, 0.1, 300) <= 0.02
    assert sim.called_changed(0.1, 0.3, 100) > 0.7
    assert sim.called_changed(0.03, 0.03, 100, turned=10) > 0.7
