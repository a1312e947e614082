"""A pairwise judge's card: its agreement with people's preferences, and the position probe."""

from collections.abc import Iterator
from typing import Any

import attrs

from judgekit_core import (
    Block,
    Estimate,
    Finding,
    InputError,
    Intervals,
    Report,
    Status,
    Table,
    Text,
)
from judgekit_core.toolkit import OVERALL
from judgekit_judges.calibration.bar import KappaBar, Shortfall
from judgekit_judges.calibration.card import BaseCard, Mistake
from judgekit_judges.calibration.display import listed, spread
from judgekit_judges.probes.findings import Outcome
from judgekit_judges.providers.scripted import scripted_field, scripted_note
from judgekit_judges.wording import introduced

SIDES = ("a", "b", "tie")
ANSWERS = (*SIDES, "unscored")


@attrs.frozen(kw_only=True)
class PairwiseBar(KappaBar):
    position: float = 0.0
    """The largest flagged position effect to put up with. At 0, any flag refuses the judge."""

    def __attrs_post_init__(self) -> None:
        if not 0 <= self.position <= 1:
            raise InputError(f"position is {self.position}. Write 10 points as 0.1, from 0 to 1.")

    def of_position(self, finding: Finding) -> Iterator[Shortfall]:
        if finding.flagged and abs(finding.effect.value or 0) > self.position:
            yield Shortfall("judge", f"The position probe flags. {finding.summary}")


@attrs.frozen
class PairFigures:
    """How well a judge agrees with people on one group of pairs."""

    confusion: dict[str, dict[str, int]]
    """Pairs by people's winner, and then by the judge's."""
    agreement: Estimate
    kappa: Estimate

    @property
    def total(self) -> int:
        return sum(sum(row.values()) for row in self.confusion.values())

    @property
    def unscored(self) -> int:
        return sum(row["unscored"] for row in self.confusion.values())

    @property
    def n(self) -> int:
        return self.total - self.unscored

    @property
    def one_label(self) -> bool:
        """Only ties count as one label, since it does not matter which side is called a."""
        return not any(self.confusion[side][said] for side in "ab" for said in SIDES)

    def flat(self) -> dict[str, Any]:
        estimates = spread("agreement", self.agreement) | spread("kappa", self.kappa)
        return {"n": self.n, "unscored": self.unscored, **estimates}


@attrs.frozen(kw_only=True)
class PairwiseCard(BaseCard):
    """How a judge's winners, asked in both orders, compare with people's."""

    kind: str = "pairwise"
    bar: PairwiseBar
    overall: PairFigures
    slices: dict[str, PairFigures]
    position: Finding
    human_kappa: Estimate | None = None
    notes: tuple[str, ...] = ()
    mistakes: tuple[Mistake, ...] = ()
    """Pairs on which the judge went against people, those that it reversed first."""
    unscored: tuple[Mistake, ...] = ()

    @property
    def n(self) -> int:
        return self.overall.n

    @property
    def agreement(self) -> float | None:
        return self.overall.agreement.value

    @property
    def kappa(self) -> float | None:
        return self.overall.kappa.value

    def rows(self) -> list[dict[str, Any]]:
        """A row for all the pairs, whose slice is None, and then one for each slice."""
        groups = [(None, self.overall), *self.slices.items()]
        return [{"slice": name, **figures.flat()} for name, figures in groups]

    def summary(self) -> str:
        if not self.usable:
            return self.refusal if self.void else f"Refused. {self.refusal}"
        figures = self.overall
        return f"Usable: kappa {figures.kappa.plain()}, agreement {figures.agreement.percent()}."

    def report(self) -> Report:
        data = {
            "usable": self.usable,
            **attrs.asdict(self, filter=attrs.filters.exclude("overall", "unscored")),
            **self.overall.flat(),
            "confusion": self.overall.confusion,
            "slices": {name: figures.flat() for name, figures in self.slices.items()},
            "position": Outcome(self.position).data(),
            "unscored_items": self.unscored,
            **scripted_field(self.judge),
        }
        status: Status = "pass" if self.usable else "fail"
        return Report("Pairwise judge card", status, self.summary(), list(self._blocks()), data)

    def _blocks(self) -> Iterator[Block]:
        overall, position, people = self.overall, self.position, self.human_kappa
        about = [
            f"Measured on {self.created[:10]}, with {overall.n:,} of {overall.total:,} labelled "
            "pairs scored in both orders.",
            f"Between two people kappa is {people.plain()}." if people else "",
            introduced(self.judge or {}, self.models),
        ]
        yield Text(" ".join(filter(None, [*about, *self.notes])))
        yield from scripted_note(self.judge)
        groups = [(OVERALL, overall), *self.slices.items()]
        yield Intervals("Kappa", [(n, f.kappa) for n, f in groups], self.bar.kappa, percent=False)
        yield Table(
            "",
            ["slice", "scored", "kappa (95% interval)", "agreement"],
            [
                [n, f"{f.n:,} of {f.total:,}", f.kappa.plain(), f.agreement.percent()]
                for n, f in groups
            ],
            [None, *("fail" if any(self.bar.of_slice(*group)) else None for group in groups[1:])],
        )
        counts = overall.confusion
        yield Table(
            "Confusion matrix",
            ["", *(f"judge: {side}" for side in SIDES), "unscored"],
            [[f"people: {s}", *(f"{counts[s][said]:,}" for said in ANSWERS)] for s in SIDES],
        )
        yield Text(
            f"Position effect, in points: {position.effect.points()}. {position.summary}",
            "fail" if position.flagged else None,
        )
        agreed = sum(counts[side][side] for side in SIDES)
        yield from listed("Against people", self.mistakes, overall.n - agreed)
        yield from listed("Unscored", self.unscored, overall.unscored)
