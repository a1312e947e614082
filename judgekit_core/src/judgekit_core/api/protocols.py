"""What each kind of component must provide. None of them needs a base class.

The working method of a grader, judge, probe or system may be `async`. It may take one more
parameter, `session`: a `judgekit_core.Session`, which caches, budgets and retries model calls.
Optional abilities are declared in `Traits`.
"""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, Concatenate, Protocol, TypeVar, runtime_checkable

from judgekit_core.api.calls import Completion, Request
from judgekit_core.api.records import Estimate, Example, Finding, Grade, Verdict
from judgekit_core.api.report import Decision

Comparison_contra = TypeVar("Comparison_contra", contravariant=True)
_Graded = Grade | bool | float
_Judged = Verdict | bool


@runtime_checkable
class Grader(Protocol):
    """Scores one output."""

    def grade(
        self, output: str, example: Example, /, *args: Any, **kwargs: Any
    ) -> _Graded | Awaitable[_Graded]:
        """Return a Grade, a bool for pass or fail, or a number as the score."""


@runtime_checkable
class Judge(Protocol):
    """Gives an opinion on one output. It scores only once it has a usable card."""

    def judge(
        self, output: str, example: Example, /, *args: Any, **kwargs: Any
    ) -> _Judged | Awaitable[_Judged]:
        """Return a Verdict, or a bool for pass or fail."""


GraderLike = Grader | Callable[Concatenate[str, Example, ...], _Graded | Awaitable[_Graded]]
"""A grader, or a plain function of `(output, example)`."""
JudgeLike = Judge | Callable[Concatenate[str, Example, ...], _Judged | Awaitable[_Judged]]
"""A judge, or a plain function of `(output, example)`."""


@runtime_checkable
class Probe(Protocol):
    """Measures one bias of a judge."""

    def probe(
        self, judge: Any, examples: Sequence[Example], /, *args: Any, **kwargs: Any
    ) -> Finding | Awaitable[Finding | None] | None:
        """Return a Finding, or None when the probe does not apply to this judge or data."""


@runtime_checkable
class Gate(Protocol[Comparison_contra]):
    """Decides whether a change is blocked."""

    def decide(self, comparison: Comparison_contra, /) -> Decision:
        """Return the Decision on a `judgekit_stats.Comparison`."""


@runtime_checkable
class System(Protocol):
    """The system under test."""

    def generate(self, example: Example, /, *args: Any, **kwargs: Any) -> Any:
        """Return the answer to one example: text, a JSON value or an `Answer`."""


@runtime_checkable
class Model(Protocol):
    """A model provider's client. The session adds the cache, the budget and the retries."""

    async def complete(self, request: Request, session: Any, /) -> Completion:
        """Make one attempt at one call, and return the reply.

        Raise `TryAgain` for a transient error, and `CannotFinish` for a permanent one.
        """


@runtime_checkable
class StatsBackend(Protocol):
    """Puts 95% intervals on estimates. `clusters`, when given, names each item's cluster."""

    def rate(self, scores: Sequence[float], clusters: Sequence[Hashable] | None = None) -> Estimate:
        """Estimate the mean of the scores."""

    def difference(
        self,
        baseline: Sequence[float],
        candidate: Sequence[float],
        clusters: Sequence[Hashable] | None = None,
    ) -> Estimate:
        """Estimate the mean of `candidate` minus `baseline`, which are paired by position."""

    def kappa(
        self,
        first: Sequence[Hashable],
        second: Sequence[Hashable],
        clusters: Sequence[Hashable] | None = None,
    ) -> Estimate:
        """Estimate Cohen's kappa between two raters' labels for the same items."""


@runtime_checkable
class Importer(Protocol):
    """Reads another tool's results."""

    def recognises(self, path: Path, /) -> bool:
        """Whether the file is in this importer's format."""

    def read(self, path: Path, /) -> Any:
        """Return the file's results as a `judgekit_core.Run`."""
