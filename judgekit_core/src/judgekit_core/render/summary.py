"""The report of one run: each metric by slice, and the latency, tokens and cost."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from judgekit_core.api.protocols import StatsBackend
from judgekit_core.api.records import Estimate
from judgekit_core.api.report import Block, Intervals, Items, Table, Text
from judgekit_core.api.traits import Scale
from judgekit_core.plugins.registry import Registry
from judgekit_core.render.report import Report
from judgekit_core.results import Pair, RunData
from judgekit_core.scales import (
    Clusters,
    estimate_percentile,
    estimate_score,
    format_estimate,
    format_score,
    infer_scale,
    is_rate,
    percentile_index,
)
from judgekit_core.slices import slice_key
from judgekit_core.wording import counted

CAVEATS = {
    "draft": "comes from a draft judge, which has no card. Its scores are advisory and not gated.",
    "imported": "comes from another tool's judge, which is not calibrated here.",
}
"""What a report says about a metric, by its `trust`, when no card backs its scores."""
OVERALL = "(all items)"
"""The row for the whole set, spelt so that it stays apart from a slice called `overall`."""
_UNITS = {"latency": "s", "tokens": "", "cost": "USD"}


def summarise(run: RunData, registry: Registry | None = None, stats: str = "default") -> Report:
    """Returns a run's report: each metric overall and by slice, and what the answers took.

    Estimates have intervals from the stats backend named `stats`, when one is installed."""
    registry = registry or Registry.discover()
    backend = registry.stats_backend(stats) if registry.names("stats_backends") else None
    blocks: list[Block] = [*without_output(run)]
    if unreviewed := run.header.unreviewed:
        text = f"Generated cases not yet reviewed: {unreviewed:,}. No gate accepts this run."
        blocks.append(Text(text, "warn"))
    metrics: dict[str, Any] = {}
    groups = _groups(run)
    for name, metric in run.header.metrics.items():
        scale = _scale(run, name)
        figures = dict(_figures(run, name, scale, groups, backend))
        metrics[name] = figures[None] | {
            "trust": metric.trust,
            "scale": scale,
            "slices": {label: row for label, row in figures.items() if label is not None},
        }
        blocks += _metric_blocks(name, scale, figures, backend is not None)
        if metric.trust in CAVEATS:
            blocks.append(Text(f"{name} {CAVEATS[metric.trust]}", "warn"))
        blocks += _why_unscored(run, name)
    per_answer = {
        "latency": _measured(run.columns.seconds),
        "tokens": _measured(run.columns.tokens),
        "cost": _measured(run.columns.dollars),
    }
    blocks += _per_answer_blocks(run, per_answer)
    if backend is None:
        blocks.append(Text("Install judgekit-stats for intervals, comparisons and gates."))
    for sections in registry.plugins.call("report_sections", run=run, registry=registry):
        blocks += sections
    lower = frozenset(name for name, metric in run.header.metrics.items() if metric.lower_is_better)
    scales = {name: figures["scale"] for name, figures in metrics.items()}
    blocks.append(Items(lambda: (Pair(None, item) for item in run), lower, scales))
    header = run.header
    where = f" Saved as {run.path}." if run.path else ""
    repeats = f", {header.repeats} tries each" if header.repeats > 1 else ""
    return Report(
        "Run",
        summary=f"{counted(len(run), 'item')}{repeats}. {header.cost}{where}",
        blocks=blocks,
        data={
            "id": header.id,
            "items": len(run),
            "path": run.path,
            "cost": header.cost,
            "reused": header.reused,
            "per_answer": per_answer,
            "metrics": metrics,
        },
    )


def overall(run: RunData, registry: Registry) -> dict[str, tuple[Estimate, Scale]]:
    """Returns each metric's figure over all items, with its scale."""
    backend = registry.stats_backend() if "default" in registry.names("stats_backends") else None
    scales = {name: _scale(run, name) for name in run.header.metrics}
    return {
        name: (next(_figures(run, name, scale, {None: _sample(run)}, backend))[1]["mean"], scale)
        for name, scale in scales.items()
    }


def _groups(run: RunData) -> dict[str | None, Sequence[int]]:
    """The positions of all items, under None, and of each slice's, under its first spelling."""
    by_name: dict[str, list[int]] = defaultdict(list)
    for position, name in enumerate(run.columns.slices):
        if name is not None:
            by_name[name].append(position)
    spellings: dict[str, str] = {}
    by_slice: dict[str, list[int]] = defaultdict(list)
    for name, positions in by_name.items():
        by_slice[spellings.setdefault(slice_key(name), name)] += positions
    return {None: _sample(run), **dict(sorted(by_slice.items()))}


def _sample(run: RunData) -> Sequence[int]:
    """The items behind the overall figures. A check that stopped early may have run more of a
    small slice than its random sample has, which would give that slice too much weight."""
    rows = range(len(run))
    return [row for row in (run.header.check or {}).get("sample", ()) if row in rows] or rows


def _scale(run: RunData, name: str) -> Scale:
    metric = run.header.metrics[name]
    if metric.scale:
        return metric.scale
    scores: Iterable[float | None] = run.columns.scores[name]
    if metric.lower_is_better and run.header.repeats > 1:  # means of 0 and 1 look like a quantity
        scores = chain.from_iterable(_tries(run, name))
    return infer_scale({s for s in set(scores) if s is not None}, metric.lower_is_better)


def _tries(run: RunData, name: str) -> list[list[float]]:
    """The scores of each item's tries. This decodes every item."""
    scores = ([one.scores.get(name) for one in item.tries or (item,)] for item in run)
    return [[score for score in tries if score is not None] for tries in scores]


def _figures(
    run: RunData,
    name: str,
    scale: Scale,
    groups: dict[str | None, Sequence[int]],
    backend: StatsBackend | None,
) -> Iterator[tuple[str | None, dict[str, Any]]]:
    """The figures of each group. `mean` is the percentile when the scale asks for one."""
    column, named = run.columns.scores[name], run.columns.clusters
    has_clusters = any(named)
    # The mean of an item's tries would hide the slow ones from a percentile.
    tries = _tries(run, name) if scale.percentile is not None and run.header.repeats > 1 else None
    for label, rows in groups.items():
        scored = [row for row in rows if column[row] is not None] if tries or has_clusters else []
        scores = [score for row in rows if (score := column[row]) is not None]
        sample, clusters = scores, None
        if tries:
            sample = [score for row in scored for score in tries[row]]
            clusters = [named[row] or row for row in scored for _ in tries[row]]
        elif any(named[row] for row in scored):
            clusters = [named[row] or row for row in scored]
        binary = scale.kind == "pass_fail" and set(scores) <= {0.0, 1.0}
        yield (
            label,
            {
                "total": len(rows),
                "scored": len(scores),
                "passed": scores.count(1.0) if binary else None,
                "mean": _estimate(sample, scale, clusters, backend),
                "is_rate": is_rate(scale),
            },
        )


def _estimate(
    scores: list[float], scale: Scale, clusters: Clusters, backend: StatsBackend | None
) -> Estimate:
    if backend:
        return estimate_score(backend, scores, scale, clusters)
    if scale.percentile is not None:
        return Estimate(estimate_percentile(scores, scale.percentile).value, n=len(scores))
    return Estimate(sum(scores) / len(scores) if scores else None, n=len(scores))


def _metric_blocks(
    name: str, scale: Scale, figures: dict[str | None, dict[str, Any]], intervals: bool
) -> Iterator[Block]:
    binary = figures[None]["passed"] is not None
    rows = [
        [
            label or OVERALL,
            f"{row['scored']:,} of {row['total']:,}",
            *([f"{row['passed']:,}"] if binary else []),
            format_estimate(row["mean"], scale)
            if intervals
            else format_score(row["mean"].value, scale),
        ]
        for label, row in figures.items()
    ]
    heading = "rate" if scale.kind == "pass_fail" else "mean"
    if scale.percentile is not None:
        heading = f"p{scale.percentile:g}"
    if scale.bounds:
        heading += f" from {scale.bounds[0]:g} to {scale.bounds[1]:g}"
    if intervals:
        heading += " (95% interval)"
        points = [(label or OVERALL, row["mean"]) for label, row in figures.items()]
        yield Intervals(name, points, percent=is_rate(scale), unit=scale.unit)
    yield Table(name, ["slice", "scored", *["passed"] * binary, heading], rows)


def _measured(values: Sequence[float]) -> dict[str, Any] | None:
    if not values:
        return None
    ordered, total = sorted(values), sum(values)
    p95 = ordered[percentile_index(len(ordered), 95)]
    return {"n": len(ordered), "mean": total / len(ordered), "p95": p95, "total": total}


def _per_answer_blocks(run: RunData, figures: dict[str, Any]) -> Iterator[Block]:
    """What the system's answers took. These describe this run; a metric adds an interval."""
    answers = len(run) * run.header.repeats
    if run.header.system is not None or any(figures.values()):
        rows = []
        for name, row in figures.items():
            scale = Scale("quantity", _UNITS[name])
            shown = [
                format_score(row[key], scale) if row else "" for key in ("mean", "p95", "total")
            ]
            rows.append([name, f"{row['n'] if row else 0:,} of {answers:,}", *shown])
        yield Table("Per answer", ["", "measured", "mean", "p95", "total"], rows)
    if reused := run.header.reused:
        yield Text(
            f"{reused:,} of {answers:,} outputs were reused from the cache, and have no latency. "
            "Use --fresh to call the system again."
        )


def without_output(run: RunData, whose: str = "") -> Iterator[Block]:
    """Yields a warning about the items that got no output, which can look like wrong answers."""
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
