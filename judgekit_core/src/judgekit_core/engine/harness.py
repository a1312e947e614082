"""The harness: metrics and limits, ready to run any dataset and system."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

import attrs
import msgspec

from judgekit_core.api.errors import InputError, JudgeNotCalibrated, unknown
from judgekit_core.api.protocols import System
from judgekit_core.api.records import Example
from judgekit_core.codec import encode
from judgekit_core.dataset import Dataset, load_dataset
from judgekit_core.engine.calls.bill import Bill
from judgekit_core.engine.calls.meter import Budget
from judgekit_core.engine.evaluator import Evaluator, Job
from judgekit_core.engine.progress import progress_bar
from judgekit_core.engine.session import Session
from judgekit_core.engine.threads import run_blocking
from judgekit_core.files import PathLike
from judgekit_core.plugins.adapt import traits_of
from judgekit_core.plugins.identity import identify
from judgekit_core.plugins.registry import Registry
from judgekit_core.results import Header, Item, Metric
from judgekit_core.storage import history
from judgekit_core.storage.run import Run, RunBuilder, encode_item
from judgekit_core.storage.runfile import check_replaceable
from judgekit_core.storage.store import DEFAULT_FOLDER, Store
from judgekit_core.tables.reader import Source

Data = Source | Iterable[Example]
SystemLike = System | Callable[..., Any] | None


def _within(low: float, high: float) -> Callable[[Any, Any, float], None]:
    def check(_: Any, field: Any, value: float) -> None:
        if not low <= value <= high:
            raise InputError(f"{field.name} is {value}. Choose from {low:g} to {high:,g}.")

    return check


@attrs.frozen
class Harness:
    metrics: Mapping[str, Any] = attrs.field()
    """Graders by metric name. A plain function of `(output, example)` will do."""
    lower_is_better: Collection[str] = attrs.field(default=(), kw_only=True)
    repeats: int = attrs.field(default=1, kw_only=True, validator=_within(1, 1000))
    concurrency: int = attrs.field(default=8, kw_only=True, validator=_within(1, 10_000))
    timeout: float = attrs.field(default=120, kw_only=True, validator=_within(0.001, 86_400))
    seed: int = attrs.field(default=0, kw_only=True)
    budget: Budget = attrs.field(factory=Budget, kw_only=True)
    store: PathLike | None = attrs.field(default=DEFAULT_FOLDER, kw_only=True)
    """The folder for the cache and the history. With None, nothing is kept."""
    fresh: bool = attrs.field(default=False, kw_only=True)
    """Reuse no output, verdict or model reply from an earlier run."""
    cluster: str | None = attrs.field(default=None, kw_only=True)
    """The address of a Dask scheduler to do the work on."""
    progress: bool | None = attrs.field(default=None, kw_only=True)
    log: Any = attrs.field(default=None, kw_only=True)
    """A structlog logger. Without one the harness is silent."""
    registry: Registry = attrs.field(factory=Registry.discover, kw_only=True, repr=False)

    @metrics.validator
    def _check_metrics(self, _: Any, metrics: Mapping[str, Any]) -> None:
        for name, grader in metrics.items():
            if hasattr(grader, "grade") or hasattr(grader, "prepare"):
                continue
            if hasattr(grader, "judge"):
                raise JudgeNotCalibrated(
                    f"the metric {name!r} is a judge with no card. Wrap it in "
                    "judgekit_judges.calibrated(judge, card), or in draft(judge) to try it out."
                )
            if not callable(grader):
                raise InputError(
                    f"the metric {name!r} is not a grader. Give a function of (output, example), "
                    "or an object with such a `grade` method, such as registry.grader('exact')."
                )
        for name in self.lower_is_better:
            if name not in metrics:
                raise unknown("metric", name, metrics, "lower_is_better")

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
        if session is None:
            async with self.session() as session:
                return await self.arun(dataset, system, out=out, session=session)
        if out is not None:
            check_replaceable(out)
        session.store.open()
        run = await self.evaluate(dataset, system, session, range(self.repeats), announce=True)
        run = history.record(run, session.store, out)
        session.log("run_finished", run=run.header.id, **attrs.asdict(run.header.cost))
        self._notify(session, "run_finished", run=run)
        return run

    def dry_run(self, dataset: Data, system: SystemLike = None) -> Bill:
        """What a run would cost, less what is cached. Calls no model and no system."""

        async def rehearse() -> Bill:
            async with self.session(dry_run=True) as session:
                await self.evaluate(dataset, system, session, range(self.repeats))
                return Bill.of(session)

        return run_blocking(rehearse())

    async def evaluate(
        self,
        dataset: Data,
        system: SystemLike,
        session: Session,
        repeats: Iterable[int],
        *,
        announce: bool = False,
    ) -> Run:
        """Grade the tries with the given repeat indexes, and save nothing."""
        if not self.metrics:
            raise InputError("there are no metrics. Give at least one grader.")
        data, under_test, repeats = load_dataset(dataset), self._system(system), list(repeats)
        if under_test is None and all(example.output is None for example in data):
            raise InputError(
                f"{data.name}: no item has an `output` to grade. Add that column, map your own "
                "to it, or give a system."
            )
        fingerprint = Job.fingerprint_of(under_test)
        graders = {
            name: await session.invoke(grader.prepare) if hasattr(grader, "prepare") else grader
            for name, grader in self.metrics.items()
        }
        header = self._header(data, under_test, graders, len(repeats))
        encoded = encode(header)  # a setting such as `forbidden` may hold a key
        if (masked := session.redact.json(encoded)) != encoded:
            header = msgspec.json.decode(masked, type=Header)
        builder = RunBuilder(graders)
        watched = announce and (self.log or self.registry.plugins.hook.item_graded.get_hookimpls())
        if announce:
            session.log("run_started", run=header.id, items=len(data), metrics=list(graders))
            self._notify(session, "run_started", header=header)

        with progress_bar(len(data), self.progress) as advance:

            def take(item: Item) -> None:
                builder.add(item, session.redact.json(encode_item(item)))
                advance()
                if watched:
                    session.log("item_graded", run=header.id, item=item.id, scores=item.scores)
                    self._notify(session, "item_graded", item=item)

            lower = {name for name, metric in header.metrics.items() if metric.lower_is_better}
            job = Job(under_test, fingerprint, graders, lower, repeats)
            evaluator = Evaluator(job, session)
            if self.cluster and not session.dry_run:
                from judgekit_core.engine.cluster import stream_on_cluster

                await stream_on_cluster(self.cluster, job, data, session, take)
            else:
                await session.stream(evaluator.evaluate, data, take)
        return builder.build(attrs.evolve(header, cost=session.cost, reused=evaluator.reused))

    def _system(self, system: SystemLike) -> System | None:
        if system is None or isinstance(system, System):
            return system
        return self.registry.system("python", function=system)

    def _header(
        self, data: Dataset, system: System | None, graders: Mapping[str, Any], repeats: int
    ) -> Header:
        now = datetime.now(UTC)
        return Header(
            id=f"{now:%Y%m%d-%H%M%S}-{os.urandom(3).hex()}",
            created=now.isoformat(timespec="seconds"),
            items=len(data),
            dataset=os.path.basename(data.name),  # noqa: PTH119
            dataset_hash=data.hash,
            system=None if system is None else identify(system),
            metrics={
                name: attrs.evolve(
                    grader.metric()
                    if callable(getattr(grader, "metric", None))
                    else Metric(identify(grader)),
                    lower_is_better=name in self.lower_is_better
                    or traits_of(grader).lower_is_better,
                    scale=traits_of(grader).scale,
                )
                for name, grader in graders.items()
            },
            repeats=repeats,
            seed=self.seed,
        )

    def _notify(self, session: Session, hook: str, **arguments: Any) -> None:
        """Call a lifecycle hook plugin by plugin, so that one that breaks costs no run."""
        plugins = self.registry.plugins
        known = dict(plugins.broken)
        plugins.call(hook, **arguments)
        for plugin, problem in plugins.broken.items() - known.items():
            session.log("plugin_failed", plugin=plugin, hook=hook, error=problem)
