"""What a judge must reach to be usable, and the reasons when it does not."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import Any, Literal

import attrs

from judgekit_core import Estimate
from judgekit_core.toolkit import within
from judgekit_judges.kinds.figures import Figures

Cause = Literal["unscored", "judge", "judge_or_labels", "labels"]
CAUSES: dict[Cause, str] = {
    "unscored": "The judge left too many items unscored to be measured.",
    "judge": "The judge is not good enough, and more labels are unlikely to change that. "
    "Read its mistakes, then change the rubric or the model.",
    "judge_or_labels": "The judge is below the bar on these labels, though the interval still "
    "reaches it. Read its mistakes and change the rubric or the model, or add labels to narrow the "
    "interval.",
    "labels": "There are too few labels to tell whether the judge is good. Label more items.",
}
"""Why a card is not usable. When several causes apply, the card reports the first."""
MORE_LABELS, MAX_LABELS = 50, 400
"""How many more labels an undecided overall figure asks for, and up to what total."""


@attrs.frozen
class Shortfall:
    """One way in which a judge misses the bar: its cause, and a sentence for the user."""

    cause: Cause
    text: str
    wanted: int = 0
    """How many more labels might decide it. With 0, the judge is refused."""


def reaches(value: float | None, bar: float) -> bool:
    """Whether `value` is at least `bar`, allowing for floating-point error."""
    return value is not None and value >= bar - 1e-9


def _setting(default: float | None, low: float = 0, high: float = 1) -> Any:
    return attrs.field(default=default, validator=attrs.validators.optional(within(low, high)))


@attrs.frozen(kw_only=True)
class Bar:
    """The thresholds of a usable card."""

    kappa: float = _setting(0.6, -1)
    kappa_low: float = _setting(0.4, -1)
    """The minimum for the lower end of the overall interval."""
    slice_kappa: float | None = _setting(None, -1)
    """The minimum for each slice. None means the same as `kappa`."""
    slice_size: int = _setting(10, 1, 10**9)
    """Smaller slices are shown, but need not meet the bar."""
    unscored: float = _setting(0.05)
    """The largest share of the labelled items that may go without a verdict."""
    group_unscored: float = _setting(0.2)
    """The same for each slice and for people's failures, which the overall share can hide."""
    catch_rate: float = _setting(0.8)
    """Pass/fail judges: the minimum share of people's failures that the judge fails too."""
    failures: int = _setting(10, 0, 10**9)
    """Pass/fail judges: the minimum number of items that people failed."""
    position: float = _setting(0.0)
    """Pairwise judges: the largest flagged position effect to accept."""

    @property
    def per_slice(self) -> float:
        """The kappa that each slice must reach."""
        return self.kappa if self.slice_kappa is None else self.slice_kappa

    def overall(self, figures: Figures, few_labels: bool) -> Iterator[Shortfall]:
        """The shortfalls on all items together that apply to every kind of judge."""
        yield from too_many_unscored(
            figures.unscored, figures.total, self.unscored, "labelled items"
        )
        if not figures.n:
            yield Shortfall("labels", "No item has both a label and a verdict.")
        elif (kappa := figures.kappa).value is None:
            text = "Kappa is not estimable: every item has the same label."
            yield Shortfall("labels", text, MORE_LABELS)
        elif not reaches(kappa.value, self.kappa):
            text = f"Kappa is {kappa.plain()}, under the bar of {self.kappa:g}."
            yield below_bar(kappa, self.kappa, text, few_labels or figures.one_label, figures.n)
        elif not reaches(kappa.low, self.kappa_low):
            text = f"Kappa is {kappa.plain()}, and the lower end must reach {self.kappa_low:g}."
            yield Shortfall("labels", text, MORE_LABELS)


def below_bar(
    estimate: Estimate, bar: float, text: str, few_labels: bool, labels: int
) -> Shortfall:
    """The shortfall of an `estimate` that is under `bar`, on a card with this many `labels`.

    It asks for more labels while the true value has a 10% chance or more of reaching the bar.
    """
    value, high = estimate.value or 0, 1 if estimate.high is None else estimate.high
    if not reaches(high, bar):
        return Shortfall("judge", text)
    is_undecided = labels < MAX_LABELS and NormalDist(value, (high - value) / 1.96).cdf(bar) <= 0.9
    return Shortfall(
        "labels" if few_labels else "judge_or_labels", text, MORE_LABELS * is_undecided
    )


def too_many_unscored(count: int, total: int, limit: float, group: str) -> Iterator[Shortfall]:
    """A shortfall when `count` of the `total` items of `group` is a share above `limit`."""
    if not reaches(limit * total, count):
        text = f"{count} of the {total} {group} have no verdict, over the limit of {limit:.0%}."
        yield Shortfall("unscored", text)
