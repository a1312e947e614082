"""Graders that report an answer's resource use: `latency`, `tokens` and `cost`."""

from typing import Literal

import attrs

from judgekit_core import Example, Grade, InputError, Scale, Traits


@attrs.frozen
class _Quantity:
    percentile: float | None = attrs.field(default=None)
    """Summarise and gate on this percentile, such as 95, instead of the mean."""

    @percentile.validator
    def _check_percentile(self, _: object, value: float | None) -> None:
        if value is not None and not 1 <= value < 100:
            raise InputError(
                f"setting 'percentile' is {value}. Write a number from 1 to below 100, such as 95."
            )

    def _traits(self, unit: str) -> Traits:
        scale = Scale("quantity", unit, percentile=self.percentile)
        return Traits(revision=1, scale=scale, lower_is_better=True)


@attrs.frozen
class Latency(_Quantity):
    """Scores an answer with the seconds that the system took, without time spent in a queue."""

    @property
    def __traits__(self) -> Traits:
        return self._traits("s")

    def grade(self, output: str, example: Example) -> Grade:
        """The seconds in `example.response`. Unscored when the answer was not timed."""
        if example.response is None or example.response.seconds is None:
            return Grade.unscored("a recorded or reused answer has no timing. Run the system")
        return Grade(score=example.response.seconds)


@attrs.frozen
class Tokens(_Quantity):
    """Scores an answer with the number of tokens that the system used."""

    count: Literal["total", "input", "output"] = attrs.field(
        default="total", validator=attrs.validators.in_(("total", "input", "output"))
    )

    @property
    def __traits__(self) -> Traits:
        return self._traits("tokens")

    def grade(self, output: str, example: Example) -> Grade:
        """The tokens in `example.response`. Unscored when the system reported none."""
        if example.response is None or (usage := example.response.usage) is None:
            return Grade.unscored(
                "the answer has no token counts. Return the SDK's reply, or Answer(usage=...)"
            )
        counts = {"input": usage.input, "output": usage.output}
        return Grade(score=counts.get(self.count, usage.input + usage.output))


@attrs.frozen
class Cost(_Quantity):
    """Scores an answer with what it cost, in US dollars."""

    @property
    def __traits__(self) -> Traits:
        return self._traits("USD")

    def grade(self, output: str, example: Example) -> Grade:
        """The cost in `example.response`. Unscored when it is unknown."""
        if example.response is None or example.response.cost is None:
            return Grade.unscored(
                "the answer has no cost. Return Answer(cost=...), or give the model a price"
            )
        return Grade(score=example.response.cost)
