"""The early-stopping procedure, against the full gate on the same scores."""

import numpy as np
import pytest

from judgekit_core import Decision, Scale
from judgekit_stats import compare
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.paired import Paired
from judgekit_stats.gates.default import DefaultGate
from judgekit_stats.gates.policy import Policy
from judgekit_stats.gates.rechecks import answered
from judgekit_stats.gates.stopping import stop_early
from judgekit_stats.gates.threshold import ThresholdGate

N = 1000
ONES, SECONDS = np.ones(N), Scale("quantity", "s")
P95 = Scale("quantity", "s", percentile=95)


def stopped(was, now, gate=None, scale=None, orders=100, **groups):
    """The verdicts for several orders of the items."""
    scale, sides = scale or Scale("pass_fail"), dict(enumerate(was))
    layout = compare(sides, sides, **groups).layout

    def paired(tries):
        scores = Paired(was[:, None], tries["m"], bool(scale.unit), scale=scale)
        return Comparison(layout, {"m": scores}, simulated=True)

    blank, policy = {"m": np.full((len(was), 1), np.nan)}, Policy(gate or DefaultGate())
    return [
        answered(
            stop_early(paired, blank, policy, {"m": was[:, None]}, 0, seed),
            lambda request: {"m": now[request.rows, None]},
        )
        for seed in range(orders)
    ]


def first(count, value=0.0):
    return np.where(np.arange(N) < count, value, 1.0)


def ran(results):
    return np.mean([result.comparison.layout.ran.mean() for result in results])


@pytest.mark.parametrize(
    ("now", "options"),
    [
        (first(30), {}),
        (first(31), {"gate": ThresholdGate(max_drop=0.03)}),
        (first(11), {"gate": DefaultGate(min=0.99)}),
        (first(12), {"slices": dict.fromkeys(range(12), "rare")}),
        (
            first(1),
            {"slices": dict.fromkeys(range(3), "s"), "gate": DefaultGate(mandatory={"s": 1})},
        ),
        (first(180), {"clusters": {row: row // 30 for row in range(180)}}),
        (first(25, np.nan), {}),
        (first(8, 100), {"scale": SECONDS}),
        (first(1, 500), {"scale": SECONDS, "gate": DefaultGate(max=1.4)}),
        (first(51, 9), {"scale": P95, "gate": DefaultGate(max=2)}),
    ],
)
def test_a_change_that_only_just_blocks_is_rarely_passed(now, options):
    results = stopped(ONES, now, **options)
    assert sum(result.status != "fail" for result in results) <= 6


def test_a_harmless_change_needs_half_the_items_and_its_intervals_hold():
    random, results = np.random.default_rng(0), []
    for _ in range(200):
        results += stopped(*(random.random((2, N)) < 0.82).astype(float), orders=1)
    found = [result.comparison.difference for result in results]
    assert ran(results) < 1 / 1.9
    assert sum(result.status == "fail" for result in results) <= 9
    assert sum(each.low <= 0 <= each.high for each in found) >= 188


def test_a_slice_that_runs_on_does_not_bias_the_overall_figure():
    results = stopped(ONES, ONES, slices=dict.fromkeys(range(40), "rare"))
    overall, rare = ([r.comparison.change(slice=name) for r in results] for name in (None, "rare"))
    assert min(change.n for change in rare) >= 15
    assert np.mean([(change.rows < 40).mean() for change in overall]) == pytest.approx(0.04, 0.2)


def test_a_gate_whose_rules_are_unknown_sees_every_item():
    class Lenient(DefaultGate):
        def decide(self, comparison):
            return Decision("pass", ["fine"])

    assert ran(stopped(ONES, ONES, Lenient(), orders=1)) == 1
