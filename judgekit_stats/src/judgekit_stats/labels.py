"""The one reader of human labels, for calibration, `estimate` and `agreement`."""

import contextlib
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import Example, InputError, load_dataset, read_rows
from judgekit_core.toolkit import (
    Source,
    check_format,
    digest,
    parse_id,
    parse_label,
    parse_number,
    unknown,
)

_WORD = re.compile(r"\w+")
_SPACES_AND_QUOTES = " '\"\u2018\u2019\u201c\u201d"
LABELS_FORMAT = 1
"""The format version of the labels files that judgekit writes."""
ADJUDICATED = "adjudicated"
"""The rater whose label settles an item."""
UNNAMED = "human"
"""The rater of a row that names none."""
PURPOSIVE = "disagreements"
"""The sampling of items that were chosen because judges disagreed, and so are not random."""
COMPARISON = "comparison"
"""The sampling of outputs that were drawn in pairs, to settle one comparison."""
SAMPLINGS = ("random", "stratified", PURPOSIVE, COMPARISON)
COMPARISON_LABELS = "comparison-labels.jsonl"
"""The file beside a project's config that `label` puts such pairs in, and that the gate reads."""

Label = bool | float | str
Parser = Callable[[Any], Label | None]

_OUTPUTS = ("output", "output_a", "output_b")
_OWN = {"label", "human", "rater", "raters", "note", "weight", "sampling", "format_version"}


@attrs.frozen
class Labelled:
    """One item under one criterion, with each rater's label and note."""

    example: Example
    by_rater: Mapping[str, Label]
    """Empty labels are left out."""
    line: int
    criterion: str | None = None
    notes: Mapping[str, str] = attrs.Factory(dict)
    weight: float | None = None
    """The inverse of the item's chance of being sampled, when that was recorded."""
    sampling: str | None = None

    @property
    def id(self) -> str:
        """The item's id."""
        return self.example.id

    @property
    def independent(self) -> dict[str, Label]:
        """The labels that were given without sight of the others."""
        return {rater: label for rater, label in self.by_rater.items() if rater != ADJUDICATED}

    @property
    def label(self) -> Label | None:
        """The adjudicated label, or else the one that more than half of the raters gave."""
        if ADJUDICATED in self.by_rater:
            return self.by_rater[ADJUDICATED]
        if len(labels := list(self.by_rater.values())) == 1:
            return labels[0]
        for label in dict.fromkeys(labels):
            if 2 * labels.count(label) > len(labels):
                return label
        return None

    @property
    def pass_share(self) -> float:
        """1 for a pass, 0 for a fail and NaN with no label.

        A tie counts as half a pass, because leaving the hard items out would bias a sample.
        """
        if not self.by_rater:
            return math.nan
        return 0.5 if self.label is None else float(self.label)


@attrs.frozen
class Labels:
    """A labels file: one entry for each item and criterion, in the file's order."""

    name: str
    items: Sequence[Labelled]

    def __iter__(self) -> Iterator[Labelled]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def error(self, item: Labelled, message: str) -> InputError:
        """Return an error that names the item's file and line."""
        return InputError(f"{self.name}, line {item.line}: {message}")

    def only(self, *criteria: str | None) -> "Labels":
        """Return the labels for the first of these criteria that the file has, or its only one."""
        found = {item.criterion for item in self}
        for name in criteria:
            if name is not None and name in found:
                return Labels(self.name, [item for item in self if item.criterion == name])
        if len(found) > 1:
            wanted = next(filter(None, criteria), "")
            raise unknown("criterion", wanted, filter(None, found), self.name)
        return self


def parse_rating(value: Any) -> Label | None:
    """Return pass or fail as a bool, a rating as a float, a category in lower case."""
    if isinstance(value, list | dict):
        raise ValueError(f"{value!r} is not a label. Write one word or number.")
    word = unicodedata.normalize("NFC", str(value).strip().casefold())
    if word == "none" and value is not None:  # a category, as in none, minor, major
        return word
    if not isinstance(value, bool) and any(map(str.isdigit, word)):
        with contextlib.suppress(ValueError):
            return parse_number(value)
    try:
        return parse_label(value)
    except ValueError:
        return word


def read_labels(
    source: Source | Labels,
    columns: Mapping[str, str] | None = None,
    parse: Parser = parse_rating,
    option: str | None = "--column",
    **reading: str | None,
) -> Labels:
    """Return a table's labels, from a row for each label or for each item (`human`, `raters`).

    Pass `parse=parse_label` to accept only pass and fail, and `sheet` or `encoding` as `reading`.
    `option` is how the user maps `columns`, for error messages, and None if they cannot.
    """
    if isinstance(source, Labels):
        return source
    rows = read_rows(source, columns, {"id", "rater", "raters", "label", "human"}, **reading)
    table = list(rows)
    if not any(row.keys() & {"label", "human", "raters", "rater"} for _, row in table):
        for column in {"label", "human"} & set(rows.columns):
            raise rows.error(None, f"no labels yet. Fill in `{column}` with pass or fail.")
        problem = "no labels. Put them in a column called `label` or `human`"
        mapping = f", or name yours with {option} label=YOURS" if option else ""
        raise InputError(f"{rows.name}: {problem}{mapping}.")
    # Beside a `human` column, one called `label` is the dataset's own, such as a class.
    label_is_data = any("human" in row and "label" in row for _, row in table)
    drafts: dict[tuple[str, str | None], _Draft] = {}
    spelt: dict[tuple[str, str], str] = {}
    for line, row in table:
        for name in ("rater", "criterion"):  # `Tone` and `tone` are one
            if text := _text(row.get(name)):
                row[name] = spelt.setdefault((name, text.casefold()), text)
        if (version := row.get("format_version")) is not None:
            check_format(rows.name, "labels file", _whole(version), LABELS_FORMAT)
        try:
            key = (_id(row, line), _text(row.get("criterion")))
            column = "human" if label_is_data or "human" in row else "label"
            drafts.setdefault(key, _Draft(key[0], line, row)).add(line, row, column, parse)
        except ValueError as error:
            raise rows.error(line, str(error)) from None
    return Labels(rows.name, list(_finish(drafts)))


def differ(a: object, b: object) -> bool:
    """Return whether two texts differ in more than the spaces and quotes that a sheet may alter.

    False if either is unknown.
    """
    return isinstance(a, str) and isinstance(b, str) and a != b and _visible(a) != _visible(b)


def _visible(text: str) -> list[str]:
    return [char for char in text if char.isprintable() and char not in _SPACES_AND_QUOTES]


def words(text: str) -> list[str]:
    """Return the words of a text, without its punctuation."""
    return _WORD.findall(text)


def combined(files: Sequence[Labels]) -> Labels:
    """Return several files' labels as one. A file that names no rater counts as one rater."""
    if len(files) == 1:
        return files[0]
    paths = [Path(file.name).resolve() for file in files if Path(file.name).is_file()]
    for path, count in Counter(paths).items():
        if count > 1:
            raise InputError(f"{path.name} is given twice, and would agree with itself.")
    items: dict[tuple[str, str | None], Labelled] = {}
    for file in files:
        for item in file:
            names = {UNNAMED: file.name}
            labels = {names.get(rater, rater): label for rater, label in item.by_rater.items()}
            notes = {names.get(rater, rater): note for rater, note in item.notes.items()}
            key = item.id, item.criterion
            first = items.get(key) or attrs.evolve(item, by_rater={}, notes={})
            if differ(first.example.output, item.example.output):
                raise file.error(
                    item, f"id {item.id!r} has another output in another file. Label the same ones."
                )
            for rater in labels.keys() & first.by_rater.keys():
                raise file.error(
                    item, f"{rater!r} labelled id {item.id!r} in another file too. Keep one label."
                )
            items[key] = attrs.evolve(
                first, by_rater={**first.by_rater, **labels}, notes={**first.notes, **notes}
            )
    return Labels(" and ".join(file.name for file in files), list(items.values()))


@attrs.define
class _Draft:
    """Collects the rows of one item."""

    id: str
    line: int
    row: dict[str, Any]
    labels: dict[str, Label | None] = attrs.Factory(dict)
    notes: dict[str, str] = attrs.Factory(dict)
    weight: float | None = None
    sampling: str | None = None

    def add(self, line: int, row: dict[str, Any], column: str, parse: Parser) -> None:
        for name in _OUTPUTS:
            if name in row and self.row.get(name, row[name]) != row[name]:
                raise ValueError(
                    f"id {self.id!r} has another {name} than on line {self.line}. "
                    "Give each output its own id, or its own labels file."
                )
        self.row = row | self.row
        for rater, value in _given(row, column):
            if rater in self.labels and "format_version" not in row:
                raise ValueError(
                    f"id {self.id!r} is repeated: it is also on line {self.line}. "
                    "Keep one row for each id and `rater`."
                )
            self.labels[rater] = parse(value)
            self.notes[rater] = _text(row.get("note")) or ""
        weight, sampling = _weight_and_sampling(row)
        # An item of a random sample stays one when it is later queued as a disagreement.
        if sampling != PURPOSIVE:
            self.weight, self.sampling = weight or self.weight, sampling or self.sampling
        elif line == self.line:
            self.sampling = sampling


def _given(row: Mapping[str, Any], column: str) -> Iterator[tuple[str, Any]]:
    """Yield each rater of a row, with the label as it was written."""
    raters = row.get("raters")
    if raters is None:
        rater = _text(row.get("rater")) or UNNAMED
        yield ADJUDICATED if rater.casefold() == ADJUDICATED else rater, row.get(column)
        return
    if not isinstance(raters, list | tuple | Mapping):
        raise ValueError("`raters` must be a list of labels. In a sheet, give each rater a row.")
    named = raters.items() if isinstance(raters, Mapping) else enumerate(raters, 1)
    yield from ((str(rater), value) for rater, value in named)
    yield ADJUDICATED, row.get(column)


def _weight_and_sampling(row: Mapping[str, Any]) -> tuple[float | None, str | None]:
    sampling, weight = _text(row.get("sampling")), parse_number(row.get("weight"))
    if sampling is not None and (sampling := sampling.lower()) not in SAMPLINGS:
        raise unknown("sampling", sampling, SAMPLINGS)
    if weight is not None and not 0 < weight < math.inf:
        raise ValueError(f"the weight is {weight}. Write 1 over the item's chance of being picked.")
    return weight, sampling


def _finish(drafts: Mapping[tuple[str, str | None], _Draft]) -> Iterator[Labelled]:
    # An id may recur under several criteria, which a dataset forbids, so positions stand in then.
    recur = len({id_ for id_, _ in drafts}) < len(drafts)
    examples = load_dataset(
        {name: value for name, value in draft.row.items() if name not in _OWN}
        | {"id": position if recur else draft.id}
        for position, draft in enumerate(drafts.values())
    )
    for ((id_, criterion), draft), example in zip(drafts.items(), examples, strict=True):
        yield Labelled(
            example if example.id == id_ else attrs.evolve(example, id=id_),
            {rater: label for rater, label in draft.labels.items() if label is not None},
            draft.line,
            criterion,
            {rater: note for rater, note in draft.notes.items() if note},
            draft.weight,
            draft.sampling,
        )


def _id(row: Mapping[str, Any], line: int) -> str:
    """An item without an id is identified by its input and outputs together."""
    if row.get("id") is not None:
        return parse_id(row["id"])
    content = [row.get(name) for name in ("input", *_OUTPUTS)]
    if any(part is not None for part in content):
        return digest(*content)[:12]
    if "rater" in row:
        raise ValueError("no `id`, so the raters' labels cannot be matched. Add an `id` column.")
    return f"line {line}"


def _text(value: Any) -> str | None:
    return None if value is None else str(value).strip() or None


def _whole(value: Any) -> int | None:
    return int(value) if str(value).isdecimal() else None
