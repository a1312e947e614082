"""How many items, or labels, a question needs."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from judgekit_core import InputError
from judgekit_stats.backends import cohen
from judgekit_stats.backends.samples import Ratings
from judgekit_stats.exact import check_share, wilson_bounds, z_value

MOST_ITEMS = 10**8
MOST_LABELS = 100_000
CARD_DRAWS = 2_000
_CELLS = (0, 0), (0, 1), (1, 0), (1, 1)  # people, then the judge; 1 is a pass


def items_for_half_width(half_width: float, rate: float = 0.5, level: float = 0.95) -> int:
    """Items for an interval of `half_width` on each side of a pass rate near `rate`."""
    check_share("half_width", half_width)
    check_share("rate", rate)
    z = z_value(level)

    def enough(n: int) -> bool:
        # Near 0 and 1 the textbook formula promises more than Wilson's interval delivers.
        low, high = wilson_bounds(rate, n, z)
        return max(z * math.sqrt(rate * (1 - rate) / n), (high - low) / 2) <= half_width

    return _fewest_items(enough)


def items_for_difference(
    difference: float,
    disagreement: float,
    *,
    rate: float = 0.5,
    catch_rate: float = 1.0,
    false_alarm_rate: float = 0.0,
    power: float = 0.8,
    level: float = 0.95,
) -> int:
    """Items at which the exact two-sided sign test finds `difference` with a chance of `power`.

    `disagreement` is the share of items that exactly one of the two systems passes. The catch and
    false alarm rates are the judge's, and with them `rate`, the mean pass rate, matters too.
    """
    check_share("power", power)
    shares = judged_changes(difference, disagreement, rate, catch_rate, false_alarm_rate)
    return _fewest_items(lambda n: sign_test_power(n, *shares, level) >= power)


def judged_changes(
    difference: float, disagreement: float, rate: float, catch_rate: float, false_alarm_rate: float
) -> tuple[float, float]:
    """The shares of items whose verdict changes each way, if its errors are independent."""
    check_share("difference", difference := abs(difference))
    check_share("rate", rate)
    _check_judge(catch_rate, false_alarm_rate)
    if not difference <= disagreement <= 1:
        raise InputError(
            f"disagreement must be from {difference:g} to 1, not {disagreement:g}: two systems "
            "disagree on at least as many items as their pass rates differ by."
        )
    both_pass = min(max(rate - disagreement / 2, 0), 1 - disagreement)
    both_fail = 1 - disagreement - both_pass
    kept, missed = 1 - false_alarm_rate, 1 - catch_rate
    seen = disagreement * (kept * catch_rate + false_alarm_rate * missed)
    seen += 2 * (both_pass * kept * false_alarm_rate + both_fail * catch_rate * missed)
    net = difference * (catch_rate - false_alarm_rate)
    return (seen + net) / 2, max(seen - net, 0) / 2


def sign_test_power(items: int, better: float, worse: float, level: float = 0.95) -> float:
    """The chance that the exact two-sided sign test rejects, given the shares that change."""
    from scipy.special import betainc, gammaln, xlog1py, xlogy

    if not 1 <= items <= MOST_ITEMS:
        raise InputError(f"items must be from 1 to {MOST_ITEMS:,}, not {items:,}.")
    changed = min(better + worse, 1.0)
    mean, width = items * changed, 7 * math.sqrt(items * changed * (1 - changed)) + 7
    m = np.arange(max(1, int(mean - width)), min(items, int(mean + width)) + 1)
    ways = gammaln(items + 1) - gammaln(m + 1) - gammaln(items - m + 1)
    chance = np.exp(ways + xlogy(m, changed) + xlog1py(items - m, -changed))
    # The test rejects when the rarer sign has under `limit` items. Start above it and step down.
    limit = np.maximum(np.floor((m - z_value(level) * np.sqrt(m)) / 2), 0).astype(int) + 2
    limit = np.minimum(limit, (m + 1) // 2)
    while (over := (limit > 0) & (2 * betainc(m - limit + 1, limit, 0.5) >= 1 - level)).any():
        limit -= over
    rejects = sum(betainc(m - limit + 1, limit, share / changed) for share in (better, worse))
    return float(chance @ np.where(limit > 0, rejects, 0))


@attrs.frozen
class CardBar:
    """The part of a card's bar that depends on the number of labels."""

    kappa: float = 0.6
    kappa_low: float = 0.4
    catch_rate: float = 0.8
    failures: int = 10


@attrs.frozen
class AssumedJudge:
    """A judge's true error rates, on items that people pass at `rate`."""

    rate: float
    catch_rate: float
    false_alarm_rate: float

    @classmethod
    def of(
        cls,
        kappa: float | None,
        rate: float,
        catch_rate: float | None,
        false_alarm_rate: float | None,
    ) -> "AssumedJudge":
        """The judge with this `kappa`, or else with these two error rates."""
        check_share("rate", rate)
        if kappa is not None and catch_rate is None and false_alarm_rate is None:
            check_share("kappa", kappa)
            return cls(rate, 1 - rate * (1 - kappa), (1 - rate) * (1 - kappa))
        if kappa is not None or catch_rate is None or false_alarm_rate is None:
            raise InputError("give the judge's kappa, or else its catch rate and false alarm rate.")
        _check_judge(catch_rate, false_alarm_rate)
        return cls(rate, catch_rate, false_alarm_rate)

    @property
    def shares(self) -> tuple[float, float, float, float]:
        """The shares of failures caught and missed, and of passes failed and passed."""
        caught, alarms = (1 - self.rate) * self.catch_rate, self.rate * self.false_alarm_rate
        return caught, max(1 - self.rate - caught, 0), alarms, self.rate - alarms

    @property
    def kappa(self) -> float:
        """The judge's true kappa."""
        return cohen.linearise(dict(zip(_CELLS, self.shares, strict=True)))[0]

    def meets(self, bar: CardBar) -> bool:
        """Whether the judge's true figures reach the bar."""
        return self.kappa >= bar.kappa - 1e-9 and self.catch_rate >= bar.catch_rate - 1e-9


def labels_for_card(
    kappa: float | None = None,
    *,
    rate: float = 0.5,
    catch_rate: float | None = None,
    false_alarm_rate: float | None = None,
    power: float = 0.8,
    bar: CardBar | None = None,
) -> int:
    """The number of random labels that settles a card with a chance of `power`, ignoring slices.

    A good judge's card is settled when it is usable, and a bad one's when an interval lies wholly
    under the bar. A judge given by `kappa` alone passes as many items as people do.
    """
    check_share("power", power)
    judge, bar = AssumedJudge.of(kappa, rate, catch_rate, false_alarm_rate), bar or CardBar()
    steps = int(math.log(MOST_LABELS / 10, 1.05))
    sizes = sorted({5 * round(2 * 1.05**step) for step in range(steps)} | {MOST_LABELS})
    found = bisect_left(sizes, True, key=lambda n: chance_settled(n, judge, bar) >= power)
    if found == len(sizes):
        raise InputError(
            f"{MOST_LABELS:,} labels would not settle it. The judge has kappa {judge.kappa:.2f} "
            f"and catch rate {judge.catch_rate:.0%}, against a bar of {bar.kappa:g} and "
            f"{bar.catch_rate:.0%}: it is on the bar, or failures are too rare. Improve the judge."
        )
    return sizes[found]


def chance_settled(labels: int, judge: AssumedJudge, bar: CardBar) -> float:
    """The share of seeded samples in which the card is settled."""
    draws = np.random.default_rng(0).multinomial(labels, judge.shares, CARD_DRAWS)
    tables, good = Counter(map(tuple, draws.tolist())), judge.meets(bar)
    return sum(n for table, n in tables.items() if _settled(table, good, bar)) / CARD_DRAWS


def _settled(counts: Sequence[int], good: bool, bar: CardBar) -> bool:
    failures = counts[0] + counts[1]
    if not 0 < failures < sum(counts):
        return False
    kappa = cohen.interval(Ratings.of_table(dict(zip(_CELLS, counts, strict=True)), 2), 0.95)
    assert kappa.value is not None and kappa.low is not None and kappa.high is not None
    caught = counts[0] / failures
    if good:
        high_enough = kappa.value >= bar.kappa and kappa.low >= bar.kappa_low
        return high_enough and caught >= bar.catch_rate and failures >= bar.failures
    _, most_caught = wilson_bounds(caught, failures, z_value(0.95))
    return kappa.high < bar.kappa or most_caught < bar.catch_rate


def _check_judge(catch_rate: float, false_alarm_rate: float) -> None:
    if not 0 <= false_alarm_rate < catch_rate <= 1:
        raise InputError(
            f"the catch rate ({catch_rate:g}) must be above the false alarm rate "
            f"({false_alarm_rate:g}), and both from 0 to 1. Write 90% as 0.9."
        )


def _fewest_items(enough: Callable[[int], bool]) -> int:
    most = 1
    while not enough(most):
        if most == MOST_ITEMS:
            raise InputError(f"that takes over {MOST_ITEMS:,} items. Ask for less precision.")
        most = min(2 * most, MOST_ITEMS)
    return bisect_left(range(most), True, lo=most // 2 or 1, key=enough)
