"""What text tables and workbooks share: finding the header, and naming the cells under it."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from judgekit_core.tables.cells import column_key
from judgekit_core.tables.limits import MAX_COLUMNS, Fault
from judgekit_core.tables.lists import parse_list
from judgekit_core.tables.names import Names

TITLE_ROWS = 50
"""How far down a header may stand."""
_MAY_BE_LISTS = ("expected", "context")
_TOTAL = re.compile(r"\s*((grand )?totals?|sum|average|mean):?[\W\d]*", re.IGNORECASE)

Numbered = Iterator[tuple[int, dict[str, Any]]]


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
    if len(header) > MAX_COLUMNS:
        raise Fault(line, f"over the limit of {MAX_COLUMNS:,} columns. Check the file.")
    keys = names.keys(line, header)
    names.check_mapped()
    width, unnamed, usual = len(keys), "" in keys, 0
    named = max((place for place, key in enumerate(keys, 1) if key), default=0)
    listed = [key for key in keys if key in _MAY_BE_LISTS]
    last: tuple[int, list[Any]] = (line, [])
    for numbered in rows:
        line, cells = numbered
        first = cells[0] if cells else ""
        if (not first or str(first).isspace()) and not "".join(map(str, cells)).strip():
            continue
        usual = usual or len(cells)
        # Spare separators are harmless when rows agree on them. In one row, they hide a shift.
        if len(cells) != width and (len(cells) != usual or usual < named or any(cells[width:])):
            raise Fault(
                line,
                f"this row has {len(cells)} cells and the header has {width}. Give it one cell a "
                "column, with double quotes round any cell that holds the separator.",
            )
        if cells == header:  # files joined end to end
            continue
        row = dict(zip(keys, cells))  # noqa: B905 - the keyword is slow, and widths are checked
        if unnamed or "" in cells:
            row = {key: cell for key, cell in row.items() if key and cell != ""}
        for key in listed:
            if type(cell := row.get(key)) is str and "[" in cell:
                row[key] = parse_list(cell)
        if row:
            last = numbered
            yield line, row
    if _TOTAL.fullmatch(" ".join(map(str, last[1]))):
        raise Fault(last[0], "this row looks like a total. Delete it, or move it up if it is data.")
