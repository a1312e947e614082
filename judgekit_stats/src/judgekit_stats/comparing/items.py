"""The items of a comparison that got worse or better."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from judgekit_core import Block, Item, Table, Text
from judgekit_core.toolkit import Pair
from judgekit_stats.comparing.changes import Compared
from judgekit_stats.comparing.paired import Paired

LISTED = 10
"""How many of a metric's worse items the table shows. JSON and HTML have them all."""
BRIEF = 60


def changed_items(scores: Paired) -> dict[int, str]:
    """Return `Paired.kind` for each row on which the two sides differ."""
    rows = np.flatnonzero(scores.moves) if scores.is_quantity else scores.disagreements
    if scores.rounds or scores.tries > 1:
        return {row: scores.kind(row) for row in rows.tolist()}
    words = np.where(scores.losses[rows] > 0, "worse", "better")
    return dict(zip(rows.tolist(), words.tolist(), strict=True))


def worse_items(comparison: Compared, name: str) -> Iterator[Block]:
    """Yield the counts of broken, fixed and flaky items, and a table of the worst items."""
    scores, layout = comparison.metrics[name], comparison.layout
    if (scores.rounds or scores.tries > 1) and len(scores.disagreements) and not scores.is_quantity:
        counts = Counter(changed_items(scores).values())
        yield Text(
            f"{name}: of the items that differ, {counts['broken']:,} broken (worse on every try), "
            f"{counts['fixed']:,} fixed (better on every try) and {counts['flaky']:,} flaky."
            + " The figures above include the rechecks."
            * bool(scores.rounds)
        )
    worse = np.flatnonzero(scores.moves > 0)
    rows = []
    weights = (scores.losses + scores.steady_losses(2))[worse]  # broken items first
    for row in worse[np.argsort(-weights, kind="stable")[:LISTED]].tolist():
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


def item_pairs(comparison: Compared) -> Iterator[Pair]:
    """Yield each of the candidate's items beside the baseline's, for the HTML report."""
    layout, metrics, old = comparison.layout, comparison.metrics, comparison.baseline
    kinds = [changed_items(scores) for scores in metrics.values()]
    losses = np.array([scores.moves for scores in metrics.values()])
    worse, better = (np.max(moved, axis=0).tolist() for moved in (losses > 0, losses < 0))
    position = {id: row for row, id in enumerate(old.columns.ids)} if old else {}

    def bare(side: int, row: int) -> Item:
        """Stands in for the item of a table or a mapping."""
        values = {name: float(scores.first[side, row]) for name, scores in metrics.items()}
        scored = {name: value if value == value else None for name, value in values.items()}
        return Item(layout.ids[row], layout.slices[row], scores=scored)

    ran = layout.ran
    items = comparison.candidate or (bare(1, row) for row in range(len(layout.ids)))
    for row, item in enumerate(items):
        if not ran[row]:
            continue
        was = None
        if layout.shared[row]:
            was = old.items[position[item.id]] if old else bare(0, row)
        words = {found[row] for found in kinds if row in found} - {"worse", "better"}
        yield Pair(was, item, worse[row], better[row], ", ".join(sorted(words)))
