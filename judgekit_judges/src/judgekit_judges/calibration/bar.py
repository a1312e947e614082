"""What a judge must reach, and the reasons in words when it does not."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, Protocol

import attrs

from judgekit_core import Estimate, InputError
from judgekit_judges.calibration.figures import Figures

Cause = Literal["unscored", "judge", "judge_or_labels", "labels"]
CAUSES: dict[Cause, str] = {
    "unscored": "The judge left too many items unscored to be measured.",
    "judge": "The judge is not good enough, and more labels are unlikely to change that. "
    "Read its mistakes, then change the rubric or the model.",
    "judge_or_labels": "The judge falls short on these labels, though the interval still reaches "
    "the bar. Read its mistakes and change the rubric or the model, or label more to be sure.",
    "labels": "There are too few labels to tell whether the judge is good. Label more items.",
}
"""Why a card is refused. Of several causes, the first here is the card's."""


@attrs.frozen
class Shortfall:
    cause: Cause
    text: str


def reaches(value: float | None, bar: float) -> bool:
    """A value on the bar passes, whatever floating point made of it."""
    return value is not None and value >= bar - 1e-9


def _between(low: float, high: float) -> Callable[[Any, Any, float], None]:
    def check(_: Any, field: Any, value: float) -> None:
        if not low <= value <= high:
            raise InputError(f"{field.name} is {value}. Choose from {low:g} to {high:,.0f}.")

    return check


class Measured(Protocol):
    """What a bar reads of a judge's figures on one group of items."""

    @property
    def n(self) -> int: ...
    @property
    def total(self) -> int: ...
    @property
    def unscored(self) -> int: ...
    @property
    def kappa(self) -> Estimate: ...
    @property
    def one_label(self) -> bool: ...


@attrs.frozen(kw_only=True)
class KappaBar:
    """The part of the bar that every kind of judge is held to."""

    kappa: float = attrs.field(default=0.6, validator=_between(-1, 1))
    kappa_low: float = attrs.field(default=0.4, validator=_between(-1, 1))
    """What the lower end of the overall interval must reach."""
    slice_kappa: float | None = attrs.field(
        default=None, validator=attrs.validators.optional(_between(-1, 1))
    )
    """What each slice must reach. None means the same as `kappa`."""
    slice_size: int = attrs.field(default=10, validator=_between(1, 10**9))
    """Smaller slices are shown, and not held to the bar."""
    unscored: float = attrs.field(default=0.05, validator=_between(0, 1))
    """The largest share of the labelled items that may go without a verdict."""
    group_unscored: float = attrs.field(default=0.2, validator=_between(0, 1))
    """The same for each slice and for people's failures, which the overall share can hide."""

    def shortfalls(self, overall: Measured, slices: Mapping[str, Measured]) -> list[Shortfall]:
        """Everything that keeps a judge from being usable, the weightiest cause first."""
        found = list(self._overall(overall))
        for name, figures in slices.items():
            found += self.of_slice(name, figures)
        return sorted(found, key=lambda shortfall: list(CAUSES).index(shortfall.cause))

    def _overall(self, figures: Any, few_labels: bool = False) -> Iterator[Shortfall]:
        yield from _unscored(figures.unscored, figures.total, self.unscored, "labelled items")
        if not figures.n:
            yield Shortfall("labels", "No item has both a label and a verdict.")
        elif (kappa := figures.kappa).value is None:
            yield Shortfall("labels", "Kappa is not estimable: every item has the same label.")
        elif not reaches(kappa.value, self.kappa):
            text = f"Kappa is {kappa.plain()}, under the bar of {self.kappa:g}."
            yield Shortfall(_blame(kappa, self.kappa, few_labels or figures.one_label), text)
        elif not reaches(kappa.low, self.kappa_low):
            text = f"Kappa is {kappa.plain()}, and the lower end must reach {self.kappa_low:g}."
            yield Shortfall("labels", text)

    def of_slice(self, name: str, figures: Measured) -> Iterator[Shortfall]:
        if figures.total < self.slice_size:
            return
        group = f"items of the slice {name!r}"
        yield from _unscored(figures.unscored, figures.total, self.group_unscored, group)
        kappa, bar = figures.kappa, self.kappa if self.slice_kappa is None else self.slice_kappa
        if kappa.value is None or reaches(kappa.value, bar):
            return
        text = f"On the slice {name!r} kappa is {kappa.plain()}, under the bar of {bar:g}."
        if figures.one_label:
            text += (
                " People gave all its items one label, so any disagreement makes kappa 0: the "
                "slice needs both passes and failures among its labels."
            )
        yield Shortfall(_blame(kappa, bar, figures.one_label), text)


@attrs.frozen(kw_only=True)
class Bar(KappaBar):
    """For a judge that passes or fails, which must also catch what people fail."""

    catch_rate: float = attrs.field(default=0.8, validator=_between(0, 1))
    failures: int = attrs.field(default=10, validator=_between(0, 10**9))
    """The fewest items that people must have failed."""

    def _overall(self, figures: Figures, few_labels: bool = False) -> Iterator[Shortfall]:
        failures, skipped = figures.failures, figures.unscored_failures
        few = few_labels or failures < self.failures
        yield from super()._overall(figures, few)
        if figures.n and failures + skipped >= self.failures:
            group = "items that people failed"
            yield from _unscored(skipped, failures + skipped, self.group_unscored, group)
        if few and figures.n:
            text = f"People failed {failures} of the scored items, and {self.failures} are needed."
            yield Shortfall("labels", text)
        if failures and not reaches((caught := figures.catch_rate).value, self.catch_rate):
            text = f"The catch rate is {caught.percent()}, under the bar of {self.catch_rate:.0%}."
            yield Shortfall(_blame(caught, self.catch_rate, few), text)


def _blame(estimate: Estimate, bar: float, few_labels: bool) -> Cause:
    if estimate.high is not None and not reaches(estimate.high, bar):
        return "judge"
    return "labels" if few_labels else "judge_or_labels"


def _unscored(count: int, total: int, limit: float, group: str) -> Iterator[Shortfall]:
    if not reaches(limit * total, count):
        text = f"{count} of the {total} {group} have no verdict, over the limit of {limit:.0%}."
        yield Shortfall("unscored", text)
