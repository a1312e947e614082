"""`judgekit check`: run the system, compare it with the baseline, recheck and gate."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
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
    Stages,
    amend_run,
    check_replaceable,
    locate_run,
    run_blocking,
    traits_of,
)
from judgekit_stats.comparing.scores import Scores, read_scores, refuse_unreviewed
from judgekit_stats.gates.outlook import is_foreseeable
from judgekit_stats.gates.policy import (
    DEFAULT_BASELINE,
    HARNESS_OPTIONS,
    baseline_of,
    stored_rounds,
)
from judgekit_stats.gates.rechecks import CANDIDATE
from judgekit_stats.gates.result import GateResult
from judgekit_stats.workflow import baseline as baselines
from judgekit_stats.workflow.anchoring import find_labels
from judgekit_stats.workflow.changes import (
    Changes,
    item_changes,
    noted,
    scores_moved,
    warned,
    with_changes,
)
from judgekit_stats.workflow.rechecks import Trial
from judgekit_stats.workflow.regrade import changed_metrics, regrade
from judgekit_stats.workflow.stored_tries import Saver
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
    `repeats`, `fresh`, `resume`, `max_calls` and `max_dollars`; and any key of `[gate]`, such as
    `stop_early`.
    """
    plan = _plan(config, save_baseline, out, **options)
    async with plan.harness.session() as session:
        session.store.open()
        tries = range(plan.harness.repeats)
        stages = await plan.harness.stages(plan.dataset, plan.system, session, tries, announce=True)
        run, result = await (plan.saved if save_baseline else plan.gated)(stages)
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
                if plan.rules.policy().stop_early:
                    session.remarks.append("This is for every item. Stopping early may run fewer.")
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
    out: PathLike | None
    probes: bool
    """Whether saving a baseline finds out for itself how many tries to store."""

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

    async def gated(self, stages: Stages) -> tuple[Run, GateResult]:
        """The candidate's saved run, and the verdict on it."""
        session, policy, notes = stages.session, self.rules.policy(), []
        if policy.stop_early:
            sides = await self.sides(read_scores(stages.run(), "the candidate"), session)
            if sides and not (obstacle := _obstacle(sides)):
                return await self._stopped(stages, sides)
            notes = [f"Every item ran, because {obstacle if sides else 'there is no baseline'}."]
        run = self.harness.record(await stages.whole(), session, self.out)
        new = read_scores(run, "the candidate")
        if not (sides := await self.sides(new, session)):
            note = (
                "There is no baseline yet, so only floors apply. Save this run as one with "
                "`judgekit check --save-baseline`."
            )
            return run, noted(self.rules.floors(new), *notes, note)
        trial = self._trial(sides, session)
        result = await trial.rechecked()
        if (kept := trial.kept(result, run)) is not run and run.path:
            kept.save(run.path)
        return kept, noted(sides.finish(_on(result, kept)), *notes)

    async def _stopped(self, stages: Stages, sides: Sides) -> tuple[Run, GateResult]:
        trial = self._trial(sides, stages.session)
        result = await trial.stopped(stages)
        run = self.harness.record(trial.kept(result, stages.run()), stages.session, self.out)
        if not run.header.skipped:
            result = noted(result, f"All {len(run):,} items ran: the verdict needed them.")
        sides = attrs.evolve(sides, new=read_scores(run, "the candidate"))
        return run, sides.finish(_on(result, run))

    def _trial(self, sides: Sides, session: Session) -> Trial:
        rerun, live = partial(self._rerun, session), self.baseline_system is not None
        return Trial(sides.comparable, sides.old, sides.new, rerun, live)

    async def _rerun(self, session: Session, side: int, ids: Sequence[str], tries: range) -> Run:
        chosen, system = set(ids), (self.baseline_system, self.system)[side]
        items = [example for example in self.dataset if example.id in chosen]
        return await self.harness.evaluate(items, system, session, tries)

    async def saved(self, stages: Stages) -> tuple[Run, GateResult]:
        """The candidate's saved run, and the outcome of making it the baseline."""
        session = stages.session
        run = self.harness.record(await stages.whole(), session, self.out)
        new, notes = read_scores(run, "the candidate"), []
        if self.rules.policy().stop_early:
            notes.append("Every item ran, because a baseline needs them all.")
        if (result := self._fit_to_save(new)).status != "fail" and self.probes:
            rerun = partial(self._rerun, session, CANDIDATE)
            saver = Saver(rerun, self.harness.budget, lambda: session.cost)
            extended, note = await saver.extended(new, self.stored)
            if extended is not run:
                result = self._fit_to_save(new := read_scores(extended, "the candidate"))
            notes += filter(None, [note])
        return run, noted(self._save(new, result), *notes)

    def _fit_to_save(self, new: Scores) -> GateResult:
        run = new.run
        assert run
        result = self.rules.floors(new)
        if outages := run.columns.outages:
            reason = (
                f"{len(outages):,} of {len(run):,} items got no answer because of an outage. "
                "Run this again when the system is reachable."
            )
            reasons = [reason, *result.reasons]
            return attrs.evolve(result, status="fail", reasons=reasons, finished=False)
        return result

    def _save(self, new: Scores, result: GateResult) -> GateResult:
        old, path = self.stored, self.baseline_path
        if result.status == "fail":
            return noted(result, f"The baseline is not saved: {path} is left as it was.")
        drops = self._accepted_drops(old, new) if old else []
        if not baselines.save_baseline(new, old, path, exact=bool(drops)):
            return noted(result, f"The baseline {path} already has these results, so it is kept.")
        note = f"Saved the baseline as {path}. Commit it."
        if self.config.baseline is None:
            folder, full = self.config.path.parent.resolve(), path.resolve()
            name = (full.relative_to(folder) if full.is_relative_to(folder) else full).as_posix()
            note += (
                f" So that a missing file is an error, name it at the top of {self.config.path}: "
                f'baseline = "{name}".'
            )
        if old is None:
            return noted(result, note)
        result = warned(result, drops)
        result = noted(result, note, *baselines.replacements(old, new))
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


def _obstacle(sides: Sides) -> str:
    """What keeps a check from stopping early, or nothing."""
    if not is_foreseeable(sides.rules.policy().gate):
        return "only the built-in gates can stop early"
    if (found := sides.rules.labels) and (
        found.named or any(found.bear_on(sides.stored, name) for name in sides.new.metrics)
    ):
        return "people's labels of a comparison are drawn from all of its items"
    if not sides.old.run:
        return "the baseline is a table, not a run"
    if sides.comparable is not sides.rules:
        return "the baseline has no scores on a new metric"
    if scores_moved(sides.changes, sides.stored, sides.old):
        return "regrading changed the baseline's scores, which could hide a drop in any item"
    return ""


def _on(result: GateResult, run: Run) -> GateResult:
    return attrs.evolve(result, comparison=attrs.evolve(result.comparison, candidate=run))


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
    if out:
        check_replaceable(out)
    # With neither a baseline system nor --repeats, rechecks rest on the tries that are stored.
    stores = save and not project.baseline_system and not overrides["repeats"]
    if not save:
        stored = baselines.load_baseline(named) if named else None
    elif {*names} != {*project.scored_metrics()}:
        raise InputError("a baseline needs every metric. Leave out --metric when you save one.")
    else:
        stored = baselines.baseline_to_replace(path)
    if stores and policy.rechecks:
        harness = attrs.evolve(harness, repeats=project.repeats * stored_rounds(policy.rechecks))
    systems = project.build_system(), project.build_system("baseline_system")
    probes = stores and policy.rechecks is None and systems[0] is not None
    dataset = project.load_dataset()
    refuse_unreviewed(dataset.name, dataset.unreviewed)
    return _Plan(project, rules, harness, dataset, *systems, path, stored, out, probes)
