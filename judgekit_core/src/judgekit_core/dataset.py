"""Datasets: rows checked once, then read as often as needed."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import overload

import attrs

from judgekit_core.codec import as_text, digest, encode
from judgekit_core.records import STANDARD_FIELDS, Example
from judgekit_core.spool import Spool
from judgekit_core.tables.cells import parse_id
from judgekit_core.tables.reader import Source, read_rows


@attrs.frozen(repr=False)
class Dataset(Sequence[Example]):
    """A sequence of examples with distinct ids."""

    name: str
    hash: str
    examples: Sequence[Example]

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


def load_dataset(
    source: Source | Iterable[Example], columns: Mapping[str, str] | None = None
) -> Dataset:
    """Read a file, or any iterable of dicts or examples."""
    if isinstance(source, Dataset):
        return source
    if isinstance(source, list) and source and isinstance(source[0], Example):
        return Dataset("the data", digest(source), source)
    rows = read_rows(source, columns, STANDARD_FIELDS)  # type: ignore[arg-type]
    spool, hashed = Spool(Example), hashlib.sha256()
    for _, row in rows:
        example = {k: row.pop(k) for k in STANDARD_FIELDS if row.get(k) is not None}
        example["id"] = parse_id(example.get("id", digest(example.get("input"))[:12]))
        if "output" in example:
            example["output"] = as_text(example["output"])
        line = encode({**example, "fields": row})
        hashed.update(line)
        spool.append(line)
    return Dataset(rows.name, hashed.hexdigest(), spool)
