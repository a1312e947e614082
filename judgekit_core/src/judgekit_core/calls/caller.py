"""Makes the model calls that the cache could not answer."""

from typing import TYPE_CHECKING

import attrs

from judgekit_core.calls.messages import Completion, Cost, Request, Usage
from judgekit_core.calls.meter import Budget, Meter
from judgekit_core.protocols import Model
from judgekit_core.report.model import Report, Reportable

if TYPE_CHECKING:
    from judgekit_core.calls.session import Session


@attrs.frozen
class Call:
    """A call that the cache could not answer."""

    key: str
    model: Model
    request: Request


class Caller:
    def __init__(self, budget: Budget) -> None:
        self.meter = Meter(budget)

    async def call(self, call: Call, session: "Session") -> Completion:
        self.meter.start_call()
        completion = await call.model.complete(call.request, session)
        usage = completion.usage or Usage()
        price = getattr(call.model, "price", None)
        self.meter.charge(usage, price(usage) if price else None)
        return completion


@attrs.frozen
class Bill(Reportable):
    """What a run would cost."""

    cost: Cost

    @classmethod
    def of(cls, session: "Session") -> "Bill":
        return cls(attrs.evolve(session.cost, calls=len(session.pending)))

    def report(self) -> Report:
        return Report("Dry run", summary=str(self.cost), data=attrs.asdict(self.cost))
