"""The harness: metrics and limits, ready to run any dataset and system."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any

import attrs

from judgekit_core.api.errors import InputError, unknown
from judgekit_core.api.protocols import GraderLike, System
from judgekit_core.api.records import Example
from judgekit_core.api.traits import Scale
from judgekit_core.dataset import Dataset, load_dataset
from judgekit_core.engine.bill import Bill, distinct
from judgekit_core.engine.calls.caller import Call
from judgekit_core.engine.calls.meter import Budget
from judgekit_core.engine.evaluator import Batch, Evaluator, Job, prepared
from judgekit_core.engine.progress import progress_bar
from judgekit_core.engine.session import Session
from judgekit_core.engine.stages import Stages
from judgekit_core.engine.threads import run_blocking
from judgekit_core.files import PathLike
from judgekit_core.plugins.adapt import Adapter, adapt_grader, traits_of
from judgekit_core.plugins.identity import identify
from judgekit_core.plugins.registry import Registry
from judgekit_core.plugins.settings import within
from judgekit_core.results import Header, Metric
from judgekit_core.storage import history
from judgekit_core.storage.run import Run, RunBuilder
from judgekit_core.storage.runfile import check_replaceable
from judgekit_core.storage.store import DEFAULT_FOLDER, Store
from judgekit_core.tables.reader import Source

Data = Source | Iterable[Example]
"""A dataset: the path of a table, rows in memory, or examples."""
SystemLike = System | Callable[..., Any] | None
"""A system, a plain function, or None to grade recorded outputs."""


@attrs.frozen
class Harness:
    """Runs a system over a dataset and grades it. One harness can serve many runs."""

    metrics: Mapping[str, GraderLike] = attrs.field()
    """Graders by metric name. A plain function of `(output, example)` will do."""
    lower_is_better: Collection[str] = attrs.field(default=(), kw_only=True)
    scales: Mapping[str, Scale] = attrs.field(factory=dict, kw_only=True)
    """The kind of a metric's scores, in place of what its grader declares."""
    repeats: int = attrs.field(default=1, kw_only=True, validator=within(1, 1000))
    concurrency: int = attrs.field(default=8, kw_only=True, validator=within(1, 10_000))
    timeout: float = attrs.field(default=120, kw_only=True, validator=within(0.001, 86_400))
    seed: int = attrs.field(default=0, kw_only=True)
    budget: Budget = attrs.field(factory=Budget, kw_only=True)
    store: PathLike | None = attrs.field(default=DEFAULT_FOLDER, kw_only=True)
    """The folder for the cache and the history. With None, nothing is kept."""
    name: str | None = attrs.field(default=None, kw_only=True)
    """A name for its runs in the history, which then stands for the newest one's file."""
    fresh: bool = attrs.field(default=False, kw_only=True)
    """Reuse no output, verdict or model reply from an earlier run."""
    resume: bool = attrs.field(default=False, kw_only=True)
    """Reuse the outputs that the last run had got when it was interrupted."""
    retry_unscored: bool = attrs.field(default=False, kw_only=True)
    """Make a second attempt at whatever is left unscored, as `check` does."""
    cluster: str | None = attrs.field(default=None, kw_only=True)
    """The address of a Dask scheduler to do the work on."""
    progress: bool | None = attrs.field(default=None, kw_only=True)
    log: Any = attrs.field(default=None, kw_only=True)
    """A structlog logger. Without one the harness is silent."""
    registry: Registry = attrs.field(factory=Registry.discover, kw_only=True, repr=False)

    @metrics.validator
    def _check_metrics(self, _: Any, metrics: Mapping[str, GraderLike]) -> None:
        for name, grader in metrics.items():
            if not traits_of(grader).prepare:  # otherwise it is checked once it is prepared
                adapt_grader(grader, name)
        for setting, names in (("lower_is_better", self.lower_is_better), ("scales", self.scales)):
            for name in names:
                if name not in metrics:
                    raise unknown("metric", name, metrics, setting)

    def session(self, dry_run: bool = False) -> Session:
        """A session with this harness's store and limits, for work that shares one budget."""
        return Session(
            Store(self.store),
            budget=self.budget,
            concurrency=self.concurrency,
            timeout=self.timeout,
            seed=self.seed,
            dry_run=dry_run,
            fresh=self.fresh,
            log=self.log,
        )

    def run(self, dataset: Data, system: SystemLike = None, *, out: PathLike | None = None) -> Run:
        """Grade a system, or without one the recorded outputs. The run is saved to `out`, or
        else in the store."""
        return run_blocking(self.arun(dataset, system, out=out))

    async def arun(
        self,
        dataset: Data,
        system: SystemLike = None,
        *,
        out: PathLike | None = None,
        session: Session | None = None,
    ) -> Run:
        """`run` for async code. Runs that are given one `session` share its budget."""
        if session is None:
            async with self.session() as session:
                return await self.arun(dataset, system, out=out, session=session)
        if out is not None:
            check_replaceable(out)
        session.store.open()
        stages = await self.stages(dataset, system, session, range(self.repeats), announce=True)
        return self.record(await stages.whole(), session, out)

    def record(self, run: Run, session: Session, out: PathLike | None = None) -> Run:
        """Save a finished run to `out`, or else in the store, and announce it to plugins."""
        run = history.record_run(run, session.store, out, self.registry, name=self.name)
        session.log("run_finished", run=run.header.id, **attrs.asdict(run.header.cost))
        self._notify(session, "run_finished", run=run)
        return run

    def dry_run(self, dataset: Data, system: SystemLike = None) -> Bill:
        """What a run would cost, less what is cached. Calls no model and no system."""

        async def estimate() -> Bill:
            async with self.session(dry_run=True) as session:
                await self.evaluate(dataset, system, session, range(self.repeats))
                return Bill.of(session)

        return run_blocking(estimate())

    async def uncached_calls(
        self, dataset: Data, system: SystemLike, session: Session
    ) -> list[Call]:
        """The model calls that a run would make next, for a caller that makes them in advance.

        A system that cannot take part in a dry run is run now, in `session`, and its outputs are
        cached. Calls that depend on another call's reply are left out.
        """
        repeats = range(self.repeats)
        if system is not None and not traits_of(system).runs_in_dry_run:
            if Job.fingerprint_of(system) is None:
                raise InputError(
                    "the system's outputs are not cached, so a later run would not ask what the "
                    "batch has answered. Give the system a `version` or `watch`, or submit the "
                    "outputs of a stored run with --regrade."
                )
            ungraded = attrs.evolve(
                self, metrics={"none": lambda *_: True}, lower_is_better=(), scales={}
            )
            await ungraded.evaluate(dataset, system, session, repeats)
        async with self.session(dry_run=True) as dry_run:
            await self.evaluate(dataset, system, dry_run, repeats)
            return distinct(call for call in dry_run.pending if not call.request.stand_in)

    async def evaluate(
        self, dataset: Data, system: SystemLike, session: Session, repeats: Iterable[int]
    ) -> Run:
        """Grade the tries with the given repeat indexes, and save nothing."""
        stages = await self.stages(dataset, system, session, repeats)
        return await stages.whole()

    async def stages(
        self,
        dataset: Data,
        system: SystemLike,
        session: Session,
        repeats: Iterable[int],
        *,
        announce: bool = False,
    ) -> Stages:
        """`evaluate` for a caller that runs the items a part at a time, and may stop early.

        With `announce`, the run's start and its items are logged and passed to plugins' hooks.
        """
        if not self.metrics:
            raise InputError("there are no metrics. Give at least one grader.")
        data = load_dataset(dataset)
        if system is None and not any(e.output is not None or e.get("messages") for e in data):
            raise InputError(
                f"{data.name}: no item has an `output` or `messages` to grade. Add that column, "
                "map your own to it, or give a system."
            )
        job, header = await self._prepared(data, system, session, list(repeats))
        if announce:
            session.log("run_started", run=header.id, items=len(data), metrics=list(job.graders))
            self._notify(session, "run_started", header=header)
        return Stages(
            job, header, data, session, partial(self._graded, job, header, session, announce)
        )

    async def _graded(
        self, job: Job, header: Header, session: Session, announce: bool, data: Dataset
    ) -> Run:
        builder = RunBuilder(job.graders)
        watched = announce and (self.log or self.registry.plugins.hook.item_graded.get_hookimpls())
        with progress_bar(len(data), self.progress) as advance:

            def take(batch: Batch) -> None:
                builder.extend(*batch)
                advance(len(batch[0]))
                for line in batch[0] if watched else ():
                    session.log("item_graded", run=header.id, item=line.id, scores=line.scores)
                    self._notify(session, "item_graded", item=line.as_item())

            if self.cluster and not session.dry_run:
                from judgekit_core.engine.cluster import stream_on_cluster

                reused = await stream_on_cluster(self.cluster, job, data, session, take)
            else:
                evaluator = await self._evaluator(job, session)
                await evaluator.stream(data, take)
                reused = evaluator.reused
        return builder.build(attrs.evolve(header, cost=session.cost, reused=reused))

    async def _prepared(
        self, data: Dataset, system: SystemLike, session: Session, repeats: list[int]
    ) -> tuple[Job, Header]:
        """Get the system and the graders ready, and describe the run."""
        if system is not None and not isinstance(system, System):
            system = self.registry.system("python", function=system)
        fingerprint = Job.fingerprint_of(system)
        if system is not None:
            from judgekit_core.engine.systems.project import ProjectSystem

            if isinstance(system, ProjectSystem):
                await system.prepare(session)
        graders = {
            name: await prepared(grader, session, name) for name, grader in self.metrics.items()
        }
        metrics = {name: self._metric(name, grader) for name, grader in graders.items()}
        now = datetime.now(UTC)
        header = Header(
            id=f"{now:%Y%m%d-%H%M%S}-{os.urandom(3).hex()}",
            created=now.isoformat(timespec="seconds"),
            items=len(data),
            dataset=os.path.basename(data.name),  # noqa: PTH119
            dataset_hash=data.hash,
            system=None if system is None else identify(system),
            metrics=metrics,
            repeats=len(repeats),
            seed=self.seed,
            unreviewed=data.unreviewed,
        )
        job = Job(
            system,
            fingerprint,
            graders,
            {name for name, metric in metrics.items() if metric.lower_is_better},
            repeats,
            retry_unscored=self.retry_unscored and not session.dry_run,
            needs_timing=any(m.scale and m.scale.unit in ("s", "ms") for m in metrics.values()),
        )
        return job, session.redact.record(header)  # a setting such as `forbidden` may hold a key

    def _metric(self, name: str, grader: Adapter[object]) -> Metric:
        traits = grader.traits
        metric: Metric = traits.metric() if traits.metric else Metric(identify(grader))
        lower = name in self.lower_is_better or traits.lower_is_better or metric.lower_is_better
        scale = self.scales.get(name) or traits.scale or metric.scale
        return attrs.evolve(metric, lower_is_better=lower, scale=scale)

    async def _evaluator(self, job: Job, session: Session) -> Evaluator:
        """The evaluator, with a journal for the outputs that no cache keeps."""
        if job.system is None or job.fingerprint is not None or session.store.folder is None:
            return Evaluator(job, session)
        if traits_of(job.system).runs_in_dry_run:  # it pays only through the session
            return Evaluator(job, session)
        from judgekit_core.engine.journal import open_journal

        resume = self.resume and not session.fresh
        return Evaluator(job, session, await open_journal(job.system, session, resume))

    def _notify(self, session: Session, hook: str, **arguments: Any) -> None:
        """Call a lifecycle hook. A plugin that raises is logged, and does not fail the run."""
        plugins = self.registry.plugins
        known = dict(plugins.broken)
        plugins.call(hook, **arguments)
        for plugin, problem in plugins.broken.items() - known.items():
            session.log("plugin_failed", plugin=plugin, hook=hook, error=problem)
