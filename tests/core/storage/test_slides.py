"""Finding a slow slide in a series of scores."""

import numpy as np
import pytest
from scipy.stats import kendalltau

from judgekit_core.storage.slides import Point, find_slide


def points(scores, setup=None):
    return [Point(str(n), float(score), setup) for n, score in enumerate(scores)]


def test_the_p_value_is_kendalls_with_a_continuity_correction():
    scores = np.linspace(0.9, 0.7, 10) + np.random.default_rng(0).normal(0, 0.03, 10)
    exact = kendalltau(range(10), scores, alternative="less").pvalue
    assert exact <= find_slide(points(scores), 0.03).p == pytest.approx(exact, abs=0.001)


def test_a_slide_must_be_large_and_must_not_have_been_fixed():
    falling = list(np.linspace(0.9, 0.85, 10))
    assert find_slide(points(falling), 0.03).since == "0"
    assert find_slide(points(falling), 0.06) is None
    assert find_slide(points(falling[::-1]), 0.03) is None
    assert find_slide(points([*falling, 0.9, 0.91]), 0.03) is None


def test_a_repeated_score_counts_once():
    assert find_slide(points([0.9] * 10 + [0.8] * 10), 0.03) is None


def test_harder_items_are_no_slide_and_hide_none():
    noise = np.random.default_rng(0).normal(0, 0.005, 10)
    assert find_slide(points(0.9 + noise, "easy") + points(0.6 + noise, "hard"), 0.03) is None
    fall = np.linspace(0, -0.02, 5)
    slide = find_slide(points(0.6 + fall, "hard") + points(0.9 + fall, "easy"), 0.03)
    assert slide.drop == pytest.approx(0.04)


def test_noise_alone_is_rarely_a_slide():
    histories = np.random.default_rng(0).binomial(50, 0.8, (1000, 30)) / 50
    assert sum(bool(find_slide(points(scores), 0.03)) for scores in histories) <= 10
