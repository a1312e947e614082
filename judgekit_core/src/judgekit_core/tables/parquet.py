"""Parquet files."""

from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any, BinaryIO

from judgekit_core.tables.limits import Fault

_BATCH_ROWS = 1024


def parquet_rows(file: BinaryIO) -> Iterator[dict[str, Any]]:
    """Each row as a dict. The file is read a batch at a time."""
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise Fault(
            None, "Parquet needs core's parquet extra. Run `pip install pyarrow`, or use JSONL."
        ) from None
    try:
        table = pyarrow.parquet.ParquetFile(file)
        name, index = _range_index(table.schema_arrow.pandas_metadata or {})
        for batch in table.iter_batches(_BATCH_ROWS):
            rows = batch.to_pylist(maps_as_pydicts="strict")
            yield from ({name: next(index)} | row for row in rows) if name else rows
    except (pyarrow.ArrowException, OSError, KeyError, ValueError) as error:
        raise Fault(None, f"not a readable Parquet file ({error}). Export it again.") from None


def _range_index(pandas: Mapping[str, Any]) -> tuple[str | None, Iterator[int]]:
    """The name and values of an evenly spaced index, which pandas stores as metadata only."""
    for index in pandas.get("index_columns", ()):
        if isinstance(index, dict):
            return index["name"], count(index["start"], index["step"])
    return None, count()
