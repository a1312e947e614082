"""Reads a table of rows from a file or from dicts."""

import os
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any

from judgekit_core.api.errors import InputError
from judgekit_core.files import PathLike
from judgekit_core.tables.formats import file_rows
from judgekit_core.tables.grid import Numbered
from judgekit_core.tables.limits import Fault
from judgekit_core.tables.names import Names

Source = PathLike | Iterable[Mapping[str, Any]]


class Rows:
    """Yields `(line, row)`, reading as it goes. Keys are spelt by `column_key`.

    An empty cell is left out of its row, and null and NaN are None: `row.get` treats them alike.
    """

    def __init__(self, source: Source, columns: Mapping[str, str], expect: Collection[str]):
        self._source, self._names = source, Names(columns, expect)
        self.is_file = isinstance(source, str | os.PathLike)
        self.name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the data"

    @property
    def columns(self) -> list[str]:
        """The keys met so far, those of empty columns included."""
        keys = dict.fromkeys([*self._names.seen.values(), *self._names.copies])
        return [key for key in keys if key]

    def error(self, line: int | None, message: str) -> InputError:
        where = "" if line is None else f", line {line}"
        return InputError(f"{self.name}{where}: {message}")

    def __iter__(self) -> Numbered:
        names = self._names
        rows = file_rows(self.name, names) if self.is_file else names.applied(_dicts(self._source))
        if names.copies:
            rows = (
                (line, row | {key: row[of] for key, of in names.copies.items() if of in row})
                for line, row in rows
            )
        try:
            if first := next(rows, None):
                yield first
                yield from rows
            elif self.is_file:
                raise Fault(
                    None,
                    "it has no rows. Give a header with rows under it, or JSON objects, one a "
                    "line or in a list.",
                )
            names.check_mapped()
        except Fault as fault:
            raise self.error(fault.line, str(fault)) from None


def read_rows(
    source: Source, columns: Mapping[str, str] | None = None, expect: Collection[str] = ()
) -> Rows:
    """`columns` maps our names to the user's; `expect` has the names that mark a header row."""
    return Rows(source, columns or {}, expect)


def records(source: Any) -> Iterable[Any]:
    """The rows of data given in code. Iterating over a DataFrame would give its columns."""
    if hasattr(source, "itertuples"):
        # One empty cell makes pandas turn a column's 7 into 7.0.
        whole = [
            name
            for name, cells in source.items()
            if cells.dtype.kind == "f" and cells.hasnans and cells.dropna().map(_is_whole).all()
        ]
        source = source.astype(dict.fromkeys(whole, "Int64")).to_dict("records")
    if isinstance(source, Mapping | bytes) or not isinstance(source, Iterable):
        raise InputError(f"the data is of type {type(source).__name__}. Give a path or dicts.")
    return source


def _is_whole(number: float) -> bool:
    return abs(number) < 2**53 and number % 1 == 0


def _dicts(source: Any) -> Numbered:
    for line, row in enumerate(records(source), 1):
        if not isinstance(row, Mapping):
            raise Fault(line, f"this row is of type {type(row).__name__}. Give a dict.")
        yield line, {name: None if _is_missing(value) else value for name, value in row.items()}


def _is_missing(value: Any) -> bool:
    """NaN, and pandas' NaT and NA."""
    if isinstance(value, (float, datetime)):
        return value != value
    return type(value).__name__ == "NAType"
