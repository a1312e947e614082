"""One metric's scores, from a run, a run file, a plain table or a mapping of id to score."""

import os
from collections.abc import Mapping
from typing import Any

import attrs

from judgekit_core.errors import InputError, unknown
from judgekit_core.run import Run
from judgekit_core.runfile import is_run_file, load_run
from judgekit_core.tables.cells import parse_id, parse_number
from judgekit_core.tables.reader import Source, read_rows

Judged = Run | Source | Mapping[Any, Any]


@attrs.frozen
class Scores:
    name: str
    metric: str | None
    positions: Mapping[str, int]
    """Where each id is in the columns."""
    values: list[float | None]
    slices: list[str | None]
    clusters: list[str | None]
    run: Run | None = None


def read_scores(
    source: Judged, metric: str | None = None, columns: Mapping[str, str] | None = None
) -> Scores:
    if isinstance(source, str | os.PathLike) and is_run_file(source):
        source = load_run(source)
    if isinstance(source, Run):
        return _of_run(source, metric)
    if isinstance(source, Mapping):
        source = [{"id": id_, "score": score} for id_, score in source.items()]
    return _of_table(source, metric, columns)


def _of_run(run: Run, metric: str | None) -> Scores:
    name, columns, metrics = str(run.path or "the run"), run.columns, run.header.metrics
    if metric is None:
        judged = [key for key, found in metrics.items() if found.trust != "grader"] or [*metrics]
        if len(judged) != 1:
            raise InputError(f"{name}: say which --metric people labelled: {', '.join(metrics)}.")
        metric = judged[0]
    if metric not in metrics:
        raise unknown("metric", metric, metrics, name)
    positions = {id_: position for position, id_ in enumerate(columns.ids)}
    scores = columns.scores[metric]
    return Scores(name, metric, positions, scores, columns.slices, columns.clusters, run)


def _of_table(source: Source, metric: str | None, columns: Mapping[str, str] | None) -> Scores:
    rows = read_rows(source, columns, {"id", "score", "judge"})
    positions: dict[str, int] = {}
    scores = Scores(rows.name, metric, positions, [], [], [])
    for line, row in rows:
        try:
            if (id_ := parse_id(row.get("id"))) in positions:
                raise ValueError(f"the id {id_!r} is repeated. Keep one row for each item.")
            positions[id_] = len(positions)
            scores.values.append(parse_number(row.get("score", row.get("judge"))))
            scores.slices.append(group_name(row.get("slice")))
            scores.clusters.append(group_name(row.get("cluster")))
        except ValueError as error:
            raise rows.error(line, str(error)) from None
    if all(value is None for value in scores.values):
        raise rows.error(None, "no scores. Put the judge's in a column called `score` or `judge`.")
    return scores


def group_name(value: Any) -> str | None:
    return None if value is None or not str(value).strip() else parse_id(value)
