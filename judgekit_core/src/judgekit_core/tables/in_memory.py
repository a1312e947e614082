"""Rows given in code: dicts, or a pandas DataFrame."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from judgekit_core.api.errors import InputError
from judgekit_core.tables.limits import Fault
from judgekit_core.tables.names import Numbered


def records(source: Any) -> Iterable[Any]:
    """The rows of data given in code. Iterating over a DataFrame would give its columns."""
    if hasattr(source, "itertuples"):
        named = [name for name in source.index.names if name and name not in source.columns]
        source = source.reset_index(named) if named else source
        # One empty cell makes pandas turn a column's 7 into 7.0.
        whole = [
            name
            for name, cells in source.items()
            if cells.dtype.kind == "f" and cells.hasnans and cells.dropna().map(_is_whole).all()
        ]
        source = source.astype(dict.fromkeys(whole, "Int64")).to_dict("records")
    if isinstance(source, Mapping | bytes) or not isinstance(source, Iterable):
        raise InputError(f"the data is of type {type(source).__name__}. Give a path or dicts.")
    return source


def _is_whole(number: float) -> bool:
    return abs(number) < 2**53 and number % 1 == 0


def dict_rows(source: Any) -> Numbered:
    """Each row's number and values, with None for NaN."""
    for line, row in enumerate(records(source), 1):
        if not isinstance(row, Mapping):
            raise Fault(line, f"this row is of type {type(row).__name__}. Give a dict.")
        yield line, {name: None if _is_missing(value) else value for name, value in row.items()}


def _is_missing(value: Any) -> bool:
    """NaN, and pandas' NaT and NA."""
    if isinstance(value, (float, datetime)):
        return value != value
    return type(value).__name__ == "NAType"
