"""The answer of `judgekit power`: a sample size, and what other sizes would give."""

from collections.abc import Callable, Mapping
from typing import Any

import attrs

from judgekit_core import Chart, InputError, Report, Reportable, Table
from judgekit_stats.exact import wilson_bounds, z_value
from judgekit_stats.power import formulas

_CLUSTERS = " If items come in clusters that tend to score alike, this is the number of clusters."


@attrs.frozen
class Sizing(Reportable):
    """The sample size `needed` for a `purpose`, and a curve of other sizes."""

    needed: int
    unit: str
    """`items` or `labels`."""
    purpose: str
    measure: str
    """What `curve` gives for each size: `half_width` or `power`."""
    curve: Mapping[int, float]

    def rows(self) -> list[dict[str, Any]]:
        """A row for each size on the curve."""
        return [{self.unit: size, self.measure: value} for size, value in self.curve.items()]

    def report(self) -> Report:
        """The size, with a chart and a table of the curve."""
        measure = self.measure.replace("_", "-")
        rows = [[f"{size:,}", f"{value:.1%}"] for size, value in self.curve.items()]
        return Report(
            "Power",
            summary=f"{self.needed:,} {self.unit} {self.purpose}",
            blocks=[
                Chart("By size", self.unit, measure, {measure: list(self.curve.items())}),
                Table("By size", [self.unit, measure], rows),
            ],
            data={self.unit: self.needed, "curve": self.rows()},
        )


def sample_size(
    *,
    half_width: float | None = None,
    difference: float | None = None,
    card: bool = False,
    rate: float = 0.5,
    disagreement: float | None = None,
    kappa: float | None = None,
    catch_rate: float | None = None,
    false_alarm_rate: float | None = None,
    items: int | None = None,
    power: float = 0.8,
) -> Sizing:
    """The sample size for one of three goals: a `half_width`, a `difference` or a `card`.

    The arguments are the options of `judgekit power`. Items are assumed to be independent.
    """
    card = card or kappa is not None
    if [half_width is not None, difference is not None, card].count(True) != 1:
        raise InputError(
            "ask one question, such as `--half-width 0.05`, `--difference 0.05 --disagreement "
            "0.12` or `--card --kappa 0.75`."
        )
    if items is not None and not 1 <= items <= formulas.MOST_ITEMS:
        raise InputError(f"items must be from 1 to {formulas.MOST_ITEMS:,}, not {items:,}.")
    if (difference is None) != (disagreement is None):
        raise InputError(
            "--difference and --disagreement go together. The second is the share of items that "
            "only one of the two systems passes: `judgekit compare` counts them."
        )
    if half_width is not None:
        if catch_rate is not None or false_alarm_rate is not None:
            raise InputError("a half-width does not depend on the judge's errors. Leave them out.")
        return _for_half_width(half_width, rate, items)
    if difference is None or disagreement is None:
        judge = formulas.AssumedJudge.of(kappa, rate, catch_rate, false_alarm_rate)
        return _for_card(judge, power, items)
    caught = 1.0 if catch_rate is None else catch_rate
    judge = formulas.AssumedJudge(rate, caught, false_alarm_rate or 0.0)
    return _for_difference(difference, disagreement, judge, power, items)


def _for_half_width(half_width: float, rate: float, items: int | None) -> Sizing:
    def margin(n: int) -> float:
        low, high = wilson_bounds(rate, n, z_value(0.95))
        return (high - low) / 2

    needed = formulas.items_for_half_width(half_width, rate)
    purpose = f"give a 95% interval of ±{100 * half_width:g} points around {100 * rate:g}%."
    purpose += _CLUSTERS
    return Sizing(needed, "items", purpose, "half_width", _curve(margin, needed, items))


def _for_difference(
    difference: float,
    disagreement: float,
    judge: formulas.AssumedJudge,
    power: float,
    items: int | None,
) -> Sizing:
    errors = attrs.asdict(judge)
    needed = formulas.items_for_difference(difference, disagreement, power=power, **errors)
    better, worse = formulas.judged_changes(difference, disagreement, **errors)
    purpose = (
        f"detect a difference of {100 * abs(difference):g} points {power:.0%} of the time, by the "
        "two-sided sign test at 5% with no rechecks."
    )
    if judge.catch_rate - judge.false_alarm_rate < 1:
        perfect = formulas.items_for_difference(difference, disagreement, power=power)
        purpose += (
            f" The judge measures {100 * (better - worse):.1f} points of it, and "
            f"{better + worse:.0%} disagreement. A perfect judge would need {perfect:,} items."
        )
    curve = _curve(lambda n: formulas.sign_test_power(n, better, worse), needed, items)
    return Sizing(needed, "items", purpose + _CLUSTERS, "power", curve)


def _for_card(judge: formulas.AssumedJudge, power: float, labels: int | None) -> Sizing:
    bar = formulas.CardBar()
    needed = formulas.labels_for_card(power=power, bar=bar, **attrs.asdict(judge))
    outcome = "certify this judge" if judge.meets(bar) else "show that this judge is under the bar"
    purpose = (
        f"{outcome} {power:.0%} of the time. It has kappa {judge.kappa:.2f} and catch rate "
        f"{judge.catch_rate:.0%}, and people pass {100 * judge.rate:g}% of the items. "
        "A card with slices needs more, because each slice must reach the bar too."
    )
    curve = _curve(lambda n: formulas.chance_settled(n, judge, bar), needed, labels)
    return Sizing(needed, "labels", purpose, "power", curve)


def _curve(measure: Callable[[int], float], needed: int, asked: int | None) -> dict[int, float]:
    sizes = {needed // 4, needed // 2, needed, 2 * needed, asked or needed}
    return {size: measure(size) for size in sorted(sizes) if 1 <= size <= formulas.MOST_ITEMS}
