"""What a component declares about itself, beyond its working method."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import attrs

from judgekit_core.api.answers import Usage

ScoreKind = Literal["pass_fail", "share", "rating", "quantity"]


@attrs.frozen
class Scale:
    """What a metric's scores mean. Statistics and display follow it."""

    kind: ScoreKind = attrs.field(
        validator=attrs.validators.in_(("pass_fail", "share", "rating", "quantity"))
    )
    unit: str = ""
    """The unit of a quantity, such as `s` or `USD`."""
    bounds: tuple[float, float] | None = None
    """The lowest and the highest level of a rating."""
    percentile: float | None = None
    """Summarise a quantity by this percentile, such as 95, in place of its mean."""


@attrs.frozen(kw_only=True)
class Traits:
    """A component's optional abilities. Declare them in a class attribute or a property called
    `__traits__`, a name that no setting can have. Read them with `toolkit.traits_of`."""

    revision: int | str | None = None
    """Replaces the hash of the component's source in its identity. Raise it when results change."""
    identity: Callable[[], Mapping[str, Any]] | None = None
    """Returns the settings that can change a result. By default, all of them can."""
    wraps: object = None
    """The component whose identity this wrapper takes."""
    prepare: Callable[..., Any] | None = None
    """Runs once before any item, may take `session`, and returns the component to use."""

    # Systems, judges and graders
    fingerprint: Callable[[], Any] | None = None
    """Returns a JSON value that changes whenever the results might. A component's own results are
    reused only when it has one that is not None. A judge's or grader's is part of its identity."""
    runs_in_dry_run: bool = False
    """Calling it costs nothing, or it spends only through the session."""

    # Graders
    scale: Scale | None = None
    """What its scores mean. A metric's `kind` and `unit` in the config override it."""
    lower_is_better: bool = False
    workers: int = 0
    """The number of threads to call a blocking `grade` from."""
    references: tuple[str, ...] = ()
    """The item's fields, beside `expected`, that it compares the output with."""
    metric: Callable[[], Any] | None = None
    """Returns the `Metric` that a run records for it, in place of one made from its identity."""
    review: Callable[..., Any] | None = None
    """Awaited after a run's last item with its `Graded` outputs and the session. Returns the
    grades to replace, by position."""

    # Judges
    kind: str = "pass_fail"
    """The registered kind of judge, which defines its labels and its figures."""
    trained_on: Callable[[Any], bool] | None = None
    """Whether the judge was trained on an example, which then never counts towards its card."""
    fit: Callable[..., Any] | None = None
    """Awaited before calibration with the labelled examples and the session. Returns settings,
    which the card keeps and which override the judge's own."""
    rubric: object = None
    """The rubric that it judges by, which human raters are shown too."""

    # Models
    name: str | None = None
    max_tokens: int | None = None
    requests_per_minute: float | None = None
    retries: int | None = None
    """How many times to retry a failed call, in place of the default. Systems may set it too."""
    price: Callable[[Usage], float | None] | None = None
    """Returns the cost in dollars, or None when it is unknown."""
    connect: Callable[..., Any] | None = None
    """Awaited with the session before a call, outside the call's timeout."""
