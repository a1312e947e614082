import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.proportion import proportion_confint

from judgekit_core import InputError
from judgekit_core.conformance import check_stats_backend
from judgekit_stats import exact
from judgekit_stats.backends.bayesian import Bayesian
from judgekit_stats.backends.bootstrap import Bootstrap
from judgekit_stats.backends.default import Default

BACKENDS = [Default(), Bootstrap(resamples=200), Bayesian(draws=200)]
every_backend = pytest.mark.parametrize("backend", BACKENDS, ids=lambda b: type(b).__name__)


def raters(both_pass, only_first, only_second, both_fail):
    cells = [(1, 1), (1, 0), (0, 1), (0, 0)]
    return np.repeat(cells, [both_pass, only_first, only_second, both_fail], axis=0).T


@pytest.mark.parametrize("name", ["default", "bootstrap", "bayesian"])
def test_conformance(registry, name):
    check_stats_backend(registry.stats_backend(name))


def test_wilson_for_70_of_100():
    found = Default().rate([1] * 70 + [0] * 30)
    assert (round(found.low, 3), round(found.high, 3)) == (0.604, 0.781)
    assert (found.low, found.high) == pytest.approx(proportion_confint(70, 100, method="wilson"))


@every_backend
@pytest.mark.parametrize(
    ("table", "kappa"), [((4, 2, 1, 3), 0.4), ((95, 0, 5, 0), 0), ((62, 12, 8, 18), 0.505)]
)
def test_worked_kappas(backend, table, kappa):
    assert round(backend.kappa(*raters(*table)).value, 3) == kappa


def test_kappa_matches_references_at_large_sizes():
    reference = cohens_kappa([[6200, 1200], [800, 1800]])
    found = Default().kappa(*raters(6200, 1200, 800, 1800))
    assert (found.low, found.high) == pytest.approx(
        (reference.kappa_low, reference.kappa_upp), 1e-3
    )
    first, second, weights = np.random.default_rng(0).integers(1, 5, (3, 200))
    weighted = Default().kappa(first, second, weights=weights).value
    assert weighted == pytest.approx(cohen_kappa_score(first, second, sample_weight=weights))


def test_other_intervals_match_scipy():
    scores = np.random.default_rng(0).normal(50, 10, 400)
    reference = tuple(stats.ttest_1samp(scores, 0).confidence_interval())
    for backend in (Default(), Bootstrap(resamples=2000), Bayesian(draws=2000)):
        found = backend.rate(scores)
        assert (found.low, found.high) == pytest.approx(reference, abs=0.1)
    jeffreys = Bayesian().rate([1] * 7 + [0] * 3)
    assert (jeffreys.low, jeffreys.high) == pytest.approx(stats.beta(7.5, 3.5).interval(0.95))


@given(st.integers(0, 300), st.integers(0, 300), st.floats(0.01, 0.99))
def test_exact_tails_match_scipy(k, more, p):
    n = k + more
    assert exact.binomial_tail(k, n, p) == pytest.approx(stats.binom.sf(k - 1, n, p))
    assert exact.sign_test(k, more) == pytest.approx(stats.binomtest(k, n).pvalue if n else 1)
    assert exact.t_value(0.95, k + 1) == pytest.approx(stats.t.ppf(0.975, k + 1))


def passes(random, n, rate):
    return [random.random(n) < rate], rate


def moved(random, n, rate):
    before = random.random(n) < 0.8
    after = np.where(random.random(n) < 0.3, random.random(n) < rate, before)
    return [before, after], 0.3 * (rate - 0.8)


def agreed(random, n, kappa):
    first = random.random(n) < 0.7
    return [first, np.where(random.random(n) < kappa, first, random.random(n) < 0.7)], kappa


def fractions(random, n, mean):
    return [random.beta(4 * mean, 4 * (1 - mean), n)], mean


@pytest.mark.parametrize(("n", "size"), [(10, 1), (25, 1), (60, 1), (20, 4)])
@pytest.mark.parametrize(
    ("name", "draw"),
    [("rate", passes), ("difference", moved), ("kappa", agreed), ("rate", fractions)],
)
def test_the_default_covers(name, draw, n, size):
    """Above a `size` of 1, each unit is a cluster of that many copies of one item."""
    random, hits = np.random.default_rng(n), []
    clusters = np.repeat(np.arange(n), size) if size > 1 else None
    for setting in np.linspace(0.1, 0.9, 500):
        columns, truth = draw(random, n, setting)
        found = getattr(Default(), name)(*np.repeat(columns, size, axis=1) * 1.0, clusters)
        hits += [found.low <= truth <= found.high] if found.low is not None else []
    assert np.mean(hits) >= 0.93


@every_backend
@given(st.lists(st.tuples(*[st.sampled_from([0, 0.25, 1, 1, 7])] * 2), min_size=2, max_size=20))
def test_an_interval_holds_its_value_and_has_width_in_any_order(backend, pairs):
    for name, count in (("rate", 1), ("difference", 2), ("kappa", 2)):
        found, turned = (
            getattr(backend, name)(*list(zip(*rows, strict=True))[:count])
            for rows in (pairs, pairs[::-1])
        )
        if found.value is not None:
            assert found.low <= found.value <= found.high and found.low < found.high
            assert (turned.low, turned.high) == pytest.approx((found.low, found.high))


@every_backend
def test_what_cannot_be_estimated_says_so(backend):
    assert backend.rate([]).percent() == "not estimable"
    assert backend.kappa([1] * 9, [1] * 9).plain() == "not estimable"
    assert "not estimable" in backend.rate([1, 0, 1], ["one"] * 3).percent()


@every_backend
def test_bad_input_is_refused(backend):
    for scores in ([1, None], [1, float("nan")], ["pass"]):
        with pytest.raises(InputError, match="finite number"):
            backend.rate(scores)
    with pytest.raises(InputError, match="one value for each item"):
        backend.difference([1, 0], [1])


def test_the_seed_decides_the_resamples():
    scores = np.random.default_rng(0).random(50)
    found = [Bootstrap(resamples=200, seed=seed).rate(scores) for seed in (1, 1, 2)]
    assert found[0] == found[1] != found[2]


@pytest.mark.parametrize("backend", [Bootstrap(resamples=4000), Bayesian(draws=4000)])
def test_memory_is_not_items_times_resamples(backend):
    scores = np.random.default_rng(0).random(2000)
    tracemalloc.start()
    backend.rate(scores)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2000 * 4000 * 8 / 3


def test_the_default_imports_no_numpy_for_passes_and_fails():
    code = (
        "import sys; from judgekit_core import Registry; b = Registry.discover().stats_backend();"
        "b.rate([0, 1]); b.difference([0, 1], [1, 1]); b.kappa([0, 1], [1, 1]);"
        "import judgekit_stats.labels, judgekit_stats.raters.pairs; print('numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
