"""Describes a comparison."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from judgekit_core import Block, Intervals, Item, Registry, Report, Status, Table, Text
from judgekit_core.toolkit import CAVEATS, OVERALL, Items, Pair, without_output
from judgekit_stats.comparing.comparison import Change, Comparison, Paired

LISTED = 10
"""How many of a metric's worse items the table shows. JSON and HTML have them all."""
BRIEF = 60
Tones = Mapping[tuple[str, str | None], Status]


def describe(comparison: Comparison, tones: Tones | None = None) -> Report:
    """`tones` colours the rows, by metric and slice."""
    registry, run = comparison.registry or Registry.discover(), comparison.candidate
    notes = [Text(note) for note in comparison.notes]
    if run and not comparison.has_baseline:
        alone = run.report(registry, comparison.stats_name)
        return Report("Run", None, "", [*notes, *alone.blocks], alone.data)
    blocks: list[Block] = [*notes]
    for whose, side in (("the candidate's ", run), ("the baseline's ", comparison.baseline)):
        blocks += without_output(side, whose) if side else ()
    metrics = {}
    for name, scores in comparison.metrics.items():
        changes = [change for change in comparison.changes if change.metric == name]
        blocks += _figures(changes, tones or {})
        blocks += [Text(remark, "warn") for remark in _remarks(comparison, name)]
        blocks += _worse_items(comparison, name)
        metrics[name] = _data(comparison, changes, scores)
    if run:
        for sections in registry.plugins.call("report_sections", run=run, registry=registry):
            blocks += sections
    lower = frozenset(name for name, scores in comparison.metrics.items() if scores.lower_is_better)
    blocks.append(Items(lambda: _pairs(comparison), lower))
    lines = [headline(change) for change in comparison.changes if change.slice is None]
    return Report("Comparison", None, "\n".join([*lines, *zeros(comparison)]), blocks, {
        "items": int(comparison.layout.shared.sum()), "metrics": metrics, "notes": comparison.notes
    })  # fmt: skip


def headline(change: Change) -> str:
    """As in `correct: 90.0% to 75.7%, -14.3 (-25.2 to -2.1) points on 42 items.`"""
    scores = change.scores
    if not change.n:
        return f"{change.name}: not estimable, since no item is scored on both sides."
    items = f"{change.n:,}" + (f" of {change.total:,}" if change.n < change.total else "")
    return (
        f"{change.name}: {scores.level(change.baseline)} to {scores.level(change.candidate)}, "
        f"{change.interval}{' points' * scores.is_rate} on {items} items."
    )


def zeros(comparison: Comparison) -> Iterator[str]:
    for name, scores in comparison.metrics.items():
        candidate = scores.first[1]
        if not scores.lower_is_better and (candidate == 0).any() and not (abs(candidate) > 0).any():
            yield (
                f"{name}: the candidate scores exactly 0, which is likely a set-up fault (a wrong "
                "key, path or output format) and not its quality. Read its outputs first."
            )


def _figures(changes: list[Change], tones: Tones) -> Iterator[Block]:
    scores = changes[0].scores
    title = changes[0].metric + " (lower is better)" * scores.lower_is_better
    estimates = [(change.slice or OVERALL, change.difference) for change in changes]
    yield Intervals(f"{title}: candidate minus baseline", estimates, 0, scores.is_rate)
    columns = ["slice", "scored", "baseline", "candidate", "difference (95% interval)"]
    # A long table may be cut short, so the slices that were flagged come first.
    rank = {"fail": 0, "warn": 1}
    toned = [(change, tones.get((change.metric, change.slice))) for change in changes]
    toned[1:] = sorted(toned[1:], key=lambda row: rank.get(row[1] or "", 2))
    yield Table(
        title,
        [*columns, "worse", "better", "sign test"],
        [_cells(change) for change, _ in toned],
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


def _remarks(comparison: Comparison, name: str) -> Iterator[str]:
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


def _kinds(scores: Paired) -> dict[int, str]:
    rows = scores.disagreements
    if scores.rounds or scores.candidate.shape[1] > 1:
        return {row: scores.kind(row) for row in rows.tolist()}
    words = np.where(scores.losses[rows] > 0, "worse", "better")
    return dict(zip(rows.tolist(), words.tolist(), strict=True))


def _worse_items(comparison: Comparison, name: str) -> Iterator[Block]:
    scores, layout = comparison.metrics[name], comparison.layout
    if scores.rounds or (scores.candidate.shape[1] > 1 and len(scores.disagreements)):
        counts = Counter(_kinds(scores).values())
        yield Text(
            f"{name}: of the items that differ, {counts['broken']:,} broken (worse on every try), "
            f"{counts['fixed']:,} fixed (better on every try) and {counts['flaky']:,} flaky."
            + " The figures above take in the rechecks."
            * bool(scores.rounds)
        )
    worse = np.flatnonzero(scores.losses > 0)
    rows = []
    for row in worse[np.argsort(-scores.evidence[worse], kind="stable")[:LISTED]].tolist():
        item = comparison.candidate.items[row] if comparison.candidate else None
        tries = scores.rounds.get(row, [scores.first[:, row]])
        was, now = (" ".join(f"{value:.4g}" for value in side) for side in zip(*tries, strict=True))
        cells = [layout.ids[row], layout.slices[row] or "", scores.kind(row), was, now]
        rows.append([*cells, _why(item, name, scores.lower_is_better) if item else ""])
    shown = f" ({LISTED} of {len(worse):,})" if len(worse) > LISTED else ""
    columns = ["id", "slice", "change", "baseline", "candidate", "output and reason"]
    if rows:
        used = [position for position in range(len(columns)) if any(r[position] for r in rows)]
        yield Table(
            f"{name}: items that got worse{shown}",
            [columns[position] for position in used],
            [[row[position] for position in used] for row in rows],
        )


def _why(item: Item, metric: str, lower_is_better: bool) -> str:
    """The output and the reason of the item's worst try."""
    scored = [one for one in item.tries if one.scores.get(metric) is not None]
    worst = max if lower_is_better else min
    shown = worst(scored, key=lambda one: one.scores[metric] or 0) if scored else item
    output = "" if shown.output is None else f"“{_brief(shown.output)}”"
    return f"{output} {_brief(shown.reasons.get(metric) or '')}".strip()


def _brief(text: str) -> str:
    words = " ".join(text[: 4 * BRIEF].split())
    return words[:BRIEF] + "…" * (len(words) > BRIEF)


def _data(comparison: Comparison, changes: list[Change], scores: Paired) -> dict[str, Any]:
    items: dict[str, list[str]] = {kind: [] for kind in ("broken", "fixed", "flaky")}
    if scores.rounds or scores.candidate.shape[1] > 1:
        for row, kind in _kinds(scores).items():
            if kind in items:
                items[kind].append(comparison.layout.ids[row])
    return changes[0].row() | {
        "lower_is_better": scores.lower_is_better,
        "trust": scores.trust,
        "rechecked": len(scores.rounds),
        "slices": {change.slice: change.row() for change in changes[1:]},
        "items": {"worse": changes[0].worse, "better": changes[0].better, **items},
    }


def _pairs(comparison: Comparison) -> Iterator[Pair]:
    layout, metrics, old = comparison.layout, comparison.metrics, comparison.baseline
    kinds = [_kinds(scores) for scores in metrics.values()]
    losses = np.array([scores.losses for scores in metrics.values()])
    worse, better = (np.max(moved, axis=0).tolist() for moved in (losses > 0, losses < 0))
    position = {id: row for row, id in enumerate(old.columns.ids)} if old else {}

    def bare(side: int, row: int) -> Item:
        """Stands in for the item of a table or a mapping."""
        values = {name: float(scores.first[side, row]) for name, scores in metrics.items()}
        scored = {name: value if value == value else None for name, value in values.items()}
        return Item(layout.ids[row], layout.slices[row], scores=scored)

    items = comparison.candidate or (bare(1, row) for row in range(len(layout.ids)))
    for row, item in enumerate(items):
        was = None
        if layout.shared[row]:
            was = old.items[position[item.id]] if old else bare(0, row)
        words = {found[row] for found in kinds if row in found} - {"worse", "better"}
        yield Pair(was, item, worse[row], better[row], ", ".join(sorted(words)))
