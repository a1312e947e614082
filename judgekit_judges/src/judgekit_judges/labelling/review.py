"""Reviewing a draft dataset: accept, edit or reject each case, into the golden set."""

import contextlib
import getpass
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import msgspec

from judgekit_core import (
    CannotFinish,
    Example,
    InputError,
    Registry,
    Report,
    Text,
    load_config,
    load_dataset,
)
from judgekit_core.toolkit import (
    DEFAULT_CONFIG,
    RECORDED_FIELDS,
    ItemView,
    PathLike,
    as_text,
    check_format,
    counted,
    digest,
    encode,
    parse_id,
    plain,
    reading,
    writing,
)
from judgekit_judges.labelling.ledger import Ledger, Row
from judgekit_judges.labelling.queue import SKIP, Mark, Queue
from judgekit_judges.labelling.server import serve
from judgekit_judges.locking import locked
from judgekit_judges.views import example_view

REVIEW_FORMAT = 1
ACCEPT, REJECT = "accept", "reject"
EDITABLE = ("input", "expected")
_NOT_LISTED = RECORDED_FIELDS | {"id", "slice", "cluster", "output", "quote", "variation_of"}
GUIDE = """\
Accept a case when:
- a real user might ask it;
- it makes sense without the source in view;
- its expected answer and expected tool calls are right and complete, going by the source or the \
recorded conversation.

Edit a case that is nearly right, and then accept it. Reject the rest."""


@attrs.define(eq=False, kw_only=True)
class Review(Queue):
    """The review of a draft. `items` has its cases and `marks` the decisions on them."""

    golden: Path
    _accepted_by: dict[int, str] = attrs.field(factory=dict, init=False, repr=False)
    """The reviewer of each case that has been accepted at any time."""

    @property
    def keys(self) -> Mapping[str, str]:
        return {ACCEPT: "a", REJECT: "r"}

    def decide(self, position: int, choice: str, edits: Mapping[str, Any] | None = None) -> None:
        """Accept, reject or skip the case at `position`, with new values for any of its fields."""
        self.refresh()
        old = self.mark(position)
        self.record({position: Mark(choice, old.note, {**old.edits, **(edits or {})})})

    def case(self, position: int) -> Row:
        """Return a case with its edits."""
        return _without_nulls(self.items[position] | self.mark(position).edits)

    def about(self) -> dict[str, str]:
        guide = {"guideTitle": "What to check", "guide": GUIDE}
        return {"title": "Review", "file": self.golden.name, "done": "reviewed", **guide}

    def view(self, position: int) -> ItemView:
        [example] = load_dataset([case := self.case(position)])
        answered = {"output": "output"} if case.keys() & {"output", "messages"} else {}
        # The reviewer accepts the whole case, so every field that may affect a score is shown.
        hidden = _NOT_LISTED | ({"turns"} if "messages" in case else set())
        view = example_view(example, [name for name in case if name not in hidden], answered)
        quotes = case.get("quote", [])
        quotes = tuple(map(as_text, quotes if isinstance(quotes, list) else [quotes]))
        return attrs.evolve(
            view,
            fields={**view.fields, "quote": "\n".join(quotes) or None},
            quotes=quotes,
            tags={"edited": "warn"} if self.mark(position).edits else {},
        )

    def texts(self, position: int) -> dict[str, str]:
        case = self.case(position)
        return {name: as_text(case.get(name, "")) for name in EDITABLE} | super().texts(position)

    def edited(self, position: int, texts: Mapping[str, str]) -> dict[str, Any]:
        super().edited(position, {name: x for name, x in texts.items() if name not in EDITABLE})
        draft = self.items[position]
        new = {name: _parsed(name, text, draft.get(name)) for name, text in texts.items()}
        return {n: x for n, x in (self.mark(position).edits | new).items() if x != draft.get(n)}

    def row(self, position: int, mark: Mark) -> Row:
        case = self.items[position]
        about = {"id": case["id"], "case": _hash(case), "reviewer": self.rater}
        return {"format_version": REVIEW_FORMAT, **about, **attrs.asdict(mark)}

    def read(self, rows: Sequence[Row]) -> Iterator[tuple[int, Mark]]:
        if self.marks and not rows:
            raise CannotFinish(f"{self.ledger.path} was moved. Put it back to continue.")
        positions = {_hash(case): position for position, case in enumerate(self.items)}
        for row in rows:
            if (position := positions.get(row["case"])) is not None:
                if row["choice"] == ACCEPT:
                    self._accepted_by[position] = row["reviewer"]
                yield position, Mark(row["choice"], row["note"], row["edits"])

    def before_save(self, marks: Mapping[int, Mark]) -> None:
        # The golden set goes first, so that the log never holds a decision that took no effect.
        with _editing(self.golden) as lines:
            for position, new in marks.items():
                old, id_ = self.mark(position), self.items[position]["id"]
                if new.choice == ACCEPT and (old.choice, old.edits) != (ACCEPT, new.edits):
                    self._accepted_by[position] = self.rater
                    lines[id_] = self._golden_line(position, new)
                elif old.choice == ACCEPT != new.choice:
                    lines.pop(id_, None)

    def restore(self) -> int:
        """Add the accepted cases that the golden set lacks, and return how many there were."""
        with _editing(self.golden) as lines:
            before = len(lines)
            for position, mark in self.marks.items():
                if mark.choice == ACCEPT:
                    lines.setdefault(self.items[position]["id"], self._golden_line(position, mark))
        return len(lines) - before

    def _golden_line(self, position: int, mark: Mark) -> bytes:
        case = _without_nulls(self.items[position] | mark.edits)
        return encode(case | {"reviewed_by": self._accepted_by[position]})

    def report(self) -> Report:
        counts = Counter(self.mark(position).choice for position in range(len(self.items)))
        edited = sum(m.choice == ACCEPT and bool(m.edits) for m in self.marks.values())
        left = counts[None] + counts[SKIP]
        summary = (
            f"Of {counted(len(self.items), 'case')}, {counts[ACCEPT]:,} accepted ({edited:,} "
            f"edited), {counts[REJECT]:,} rejected and {left:,} left. The accepted ones are in "
            f"{self.golden}."
        )
        data = {"file": self.golden, "cases": len(self.items), "accepted": counts[ACCEPT]}
        data |= {"edited": edited, "rejected": counts[REJECT], "left": left, "notes": self.notes}
        return Report("Review", None, summary, [*map(Text, self.notes)], data)


def review_dataset(
    draft: PathLike,
    out: PathLike | None = None,
    reviewer: str | None = None,
    *,
    port: int = 0,
    browser: bool = True,
    registry: Registry | None = None,
) -> Review:
    """Serve the review page for a draft until Finish or Ctrl-C, and return the Review.

    The arguments are those of `open_review`, and the page's port and whether to open a browser.
    """
    review = open_review(draft, out, reviewer, registry=registry)
    serve(review, "Review", port, browser)
    review.restore()
    return review


def open_review(
    draft: PathLike,
    out: PathLike | None = None,
    reviewer: str | None = None,
    *,
    registry: Registry | None = None,
) -> Review:
    """Start or resume the review of a draft dataset, and return it.

    Accepted cases go to the JSONL file `out`, by default the config's dataset or `golden.jsonl`,
    with `reviewed_by` set to `reviewer`, by default the login name. The draft is never changed.
    """
    draft, golden = Path(draft), Path(out) if out else _project_dataset(registry)
    reviewer = (getpass.getuser() if reviewer is None else reviewer).strip()
    if not reviewer or not reviewer.isprintable():
        raise InputError(
            f"{reviewer!r} is not a valid reviewer name. Give your name with --reviewer."
        )
    log = _Log(draft.with_name(f"{draft.stem}.review.jsonl"))
    if golden.suffix.lower() != ".jsonl" or golden.resolve() in (
        draft.resolve(),
        log.path.resolve(),
    ):
        raise InputError(
            f"{golden}: accepted cases need a .jsonl file other than the draft. Name one with "
            "--out, or rename the draft."
        )
    cases, taken = [*map(_as_row, load_dataset(draft))], _golden_items(golden)
    with log.lock():
        decisions = {row["case"]: row["choice"] for row in log.rows()}

    def is_ours(case: Row) -> bool:
        """Whether the golden set's item with this id came from this review."""
        return decisions.get(_hash(case)) == ACCEPT and bool(taken[case["id"]].get("reviewed_by"))

    new = [case for case in cases if case["id"] not in taken or is_ours(case)]
    if not new:
        raise InputError(
            f"{draft}: {golden} already has the id of every case. Give new cases other ids, or "
            "name another file with --out."
        )
    review = Review(log, reviewer, new, golden=golden)
    if left_out := len(cases) - len(new):
        review.notes.append(f"Left out: {left_out:,} whose ids are already in {golden}.")
    review.refresh()
    if restored := review.restore():
        review.notes.append(f"Restored {counted(restored, 'case')} to {golden} from {log.path}.")
    return review


class _Log(Ledger):
    """The decisions on a draft."""

    def rows(self) -> list[Row]:
        rows = [row for _, row in _objects(self.path) if row]
        for row in rows:
            check_format(self.path, "review log", row.get("format_version"), REVIEW_FORMAT)
            if not row.keys() >= {"case", "reviewer", "choice", "note", "edits"}:
                raise InputError(f"{self.path}: not a judgekit review log. Rename it.")
        return rows


def _project_dataset(registry: Registry | None) -> Path:
    if not Path(DEFAULT_CONFIG).exists():
        return Path("golden.jsonl")
    config = load_config(DEFAULT_CONFIG, registry)
    if config.columns:
        raise InputError(
            f"{config.dataset} has its own column names, which the cases lack. Name another file "
            "with --out."
        )
    return config.dataset


def _as_row(example: Example) -> Row:
    row = attrs.asdict(example, recurse=False, filter=attrs.filters.exclude("fields", "response"))
    return _without_nulls(plain(row | dict(example.fields)))


def _without_nulls(row: Row) -> Row:
    return {name: value for name, value in row.items() if value is not None}


def _hash(case: Row) -> str:
    """Decisions are keyed by a case's content, so a new draft that reuses an id inherits none."""
    return digest(case)[:16]


def _parsed(name: str, text: str, original: Any) -> Any:
    """An edited text as a value of the original's type."""
    if not text.strip():
        if name == "input" and original is not None:
            raise InputError("the input is empty. Write one, or reject the case.")
        return None
    if isinstance(original, str | None):
        return text
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError as error:
        raise InputError(f"this case's {name} is JSON, so put text in quotes. {error}.") from None


def _objects(path: Path) -> Iterator[tuple[bytes, Row]]:
    """Each line of a JSONL file with its object, which is empty for a blank line."""
    if not path.exists():
        return
    with reading(path) as file:
        lines = [line.removeprefix(BOM_UTF8).removesuffix(b"\n") for line in file]
    for number, line in enumerate(lines, 1):
        try:
            yield line, msgspec.json.decode(line, type=dict) if line.strip() else {}
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{path}, line {number}: {error}. Correct the line.") from None


def _golden_items(path: Path) -> dict[str, Example]:
    """Return the golden set's items by id, with the ids that are made for rows without one."""
    has_rows = any(row for _, row in _objects(path))
    return {example.id: example for example in load_dataset(path)} if has_rows else {}


@contextlib.contextmanager
def _editing(path: Path) -> Iterator[dict[str | int, bytes]]:
    """Lock a golden set, yield its lines by id (or else by position), and save any change."""
    with locked(path):
        before: dict[str | int, bytes] = {}
        for position, (line, row) in enumerate(_objects(path)):
            id_ = None if row.get("id") is None else parse_id(row["id"])
            before[position if id_ is None or id_ in before else id_] = line
        yield (lines := dict(before))
        if lines != before:
            with writing(path) as file:
                file.writelines(line + b"\n" for line in lines.values())
