"""The scores of several variants, aligned item by item."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from judgekit_core import InputError, JudgeNotCalibrated, Scale, StatsBackend
from judgekit_core.toolkit import Trust, standard_units, unknown
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.paired import Layout, Paired
from judgekit_stats.comparing.pairing import LEAST_TRUSTED_FIRST, compare
from judgekit_stats.comparing.scores import Array, Scores, scale_of


@attrs.frozen(eq=False)
class Column:
    """One metric's scores for every variant."""

    name: str
    tries: Mapping[str, Array]
    """For each variant, a row an item and a column a try. NaN where there is no score."""
    scale: Scale
    lower_is_better: bool = False
    trust: Trust = "grader"

    def pair(self, baseline: str, candidate: str) -> Paired:
        """Return two variants' scores as the two sides of a comparison."""
        sides = self.tries[baseline], self.tries[candidate]
        return Paired(*sides, self.lower_is_better, self.trust, scale=self.scale)

    @property
    def is_quantity(self) -> bool:
        """Whether the scores have no bounds, as a latency or a cost has none."""
        return self.pair(*[next(iter(self.tries))] * 2).is_quantity


@attrs.frozen(eq=False)
class Lineup:
    """The variants to rank."""

    sides: Mapping[str, Scores]
    layout: Layout
    columns: Mapping[str, Column]
    objective: Column
    """What the variants are ranked on."""
    stats: StatsBackend
    notes: Sequence[str]

    def compare(self, baseline: str, candidate: str) -> Comparison:
        """Return the comparison of two of the variants, on every metric."""
        metrics = {name: column.pair(baseline, candidate) for name, column in self.columns.items()}
        return Comparison(self.layout, metrics, self.stats)

    def alone(self, variant: str) -> Comparison:
        """Return one variant with no baseline, to which only floors and ceilings apply."""
        layout = attrs.evolve(self.layout, shared=np.zeros_like(self.layout.shared))
        metrics = {
            name: attrs.evolve(scores, baseline=np.full_like(scores.baseline, np.nan))
            for name, scores in self.compare(variant, variant).metrics.items()
        }
        return Comparison(layout, metrics, self.stats)


def line_up(
    sides: Mapping[str, Scores], by: str | None = None, partial: bool = False, **pairing: Any
) -> Lineup:
    """Align the variants' scores, and raise InputError where `compare` would refuse a pair.

    `by` names the metric to rank on, and `pairing` holds keyword arguments for `compare`. With
    `partial`, some variants stopped early: they have no score for the items that they lack.
    """
    pairing |= {"shared": True} if partial else {}
    anchor = max(sides.values(), key=lambda side: (side.run is not None, len(side.ids)))
    pairs = {name: compare(side, anchor, **pairing) for name, side in sides.items()}
    first = next(iter(pairs.values()))
    layouts = [pair.layout for pair in pairs.values()]
    rows = np.flatnonzero(np.all([layout.shared for layout in layouts], axis=0) | partial)
    if not len(rows):
        raise InputError("no item is in all of the runs. Check that their ids match.")
    clusters = next((one.clusters[rows] for one in layouts if one.clusters is not None), None)
    slices = max((layout.slices for layout in layouts), key=any)
    ids, names = [anchor.ids[r] for r in rows.tolist()], [slices[r] for r in rows.tolist()]
    layout = Layout(ids, names, np.ones(len(rows), dtype=bool), clusters)
    columns = {}
    for metric in first.metrics:
        each = {name: pair.metrics[metric] for name, pair in pairs.items()}
        least = min(scores.tries for scores in each.values())
        tries = {name: scores.baseline[rows, :least] for name, scores in each.items()}
        lower = any(scores.lower_is_better for scores in each.values())
        scales = {scores.scale for scores in each.values()}
        scale = scales.pop() if len(scales) == 1 else scale_of(tries.values(), lower)
        trust = min((scores.trust for scores in each.values()), key=LEAST_TRUSTED_FIRST.index)
        columns[metric] = Column(metric, tries, scale, lower, trust)
    notes = list(dict.fromkeys(note for pair in pairs.values() for note in pair.notes))
    objective = _objective(columns, by)
    if (found := first.metrics.get(objective.name)) and found.direction_assumed:
        notes.append(
            f"{objective.name} has no declared direction, so the highest is taken as the best. "
            f"For a latency or a cost, give --lower-is-better {objective.name}."
        )
    return Lineup(sides, layout, columns, objective, first.stats, notes)


def refuse_drafts(drafts: Sequence[str], candidates: Sequence[str]) -> None:
    """Raise JudgeNotCalibrated if every metric that could decide the ranking is a draft."""
    if {*candidates} <= {*drafts}:
        raise JudgeNotCalibrated(
            f"{candidates[0]} comes from a draft judge, whose scores are only advisory and cannot "
            "decide a ranking. Give it labels and run `judgekit calibrate`, or name another "
            "metric with --by."
        )


def _objective(columns: Mapping[str, Column], by: str | None) -> Column:
    """The metric `by`, or else the mean of the trusted metrics that measure quality."""
    if by is not None and by not in columns:
        raise unknown("metric", by, columns, "--by")
    # A latency beside a draft judge must not become the measure of quality.
    names = [by] if by else [n for n, c in columns.items() if not c.is_quantity] or [*columns]
    drafts = [name for name in names if columns[name].trust == "draft"]
    refuse_drafts(drafts, names)
    chosen = [columns[name] for name in names if name not in drafts]
    if len(chosen) == 1:
        return chosen[0]
    listed = ", ".join(column.name for column in chosen)
    if chosen[0].is_quantity:
        raise InputError(f"{listed} have no common scale. Choose the one to rank on with --by.")
    tries = {
        variant: np.mean([_share(column, variant) for column in chosen], axis=0)
        for variant in chosen[0].tries
    }
    return Column(f"mean({listed})", tries, Scale("share"))


def _share(column: Column, variant: str) -> Array:
    origin, unit = standard_units(column.scale, 1)
    share = (column.tries[variant] - origin) / unit
    return 1 - share if column.lower_is_better else share
