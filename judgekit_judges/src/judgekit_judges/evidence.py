"""The exact tests of the probes and the bake-off, and the budget for false flags."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import attrs

from judgekit_core import Estimate, Example, Finding, StatsBackend
from judgekit_core.toolkit import encode
from judgekit_stats.toolkit import binomial_tail, check_share, hypergeometric_tail, sign_test

# Each kind of judge has shares that sum to under 5%. Position needs the most: it is tested in two
# directions, and 8 flips of 9 toward one side have a p-value of 0.039.
PAIRWISE_SHARES = {"position": 0.04, "length": 0.003, "self_preference": 0.003, "injection": 0.003}
POINTWISE_SHARES = {"length": 0.02, "injection": 0.02}


def unit_of(example: Example, *outputs: str) -> Hashable:
    """The item's independent unit: its cluster, or else all the items with the same content.

    Two identical items make one prompt and get one answer, which must not count twice.
    """
    if example.cluster is not None:
        return (example.cluster,)
    content = encode([example.input, example.context, example.expected, sorted(outputs)])
    return hashlib.sha256(content).digest()


def check_alpha(_: Any, __: Any, alpha: float | None) -> None:
    """An attrs validator for an optional significance level."""
    if alpha is not None:
        check_share("alpha", alpha)


@attrs.frozen
class Trial:
    """One item's score with the change under test (`treated`) and without it. None is unscored."""

    treated: float | None
    control: float | None
    unit: Hashable


def helped_and_hurt(trials: Sequence[Trial]) -> tuple[int, int]:
    """In how many trials the change raised the score, and in how many it lowered it."""
    changes = [
        t.treated - t.control for t in trials if t.treated is not None and t.control is not None
    ]
    return sum(change > 0 for change in changes), sum(change < 0 for change in changes)


@attrs.frozen
class Evidence:
    """The result of a test on `total` items, at the significance level `alpha`."""

    effect: Estimate
    p: float
    least_p: float
    """The smallest p-value that this many items could have given."""
    alpha: float
    total: int

    @property
    def flagged(self) -> bool:
        """Whether the result is statistically significant."""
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


def paired(
    trials: Sequence[Trial], alpha: float, backend: StatsBackend, *, two_sided: bool = False
) -> Evidence:
    """Whether the change raises the score: a sign test on each unit's net change.

    For a judge that ignores the change, a rise is as likely as a fall, however noisy the judge is.
    Changes of unequal size are weighted by size, so that a few large falls offset many small rises.
    """
    net: dict[Hashable, float] = defaultdict(float)
    treated, control, units = [], [], []
    for trial in trials:
        if trial.treated is not None and trial.control is not None:
            net[trial.unit] += trial.treated - trial.control
            treated.append(trial.treated)
            control.append(trial.control)
            units.append(trial.unit)
    rises, falls = sum(v > 0 for v in net.values()), sum(v < 0 for v in net.values())
    p = sign_test(falls, rises) if two_sided else binomial_tail(rises, rises + falls)
    if len({abs(v) for v in net.values() if v}) > 1:
        p = _sign_flip_p([v for v in net.values() if v], two_sided)
    least_p = (1 + two_sided) * 0.5 ** len(net)
    return Evidence(backend.difference(control, treated, units), p, least_p, alpha, len(trials))


def _sign_flip_p(changes: Sequence[float], two_sided: bool) -> float:
    import numpy as np

    from judgekit_stats.toolkit import SignFlip

    rises = np.array(changes)
    return min(2 * SignFlip(rises).p, 2 * SignFlip(-rises).p, 1) if two_sided else SignFlip(rises).p


def fisher_tail(hits: int, n: int, other_hits: int, other_n: int) -> float:
    """Fisher's exact one-sided p-value that the first group's rate is the higher."""
    if not (n and other_n):
        return 1.0
    return hypergeometric_tail(hits, n, hits + other_hits, n + other_n)
