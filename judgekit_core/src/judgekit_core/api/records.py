"""The values that components receive and return."""

import math
from collections.abc import Mapping
from typing import Any

import attrs

from judgekit_core.api.answers import Response

STANDARD_FIELDS = frozenset({"id", "input", "expected", "output", "context", "slice", "cluster"})


@attrs.frozen
class Passage:
    """One piece of an item's context. Without an id of its own it is numbered from 1."""

    id: str
    text: str


@attrs.frozen
class Example:
    """One item of a dataset."""

    id: str
    input: Any = None
    expected: Any = None
    """One value, or a list of accepted ones."""
    output: str | None = None
    """A recorded output, graded when the run has no system."""
    context: Any = None
    """Text, or a list of texts or of `{"id": ..., "text": ...}`."""
    slice: str | None = None
    cluster: str | None = None
    """Items that share a cluster count as one independent unit in statistics."""
    fields: Mapping[str, Any] = attrs.field(factory=dict)
    """Every other column."""
    response: Response | None = None
    """The parsed answer that is being graded."""

    def get(self, name: str, default: Any = None) -> Any:
        """A field by name, standard or not. `0` and `False` are values; only null is missing."""
        value = getattr(self, name) if name in STANDARD_FIELDS else self.fields.get(name)
        return default if value is None else value

    @property
    def accepted(self) -> tuple[Any, ...]:
        """The accepted answers: empty when the item has no `expected`."""
        if isinstance(self.expected, list | tuple):
            return tuple(self.expected)
        return () if self.expected is None else (self.expected,)

    @property
    def passages(self) -> tuple[Passage, ...]:
        """The context, whichever way it was written."""
        if self.context is None:
            return ()
        parts = self.context if isinstance(self.context, list | tuple) else [self.context]
        return tuple(
            Passage(str(part.get("id", number)), str(part.get("text", part)))
            if isinstance(part, Mapping)
            else Passage(str(number), str(part))
            for number, part in enumerate(parts, 1)
        )


@attrs.frozen
class Grade:
    """A grader's result: pass or fail, a number, or (with neither) unscored."""

    passed: bool | None = None
    score: float | None = None
    reason: str = ""
    details: Mapping[str, Any] | None = None
    """JSON values to keep in the run file, such as a judge's evidence."""

    @classmethod
    def unscored(cls, reason: str, details: Mapping[str, Any] | None = None) -> "Grade":
        """A grade with no score, which counts as neither a pass nor a failure."""
        return cls(reason=reason, details=details)

    @property
    def value(self) -> float | None:
        """The number that statistics use, or None when unscored."""
        if self.score is not None:
            return float(self.score) if math.isfinite(self.score) else None
        if self.passed is None:
            return None
        if self.passed not in (True, False):
            raise TypeError(f"`passed` must be True or False, not {self.passed!r:.40}")
        return 1.0 if self.passed else 0.0

    def __bool__(self) -> bool:
        """True only for a pass, so that `assert grade` cannot pass a failure."""
        return bool(self.passed)


@attrs.frozen
class Verdict:
    """A judge's opinion. Only a usable card turns it into a Grade."""

    passed: bool | None = None
    """With neither this nor `label`, the judge gave no usable answer and `reason` says why."""
    reason: str = ""
    evidence: str = ""
    models: tuple[str, ...] = ()
    """The models that answered, as their provider named them."""
    details: Mapping[str, Any] | None = None
    confidence: float | None = None
    """The judge's own probability that the verdict is right, if it has one."""
    label: str | int | float | None = None
    """The answer of a judge that does not pass or fail, such as a rating."""
    failed: bool = False
    """A call failed, so the missing answer says nothing about the judge's quality."""
    sent: Mapping[str, Any] | None = None
    """The `Completion.sent` of its calls. A card records the temperature that was really sent."""

    @property
    def value(self) -> bool | str | float | None:
        """The answer, whatever the kind of judge, or None when there is none."""
        return self.passed if self.label is None else self.label

    def __bool__(self) -> bool:
        """True only for a pass, so that `assert verdict` cannot pass a failure."""
        return bool(self.passed)


@attrs.frozen
class Graded:
    """One output of a finished run with its grade, as `Traits.review` receives it."""

    output: str
    example: Example
    grade: Grade
    repeat: int = 0


@attrs.frozen
class Estimate:
    """A figure and its interval. What cannot be estimated is None, never 0."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int = 0

    def percent(self) -> str:
        """As a rate: `70.0% (60.4% to 78.1%)`."""
        return self._text("{:.1%}")

    def points(self) -> str:
        """As a difference of rates, in percentage points: `-14.3 (-25.2 to -2.1)`."""
        return self._text("{:+.1f}", scale=100)

    def plain(self) -> str:
        """As a coefficient or a mean: `0.505 (0.310 to 0.670)`."""
        return self._text("{:.3f}")

    def _text(self, form: str, scale: float = 1) -> str:
        if self.value is None:
            return "not estimable"
        value = form.format(self.value * scale)
        if self.low is None or self.high is None:
            return f"{value} (interval not estimable)"
        return f"{value} ({form.format(self.low * scale)} to {form.format(self.high * scale)})"


@attrs.frozen
class Finding:
    """What a bias probe measured."""

    effect: Estimate
    flagged: bool
    summary: str
    """One or two sentences: what the effect is, and what it means for the judge."""
    details: Mapping[str, Any] = attrs.field(factory=dict)
