"""Turns a comparison into a report."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from judgekit_core import Block, Intervals, Registry, Report, Status, Table, Text
from judgekit_core.toolkit import CAVEATS, OVERALL, Items, without_output
from judgekit_stats.comparing.changes import Change, Compared, metric_name
from judgekit_stats.comparing.items import changed_items, item_pairs, worse_items
from judgekit_stats.comparing.paired import Paired

Tones = Mapping[tuple[str, str | None], Status]


def describe(comparison: Compared, tones: Tones | None = None) -> Report:
    """Return the report on a comparison. `tones` colours its rows, by metric and slice."""
    registry, run = comparison.registry or Registry.discover(), comparison.candidate
    notes = [Text(note) for note in [*_stopped(comparison), *comparison.notes]]
    if run and not comparison.has_baseline:
        alone = run.report(registry, comparison.stats_name)
        return Report("Run", None, "", [*notes, *alone.blocks], alone.data)
    reused = run.header.reused if run else 0
    blocks: list[Block] = [*notes]
    if run and run.header.system:
        blocks.append(Text(f"Outputs reused from earlier runs: {reused:,}."))
    for whose, side in (("the candidate's ", run), ("the baseline's ", comparison.baseline)):
        blocks += without_output(side, whose) if side else ()
    metrics = {}
    for name, scores in comparison.metrics.items():
        changes = [change for change in comparison.changes if change.metric == name]
        blocks += _figures(changes, tones or {})
        blocks += [Text(remark, "warn") for remark in _remarks(comparison, name)]
        blocks += worse_items(comparison, name)
        metrics[name] = _data(comparison, changes, scores)
    if run:
        for sections in registry.plugins.call("report_sections", run=run, registry=registry):
            blocks += sections
    lower = frozenset(name for name, scores in comparison.metrics.items() if scores.lower_is_better)
    scales = {name: scores.scale for name, scores in comparison.metrics.items()}
    blocks.append(Items(lambda: item_pairs(comparison), lower, scales))
    lines = [headline(change) for change in comparison.changes if change.slice is None]
    items = int(comparison.layout.shared.sum())
    data = {"items": items, "reused": reused, "metrics": metrics, "notes": comparison.notes}
    ran, total = int(comparison.layout.ran.sum()), len(comparison.layout.ids)
    data |= {"items_run": ran, "items_total": total, "stopped_early": ran < total}
    return Report("Comparison", None, "\n".join([*lines, *zeros(comparison)]), blocks, data)


def headline(change: Change) -> str:
    """Return a line like `correct: 90.0% to 75.7%, -14.3 (-25.2 to -2.1) points on 42 items.`"""
    scores = change.scores
    if not change.n:
        return f"{change.name}: not estimable, since no item is scored on both sides."
    items = f"{change.n:,}" + (f" of {change.total:,}" if change.n < change.total else "")
    return (
        f"{change.name}: {scores.level(change.baseline)} to {scores.level(change.candidate)}, "
        f"{change.interval}{' points' * scores.is_rate} on {items} items."
    )


def zeros(comparison: Compared) -> Iterator[str]:
    """Yield a warning for each metric on which the candidate scores 0 on every item."""
    for name, scores in comparison.metrics.items():
        candidate = scores.first[1]
        if not scores.lower_is_better and (candidate == 0).any() and not (abs(candidate) > 0).any():
            yield (
                f"{name}: the candidate scores exactly 0, which is likely a configuration error "
                "(a wrong key, path or output format). Read its outputs first."
            )


def _stopped(comparison: Compared) -> Iterator[str]:
    if part := comparison.layout.part:
        sample, further = int(part.sample.sum()), int((part.ran & ~part.sample).sum())
        text = f"The overall figures are from a random {sample:,} of the {len(part.ran):,} items"
        text += f", and {further:,} more count in their slices" if further else ""
        yield f"{text}. The intervals are widened to allow for stopping early."


def _figures(changes: list[Change], tones: Tones) -> Iterator[Block]:
    scores = changes[0].scores
    title = metric_name(changes[0].metric, scores) + " (lower is better)" * scores.lower_is_better
    title += " (advisory)" * (scores.trust == "draft")
    estimates = [(change.slice or OVERALL, change.difference) for change in changes]
    yield Intervals(
        f"{title}: candidate minus baseline",
        estimates,
        0,
        scores.is_rate,
        reference_label="no change",
        lower_is_better=scores.lower_is_better,
        unit=scores.scale.unit,
        flagged={name or OVERALL for metric, name in tones if metric == changes[0].metric},
    )
    columns = ["slice", "scored", "baseline", "candidate", "difference (95% interval)"]
    if scores.scale.percentile is None:  # counts over all items say nothing about a tail
        columns += ["worse", "better", "sign test"]
    # A long table may be cut short, so the slices that were flagged come first.
    rank = {"fail": 0, "warn": 1}
    toned = [(change, tones.get((change.metric, change.slice))) for change in changes]
    toned[1:] = sorted(toned[1:], key=lambda row: rank.get(row[1] or "", 2))
    yield Table(
        title,
        columns,
        [_cells(change)[: len(columns)] for change, _ in toned],
        [tone for _, tone in toned],
    )


def _cells(change: Change) -> list[str]:
    row, level, p = change.row(), change.scores.level, change.p_value
    return [
        change.slice or OVERALL,
        f"{change.n:,} of {row['total']:,}",
        level(row["baseline"]),
        level(row["candidate"]),
        change.interval,
        f"{row['worse']:,}",
        f"{row['better']:,}",
        "not estimable" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}",
    ]


def _remarks(comparison: Compared, name: str) -> Iterator[str]:
    scores, shared = comparison.metrics[name], comparison.layout.shared
    if scores.trust in CAVEATS:
        yield f"{name} {CAVEATS[scores.trust]}"
    was, now = np.isnan(scores.first) & shared
    alike = bool((was == now).all())
    for side, gaps in {"baseline": was & (not alike), "candidate": now}.items():
        if len(rows := np.flatnonzero(gaps)):
            total, id = int(shared.sum()), comparison.layout.ids[rows[0]]
            run = getattr(comparison, side)
            why = run and run.items[run.columns.ids.index(id)].reasons.get(name)
            who = "each side" if alike else f"the {side}"
            yield (
                f"{name}: {who} has {total - len(rows):,} of {total:,} scored, and unscored "
                f"items are left out on both sides. The first is {id}{f': {why}' if why else '.'}"
            )


def _data(comparison: Compared, changes: list[Change], scores: Paired) -> dict[str, Any]:
    items: dict[str, list[str]] = {kind: [] for kind in ("broken", "fixed", "flaky")}
    if scores.rounds or scores.tries > 1:
        for row, kind in changed_items(scores).items():
            if kind in items:
                items[kind].append(comparison.layout.ids[row])
    return changes[0].row() | {
        "lower_is_better": scores.lower_is_better,
        "scale": scores.scale,
        "trust": scores.trust,
        "rechecked": len(scores.rounds),
        "slices": {change.slice: change.row() for change in changes[1:]},
        "items": {"worse": changes[0].worse, "better": changes[0].better, **items},
    }
