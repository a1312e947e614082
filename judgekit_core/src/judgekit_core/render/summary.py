"""Describes one run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from judgekit_core.api.protocols import StatsBackend
from judgekit_core.api.records import Estimate
from judgekit_core.api.report import Block, Intervals, Items, Table, Text
from judgekit_core.plugins.registry import Registry
from judgekit_core.render.report import Report
from judgekit_core.results import Pair, RunData

CAVEATS = {
    "draft": "comes from a draft judge, which has no card. No gate accepts its scores.",
    "imported": "comes from another tool's judge, which is not calibrated here.",
}
OVERALL = "(all items)"
"""The row for the whole set, spelt so that it stays apart from a slice called `overall`."""


def summarise(run: RunData, registry: Registry | None = None, stats: str = "default") -> Report:
    """Each metric overall and by slice, with intervals when a stats backend is installed."""
    registry = registry or Registry.discover()
    backend = registry.stats_backend(stats) if registry.names("stats_backends") else None
    blocks: list[Block] = [*without_output(run)]
    metrics: dict[str, Any] = {}
    groups = _groups(run)
    for name, metric in run.header.metrics.items():
        figures = {label: _figures(run, name, rows, backend) for label, rows in groups.items()}
        metrics[name] = figures[None] | {
            "trust": metric.trust,
            "slices": {label: row for label, row in figures.items() if label is not None},
        }
        blocks += _metric_blocks(name, figures, backend is not None)
        if metric.trust in CAVEATS:
            blocks.append(Text(f"{name} {CAVEATS[metric.trust]}", "warn"))
        blocks += _why_unscored(run, name)
    if backend is None:
        blocks.append(Text("Install judgekit-stats for intervals, comparisons and gates."))
    for sections in registry.plugins.call("report_sections", run=run, registry=registry):
        blocks += sections
    blocks.append(Items(lambda: (Pair(None, item) for item in run)))
    header = run.header
    where = f" Saved as {run.path}." if run.path else ""
    repeats = f", {header.repeats} tries each" if header.repeats > 1 else ""
    return Report(
        "Run",
        summary=f"{len(run):,} items{repeats}. {header.cost}{where}",
        blocks=blocks,
        data={
            "id": header.id,
            "items": len(run),
            "path": run.path,
            "cost": header.cost,
            "metrics": metrics,
        },
    )


def _groups(run: RunData) -> dict[str | None, Sequence[int]]:
    by_slice: dict[str, list[int]] = defaultdict(list)
    for position, name in enumerate(run.columns.slices):
        if name is not None:
            by_slice[name].append(position)
    return {None: range(len(run)), **dict(sorted(by_slice.items()))}


def _figures(
    run: RunData, metric: str, rows: Sequence[int], backend: StatsBackend | None
) -> dict[str, Any]:
    column, columns = run.columns.scores[metric], run.columns
    scores = [score for row in rows if (score := column[row]) is not None]
    clusters = None
    if any(columns.clusters[row] is not None for row in rows):
        clusters = [columns.clusters[row] or row for row in rows if column[row] is not None]
    if backend:
        mean = backend.rate(scores, clusters)
    else:
        mean = Estimate(sum(scores) / len(scores) if scores else None, n=len(scores))
    values = set(scores)
    return {
        "total": len(rows),
        "scored": len(scores),
        "passed": scores.count(1.0) if values <= {0.0, 1.0} else None,
        "mean": mean,
        "is_rate": all(0 <= value <= 1 for value in values),
    }


def _metric_blocks(
    name: str, figures: dict[str | None, dict[str, Any]], intervals: bool
) -> Iterator[Block]:
    is_rate, binary = figures[None]["is_rate"], figures[None]["passed"] is not None
    rows = []
    for label, row in figures.items():
        mean = row["mean"].percent() if is_rate else row["mean"].plain()
        counts = [
            f"{row['scored']:,} of {row['total']:,}",
            *[f"{row['passed']:,}" for _ in range(binary)],
        ]
        rows.append([label or OVERALL, *counts, mean if intervals else mean.partition(" (")[0]])
    heading = ("rate" if binary else "mean") + (" (95% interval)" if intervals else "")
    if intervals:
        points = [(label or OVERALL, row["mean"]) for label, row in figures.items()]
        yield Intervals(name, points, percent=is_rate)
    yield Table(name, ["slice", "scored", *["passed"] * binary, heading], rows)


def without_output(run: RunData, whose: str = "") -> Iterator[Block]:
    """Crashes fail their items, and would otherwise look like wrong answers."""
    if errors := run.columns.errors:
        first = run.items[errors[0]]
        reason = first.error or next(t.error for t in first.tries if t.error)
        count = f"{len(errors):,} of {whose}{len(run):,} items"
        yield Text(f"{count} got no output. The first is {first.id}: {reason}", "warn")


def _why_unscored(run: RunData, metric: str) -> Iterator[Block]:
    column = run.columns.scores[metric]
    if count := column.count(None):
        first = run.items[column.index(None)]
        reason = first.reasons.get(metric, "no reason given")
        yield Text(f"{metric}: {count:,} unscored. The first is {first.id}: {reason}", "warn")
