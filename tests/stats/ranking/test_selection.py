"""The set that is tied with the best, in full and with early stopping."""

import asyncio

import numpy as np
import pytest
from scipy.stats import binomtest

from judgekit_core import Scale
from judgekit_stats.ranking.lineup import Column
from judgekit_stats.ranking.selection import ERROR, beaten, looks, race

PASSES, QUANTITY = Scale("pass_fail"), Scale("quantity")


def column(scores, scale=PASSES, lower=False):
    tries = {str(row): np.array(one, dtype=float)[:, None] for row, one in enumerate(scores)}
    return Column("score", tries, scale, lower)


def stopped(scores):
    """The dropped variants, and the share of the calls made."""
    ran = {}

    async def score(names, units):
        ran.update(dict.fromkeys(names, units))
        tries = column(scores[:, :units]).tries
        return Column("score", {name: tries[name] for name in names}, PASSES), None

    out = asyncio.run(race(list(column(scores).tries), looks(scores.shape[1]), score))
    return out, sum(ran.values()) / scores.size


@pytest.mark.parametrize("variants", [2, 3, 8])
def test_pass_fail_scores_get_the_exact_sign_test_shared_among_the_rivals(variants):
    for wins in range(3, 25):
        ahead, behind = [1] * wins + [0] * 2, [0] * wins + [1] * 2
        p = binomtest(wins, wins + 2, alternative="greater").pvalue
        out = beaten(column([behind] + [ahead] * (variants - 1)), None)
        assert out == ({"0": "1"} if p <= ERROR / (variants - 1) else {})


def test_a_cluster_counts_once():
    scores = column([[1] * 40, [0] * 20 + [1] * 20])
    assert beaten(scores, None) == {"1": "0"}
    assert beaten(scores, np.arange(40) // 10) == {}


def test_missing_scores_count_for_the_variant_that_might_be_dropped():
    best, other = np.ones(100), np.r_[np.zeros(8), np.ones(92)]
    assert beaten(column([best, other]), None) == {"1": "0"}
    best[-5:] = np.nan
    assert beaten(column([best, other]), None) == {}


def test_timings_within_jitter_are_tied():
    times = np.linspace(1, 2, 200)
    scores = column([times * 1.1, times, times * 1.5], Scale("quantity", "s"), lower=True)
    assert beaten(scores, None) == {"2": "1"}


def test_a_long_tail_that_the_sample_misses_rarely_drops_the_best():
    rng, spread = np.random.default_rng(0), np.array([[0.2], [1], [1], [1]])
    samples = rng.lognormal(-(spread**2) / 2, spread, (400, 4, 100))  # equal means
    assert sum("0" in beaten(column(one, QUANTITY, True), None) for one in samples) <= 20


def test_stopping_early_keeps_the_best_among_equals():
    rng = np.random.default_rng(0)
    assert sum("0" in stopped(rng.random((3, 150)) < 0.8)[0] for _ in range(300)) <= 15


def test_stopping_early_halves_the_calls_for_eight_variants():
    rng, rates = np.random.default_rng(0), 0.9 - 0.04 * np.arange(8)[:, None]
    found = [stopped(rng.random((8, 1000)) < rates) for _ in range(10)]
    assert all("0" not in out and "7" in out for out, _ in found)
    assert np.mean([calls for _, calls in found]) < 0.5
