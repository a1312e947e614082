"""What a run would cost, from the calls that a dry run recorded."""

from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from judgekit_core.api.calls import Cost
from judgekit_core.api.report import Block, Table, Text
from judgekit_core.engine.calls import tokens
from judgekit_core.engine.calls.caller import Call
from judgekit_core.engine.calls.meter import Budget
from judgekit_core.engine.session import Session
from judgekit_core.render.report import Report, Reportable

METHOD = (
    f"Tokens are estimated: one for every {tokens.BYTES_PER_TOKEN} bytes of a prompt, and "
    f"{tokens.USUAL_REPLY} for each reply, which a reasoning model may far exceed. Outputs that "
    "do not exist yet are assumed to be new and of a typical length; an unchanged one is "
    "judged from the cache. Retries are not counted, and pending batches are not subtracted."
)


@attrs.frozen
class Bill(Reportable):
    """What a run would cost, less what is cached."""

    cost: Cost
    models: Mapping[str, Cost] = attrs.Factory(dict)
    most_dollars: float | None = 0.0
    """The cost if every reply ran to its `max_tokens`. None when that is unknown."""
    budget: Budget = attrs.Factory(Budget)
    remarks: tuple[str, ...] = ()

    @classmethod
    def of(cls, session: Session) -> "Bill":
        """The estimated cost of the calls that a dry-run session recorded."""
        models: dict[str, Cost] = {}
        most = Cost()
        for call in distinct(session.pending):
            session.caller.meter.worst_case(call.model, call.request)  # refuses what a run would
            pricing = session.caller.route(call.model, session).pricing
            likely = pricing.cost(pricing.likely_usage(call.request))
            models[pricing.name] = models.get(pricing.name, Cost()) + likely + Cost(calls=1)
            most += Cost(dollars=pricing.worst_price(call.request))
        total = sum(models.values(), Cost(cached=session.cost.cached))
        return cls(total, models, most.dollars, session.caller.meter.budget, tuple(session.remarks))

    def rows(self) -> list[dict[str, Any]]:
        """One row for each model."""
        return [
            {"model": name, **attrs.asdict(cost, filter=attrs.filters.exclude("cached"))}
            for name, cost in self.models.items()
        ]

    def report(self) -> Report:
        """The calls to make, with their estimated tokens and dollars."""
        blocks: list[Block] = []
        if self.models:
            columns = ["model", "calls", "tokens in", "tokens out", "dollars"]
            rows = [
                [name, f"{c.calls:,}", f"{c.input_tokens:,}", f"{c.output_tokens:,}", _money(c)]
                for name, c in self.models.items()
            ]
            blocks = [Table("Calls to make", columns, rows), *self._limits(), Text(METHOD)]
        blocks += map(Text, self.remarks)
        data = attrs.asdict(self.cost) | {
            "tokens": self.cost.input_tokens + self.cost.output_tokens,
            "most_dollars": self.most_dollars,
            "models": self.rows(),
        }
        return Report("Dry run", summary=str(self.cost), blocks=blocks, data=data)

    def _limits(self) -> Iterable[Text]:
        if self.cost.dollars is None:
            yield Text("For dollars, give the model an `input_price` and an `output_price`.")
        if self.most_dollars:
            yield Text(f"At most ${self.most_dollars:,.4f}, if every reply runs to `max_tokens`.")
        for unit in ("calls", "dollars"):
            limit = getattr(self.budget, unit)
            if limit is not None and getattr(self.cost, unit) > limit:
                yield Text(f"That is over the budget of {limit:,} {unit}.", "warn")


def distinct(calls: Iterable[Call]) -> list[Call]:
    """The calls with different cache keys. Identical requests are made only once."""
    return list({call.key: call for call in calls}.values())


def _money(cost: Cost) -> str:
    return "unknown" if cost.dollars is None else f"{cost.dollars:,.4f}"
