"""A project's `[gate]` table: the gate, its limits and its settings."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import Config, Gate, InputError, Registry
from judgekit_core.toolkit import is_run_file, reading
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.composites import Composites, parts_of
from judgekit_stats.gates.floors import Limit, Limits
from judgekit_stats.gates.result import GateResult, build_gate, gate
from judgekit_stats.gates.unscored import MAX_UNSCORED, check_unscored

DEFAULT_BASELINE = "baseline.jsonl"
RECHECKS = 3
MAX_RECHECKS = 20
HARNESS_OPTIONS = (
    *("concurrency", "repeats", "max_calls", "max_dollars"),
    *("fresh", "resume", "log", "progress", "name"),
)
"""The keyword arguments of `check` and `audit` that are not settings of the gate."""


@attrs.frozen
class Policy:
    """Everything that turns a comparison into a verdict."""

    gate: Gate[Comparison]
    max_unscored: Limit = MAX_UNSCORED
    composites: Composites = attrs.Factory(dict)
    rechecks: int | None = None
    """The number of recheck rounds that the user set, or None for the default."""
    stop_early: bool = False

    def apply(self, comparison: Comparison) -> GateResult:
        """Return the verdict on `comparison`."""
        return gate(comparison, self.gate, max_unscored=self.max_unscored)


def read_policy(
    config: Config | None,
    settings: Mapping[str, Any],
    registry: Registry | None = None,
    only: Collection[str] = (),
    lower: Collection[str] = (),
) -> Policy:
    """Return the config's policy, with `settings` overriding its `[gate]` table.

    With `only`, limits on all other metrics are dropped. `lower` names the lower-is-better metrics
    that the config does not mark itself.
    """
    table = dict(config.gate) if config else {}
    known = {*config.scored_metrics(), *only} if config else set()
    marked = (
        [name for name, m in config.metrics.items() if m.get("lower_is_better")] if config else []
    )
    try:
        composites = settings.get("composites") or table.get("composites", {})
        if not isinstance(composites, Mapping):
            raise InputError('write composites as { NAME = { all = ["a", "b"] } }.')
        kept = _computable(composites, only) if only and config else composites
        known |= {*composites}
        scope = _Scope(known, {*only, *kept} if only else known, {*lower, *marked})
        for name, value in settings.items():
            if value is not None:
                table[name] = scope.overridden(name, table.get(name), value)
        table.pop("composites", None)
        unscored, rechecks = table.pop("max_unscored", MAX_UNSCORED), table.pop("rechecks", None)
        if rechecks is not None and (
            type(rechecks) is not int or not 0 <= rechecks <= MAX_RECHECKS
        ):
            raise InputError(f"rechecks is {rechecks!r}. Choose from 0 to {MAX_RECHECKS}.")
        if not isinstance(stop_early := table.pop("stop_early", False), bool):
            raise InputError(f"stop_early is {stop_early!r}. Write true or false.")
        decider = build_gate(table.pop("use", None), table, config.registry if config else registry)
        if config:
            check_unscored(unscored, known)
            unscored = scope.narrowed("max_unscored", unscored)
            if isinstance(decider, Limits):
                decider.check_names(known)
                decider = scope.narrowed_gate(decider)
    except InputError as error:
        raise InputError(f"{config.path}, [gate]: {error}" if config else str(error)) from None
    return Policy(decider, unscored, kept, rechecks, stop_early)


def stored_rounds(rechecks: int) -> int:
    """Return the rounds that a baseline stores, so that a check can double its rechecks once."""
    return 2 * (1 + rechecks) if rechecks else 1


def baseline_of(config: Config) -> Path | None:
    """Return the baseline that the config names, or else the default one if it has been saved."""
    if config.baseline or config.baseline_system:
        return config.baseline
    path = config.path.parent / DEFAULT_BASELINE
    if not path.is_file():
        return None
    # A conflicted baseline must be reported, not taken for some other file and ignored.
    return path if is_run_file(path) or conflict_line(path) else None


def conflict_line(path: Path) -> int | None:
    """Return the line of the first Git conflict marker in a file, or None if it has none."""
    with reading(path) as file:
        return next((n for n, line in enumerate(file, 1) if line.startswith(b"<<<<<<< ")), None)


def _computable(composites: Composites, metrics: Collection[str]) -> Composites:
    kept: dict[str, Mapping[str, Any]] = {}
    for name, recipe in composites.items():
        if all(part in metrics or part in kept for part in parts_of(name, recipe)[1]):
            kept[name] = recipe
    return kept


@attrs.frozen
class _Scope:
    """The project's metrics, the ones being gated, and the ones where lower is better."""

    known: set[str]
    gated: set[str]
    lower: set[str]

    def overridden(self, setting: str, old: Any, new: Any) -> Any:
        """Overriding one metric's limit leaves the other metrics' limits as they were."""
        if not isinstance(new, Mapping) or old is None:
            return new
        if not isinstance(old, Mapping):
            old = dict.fromkeys(self._covered(setting), old)
        return {**old, **new}

    def narrowed_gate(self, limits: Any) -> Any:
        names = ("min", "max", "max_drop")
        kept = {name: self.narrowed(name, getattr(limits, name)) for name in names}
        mandatory = {name: self.narrowed("", limit) for name, limit in limits.mandatory.items()}
        return attrs.evolve(limits, **kept, mandatory=mandatory)

    def narrowed(self, setting: str, limit: Any) -> Any:
        """The part of a limit that concerns the gated metrics."""
        if isinstance(limit, Mapping):
            return {name: value for name, value in limit.items() if name in self.gated}
        return limit if self.gated == self.known or self._covered(setting) else None

    def _covered(self, setting: str) -> list[str]:
        """The gated metrics that a single number given for `setting` applies to."""
        by_direction = {"min": self.gated - self.lower, "max": self.gated & self.lower}
        return sorted(by_direction.get(setting, self.gated))
