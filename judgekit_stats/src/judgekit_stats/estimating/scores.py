"""The one metric of a run that people labelled."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from judgekit_core import InputError, Run
from judgekit_core.toolkit import unknown
from judgekit_stats.backends.resampling import Floats
from judgekit_stats.comparing.scores import PLAIN, Scores, by_id, refuse_partial, slice_names
from judgekit_stats.exact import check_overlap


@attrs.frozen(eq=False)
class Judged:
    """A run's scores on that metric, one for each item."""

    name: str
    metric: str | None
    positions: Mapping[str, int]
    """Where each id is in the columns."""
    values: Floats
    slices: Sequence[str | None]
    clusters: Sequence[str | None]
    run: Run | None

    @classmethod
    def of(cls, scores: Scores, metric: str | None, slices: Mapping[Any, str] | None) -> "Judged":
        """Select the metric. `slices` maps ids to slices, in place of the run's own."""
        refuse_partial(scores, "corrected with labels")
        if scores.run is not None:
            metric = labelled_metric(scores, metric)
        values = scores.tries[metric if scores.run and metric else PLAIN].mean(axis=1)
        for row in np.flatnonzero((values < 0) | (values > 1)).tolist():
            raise InputError(
                f"{scores.name}: id {scores.ids[row]!r} has the score {values[row]:g}. A pass rate "
                "takes pass and fail, or scores from 0 to 1: rescale them."
            )
        names = scores.slices
        if slices is not None:
            named = by_id(slices, "slices")
            check_overlap("slices", named, scores.ids)
            names = slice_names(map(named.get, scores.ids))
        positions = {id_: position for position, id_ in enumerate(scores.ids)}
        return cls(scores.name, metric, positions, values, names, scores.clusters, scores.run)


def labelled_metric(scores: Scores, wanted: str | None) -> str:
    """Return the metric that was asked for, or else the only judged one, or else the only one."""
    metrics = scores.metrics
    if wanted is not None and wanted not in metrics:
        raise unknown("metric", wanted, metrics, scores.name)
    judged = [name for name, metric in metrics.items() if metric.trust != "grader"] or [*metrics]
    if wanted is None and len(judged) > 1:
        raise InputError(f"{scores.name}: say which --metric was labelled: {', '.join(metrics)}.")
    return wanted or judged[0]
