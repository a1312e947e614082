"""Turns the user's column names into the keys of rows."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from judgekit_core.api.errors import unknown
from judgekit_core.tables.cells import column_key
from judgekit_core.tables.limits import Fault, too_deep

JSON_SUFFIX = ":json"
"""After a mapped column's name, it says that the column's cells hold JSON."""

Numbered = Iterator[tuple[int, dict[str, Any]]]


class Names:
    """The spelling of one table's columns, learnt as its rows go by."""

    def __init__(self, columns: Mapping[str, str], expect: Collection[str]) -> None:
        given = {column_key(ours): column_key(theirs) for ours, theirs in columns.items()}
        self._json = [ours for ours, theirs in given.items() if theirs.endswith(JSON_SUFFIX)]
        self._theirs = {ours: theirs.removesuffix(JSON_SUFFIX) for ours, theirs in given.items()}
        self._ours = {theirs: ours for ours, theirs in reversed(self._theirs.items())}
        heads = (theirs.partition(".")[0] for theirs in self._theirs.values())
        self.expected = {*map(column_key, expect), *self._theirs.values(), *heads}
        self.seen: dict[Any, str] = {}
        """The key for each name so far."""
        self.derived = {
            ours: theirs
            for ours, theirs in self._theirs.items()
            if self._ours[theirs] != ours or "." in theirs
        }
        """Our keys whose values are copied from another column, or from inside one."""

    def key(self, name: Any) -> str:
        """The key for a name, which is empty for a column with no name."""
        key = column_key(name)
        # A mapped column takes the place of the one that had our name.
        return self._ours.get(key, f"original_{key}" if key in self._theirs else key)

    def keys(self, line: int, names: Iterable[Any]) -> Sequence[str]:
        """The key for each name of one header. Two names may not have the same key."""
        keys: list[str] = []
        taken = set()
        for name in names:
            if (key := self.key(name)) and key in taken:
                raise Fault(line, f"two columns are called {column_key(name)!r}. Rename one.")
            keys.append(key)
            taken.add(key)
            self.seen[name] = key
        return keys

    def applied(self, rows: Iterable[tuple[int, dict[Any, Any]]]) -> Numbered:
        """Renames rows that each carry their own names, which are nearly always the last row's."""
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

    def completed(self, rows: Numbered) -> Numbered:
        """The rows with their copied, nested and JSON columns filled in."""
        return self._completed(rows) if self.derived or self._json else rows

    def _completed(self, rows: Numbered) -> Numbered:
        unmatched = {theirs for theirs in self.derived.values() if "." in theirs}
        for line, row in rows:
            for ours, theirs in self.derived.items():
                head, *path = theirs.split(".")
                value = row.get(self._ours[theirs])  # a column may have a dot in its own name
                if value is None and path:
                    value = _inside(row.get(self.key(head)), path)
                if value is not None:
                    row[ours] = value
                    unmatched.discard(theirs)
            for ours in self._json:
                if isinstance(cell := row.get(ours), str):
                    row[ours] = _json_cell(line, self._theirs[ours], cell)
            yield line, row
        self.check_mapped()
        for theirs in unmatched - {column_key(name) for name in self.seen}:
            raise Fault(None, f"no row has a value at {theirs!r}. Check the path's spelling.")

    def check_mapped(self) -> None:
        """Refuses a mapping from a column that the table does not have."""
        found = {column_key(name) for name in self.seen} - {""}
        for theirs in self._theirs.values():
            if found and found.isdisjoint((theirs, theirs.partition(".")[0])):
                raise Fault(None, str(unknown("column", theirs, found)))


def _inside(value: Any, path: Sequence[str]) -> Any:
    """The value at a path of keys and list positions, or None. JSON text on the way is parsed."""
    if not path:
        return value
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return None
    if isinstance(value, list | tuple) and path[0].removeprefix("-").isdecimal():
        place = int(path[0])
        return _inside(value[place], path[1:]) if -len(value) <= place < len(value) else None
    if isinstance(value, Mapping):
        members = {column_key(key): member for key, member in value.items()}
        for length in range(1, len(path) + 1):  # a key may hold dots, as trace attributes do
            if (key := ".".join(path[:length])) in members:
                return _inside(members[key], path[length:])
    return None


def _json_cell(line: int, column: str, cell: str) -> Any:
    try:
        value = json.loads(cell)
        if not (isinstance(value, list | dict) and too_deep(cell, value)):
            return value
    except (ValueError, RecursionError):
        pass
    raise Fault(
        line, f"{column!r} holds {cell[:40]!r}, not JSON. Correct it, or remove {JSON_SUFFIX}."
    )
