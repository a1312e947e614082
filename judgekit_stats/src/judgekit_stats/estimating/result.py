"""What `estimate` returns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from judgekit_core import Block, Estimate, Intervals, Report, Reportable, Table, Text
from judgekit_core.toolkit import OVERALL


@attrs.frozen
class Corrected:
    """One group of items: a pass rate, or a difference of two."""

    estimate: Estimate
    """What people would have given, from the judge and the labels together."""
    labels_alone: Estimate
    judge: float | None
    """The judge's own mean, uncorrected."""
    items: int
    scored: int
    labels: int
    reliance: float | None
    """The tuned weight of the judge, from 0 (ignored) to 1."""
    worth: int | None
    """How many labels, without the judge, would give as narrow an interval."""


@attrs.frozen
class Breakdown:
    """One figure, for all the items and for each slice."""

    overall: Corrected
    slices: Mapping[str, Corrected]

    def groups(self) -> list[tuple[str | None, Corrected]]:
        """Return all the items, under None, and then each slice."""
        return [(None, self.overall), *self.slices.items()]


@attrs.frozen
class Correction(Reportable):
    """The pass rate that people would have given, and with a baseline the change in it."""

    overall: Corrected
    slices: Mapping[str, Corrected]
    baseline: Breakdown | None = None
    difference: Breakdown | None = None
    """The run minus the baseline, on the items that both have."""
    metric: str | None = None
    level: float = 0.95
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()

    @property
    def estimate(self) -> Estimate:
        """The run's corrected pass rate, with its interval."""
        return self.overall.estimate

    def rows(self) -> list[dict[str, Any]]:
        """Return a row for each slice of the run, the baseline and their difference."""
        return [
            {"of": of, "slice": name}
            | {end: getattr(group.estimate, end) for end in ("value", "low", "high")}
            | attrs.asdict(group, filter=lambda _, value: not isinstance(value, Estimate))
            for of, part in self._parts().items()
            for name, group in part.groups()
        ]

    def report(self) -> Report:
        """Return the corrected figures beside the judge's own."""
        overall = self.overall
        summary = f"People would pass {overall.estimate.percent()} of the {overall.items:,} items."
        if overall.worth and overall.reliance:
            summary += f" With the judge, {overall.labels:,} labels are worth {overall.worth:,}."
        if self.difference:
            change = self.difference.overall.estimate.points()
            summary += f" The change from the baseline is {change} points."
        blocks: list[Block] = [Text(warning, "warn") for warning in self.warnings]
        for of, part in self._parts().items():
            blocks += _blocks(of, part, self.level)
        return Report(
            f"Estimate of {self.metric}" if self.metric else "Estimate",
            "warn" if self.warnings else None,
            summary,
            [*blocks, *map(Text, self.notes)],
            {"estimate": self.estimate} | attrs.asdict(self),
        )

    def _parts(self) -> dict[str, Breakdown]:
        run = Breakdown(self.overall, self.slices)
        parts = {"run": run, "baseline": self.baseline, "difference": self.difference}
        return {of: part for of, part in parts.items() if part}


def _blocks(of: str, part: Breakdown, level: float) -> Iterator[Block]:
    change = of == "difference"
    show = Estimate.points if change else Estimate.percent
    title = "Run minus baseline, in points" if change else f"Pass rate of the {of}"
    groups = [(OVERALL if name is None else name, group) for name, group in part.groups()]
    yield Intervals(title, [(name, g.estimate) for name, g in groups], 0 if change else None)
    people = f"people ({100 * level:g}% interval)"
    yield Table(
        title,
        ["slice", "scored", "labels", "judge", people, "labels alone"],
        [
            [
                name,
                f"{group.scored:,} of {group.items:,}",
                f"{group.labels:,}",
                _judge(group.judge, change),
                show(group.estimate),
                show(group.labels_alone),
            ]
            for name, group in groups
        ],
    )


def _judge(mean: float | None, change: bool) -> str:
    if mean is None:
        return "not estimable"
    return f"{100 * mean:+.1f}" if change else f"{mean:.1%}"
