"""`judgekit check`: run the system, compare it with the baseline, recheck and gate."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import (
    Bill,
    Config,
    Dataset,
    Harness,
    InputError,
    Registry,
    Run,
    Session,
    System,
    load_config,
)
from judgekit_core.toolkit import (
    DEFAULT_CONFIG,
    PathLike,
    amend_run,
    locate_run,
    run_blocking,
    traits_of,
)
from judgekit_stats.comparing.scores import Scores, read_scores
from judgekit_stats.gates.policy import DEFAULT_BASELINE, HARNESS_OPTIONS, baseline_of
from judgekit_stats.gates.result import GateResult
from judgekit_stats.workflow import baseline as baselines
from judgekit_stats.workflow.anchoring import find_labels
from judgekit_stats.workflow.changes import Changes, item_changes, warned, with_changes
from judgekit_stats.workflow.rechecks import Rerun, baseline_repeats, gate_with_rechecks
from judgekit_stats.workflow.regrade import changed_metrics, regrade
from judgekit_stats.workflow.verdict import Rules, Sides


def check(config: PathLike | Config = DEFAULT_CONFIG, **options: Any) -> GateResult:
    """Run the config's system and return the verdict on it. Takes the options of `acheck`."""
    return run_blocking(acheck(config, **options))


async def acheck(
    config: PathLike | Config = DEFAULT_CONFIG,
    *,
    save_baseline: bool = False,
    out: PathLike | None = None,
    **options: Any,
) -> GateResult:
    """Run the config's system, and return the gate's verdict on it against the baseline.

    `save_baseline` makes this run the baseline, and `out` is where to save the run. The other
    options are `baseline`, `labels`, `metrics` and `registry`; the harness's `concurrency`,
    `repeats`, `fresh`, `resume`, `max_calls` and `max_dollars`; and any key of `[gate]`.
    """
    plan = _plan(config, save_baseline, out, **options)
    async with plan.harness.session() as session:
        run = await plan.harness.arun(plan.dataset, plan.system, out=out, session=session)
        result = plan.saved(run) if save_baseline else await plan.gated(run, session)
        verdict = result.status if result.finished else "unfinished"
        amend_run(
            session.store, run, verdict=verdict, baseline=save_baseline and result.status != "fail"
        )
        where = f" The run is saved as {run.path}." if run.path else ""
        notes = [*result.notes, f"{session.cost}{where}"]
        return attrs.evolve(result, notes=notes, cost=session.cost)


def dry_check(
    config: PathLike | Config = DEFAULT_CONFIG,
    *,
    save_baseline: bool = False,
    out: PathLike | None = None,
    **options: Any,
) -> Bill:
    """Return what `check` would cost, with regrading but without rechecks. Calls nothing."""
    plan = _plan(config, save_baseline, out, **options)

    async def rehearse() -> Bill:
        async with plan.harness.session(dry_run=True) as session:
            tries = range(plan.harness.repeats)
            run = await plan.harness.evaluate(plan.dataset, plan.system, session, tries)
            if not save_baseline:
                await plan.sides(read_scores(run, "the candidate"), session)
            return Bill.of(session)

    return run_blocking(rehearse())


@attrs.frozen
class _Plan:
    """Everything that can be read and validated before a call is paid for."""

    config: Config
    rules: Rules
    harness: Harness
    dataset: Dataset
    system: System | None
    baseline_system: System | None
    baseline_path: Path
    stored: Scores | None

    async def sides(self, new: Scores, session: Session) -> Sides | None:
        """The candidate with its baseline, which is regraded or run as needed. None without one."""
        if self.stored:
            old, changes = await regrade(self.stored, new, self.dataset, self.harness, session)
            return Sides(self.rules, self.stored, old, new, changes)
        if not self.baseline_system:
            return None
        tries = range(self.harness.repeats)
        run = await self.harness.evaluate(self.dataset, self.baseline_system, session, tries)
        old = read_scores(run, "the baseline system")
        return Sides(self.rules, old, old, new, Changes())

    async def gated(self, run: Run, session: Session) -> GateResult:
        new = read_scores(run, "the candidate")
        if not (sides := await self.sides(new, session)):
            note = (
                "There is no baseline yet, so only floors apply. Save this run as one with "
                "`judgekit check --save-baseline`."
            )
            return _noted(self.rules.floors(new), note)

        def rerun(system: System | None) -> Rerun:
            async def again(ids: Sequence[str], tries: range) -> Scores:
                chosen = set(ids)
                items = [example for example in self.dataset if example.id in chosen]
                return read_scores(await self.harness.evaluate(items, system, session, tries), "")

            return again

        rules = sides.comparable
        result = await gate_with_rechecks(
            rules.compare(sides.old, new),
            sides.old,
            rules.policy(),
            rerun(self.system),
            rerun(self.baseline_system) if self.baseline_system else None,
        )
        return sides.finish(result)

    def saved(self, run: Run) -> GateResult:
        new, old, path = read_scores(run, "the candidate"), self.stored, self.baseline_path
        result = self.rules.floors(new)
        if outages := run.columns.outages:
            reason = (
                f"{len(outages):,} of {len(run):,} items got no answer because of an outage. "
                "Run this again when the system is reachable."
            )
            reasons = [reason, *result.reasons]
            result = attrs.evolve(result, status="fail", reasons=reasons, finished=False)
        elif all(item.output is None for item in run):
            reasons = ["No item got an output.", *result.reasons]
            result = attrs.evolve(result, status="fail", reasons=reasons)
        if result.status == "fail":
            return _noted(result, f"The baseline is not saved: {path} is left as it was.")
        drops = self._accepted_drops(old, new) if old else []
        if not baselines.save_baseline(new, old, path, exact=bool(drops)):
            return _noted(result, f"The baseline {path} already has these results, so it is kept.")
        note = f"Saved the baseline as {path}. Commit it."
        if self.config.baseline is None:
            folder, full = self.config.path.parent.resolve(), path.resolve()
            name = (full.relative_to(folder) if full.is_relative_to(folder) else full).as_posix()
            note += (
                f" So that a missing file is an error, name it at the top of {self.config.path}: "
                f'baseline = "{name}".'
            )
        if old is None:
            return _noted(result, note)
        result = warned(result, drops)
        result = _noted(result, note, *baselines.replacements(old, new))
        return with_changes(result, item_changes(old, new), old, old, new)

    def _accepted_drops(self, old: Scores, new: Scores) -> list[str]:
        """What the gate says against the new baseline, on the metrics that need no regrading."""
        changed = changed_metrics(old, new)
        rules = attrs.evolve(self.rules, metrics=[m for m in new.metrics if m not in changed])
        with suppress(InputError):  # the two have no metric or no item in common
            result = rules.policy().apply(rules.compare(old, new))
            if result.status == "fail" and result.finished:
                return [f"This accepts a change that the gate blocks: {result.reasons[0]}"]
        return []


def _noted(result: GateResult, *notes: str) -> GateResult:
    return attrs.evolve(result, notes=[*result.notes, *notes])


def _plan(
    config: PathLike | Config,
    save: bool,
    out: PathLike | None,
    *,
    baseline: PathLike | None = None,
    labels: PathLike | None = None,
    metrics: Collection[str] = (),
    shared: bool = True,  # accepted as in `compare`; shared items are always compared
    registry: Registry | None = None,
    **settings: Any,
) -> _Plan:
    project = load_config(config, registry)
    overrides = {name: settings.pop(name, None) for name in HARNESS_OPTIONS}
    harness = project.harness(metrics, retry_unscored=True, **overrides)
    lower = [
        name
        for name, grader in harness.metrics.items()
        if name in harness.lower_is_better or traits_of(grader).lower_is_better
    ]
    names = list(harness.metrics)
    people = find_labels(labels, project)
    rules = Rules(project, project.registry, names, lower, settings, {"shared": True}, people)
    policy = rules.policy()
    project.registry.stats_backend(project.stats)
    baseline = locate_run(baseline, project.store) if baseline and not save else baseline
    named = Path(baseline) if baseline else baseline_of(project)
    path = named or project.path.parent / DEFAULT_BASELINE
    if out and Path(out).resolve() == path.resolve() and (named or save):
        raise InputError(f"--out would replace the baseline {path}. Use --save-baseline alone.")
    if not save:
        stored = baselines.load_baseline(named) if named else None
    elif {*names} != {*project.scored_metrics()}:
        raise InputError("a baseline needs every metric. Leave out --metric when you save one.")
    else:
        stored = baselines.baseline_to_replace(path)
        if not project.baseline_system and not overrides["repeats"]:
            harness = attrs.evolve(harness, repeats=baseline_repeats(policy, project.repeats))
    systems = project.build_system(), project.build_system("baseline_system")
    return _Plan(project, rules, harness, project.load_dataset(), *systems, path, stored)
