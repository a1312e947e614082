"""Finds a slide, a gradual decline in a metric's history, by the Mann-Kendall trend test.

The test uses only the order of the runs' scores. It assumes that, when nothing changes, they are
independent and in no particular order.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import combinations, groupby
from statistics import NormalDist, fmean
from typing import NamedTuple

FALSE_ALARMS = 0.01
"""The budget for one listing, shared among its metrics and windows."""
WINDOWS = (10, 20, 40)
"""How many of the latest distinct scores are tested."""


class Point(NamedTuple):
    """One run's score, negated if need be so that higher is better."""

    run: str
    score: float
    setup: Hashable = None
    """Scores are compared only with those of the same dataset and grader."""


class Slide(NamedTuple):
    """A downward trend."""

    since: str
    """The first run of the window in which it was found."""
    drop: float
    """How far the last fifth of the window's scores is below the first fifth."""
    p: float


def find_slide(points: Sequence[Point], margin: float, metrics: int = 1) -> Slide | None:
    """Return the largest significant slide of `margin` or more that ends at the last point.

    `metrics` is how many metrics are tested in all.
    """
    # Reruns that reuse outputs repeat a score, and would count its sampling error several times.
    distinct = [next(same) for _, same in groupby(points, lambda p: (p.score, p.setup))]
    sizes = {min(size, len(distinct)) for size in WINDOWS} - {0}
    found = [_trend(distinct[-size:]) for size in sorted(sizes)]
    slides = [s for s in found if s.p <= FALSE_ALARMS / len(sizes) / metrics and s.drop >= margin]
    return max(slides, key=lambda slide: slide.drop, default=None)


def _trend(points: Sequence[Point]) -> Slide:
    """The test within each setup, added up, so that editing the dataset does not hide a slide."""
    setups: dict[Hashable, list[float]] = defaultdict(list)
    for point in points:
        setups[point.setup].append(point.score)
    falls = variance = drop = 0.0
    for scores in setups.values():
        falls += sum((was > now) - (was < now) for was, now in combinations(scores, 2))
        variance += _variance(len(scores)) - sum(_variance(scores.count(s)) for s in set(scores))
        end = max(len(scores) // 5, 1)
        drop += fmean(scores[:end]) - fmean(scores[-end:])
    p = NormalDist().cdf(-(falls - 1) / math.sqrt(variance)) if variance else 1.0
    return Slide(points[0].run, drop, p)


def _variance(n: int) -> float:
    return n * (n - 1) * (2 * n + 5) / 18
