"""A draft dataset: the cases that were kept, and what was dropped and why."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import Block, Cost, InputError, Report, Reportable, Table, Text
from judgekit_core.toolkit import PathLike, encode, reading, writing

Case = dict[str, Any]
DEFAULT_DRAFT = "draft.jsonl"


class Dropped(Exception):
    """Raised for a case or a trace that is left out of the draft."""

    def __init__(self, reason: str, example: str = "") -> None:
        super().__init__(reason, example)
        self.reason, self.example = reason, example


@attrs.frozen(repr=False)
class Draft(Reportable):
    """What `generate_dataset` or `dataset_from_traces` made."""

    cases: Sequence[Case]
    """The rows of the draft, which `load_dataset` accepts."""
    dropped: Sequence[Dropped]
    unit: str
    """The unit of the counts: `cases` or `conversations`."""
    path: PathLike | None = None
    """The file that was written."""
    skipped: Mapping[str, str] = attrs.Factory(dict)
    """The files that were not read, each with its reason."""
    notes: Sequence[Text] = ()
    cost: Cost | None = None
    finished: bool = True
    """False when some of the work could not be done."""

    def rows(self) -> list[Case]:
        """One row for each case."""
        return list(self.cases)

    def reasons(self) -> dict[str, int]:
        """How many were dropped for each reason, most frequent first."""
        return dict(Counter(drop.reason for drop in self.dropped).most_common())

    def save(self, path: PathLike | None, force: bool) -> "Draft":
        """Write the cases, if there are any. A file with other content needs `force`."""
        if path is None or not self.cases:
            return self
        content = b"".join(encode(case) + b"\n" for case in self.cases)
        if Path(path).is_file() and not force:
            with reading(path) as file:
                if file.read(len(content) + 1) not in (b"", content):
                    cached = " The model's replies are cached." * (self.cost is not None)
                    raise InputError(
                        f"{path} already exists with other content. Name another file with --out, "
                        f"or replace it with --force.{cached}"
                    )
        with writing(path) as file:
            file.write(content)
        return attrs.evolve(self, path=path)

    def report(self) -> Report:
        """The counts by slice and by reason. An empty or incomplete draft exits with code 3."""
        kept, total = len(self.cases), len(self.cases) + len(self.dropped)
        slices = Counter(case["slice"] for case in self.cases if "slice" in case)
        examples = {drop.reason: " ".join(drop.example.split()) for drop in self.dropped[::-1]}
        reasons = [[why, f"{n:,}", examples[why][:160]] for why, n in self.reasons().items()]
        tables = [
            Table("Kept", ["slice", self.unit], [[name, f"{n:,}"] for name, n in slices.items()]),
            Table("Dropped", ["reason", self.unit, "for example"], reasons),
            Table(
                f"Files not read: {len(self.skipped):,}",
                ["file", "reason"],
                list(self.skipped.items())[:20],
            ),
        ]
        blocks: list[Block] = [*(table for table in tables if table.rows), *self.notes]
        if self.cost is not None:
            blocks.append(Text(str(self.cost)))
        summary = f"Kept {kept:,} of {total:,} {self.unit} ({kept / max(total, 1):.0%})."
        if self.path:
            summary += f" Wrote {self.path}. Review it with `judgekit dataset review {self.path}`."
        elif not kept:
            summary += " Nothing was written."
        data = {
            "out": self.path and str(self.path),
            "kept": kept,
            "total": total,
            "slices": dict(slices),
            "dropped": self.reasons(),
            "skipped": self.skipped,
            "notes": [note.text for note in self.notes],
            "cost": self.cost,
        }
        return Report("Draft dataset", None, summary, blocks, data, self.finished and kept > 0)


def check_out(out: PathLike | None, source: PathLike) -> None:
    """Refuse, before any work, a file that the draft cannot be written to."""
    if out is None:
        return
    if Path(out).resolve() == Path(source).resolve():
        raise InputError(f"--out would replace {source}. Name another file.")
    if Path(out).suffix.lower() != ".jsonl" or Path(out).is_dir():
        raise InputError(f"{out}: a draft is JSON Lines. Name a file that ends in .jsonl.")
