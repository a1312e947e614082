"""`judgekit rank`: runs a config's variants, or reads saved runs, and ranks them."""

import os
import random
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import (
    Bill,
    Config,
    Cost,
    Dataset,
    Harness,
    InputError,
    JudgeNotCalibrated,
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
    record_run,
    run_blocking,
    unknown,
)
from judgekit_stats.comparing.paired import Rows
from judgekit_stats.comparing.scores import (
    Scored,
    Scores,
    read_scores,
    refuse_partial,
    refuse_unreviewed,
)
from judgekit_stats.gates.floors import limit_for
from judgekit_stats.gates.policy import Policy, read_policy
from judgekit_stats.gates.unscored import MAX_UNSCORED, check_unscored
from judgekit_stats.ranking.lineup import Column, line_up, refuse_drafts
from judgekit_stats.ranking.result import Ranking
from judgekit_stats.ranking.selection import Look, beaten, looks, race
from judgekit_stats.workflow.variants import MAX_VARIANTS, build_variants


def rank(config: PathLike | Config = DEFAULT_CONFIG, **options: Any) -> Ranking:
    """Run the config's `[variants]` and return their ranking. Takes the options of `arank`."""
    return run_blocking(arank(config, **options))


async def arank(
    config: PathLike | Config = DEFAULT_CONFIG, *, stop_early: bool = False, **options: Any
) -> Ranking:
    """Run the config's `[variants]` under one budget, and return their ranking.

    `stop_early` drops clear losers as it goes. The other options are `by`, the metric to rank on;
    `metrics`, `max_unscored` and `registry`; and the harness's `concurrency`, `repeats`, `fresh`,
    `resume`, `max_calls` and `max_dollars`.
    """
    plan = _plan(config, **options)
    units = _shuffled_units(plan.dataset, plan.config.seed)
    schedule = looks(len(units)) if stop_early else [Look(len(units))]

    async def score(names: Sequence[str], size: int) -> tuple[Column, Rows | None]:
        rows = [row for unit in units[:size] for row in unit]
        sides.update({name: read_scores(await variants[name].ran(rows), name) for name in names})
        lineup = line_up({name: sides[name] for name in names}, **plan.pairing)
        return lineup.objective, lineup.layout.clusters

    async with plan.harness.session() as session:
        session.store.open()
        variants = {name: await plan.variant(name, session) for name in plan.systems}
        sides: dict[str, Scores] = {}
        beaten_by = await race(list(variants), schedule, score)
        for name, variant in variants.items():
            facts = {"name": name, "variant": True}
            record_run(variant.to_keep(), session.store, None, plan.config.registry, **facts)
        lineup = line_up(sides, partial=True, **plan.pairing)
        ran, whole = sum(len(side.ids) for side in sides.values()), len(sides) * len(plan.dataset)
        notes = [
            f"Stopping early ran {ran:,} of {whole:,} items. A variant that stopped has figures "
            "for its own items only, and they tend to overstate its distance from the rest."
        ] * (ran < whole)
        limit = limit_for(plan.policy.max_unscored, lineup.objective.name)
        allowed = (MAX_UNSCORED if limit is None else limit) * len(plan.dataset)
        result = Ranking(lineup, beaten_by, allowed, cost=session.cost)
        warnings = _blocked(result, plan.policy)
        return attrs.evolve(result, notes=[*warnings, *notes, str(session.cost)])


def dry_rank(config: PathLike | Config = DEFAULT_CONFIG, **options: Any) -> Bill:
    """Return what `rank` would cost with no variant dropped early. Calls nothing."""
    options.pop("stop_early", None)
    plan = _plan(config, **options)

    async def rehearse() -> Bill:
        async with plan.harness.session(dry_run=True) as session:
            for name in plan.systems:
                start = len(session.pending)
                await (await plan.variant(name, session)).stages.whole()
                # Every variant gets the same made-up outputs, whose verdicts would count once.
                session.pending[start:] = [
                    attrs.evolve(call, key=call.key + name) if call.request.stand_in else call
                    for call in session.pending[start:]
                ]
            session.remarks[:] = dict.fromkeys(session.remarks)
            session.remarks.append(f"This is for all {len(plan.systems)} variants on every item.")
            return Bill.of(session)

    return run_blocking(rehearse())


def rank_runs(
    runs: Sequence[Scored] | Mapping[str, Scored],
    *,
    by: str | None = None,
    max_unscored: float | None = None,
    columns: Mapping[str, str] | None = None,
    **pairing: Any,
) -> Ranking:
    """Return the ranking of runs, run files, score tables or mappings of id to score.

    Files in a list are named by their stems; a dict gives names of your own. `by` is the metric to
    rank on. The other options are those of `compare`, such as `lower_is_better` and `shared`.
    """
    named = runs if isinstance(runs, Mapping) else _by_stem(runs)
    if not 2 <= len(named) <= MAX_VARIANTS:
        raise InputError(f"give from 2 to {MAX_VARIANTS} runs or score tables, or one config.")
    limit = MAX_UNSCORED if max_unscored is None else max_unscored
    check_unscored(limit, ())
    sides = {
        name: refuse_partial(read_scores(source, name, columns), "ranked")
        for name, source in named.items()
    }
    if by and not pairing.get("metrics") and not all(side.run for side in sides.values()):
        pairing["metrics"] = [by]  # a table's one score stands for this metric
    lineup = line_up(sides, by, **pairing)
    beaten_by = beaten(lineup.objective, lineup.layout.clusters)
    result = Ranking(lineup, beaten_by, limit * len(lineup.layout.ids))
    warnings = _blocked(result, read_policy(None, {"max_unscored": limit}))
    return attrs.evolve(result, notes=[*warnings, *lineup.notes])


@attrs.frozen
class _Plan:
    """Everything that can be read and validated before a call is paid for."""

    config: Config
    harness: Harness
    dataset: Dataset
    systems: Mapping[str, System]
    policy: Policy
    pairing: Mapping[str, Any]

    async def variant(self, name: str, session: Session) -> "_Variant":
        tries = range(self.harness.repeats)
        return _Variant(await self.harness.stages(self.dataset, self.systems[name], session, tries))


@attrs.define
class _Variant:
    """One variant's run so far, with its own share of the session's cost."""

    stages: Stages
    run: Run | None = None
    cost: Cost = attrs.Factory(Cost)

    async def ran(self, rows: Sequence[int]) -> Run:
        """Return the run of the items at `rows`, which start with those of the last call."""
        stages, before = self.stages, attrs.astuple(self.stages.session.cost)
        if not self.run and len(rows) == len(stages.data):
            self.run = await stages.whole()
        else:
            await stages.extend(rows[len(self.run or ()) :])
            self.run = await stages.review()
        totals = zip(attrs.astuple(stages.session.cost), before, strict=True)
        own: list[Any] = [None if now is None else now - was for now, was in totals]
        self.cost += Cost(*own)
        return self.run

    def to_keep(self) -> Run:
        """Return the run for the history. If it stopped early, its header says so."""
        run = self.run if self.run and len(self.run) == len(self.stages.data) else self.stages.run()
        return attrs.evolve(run, header=attrs.evolve(run.header, cost=self.cost))


def _plan(
    config: PathLike | Config,
    *,
    by: str | None = None,
    metrics: Collection[str] = (),
    max_unscored: float | None = None,
    registry: Registry | None = None,
    **overrides: Any,
) -> _Plan:
    project = load_config(config, registry)
    systems = build_variants(project)
    harness = project.harness(metrics, retry_unscored=True, **overrides)
    names = list(harness.metrics)
    policy = read_policy(project, {"max_unscored": max_unscored}, only=names)
    if by is not None and by not in (known := [*names, *policy.composites]):
        raise unknown("metric", by, known, "--by")
    refuse_drafts([n for n in names if project.metrics[n].get("draft")], [by] if by else names)
    pairing = {
        "by": by,
        "composites": policy.composites,
        "stats": project.registry.stats_backend(project.stats),
    }
    dataset = project.load_dataset()
    refuse_unreviewed(dataset.name, dataset.unreviewed)
    return _Plan(project, harness, dataset, systems, policy, pairing)


def _shuffled_units(dataset: Dataset, seed: int) -> list[list[int]]:
    """The positions of each independent unit, a cluster or an item, in a seeded random order."""
    units: dict[str | int, list[int]] = {}
    for row, example in enumerate(dataset):
        units.setdefault(example.cluster or row, []).append(row)
    return random.Random(seed).sample(list(units.values()), len(units))


def _by_stem(runs: Sequence[Scored]) -> dict[str, Scored]:
    """Name each file by its stem, or by its path where two have one stem."""
    paths = [run.path if isinstance(run, Run) else run for run in runs]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError('name the runs that are not files, as in rank_runs({"a": a, "b": b}).')
    files = [Path(str(path)) for path in paths]
    if twice := [file for file, count in Counter(files).items() if count > 1]:
        raise InputError(f"{twice[0]} is given twice. Give it once.")
    stems = Counter(file.stem for file in files)
    # What is not a file is the id or the name of a past run.
    names = (f.stem if stems[f.stem] == 1 and f.is_file() else f.as_posix() for f in files)
    return dict(zip(names, runs, strict=True))


def _blocked(result: Ranking, policy: Policy) -> Iterator[str]:
    """A ranking on one figure can hide a broken limit, slice or metric, which the gate finds."""
    best, cheapest = result.best, result.cheapest
    if best is None:
        return
    checks = {best: result.lineup.alone(best)}
    if cheapest and cheapest != best:
        checks[f"a change from {best} to {cheapest}"] = result.lineup.compare(best, cheapest)
    for what, comparison in checks.items():
        try:
            verdict = policy.apply(comparison)
        except JudgeNotCalibrated as refusal:  # the ranking is paid for, and still holds
            yield f"The gate cannot check {what}: {refusal}"
            return
        if verdict.status == "fail":
            yield f"But the gate blocks {what}: {verdict.reasons[0]}"
