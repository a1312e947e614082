"""Takes pandas values apart into plain ones, and builds them again."""

from importlib import import_module
from typing import Any


def column_parts(column: Any) -> tuple[Any, ...]:
    """The dtype and values of a Series or an Index."""
    dtype = column.dtype
    if dtype.name == "category":
        return (index_parts(dtype.categories), dtype.ordered), tuple(column.tolist())
    return str(dtype), tuple(column.tolist())


def index_parts(index: Any) -> tuple[Any, ...]:
    levels = [column_parts(index.get_level_values(n)) for n in range(index.nlevels)]
    return tuple(index.names), tuple(levels), getattr(index, "freqstr", None)


def index_from(names: Any, levels: Any, frequency: Any) -> Any:
    pandas = import_module("pandas")
    columns = [_column_from(*level) for level in levels]
    if len(columns) > 1:
        return pandas.MultiIndex.from_arrays(columns, names=names)
    index = pandas.Index(columns[0]).rename(names[0])
    return type(index)(index, freq=frequency) if frequency else index


def contents(table: Any) -> list[Any]:
    """All that a Series or a DataFrame holds."""
    if table.ndim == 1:
        return [index_parts(table.index), table.name, column_parts(table)]
    columns = [column_parts(column) for _, column in table.items()]
    return [index_parts(table.index), index_parts(table.columns), *columns]


def fill(table: Any, items: list[Any]) -> None:
    index, label, *parts = items
    columns = [_column_from(*part) for part in parts]
    if table.ndim == 1:
        table.__init__(columns[0], name=label)
    else:
        table.__init__(dict(enumerate(columns)), index=range(len(index[1][0][1])))
        table.columns = index_from(*label)
    table.index = index_from(*index)


def _column_from(dtype: Any, values: Any) -> Any:
    pandas = import_module("pandas")
    if type(dtype) is tuple:
        dtype = pandas.CategoricalDtype(index_from(*dtype[0]), dtype[1])
    return pandas.Series(list(values), dtype=dtype)
