"""Simulated reruns of one system, dealt from the tries that it really made."""

from functools import cached_property, partial

import attrs
import numpy as np

from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.composites import with_composites
from judgekit_stats.comparing.paired import Layout, Paired, Rows
from judgekit_stats.comparing.scores import Array, Scores, Tries, scale_of
from judgekit_stats.gates.policy import Policy
from judgekit_stats.gates.rechecks import CANDIDATE, Request, answered, recheck
from judgekit_stats.gates.result import GateResult
from judgekit_stats.gates.stopping import stop_early


@attrs.frozen
class Drop:
    """A regression to plant in the candidate."""

    metric: str
    size: float
    """A share of the metric's span: 0.05 is 5 points of a rate, or 5% of a quantity."""
    for_good: bool = True
    """Some items fail on every try, rather than every item now and then."""


@attrs.frozen(eq=False)
class Reruns:
    """Simulates checks of a system against itself, under a policy."""

    pool: Scores
    """Every try of every item."""
    layout: Layout
    policy: Policy
    repeats: int = 1
    rounds: int = 0
    """The most rounds of rechecks that the baseline can supply."""

    def check(
        self, random: np.random.Generator, drop: Drop | None = None, early: bool = False
    ) -> tuple[GateResult, int]:
        """Return the verdict after dealing each item's tries at random to the two sides, and how
        many tries the candidate made. With `early`, the check stops once it is settled."""
        everything, total = self.layout.groups[None], self.pool.repeats
        order = random.random((len(everything), total)).argsort(axis=1)
        luck = random.random((len(everything), 1)) if drop and drop.for_good else None

        def dealt(side: int, rows: Rows, columns: Rows) -> Tries:
            if self.layout.clusters is not None:  # a cluster's items keep to the same run
                columns = columns[self.layout.clusters]
            cells = rows[:, None], columns if rows is everything else columns[rows]
            tables = {name: table[cells] for name, table in self.pool.tries.items()}
            if drop and side == CANDIDATE:
                chance = random.random(cells[1].shape) if luck is None else luck[rows]
                tables[drop.metric] = self._planted(drop, tables[drop.metric], chance)
            return self._composed(tables)

        def again(request: Request) -> Tries:
            # No try is dealt twice while there are enough: that would hide disagreement.
            side, rows, tries = request
            calls.append((side == CANDIDATE) * len(rows) * len(tries))
            if not tries.start:
                return {name: table[rows] for name, table in candidate.items()}
            columns = (random.random((len(order), len(tries))) * total).astype(np.intp)
            unused = order[:, 2 * tries.start + side : min(2 * tries.stop, total // 2 * 2) : 2]
            columns[:, : unused.shape[1]] = unused
            return dealt(side, rows, columns)

        baseline, candidate = (
            dealt(side, everything, order[:, side : 2 * self.repeats : 2]) for side in (0, 1)
        )
        paired, calls = partial(self._comparison, baseline), [0]
        if early:
            blank = {name: np.full_like(table, np.nan) for name, table in candidate.items()}
            seed = int(random.integers(2**32))
            procedure = stop_early(paired, blank, self.policy, baseline, self.rounds, seed)
        else:
            calls = [len(everything) * self.repeats]
            procedure = recheck(paired(candidate), self.policy, baseline, self.rounds)
        return answered(procedure, again), sum(calls)

    def real(self, baseline: int, candidate: int) -> GateResult:
        """Return the verdict on two of the runs as they were made, with no rechecks."""
        sides = (
            self._composed({name: table[:, [column]] for name, table in self.pool.tries.items()})
            for column in (baseline, candidate)
        )
        return self.policy.apply(self._comparison(*sides))

    @cached_property
    def room(self) -> dict[str, float]:
        """Each metric's drop if every item broke, as a share of its span."""
        return {name: _room(scores) for name, scores in self.metrics.items()}

    @cached_property
    def metrics(self) -> dict[str, Paired]:
        """Each metric and composite, with every try on both sides."""
        scores, found = with_composites(self.pool, self.policy.composites), {}
        for name, metric in scores.metrics.items():
            table, lower = scores.tries[name], metric.lower_is_better
            scale = metric.scale or scale_of([table], lower)
            found[name] = Paired(table, table, lower, metric.trust, scale=scale)
        return found

    def resized(self, items: int, random: np.random.Generator) -> "Reruns":
        """Return a set of about that many items like these, in whole clusters."""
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

    def _planted(self, drop: Drop, candidate: Array, chance: Array) -> Array:
        """A broken try gets the worst score, or a quantity worsens by its own size."""
        scores = self.metrics[drop.metric]
        if not scores.is_quantity:
            hit = (chance < drop.size / self.room[drop.metric]) & ~np.isnan(candidate)
            return np.where(hit, scores.extremes[0], candidate)
        size = chance < drop.size if drop.for_good else drop.size
        worse: Array = candidate - scores.sign * np.abs(candidate) * size
        return worse

    def _composed(self, tables: Tries) -> Tries:
        if not self.policy.composites:
            return tables
        return with_composites(attrs.evolve(self.pool, tries=tables), self.policy.composites).tries

    def _comparison(self, baseline: Tries, candidate: Tries) -> Comparison:
        metrics = {
            name: Paired(baseline[name], candidate[name], m.lower_is_better, m.trust, scale=m.scale)
            for name, m in self.metrics.items()
        }
        return Comparison(self.layout, metrics, simulated=True)


def _room(scores: Paired) -> float:
    if np.isnan(scores.candidate).all():
        return 0.0
    if scores.is_quantity:
        return 1.0
    return abs(float(np.nanmean(scores.candidate)) - scores.extremes[0]) / scores.span
