"""What each kind of component must provide. None of them needs a base class.

The working method of a grader, judge, probe or system may be `async`, and may take one more
parameter called `session`, through which model calls are cached, budgeted and retried.
"""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, Protocol, TypeVar, runtime_checkable

from judgekit_core.api.calls import Completion, Request
from judgekit_core.api.records import Estimate, Example, Finding, Grade, Verdict
from judgekit_core.api.report import Decision

if TYPE_CHECKING:
    from judgekit_core.engine.session import Session
    from judgekit_core.storage.run import Run

GradeLike = Grade | bool | float
"""What a grader may return."""
Comparison_contra = TypeVar("Comparison_contra", contravariant=True)


@runtime_checkable
class Grader(Protocol):
    """Scores one output.

    Optional: `workers`, the number of threads to call a blocking `grade` from;
    `prepare(session)`, which runs before any item and returns the grader to use; and `references`,
    the item's fields beside `expected` that must be the same in two runs that are compared.
    """

    def grade(
        self, output: str, example: Example, /, *args: Any, **kwargs: Any
    ) -> GradeLike | Awaitable[GradeLike]: ...


@runtime_checkable
class Judge(Protocol):
    """Gives an opinion on one output. It scores only once it has a usable card."""

    def judge(
        self, output: str, example: Example, /, *args: Any, **kwargs: Any
    ) -> Verdict | Awaitable[Verdict]: ...


GraderLike = Grader | Callable[Concatenate[str, Example, ...], GradeLike | Awaitable[GradeLike]]
"""A grader, or a plain function of `(output, example)`."""
JudgeLike = (
    Judge | Callable[Concatenate[str, Example, ...], Verdict | bool | Awaitable[Verdict | bool]]
)
"""A judge, or a plain function of `(output, example)`."""


@runtime_checkable
class Probe(Protocol):
    """Measures one bias of a judge. Returns None for a judge or data that it does not suit."""

    def probe(
        self, judge: Any, examples: Sequence[Example], session: "Session"
    ) -> Finding | Awaitable[Finding | None] | None: ...


@runtime_checkable
class Gate(Protocol[Comparison_contra]):
    """Decides on a change, given a `judgekit_stats.Comparison`."""

    def decide(self, comparison: Comparison_contra) -> Decision: ...


@runtime_checkable
class System(Protocol):
    """The thing under test. Returns text, a JSON value or an `Answer`.

    Optional: `fingerprint()`, a JSON value that changes whenever the outputs might. Outputs are
    cached only when it is there and is not None. `runs_in_dry_run = True` says that calling it is
    free, because it spends only through the session.
    """

    def generate(self, example: Example, /, *args: Any, **kwargs: Any) -> Any: ...


@runtime_checkable
class Model(Protocol):
    """One attempt at one model call. The session adds the cache, the budget and the retries.

    Raise `TryAgain` for a passing fault and `CannotFinish` for one that will not pass.
    Optional: `price(usage)` in dollars, None when unknown.
    """

    async def complete(self, request: Request, session: "Session") -> Completion: ...


@runtime_checkable
class StatsBackend(Protocol):
    """Puts intervals on estimates. `clusters`, when given, names each item's cluster."""

    def rate(
        self, scores: Sequence[float], clusters: Sequence[Hashable] | None = None
    ) -> Estimate: ...

    def difference(
        self,
        baseline: Sequence[float],
        candidate: Sequence[float],
        clusters: Sequence[Hashable] | None = None,
    ) -> Estimate: ...

    def kappa(
        self,
        first: Sequence[Hashable],
        second: Sequence[Hashable],
        clusters: Sequence[Hashable] | None = None,
    ) -> Estimate: ...


@runtime_checkable
class Importer(Protocol):
    """Reads another tool's results."""

    def recognises(self, path: Path) -> bool: ...

    def read(self, path: Path) -> "Run": ...
