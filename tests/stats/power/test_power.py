import json

import attrs
import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from judgekit_judges import Bar, calibrate
from judgekit_stats import items_for_difference, items_for_half_width, labels_for_card
from judgekit_stats.exact import sign_test
from judgekit_stats.power.formulas import CardBar, sign_test_power


def test_165_items_for_7_points_around_70():
    assert items_for_half_width(0.07, 0.7) == 165


def test_the_half_width_is_reached_near_the_ends_too():
    n = items_for_half_width(0.02, 0.99)
    widths = [np.ptp(proportion_confint(0.99 * m, m, method="wilson")) for m in (n, n - 1)]
    assert widths[0] <= 0.04 < widths[1]


@pytest.mark.parametrize(("n", "exact"), [(100, 0.2088), (200, 0.4571), (400, 0.8033)])
def test_worked_powers(n, exact):
    """The figures are sums over every outcome, with scipy's binomial."""
    assert sign_test_power(n, 0.085, 0.035) == pytest.approx(exact, abs=0.0001)


@pytest.mark.parametrize(
    ("n", "better", "worse"),
    [(100, 0.085, 0.035), (5, 1, 0), (6, 1, 0), (40, 0.2, 0), (60, 0.5, 0.5)],
)
def test_power_is_the_sum_over_every_outcome(n, better, worse):
    outcomes = [(a, b, n - a - b) for a in range(n + 1) for b in range(n + 1 - a)]
    rejected = [o for o in outcomes if sign_test(*o[:2]) < 0.05]
    shares = [better, worse, 1 - better - worse]
    exact = sum(stats.multinomial.pmf(rejected, n, shares)) if rejected else 0
    assert sign_test_power(n, better, worse) == pytest.approx(exact, abs=1e-6)


def test_the_planned_items_have_the_power_with_a_noisy_judge():
    n = items_for_difference(0.05, 0.12, rate=0.7, catch_rate=0.9, false_alarm_rate=0.05)
    generator = np.random.default_rng(0)
    kinds = generator.choice(4, (1000, n), p=[0.64, 0.085, 0.035, 0.24])
    old, new = (
        generator.random(kinds.shape) < np.where(np.isin(kinds, passing), 0.95, 0.1)
        for passing in ([0, 2], [0, 1])
    )
    counts = zip((old & ~new).sum(axis=1), (new & ~old).sum(axis=1), strict=True)
    assert np.mean([sign_test(*c) < 0.05 for c in counts]) == pytest.approx(0.8, abs=0.04)
    assert n > 2 * items_for_difference(0.05, 0.12)


@pytest.mark.parametrize(("catch", "alarm", "cause"), [(0.9, 0.08, None), (0.6, 0.2, "judge")])
def test_the_planned_labels_settle_a_real_card(catch, alarm, cause):
    n = labels_for_card(rate=0.7, catch_rate=catch, false_alarm_rate=alarm)
    generator, settled = np.random.default_rng(1), []
    for _ in range(250):
        human = generator.random(n) < 0.7
        judge = generator.random(n) < np.where(human, 1 - alarm, 1 - catch)
        card = calibrate(dict(enumerate(judge.tolist())), dict(enumerate(human.tolist())))
        settled.append(card.cause == cause)
    assert np.mean(settled) == pytest.approx(0.82, abs=0.08)


def test_planning_has_the_cards_own_bar():
    assert attrs.asdict(CardBar()).items() <= attrs.asdict(Bar()).items()


def test_the_command(judgekit_cli):
    assert "165 items" in judgekit_cli("power", "--half-width", 0.07, "--rate", 0.7).stdout
    words = "power", "--difference", -0.05, "--disagreement", 0.12, "--items", 100, "--json"
    found = json.loads(judgekit_cli(*words).stdout)
    assert found["items"] == 398
    assert {"items": 100, "power": pytest.approx(0.209, abs=0.001)} in found["curve"]
    assert "labels certify" in judgekit_cli("power", "--card", "--kappa", 0.85).stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "ask one question"),
        ("--half-width 5", "Write 5% as 0.05"),
        ("--half-width nan", "Write 5% as 0.05"),
        ("--half-width 1e-9", "over 100,000,000 items"),
        ("--difference 0.05", "go together"),
        ("--difference 0.2 --disagreement 0.1", "at least as many"),
        ("--difference 0.1 --disagreement 0.2 --catch-rate 90", "Write 90% as 0.9"),
        ("--card", "give the judge's kappa"),
        ("--card --kappa 0.6", "on the bar"),
    ],
)
def test_bad_questions(judgekit_cli, words, message):
    result = judgekit_cli("power", *words.split())
    assert result.exit_code == 2
    assert message in " ".join(result.stderr.split())
