"""The main job: run, calibrate, compare, recheck and gate."""

from collections.abc import Collection, Sequence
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
from judgekit_core.toolkit import DEFAULT_CONFIG, PathLike, check_replaceable, run_blocking
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.pairing import compare
from judgekit_stats.comparing.scores import Scores, read_scores
from judgekit_stats.gates.policy import (
    DEFAULT_BASELINE,
    HARNESS_OPTIONS,
    Policy,
    baseline_of,
    read_policy,
)
from judgekit_stats.gates.result import GateResult, refuse_drafts
from judgekit_stats.workflow.rechecks import Rerun, baseline_repeats, gate_with_rechecks


def check(config: PathLike | Config = DEFAULT_CONFIG, **options: Any) -> GateResult:
    """`judgekit check`. It takes the options of `acheck`."""
    return run_blocking(acheck(config, **options))


async def acheck(
    config: PathLike | Config = DEFAULT_CONFIG,
    *,
    save_baseline: bool = False,
    out: PathLike | None = None,
    **options: Any,
) -> GateResult:
    """Run the config's system, and gate it against the baseline.

    The options are `baseline`, `metrics`, `shared` and `registry`; the harness's `concurrency`,
    `repeats`, `max_calls` and `max_dollars`; and any key of `[gate]`, such as `min`.
    """
    plan = _plan(config, save_baseline, out, **options)
    async with plan.harness.session() as session:
        run = await plan.harness.arun(plan.dataset, plan.system, out=out, session=session)
        refuse_drafts(run.header.metrics)  # first: no remedy for the baseline would help
        result = plan.saved(run) if save_baseline else await plan.gated(run, session)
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
    """What `check` would cost before any recheck, less what is cached. Calls nothing."""
    plan = _plan(config, save_baseline, out, **options)
    both = plan.baseline_system and not (plan.stored or save_baseline)

    async def rehearse() -> Bill:
        async with plan.harness.session(dry_run=True) as session:
            for system in [plan.system, plan.baseline_system] if both else [plan.system]:
                tries = range(plan.harness.repeats)
                await plan.harness.evaluate(plan.dataset, system, session, tries)
            return Bill.of(session)

    return run_blocking(rehearse())


@attrs.frozen
class _Plan:
    """Everything that can be read and checked before a call is paid for."""

    config: Config
    policy: Policy
    harness: Harness
    dataset: Dataset
    system: System | None
    baseline_system: System | None
    baseline_path: Path
    stored: Scores | None
    shared: bool

    def saved(self, run: Run) -> GateResult:
        result = self.policy.apply(self._compare(None, run))
        if all(item.output is None for item in run):
            result = attrs.evolve(result, status="fail")
        if result.status == "fail":
            return attrs.evolve(result, notes=["The baseline is not saved, since this run fails."])
        run.save(self.baseline_path)
        note = f"Saved the baseline as {self.baseline_path}. Commit it."
        if self.config.baseline is None:
            note += (
                f" So that a missing file is an error, name it at the top of {self.config.path}: "
                f'baseline = "{self._relative()}".'
            )
        return attrs.evolve(result, notes=[note])

    async def gated(self, run: Run, session: Session) -> GateResult:
        old = self.stored
        if old is None and self.baseline_system:
            first = range(self.harness.repeats)
            ran = await self.harness.evaluate(self.dataset, self.baseline_system, session, first)
            old = read_scores(ran, "the baseline system")
        comparison = self._compare(old, run)
        if old is None:
            note = (
                "There is no baseline yet, so only floors apply. Save this run as one with "
                "`judgekit check --save-baseline`."
            )
            return attrs.evolve(self.policy.apply(comparison), notes=[note])

        def rerun(system: System | None) -> Rerun:
            async def again(ids: Sequence[str], tries: range) -> Scores:
                chosen = set(ids)
                items = [example for example in self.dataset if example.id in chosen]
                return read_scores(await self.harness.evaluate(items, system, session, tries), "")

            return again

        baseline = rerun(self.baseline_system) if self.baseline_system else None
        return await gate_with_rechecks(comparison, old, self.policy, rerun(self.system), baseline)

    def _compare(self, old: Scores | None, run: Run) -> Comparison:
        return compare(
            old,
            run,
            metrics=list(self.harness.metrics),
            composites=self.policy.composites,
            shared=self.shared,
            stats=self.config.stats,
            registry=self.config.registry,
        )

    def _relative(self) -> str:
        folder, path = self.config.path.parent.resolve(), self.baseline_path.resolve()
        return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def _plan(
    config: PathLike | Config,
    save: bool,
    out: PathLike | None,
    *,
    baseline: PathLike | None = None,
    metrics: Collection[str] = (),
    shared: bool = False,
    registry: Registry | None = None,
    **settings: Any,
) -> _Plan:
    project = load_config(config, registry)
    overrides = {name: settings.pop(name, None) for name in HARNESS_OPTIONS}
    policy = read_policy(project, settings, only=metrics)
    named = Path(baseline) if baseline else baseline_of(project)
    path = named or project.path.parent / DEFAULT_BASELINE
    if save:
        _check_saving(path, metrics, project)
        if not project.baseline_system and not overrides["repeats"]:
            overrides["repeats"] = baseline_repeats(policy, project.repeats)
    elif named and not named.exists():
        raise InputError(
            f"{named}: the baseline is missing. Restore it, or save one from the version that you "
            "trust with `judgekit check --save-baseline`."
        )
    elif named and out and Path(out).resolve() == named.resolve():
        raise InputError(f"--out would replace the baseline {named}. Use --save-baseline for that.")
    project.registry.stats_backend(project.stats)
    return _Plan(
        project,
        policy,
        project.harness(metrics, **overrides),
        project.load_dataset(),
        project.build_system(),
        project.build_system("baseline_system"),
        path,
        read_scores(named, "the baseline") if named and not save else None,
        shared,
    )


def _check_saving(path: Path, metrics: Collection[str], config: Config) -> None:
    if metrics and {*metrics} != {*config.scored_metrics()}:
        raise InputError("a baseline needs every metric. Leave out --metric when you save one.")
    check_replaceable(path)
