"""One rater's work on one queue: what they may see, and what they have said."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from judgekit_core import Example, InputError, Report, Reportable, Text
from judgekit_core.toolkit import as_text, digest, parse_id, parse_label
from judgekit_judges.judges.pairs import PAIR_FIELDS, parse_side
from judgekit_judges.labelling.ledger import Ledger, Row
from judgekit_judges.rubric import USUAL_FIELDS, Rubric

SKIP = "skip"
MAX_NOTE_CHARS = 10_000


@attrs.frozen
class Mark:
    """What a rater said of an item. Of a pair, by where the outputs stood: first or second."""

    choice: str | None = None
    note: str = ""


@attrs.frozen(eq=False)
class Sitting(Reportable):
    ledger: Ledger
    rater: str
    criterion: str
    rubric: Rubric
    pairwise: bool
    items: Sequence[Row] = attrs.field(repr=False)
    notes: Sequence[str] = ()
    """What the user should know, such as that the config does not name this labels file yet."""
    marks: dict[int, Mark] = attrs.field(factory=dict, repr=False)
    """By position in the queue."""

    @property
    def choices(self) -> tuple[str, ...]:
        return ("first", "second", "tie") if self.pairwise else ("pass", "fail")

    def mark(self, position: int) -> Mark:
        return self.marks.get(position, Mark())

    def fields(self, position: int) -> dict[str, str]:
        """The input and what the judge sees beside the output, and nothing else of the row."""
        item = self.items[position]
        example = Example(
            item["id"], item.get("input"), item.get("expected"), None, item.get("context"),
            item.get("slice"), item.get("cluster"), item,
        )  # fmt: skip
        listed = ["input", *(USUAL_FIELDS if self.rubric.fields is None else self.rubric.fields)]
        present = [
            name for name in listed if item.get(name) is not None and name not in PAIR_FIELDS
        ]
        return attrs.evolve(self.rubric, fields=present).shown(example)

    def outputs(self, position: int) -> dict[str, str]:
        item = self.items[position]
        if not self.pairwise:
            return {"output": as_text(item.get("output", ""))}
        sides = self._sides(position)
        return {place: as_text(item.get(f"output_{side}", "")) for place, side in sides.items()}

    def record(self, marks: Mapping[int, Mark]) -> None:
        """Returns once the marks are on disk. An empty mark takes an earlier one back."""
        rows = [self._row(position, mark) for position, mark in marks.items()]
        with self.ledger.held():
            self.ledger.append(rows)
            self.marks.update(marks)

    def resume(self, rows: Sequence[Row]) -> None:
        """Take up this rater's last word on each item."""
        positions = {item["id"]: position for position, item in enumerate(self.items)}
        for row in rows:
            mine = (row.get("rater"), row.get("criterion")) == (self.rater, self.criterion)
            if mine and (id_ := parse_id(row.get("id", "-"))) in positions:
                try:
                    self.marks[positions[id_]] = self._mark_in(row, positions[id_])
                except ValueError as error:
                    raise InputError(f"{self.ledger.path}, id {id_!r}: {error}") from None

    def rows(self) -> list[dict[str, Any]]:
        """The queue with this rater's labels, as the file has them."""
        return [self._row(position, self.mark(position)) for position in range(len(self.items))]

    def report(self) -> Report:
        counts = Counter(row["label"] for row in self.rows() if row["label"])
        skipped = sum(mark.choice == SKIP for mark in self.marks.values())
        labelled, total = counts.total(), len(self.items)
        split = ", ".join(f"{n:,} {label}" for label, n in counts.most_common())
        summary = (
            f"{self.rater} has labelled {labelled:,} of {total:,} items{split and f' ({split})'} "
            f"in {self.ledger.path}."
        )
        notes = [*self.notes]
        if skipped:
            notes.append(
                f"Skipped: {skipped:,}. If those are the hard ones, the judge will look better "
                "than it is."
            )
        data = {"rater": self.rater, "file": self.ledger.path, "items": total}
        data |= {"labelled": labelled, "skipped": skipped, "labels": dict(counts), "notes": notes}
        return Report(f"Labels for {self.criterion}", None, summary, [*map(Text, notes)], data)

    def _sides(self, position: int) -> dict[str, str]:
        """Which output stands where: a coin for each rater and item, the same in every sitting."""
        swapped = int(digest(self.rater.casefold(), self.items[position]["id"])[0], 16) % 2
        return {"first": "b", "second": "a"} if swapped else {"first": "a", "second": "b"}

    def _row(self, position: int, mark: Mark) -> Row:
        if mark.choice not in (*self.choices, SKIP, None):
            raise InputError(f"{mark.choice!r:.60} is not one of {', '.join(self.choices)}, skip.")
        if len(mark.note) > MAX_NOTE_CHARS:
            raise InputError(f"the note is over the limit of {MAX_NOTE_CHARS:,} characters.")
        item, label = self.items[position], None if mark.choice == SKIP else mark.choice
        extra = {"note": mark.note, "skipped": mark.choice == SKIP}
        if self.pairwise:
            sides = self._sides(position)
            label, extra["shown_first"] = sides.get(label or "", label), sides["first"]
        row = {"id": item["id"], "rater": self.rater, "label": label}
        return row | {name: value for name, value in extra.items() if value} | item

    def _mark_in(self, row: Row, position: int) -> Mark:
        if self.pairwise:
            places = {side: place for place, side in self._sides(position).items()}
            choice = {**places, "tie": "tie"}.get(parse_side(row.get("label")) or "")
        else:
            choice = {True: "pass", False: "fail", None: None}[parse_label(row.get("label"))]
        return Mark(choice or (SKIP if row.get("skipped") else None), str(row.get("note") or ""))
