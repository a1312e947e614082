"""What an audit measured."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from judgekit_core import Block, Chart, Estimate, Report, Reportable, Table, Text

TARGET_POWER = 0.8
MOST_ITEMS = 20_000


@attrs.frozen
class Power:
    """How often a drop of one size is blocked."""

    drop: float
    for_good: Estimate
    """When some items break on every try."""
    spread: Estimate
    """When every item fails a little more often."""


@attrs.frozen
class Flaky:
    """An item whose score differs between tries."""

    id: str
    slice: str | None
    metric: str
    disagreement: float
    """The chance that two of its tries differ."""
    scores: Sequence[float]


@attrs.frozen
class Stopping:
    """What `check --stop-early` does on this data."""

    saving: float
    """How many times fewer tries the candidate makes when nothing changed, rechecks included."""
    false_blocks: Estimate
    power: Estimate | None
    """How often the audit's drop is blocked. None when the scores have no room for it."""
    full_power: Estimate | None
    """The same for a full check, on the same simulated runs."""


@attrs.frozen(kw_only=True)
class Audit(Reportable):
    """A gate's error rates on one system's repeated runs."""

    false_blocks: Estimate
    """How often the gate blocks when nothing changed."""
    warnings: Estimate
    real_blocks: int
    """Among `real_pairs` pairs of the runs as they were made."""
    real_pairs: int
    metric: str
    """The metric in which drops were planted."""
    is_rate: bool
    power: Sequence[Power]
    drop: float
    items_needed: int | None
    """To block `drop`, when items break for good, four times in five. None when no size does."""
    flakiest: Sequence[Flaky]
    stopping: Stopping | None
    """None for a gate that cannot stop early."""
    items: int
    tries: int
    rechecks: int
    notes: Sequence[str] = ()

    def rows(self) -> list[dict[str, Any]]:
        """Return the power curve, one row for each size and kind of drop."""
        return [
            {"drop": point.drop, "kind": kind, "blocked": e.value, "low": e.low, "high": e.high}
            for point in self.power
            for kind, e in (("for_good", point.for_good), ("spread", point.spread))
        ]

    def report(self) -> Report:
        """Return the error rates, the power curve and the flakiest items."""
        drop = f"a drop of {self._size(self.drop)} in {self.metric}"
        needed = (
            f"About {self.items_needed:,} items like these would catch {drop} "
            f"{TARGET_POWER:.0%} of the time, if items break for good. You have {self.items:,}."
            if self.items_needed
            else f"No set of up to {MOST_ITEMS:,} items like these catches {drop} "
            f"{TARGET_POWER:.0%} of the time. Is it under the gate's margin?"
        )
        summary = (
            f"With nothing changed, the gate blocks {self.false_blocks.percent()} of reruns and "
            f"warns on {self.warnings.percent()}.\n{needed}"
        )
        if (early := self.stopping) and early.saving < 1.05:
            summary += "\n`check --stop-early` would save next to nothing on these items."
        elif early:
            summary += f"\n`check --stop-early` would make {early.saving:.1f} times fewer calls."
            if early.power and early.full_power:
                summary += (
                    f" It blocks {drop} {early.power.value:.0%} of the time, against "
                    f"{early.full_power.value:.0%} for a full check."
                )
        return Report("Audit", None, summary, list(self._blocks()), attrs.asdict(self))

    def _size(self, drop: float) -> str:
        return f"{100 * drop:g}{' points' if self.is_rate else '%'}"

    def _blocks(self) -> Iterator[Block]:
        yield from (Text(note, "warn") for note in self.notes)
        kinds = {"some items break for good": "for_good", "spread over all items": "spread"}
        yield Chart(
            f"Power: {self.metric}",
            f"drop ({'points' if self.is_rate else '%'})",
            "blocked",
            {
                label: [(0, self.false_blocks.value or 0)]
                + [(100 * point.drop, getattr(point, kind).value) for point in self.power]
                for label, kind in kinds.items()
            },
            {f"{TARGET_POWER:.0%}": TARGET_POWER},
        )
        yield Table(
            f"How often a drop in {self.metric} is blocked",
            ["drop", *kinds],
            [[self._size(p.drop), p.for_good.percent(), p.spread.percent()] for p in self.power],
        )
        yield Table(
            "The flakiest items",
            ["id", "slice", "metric", "two tries differ", "scores"],
            [
                [f.id, f.slice or "", f.metric, f"{f.disagreement:.0%}", _listed(f.scores)]
                for f in self.flakiest
            ],
        )
        yield Text(
            f"From {self.false_blocks.n:,} simulated reruns, each assigning every item's "
            f"{self.tries} tries at random to a baseline and a candidate, with "
            f"{self.rechecks or 'no'} rechecks. "
            "The intervals cover the simulation's error, not the sampling error of your tries. "
            f"Of {self.real_pairs} pairs of the runs as they were made, {self.real_blocks} blocked."
        )


def _listed(scores: Sequence[float]) -> str:
    return " ".join(f"{score:.3g}" for score in scores[:12]) + " …" * (len(scores) > 12)
