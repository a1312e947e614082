"""xlsx workbooks, in and out."""

import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator, Sequence
from datetime import date, datetime, time
from itertools import islice
from typing import Any, BinaryIO

from judgekit_core.api.errors import InputError
from judgekit_core.tables.grid import TITLE_ROWS, find_header
from judgekit_core.tables.limits import MAX_COLUMNS, MAX_WORKBOOK_BYTES, Fault

_EXCEL_ROWS, _EXCEL_CELL_CHARS = 2**20, 32_767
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
    name: str, file: BinaryIO, expect: Collection[str]
) -> Iterator[tuple[int, list[Any]]]:
    """Each row's number and cells, from the header on, in the shown sheet with the best header."""
    openpyxl = _openpyxl(name)
    try:
        # zipfile stops at a part's declared size, so the declared sizes bound the work.
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_WORKBOOK_BYTES:
            raise Fault(None, "it unpacks to over the limit of 256 MiB. Save it as CSV.")
        with warnings.catch_warnings(action="ignore"):  # about styles, which we do not read
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        headers = {
            sheet: find_header(list(islice(_cells(sheet), TITLE_ROWS)), expect)
            for sheet in book.worksheets
            if sheet.sheet_state == "visible"
        }
        sheet = max(headers, key=lambda sheet: (headers[sheet][0], headers[sheet][1] > 0))
        width = 0
        for number, cells in islice(enumerate(_cells(sheet), 1), headers[sheet][2], None):
            width = width or len(cells)
            yield number, cells[:width] + [""] * (width - len(cells))
    except Fault:
        raise
    except Exception as error:  # a damaged workbook fails in ZIP, XML or openpyxl, in many ways
        raise Fault(
            None, f"not a readable xlsx workbook ({error}). Save it again as xlsx or CSV."
        ) from None


def _cells(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # some writers state a wrong size, which would cut rows off
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > _EXCEL_ROWS:
            raise Fault(None, f"over the limit of {_EXCEL_ROWS:,} rows. Save it as CSV.")
        if len(values) > MAX_COLUMNS:
            raise Fault(number, f"over the limit of {MAX_COLUMNS:,} columns. Save it as CSV.")
        yield [_value(value) for value in values]


def _value(value: Any) -> Any:
    if isinstance(value, str):
        return _ESCAPED.sub(lambda code: chr(int(code[1], 16)), value)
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
