import random
from collections import Counter
from statistics import fmean, stdev

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgekit_judges.labelling.sampling import shuffled, stratified

STRATUM = st.tuples(st.sampled_from(["pass", "fail", "unscored"]), st.sampled_from([*"abcd", None]))


@given(st.lists(STRATUM, min_size=1, max_size=80), st.integers(3, 100), st.integers())
def test_weights_add_up_to_each_verdicts_size(cells, size, seed):
    strata = {str(n): cell for n, cell in enumerate(cells)}
    weights = stratified(strata, size, seed)
    assert len(weights) == min(size, len(strata))
    for verdict, count in Counter(verdict for verdict, _ in cells).items():
        total = sum(weight for id_, weight in weights.items() if strata[id_][0] == verdict)
        assert total == pytest.approx(count)
    backwards = stratified(dict(reversed(strata.items())), size, seed)
    assert list(backwards.items()) == list(weights.items())


def test_a_random_order_does_not_depend_on_the_size_or_the_files_order():
    ids = [str(n) for n in range(50)]
    assert shuffled(ids[::-1], 30, 0)[:10] == shuffled(ids, 10, 0) != shuffled(ids, 10, 1)


def test_rare_failures_and_small_slices_get_places():
    strata = {
        str(n): ("fail" if n % 33 == 0 else "pass", "rare" if n < 40 else "usual")
        for n in range(2000)
    }
    drawn = [strata[id_] for id_ in stratified(strata, 100, 0)]
    assert sum(verdict == "fail" for verdict, _ in drawn) >= 15  # 3 at random
    assert sum(name == "rare" for _, name in drawn) >= 15  # 2 at random


def test_the_weighted_rate_is_unbiased_wherever_the_rater_stops():
    rng = random.Random(0)
    truth = {str(n): rng.random() < (0.6 if n < 30 else 0.92) for n in range(300)}
    strata = {
        id_: ("pass" if passed == (rng.random() < 0.9) else "fail", "a" if int(id_) < 30 else "b")
        for id_, passed in truth.items()
    }
    samples = [list(stratified(strata, 80, seed).items()) for seed in range(300)]
    for stop in (30, 80):
        rates = [
            fmean([truth[id_] for id_, _ in sample[:stop]], [w for _, w in sample[:stop]])
            for sample in samples
        ]
        assert abs(fmean(rates) - fmean(truth.values())) < 3 * stdev(rates) / len(rates) ** 0.5
    unweighted = fmean(truth[id_] for sample in samples for id_, _ in sample)
    assert unweighted < fmean(truth.values()) - 0.05
