"""A project's `[gate]` table: the gate, its settings, and what surrounds it."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import Config, Gate, InputError, Registry
from judgekit_core.toolkit import is_run_file
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.composites import Composites, parts_of
from judgekit_stats.gates.floors import Limit, Limits
from judgekit_stats.gates.result import MAX_UNSCORED, GateResult, build_gate, check_unscored, gate

DEFAULT_BASELINE = "baseline.jsonl"
RECHECKS = 3
MAX_RECHECKS = 20
HARNESS_OPTIONS = ("concurrency", "repeats", "max_calls", "max_dollars", "log", "progress")
"""The keyword arguments of `check` and `audit` that are not settings of the gate."""


@attrs.frozen
class Policy:
    gate: Gate[Comparison]
    max_unscored: Limit = MAX_UNSCORED
    composites: Composites = attrs.Factory(dict)
    rechecks: int | None = None
    """As the user set it. Left out, `check` makes up to three where the baseline allows."""

    def apply(self, comparison: Comparison) -> GateResult:
        return gate(comparison, self.gate, max_unscored=self.max_unscored)


def read_policy(
    config: Config | None,
    settings: Mapping[str, Any],
    registry: Registry | None = None,
    only: Collection[str] = (),
) -> Policy:
    """The config's policy with `settings` laid over it, for all the metrics or `only` some."""
    table = dict(config.gate) if config else {}
    known = list(config.scored_metrics()) if config else []
    try:
        composites = settings.get("composites") or table.get("composites", {})
        if not isinstance(composites, Mapping):
            raise InputError('write composites as { NAME = { all = ["a", "b"] } }.')
        kept = _computable(composites, only) if only else composites
        left_out = {*known, *composites} - {*only, *kept} if only else set()
        names = [name for name in [*known, *composites] if name not in left_out]
        for name, value in settings.items():
            if value is not None:
                table[name] = _overlaid(table.get(name), value, config, name, names)
        table.pop("composites", None)
        unscored, rechecks = table.pop("max_unscored", MAX_UNSCORED), table.pop("rechecks", None)
        if config:
            check_unscored(unscored, [*known, *composites])
        if rechecks is not None and (
            type(rechecks) is not int or not 0 <= rechecks <= MAX_RECHECKS
        ):
            raise InputError(f"rechecks is {rechecks!r}. Choose from 0 to {MAX_RECHECKS}.")
        decider = build_gate(table.pop("use", None), table, config.registry if config else registry)
        if config and isinstance(decider, Limits):
            decider.check_names([*known, *composites])
            decider = _without(decider, left_out, config, names) if only else decider
    except InputError as error:
        raise InputError(f"{config.path}, [gate]: {error}" if config else str(error)) from None
    return Policy(decider, _trimmed(unscored, left_out), kept, rechecks)


def baseline_of(config: Config) -> Path | None:
    """The file that the config names, or else the one that `--save-baseline` put beside it."""
    if config.baseline or config.baseline_system:
        return config.baseline
    path = config.path.parent / DEFAULT_BASELINE
    return path if path.is_file() and is_run_file(path) else None


def _computable(composites: Composites, metrics: Collection[str]) -> Composites:
    kept: dict[str, Mapping[str, Any]] = {}
    for name, recipe in composites.items():
        if all(part in metrics or part in kept for part in parts_of(name, recipe)[1]):
            kept[name] = recipe
    return kept


def _overlaid(old: Any, new: Any, config: Config | None, setting: str, names: list[str]) -> Any:
    """A limit for one metric leaves the other metrics' limits as they were."""
    if not isinstance(new, Mapping) or old is None or config is None:
        return new
    return {**_by_metric(old, config, setting, names), **new}


def _by_metric(limit: Any, config: Config, setting: str, names: list[str]) -> Any:
    if limit is None or isinstance(limit, Mapping):
        return limit
    lower = {name for name, table in config.metrics.items() if table.get("lower_is_better")}
    unfit = {"min": lower, "max": {*names} - lower}.get(setting, set())
    return {name: limit for name in names if name not in unfit}


def _without(limits: Any, left_out: Collection[str], config: Config, names: list[str]) -> Any:
    """The same gate with no limits on metrics that this run leaves out."""
    kept = {
        setting: _trimmed(_by_metric(getattr(limits, setting), config, setting, names), left_out)
        for setting in ("min", "max", "max_drop")
    }
    mandatory = {name: _trimmed(limit, left_out) for name, limit in limits.mandatory.items()}
    return attrs.evolve(limits, **kept, mandatory=mandatory)


def _trimmed(limit: Any, metrics: Collection[str]) -> Any:
    if not isinstance(limit, Mapping):
        return limit
    return {name: value for name, value in limit.items() if name not in metrics}
