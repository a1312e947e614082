"""Slips in an experiment's terms or table that would otherwise ship a change."""

import random

import pytest

from judgekit_core import InputError
from judgekit_stats import analyze_experiment


def events(unit="user", users=2000, each=1):
    dice = random.Random(0)
    return [
        {unit: f"u{user}", "variant": ("control", "treatment")[user % 2]}
        | {
            "ok": dice.random() < 0.5 + 0.3 * (user % 2),
            "csat": dice.random() < 0.9 - 0.4 * (user % 2),
        }
        for user in range(users)
        for _ in range(each)
    ]


def test_a_margin_in_points_on_a_rate_is_refused():
    with pytest.raises(InputError, match=r"Write 2 points as 0\.02"):
        analyze_experiment(events(), metric="ok", guardrails={"csat": 2})


def test_a_margin_with_the_wrong_sign_is_called_out():
    assert "Check the sign" in str(
        analyze_experiment(events(), metric="ok", guardrails={"csat": 0.02})
    )


def test_users_are_noticed_under_any_name():
    with pytest.raises(InputError, match="device looks like it"):
        analyze_experiment(events("device", 200, 30), metric="ok")
    assert "100 in control" in str(analyze_experiment(events("cluster", 200, 30), metric="ok"))
