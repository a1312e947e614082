"""xlsx workbooks, in and out."""

import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator, Sequence
from datetime import date, datetime, time
from itertools import islice
from typing import Any, BinaryIO

from judgekit_core.api.errors import InputError, unknown
from judgekit_core.tables.cells import column_key
from judgekit_core.tables.grid import TITLE_ROWS, find_header
from judgekit_core.tables.limits import MAX_COLUMNS, MAX_WORKBOOK_BYTES, Fault
from judgekit_core.tables.names import Names
from judgekit_core.tables.number_formats import displayed

_EXCEL_ROWS, _EXCEL_CELL_CHARS = 2**20, 32_767
_TEXT_COLUMNS = frozenset({"id", "input", "expected", "output", "output_a", "output_b", "context"})
"""Read as the sheet shows them. Other columns, such as scores and times, keep their values."""
# The format spells characters that XML cannot hold as _x000D_.
_ESCAPED = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def _openpyxl(name: str) -> Any:
    try:
        import openpyxl
    except ImportError:
        raise InputError(
            f"{name}: xlsx needs core's xlsx extra. Run `pip install openpyxl`, or use CSV."
        ) from None
    return openpyxl


def workbook_grid(
    name: str, file: BinaryIO, names: Names, sheet_name: str | None
) -> Iterator[tuple[int, list[Any]]]:
    """Each row's number and cells, from the header on, in the named sheet or else the visible one
    with the best header."""
    openpyxl = _openpyxl(name)
    try:
        # zipfile stops at a part's declared size, so the declared sizes bound the work.
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_WORKBOOK_BYTES:
            raise Fault(None, "it unpacks to over the limit of 256 MiB. Save it as CSV.")
        with warnings.catch_warnings(action="ignore"):  # about styles, which we do not read
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        sheet, header_row = _choose_sheet(book, names.expected, sheet_name)
        as_shown: list[bool] = []
        for number, cells in islice(enumerate(_cells(sheet), 1), header_row, None):
            as_shown = as_shown or [names.key(cell.value) in _TEXT_COLUMNS for cell in cells]
            values = [_value(cell, shown) for cell, shown in zip(cells, as_shown, strict=False)]
            yield number, values + [""] * (len(as_shown) - len(values))
    except Fault:
        raise
    except Exception as error:  # a damaged workbook fails in ZIP, XML or openpyxl, in many ways
        raise Fault(
            None, f"not a readable xlsx workbook ({error}). Save it again as xlsx or CSV."
        ) from None


def _choose_sheet(book: Any, expect: Collection[str], wanted: str | None) -> tuple[Any, int]:
    """The sheet to read, and the position of its header row."""
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if wanted is not None:
        sheets = [s for s in book.worksheets if column_key(s.title) == column_key(wanted)]
        if not sheets:
            raise Fault(None, str(unknown("sheet", wanted, book.sheetnames)))
    fits, header_rows = {}, {}
    for sheet in sheets:
        top = [[_value(cell) for cell in cells] for cells in islice(_cells(sheet), TITLE_ROWS)]
        known, width, header_rows[sheet] = find_header(top, expect)
        has_rows = any(value != "" for row in top[header_rows[sheet] + 1 :] for value in row)
        fits[sheet] = (has_rows, known, min(width, 2))
    best = max(sheets, key=fits.__getitem__)
    # A sheet that lacks just one of the best one's columns may be more of the same table.
    nearly = True, max(fits[best][1] - 1, 3), 0
    rivals = [sheet for sheet in sheets if fits[sheet] >= min(fits[best], nearly)]
    if len(rivals) > 1 and fits[best][0]:
        titles = " and ".join(repr(sheet.title) for sheet in rivals)
        raise Fault(
            None,
            f"the sheets {titles} each hold a table. For a dataset, choose one with `sheet` in "
            "the config or --sheet; otherwise hide the others.",
        )
    return best, header_rows[best]


def _cells(sheet: Any) -> Iterator[Sequence[Any]]:
    sheet.reset_dimensions()  # some writers state a wrong size, which would cut rows off
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if number > _EXCEL_ROWS:
            raise Fault(None, f"over the limit of {_EXCEL_ROWS:,} rows. Save it as CSV.")
        if len(cells) > MAX_COLUMNS:
            raise Fault(number, f"over the limit of {MAX_COLUMNS:,} columns. Save it as CSV.")
        yield cells


def _value(cell: Any, as_shown: bool = False) -> Any:
    value = cell.value
    if isinstance(value, str):
        return _ESCAPED.sub(lambda code: chr(int(code[1], 16)), value)
    if as_shown and value is not None and (text := displayed(value, cell.number_format)):
        return text
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, date | time):
        return value.isoformat()
    return "" if value is None else value


def workbook_bytes(name: str, grid: Sequence[Sequence[Any]]) -> bytes:
    """One sheet with a frozen header, in which text is typed as text and so is never a formula."""
    openpyxl = _openpyxl(name)
    book = openpyxl.Workbook()
    sheet, wrapped = book.active, openpyxl.styles.Alignment(wrap_text=True, vertical="top")
    sheet.freeze_panes = "A2"
    for number, values in enumerate(grid, 1):
        for column, value in enumerate(values, 1):
            cell = sheet.cell(number, column)
            cell.alignment = wrapped
            if not isinstance(value, str):
                cell.value = value
                continue
            text = _TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
            if len(text) > _EXCEL_CELL_CHARS:  # openpyxl would cut it short without a word
                raise InputError(
                    f"{name}, row {number}: {grid[0][column - 1]!r} is longer than the "
                    f"{_EXCEL_CELL_CHARS:,} characters that an xlsx cell holds. Write a .csv."
                )
            cell.value = text.encode(errors="replace").decode()
            cell.data_type, cell.quotePrefix = "s", True  # the prefix keeps it text when edited
            size = sheet.column_dimensions[cell.column_letter]
            size.width = max(size.width, min(len(text) + 2, 60))
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
