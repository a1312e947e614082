"""The state behind the page: a list of items, and a log of a person's choices and notes.

The log file is the only state. Marks and the undo history are replayed from it, so every tab,
reload and restart sees the same thing. A change names only the parts that it changes.
"""

import abc
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs

from judgekit_core import InputError, Reportable
from judgekit_core.toolkit import ItemView
from judgekit_judges.labelling.ledger import Ledger, Row

SKIP = "skip"
MAX_NOTE_CHARS = 10_000


@attrs.frozen
class Mark:
    """A person's choice, note and edits for one item."""

    choice: str | None = None
    """One of the queue's `choices`. For a pair it is a position: first or second."""
    note: str = ""
    edits: dict[str, Any] = attrs.Factory(dict)
    """New values for the item's fields, in a review."""


@attrs.define(eq=False)
class Queue(Reportable, abc.ABC):
    """Items for one person to go through. Call `refresh` once before use."""

    ledger: Ledger
    rater: str
    items: Sequence[Row] = attrs.field(repr=False)
    notes: list[str] = attrs.Factory(list)
    """Messages for the user, such as that the config does not name this labels file yet."""
    marks: dict[int, Mark] = attrs.field(factory=dict, init=False, repr=False)
    """By position in the queue."""
    _history: list[tuple[int, str | None]] = attrs.field(factory=list, init=False, repr=False)
    """Each choice that can be undone: its position, and the choice that it replaced."""
    _version: object = attrs.field(factory=object, init=False, repr=False)

    @property
    @abc.abstractmethod
    def keys(self) -> Mapping[str, str]:
        """Each choice apart from skipping, with its key on the keyboard."""

    @abc.abstractmethod
    def about(self) -> dict[str, str]:
        """The page's `title`, its `guide` and `guideTitle`, the `file` and the word for `done`."""

    @abc.abstractmethod
    def view(self, position: int) -> ItemView:
        """What the person is shown of an item."""

    @abc.abstractmethod
    def row(self, position: int, mark: Mark) -> Row:
        """The log's row for a mark."""

    @abc.abstractmethod
    def read(self, rows: Sequence[Row]) -> Iterable[tuple[int, Mark]]:
        """The marks in the log's rows, oldest first, each with its position."""

    def texts(self, position: int) -> dict[str, str]:
        """The item's texts that the person can change, by name."""
        return {"note": self.mark(position).note}

    def edited(self, position: int, texts: Mapping[str, str]) -> dict[str, Any]:
        """The item's `Mark.edits` once these fields have these texts."""
        if texts:
            raise InputError(f"{next(iter(texts))!r:.60} cannot be edited here.")
        return {}

    def before_save(self, marks: Mapping[int, Mark]) -> None:
        """Called with the log locked, before these marks are added. An error stops the save."""
        return

    @property
    def choices(self) -> tuple[str, ...]:
        """The possible choices for an item, apart from skipping it."""
        return tuple(self.keys)

    @property
    def undoable(self) -> int | None:
        """The position of the last choice that was made, or None."""
        return self._history[-1][0] if self._history else None

    def mark(self, position: int) -> Mark:
        """The current mark of an item."""
        return self.marks.get(position, Mark())

    def refresh(self) -> None:
        """Bring the marks up to date with the file."""
        if self.ledger.version() != self._version:
            with self.ledger.lock():
                self._replay()

    def record(self, marks: Mapping[int, Mark]) -> None:
        """Replace the marks at these positions. Returns once they are on disk."""
        with self.ledger.lock():
            self._replay()
            self._append(marks)

    def change(self, position: int, choice: str | None, texts: Mapping[str, str]) -> None:
        """Set an item's choice, unless it is None, and these `texts`. Its other parts stay."""
        with self.ledger.lock():
            self._replay()
            old, fields = self.mark(position), dict(texts)
            note = fields.pop("note", old.note).strip()
            new = Mark(choice or old.choice, note, self.edited(position, fields))
            self._append({} if new == old else {position: new})

    def undo(self, position: int) -> None:
        """Undo the last choice, which the caller expects to be at `position`."""
        with self.ledger.lock():
            self._replay()
            if self.undoable != position:
                raise InputError("another tab has made a later choice, so nothing was undone.")
            before = self._history[-1][1]
            self._append({position: attrs.evolve(self.mark(position), choice=before)})

    def _replay(self) -> None:
        if (version := self.ledger.version()) != self._version:
            marks = list(self.read(self.ledger.rows()))
            self.marks, self._history, self._version = {}, [], version
            self._apply(marks)

    def _append(self, marks: Mapping[int, Mark]) -> None:
        for mark in marks.values():
            if mark.choice not in (*self.choices, SKIP, None):
                choices = ", ".join([*self.choices, SKIP])
                raise InputError(f"{mark.choice!r:.60} is not one of {choices}.")
            if len(mark.note) > MAX_NOTE_CHARS:
                raise InputError(f"the note is over the limit of {MAX_NOTE_CHARS:,} characters.")
        self.before_save(marks)
        self.ledger.append([self.row(position, mark) for position, mark in marks.items()])
        self._version = self.ledger.version()
        self._apply(marks.items())

    def _apply(self, marks: Iterable[tuple[int, Mark]]) -> None:
        for position, mark in marks:
            before = self.mark(position).choice
            self.marks[position] = mark
            # An undo is an ordinary row that reverses the last choice.
            if self._history[-1:] == [(position, mark.choice)]:
                self._history.pop()
            elif mark.choice != before:
                self._history.append((position, before))
