"""Judges that rate one output on a scale of whole numbers."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any

import attrs

from judgekit_core import InputError, Scale, Traits
from judgekit_judges.kinds.base import Kind
from judgekit_judges.kinds.figures import Label, Rate


@attrs.frozen
class Rating(Kind):
    """The score is the rating itself, and kappa counts an error by its squared distance."""

    low: int = 1
    high: int = 5

    note = "Kappa is weighted: an error counts by the square of its distance."

    @property
    def labels(self) -> tuple[int, ...]:  # type: ignore[override]
        return tuple(range(self.low, self.high + 1))

    def for_judge(self, traits: Traits) -> "Rating":
        if not (traits.scale and traits.scale.bounds):
            raise InputError(
                'a rating judge declares its levels, as in scale=Scale("rating", bounds=(1, 5)).'
            )
        return Rating(*map(int, traits.scale.bounds))

    def parse(self, value: Any) -> Label | None:
        # A column with gaps holds floats.
        return super().parse(str(value).strip().removesuffix(".0") if value is not None else None)

    def consensus(self, labels: Sequence[Any]) -> int:
        # Leaving such items out would measure the judge on the easy ones alone.
        return round(float(median(labels)))

    @property
    def wording(self) -> str:
        return f"a whole number from {self.low} to {self.high}"

    @property
    def scale(self) -> Scale:
        return Scale("rating", bounds=(self.low, self.high))

    def score(self, label: Label) -> float:
        return float(label)

    def distance(self, human: Label, judge: Label) -> float:
        return ((float(human) - float(judge)) / (self.high - self.low)) ** 2

    def outcome(self, human: Label, judge: Label) -> str:
        if human == judge:
            return "agreements"
        return "rated_too_high" if float(judge) > float(human) else "rated_too_low"

    def rates(self) -> Mapping[str, Rate]:
        return {"within_one_level": lambda human, judge: abs(float(human) - float(judge)) <= 1}
