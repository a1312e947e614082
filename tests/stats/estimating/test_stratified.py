import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import sem

from judgekit_stats.estimating.stratified import (
    IDENTICAL,
    StratifiedSample,
    labelling_order,
    pairs_needed,
)


def sample_of(strata, changes, size, generator):
    drawn = labelling_order(strata, generator.random(len(strata)))[:size]
    return StratifiedSample(strata, drawn, changes[drawn])


def population(generator, n=600):
    """Most losses are among the pairs that the judge passed twice, which are drawn least."""
    strata = generator.choice([0, 3, 12, 15, IDENTICAL], n, p=[0.1, 0.05, 0.05, 0.5, 0.3])
    changes = generator.choice([-1.0, 0, 1], n, p=[0.2, 0.75, 0.05]) * (strata != IDENTICAL)
    return strata, changes


def test_it_is_the_textbook_stratified_mean_with_pseudo_errors():
    generator = np.random.default_rng(0)
    strata, changes = population(generator)
    sample = sample_of(strata, changes, 120, generator)
    mean, variance, costs = 0, 0, []
    for stratum in (0, 3, 12, 15):
        seen, size = sample.differences[strata[sample.drawn] == stratum], np.sum(strata == stratum)
        mean += size / 600 * seen.mean()
        factor = (size / 600) ** 2 * (1 - len(seen) / size)
        variance += factor * sem(seen) ** 2
        costs += [factor / len(seen) ** 2] * len(seen)
    variance += 1.5 * np.average(costs, weights=costs)
    found = sample.difference(np.arange(600))
    assert (found.value, found.error) == pytest.approx((mean, variance**0.5))


@pytest.mark.parametrize(("size", "rows"), [(25, 600), (150, 600), (150, 100)])
def test_it_is_unbiased_and_covers_the_whole_set_or_a_slice(size, rows):
    generator = np.random.default_rng(size)
    strata, changes = population(generator)
    samples = (sample_of(strata, changes, size, generator) for _ in range(600))
    found, truth = [s.difference(np.arange(rows)) for s in samples], changes[:rows].mean()
    values = [f.value for f in found]
    assert abs(np.mean(values) - truth) < 3 * sem(values)
    assert np.mean([f.bounds()[0] <= truth <= f.bounds()[1] for f in found]) >= 0.93


def test_the_planned_size_gives_the_planned_width():
    generator = np.random.default_rng(1)
    strata, changes = population(generator)
    pilot = sample_of(strata, changes, 200, generator)
    size = pairs_needed(strata, labelling_order(strata, np.arange(600.0)), 0.03, pilot.variances)
    low, high = sample_of(strata, changes, size, generator).difference(np.arange(600)).bounds()
    assert (high - low) / 2 == pytest.approx(0.03, abs=0.004)


def test_copies_in_a_cluster_are_no_more_evidence():
    strata, changes = np.full(200, 6), np.repeat([-1.0, 1, -1, 0], 50)
    sample, rows = sample_of(strata, changes, 200, np.random.default_rng(0)), np.arange(200)
    assert sample.difference(rows, rows // 50).test_error > 5 * sample.difference(rows).test_error


PAIRS = st.tuples(st.integers(0, IDENTICAL), st.integers(-1, 1), st.booleans())


@given(st.lists(PAIRS, min_size=1, max_size=60))
def test_with_every_pair_drawn_the_bounds_hold_whatever_was_skipped(pairs):
    strata, changes, skipped = map(np.array, zip(*pairs, strict=True))
    changes, generator = changes * (strata != IDENTICAL), np.random.default_rng(0)
    sample = sample_of(strata, np.where(skipped, np.nan, changes), len(strata), generator)
    assert sorted(sample.drawn) == np.flatnonzero(strata != IDENTICAL).tolist()
    low, high = sample.difference(np.arange(len(strata))).bounds()
    assert low - 1e-9 <= changes.mean() <= high + 1e-9
    assert high - low == pytest.approx(2 * skipped[sample.drawn].sum() / len(strata))
