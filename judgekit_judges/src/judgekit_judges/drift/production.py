"""Reads a table of production verdicts in one pass, and keeps only the rows that are wanted."""

from collections import Counter
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any

import attrs

from judgekit_core import InputError, read_rows
from judgekit_core.toolkit import Source, column_key, parse_id, parse_label, parse_time, slice_key

Moment = str | date | None
Group = tuple[int | None, str | None, bool | None]
"""A row's week (None outside the period of interest), its slice, and its verdict."""

TIME_COLUMNS = ("time", "timestamp", "created_at", "date")
_FIRST_MONDAY = datetime(1970, 1, 5, tzinfo=UTC)


@attrs.frozen
class Period:
    """The times of interest: from `start`, and before `end`. None sets no limit."""

    start: datetime | None = None
    end: datetime | None = None

    def week_finder(self) -> Callable[[Any], int | None]:
        """Return a function from a cell to the number of its week, or None outside the period."""
        low = self.start - _FIRST_MONDAY if self.start else timedelta.min
        high = self.end - _FIRST_MONDAY if self.end else timedelta.max
        naive, from_iso = _FIRST_MONDAY.replace(tzinfo=None), datetime.fromisoformat
        parsed = lru_cache(4096)(parse_time)

        def week_of(cell: Any) -> int | None:
            try:  # most logs are in ISO 8601, with a different time on every row
                time = from_iso(cell) if type(cell) is str and "-" in cell else parsed(cell)
            except ValueError:
                time = parsed(cell)
            if time is None:
                raise ValueError("the time is empty. Give the time of the verdict.")
            elapsed = time - (_FIRST_MONDAY if time.tzinfo else naive)
            return elapsed.days // 7 if low <= elapsed < high else None

        return week_of


@attrs.frozen
class Entry:
    """One row of the log. `week` is None outside the period of interest."""

    line: int
    row: dict[str, Any]
    week: int | None
    slice: str | None
    passed: bool | None


@attrs.define
class _Count:
    group: Group
    rows: int = 0


class Log:
    """A table with `id`, a time and a verdict, and optionally `slice`."""

    def __init__(self, source: Source, metric: str, columns: Mapping[str, str] | None) -> None:
        self.verdict_columns = tuple(dict.fromkeys(["verdict", column_key(metric), "judge"]))
        self.rows = read_rows(source, columns, {"id", *TIME_COLUMNS, *self.verdict_columns})

    def scan(
        self, period: Period, wanted: Callable[[str], bool]
    ) -> tuple[Counter[Group], dict[str, Entry]]:
        """The number of rows in each group, and the entries whose ids are `wanted`."""
        # Cells repeat, and parsing each one again would be most of the work on a large log.
        seen: dict[tuple[int | None, Any, Any], _Count] = {}
        entries: dict[str, Entry] = {}
        spellings: dict[str, str] = {}
        time_column = verdict_column = ""
        week_of = period.week_finder()

        def group_of(week: int | None, slice_cell: Any, verdict_cell: Any) -> Group:
            name = None
            if slice_cell is not None and str(slice_cell).strip():
                name = spellings.setdefault(slice_key(name := parse_id(slice_cell)), name)
            return week, name, parse_label(verdict_cell)

        for line, row in self.rows:
            if not verdict_column:  # in JSON Lines, an unscored row may have no such key
                time_column = self._time_column()
                verdict_column = self._first_of(self.verdict_columns)
            try:
                if type(id_ := row.get("id")) is not str or not (id_ := id_.strip()) or "." in id_:
                    id_ = parse_id(id_)
                cells = week_of(row.get(time_column)), row.get("slice"), row.get(verdict_column)
                count = seen.get(cells) or seen.setdefault(cells, _Count(group_of(*cells)))
            except (ValueError, TypeError) as error:
                raise self._bad_row(line, error) from None
            count.rows += 1
            if not wanted(id_):
                continue
            # A row that was delivered twice is kept once.
            if (first := entries.setdefault(id_, Entry(line, row, *count.group))).row != row:
                message = f"the id {id_!r} is also on line {first.line}. Give each verdict its own."
                raise self.rows.error(line, message)
        if not verdict_column:
            raise self.missing("verdict")
        counts: Counter[Group] = Counter()
        for count in seen.values():
            counts[count.group] += count.rows
        return counts, entries

    def latest(self, entries: list[Entry]) -> datetime | None:
        """The time of the newest of these entries, which are all in the period of interest."""
        week = max((entry.week or 0 for entry in entries), default=0)
        column = self._first_of(TIME_COLUMNS)
        times = (parse_time(entry.row[column]) for entry in entries if entry.week == week)
        return max(filter(None, times), default=None)

    def missing(self, name: str) -> InputError:
        """The error for a column that the log lacks."""
        message = f"no column is called `{name}`. Name yours with --column {name}=YOURS."
        return self.rows.error(None, message)

    def _bad_row(self, line: int, error: Exception) -> InputError:
        if "id" not in self.rows.columns:
            return self.missing("id")
        nested = "the time, verdict and slice must each be one value, not a list or an object."
        return self.rows.error(line, nested if isinstance(error, TypeError) else str(error))

    def _time_column(self) -> str:
        if not (name := self._first_of(TIME_COLUMNS)):
            raise self.missing("time")
        return name

    def _first_of(self, names: tuple[str, ...]) -> str:
        found = self.rows.columns
        return next((name for name in names if name in found), "")


def parse_moment(name: str, given: Moment) -> datetime | None:
    """The time that the option `name` gives, or None when it was left out."""
    try:
        return parse_time(given)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None


def monday(week: int) -> date:
    """The first day of a week. Weeks are numbered from 1970, and start on Monday in UTC."""
    return _FIRST_MONDAY.date() + timedelta(weeks=week)
