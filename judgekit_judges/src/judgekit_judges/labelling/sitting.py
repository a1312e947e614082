"""One rater labelling one sample: what they are shown, and how their labels are stored."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from string import ascii_lowercase, digits
from typing import Any

import attrs

from judgekit_core import CannotFinish, Example, InputError, Report, Text
from judgekit_core.toolkit import ItemView, as_text, digest, parse_id
from judgekit_judges.conversations import turns_before_output
from judgekit_judges.judges.pairs import PAIR_FIELDS
from judgekit_judges.kinds.base import Kind
from judgekit_judges.kinds.figures import Label
from judgekit_judges.labelling.ledger import Row
from judgekit_judges.labelling.queue import SKIP, Mark, Queue
from judgekit_judges.rubric import USUAL_FIELDS, Rubric, as_passages
from judgekit_judges.views import example_view

_PLACES = {"first": "1", "second": "2"}
_RESERVED_KEYS = "sun"  # skip, undo and note


@attrs.define(eq=False, kw_only=True)
class Sitting(Queue):
    """A labelling session. `items` has the sampled rows and `marks` the rater's labels."""

    criterion: str
    rubric: Rubric
    kind: Kind
    hidden: Collection[str] = ()
    """Fields that the judge sees and the page leaves out, because they give the label away."""

    @property
    def pairwise(self) -> bool:
        """Whether the rater picks one of two outputs, which are shown in random order."""
        return self.kind.compares and {*self.kind.labels} <= {"a", "b", "tie"}

    @property
    def keys(self) -> Mapping[str, str]:
        names = [self.kind.name(label) for label in self.kind.labels]
        if self.pairwise:
            return _PLACES | ({"tie": "t"} if "tie" in names else {})
        return _keys(names if self.kind.scale.kind == "rating" else names[::-1])

    def about(self) -> dict[str, str]:
        guide = {"guideTitle": "Rubric", "guide": self.rubric.text}
        return {"title": self.criterion, "file": self.ledger.path.name, "done": "labelled", **guide}

    def view(self, position: int) -> ItemView:
        """Show only the input and what the judge sees, since other columns could bias a rater."""
        return self._view(position, self.hidden)

    def _view(self, position: int, hidden: Collection[str] = ()) -> ItemView:
        item = self.items[position]
        usual: Row = {x: item.get(x) for x in ("input", "expected", "output", "context", "cluster")}
        example = Example(item["id"], **usual, fields=item)
        listed = ["input", *(USUAL_FIELDS if self.rubric.fields is None else self.rubric.fields)]
        left_out = {*PAIR_FIELDS, "output", "messages", *hidden}
        shown = [name for name in listed if name not in left_out]
        return example_view(example, shown, self._headings(position))

    def fields(self, position: int) -> dict[str, str]:
        """Return a sheet's columns besides the outputs, as text by name."""
        view, texts = self._view(position), {}
        for name, value in view.fields.items():
            if value is not None:
                texts[name] = as_passages(value) if name == "context" else as_text(value)
        for heading, answer in view.answers.items():
            prefix = f"{heading}_" * (len(view.answers) > 1)
            if answer.context is not None:
                texts[f"{prefix}context"] = as_passages(answer.context)
            if turns := turns_before_output(answer.messages, view.fields["input"]):
                texts[f"{prefix}conversation"] = turns
        return texts

    def outputs(self, position: int) -> dict[str, str]:
        """Return the item's outputs by their headings, in the order shown."""
        return {name: x.output or "" for name, x in self.view(position).answers.items()}

    def recorded(self, position: int) -> dict[str, str]:
        """Return the same outputs as the file has them, before they are parsed."""
        item = self.items[position]
        return {x: as_text(item.get(field, "")) for x, field in self._headings(position).items()}

    def row(self, position: int, mark: Mark) -> Row:
        item, label = self.items[position], self._labels(position).get(mark.choice or "")
        # A rating stays a number.
        stored = label if label is None or type(label) is int else self.kind.name(label)
        extra = {"note": mark.note, "skipped": mark.choice == SKIP}
        if self.pairwise:
            extra["shown_first"] = self._sides(position)["first"]
        row = {"id": item["id"], "rater": self.rater, "label": stored}
        return row | {name: value for name, value in extra.items() if value} | item

    def read(self, rows: Sequence[Row]) -> Iterator[tuple[int, Mark]]:
        positions = {item["id"]: position for position, item in enumerate(self.items)}
        absent = set(positions)
        for row in rows:
            if row.get("criterion") != self.criterion:
                continue
            if (position := positions.get(id_ := parse_id(row.get("id", "-")))) is None:
                continue
            if all(row.get(name) == self.items[position].get(name) for name in self.kind.outputs):
                absent.discard(id_)
            if row.get("rater") == self.rater:
                try:
                    yield position, self._mark_in(row, position)
                except ValueError as error:
                    raise InputError(f"{self.ledger.path}, id {id_!r}: {error}") from None
        if absent:
            raise CannotFinish(
                f"{self.ledger.path} was moved or replaced, and no longer holds this sample. Put "
                "it back, or run `judgekit label` again."
            )

    def rows(self) -> list[dict[str, Any]]:
        """Return a row for each item with this rater's label, as the file has it."""
        return [self.row(position, self.mark(position)) for position in range(len(self.items))]

    def report(self) -> Report:
        counts = Counter(str(row["label"]) for row in self.rows() if row["label"] is not None)
        skipped = sum(mark.choice == SKIP for mark in self.marks.values())
        labelled, total = counts.total(), len(self.items)
        split = ", ".join(
            f"{n:,} {'rated ' * label[-1].isdigit()}{label}" for label, n in counts.most_common()
        )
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

    def _headings(self, position: int) -> dict[str, str]:
        """Each output's heading, with its field."""
        if self.pairwise:
            return {place: f"output_{side}" for place, side in self._sides(position).items()}
        return {name: name for name in self.kind.outputs}

    def _sides(self, position: int) -> dict[str, str]:
        """Which output is shown where: random for each rater and item, and stable across runs."""
        swapped = int(digest(self.rater.casefold(), self.items[position]["id"])[0], 16) % 2
        return {"first": "b", "second": "a"} if swapped else {"first": "a", "second": "b"}

    def _labels(self, position: int) -> dict[str, Label]:
        """The label that each choice stands for on this item."""
        if self.pairwise:
            return {**self._sides(position), "tie": "tie"}
        return {self.kind.name(label): label for label in self.kind.labels}

    def _mark_in(self, row: Row, position: int) -> Mark:
        choices = {label: choice for choice, label in self._labels(position).items()}
        label = self.kind.parse(row.get("label"))
        unlabelled = SKIP if row.get("skipped") else None
        return Mark(unlabelled if label is None else choices[label], str(row.get("note") or ""))


def _keys(names: Sequence[str]) -> dict[str, str]:
    """A key for each label: its digit, or else the first free one of its characters."""
    keys = {name: name for name in names if len(name) == 1 and name in digits}
    for name in names:
        own = "0" if name == "10" else name.lower()
        free = [
            key for key in digits + ascii_lowercase if key not in {*keys.values(), *_RESERVED_KEYS}
        ]
        keys.setdefault(name, next((key for key in (*own, *free) if key in free), ""))
    return {name: keys[name] for name in names}
