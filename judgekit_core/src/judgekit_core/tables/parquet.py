"""Parquet files."""

from collections.abc import Iterator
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
        for batch in pyarrow.parquet.ParquetFile(file).iter_batches(_BATCH_ROWS):
            yield from batch.to_pylist(maps_as_pydicts="strict")
    except (pyarrow.ArrowException, OSError, KeyError, ValueError) as error:
        raise Fault(None, f"not a readable Parquet file ({error}). Export it again.") from None
