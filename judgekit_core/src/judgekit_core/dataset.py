"""Datasets: rows checked once, then read as often as needed."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, overload

import attrs

from judgekit_core.api.records import STANDARD_FIELDS, Example
from judgekit_core.codec import as_text, encode
from judgekit_core.slices import slice_key
from judgekit_core.storage.disk_list import DiskList
from judgekit_core.tables.cells import is_formula_error, parse_id
from judgekit_core.tables.content_ids import content_id, untied
from judgekit_core.tables.in_memory import records
from judgekit_core.tables.names import Numbered
from judgekit_core.tables.reader import Rows, Source, read_rows

VARIED = "variations of "
"""Followed by an id, the cluster of an item and its variations. The item need not name it."""
_BATCH = 64
_IN_ROW = attrs.filters.exclude("response")


@attrs.frozen(repr=False)
class Dataset(Sequence[Example]):
    """A sequence of examples with distinct ids."""

    name: str
    hash: str
    examples: Sequence[Example]
    unreviewed: int = 0
    """How many items have `generated_by` and no `reviewed_by`. No gate accepts those."""

    def __len__(self) -> int:
        return len(self.examples)

    def __iter__(self) -> Iterator[Example]:
        return iter(self.examples)

    @overload
    def __getitem__(self, index: int) -> Example: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Example]: ...
    def __getitem__(self, index: int | slice) -> Example | Sequence[Example]:
        return self.examples[index]

    def __repr__(self) -> str:
        return f"<Dataset of {len(self)} items from {self.name}>"


def load_dataset(
    source: Source | Iterable[Example],
    columns: Mapping[str, str] | None = None,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Read a file, or any iterable of dicts or of examples.

    `columns`, `sheet` and `encoding` are as for `read_rows`.
    A file's items move to disk when there are many. Values given in code are kept as they are.
    """
    if isinstance(source, Dataset):
        return source
    rows, numbered = _numbered_rows(source, columns, sheet, encoding)
    collector = _Collector(rows.is_file)
    lines: dict[str, int] = {}
    made: set[str] = set()
    tied: set[str] = set()
    slices: dict[str, str] = {}
    varied: set[str] = set()
    unreviewed = 0
    for line, row in numbered:
        try:
            item = _item(row)
            if (id := item["id"]) is None:
                id = item["id"] = content_id(Example(**item))
                (tied if id in made else made).add(id)
            elif id in lines:
                raise ValueError(
                    f"the id {id!r} is also on line {lines[id]}. Give each row its own."
                )
            else:
                lines[id] = line
            if name := item["slice"]:
                item["slice"] = slices.setdefault(slice_key(name), name)
            if row.get("generated_by"):
                unreviewed += not str(row.get("reviewed_by") or "").strip()
                if (item["cluster"] or "").startswith(VARIED):
                    varied.add(item["cluster"].removeprefix(VARIED))
            collector.add(item)
        except ValueError as error:
            raise rows.error(line, str(error)) from None
        except (TypeError, RecursionError) as error:
            raise rows.error(line, f"a run file cannot record this row ({error}).") from None
    collector.flush()
    if not collector.examples:
        raise rows.error(None, "it has no rows. Give at least one.")
    if rows.is_file and collector.examples[0].get("format") == "judgekit.run":
        raise rows.error(None, "it is a run file. Grade its outputs with `judgekit run --regrade`.")
    if rows.is_file and STANDARD_FIELDS.isdisjoint(rows.columns):
        raise rows.error(
            None,
            f"none of its columns ({', '.join(rows.columns[:10])[:200]}) is id, input, expected or "
            "output. Rename them, or map them, as with --column input=Question or [columns].",
        )
    if tied:
        ids = untied(pair for pair in enumerate(collector.examples) if pair[1].id in tied)
        collector = collector.changed("id", ids)
    if varied:
        alone = ((at, e.id) for at, e in enumerate(collector.examples) if not e.cluster)
        clusters = ((at, VARIED + id) for at, id in alone if id in varied)
        collector = collector.changed("cluster", clusters)
    if made and lines:
        _check_distinct(collector.examples, lines, rows)
    return Dataset(rows.name, collector.hash.hexdigest(), collector.examples, unreviewed)


class _Collector:
    """Collects examples and their hash."""

    def __init__(self, on_disk: bool) -> None:
        self._on_disk = on_disk
        self.examples: Any = DiskList(Example) if on_disk else []
        self.hash = hashlib.sha256()
        self._lines: list[bytes] = []

    def add(self, item: dict[str, Any]) -> None:
        self._lines.append(encode(item))
        if not self._on_disk:
            self.examples.append(Example(**item))
        if len(self._lines) == _BATCH:
            self.flush()

    def flush(self) -> None:
        """Bring `examples` and `hash` up to date."""
        self.hash.update(b"".join(self._lines))
        if self._on_disk:
            self.examples.extend(self._lines)
        self._lines.clear()

    def changed(self, field: str, values: Iterable[tuple[int, str]]) -> "_Collector":
        """A copy in which the examples at some positions have another value in one field."""
        collector, by_position = _Collector(self._on_disk), dict(values)
        for position, example in enumerate(self.examples):
            item = attrs.asdict(example, recurse=False, filter=_IN_ROW)
            collector.add(item | {field: by_position.get(position, item[field])})
        collector.flush()
        return collector


def _check_distinct(examples: Iterable[Example], given: Mapping[str, int], rows: Rows) -> None:
    """An id that we once made, and that was then written into the file, may be made again."""
    seen = set()
    for example in examples:
        if example.id in seen:
            raise rows.error(
                given[example.id], "this item is also in a row with no id. Give that row an id."
            )
        seen.add(example.id)


def _numbered_rows(
    source: Any, columns: Mapping[str, str] | None, sheet: str | None, encoding: str | None
) -> tuple[Rows, Numbered]:
    first: list[Any] = []
    if not isinstance(source, str | os.PathLike):
        rest = iter(records(source))
        first = list(islice(rest, 1))
        source = chain(first, rest)
    rows = read_rows(source, columns, STANDARD_FIELDS, sheet=sheet, encoding=encoding)
    is_examples = first and isinstance(first[0], Example)
    return rows, _example_rows(source, rows) if is_examples else iter(rows)


def _example_rows(examples: Iterable[Any], rows: Rows) -> Numbered:
    for line, example in enumerate(examples, 1):
        if not isinstance(example, Example):
            raise rows.error(line, "this row is not an Example. Give all Examples or all dicts.")
        yield line, {**example.fields, **{name: getattr(example, name) for name in STANDARD_FIELDS}}


def _item(row: dict[str, Any]) -> dict[str, Any]:
    """An Example's arguments, taken out of a row. What is left of the row becomes `fields`."""
    take = row.pop
    id, output = take("id", None), take("output", None)
    expected, context = take("expected", None), take("context", None)
    slice, cluster = take("slice", None), take("cluster", None)
    if is_formula_error(expected):  # no answer can be compared with it
        expected = None
    return {
        "id": None if id is None or (type(id) is str and not id.strip()) else parse_id(id),
        "input": take("input", None),
        # Parquet gives pandas its lists as numpy arrays.
        "expected": expected.tolist() if hasattr(expected, "tolist") else expected,
        "output": output if output is None or type(output) is str else as_text(output),
        "context": context.tolist() if hasattr(context, "tolist") else context,
        "slice": None if slice is None else _group(slice),
        "cluster": None if cluster is None else _group(cluster),
        "fields": row,
    }


def _group(value: Any) -> str | None:
    if isinstance(value, str):
        return value.strip() or None
    return parse_id(value) if isinstance(value, float) else as_text(value).strip('"')
