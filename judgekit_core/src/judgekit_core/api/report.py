"""The description of a result that the terminal, Markdown, HTML, JUnit and JSON all render.

Every string here is plain text. Escaping it is each renderer's job.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any, Literal

import attrs

from judgekit_core.api.records import Estimate
from judgekit_core.api.traits import Scale

Status = Literal["pass", "warn", "fail"]
"""The outcome of a gate or a report. Only `fail` blocks."""

_CONTROLS = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """The text with terminal control codes, and characters invalid in XML or UTF-8, replaced."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


@attrs.frozen
class Decision:
    """A gate's answer, with its reasons in words."""

    status: Status = attrs.field(validator=attrs.validators.in_(("pass", "warn", "fail")))
    reasons: Sequence[str] = ()


@attrs.frozen
class Text:
    """A paragraph."""

    text: str
    tone: Status | None = None


@attrs.frozen
class Table:
    """Rows of text under column headings."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    tones: Sequence[Status | None] = ()
    """One for each row, or none at all."""

    def toned(self) -> list[tuple[Sequence[str], Status | None]]:
        """Each row with its tone."""
        return list(zip_longest(self.rows, self.tones))


@attrs.frozen
class Intervals:
    """Estimates side by side as a plot. Only HTML draws it, so put the figures in a Table too."""

    title: str
    rows: Sequence[tuple[str, Estimate]]
    reference: float | None = None
    """Where to draw a line: zero for differences, the bar for kappa."""
    percent: bool = True
    reference_label: str = attrs.field(default="", kw_only=True)
    """What that line is, such as `the bar`."""
    lower_is_better: bool | None = attrs.field(default=None, kw_only=True)
    """Which side of the line is the better one. None when neither is."""
    unit: str | None = attrs.field(default=None, kw_only=True)
    """The unit of a quantity or a rating, which may be empty. None for a coefficient."""
    flagged: Collection[str] = attrs.field(default=(), kw_only=True)
    """The labels of the rows to draw even when there are too many to draw them all."""


@attrs.frozen
class Chart:
    """Lines over a numeric axis, such as a power curve or a control chart. Only HTML draws it."""

    title: str
    x_label: str
    y_label: str
    series: Mapping[str, Sequence[tuple[float, float]]]
    rules: Mapping[str, float] = attrs.Factory(dict)
    """Labelled horizontal lines."""
    x_names: Mapping[float, str] = attrs.Factory(dict)
    """Names for positions on the x axis, such as weeks."""
    percent: bool = True


@attrs.frozen
class Scatter:
    """Labelled points, such as each variant's quality against its cost. Only HTML draws it."""

    title: str
    x_label: str
    y_label: str
    points: Sequence[tuple[str, float, Estimate]]
    """Each point's label, its x, and its y with an interval."""
    marked: Collection[str] = ()
    """The labels of the points to highlight."""
    marked_label: str = ""
    """What the highlight means."""
    percent: bool = True


@attrs.frozen
class Timeline:
    """Estimates in order of time, such as a metric's past runs. Only HTML draws it."""

    title: str
    y_label: str
    points: Sequence[tuple[str, Estimate]]
    """Each point's label, such as a date, and its estimate. Oldest first."""
    marks: Mapping[int, str] = attrs.Factory(dict)
    """Notes on points, such as `grader changed`, by position."""
    percent: bool = True


@attrs.frozen
class Items:
    """Items to browse and search. Only HTML asks for them, so they come from a function."""

    rows: Callable[[], Iterable[Any]]
    """Returns a `toolkit.Pair` or a `toolkit.ItemView` for each item."""
    lower_is_better: frozenset[str] = frozenset()
    scales: Mapping[str, Scale] = attrs.Factory(dict)
    """Each metric's scale."""
    title: str = "Items"
    fallback: Sequence["Block"] = ()
    """What the terminal and Markdown show in its place."""


@attrs.frozen
class Section:
    """The content of a report. `judgekit_core.Report` adds the methods that render it."""

    title: str
    status: Status | None = None
    summary: str = ""
    blocks: Sequence["Block"] = ()
    data: Mapping[str, Any] = attrs.Factory(dict)
    """What `--json` prints."""
    finished: bool = True
    """False when too little was scored to decide, which is exit code 3."""

    @property
    def exit_code(self) -> int:
        """3 when it is not finished, 1 when its status is `fail`, and otherwise 0."""
        return 3 if not self.finished else int(self.status == "fail")


Block = Text | Table | Intervals | Chart | Scatter | Timeline | Items | Section
"""One part of a report."""
