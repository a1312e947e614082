"""The hooks that a plugin may implement, each marked with `@hookimpl`.

A `register_*` hook returns a mapping from a name to a class, a factory or a plain function, or to
`"module:name"` for one that should be imported only when it is asked for.
"""

# mypy: disable-error-code="empty-body"

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from judgekit_core.api.report import Report
    from judgekit_core.config import Component, Config
    from judgekit_core.plugins.registry import Registry
    from judgekit_core.storage.run import Header, Item, Run

API_VERSION = 1
"""A plugin says which version it was built for by setting `JUDGEKIT_API` in its module."""

hookspec = pluggy.HookspecMarker("judgekit")
hookimpl = pluggy.HookimplMarker("judgekit")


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
def judged_metric(name: str, metric: "Component", config: "Config") -> object:
    """Wrap a configured judge. Its `prepare` gives a grader, and only with a usable card."""


@hookspec
def run_started(header: "Header") -> None:
    """A run is about to grade its first item."""


@hookspec
def item_graded(item: "Item") -> None:
    """An item has all its scores. Items arrive in the dataset's order."""


@hookspec
def run_finished(run: "Run") -> None:
    """A run is complete and saved."""


@hookspec
def report_sections(run: "Run", registry: "Registry") -> "list[Report]":
    """Further sections for a run's report, such as a judge's card."""
