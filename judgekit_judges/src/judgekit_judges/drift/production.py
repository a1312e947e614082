"""Reads a table of production verdicts, a row at a time."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from judgekit_core import InputError, read_rows
from judgekit_core.toolkit import Source, column_key, parse_id, parse_label, parse_time, slice_key

Moment = str | date | None

TIME_COLUMNS = ("time", "timestamp", "created_at", "date")
_WEEK_SECONDS = 7 * 86400
_FIRST_MONDAY = 4 * 86400


class Logged(NamedTuple):  # a tuple, since there may be millions
    line: int
    id: str
    time: datetime
    passed: bool | None
    slice: str | None
    row: dict[str, Any]


class Log:
    """A table with `id`, a time and a verdict, and optionally `slice`."""

    def __init__(self, source: Source, metric: str, columns: Mapping[str, str] | None) -> None:
        self.verdict_columns = tuple(dict.fromkeys(["verdict", column_key(metric), "judge"]))
        self.rows = read_rows(source, columns, {"id", *TIME_COLUMNS, *self.verdict_columns})

    def __iter__(self) -> Iterator[Logged]:
        time_column = verdict_column = None
        slices: dict[str, str] = {}
        for line, row in self.rows:
            time_column = time_column or self._first_of(TIME_COLUMNS)
            # In JSON lines, an unscored row may have no such key.
            verdict_column = verdict_column or self._first_of(self.verdict_columns)
            if time_column is None:
                raise self.missing("time")
            try:
                if (time := parse_time(row.get(time_column))) is None:
                    raise ValueError(f"`{time_column}` is empty. Give the time of the verdict.")
                id_, passed = parse_id(row.get("id")), parse_label(row.get(verdict_column or ""))
                name = row.get("slice")
                name = None if name is None or not str(name).strip() else parse_id(name)
            except ValueError as error:
                if "id" not in self.rows.columns:
                    raise self.missing("id") from None
                raise self.rows.error(line, str(error)) from None
            name = name and slices.setdefault(slice_key(name), name)
            yield Logged(line, id_, time, passed, name, row)
        if verdict_column is None:
            raise self.missing("verdict")

    def keep(self, kept: dict[str, Logged], entry: Logged) -> None:
        """Add an entry by its id. A row that was delivered twice counts once."""
        first = kept.setdefault(entry.id, entry)
        if first.row != entry.row:
            raise self.rows.error(
                entry.line,
                f"the id {entry.id!r} is also on line {first.line}. Give each verdict its own.",
            )

    def _first_of(self, names: tuple[str, ...]) -> str | None:
        found = self.rows.columns
        return next((name for name in names if name in found), None)

    def missing(self, name: str) -> InputError:
        message = f"no column is called `{name}`. Name yours with --column {name}=YOURS."
        return self.rows.error(None, message)


def moment(name: str, given: Moment) -> datetime | None:
    try:
        return parse_time(given)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None


def week_of(time: datetime) -> int:
    """Weeks are numbered through, and start on Monday in UTC."""
    return int((time.timestamp() - _FIRST_MONDAY) // _WEEK_SECONDS)


def monday(week: int) -> date:
    return date(1970, 1, 5) + timedelta(weeks=week)
