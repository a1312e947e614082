"""Turns the user's column names into the keys of rows."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from judgekit_core.api.errors import unknown
from judgekit_core.tables.cells import column_key
from judgekit_core.tables.limits import Fault


class Names:
    """The spelling of one table's columns, learnt as its rows go by."""

    def __init__(self, columns: Mapping[str, str], expect: Collection[str]) -> None:
        self._theirs = {column_key(ours): column_key(theirs) for ours, theirs in columns.items()}
        self.expected = {*map(column_key, expect), *self._theirs.values()}
        self.seen: dict[Any, str] = {}
        """The key for each name so far."""
        self._ours = {theirs: ours for ours, theirs in reversed(self._theirs.items())}
        self.copies = {
            ours: self._ours[theirs]
            for ours, theirs in self._theirs.items()
            if self._ours[theirs] != ours
        }
        """Where one column serves as two of ours: the second key, and the first."""

    def keys(self, line: int, names: Iterable[Any]) -> Sequence[str]:
        """The key for each name, which is empty for a column with no name."""
        keys: list[str] = []
        taken = set()
        for name in names:
            key = column_key(name)
            # A mapped column takes the place of the one that had our name.
            key = self._ours.get(key, f"original_{key}" if key in self._theirs else key)
            if key and key in taken:
                raise Fault(line, f"two columns are called {column_key(name)!r}. Rename one.")
            keys.append(key)
            taken.add(key)
            self.seen[name] = key
        return keys

    def applied(
        self, rows: Iterable[tuple[int, dict[Any, Any]]]
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        """For rows that each carry their own names, which are nearly always the last row's."""
        names: list[Any] = []
        keys: Sequence[str] = []
        clean: set[Any] = set()
        for numbered in rows:
            if clean.issuperset(numbered[1]):
                if numbered[1]:
                    yield numbered
                continue
            line, row = numbered
            if names != list(row):
                names = list(row)
                keys = self.keys(line, names)
                clean.update(name for name, key in zip(names, keys, strict=True) if name == key)
            yield line, {key: value for key, value in zip(keys, row.values(), strict=True) if key}

    def check_mapped(self) -> None:
        """Refuse a mapping from a column that the table does not have."""
        found = {column_key(name) for name in self.seen} - {""}
        for theirs in self._theirs.values():
            if found and theirs not in found:
                raise Fault(None, str(unknown("column", theirs, found)))
