"""What text tables and workbooks share: finding the header, and naming the cells under it."""

import re
import string
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from judgekit_core.tables.cells import column_key, decimal_mark_checker
from judgekit_core.tables.limits import MAX_COLUMNS, Fault
from judgekit_core.tables.lists import parse_list
from judgekit_core.tables.names import Names, Numbered

TITLE_ROWS = 50
"""How far down a header may stand."""
_TOTAL = re.compile(r"\s*((grand )?totals?|sum|average|mean):?[\W\d]*", re.IGNORECASE)
_NUMBER = re.compile(r"\W{0,3}\d[\d., ]{0,30}\W{0,3}")
_LONGEST_NAME = 100


def find_header(top: Sequence[Sequence[Any]], expect: Collection[str]) -> tuple[int, int, int]:
    """The header's count of expected names, its count of names, and its place among the rows."""
    best, widest = (0, 0, 0), 0
    for place, cells in enumerate(top):
        names = {column_key(cell) for cell in cells} - {""}
        known = len(names.intersection(expect))
        # One expected word may be data, so it marks a header only below narrower rows.
        may_be_header = known > 1 or len(names) > widest
        if may_be_header and (known > best[0] or (not best[0] and widest < 2)):
            best = (known, len(names), place)
        widest = max(widest, len(names))
    return best


def named_rows(grid: Iterable[tuple[int, list[Any]]], names: Names) -> Numbered:
    """The rows under the first one. Empty cells, and columns with no name, are left out."""
    rows = iter(grid)
    line, header = next(rows, (1, []))
    keys = _header_keys(line, header, names)
    names.check_mapped()
    known = names.expected | {column_key(name) for name in header}
    # Most rows show by their first character that they are neither blank nor a header.
    data_starts = {
        c
        for c in string.ascii_letters + string.digits
        if not any(name.startswith(c.lower()) for name in known)
    }
    usual, check_decimal_mark = 0, decimal_mark_checker()
    last: tuple[int, list[Any]] = (line, [])
    for numbered in rows:
        line, cells = numbered
        first = str(cells[0]) if cells else ""
        if first[:1] not in data_starts:
            if (not first or first.isspace()) and not "".join(map(str, cells)).strip():
                continue
            if column_key(first[:_LONGEST_NAME]) in known and _is_header(cells, header, known):
                keys, usual = _header_keys(line, cells, names), 0  # files joined end to end
                continue
        usual = usual or len(cells)
        if len(cells) != len(keys):
            _check_width(line, cells, keys, usual)
        row = dict(zip(keys, cells))  # noqa: B905 - the keyword is slow, and widths are checked
        if "" in row or not all(cells):
            row = {key: cell for key, cell in row.items() if key and cell != ""}
        if "expected" in row or "context" in row:
            try:
                _read_lists(row, check_decimal_mark)
            except ValueError as error:
                raise Fault(line, str(error)) from None
        if row:
            last = numbered
            yield line, row
    if _TOTAL.fullmatch(" ".join(map(str, last[1]))):
        raise Fault(last[0], "this row looks like a total. Delete it, or move it up if it is data.")


def _read_lists(row: dict[str, Any], check_mark: Callable[[str], None]) -> None:
    """Parse the cells that may hold a list, and check an expected number's decimal mark."""
    if type(context := row.get("context")) is str and "[" in context:
        row["context"] = parse_list(context)
    if type(cell := row.get("expected")) is not str:
        return
    if "[" in cell:
        row["expected"] = parse_list(cell)
    elif ("." in cell or "," in cell) and _NUMBER.fullmatch(cell):
        check_mark(cell)


def _header_keys(line: int, header: Sequence[Any], names: Names) -> Sequence[str]:
    if len(header) > MAX_COLUMNS:
        raise Fault(line, f"over the limit of {MAX_COLUMNS:,} columns. Check the file.")
    return names.keys(line, header)


def _is_header(cells: Sequence[Any], header: Sequence[Any], known: Collection[str]) -> bool:
    """Whether a row is the header again, or one with mostly its names in any order or case."""
    names = {column_key(cell) for cell in cells} - {""}
    matches = len(names.intersection(known))
    return cells == header or (matches > 1 and 3 * matches >= 2 * sum(map(bool, cells)))


def _check_width(line: int, cells: Sequence[Any], keys: Sequence[str], usual: int) -> None:
    """Spare separators are harmless when rows agree on them. In one row, they hide a shift."""
    if len(cells) != usual or any(keys[usual:]) or any(cells[len(keys) :]):
        raise Fault(
            line,
            f"this row has {len(cells)} cells and the header has {len(keys)}. Give it one cell a "
            "column, with double quotes round any cell that holds the separator.",
        )
