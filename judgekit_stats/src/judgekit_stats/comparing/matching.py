"""Matches two runs' metrics and items, and refuses two runs that cannot be compared."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from judgekit_core import InputError
from judgekit_core.toolkit import differences, unknown
from judgekit_stats.comparing.paired import Rows
from judgekit_stats.comparing.scores import Scores, decoded


def same_metrics(old: Scores, new: Scores, only: Collection[str]) -> tuple[Scores, Scores]:
    """Return both sides with the same metrics, or raise if they were graded differently."""
    named = new if new.run or not old.run else old
    names = list(only or named.metrics)
    for name in names:
        if name not in named.metrics:
            raise unknown("metric", name, named.metrics, named.name)
    if old.run and new.run:
        _check_graders(old, new, only or {**old.metrics, **new.metrics})
    elif len(names) > 1:
        raise InputError(
            f"{named.name} has the metrics {', '.join(names)}, and the other side has one score "
            "an item. Choose one with --metric."
        )
    old, new = (
        side.only({name: name if side.run else next(iter(side.metrics)) for name in names})
        for side in (old, new)
    )
    return old, new


def _check_graders(old: Scores, new: Scores, names: Iterable[str]) -> None:
    problems, alike = [], False
    for name in names:
        if name not in old.metrics or name not in new.metrics:
            problems.append(f"{name}: only {(old if name in old.metrics else new).name} has it")
            continue
        changed = list(differences(old.metrics[name].identity, new.metrics[name].identity))
        changed = changed or _other_model(old.metrics[name].card, new.metrics[name].card)
        problems += [f"{name}: {difference[:300]}" for difference in changed]
        alike |= not changed
    if problems:
        raise InputError(
            "the two runs were graded differently, so a difference could come from the grading.\n"
            + "".join(f"  {problem}\n" for problem in problems[:12])
            + f"Grade the baseline's stored outputs the new way: {_regrade(old)}. "
            + "`judgekit check` does this automatically."
            + (" Or choose the metrics that match with --metric." if alike else "")
        )


def _other_model(old: Mapping[str, Any] | None, new: Mapping[str, Any] | None) -> list[str]:
    """A provider can put another model behind the same name."""
    if not (old and new):
        return []
    was, now = old.get("models"), new.get("models")
    if was and now and set(was) != set(now):
        return [f"the judge's model was {', '.join(was)} and is now {', '.join(now)}"]
    if old.get("generation", 0) != new.get("generation", 0):
        return ["the judge was recalibrated between them, and its model may have changed"]
    return []


def _regrade(old: Scores) -> str:
    path = (old.run and old.run.path) or "BASELINE"
    return f"`judgekit run --regrade {path} --out {path}`"


def same_items(old: Scores, new: Scores, shared: bool) -> tuple[Rows, list[str]]:
    """Return each candidate item's row in the baseline (-1 for none), and notes on the rest."""
    if old.ids == new.ids:
        positions = np.arange(len(new.ids))
    else:
        position = {id: row for row, id in enumerate(old.ids)}
        positions = np.array([position.get(id, -1) for id in new.ids])
    gone = np.ones(len(old.ids), dtype=bool)
    gone[positions[positions >= 0]] = False
    edits = edited_fields(old, new)
    edited = [row for row, id in enumerate(new.ids) if id in edits]
    kinds = {
        f"only in {old.name}": [old.ids[row] for row in np.flatnonzero(gone).tolist()],
        f"only in {new.name}": [new.ids[row] for row in np.flatnonzero(positions < 0).tolist()],
        "with another input or expected answer": [new.ids[row] for row in edited],
    }
    positions[edited] = -1
    found = "; ".join(f"{len(ids):,} {how} ({some(ids)})" for how, ids in kinds.items() if ids)
    if not found:
        return positions, []
    common = int((positions >= 0).sum())
    if shared and common:
        return positions, [f"Only the {common:,} shared items are compared. Left out: {found}."]
    remedy = (
        f"Compare the {common:,} that they share with --shared (in Python, shared=True), or save "
        "a new baseline."
        if common
        else "They share none: check that the ids match, or save a new baseline."
    )
    if edited:
        remedy += f" If only expected answers changed, regrade the baseline: {_regrade(old)}."
    raise InputError(f"the two runs have different items: {found}. {remedy}")


def some(ids: Sequence[str]) -> str:
    """Return the first few ids, for a message."""
    return ", ".join(id[:40] for id in ids[:3]) + ", …" * (len(ids) > 3)


class _Task(msgspec.Struct, gc=False):
    id: str
    input: Any = None
    expected: Any = None
    references: dict[str, str] = {}


def edited_fields(old: Scores, new: Scores) -> dict[str, list[str]]:
    """Return the changed fields of each edited item, by id, as far as the two runs record them."""
    if not (old.run and new.run):
        return {}
    if old.run.header.dataset_hash == new.run.header.dataset_hash != "":
        return {}
    before, edits = decoded(old.run, _Task), {}
    if old.ids != new.ids:
        stored = {task.id: task for task in before}
        before = (stored.get(id) or _Task(id) for id in new.ids)
    for was, task in zip(before, decoded(new.run, _Task), strict=True):
        if was != task:
            parts = {"input": (was.input, task.input), "expected": (was.expected, task.expected)}
            parts |= {name: (v, task.references.get(name)) for name, v in was.references.items()}
            if names := [name for name, pair in parts.items() if _differ(*pair)]:
                edits[task.id] = names
    return edits


def _differ(was: Any, now: Any) -> bool:
    # A CSV file gives as text the number that a JSON file gives as a number.
    return was is not None and now is not None and was != now and str(was) != str(now)
