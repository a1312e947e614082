"""Hands a run's items to a Dask cluster, which schedules them and redoes a lost worker's share.

The store stays on this machine. Each chunk leaves with the cache entries that it will look for,
and comes back with the ones that it made.
"""

import pickle
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import attrs

from judgekit_core.api.calls import Cost
from judgekit_core.api.errors import CannotFinish, InputError, JudgekitError
from judgekit_core.api.records import Example
from judgekit_core.engine.calls.meter import Budget
from judgekit_core.engine.evaluator import Batch, Evaluator, Job, batched
from judgekit_core.engine.session import Session
from judgekit_core.engine.threads import run_blocking
from judgekit_core.plugins.loading import unload_project
from judgekit_core.secrets import describe
from judgekit_core.storage.run import Line
from judgekit_core.storage.store import Store

CONNECT_SECONDS = 10
ITEMS_PER_SLOT = 4
"""A chunk has this many items for each slot of `concurrency`."""


class ChunkCache(Store):
    """The cache entries of one chunk."""

    def __init__(self, source: Store | None) -> None:
        super().__init__(None)
        self.source = source
        self.found: dict[str, bytes] = {}
        self.made: list[tuple[str, str, bytes]] = []

    def get(self, key: str) -> bytes | None:
        if self.source and (value := self.source.get(key)):
            self.found[key] = value
        return self.found.get(key)

    def put(self, key: str, kind: str, value: bytes) -> None:
        self.found[key] = value
        self.made.append((key, kind, value))


@attrs.frozen
class Outcome:
    """What a worker returns for one chunk."""

    batches: Sequence[Batch]
    made: Sequence[tuple[str, str, bytes]]
    cost: Cost
    error: JudgekitError | None
    reused: int = 0


async def stream_on_cluster(
    address: str,
    job: Job,
    examples: Iterable[Example],
    session: Session,
    take: Callable[[Batch], None],
) -> int:
    """Grade the examples on a cluster, in order. Returns how many outputs were reused."""
    if session.caller.meter.budget != Budget():
        raise InputError(
            "a budget cannot be enforced on a cluster, where a lost worker's calls are repeated. "
            "Remove the budget or the cluster; --dry-run estimates the cost."
        )
    try:
        import cloudpickle  # type: ignore[import-untyped]
        import distributed
    except ImportError:
        raise InputError("a cluster needs Dask. Install judgekit-core's `dask` extra.") from None
    dask: Any = distributed
    limits = {"concurrency": session.concurrency, "timeout": session.timeout, "seed": session.seed}
    try:
        client = await dask.Client(
            address, asynchronous=True, timeout=CONNECT_SECONDS, set_as_default=False
        )
    except (OSError, ValueError) as error:
        raise CannotFinish(
            f"no Dask scheduler answers at {address} ({error}). Start one."
        ) from None
    reused = 0
    async with client:
        unload_project()  # so that its graders are sent as code, not as names for workers to import
        sent = client.submit(pickle.loads, cloudpickle.dumps(job), pure=False)

        async def work(chunk: list[Example]) -> Sequence[Batch]:
            nonlocal reused
            found = {} if session.fresh else await _entries_for(job, chunk, session.store, limits)
            # As bytes, so that Dask does not search the items for tasks of its own.
            payload = cloudpickle.dumps((chunk, found, limits))
            try:
                outcome: Outcome = await client.submit(_evaluate_chunk, sent, payload, pure=False)
            except Exception as error:
                raise CannotFinish(
                    f"the cluster could not do the work ({describe(error)}). Each worker needs "
                    "the same packages as this machine, and the project at the same path."
                ) from None
            for entry in outcome.made:
                session.store.put(*entry)
            session.caller.meter.absorb(outcome.cost)
            if outcome.error:
                raise outcome.error
            reused += outcome.reused
            return outcome.batches

        def take_all(batches: Sequence[Batch]) -> None:
            for lines, encoded in batches:  # this machine may have secrets that the worker lacks
                masked = [Line.of(session.redact.record(line.as_item())) for line in lines]
                take((masked, list(map(session.redact.json, encoded))))

        chunks = batched(examples, ITEMS_PER_SLOT * session.concurrency)
        threads = sum((await client.nthreads()).values())
        await session.stream(work, chunks, take_all, width=2 * max(threads, 4))
    return reused


async def _entries_for(
    job: Job, chunk: list[Example], store: Store, limits: Mapping[str, Any]
) -> dict[str, bytes]:
    """Make a dry run of the chunk, to see which cache entries it reads."""
    cached = {n: g for n, g in job.graders.items() if g.takes_session}
    cache = ChunkCache(store)
    async with Session(cache, dry_run=True, **limits) as session:
        await Evaluator(attrs.evolve(job, graders=cached), session).stream(chunk, lambda _: None)
    return cache.found


def _evaluate_chunk(job: Job, payload: bytes) -> Outcome:
    cache = ChunkCache(None)
    chunk, cache.found, limits = pickle.loads(payload)

    async def evaluate() -> Outcome:
        async with Session(cache, **limits) as session:
            try:
                if job.fingerprint != Job.fingerprint_of(job.system):
                    raise InputError(
                        "a worker has other versions of the system's files. Copy them."
                    )
                evaluator = Evaluator(job, session)
                batches: list[Batch] = []
                await evaluator.stream(chunk, batches.append)
            except JudgekitError as error:
                return Outcome([], cache.made, session.cost, error)
            return Outcome(batches, cache.made, session.cost, None, evaluator.reused)

    return run_blocking(evaluate())
