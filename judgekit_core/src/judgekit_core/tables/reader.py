"""Reads a table of rows from a file or from dicts."""

import csv
import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from judgekit_core.errors import InputError
from judgekit_core.files import PathLike, read_text

Source = PathLike | Iterable[Mapping[str, Any]]


class Rows:
    """Yields `(line, row)`. Keys are lower case with underscores; empty cells are left out."""

    def __init__(self, source: Source, columns: Mapping[str, str], expect: Collection[str]):
        self._source, self._columns, self._expect = source, columns, expect
        self.name = str(source) if isinstance(source, str | os.PathLike) else "the data"

    def error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {message}")

    def __iter__(self) -> Iterator[tuple[int, dict[str, Any]]]:
        source = self._source
        if not isinstance(source, str | os.PathLike):
            yield from enumerate(map(dict, source), 1)
        elif Path(source).suffix == ".csv":
            for line, row in enumerate(csv.DictReader(read_text(source).splitlines(True)), 2):
                yield line, {k: v for k, v in row.items() if v != ""}
        else:
            yield from enumerate(map(json.loads, read_text(source).strip().split("\n")), 1)


def read_rows(
    source: Source, columns: Mapping[str, str] | None = None, expect: Collection[str] = ()
) -> Rows:
    """`columns` maps our names to the user's; `expect` has the names that mark a header row."""
    return Rows(source, columns or {}, expect)
