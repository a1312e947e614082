"""The result of `rank`, and its report."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from judgekit_core import (
    Block,
    Cost,
    Estimate,
    Intervals,
    Report,
    Reportable,
    Scale,
    Scatter,
    Status,
    Table,
    Text,
)
from judgekit_core.toolkit import (
    CAVEATS,
    estimate_score,
    format_estimate,
    format_score,
    is_rate,
    side_by_side,
    without_output,
)
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.paired import TIE, Rows
from judgekit_stats.ranking.lineup import Column, Lineup
from judgekit_stats.ranking.selection import ordered

UNITS = {"cost": "USD", "tokens": "", "latency": "s"}
MOST_SLICES = 12


@attrs.frozen(eq=False, repr=False)
class Ranking(Reportable):
    """Which variant is best, which are tied with it, and which of those is cheapest."""

    lineup: Lineup
    beaten_by: Mapping[str, str]
    """For each variant that is not tied with the best, one that is significantly better."""
    most_unscored: float
    """How many items a tied variant may have unscored."""
    notes: Sequence[str] = ()
    cost: Cost | None = None
    """What the command paid."""

    def __repr__(self) -> str:
        return f"<Ranking of {len(self.order)} variants, tied: {', '.join(self.tied)}>"

    @cached_property
    def tied(self) -> list[str]:
        """The variants that no other beats, best first. The true best is among them with a
        probability of at least 95%."""
        names = [name for name in self.lineup.sides if name not in self.beaten_by]
        return ordered(self.lineup.objective, self._by_price(names) or names)

    @cached_property
    def order(self) -> list[str]:
        """Every variant: the tied ones, and then the others from best to worst."""
        return [*self.tied, *ordered(self.lineup.objective, list(self.beaten_by))]

    @property
    def best(self) -> str | None:
        """The variant with the best score. None when too much is unscored to say."""
        return None if self._gaps else self.tied[0]

    @property
    def cheapest(self) -> str | None:
        """The tied variant with the lowest cost per answer, or else the fewest tokens. None when
        neither is recorded for all of them."""
        if self._gaps or len(self.tied) == 1:
            return self.best
        return next(iter(self._by_price(self.tied)), None)

    def rows(self) -> list[dict[str, Any]]:
        """Return a row for each variant, best first."""
        return [
            {
                "variant": name,
                "tied": name in self.tied,
                "beaten_by": self.beaten_by.get(name),
                "items": len(self.lineup.sides[name].ids),
                "score": self._score(self.lineup.objective, name),
                "difference": self._difference(name),
                "metrics": {m: self._score(c, name) for m, c in self.lineup.columns.items()},
                **self._per_answer[name],
            }
            for name in self.order
        ]

    def report(self) -> Report:
        """Return the choice, and each variant's scores, cost and latency."""
        rows = self.rows()
        data = {
            "best": self.best,
            "tied": self.tied,
            "cheapest": self.cheapest,
            "by": self.lineup.objective.name,
            "finished": not self._gaps,
            "variants": rows,
            "notes": [*self._gaps, *self.notes],
            "cost": self.cost,
        }
        summary = "\n".join([*(self._gaps or self._headline(rows[0])), *self.notes])
        blocks = [*self._plots(rows), *self._tables(rows), *self._caveats()]
        if runs := {name: run for name in self.order if (run := self.lineup.sides[name].run)}:
            blocks.append(side_by_side(runs))
        return Report(
            "Ranking", "fail" if self._gaps else None, summary, blocks, data, not self._gaps
        )

    @cached_property
    def _gaps(self) -> list[str]:
        found = []
        for name in self.tied:
            missing = int(np.isnan(self.lineup.objective.tries[name]).any(axis=1).sum())
            total = len(self.lineup.layout.ids)
            if missing > self.most_unscored + TIE or missing == total:
                found.append(
                    f"{name}: {missing:,} of {total:,} items are unscored, too many to name the "
                    "best. Fix the cause and run again, or raise --max-unscored."
                )
        return found

    @cached_property
    def _per_answer(self) -> dict[str, dict[str, float | None]]:
        """Each variant's mean cost, tokens and latency, where its run recorded them."""
        found = {}
        for name, side in self.lineup.sides.items():
            kept = side.run.columns if side.run else None
            each = (kept.dollars, kept.tokens, kept.seconds) if kept else ((), (), ())
            means = (sum(values) / len(values) if values else None for values in each)
            found[name] = dict(zip(UNITS, means, strict=True))
        return found

    def _price(self, names: Sequence[str], keys: Iterable[str] = ("cost", "tokens")) -> str | None:
        """The first of `keys` that is known for all of `names`, and is not 0 for all."""
        found = {key: [self._per_answer[name][key] for name in names] for key in keys}
        return next((key for key, each in found.items() if None not in each and any(each)), None)

    def _by_price(self, names: Sequence[str]) -> list[str]:
        price = self._price(names)
        return sorted(names, key=lambda name: self._per_answer[name][price] or 0) if price else []

    def _score(self, column: Column, name: str, rows: Rows | None = None) -> Estimate:
        layout, tries = self.lineup.layout, column.tries[name]
        rows = layout.groups[None] if rows is None else rows
        rows = rows[~np.isnan(tries[rows]).any(axis=1)]
        values, units = tries[rows].mean(axis=1), None
        if layout.clusters is not None:
            units = layout.clusters[rows]
        if column.scale.percentile is not None:  # a mean of tries would hide the slow ones
            values = tries[rows].ravel()
            units = np.repeat(rows if units is None else units, tries.shape[1])
        clusters = None if units is None else units.tolist()
        return estimate_score(self.lineup.stats, values.tolist(), column.scale, clusters)

    def _difference(self, name: str) -> Estimate | None:
        if name == self.tied[0]:
            return None
        scores = {"": self.lineup.objective.pair(self.tied[0], name)}
        return Comparison(self.lineup.layout, scores, self.lineup.stats).changes[0].difference

    def _headline(self, best: Mapping[str, Any]) -> Iterator[str]:
        objective, others = self.lineup.objective, self.tied[1:]
        score = format_estimate(best["score"], objective.scale)
        yield f"Best on {objective.name}: {self.best}, with {score}."
        if not others:
            yield "Every other variant is significantly worse."
            return
        yield f"Tied with it: {', '.join(others)}."
        if (price := self._price(self.tied)) and self.cheapest:
            amount = _amount(price, self._per_answer[self.cheapest][price])
            unit = " tokens" * (price == "tokens")
            yield f"Cheapest of these: {self.cheapest}, at {amount}{unit} an answer."
        elif all(self.lineup.sides[name].run for name in self.tied):
            yield "To see the cheapest, give the model its prices or return Answer(..., cost=...)."

    def _tables(self, rows: Sequence[Mapping[str, Any]]) -> Iterator[Block]:
        lineup, objective = self.lineup, self.lineup.objective
        measured = [key for key in UNITS if any(row[key] is not None for row in rows)]
        tones: list[Status | None] = ["pass" if row["tied"] else None for row in rows]

        def standing(row: Mapping[str, Any]) -> str:
            if row["beaten_by"]:
                return f"beaten by {row['beaten_by']}"
            return "best" if row["variant"] == self.best else "tied"

        cells = [
            [
                row["variant"],
                standing(row),
                f"{row['score'].n:,}",
                format_estimate(row["score"], objective.scale),
                format_estimate(gap, objective.scale, True) if (gap := row["difference"]) else "",
            ]
            for row in rows
        ]
        headings = ["variant", "standing", "scored", "score (95% interval)", "against the best"]
        yield Table(objective.name, headings, cells, tones)
        others = [column for column in lineup.columns.values() if column is not objective]
        if others or measured:
            cells = [
                [
                    row["variant"],
                    *(format_estimate(row["metrics"][c.name], c.scale) for c in others),
                    *(_amount(key, row[key]) for key in measured),
                ]
                for row in rows
            ]
            headings = ["variant", *(column.name for column in others), *measured]
            yield Table("Metrics, and the mean per answer", headings, cells, tones)
        slices = {name: held for name, held in lineup.layout.groups.items() if name is not None}
        if 1 < len(slices) <= MOST_SLICES:
            cells = [
                [name, *(format_score(self._score(objective, name, held).value, objective.scale)
                         for held in slices.values())]
                for name in self.order
            ]  # fmt: skip
            yield Table(f"{objective.name} by slice", ["variant", *slices], cells, tones)

    def _caveats(self) -> Iterator[Block]:
        for column in self.lineup.columns.values():
            if column.trust == "draft":
                yield Text(f"{column.name} comes from a draft judge, and is not ranked on.", "warn")
            elif column.trust in CAVEATS:
                yield Text(f"{column.name} {CAVEATS[column.trust]}", "warn")
        for name, side in self.lineup.sides.items():
            yield from without_output(side.run, f"{name}'s ") if side.run else ()
        if reused := sum(side.run.header.reused for side in self.lineup.sides.values() if side.run):
            yield Text(f"{reused:,} outputs were reused from the cache, and have no latency.")

    def _plots(self, rows: Sequence[Mapping[str, Any]]) -> Iterator[Block]:
        objective = self.lineup.objective
        scores = [(row["variant"], row["score"]) for row in rows]
        percent = is_rate(objective.scale)
        if x := self._price(self.order, UNITS):
            points = [(row["variant"], row[x], row["score"]) for row in rows]
            label = f"{x} per answer" + (f" ({UNITS[x]})" if UNITS[x] else "")
            title = f"Quality against {x}"
            yield Scatter(
                title, label, objective.name, points, self.tied, "tied with the best", percent
            )
        else:
            unit = None if percent else objective.scale.unit
            yield Intervals(objective.name, scores, percent=percent, unit=unit)


def _amount(key: str, value: float | None) -> str:
    return "unknown" if value is None else format_score(value, Scale("quantity", UNITS[key]))
