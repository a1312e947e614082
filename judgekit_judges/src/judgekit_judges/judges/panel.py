"""A panel: several judges, one majority, and a file of the items that they disagree on."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import attrs
import msgspec

from judgekit_core import Example, InputError, Judge, Session, Verdict, identify, read_rows
from judgekit_core.toolkit import blind, digest, encode, write_sheet
from judgekit_judges.judges.voting import majority
from judgekit_judges.locking import locked
from judgekit_judges.rubric import Rubric
from judgekit_stats.toolkit import LABELS_FORMAT, PURPOSIVE

Row = dict[str, Any]

_SUFFIXES = (".jsonl", ".csv", ".tsv", ".xlsx")


@attrs.frozen
class Panel:
    """The verdict of more than half of its judges. The panel as a whole gets the card."""

    judges: tuple[Judge, ...] = attrs.field()
    disagreements: Path | None = attrs.field(default=None, eq=False)
    """The file for people to label. By default it is in the store."""

    revision = 1

    @judges.validator
    def _check_judges(self, _: Any, judges: Any) -> None:
        if not isinstance(judges, list | tuple) or len(judges) < 2:
            raise InputError("a panel needs a list of two or more judges, best an odd number.")
        for judge in judges:
            if not callable(getattr(judge, "judge", judge)):
                raise InputError(f"{judge!r:.60} is not a judge that passes or fails one output.")
        if len({digest(identify(judge)) for judge in judges}) < len(judges):
            raise InputError("two of the judges are the same, and would always agree. Remove one.")

    @disagreements.validator
    def _check_file(self, _: Any, path: Path | None) -> None:
        if path is not None and Path(path).suffix.lower() not in _SUFFIXES:
            raise InputError(f"disagreements: end {path} in .jsonl, .csv, .tsv or .xlsx.")

    @property
    def rubric(self) -> Rubric | None:
        """The first judge's, for people to label by."""
        return next((judge.rubric for judge in self.judges if hasattr(judge, "rubric")), None)

    async def judge(self, output: str, example: Example, session: Session) -> Verdict:
        votes = [await session.verdict(judge, output, example) for judge in self.judges]
        verdict = majority(votes)
        details = {
            **(verdict.details or {}),
            "replies": [text for vote in votes for text in (vote.details or {}).get("replies", ())],
            "votes": [{"passed": vote.passed, "reason": vote.reason} for vote in votes],
            "disputed": {True, False} <= {vote.passed for vote in votes},
        }
        if silent := {str(n): v.reason for n, v in enumerate(votes, 1) if v.passed is None}:
            details["silent_members"] = silent
        models = tuple(sorted({model for vote in votes for model in vote.models}))
        return attrs.evolve(verdict, models=models, details=details)

    def disagreements_file(self, folder: Path | None) -> Path | None:
        """Where the disagreements go, given the store's folder."""
        if self.disagreements is not None:
            return Path(self.disagreements)
        return folder and folder / "disagreements" / f"{digest(identify(self))[:12]}.jsonl"

    async def queue(self, output: str, example: Example, session: Session) -> str | None:
        """Add an item to the disagreements when the session ends, and name their file."""
        if (path := self.disagreements_file(session.store.folder)) is None:
            return None
        rows = await session.resource(("disagreements", path), lambda: _added_to(path))
        row = msgspec.json.decode(session.redact.json(encode(_row(output, blind(example)))))
        rows[row["id"]] = row
        return path.as_posix()


def _row(output: str, example: Example) -> Row:
    """An item to label. It holds no verdict, which would sway the person who labels it."""
    item = attrs.asdict(example, recurse=False)
    fields = {**item.pop("fields"), **item, "output": output}
    return {
        # Another run's output for the same item is another thing to label.
        "id": f"{example.id}-{digest(output)[:6]}",
        **{name: value for name, value in fields.items() if name != "id" and value is not None},
        "human": None,
        "sampling": PURPOSIVE,
        "format_version": LABELS_FORMAT,
    }


@contextlib.asynccontextmanager
async def _added_to(path: Path) -> AsyncIterator[dict[str, Row]]:
    """Collects rows by id. What the file already holds stays, since it may have been labelled."""
    new: dict[str, Row] = {}
    try:
        yield new
    finally:
        with locked(path):
            old = [row for _, row in read_rows(path)] if path.exists() else []
            if ids := sorted(new.keys() - {row.get("id") for row in old}):
                write_sheet(path, [*old, *(new[id_] for id_ in ids)])
