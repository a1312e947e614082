"""Reads a table of rows from a file or from dicts."""

import os
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from judgekit_core.api.errors import InputError
from judgekit_core.files import PathLike
from judgekit_core.tables.formats import file_rows
from judgekit_core.tables.in_memory import dict_rows
from judgekit_core.tables.limits import Fault
from judgekit_core.tables.names import Names, Numbered

Source = PathLike | Iterable[Mapping[str, Any]]
"""A table: the path of a file, or rows in memory."""


class Rows:
    """Yields `(line, row)`, reading as it goes. Keys are spelt by `column_key`.

    An empty cell is left out of its row, and null and NaN are None: `row.get` treats them alike.
    """

    def __init__(self, source: Source, names: Names, sheet: str | None, encoding: str | None):
        self._source, self._names, self._sheet, self._encoding = source, names, sheet, encoding
        self.is_file = isinstance(source, str | os.PathLike)
        self.name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the data"

    @property
    def columns(self) -> list[str]:
        """The keys met so far, those of empty columns included."""
        keys = dict.fromkeys([*self._names.seen.values(), *self._names.derived])
        return [key for key in keys if key]

    def error(self, line: int | None, message: str) -> InputError:
        """An error to raise, whose message names this table and the line."""
        where = "" if line is None else f", line {line}"
        return InputError(f"{self.name}{where}: {message}")

    def __iter__(self) -> Numbered:
        names = self._names
        rows = names.completed(
            file_rows(self.name, names, self._sheet, self._encoding)
            if self.is_file
            else names.applied(dict_rows(self._source))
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
    source: Source,
    columns: Mapping[str, str] | None = None,
    expect: Collection[str] = (),
    *,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Rows:
    """The rows of a file, of an iterable of dicts or of a DataFrame.

    `columns` maps our names to the user's, and `expect` has the names that mark a header row.
    `sheet` chooses a workbook's sheet, and `encoding` overrides the one detected for a CSV file.
    """
    return Rows(source, Names(columns or {}, expect), sheet, encoding)
