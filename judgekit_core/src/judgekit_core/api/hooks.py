"""The hooks that a plugin may implement, each marked with `@hookimpl`.

A `register_*` hook returns a mapping from a name to a class, a factory or a plain function, or to
`"module:name"` for one that should be imported only when it is asked for.
"""

# mypy: disable-error-code="empty-body"

from collections.abc import Mapping, Sequence
from typing import Any

import pluggy

API_VERSION = 1
"""A plugin says which version it was built for by setting `JUDGEKIT_API` in its module."""

hookspec = pluggy.HookspecMarker("judgekit")
hookimpl = pluggy.HookimplMarker("judgekit")
"""The decorator that marks a plugin's function as the implementation of a hook."""


@hookspec
def register_graders() -> Mapping[str, Any]:
    """Graders, by name."""


@hookspec
def register_judges() -> Mapping[str, Any]:
    """Judges, by name."""


@hookspec
def register_judge_kinds() -> Mapping[str, Any]:
    """Kinds of judge, by the name that a judge gives in `Traits.kind`."""


@hookspec
def register_probes() -> Mapping[str, Any]:
    """Bias probes, by name."""


@hookspec
def register_gates() -> Mapping[str, Any]:
    """Gates, by name."""


@hookspec
def register_stats_backends() -> Mapping[str, Any]:
    """Stats backends, by name."""


@hookspec
def register_systems() -> Mapping[str, Any]:
    """Kinds of system under test, by name."""


@hookspec
def register_providers() -> Mapping[str, Any]:
    """Model providers, by name. In `provider:name`, the part after the colon is `name=`."""


@hookspec
def register_importers() -> Mapping[str, Any]:
    """Readers of other tools' results, by name."""


@hookspec
def register_commands() -> Mapping[str, Any]:
    """Click commands, by name."""


@hookspec(firstresult=True)
def judged_metric(name: str, metric: Any, config: Any) -> object:
    """Return the grader for a judged metric, given its `toolkit.Component` and the `Config`."""


@hookspec
def run_started(header: Any) -> None:
    """Called with the run's `Header` before its first item."""


@hookspec
def item_graded(item: Any) -> None:
    """Called with each `Item` once it has all its scores, in the dataset's order."""


@hookspec
def run_finished(run: Any) -> None:
    """Called with the `Run` once it is complete and saved."""


@hookspec
def report_sections(run: Any, registry: Any) -> Sequence[Any]:
    """Return a `Report` for each section to add to that of a `Run`, such as a judge's card."""
