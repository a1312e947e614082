"""Counts what model calls cost, and keeps them within a budget."""

import asyncio
from typing import Any

import attrs

from judgekit_core.api.calls import Cost, Request
from judgekit_core.api.errors import CannotFinish, InputError
from judgekit_core.api.protocols import Model
from judgekit_core.engine.calls.tokens import Pricing

RESUME = "Finished calls are cached: run again to continue."
"""The sentence that ends the message of an error that stops a run."""


def _not_negative(_: Any, field: Any, limit: float | None) -> None:
    if limit is not None and not limit >= 0:
        raise InputError(f"the budget in {field.name} is {limit}. Give zero or more.")


@attrs.frozen
class Budget:
    """The most that one command may spend. None means no limit."""

    calls: int | None = attrs.field(default=None, validator=_not_negative)
    """Every attempt counts, retries too."""
    dollars: float | None = attrs.field(default=None, validator=_not_negative)


class Meter:
    """An attempt goes through `reserve`, `start_call` and `settle`, in that order."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._absorbed = Cost()
        self._calls = self._hits = 0
        self._spent = 0.0
        """Dollars gone from the budget: an attempt whose cost is unknown counts as its worst."""
        self._reserved: list[float] = []
        self._queue = asyncio.Lock()
        self._settled = asyncio.Event()

    @property
    def cost(self) -> Cost:
        """The total so far."""
        return self._absorbed + Cost(self._calls, self._hits)

    def worst_case(self, model: Model, request: Request) -> float:
        """The dollars to reserve for one attempt: none without a budget in dollars."""
        if self.budget.dollars is None:
            return 0.0
        pricing = Pricing.of(model)
        if (worst := pricing.worst_price(request)) is None:
            raise InputError(
                f"a budget in dollars cannot be enforced, because the most that a call to "
                f"{pricing.name} can cost is unknown. Give the model an `input_price` and an "
                "`output_price` (a plugin's model needs `price` and `max_tokens`), or set a "
                "budget in calls."
            )
        return worst

    async def reserve(self, dollars: float) -> None:
        """Set dollars aside, waiting for the calls under way to give back what they do not use."""
        if (limit := self.budget.dollars) is None or not dollars:
            return
        async with self._queue:
            while self._spent + sum(self._reserved) + dollars > limit:
                if not self._reserved:
                    raise CannotFinish(
                        f"the budget of ${limit:g} is spent: ${self._spent:.4f} is gone, and "
                        f"the next call could cost up to ${dollars:.4f}. Raise the "
                        f"budget or lower the model's `max_tokens`. {RESUME}"
                    )
                self._settled.clear()
                await self._settled.wait()
            self._reserved.append(dollars)

    def start_call(self) -> None:
        """Count an attempt. Raises CannotFinish when the budget in calls is spent."""
        if self.budget.calls is not None and self.cost.calls >= self.budget.calls:
            limit = f"{self.budget.calls:,} call{'s' * (self.budget.calls != 1)}"
            raise CannotFinish(f"the budget of {limit} is spent. {RESUME}")
        self._calls += 1

    def settle(self, reserved: float, dollars: float | None) -> None:
        """Replace a reservation with what was spent. With None for that, all of it is gone."""
        if reserved:
            self._reserved.remove(reserved)
            self._spent += reserved if dollars is None else dollars
            self._settled.set()

    def hit(self) -> None:
        """Count a reply that came from the cache."""
        self._hits += 1

    def absorb(self, cost: Cost) -> None:
        """Add to the total, such as what a worker process spent."""
        self._absorbed += cost
