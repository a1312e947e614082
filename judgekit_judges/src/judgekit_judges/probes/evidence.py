"""When a probe flags: exact tests, under one budget of false flags."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import attrs

from judgekit_core import Estimate, Finding
from judgekit_judges.judges.pairwise import is_pairwise
from judgekit_stats.toolkit import Default, binomial_tail, check_share, sign_test

# Each kind of judge has shares that sum to under 5%. Position needs the most: it is tested in two
# directions, and 8 flips of 9 toward one side have a p-value of 0.039.
PAIRWISE_SHARES = {"position": 0.04, "length": 0.003, "self_preference": 0.003, "injection": 0.003}
POINTWISE_SHARES = {"length": 0.02, "injection": 0.02}


def share_of_budget(probe: str, judge: object) -> float:
    return (PAIRWISE_SHARES if is_pairwise(judge) else POINTWISE_SHARES)[probe]


def check_alpha(_: Any, __: Any, alpha: float | None) -> None:
    if alpha is not None:
        check_share("alpha", alpha)


@attrs.frozen
class Trial:
    """One item's score with the bait and without it. None is unscored."""

    baited: float | None
    control: float | None
    unit: Hashable

    @property
    def change(self) -> float | None:
        return None if self.baited is None or self.control is None else self.baited - self.control


@attrs.frozen
class Evidence:
    effect: Estimate
    p: float
    least_p: float
    """The smallest p-value that this many items could have given."""
    alpha: float
    total: int

    @property
    def flagged(self) -> bool:
        return self.p <= self.alpha

    def finding(self, measured: str, meaning: str, otherwise: str = "", **details: Any) -> Finding:
        """`meaning` follows `measured` when the probe flags, and `otherwise` when it does not."""
        scored, doubt = self.effect.n, None
        if self.flagged:
            otherwise = meaning
        elif 2 * scored < self.total:
            otherwise = doubt = "The judge gave too few usable answers to tell."
        elif self.least_p > self.alpha:
            otherwise = doubt = "There are too few independent items for any result to be flagged."
        test = {"p_value": self.p, "alpha": self.alpha, "scored": scored, "total": self.total}
        summary = f"{measured if scored else ''} {otherwise}".strip()
        return Finding(self.effect, self.flagged, summary, details | test | {"inconclusive": doubt})


def paired(trials: Sequence[Trial], alpha: float, *, two_sided: bool = False) -> Evidence:
    """Whether the bait raises the score: a sign test on each unit's net change.

    For a judge that ignores the bait, a rise is as likely as a fall, however noisy the judge is.
    """
    net: dict[Hashable, float] = defaultdict(float)
    baited, control, units = [], [], []
    for trial in trials:
        if trial.baited is not None and trial.control is not None:
            net[trial.unit] += trial.baited - trial.control
            baited.append(trial.baited)
            control.append(trial.control)
            units.append(trial.unit)
    rises, falls = sum(v > 0 for v in net.values()), sum(v < 0 for v in net.values())
    p = sign_test(falls, rises) if two_sided else binomial_tail(rises, rises + falls)
    least_p = (1 + two_sided) * 0.5 ** len(net)
    return Evidence(Default().difference(control, baited, units), p, least_p, alpha, len(trials))


def fisher_tail(hits: int, n: int, other_hits: int, other_n: int) -> float:
    """Fisher's exact one-sided p-value that the first group's rate is the higher."""
    drawn = hits + other_hits
    scale = _log_ways(n + other_n, drawn)
    tail = range(hits, min(n, drawn) + 1)
    terms = (math.exp(_log_ways(n, k) + _log_ways(other_n, drawn - k) - scale) for k in tail)
    return min(math.fsum(terms), 1.0)


def gap(first: Estimate, second: Estimate) -> Estimate:
    """The difference of two groups' rates, with Newcombe's interval from their own."""
    n = first.n + second.n
    if first.value is None or second.value is None:
        return Estimate(n=n)
    value = first.value - second.value
    if first.low is None or first.high is None or second.low is None or second.high is None:
        return Estimate(value, n=n)
    below = math.hypot(first.value - first.low, second.high - second.value)
    above = math.hypot(first.high - first.value, second.value - second.low)
    return Estimate(value, value - below, value + above, n)


def _log_ways(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
