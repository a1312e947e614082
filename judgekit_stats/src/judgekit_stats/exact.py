"""Small-sample formulas. They use the standard library alone, so a plain run imports no numpy."""

import math
from collections.abc import Iterable, Mapping
from statistics import NormalDist

from judgekit_core import Estimate, InputError


def check_overlap(name: str, given: Mapping[str, object], ids: Iterable[str]) -> None:
    """Slices or clusters that are keyed by something else would be ignored in silence."""
    if given and given.keys().isdisjoint(ids):
        raise InputError(f"{name} has none of the items' ids. Map each id to a name.")


def check_share(name: str, value: float) -> None:
    """Refuse a probability that is not strictly between 0 and 1."""
    if not 0 < value < 1:
        raise InputError(f"{name} must be above 0 and below 1, not {value}. Write 5% as 0.05.")


def z_value(level: float) -> float:
    """How many standard errors a two-sided interval at this level reaches on each side."""
    check_share("level", level)
    return NormalDist().inv_cdf((1 + level) / 2)


def t_value(level: float, freedom: float) -> float:
    """`z_value` for Student's t. The degrees of freedom are rounded down, to no less than 1."""
    z, df = z_value(level), max(1, math.floor(freedom + 1e-9))
    if df == 1:
        return math.tan(math.pi * level / 2)
    if df == 2:
        return level * math.sqrt(2 / (1 - level**2))
    # Fisher's series in 1/df: within 0.2% of the exact value at the 95% level.
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return math.fsum(term / df**power for power, term in enumerate(terms))


def wilson_bounds(rate: float, n: float, z: float) -> tuple[float, float]:
    """The ends of Wilson's score interval. `n` may be an effective sample size."""
    centre = (rate * n + z * z / 2) / (n + z * z)
    reach = z * math.sqrt(n * rate * (1 - rate) + z * z / 4) / (n + z * z)
    return (centre - reach if rate > 0 else 0.0), (centre + reach if rate < 1 else 1.0)


def wilson(passed: int, n: int, level: float = 0.95) -> Estimate:
    """A pass rate with Wilson's score interval."""
    if not 0 <= passed <= n:
        raise InputError(f"{passed} of {n} is not a possible count.")
    if n == 0:
        return Estimate()
    return Estimate(passed / n, *wilson_bounds(passed / n, n, z_value(level)), n)


def binomial_tail(k: int, n: int, p: float = 0.5) -> float:
    """P(X >= k) for X ~ Binomial(n, p)."""
    if k <= 0:
        return 1.0
    if k > n or p <= 0:
        return 0.0
    if p >= 1:
        return 1.0
    if k > n * p:
        return _falling_tail(k, n, math.log(p), math.log1p(-p))
    return 1 - _falling_tail(n - k + 1, n, math.log1p(-p), math.log(p))


def _falling_tail(k: int, n: int, log_p: float, log_q: float) -> float:
    """Sums away from the mean, where the terms shrink, so it takes about sqrt(n) steps."""
    term = math.exp(_log_ways(n, k) + k * log_p + (n - k) * log_q)
    total, odds = 0.0, math.exp(log_p - log_q)
    while total + term > total:
        total += term
        term *= (n - k) / (k + 1) * odds
        k += 1
    return min(total, 1.0)


def sign_test(worse: int, better: int) -> float:
    """The exact two-sided p-value that an item is as likely to get worse as to get better."""
    if abs(worse - better) <= 1:
        return 1.0
    return 2 * binomial_tail(max(worse, better), worse + better)


def hypergeometric_tail(k: int, drawn: int, marked: int, total: int) -> float:
    """The chance of `k` or more marked items, among `drawn` of `total` without replacement."""
    if k <= max(0, drawn + marked - total):
        return 1.0
    draws = _log_ways(total, drawn)
    terms = (
        math.exp(_log_ways(marked, hits) + _log_ways(total - marked, drawn - hits) - draws)
        for hits in range(k, min(drawn, marked) + 1)
    )
    return min(math.fsum(terms), 1.0)


def _log_ways(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
