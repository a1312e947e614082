"""The statistics of experiments, against references and against their promised error rates."""

import math

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from statsmodels.stats.proportion import samplesize_proportions_2indep_onetail

from judgekit_stats import plan_experiment
from judgekit_stats.experiments.analysis import analyze
from judgekit_stats.experiments.contrast import adjusted, contrast
from judgekit_stats.experiments.events import Events
from judgekit_stats.experiments.plan import Plan
from judgekit_stats.experiments.sequential import boundary, split_p_value
from stats import experiment_worlds as simulation


@pytest.mark.parametrize("progress", [0.05, 1, 20])
def test_the_boundary_is_where_the_mixed_likelihood_ratio_reaches_one_over_alpha(progress):
    z, prior = boundary(progress, 0.05), stats.norm(0, math.sqrt(10 * progress))
    mixed, _ = integrate.quad(lambda d: math.exp(d * z - d * d / 2) * prior.pdf(d), -20, 20)
    assert mixed == pytest.approx(20)


def test_the_split_p_value_matches_scipy():
    ratio = stats.binom.pmf(370, 1000, 0.3) / stats.betabinom.pmf(370, 1000, 30, 70)
    assert split_p_value(630, 370, 0.3) == pytest.approx(ratio)


def test_the_split_check_holds_under_daily_looks_and_finds_a_leak():
    assert simulation.split_alarms(0.5, 14_000, 2_000) <= 0.001
    assert simulation.split_alarms(0.48, 140_000, 100) == 1


@pytest.mark.parametrize("split", [0.5, 0.2])
def test_a_fixed_size_matches_statsmodels(split):
    plan = plan_experiment(
        "ok", rate=0.7, effect=0.05, catch_rate=0.9, false_alarm_rate=0.1, fixed=True, split=split
    )
    # The judge passes 0.7 * 0.9 + 0.3 * 0.1 of the control, and sees 80% of the gain.
    treated = samplesize_proportions_2indep_onetail(0.04, 0.66, 0.8, ratio=(1 - split) / split)
    assert plan.size == math.ceil(treated / split)


def test_the_covariate_adjustment_matches_a_regression():
    dice = np.random.default_rng(0)
    treated, before = dice.random(2000) < 0.5, dice.normal(size=2000)
    scores = before + 0.3 * treated + dice.normal(size=2000)
    fit = sm.OLS(scores, np.c_[np.ones(2000), treated, before]).fit(cov_type="HC0")
    found = contrast(adjusted(scores, before, treated), treated)
    assert found.value == pytest.approx(fit.params[1])
    assert found.error == pytest.approx(fit.bse[1], rel=0.01)
    events = Events(np.arange(2000), treated, {"y": scores, "x": before})
    removed = analyze(events, Plan.of("y", covariate="x")).primary.variance_removed
    assert removed == pytest.approx(0.5, abs=0.04)


@given(st.integers(0, 10**6), st.floats(-1, 1))
def test_swapping_the_arms_and_the_direction_keeps_the_decision(seed, gain):
    dice = np.random.default_rng(seed)
    who, arms = simulation.returning(dice, 150), dice.random(150) < 0.5
    values = {"y": dice.normal(gain * arms[who])}
    one = analyze(Events(who, arms[who], values), Plan.of("y", size=200))
    other = analyze(Events(who, ~arms[who], values), Plan.of("y", size=200, lower_is_better=True))
    assert one.decision == other.decision
    assert one.primary.difference.low == pytest.approx(-other.primary.difference.high)


@pytest.mark.parametrize("world", simulation.WORLDS)
def test_daily_looks_keep_false_wins_under_five_percent(world):
    assert simulation.false_wins(simulation.WORLDS[world], trials=80, days=10) <= 0.05


@pytest.mark.parametrize("guardrail", [False, True])
@pytest.mark.parametrize("world", ["a large loss for 1% of users", "that tail, 10% treated"])
def test_a_long_tail_in_one_arm_is_not_a_win(world, guardrail):
    # At a true rate of 5%, more than 10 of 100 has a chance of 1%.
    assert simulation.unequal_wins(world, 100, guardrail=guardrail, days=10) <= 0.1


def test_the_third_moment_matches_scipy():
    scores, treated = np.random.default_rng(0).lognormal(size=300), np.arange(300) < 100
    expected = stats.moment(scores[:100], 3) / 100**2 - stats.moment(scores[100:], 3) / 200**2
    assert contrast(scores, treated).third_moment == pytest.approx(expected)


def test_the_simulation_can_show_false_wins():
    world = simulation.WORLDS["400 returning users, many events each"]
    assert simulation.false_wins(world, 80, 10, simulation.naive_wins) > 0.15


@pytest.mark.parametrize("fixed", [False, True])
def test_the_planned_size_gives_the_planned_power(fixed):
    plan = plan_experiment("score", **simulation.JUDGE, fixed=fixed)
    ends, _ = simulation.outcomes(plan, trials=400, days=4)
    assert 0.75 <= ends["ship"] <= 0.88


def test_the_size_allows_for_clearing_a_guardrail():
    plan = plan_experiment("score", **simulation.JUDGE, guardrails={"latency": "8%,sd=66%"})
    assert plan.size > 1.3 * plan_experiment("score", **simulation.JUDGE).size
    assert 0.75 <= simulation.outcomes(plan, trials=200, days=2)[0]["ship"] <= 0.92
