"""Exports the items to label as a spreadsheet, and imports their labels."""

import contextlib
from pathlib import Path
from typing import Any

from judgekit_core import InputError, read_rows
from judgekit_core.toolkit import PathLike, column_key, digest, write_sheet
from judgekit_judges.labelling.queue import SKIP, Mark
from judgekit_judges.labelling.sitting import Sitting

_KEY = "judgekit_key"
"""The column that identifies an item, followed by `:LABEL` if it was exported with one."""


def export_sheet(sitting: Sitting, path: PathLike) -> str:
    """Write a row for each item, and return a message. It omits weights, which hint at verdicts."""
    if Path(path).exists():
        raise InputError(f"{path}: it exists, and may hold labels. Remove it, or name another.")
    rows = [
        {"id": item["id"], **sitting.fields(position), **sitting.outputs(position)}
        | {"label": sitting.mark(position).choice, "note": sitting.mark(position).note or None}
        | {"rater": sitting.rater, "sampling": item.get("sampling")}
        | {_KEY: ":".join(filter(None, [_key(sitting, position), sitting.mark(position).choice]))}
        for position, item in enumerate(sitting.items)
    ]
    write_sheet(path, rows)
    return (
        f"Wrote {len(rows):,} items to {path}. Fill in `label` with {_choices(sitting)}, then run "
        "this command with --import in place of --export."
    )


def import_sheet(sitting: Sitting, path: PathLike) -> str:
    """Record all of a sheet's labels, or none if a row is invalid, and return a message."""
    positions = {_key(sitting, position): position for position in range(len(sitting.items))}
    rows, marks = read_rows(path, expect={_KEY, "label"}), {}
    for line, row in rows:
        try:
            choice, note = _choice(sitting, row.get("label")), str(row.get("note") or "").strip()
        except ValueError as error:
            raise rows.error(line, str(error)) from None
        if not (choice or note):
            continue
        key, _, exported = str(row.get(_KEY)).strip().partition(":")
        if (position := positions.get(key)) is None:
            raise rows.error(
                line,
                f"its `{_KEY}` is not in {sitting.rater}'s queue in {sitting.ledger.path}. Keep "
                "that column, and give the --rater and the options that the sheet was made with.",
            )
        if position in marks:
            raise rows.error(line, "this item is also in an earlier row. Keep one of them.")
        old = sitting.mark(position)
        if choice == exported:  # the cell was not edited, so a later change on the page stays
            choice = old.choice or choice
        marks[position] = Mark(choice or old.choice, note or old.note)
    if not marks:
        raise rows.error(None, f"no labels. Fill in `label` with {_choices(sitting)}.")
    changed = {position: mark for position, mark in marks.items() if mark != sitting.mark(position)}
    sitting.record(changed)
    return f"Read {len(marks):,} filled rows from {path}, {len(changed):,} of them new or changed."


def _key(sitting: Sitting, position: int) -> str:
    """A key that spreadsheets leave alone, unlike ids such as 007 and 3-4."""
    item = sitting.items[position]["id"], sitting.recorded(position)
    return "k" + digest(sitting.rater.casefold(), sitting.criterion, item)[:12]


def _choice(sitting: Sitting, cell: Any) -> str | None:
    if (word := column_key(cell)) in (*sitting.choices, SKIP):
        return word
    with contextlib.suppress(ValueError):
        if (label := sitting.kind.parse(cell)) is None:
            return None
        if not sitting.pairwise:
            return sitting.kind.name(label)
    raise ValueError(f"{cell!r:.60} is not a label. Write {_choices(sitting)}.")


def _choices(sitting: Sitting) -> str:
    return f"{', '.join(sitting.choices)} or {SKIP}"
