"""The difference between two runs that people would have found, from labelled pairs."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from judgekit_core import Block, Estimate, InputError, Intervals, Report, Reportable, Table, Text
from judgekit_core.toolkit import OVERALL
from judgekit_stats.comparing.paired import Rows
from judgekit_stats.estimating.pairs import Pairs
from judgekit_stats.estimating.stratified import Difference, StratifiedSample, pairs_needed
from judgekit_stats.labels import COMPARISON, Labelled, Labels, differ


@attrs.frozen(eq=False, repr=False)
class AnchoredDifference(Reportable):
    """The change in a pass rate, candidate minus baseline, had people labelled every output."""

    pairs: Pairs
    sample: StratifiedSample
    pending: int
    """How many pairs at the end of the drawn sample are not labelled yet."""
    level: float = 0.95

    def __repr__(self) -> str:
        return f"<AnchoredDifference in {self.pairs.metric}: {self.estimate.points()}>"

    @cached_property
    def differences(self) -> Mapping[str | None, Difference]:
        """The figures for the whole set, under None, and for each slice."""
        layout = self.pairs.layout
        return {
            name: self.sample.difference(rows, layout.clusters)
            for name, rows in layout.groups.items()
        }

    @property
    def estimate(self) -> Estimate:
        """The difference over the whole set. Its `n` is the number of labelled pairs."""
        return self.estimate_in(None)

    def estimate_in(self, slice: str | None) -> Estimate:
        """Return the difference in one slice, with its interval."""
        difference, sample = self.differences[slice], self.sample
        labelled = sample.drawn[~np.isnan(sample.differences)]
        n = int(np.isin(labelled, self.pairs.layout.groups[slice]).sum())
        return Estimate(difference.value, *difference.bounds(self.level), n)

    @property
    def gaps(self) -> int:
        """How many pairs were passed over, before the last one that was labelled."""
        return int(np.isnan(self.sample.differences).sum())

    def pairs_wanted(self, half_width: float) -> int:
        """Return the size of sample that should give a 95% interval of this half-width."""
        return pairs_needed(self.pairs.strata, self.pairs.order, half_width, self.sample.variances)

    def warnings(self) -> Iterator[str]:
        """Yield a sentence for each way in which the sample is incomplete."""
        if self.gaps:
            yield (
                f"Pairs that were skipped or passed over: {self.gaps:,}. They may be unlike the "
                "rest, so the interval allows for each going either way. Label them to narrow it."
            )
        if self.pending:
            yield f"The sample is unfinished. Pairs still to label: {self.pending:,}."

    def rows(self) -> list[dict[str, Any]]:
        """Return a row of figures for the whole set, whose slice is None, and for each slice."""
        return [
            {"slice": name, "items": len(rows), "labelled": (people := self.estimate_in(name)).n}
            | {"judge": self._judged(rows), "value": people.value}
            | {"low": people.low, "high": people.high}
            for name, rows in self.pairs.layout.groups.items()
        ]

    def report(self) -> Report:
        """Return people's difference beside the judge's, overall and by slice."""
        items, differing, people = len(self.pairs.items), len(self.pairs.order), self.estimate
        summary = (
            f"People would have found a change of {people.points()} points on these {items:,} "
            f"items. The outputs differ on {differing:,}, of which {people.n:,} are labelled."
        )
        rows, warnings = self.rows(), list(self.warnings())
        named = [(row["slice"] or OVERALL, self.estimate_in(row["slice"])) for row in rows]
        title = f"{self.pairs.metric} by people's labels: candidate minus baseline, in points"
        table = Table(
            title,
            ["slice", "items", "labelled pairs", "judge", f"people ({self.level:.0%} interval)"],
            [
                [name, f"{row['items']:,}", f"{people.n:,}", _points(row["judge"]), people.points()]
                for (name, people), row in zip(named, rows, strict=True)
            ],
        )
        blocks: list[Block] = [Text(text, "warn") for text in warnings]
        blocks += [Intervals(title, named, 0), table]
        data = {"metric": self.pairs.metric, "estimate": people, "differing": differing}
        data |= {"level": self.level, "rows": rows, "warnings": warnings}
        heading = f"Estimate of {self.pairs.metric}"
        return Report(heading, "warn" if warnings else None, summary, blocks, data)

    def _judged(self, rows: Rows) -> float | None:
        changes = np.diff(self.pairs.scores[rows]).ravel()
        return None if np.isnan(changes).all() else float(np.nanmean(changes))


def anchor(pairs: Pairs, labels: Labels, level: float = 0.95) -> AnchoredDifference | None:
    """Return the difference from the labels that were drawn for exactly these pairs, if any were.

    The draw is repeated here, so a file cannot pass a hand-picked sample off as a random one:
    each pair that is missing before the last labelled one counts as unknown.
    """
    drawn = {item.id: item for item in drawn_for(labels, pairs.metric, pairs.key)}
    if not drawn:
        return None
    in_file, differences = 0, np.full(len(pairs.order), math.nan)
    for position, row in enumerate(pairs.order.tolist()):
        found = [drawn.pop(id_, None) for id_ in pairs.label_ids(row)]
        for item, answer in zip(found, pairs.items[row], strict=True):
            if item and differ(item.example.output, answer.output or ""):
                raise labels.error(item, f"the output of {item.id!r} was edited. Restore it.")
        was, now = (item.pass_share if item else math.nan for item in found)
        differences[position], in_file = now - was, position + 1 if any(found) else in_file
        if not drawn:
            break
    size = int(np.flatnonzero(~np.isnan(differences)).max(initial=-1)) + 1
    sample = StratifiedSample(pairs.strata, pairs.order[:size], differences[:size])
    return AnchoredDifference(pairs, sample, in_file - size, level)


def drawn_for(labels: Labels, metric: str, key: str = "") -> list[Labelled]:
    """Return the items that were drawn for this metric, for a comparison whose key starts so."""
    return [
        item
        for item in labels
        if (item.sampling, item.criterion) == (COMPARISON, metric)
        and str(item.example.get("drawn_from")).startswith(key)
    ]


def no_labels(labels: Labels, command: str) -> InputError:
    """Return the error for labels that are for other runs. `command` draws the right ones."""
    return InputError(
        f"{labels.name}: none of these labels was drawn for this comparison, so they say nothing "
        f"about it. Give the two runs that were labelled, or label these two: `{command}`."
    )


def _points(change: float | None) -> str:
    return "not estimable" if change is None else f"{100 * change:+.1f}"
