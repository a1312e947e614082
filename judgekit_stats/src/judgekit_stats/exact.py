"""Small-sample formulas. None imports numpy, and the few that need scipy import it when called."""

import math
from collections.abc import Iterable, Mapping
from statistics import NormalDist

from judgekit_core import Estimate, InputError


def check_overlap(name: str, given: Mapping[str, object], ids: Iterable[str]) -> None:
    """Raise InputError if a mapping has none of the ids, and so would be silently ignored."""
    if given and given.keys().isdisjoint(ids):
        raise InputError(f"{name} has none of the items' ids. Map each id to a name.")


def check_share(name: str, value: float) -> None:
    """Raise InputError for a probability that is not strictly between 0 and 1."""
    if not 0 < value < 1:
        raise InputError(f"{name} must be above 0 and below 1, not {value}. Write 5% as 0.05.")


def z_value(level: float) -> float:
    """Return the half-width of a two-sided normal interval at `level`, in standard errors."""
    check_share("level", level)
    return NormalDist().inv_cdf((1 + level) / 2)


def critical_z(error: float) -> float:
    """Return the z score that a one-sided test with this error rate must exceed."""
    return NormalDist().inv_cdf(1 - error)


def t_value(level: float, freedom: float) -> float:
    """Return `z_value` for Student's t. The degrees of freedom are rounded down, to at least 1."""
    from scipy.special import stdtrit

    check_share("level", level)
    return float(stdtrit(max(1, math.floor(freedom + 1e-9)), (1 + level) / 2))


def wilson_bounds(rate: float, n: float, z: float) -> tuple[float, float]:
    """Return the ends of Wilson's score interval. `n` may be an effective sample size."""
    centre = (rate * n + z * z / 2) / (n + z * z)
    reach = z * math.sqrt(n * rate * (1 - rate) + z * z / 4) / (n + z * z)
    return (centre - reach if rate > 0 else 0.0), (centre + reach if rate < 1 else 1.0)


def wilson(passed: int, n: int, level: float = 0.95) -> Estimate:
    """Return a pass rate with Wilson's score interval."""
    if not 0 <= passed <= n:
        raise InputError(f"{passed} of {n} is not a possible count.")
    if n == 0:
        return Estimate()
    return Estimate(passed / n, *wilson_bounds(passed / n, n, z_value(level)), n)


def binomial_tail(k: int, n: int, p: float = 0.5) -> float:
    """Return P(X >= k) for X ~ Binomial(n, p)."""
    if k <= 0:
        return 1.0
    if k > n or p <= 0:
        return 0.0
    if p >= 1:
        return 1.0
    if k > n * p:
        return _falling_tail(k, n, math.log(p), math.log1p(-p))
    return 1 - _falling_tail(n - k + 1, n, math.log1p(-p), math.log(p))


def hypergeometric_tail(hits: int, drawn: int, marked: int, total: int) -> float:
    """Return the chance of `hits` marked items or more, among `drawn` of `total`."""
    from scipy.stats import hypergeom

    return float(hypergeom.sf(hits - 1, total, marked, drawn))


def _falling_tail(k: int, n: int, log_p: float, log_q: float) -> float:
    """Sums away from the mean, where the terms shrink, so it takes about sqrt(n) steps."""
    ways = math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
    term = math.exp(ways + k * log_p + (n - k) * log_q)
    total, odds = 0.0, math.exp(log_p - log_q)
    while total + term > total:
        total += term
        term *= (n - k) / (k + 1) * odds
        k += 1
    return min(total, 1.0)


def sign_test(worse: int, better: int) -> float:
    """Return the exact two-sided p-value for equal chances of getting worse and better."""
    if abs(worse - better) <= 1:
        return 1.0
    return 2 * binomial_tail(max(worse, better), worse + better)


def difference_of(first: Estimate, second: Estimate) -> Estimate:
    """Return `first` minus `second`, with Newcombe's interval from their own.

    It takes the two to be independent, and is conservative when they rise and fall together.
    """
    n = first.n + second.n
    if first.value is None or second.value is None:
        return Estimate(n=n)
    value = first.value - second.value
    if first.low is None or first.high is None or second.low is None or second.high is None:
        return Estimate(value, n=n)
    below = math.hypot(first.value - first.low, second.high - second.value)
    above = math.hypot(first.high - first.value, second.value - second.low)
    return Estimate(value, value - below, value + above, n)
