"""What a run's claims add up to."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import attrs

from judgekit_core import (
    Block,
    Estimate,
    InputError,
    Intervals,
    Item,
    Report,
    Reportable,
    Run,
    StatsBackend,
    Table,
    Text,
    Try,
)
from judgekit_core.toolkit import OVERALL, unknown
from judgekit_stats.toolkit import Default

CLAIMS_SHOWN = 10


@attrs.frozen
class Rates:
    items: int
    """Scored or not."""
    answers: Estimate
    """The share of scored answers in which every claim is supported."""
    claims: Estimate
    """The share of claims that are supported. An answer's claims are one piece of evidence."""


@attrs.frozen
class Faithfulness(Reportable):
    metric: str
    overall: Rates
    weak_context: Rates
    other_context: Rates
    without_claims: int
    """Answers that passed by making no claim."""
    claims: Sequence[Mapping[str, Any]] = attrs.field(repr=False)

    def rows(self) -> list[dict[str, Any]]:
        """The claim table: one row a claim."""
        return [dict(row) for row in self.claims]

    def report(self) -> Report:
        groups = {OVERALL: self.overall}
        if self.weak_context.items:
            groups |= {"weak context": self.weak_context, "other context": self.other_context}
        columns = ["", "answers scored", "fully supported", "claims", "claims supported"]
        rows = [
            [
                name,
                f"{rates.answers.n:,} of {rates.items:,}",
                rates.answers.percent(),
                f"{rates.claims.n:,}",
                rates.claims.percent(),
            ]
            for name, rates in groups.items()
        ]
        plot = Intervals("Claims supported", [(name, r.claims) for name, r in groups.items()])
        blocks = [plot, Table("", columns, rows), Text(self._remarks()), *self._table()]
        return Report(f"Claims for {self.metric}", blocks=blocks, data=attrs.asdict(self))

    def _remarks(self) -> str:
        remarks = ["A card measures the verdicts on whole answers, not those on single claims."]
        if self.without_claims:
            remarks += [f"Answers that pass by making no claim: {self.without_claims:,}."]
        if misquoted := sum("misquoted" in row for row in self.claims):
            remarks += [f"Unsupported because the judge's quote was not found: {misquoted:,}."]
        if not self.weak_context.items:
            remarks += ["No item has an empty context or is marked `weak_context`."]
        return " ".join(remarks)

    def _table(self) -> list[Block]:
        unsupported = [row for row in self.claims if not row["supported"]]
        rows = [[row["id"], row["claim"], row["reason"]] for row in unsupported[:CLAIMS_SHOWN]]
        count = f"the first {len(rows)} of " * (len(rows) < len(unsupported))
        title = f"Unsupported claims ({count}{len(unsupported):,})"
        return [Table(title, ["id", "claim", "judge's reason"], rows)] if rows else []


@attrs.frozen
class _Answer:
    unit: Hashable
    score: float | None
    weak: bool
    supported: Sequence[float]


def faithfulness(run: Run, metric: str, backend: StatsBackend | None = None) -> Faithfulness:
    """The claim table and the rates of a metric that the claims judge scored."""
    if metric not in run.header.metrics:
        raise unknown("metric", metric, run.header.metrics)
    if run.header.metrics[metric].identity.get("use") != "claims":
        raise InputError(f"{metric!r} was not scored by the claims judge, so it has no claims.")
    answers, claims, without_claims = [], [], 0
    for item in run:
        tries: Sequence[Item | Try] = item.tries or [item]
        details = [(each.details or {}).get(metric, {}) for each in tries]
        score = item.scores.get(metric)
        rows = [] if score is None else [row for d in details for row in d.get("claims", ())]
        claims += [{"id": item.id, "slice": item.slice, **row} for row in rows]
        without_claims += score == 1 and not rows
        unit = (item.id,) if item.cluster is None else item.cluster
        weak = any(d.get("weak_context") for d in details)
        answers.append(_Answer(unit, score, weak, [float(row["supported"]) for row in rows]))
    groups = answers, [a for a in answers if a.weak], [a for a in answers if not a.weak]
    overall, weak_context, other = (_rates(group, backend or Default()) for group in groups)
    return Faithfulness(metric, overall, weak_context, other, without_claims, claims)


def _rates(answers: Sequence[_Answer], backend: StatsBackend) -> Rates:
    scores = [answer.score for answer in answers if answer.score is not None]
    units = [answer.unit for answer in answers if answer.score is not None]
    supported = [value for answer in answers for value in answer.supported]
    claim_units = [answer.unit for answer in answers for _ in answer.supported]
    return Rates(len(answers), backend.rate(scores, units), backend.rate(supported, claim_units))
