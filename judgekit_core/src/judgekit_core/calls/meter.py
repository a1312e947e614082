"""Counts what model calls cost, and keeps them within a budget."""

import attrs

from judgekit_core.calls.messages import Cost, Usage
from judgekit_core.errors import CannotFinish


@attrs.frozen
class Budget:
    """The most that one command may spend. None means no limit."""

    calls: int | None = None
    dollars: float | None = None


class Meter:
    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.cost = Cost()

    def start_call(self) -> None:
        if self.budget.calls is not None and self.cost.calls >= self.budget.calls:
            raise CannotFinish(f"the budget of {self.budget.calls} calls is spent.")
        self.cost = attrs.evolve(self.cost, calls=self.cost.calls + 1)

    def charge(self, usage: Usage, dollars: float | None) -> None:
        cost = self.cost
        self.cost = attrs.evolve(
            cost,
            input_tokens=cost.input_tokens + usage.input,
            output_tokens=cost.output_tokens + usage.output,
            dollars=None if dollars is None or cost.dollars is None else cost.dollars + dollars,
        )

    def hit(self) -> None:
        self.cost = attrs.evolve(self.cost, cached=self.cost.cached + 1)
