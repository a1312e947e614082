"""`compare`, `gate` and `report`: saved runs and score tables, under their project's config."""

import os
from collections.abc import Collection, Mapping
from inspect import signature
from pathlib import Path
from typing import Any

from judgekit_core import CannotFinish, Config, InputError, Registry, Run, load_config
from judgekit_core.toolkit import DEFAULT_CONFIG, PathLike, Source, run_blocking
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.pairing import compare
from judgekit_stats.comparing.scores import Scored, Scores, read_scores, refuse_partial
from judgekit_stats.gates.result import GateResult
from judgekit_stats.workflow.anchoring import find_labels
from judgekit_stats.workflow.baseline import refuse_conflict
from judgekit_stats.workflow.changes import Changes, item_changes, noted
from judgekit_stats.workflow.regrade import changed_metrics, regrade
from judgekit_stats.workflow.verdict import Rules, Sides


def gate_runs(baseline: Scored, candidate: Scored, **options: Any) -> GateResult:
    """Return the verdict on two runs, run files or score tables, as `judgekit gate` gives it.

    `config` is the project whose policy applies. By default it is the `judgekit.toml` beside either
    file, or else in the current folder; False applies none. `labels` has people's labels of this
    comparison. The other options are those of `compare`, and the keys of `[gate]`.
    """
    sides = _sides(baseline, candidate, **options)
    rules = sides.comparable
    result = sides.finish(rules.policy().apply(rules.compare(sides.old, sides.new)))
    if not (config := rules.config):
        return result
    note = f"Applied the [gate] settings of {config.path}."
    if absent := [name for name in config.scored_metrics() if name not in sides.rules.metrics]:
        note += f" Its metrics {', '.join(absent)} are not among those compared."
    return noted(result, note)


def compare_runs(baseline: Scored, candidate: Scored, **options: Any) -> Comparison:
    """Return the comparison that `gate_runs` decides on. Takes the same options."""
    sides = _sides(baseline, candidate, **options)
    return sides.comparable.compare(sides.old, sides.new)


def _sides(
    baseline: Scored,
    candidate: Scored,
    *,
    config: PathLike | Config | bool = True,
    metrics: Collection[str] = (),
    columns: Mapping[str, str] | None = None,
    registry: Registry | None = None,
    labels: Source | None = None,
    **settings: Any,
) -> Sides:
    given = {key: settings.pop(key) for key in signature(compare).parameters if key in settings}
    if composites := given.pop("composites", None):
        settings["composites"] = composites
    pairing = {key: value for key, value in given.items() if value or value is False}
    found = _find_config(baseline, candidate) if config is True else config
    project = load_config(found, registry) if found else None
    stored, new = (
        refuse_partial(_read(baseline, "the baseline", columns), "a baseline"),
        _read(candidate, "the candidate", columns),
    )
    names = [metrics] if isinstance(metrics, str) else list(metrics)
    old, changes = stored, Changes()
    if project:
        registry, named = project.registry, new if new.run or not stored.run else stored
        if stored.run and new.run and {*(names or new.metrics)} <= {*project.metrics}:
            # The project's own runs are compared as `check` compares them.
            pairing["shared"] = True
            if not names:  # but a metric that the candidate skipped is an error
                names = [*new.metrics, *(m for m in stored.metrics if m in project.metrics)]
            new = new.only({name: name for name in names}) if {*names} <= {*new.metrics} else new
            old, changes = _regraded(stored, new, project)
        names = list(dict.fromkeys(names or named.metrics))
    if old is stored and pairing.get("shared"):
        changes = item_changes(stored, new)
    marked = pairing.get("lower_is_better", ())
    lower = [
        *(names if marked is True else [marked] if isinstance(marked, str) else marked or ()),
        *(name for side in (old, new) for name, m in side.metrics.items() if m.lower_is_better),
    ]
    rules = Rules(project, registry, names, lower, settings, pairing, find_labels(labels, project))
    return Sides(rules, stored, old, new, changes)


def _find_config(*sources: Scored) -> Path | None:
    paths = [source.path if isinstance(source, Run) else source for source in sources]
    folders = [Path(path).parent for path in paths if isinstance(path, str | os.PathLike)]
    if not folders:  # scores given in code belong to no project
        return None
    return next(filter(Path.is_file, (f / DEFAULT_CONFIG for f in [*folders, Path()])), None)


def _read(source: Scored, name: str, columns: Mapping[str, str] | None) -> Scores:
    try:
        return read_scores(source, name, columns)
    except InputError:
        if isinstance(source, str | os.PathLike):
            refuse_conflict(Path(source))
        raise


def _regraded(old: Scores, new: Scores, project: Config) -> tuple[Scores, Changes]:
    """Regrade as `check` does, with free graders and cached verdicts only."""
    assert old.run
    assert new.run
    if old.run.header.dataset_hash == new.run.header.dataset_hash and not changed_metrics(old, new):
        return old, Changes()
    dataset = project.load_dataset()
    if dataset.hash != new.run.header.dataset_hash:
        return old, Changes()
    harness = project.harness(list(new.metrics), max_calls=0)

    async def from_cache() -> tuple[Scores, Changes]:
        async with harness.session() as session:
            return await regrade(old, new, dataset, harness, session)

    try:
        return run_blocking(from_cache())
    except CannotFinish:
        raise InputError(
            f"{old.name} must be regraded, because the graders or the items have changed, and "
            "that needs model calls. Run `judgekit check`, which makes them."
        ) from None
