"""Simulated reruns of one system, dealt from the tries that it really made."""

from collections.abc import Mapping
from functools import cached_property

import attrs
import numpy as np

from judgekit_stats.comparing.comparison import Comparison, Layout, Paired, Rechecks, Rows
from judgekit_stats.comparing.composites import Composites, with_composites
from judgekit_stats.comparing.scores import Array, Scores, is_rate


@attrs.frozen
class Drop:
    """A regression to plant in the candidate."""

    metric: str
    size: float
    """As a share of the metric's scale: 0.05 is 5 points of a rate."""
    for_good: bool = True
    """Some items fail on every try, rather than every item now and then."""


@attrs.frozen(eq=False)
class Reruns:
    pool: Scores
    """Every try of every item."""
    layout: Layout
    composites: Composites
    repeats: int = 1
    rechecks: int = 0

    def draw(self, random: np.random.Generator, drop: Drop | None = None) -> Comparison:
        """Deal each item's tries at random to a baseline and a candidate."""
        items, tries = len(self.layout.ids), self.pool.repeats
        width = 2 * self.repeats * (1 + self.rechecks)
        # No try is dealt twice while there are enough: that would hide disagreement.
        distinct = width if width <= tries else 2 * self.repeats
        dealt = random.random((items, tries)).argsort(axis=1)[:, :distinct]
        if distinct < width:
            dealt = np.hstack([dealt, random.integers(tries, size=(items, width - distinct))])
        if self.layout.clusters is not None:  # a cluster's items keep to the same run
            dealt = dealt[self.layout.clusters]
        rows = np.arange(items)[:, None]
        tables = {name: table[rows, dealt] for name, table in self.pool.tries.items()}
        if drop:
            self._plant(drop, tables[drop.metric][:, 1::2], random)
        return self._comparison(tables, self.rechecks)

    def real(self, baseline: int, candidate: int) -> Comparison:
        """Two of the runs as they were made, with whatever moved all their items at once."""
        columns = [baseline, candidate]
        tables = {name: table[:, columns] for name, table in self.pool.tries.items()}
        return attrs.evolve(self, repeats=1)._comparison(tables, 0)

    def room(self, metric: str) -> float:
        """The drop if every item broke, as a share of the metric's scale."""
        table = self.pool.tries[metric]
        if np.isnan(table).all():
            return 0.0
        if metric in self._measures:
            return 1.0
        mean = float(np.nanmean(table))
        return 1 - mean if self.pool.metrics[metric].lower_is_better else mean

    def resized(self, items: int, random: np.random.Generator) -> "Reruns":
        """A set of about that many items like these, in whole clusters."""
        clusters, count = self.layout.clusters, len(self.layout.ids)
        units = np.arange(count) if clusters is None else clusters
        order = np.argsort(units, kind="stable")
        members = np.split(order, np.flatnonzero(np.diff(units[order])) + 1)
        wanted = max(1, round(items * len(members) / count))
        # Whole copies first, so that the mix of items stays as it is.
        picked = [members[u] for u in np.resize(random.permutation(len(members)), wanted)]
        rows: Rows = np.concatenate(picked)
        sizes = np.array([len(unit) for unit in picked])
        layout = Layout(
            [str(number) for number in range(len(rows))],
            [self.layout.slices[row] for row in rows.tolist()],
            np.ones(len(rows), dtype=bool),
            None if clusters is None else np.repeat(sizes.cumsum() - sizes, sizes),
        )
        pool = attrs.evolve(self.pool, tries={m: t[rows] for m, t in self.pool.tries.items()})
        return attrs.evolve(self, pool=pool, layout=layout)

    def _plant(self, drop: Drop, candidate: Array, random: np.random.Generator) -> None:
        shape = (len(candidate), 1) if drop.for_good else candidate.shape
        hit = random.random(shape) < drop.size / self.room(drop.metric)
        lower = self.pool.metrics[drop.metric].lower_is_better
        if drop.metric not in self._measures:
            broken = candidate * 0 + lower  # an unscored try stays unscored
        else:
            broken = candidate + np.abs(candidate) * (1 if lower else -1)
        np.copyto(candidate, broken, where=hit)

    def _comparison(self, tables: Mapping[str, Array], rechecks: int) -> Comparison:
        """The tables' columns alternate between the baseline and the candidate."""
        scores = with_composites(attrs.evolve(self.pool, tries=tables), self.composites)
        first, metrics = 2 * self.repeats, {}
        for name, table in scores.tries.items():
            metric = scores.metrics[name]
            further = None
            if rechecks and name not in self._measures:
                rounds = table[:, first:].reshape(-1, rechecks, self.repeats, 2).sum(axis=2)
                further = Rechecks(
                    self.layout.groups[None], rounds.transpose(2, 0, 1) / self.repeats
                )
            sides = table[:, :first:2], table[:, 1:first:2]
            metrics[name] = Paired(*sides, metric.lower_is_better, metric.trust, further)
        return Comparison(self.layout, metrics, simulated=True)

    @cached_property
    def _measures(self) -> set[str]:
        """The metrics that are not rates, such as a length."""
        return {name for name, table in self.pool.tries.items() if not is_rate(table)}
