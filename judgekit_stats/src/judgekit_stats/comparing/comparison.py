"""Two systems' scores on the same items: what a gate decides on."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from judgekit_core import Estimate, InputError, Report, Reportable
from judgekit_core.toolkit import unknown
from judgekit_stats.comparing.changes import Change, Compared
from judgekit_stats.comparing.display import describe
from judgekit_stats.comparing.paired import Rechecks, Rows
from judgekit_stats.comparing.scores import Tries, in_rounds


@attrs.frozen(eq=False, repr=False)
class Comparison(Compared, Reportable):
    """The result of `compare`. A gate usually needs only `changes`."""

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.layout.ids)} items: {', '.join(self.metrics)}>"

    def change(self, metric: str | None = None, slice: str | None = None) -> Change:
        """Return the change in one metric and slice. The only metric need not be named."""
        if metric is None and len(self.metrics) > 1:
            raise InputError(f"name the metric, as in change({next(iter(self.metrics))!r}).")
        if metric is not None and metric not in self.metrics:
            raise unknown("metric", metric, self.metrics)
        if slice not in self.layout.groups:
            raise unknown("slice", slice, filter(None, self.layout.groups))
        return next(c for c in self.changes if metric in (None, c.metric) and c.slice == slice)

    @property
    def difference(self) -> Estimate:
        """The only metric's difference over the whole set."""
        return self.change().difference

    @property
    def p_value(self) -> float | None:
        """The only metric's two-sided sign test over the whole set."""
        return self.change().p_value

    def rechecked(self, further: Mapping[str, Rechecks]) -> "Comparison":
        """Return the same comparison with further tries, given by metric."""
        metrics = {
            name: attrs.evolve(scores, further=further.get(name))
            for name, scores in self.metrics.items()
        }
        return attrs.evolve(self, metrics=metrics)

    def picked(self, stored: Tries, picks: Rows) -> "Comparison":
        """Return the comparison of each item with the `stored` round that `picks` gives."""
        metrics, count = dict(self.metrics), 0
        for name, table in stored.items():
            rounds = in_rounds(table, metrics[name].tries)
            baseline, count = rounds[np.arange(len(rounds)), picks], rounds.shape[1]
            metrics[name] = attrs.evolve(metrics[name], baseline=baseline)
        note = f"Each item is compared with a random one of the baseline's {count} stored runs."
        return attrs.evolve(self, metrics=metrics, picks=picks, notes=[*self.notes, note])

    def gated(self) -> "Comparison":
        """Return the comparison without its draft metrics, which are only advisory."""
        kept = {name: scores for name, scores in self.metrics.items() if scores.trust != "draft"}
        return self if len(kept) == len(self.metrics) else attrs.evolve(self, metrics=kept)

    def rows(self) -> list[dict[str, Any]]:
        """Return one row of figures for each metric and slice."""
        return [change.row() for change in self.changes]

    def report(self) -> Report:
        """Return the figures and the items that got worse, with no verdict."""
        return describe(self)
