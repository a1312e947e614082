"""One side of a comparison, from a run, a table or a mapping."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, TypeVar

import attrs
import msgspec
import numpy as np
from numpy.typing import NDArray

from judgekit_core import InputError, Metric, Run, Scale, load_run, read_rows
from judgekit_core.toolkit import (
    Source,
    infer_scale,
    is_run_file,
    number_parser,
    parse_id,
    parse_number,
    slice_key,
)

Array = NDArray[np.float64]
"""Scores, with NaN for unscored."""
Tries = Mapping[str, Array]
"""For each metric, a row for each item and a column for each try."""
T = TypeVar("T")

PLAIN = "score"
"""The name of the one metric in a table or a mapping."""


@attrs.frozen(eq=False)
class Scores:
    """The scores of every try of every item, with the items' slices and clusters."""

    name: str
    ids: Sequence[str]
    slices: Sequence[str | None]
    clusters: Sequence[str | None]
    tries: Tries
    metrics: Mapping[str, Metric]
    run: Run | None = None

    @property
    def repeats(self) -> int:
        """How many tries each item has."""
        return int(next(iter(self.tries.values())).shape[1])

    def only(self, names: Mapping[str, str]) -> "Scores":
        """Return some of the metrics: `names` maps each new name to the present one."""
        return attrs.evolve(
            self,
            tries={new: self.tries[old] for new, old in names.items()},
            metrics={new: self.metrics[old] for new, old in names.items()},
        )


Scored = Run | Scores | Source | Mapping[Any, Any]


def read_scores(source: Scored, name: str, columns: Mapping[str, str] | None = None) -> Scores:
    """Read a run, a table or a mapping. Messages call it `name` when it is not a file."""
    if isinstance(source, Scores):
        return source
    if isinstance(source, str | os.PathLike) and is_run_file(source):
        source = load_run(source)
    if isinstance(source, Run):
        scores = _of_run(source, os.fspath(source.path or name))
    elif isinstance(source, Mapping):
        scores = _of_mapping(source, name)
    else:
        scores = _of_table(source, columns)
    if not scores.ids or not scores.tries:
        raise InputError(f"{scores.name} has no scores. Give at least one item.")
    return scores


def refuse_unreviewed(name: str, count: int) -> None:
    """Raise InputError if a run or a dataset has generated cases that nobody has reviewed."""
    if count:
        raise InputError(
            f"{name} has {count:,} generated case{'s' * (count > 1)} that no person has reviewed "
            "(`generated_by` without `reviewed_by`). Review the draft with `judgekit dataset "
            "review`, and run on the golden set that it writes."
        )


def by_id(values: Mapping[Any, T], name: str) -> dict[str, T]:
    """Return a mapping with its keys as ids, so that `7` and `"7"` are one item."""
    try:
        keyed = {parse_id(id): value for id, value in values.items()}
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    if len(keyed) < len(values):
        raise InputError(f"{name}: an id appears twice, as 7 and '7' would. Keep one.")
    return keyed


def number(value: Any, name: str, id: str) -> float:
    """Return a score that was given in code as a number, or NaN if it is unscored."""
    try:
        score = parse_number(value)
    except ValueError as error:
        raise InputError(f"{name}, item {id!r}: {error}") from None
    return math.nan if score is None else score


def in_rounds(table: Array, width: int) -> Array:
    """Return tries by item, round and try within the round, without an incomplete last round."""
    return table[:, : table.shape[1] // width * width].reshape(len(table), -1, width)


def refuse_partial(scores: Scores, use: str) -> Scores:
    """Return `scores`, or raise InputError if they are a run that stopped early."""
    if scores.run and (skipped := scores.run.header.skipped):
        raise InputError(
            f"{scores.name} stopped early, with {skipped:,} of {len(scores.ids):,} items not run, "
            f"so it cannot be {use}. Make a full run, with `judgekit run` or `judgekit check "
            "--no-stop-early`."
        )
    return scores


def scale_of(tables: Iterable[Array], lower_is_better: bool) -> Scale:
    """Return the scale that undeclared scores appear to be on."""
    values = np.concatenate([table.ravel() for table in tables])
    values = values[~np.isnan(values)]
    # The extremes and one fraction, if there is any, tell as much as all the scores.
    telling = [values.min(), values.max(), *values[values % 1 > 0][:1]] if len(values) else []
    return infer_scale(telling, lower_is_better)


def group(value: Any) -> str | None:
    """Return a cell's value as the name of a slice or a cluster, or None if it is empty."""
    return None if value is None or value != value else str(value).strip() or None


def slice_names(values: Iterable[Any]) -> list[str | None]:
    """Return each value as a slice name, in the first spelling that its slice has."""
    texts = [value if value is None or type(value) is str else group(value) for value in values]
    names, first = {text: group(text) for text in dict.fromkeys(texts)}, dict[str, str]()
    spelt = {text: name and first.setdefault(slice_key(name), name) for text, name in names.items()}
    return list(map(spelt.get, texts))


def decoded(run: Run, kind: type[T]) -> Iterator[T]:
    """Return each item as a `kind`, which is much quicker than decoding all of its fields."""
    decode = msgspec.json.Decoder(kind).decode_lines
    return chain.from_iterable(map(decode, run.items.blocks()))


class _Try(msgspec.Struct, gc=False):
    scores: dict[str, float | None]


class _Tried(msgspec.Struct):
    scores: dict[str, float | None] = {}
    tries: list[_Try] = []


def _of_run(run: Run, name: str) -> Scores:
    refuse_unreviewed(name, run.header.unreviewed)
    columns, repeats = run.columns, run.header.repeats
    tries = {
        metric: np.repeat(np.array(column, dtype=float)[:, None], max(repeats, 1), axis=1)
        for metric, column in columns.scores.items()
    }
    if repeats > 1:
        for row, item in enumerate(decoded(run, _Tried)):
            if kept := item.tries[:repeats]:
                absent = [None] * (repeats - len(kept))
                for metric, table in tries.items():
                    table[row] = [one.scores.get(metric) for one in kept] + absent
    slices = slice_names(columns.slices)
    return Scores(name, columns.ids, slices, columns.clusters, tries, run.header.metrics, run)


def _of_mapping(source: Mapping[Any, Any], name: str) -> Scores:
    given = by_id(source, name)
    nothing = [None] * len(given)
    values = [number(value, name, id) for id, value in given.items()]
    return _plain(name, list(given), nothing, nothing, values)


def _of_table(source: Source, columns: Mapping[str, str] | None) -> Scores:
    rows = read_rows(source, columns, ("id", PLAIN, "slice", "cluster"))
    lines: dict[str, int] = {}
    slices, clusters, values = [], [], []
    parse_score = number_parser()
    for line, row in rows:
        try:
            id = parse_id(row.get("id"))
            values.append(parse_score(row.get(PLAIN)))
        except ValueError as error:
            problem = str(error) if "id" in rows.columns else _lacks("id", rows.columns)
            raise rows.error(line, problem) from None
        if lines.setdefault(id, line) != line or len(lines) < len(values):
            raise rows.error(line, f"the id {id!r} is also on line {lines[id]}. Keep one row.")
        slices.append(row.get("slice"))
        clusters.append(row.get("cluster"))
    if lines and PLAIN not in rows.columns:
        raise rows.error(None, _lacks(PLAIN, rows.columns))
    if clusters.count(None) < len(clusters):
        clusters = list(map(group, clusters))
    return _plain(rows.name, list(lines), slice_names(slices), clusters, values)


def _lacks(column: str, found: Sequence[str]) -> str:
    return (
        f"it is not a run file, and has no `{column}` column (it has {', '.join(found)[:200]}). "
        f"Add one, or name yours with --column {column}=YOURS."
    )


def _plain(
    name: str,
    ids: Sequence[str],
    slices: Sequence[str | None],
    clusters: Sequence[str | None],
    values: Sequence[float | None],
) -> Scores:
    tries = {PLAIN: np.array(values, dtype=float)[:, None]}
    return Scores(name, ids, slices, clusters, tries, {PLAIN: Metric({})})
