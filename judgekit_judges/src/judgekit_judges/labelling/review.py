"""Reviewing a draft dataset: accept, edit or reject each case, into the golden set."""

import getpass
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
    ItemView,
    PathLike,
    as_text,
    check_format,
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
from judgekit_judges.wording import counted

REVIEW_FORMAT = 1
ACCEPT, REJECT = "accept", "reject"
EDITABLE = ("input", "expected")
GUIDE = """\
Accept a case when:
- a real user might ask it;
- it makes sense without the source in view;
- the source shows that the expected answer is right and complete.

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
        case = self.items[position] | self.mark(position).edits
        return {name: value for name, value in case.items() if value is not None}

    def about(self) -> dict[str, str]:
        guide = {"guideTitle": "What to check", "guide": GUIDE}
        return {"title": "Review", "file": self.golden.name, "done": "reviewed", **guide}

    def view(self, position: int) -> ItemView:
        [example] = load_dataset([case := self.case(position)])
        answered = {"output": "output"} if case.keys() & {"output", "messages"} else {}
        view = example_view(example, [*EDITABLE, "choices", "source", "context"], answered)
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
            raise CannotFinish(f"{self.ledger.path} was moved. Put it back to go on.")
        positions = {_hash(case): position for position, case in enumerate(self.items)}
        for row in rows:
            if (position := positions.get(row["case"])) is not None:
                if row["choice"] == ACCEPT:
                    self._accepted_by[position] = row["reviewer"]
                yield position, Mark(row["choice"], row["note"], row["edits"])

    def saved(self, positions: Iterable[int]) -> None:
        changed = {position for position in positions if self.mark(position).choice == ACCEPT}
        self._accepted_by |= dict.fromkeys(changed, self.rater)
        self.write_golden(changed)

    def write_golden(self, changed: Iterable[int] = ()) -> int:
        """Make the golden set hold the accepted cases, and return how many lines that changed.

        Only the `changed` cases are rewritten, so that edits made in the file itself stay.
        """
        with locked(self.golden):
            before = _lines(self.golden)
            lines, rewrite = dict(before), set(changed)
            for position, reviewer in self._accepted_by.items():
                id_ = self.items[position]["id"]
                if self.mark(position).choice != ACCEPT:
                    lines.pop(id_, None)
                elif position in rewrite or id_ not in lines:
                    lines[id_] = encode(self.case(position) | {"reviewed_by": reviewer})
            if lines != before:
                with writing(self.golden) as file:
                    file.writelines(line + b"\n" for line in lines.values())
        return len({key for key, _ in lines.items() ^ before.items()})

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
    review.write_golden()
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
        raise InputError(f"{reviewer!r} cannot name a reviewer. Give your name with --reviewer.")
    log = _Log(draft.with_name(f"{draft.stem}.review.jsonl"))
    if golden.suffix.lower() != ".jsonl" or golden.resolve() in (
        draft.resolve(),
        log.path.resolve(),
    ):
        raise InputError(
            f"{golden}: accepted cases need a .jsonl file other than the draft. Name one with "
            "--out, or rename the draft."
        )
    cases, taken = [*map(_as_row, load_dataset(draft))], _lines(golden)
    with log.held():
        ours = {row["case"] for row in log.rows() if row["choice"] == ACCEPT}
    new = [case for case in cases if case["id"] not in taken or _hash(case) in ours]
    if not new:
        raise InputError(
            f"{draft}: {golden} already has the id of every case. Give new cases other ids, or "
            "name another file with --out."
        )
    review = Review(log, reviewer, new, golden=golden)
    if left_out := len(cases) - len(new):
        review.notes.append(f"Left out: {left_out:,} whose ids are already in {golden}.")
    review.refresh()
    if updated := review.write_golden():
        review.notes.append(f"Updated {counted(updated, 'case')} in {golden} from {log.path}.")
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
    return {n: value for n, value in plain(row | dict(example.fields)).items() if value is not None}


def _hash(case: Row) -> str:
    """Decisions go by a case's content, so a new draft that reuses an id inherits none."""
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


def _lines(path: Path) -> dict[str | int, bytes]:
    """A golden set's lines as they are written, by id, or by position where there is none."""
    lines: dict[str | int, bytes] = {}
    for position, (line, row) in enumerate(_objects(path)):
        id_ = None if row.get("id") is None else parse_id(row["id"])
        lines[position if id_ is None or id_ in lines else id_] = line
    return lines
