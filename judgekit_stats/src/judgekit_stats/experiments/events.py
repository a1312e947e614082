"""Reads an event table into arrays."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, islice
from typing import Any

import attrs
import numpy as np

from judgekit_core import read_rows
from judgekit_core.toolkit import Rows, Source, number_parser, parse_id, slice_key, unknown
from judgekit_stats.experiments.contrast import Codes, Flags, Floats, unit_means
from judgekit_stats.experiments.plan import Plan

_VARIANT, _USER = ("variant", "arm"), ("user", "user_id", "cluster")
_LIKE_A_USER = re.compile(r"(user|customer|visitor|account|member|client|session|u)[_-]?(id)?")
_SAMPLED = 20_000  # events in which to look for a column of users
_LARGEST = 1e100  # so that squares stay finite


@attrs.frozen(eq=False)
class Events:
    """An event table as arrays, each with one entry for each event."""

    units: Codes
    """The event's user, or the event itself, numbered from 0."""
    treated: Flags
    values: Mapping[str, Floats]
    """By column. NaN is unscored."""
    unit: str = "user"
    arms: tuple[str, str] = ("control", "treatment")
    slices: Codes | None = None
    slice_names: Sequence[str] = ()
    crossed: Sequence[str] = ()
    """Users who were in both arms. Their events are left out."""

    def only(self, kept: Flags) -> "Events":
        """The `kept` events, with their units numbered again."""
        return attrs.evolve(
            self,
            units=np.unique(self.units[kept], return_inverse=True)[1],
            treated=self.treated[kept],
            values={name: values[kept] for name, values in self.values.items()},
            slices=None if self.slices is None else self.slices[kept],
        )

    def unit_arms(self) -> Flags:
        """Whether each unit got the treatment."""
        return np.bincount(self.units, self.treated) > 0


@attrs.define
class _Names:
    """A column of names, kept as a number for each event."""

    column: str
    codes: dict[str, int] = attrs.Factory(dict)
    events: "array[int]" = attrs.Factory(lambda: array("q"))

    def add(self, cell: Any) -> None:
        if type(cell) is not str or (code := self.codes.get(cell)) is None:
            code = self.codes.setdefault(self.name(cell), len(self.codes))
        self.events.append(code)

    def name(self, cell: Any) -> str:
        if _is_empty(cell):
            raise ValueError("it is empty. Fill it in, or remove the row.")
        return parse_id(cell)

    def numbered(self) -> Codes:
        return np.asarray(self.events, np.intp)


class _Arms(_Names):
    def name(self, cell: Any) -> str:
        name = super().name(cell).lower()
        if name not in self.codes and len(self.codes) == 2:
            raise ValueError(
                f"{name!r} would be a third arm, after {' and '.join(map(repr, self.codes))}. "
                "Keep the control and one treatment."
            )
        return name


@attrs.define
class _Slices(_Names):
    spellings: dict[str, str] = attrs.Factory(dict)

    def name(self, cell: Any) -> str:
        name = "" if _is_empty(cell) else parse_id(cell)
        return self.spellings.setdefault(slice_key(name), name)


@attrs.define
class _Ids:
    """Refuses an event that was logged twice."""

    column: str = "id"
    seen: set[str] = attrs.Factory(set)

    def add(self, cell: Any) -> None:
        if _is_empty(cell):
            return
        if (name := parse_id(cell)) in self.seen:
            raise ValueError(
                f"{name!r} is repeated. Remove the copies or, if this column names users, give "
                "`--column user=id`."
            )
        self.seen.add(name)


def _is_empty(cell: Any) -> bool:
    return cell is None or not str(cell).strip()


def read_events(source: Source, plan: Plan, columns: Mapping[str, str] | None = None) -> Events:
    """Read and check the columns that `plan` needs. Users in both arms are left out."""
    rows = read_rows(source, columns, expect=(*_VARIANT, *_USER, "id", "slice", *plan.columns))
    numbered = iter(rows)
    if not (first := next(numbered, None)):
        raise rows.error(None, "it has no events. Give one row for each.")
    if not (variant := _among(_VARIANT, rows)):
        raise _no_column(rows, "variant")
    user = None if plan.unit == "event" else _among(_USER, rows)
    arms, slices = _Arms(variant), _Slices("slice")
    users = _Names(user) if user else None
    named = [(names.column, names.add) for names in (arms, users, slices, _Ids()) if names]
    numbers = {name: array("d") for name in plan.columns}
    lines = array("q")
    parse_number = number_parser()
    start = [first, *islice(numbered, 0 if user else _SAMPLED)]
    for line, row in chain(start, numbered):
        try:
            for column, add in named:
                add(row.get(column))
            for column, cells in numbers.items():
                number = parse_number(row.get(column))
                cells.append(math.nan if number is None else number)
        except ValueError as error:
            raise rows.error(line, f"{column}: {error}") from None
        lines.append(line)

    values = {name: np.asarray(cells) for name, cells in numbers.items()}
    for name, found in values.items():
        if name not in rows.columns:
            raise _no_column(rows, name)
        if (huge := np.flatnonzero(np.abs(found) > _LARGEST)).size:
            raise rows.error(lines[huge[0]], f"{name}: over the limit of {_LARGEST:g}. Correct it.")
    control, treatment = _control_first(rows, arms, plan.control)
    events = Events(
        units=users.numbered() if users else np.arange(len(lines)),
        treated=arms.numbered() != arms.codes[control],
        values=values,
        unit="user" if users else "event",
        arms=(control, treatment),
        slices=slices.numbered(),
        slice_names=list(slices.codes),
    )
    if not users:
        _check_no_users(rows, plan, [row for _, row in start], events.treated)
        return events
    if plan.covariate and (event := _first_change(values[plan.covariate], events.units)):
        raise rows.error(
            lines[event],
            f"{plan.covariate} differs from this user's earlier value. A covariate is measured "
            "once for each user, before the experiment.",
        )
    return _without_crossed(events, list(users.codes))


def _among(names: Sequence[str], rows: Rows) -> str | None:
    return next((name for name in names if name in rows.columns), None)


def _no_column(rows: Rows, name: str, otherwise: str = "") -> Exception:
    return rows.error(
        None,
        f"it has no column {name!r}, only {', '.join(rows.columns)}. Name yours with "
        f"`--column {name}=YOURS`{otherwise}.",
    )


def _check_no_users(
    rows: Rows, plan: Plan, start: Sequence[Mapping[str, Any]], treated: Flags
) -> None:
    """Counting one person's events as independent would make noise look like a result."""
    otherwise = ", or use `--unit event` if events were split one by one"
    if plan.unit == "user":
        raise _no_column(rows, "user", otherwise)
    for name in rows.columns if plan.unit is None else ():
        if _LIKE_A_USER.fullmatch(name) or (
            name not in plan.columns
            and _stays_in_one_arm([row.get(name) for row in start], treated)
        ):
            raise _no_column(rows, "user", f" ({name} looks like it){otherwise}")


def _stays_in_one_arm(cells: Sequence[Any], treated: Flags) -> bool:
    """Whether many values repeat, and nearly always within one arm, as user ids do."""
    arms = defaultdict(list)
    for cell, arm in zip(cells, treated[: len(cells)].tolist(), strict=True):
        if isinstance(cell, str | int):
            arms[cell].append(arm)
    kept = [len(set(seen)) == 1 for seen in arms.values() if len(seen) > 1]
    return len(kept) >= 20 and sum(kept) >= 0.99 * len(kept)


def _control_first(rows: Rows, arms: _Names, control: str) -> tuple[str, str]:
    if (control := control.strip().lower()) not in arms.codes:
        problem = unknown("control arm", control, arms.codes)
        raise rows.error(None, f"{problem} Name it with --control.")
    return control, next((name for name in arms.codes if name != control), "treatment")


def _first_change(values: Floats, units: Codes) -> int | None:
    """The first event whose value is not its unit's first one."""
    known = np.flatnonzero(~np.isnan(values))
    _, firsts, owner = np.unique(units[known], return_index=True, return_inverse=True)
    changed = known[~np.isclose(values[known], values[known[firsts[owner]]], atol=0)]
    return int(changed[0]) if changed.size else None


def _without_crossed(events: Events, users: Sequence[str]) -> Events:
    share = unit_means(events.treated.astype(float), events.units, len(users))
    crossed = (share > 0) & (share < 1)
    if not crossed.any():
        return events
    names = [users[code] for code in np.flatnonzero(crossed).tolist()]
    return attrs.evolve(events.only(~crossed[events.units]), crossed=names)
