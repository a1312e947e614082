"""Tests that keep their error rate however often the data is analysed."""

import math

_TUNING = 10
"""The planned size as a multiple of the mixture's prior weight. It makes a 95% interval nearly as
narrow as it can be at that size."""
_SPLIT_WEIGHT = 100
"""The prior on a broken split counts as this many units at the planned one."""


def boundary(progress: float, alpha: float) -> float:
    """The half-width of an interval in standard errors, at this share of the planned size.

    This is Robbins' normal mixture: the chance that any of the intervals ever misses is `alpha`.
    """
    weight = _TUNING * progress
    return math.sqrt((1 + 1 / weight) * (math.log1p(weight) - 2 * math.log(alpha)))


def split_p_value(control: int, treatment: int, split: float) -> float:
    """An always-valid p-value that each unit went to the treatment with a chance of `split`.

    It inverts a beta-binomial likelihood ratio, so Ville's inequality holds for it exactly.
    """
    a, b = _SPLIT_WEIGHT * split, _SPLIT_WEIGHT * (1 - split)
    mixed = _log_beta(a + treatment, b + control) - _log_beta(a, b)
    planned = treatment * math.log(split) + control * math.log1p(-split)
    return math.exp(min(planned - mixed, 0))


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
