"""Writes sheets for people to open: no cell can run as a formula."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Any

from judgekit_core.api.errors import InputError
from judgekit_core.codec import as_text, encode
from judgekit_core.files import PathLike, write_text, writing
from judgekit_core.tables.delimited import GUARD
from judgekit_core.tables.workbook import workbook_bytes

_FORMULA = re.compile(rf"\s*[=+\-@＝＋－＠]|[\t\r]|{GUARD}")


def write_sheet(path: PathLike, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write CSV, TSV, xlsx or JSONL, by the file's ending. None is an empty cell, and lists and
    dicts are written as JSON."""
    records, suffix = list(rows), Path(path).suffix.lower()
    header = list(dict.fromkeys(name for record in records for name in record))
    grid = [header, *([_cell(record.get(name)) for name in header] for record in records)]
    if suffix in (".csv", ".tsv"):
        text = io.StringIO()
        text.write("\ufeff")  # without it, Excel does not read the file as UTF-8
        writer = csv.writer(text, delimiter="\t" if suffix == ".tsv" else ",")
        writer.writerows(map(_guarded, cells) for cells in grid)
        write_text(path, text.getvalue())
    elif suffix == ".jsonl":
        with writing(path) as file:
            file.writelines(encode(record) + b"\n" for record in records)
    elif suffix == ".xlsx":
        content = workbook_bytes(str(path), grid)
        with writing(path) as file:
            file.write(content)
    else:
        raise InputError(f"{path}: not a kind of sheet. End it in .csv, .tsv, .xlsx or .jsonl.")


def _cell(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    return value if value is None or isinstance(value, int | float) else as_text(value)


def _guarded(cell: Any) -> Any:
    return GUARD + cell if isinstance(cell, str) and _FORMULA.match(cell) else cell
