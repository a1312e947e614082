"""How many units an experiment needs, when a judge that errs does the scoring."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from statistics import NormalDist

import attrs
import msgspec

from judgekit_core import InputError, JudgeNotCalibrated
from judgekit_core.toolkit import PathLike, check_format, read_text
from judgekit_stats.exact import check_share
from judgekit_stats.experiments.contrast import FEWEST_UNITS, UNITS_FOR_TAILS
from judgekit_stats.power.formulas import MOST_ITEMS, AssumedJudge

_CARD_FORMAT = 2
_PASS_FAIL = ("pass_fail", "pointwise")  # the kind's name in formats 2 and 1
_TINY = 1e-300  # for the variance of a change from 0% to 100%


@attrs.frozen(kw_only=True)
class Assumptions:
    """The assumptions behind a plan's size."""

    effect: float
    """The minimum detectable effect, as people would score it."""
    rate: float | None = None
    """The control's pass rate, as people would score it."""
    sd: float | None = None
    """The standard deviation of a unit's mean score, as it is recorded."""
    correlation: float = 0.0
    """The correlation between the covariate and a unit's mean score."""
    catch_rate: float = 1.0
    false_alarm_rate: float = 0.0
    power: float = 0.8

    def __attrs_post_init__(self) -> None:
        check_share("power", self.power)
        AssumedJudge.of(None, 0.5 if self.rate is None else self.rate, *self.errors)
        if self.rate is None and self.sd is None:
            raise InputError(
                "give the control's pass rate as --rate, or a standard deviation as --sd."
            )
        for name, value in ("effect", self.effect), ("sd", self.sd):
            if value is not None and not 0 < value < math.inf:
                raise InputError(
                    f"{name} must be above 0, not {value:g}. For a fall, use --lower-is-better."
                )
        if not -1 < self.correlation < 1:
            raise InputError(f"correlation must be between -1 and 1, not {self.correlation:g}.")

    @property
    def errors(self) -> tuple[float, float]:
        """The judge's catch rate and false alarm rate."""
        return self.catch_rate, self.false_alarm_rate

    @property
    def seen(self) -> float:
        """The share of a real change that shows in the judge's pass rate."""
        return self.catch_rate - self.false_alarm_rate

    def size(self, split: float, z: float, lower: bool, margins: Sequence[float]) -> int:
        """The size at which intervals of `z` standard errors ship with the planned power.

        `margins` are the guardrails', in standard deviations. Only the last look is counted,
        so earlier ones can only add power.
        """
        control, treatment, pooled = self._variances(split, lower)
        actual, balance = control / (1 - split) + treatment / split, split * (1 - split)
        used = max(actual, pooled / balance)  # as the analysis does
        gain = self.effect * self.seen / math.sqrt(1 - self.correlation**2)
        normal = NormalDist().cdf

        def enough(units: int) -> bool:
            wins = normal(
                (gain * math.sqrt(units) - z * math.sqrt(used)) / math.sqrt(actual or _TINY)
            )
            clears = (normal(margin * math.sqrt(units * balance) - z) for margin in margins)
            return wins * math.prod(clears) >= self.power

        # Twice the minimum for a rate, because the arms fill at random.
        per_arm = UNITS_FOR_TAILS if self.rate is None else 2 * FEWEST_UNITS
        fewest = min(per_arm / min(split, 1 - split), MOST_ITEMS)
        units = bisect_left(range(MOST_ITEMS), True, math.ceil(fewest), key=enough)
        if units == MOST_ITEMS:
            raise InputError(
                f"that takes over {MOST_ITEMS:,} units. Plan for a larger effect, or wider margins."
            )
        return units

    def _variances(self, split: float, lower_is_better: bool) -> tuple[float, ...]:
        """The variance of a unit's score in the control, the treatment, and both together."""
        if self.sd is not None:
            return (self.sd * self.sd,) * 3
        assert self.rate is not None
        change = -self.effect if lower_is_better else self.effect
        if not 0 <= self.rate + change <= 1:
            raise InputError(
                f"a rate of {self.rate:g} cannot change by {change:+g}. Write 2 points as 0.02."
            )
        rates = (self.rate, self.rate + change, self.rate + split * change)
        judged = (1 - self.catch_rate + self.seen * rate for rate in rates)
        return tuple(max(rate * (1 - rate), 0) for rate in judged)


class _Figure(msgspec.Struct):
    value: float


class _Figures(msgspec.Struct):
    catch_rate: _Figure
    false_alarm_rate: _Figure


def card_errors(path: PathLike) -> tuple[float, float]:
    """The catch rate and false alarm rate on a usable card."""
    try:
        card = msgspec.json.decode(read_text(path), type=dict)
        if card.get("format") != "judgekit.card" or card.get("kind") not in _PASS_FAIL:
            raise InputError(f"{path}: not the card of a pass-or-fail judge. Check the path.")
        check_format(path, "card", card.get("format_version"), _CARD_FORMAT)
        if card.get("reasons") or card.get("void"):
            raise JudgeNotCalibrated(
                f"{path}: this card is {'void' if card.get('void') else 'refused'}, so its judge "
                "cannot score an experiment. Run `judgekit calibrate`."
            )
        overall = msgspec.convert(card.get("overall"), dict)
        figures = msgspec.convert(overall.get("rates", overall), _Figures)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            f"{path}: not a card with both error rates ({error}). Run `judgekit calibrate`."
        ) from None
    return figures.catch_rate.value, figures.false_alarm_rate.value
