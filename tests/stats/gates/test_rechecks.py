"""The recheck procedure on simulated systems. The evaluation has larger runs of these worlds."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

from judgekit_stats import compare, gate
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.paired import Layout, Paired
from judgekit_stats.gates.default import DefaultGate
from judgekit_stats.gates.policy import Policy
from judgekit_stats.gates.rechecks import Request, answered, recheck

POLICY = Policy(DefaultGate())


def runner(random, chances, requests=None):
    """Makes tries from each side's chance of passing each item."""

    def run(request):
        if requests is not None:
            requests.append(request)
        luck = random.random((len(request.rows), len(request.tries)))
        return {"m": (luck < chances[request.side][request.rows, None]).astype(float)}

    return run


def checked(run, items, stored=1, live=0, slices=1, repeats=1, baseline=None):
    rows = np.arange(items)
    names = [f"s{row * slices // items}" for row in rows]
    layout = Layout(list(map(str, rows)), names, np.ones(items, dtype=bool))
    old = baseline or run(Request(0, rows, range(stored * repeats)))
    scores = Paired(old["m"][:, :repeats], run(Request(1, rows, range(repeats)))["m"])
    comparison = Comparison(layout, {"m": scores}, simulated=True)
    return answered(recheck(comparison, POLICY, old, live), run)


def verdicts(world, reruns, **how):
    random, counts = np.random.default_rng(0), Counter()
    for _ in range(reruns):
        chances = world(random)
        counts[checked(runner(random, chances), len(chances[0]), **how).status] += 1
    return counts


def coin_flips(items, flips, broken, among=1.0):
    def world(random):
        kind = random.random(items)
        before = np.where(kind > 1 - flips, 0.5, 1)
        return before, np.where((kind < broken) & (np.arange(items) < among * items), 0, before)

    return world


def turns_deterministic(random, a=4, b=1):
    chances = random.beta(a, b, 200)
    return chances, random.random(200) < chances


def turns_flaky_and_worse(random):
    chances = random.beta(4, 1, 200)
    return random.random(200) < chances, chances * 0.9


@pytest.mark.parametrize(
    ("world", "how"),
    [
        (turns_deterministic, {"live": 15}),
        (turns_deterministic, {"stored": 8, "slices": 5}),
        (lambda random: turns_deterministic(random, 20, 80), {"repeats": 5, "slices": 10}),
    ],
)
def test_equal_pass_rates_do_not_block_however_the_flakiness_differs(world, how):
    assert verdicts(world, 300, **how)["fail"] <= stats.binom.ppf(0.99, 300, 0.028)


def test_rechecks_lose_no_power_when_the_candidate_turns_flaky():
    plain, rechecked = (verdicts(turns_flaky_and_worse, 200, live=n)["fail"] for n in (0, 15))
    assert rechecked > plain - 20 > 60


def test_further_rounds_find_a_few_broken_items_among_flaky_ones():
    plain, three, more = (verdicts(coin_flips(150, 0.12, 0.05), 300, live=n) for n in (0, 3, 15))
    assert plain["fail"] < 135 < three["fail"] < 216 < more["fail"]


def test_a_drop_in_one_slice_of_ten_blocks():
    assert verdicts(coin_flips(500, 0.24, 0.2, 0.1), 100, stored=8, slices=10)["fail"] >= 75


def test_unchanged_flaky_slices_seldom_warn():
    assert verdicts(coin_flips(150, 0.6, 0), 400, slices=10)["warn"] < 0.15 * 400


def test_items_that_turn_flaky_are_not_cancelled_by_items_that_are_fixed():
    old = {id: int(id < 185) for id in range(200)}
    new = {id: int(id >= 40) for id in old}
    further = {id: [(1, 1)] * 3 for id in range(40)} | {id: [(0, 1)] * 3 for id in range(185, 200)}
    result = gate(compare(old, new, rechecks=further))
    assert result.status == "fail" and "fell by 12.5 points" in result.reasons[0]


def test_a_lucky_first_try_of_the_baseline_does_not_keep_blocking():
    random = np.random.default_rng(0)
    run = runner(random, np.full((2, 60), 0.7))
    lucky = run(Request(0, np.arange(60), range(8)))["m"]
    lucky[:, 0] = lucky[:, 1:].max(axis=1) * (random.random(60) < 0.85)
    one, eight = (
        sum(checked(run, 60, baseline={"m": tries}).status == "fail" for _ in range(100))
        for tries in (lucky[:, :1], lucky)
    )
    assert eight < 10 < one


@pytest.mark.parametrize(("broken", "flips"), [(0, 0), (60, 20), (5, 0)])
def test_a_settled_check_stops_after_the_first_rechecks(broken, flips):
    rows, requests = np.arange(100), []
    before = np.where(rows >= 100 - flips, 0.5, 1)
    run = runner(np.random.default_rng(0), [before, before * (rows >= broken)], requests)
    result = checked(run, 100, live=15)
    assert result.status == {0: "pass", 60: "fail", 5: "warn"}[broken]
    assert [request.tries for request in requests[2:]] == [range(1, 4)] * 2 * bool(broken)


def test_a_candidate_that_shares_the_baselines_cached_tries_needs_no_recheck():
    tries = (np.random.default_rng(0).random((100, 8)) < 0.5).astype(float)
    requests = []

    def cached(request):
        requests.append(request)
        return {"m": tries[np.ix_(request.rows, request.tries)]}

    assert checked(cached, 100, baseline={"m": tries}).comparison.difference.value == 0
    assert len(requests) == 1
