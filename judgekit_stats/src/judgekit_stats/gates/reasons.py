"""A gate's reasons, each tied to the row of the report that it is about."""

from collections.abc import Iterable, Sequence

import attrs

from judgekit_core import Decision, Status

WORST_FIRST: tuple[Status, ...] = ("fail", "warn", "pass")


@attrs.frozen
class Reason:
    """One sentence of a verdict, about a metric in the whole set (slice None) or in a slice."""

    status: Status
    metric: str
    slice: str | None
    text: str


@attrs.frozen
class Explained(Decision):
    """A decision that keeps its reasons as records, so that a report can mark their rows."""

    records: Sequence[Reason] = ()

    @classmethod
    def of(cls, reasons: Iterable[Reason]) -> "Explained":
        """Return the worst status among `reasons`, with the worst reasons first."""
        ordered = sorted(reasons, key=lambda reason: WORST_FIRST.index(reason.status))
        return cls(ordered[0].status if ordered else "pass", [r.text for r in ordered], ordered)
