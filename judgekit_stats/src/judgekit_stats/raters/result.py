"""What `agreement` returns."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from textwrap import shorten
from typing import Any

import attrs

from judgekit_core import (
    Block,
    Estimate,
    InputError,
    Intervals,
    Report,
    Reportable,
    Status,
    Table,
    Text,
)
from judgekit_core.toolkit import OVERALL, PathLike, write_sheet
from judgekit_stats.labels import ADJUDICATED, Label, Labelled
from judgekit_stats.raters.figures import Figures

COEFFICIENTS = {
    "cohen_kappa": "Cohen's kappa",
    "fleiss_kappa": "Fleiss' kappa",
    "krippendorff_alpha": "Krippendorff's alpha",
    "gwet_ac1": "Gwet's AC1",
}
SLICE_SIZE = 10
"""Smaller slices are shown, but need not reach the bar."""
SHOWN_DISPUTES = 10


@attrs.frozen
class Criterion:
    """The figures of one criterion, overall and by slice."""

    name: str | None
    overall: Figures
    slices: Mapping[str, Figures]
    labels: Mapping[str, int]
    """How often each label was given."""
    notes: Sequence[str]


@attrs.frozen
class Agreement(Reportable):
    """How well raters agree. With several criteria, each coefficient here is the lowest one."""

    criteria: Sequence[Criterion]
    disputed: Sequence[Labelled]
    """Items whose raters differ and that nobody has adjudicated, those with no majority first."""
    scale: str
    by: str
    """The coefficient that must reach the bar."""
    bar: float
    blocking: bool

    @property
    def cohen_kappa(self) -> Estimate:
        """Cohen's kappa, with its interval."""
        return self._lowest("cohen_kappa")

    @property
    def fleiss_kappa(self) -> Estimate:
        """Fleiss' kappa, with its interval."""
        return self._lowest("fleiss_kappa")

    @property
    def krippendorff_alpha(self) -> Estimate:
        """Krippendorff's alpha, with its interval."""
        return self._lowest("krippendorff_alpha")

    @property
    def gwet_ac1(self) -> Estimate:
        """Gwet's AC1, with its interval."""
        return self._lowest("gwet_ac1")

    @property
    def shortfalls(self) -> list[str]:
        """Each criterion and slice that does not reach the bar, with its figure."""
        return [
            f"{_place(criterion.name, name)} {getattr(figures, self.by).plain()}"
            for criterion, name, figures in self._groups()
            if self._reaches(name, figures) is False
        ]

    @property
    def status(self) -> Status:
        """Pass at the bar. Under it, fail if the user set the bar, and otherwise warn."""
        return "pass" if not self.shortfalls else "fail" if self.blocking else "warn"

    def rows(self) -> list[dict[str, Any]]:
        """A row for each criterion, and for each of its slices."""
        return [
            {"criterion": criterion.name, "slice": name, "items": figures.items}
            | {
                key + suffix: getattr(getattr(figures, key), end)
                for key in ("raw_agreement", *COEFFICIENTS)
                for end, suffix in (("value", ""), ("low", "_low"), ("high", "_high"))
            }
            for criterion, name, figures in self._groups()
        ]

    def save_disputed(self, path: PathLike) -> None:
        """Write a sheet to fill in: `agreement` reads it beside the labels."""
        if Path(path).exists():
            raise InputError(f"{path}: it exists, and may hold labels. Choose a new name.")
        write_sheet(
            path,
            (
                {"id": item.id, "criterion": item.criterion, "rater": ADJUDICATED, "label": None}
                | {"given": _votes(item), "input": item.example.input}
                | {"output": item.example.output}
                for item in self.disputed
            ),
        )

    def report(self) -> Report:
        """The verdict, the coefficients and the disputed items."""
        held, short = COEFFICIENTS[self.by], self.shortfalls
        figure = f"{held} is {self._lowest(self.by).plain()}"
        summary = f"{figure}{' at its lowest' * (len(self.criteria) > 1)}"
        if short:
            more = f"; and {len(short) - 5} more" if len(short) > 5 else ""
            summary += f". Short of the bar of {self.bar:g}: {'; '.join(short[:5])}{more}."
        else:
            summary += f", which reaches the bar of {self.bar:g}."
        blocks = [block for criterion in self.criteria for block in self._blocks(criterion)]
        data = {name: self._lowest(name).value for name in COEFFICIENTS} | {
            "intervals": {name: self._lowest(name) for name in COEFFICIENTS},
            "scale": self.scale,
            "by": self.by,
            "bar": self.bar,
            "shortfalls": short,
            "criteria": self.criteria,
            "disputed": [
                {"id": item.id, "criterion": item.criterion, "labels": item.independent}
                for item in self.disputed
            ],
        }
        return Report("Agreement", self.status, summary, [*blocks, *self._disputes()], data)

    def _lowest(self, name: str) -> Estimate:
        estimates: list[Estimate] = [getattr(c.overall, name) for c in self.criteria]
        return min(estimates, key=lambda e: (e.value is None, e.value or 0))

    def _groups(self) -> Iterator[tuple[Criterion, str | None, Figures]]:
        for criterion in self.criteria:
            yield criterion, None, criterion.overall
            yield from ((criterion, *group) for group in criterion.slices.items())

    def _reaches(self, slice: str | None, figures: Figures) -> bool | None:
        """None for a slice that is too small to tell, or whose raters all gave one label."""
        value: float | None = getattr(figures, self.by).value
        if slice is not None and (figures.items < SLICE_SIZE or value is None):
            return None
        return value is not None and value >= self.bar - 1e-9

    def _blocks(self, criterion: Criterion) -> Iterator[Block]:
        overall, title = criterion.overall, criterion.name or "All raters"
        rows = [["raw agreement", overall.raw_agreement.percent()]]
        for key, name in COEFFICIENTS.items():
            if key == "krippendorff_alpha":
                rows += [[f"{name}, {s}", e.plain()] for s, e in overall.alpha_by_scale.items()]
            else:
                if key == "cohen_kappa" and len(overall.pairs) > 1:
                    name += f", {' and '.join(overall.pairs[0].raters)} only"
                rows.append([name, getattr(overall, key).plain()])
        given = shorten(", ".join(f"{k} ({n:,})" for k, n in criterion.labels.items()), 200)
        yield Table(f"{title}: {overall.items:,} items", ["coefficient", "value (interval)"], rows)
        yield Text(f"Labels given: {given}.")
        yield from map(Text, criterion.notes)
        if len(overall.pairs) > 1:
            pairs = [
                [" and ".join(p.raters), f"{p.kappa.n:,}", f"{p.disagreements:,}", p.kappa.plain()]
                for p in overall.pairs
            ]
            yield Table("By pair", ["raters", "items", "differ", "Cohen's kappa"], pairs)
        if criterion.slices:
            yield from self._slices(criterion)

    def _slices(self, criterion: Criterion) -> Iterator[Block]:
        held, slices = COEFFICIENTS[self.by], criterion.slices
        points = [(name, getattr(f, self.by)) for name, f in slices.items()]
        overall = (OVERALL, getattr(criterion.overall, self.by))
        yield Intervals(held, [overall, *points], self.bar, percent=False)
        yield Table(
            "By slice",
            ["slice", "items", "raw agreement", held],
            [
                [name, f"{f.items:,}", f.raw_agreement.percent(), getattr(f, self.by).plain()]
                for name, f in slices.items()
            ],
            [self.status if self._reaches(*group) is False else None for group in slices.items()],
        )

    def _disputes(self) -> Iterator[Block]:
        if not self.disputed:
            return
        shown = self.disputed[:SHOWN_DISPUTES]
        rows = [
            [item.id + f" ({item.criterion})" * bool(item.criterion), _votes(item)]
            for item in shown
        ]
        yield Table(f"Disputed: {len(shown)} of {len(self.disputed):,}", ["id", "labels"], rows)
        yield Text("`--disputed FILE.csv` writes them all as a sheet to adjudicate.")


def label_text(label: Label) -> str:
    """A label as reports write it."""
    if isinstance(label, bool):
        return "pass" if label else "fail"
    return label if isinstance(label, str) else f"{label:.12g}"


def _votes(item: Labelled) -> str:
    return "; ".join(
        f"{rater}: {label_text(label)}" + (f" ({item.notes[rater]})" if rater in item.notes else "")
        for rater, label in item.independent.items()
    )


def _place(criterion: str | None, slice: str | None) -> str:
    parts = [criterion, None if slice is None else f"slice {slice!r}"]
    return ", ".join(filter(None, parts)) or "overall"
