"""Finds the calls that a run would make, and sends them as batches."""

import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import attrs

from judgekit_core import (
    CannotFinish,
    Cost,
    Dataset,
    Example,
    Grade,
    Harness,
    InputError,
    Session,
    System,
    TryAgain,
    Unscored,
    load_dataset,
)
from judgekit_core.toolkit import (
    Call,
    Data,
    Job,
    Replay,
    SystemLike,
    distinct,
    encode,
    likely_usage,
    run_blocking,
)
from judgekit_judges.providers.api import ApiModel
from judgekit_judges.providers.batches import record
from judgekit_judges.providers.batches.record import Batch, Batches
from judgekit_judges.providers.failures import LONGEST_MESSAGE, Failure
from judgekit_judges.wording import counted

ENVELOPE = 100
"""Bytes of a batch that belong to no request."""
_AGAIN = "Submit again once that is put right."


def submit_batch(harness: Harness, dataset: Data, system: SystemLike = None) -> Batches:
    """Submit the calls that `harness.run` would make and that are neither cached nor waiting."""
    if harness.store is None:
        raise InputError("a batch is collected into the cache. Give the harness a `store`.")
    return run_blocking(_submit(harness, load_dataset(dataset), system))


async def _submit(harness: Harness, dataset: Dataset, system: SystemLike) -> Batches:
    async with harness.session() as session:
        session.store.open()
        earlier = record.stored_batches(session.store)
        waiting = {key for batch in earlier for key in batch.waiting}
        needed = await _needed(harness, dataset, system, session)
        calls = [call for call in needed if call.key not in waiting]
        # The calls of a group are sent with the same parameters.
        groups: dict[tuple[ApiModel, bool], list[Call]] = {}
        for call in calls:
            if isinstance(call.model, ApiModel):
                groups.setdefault((call.model, bool(call.request.schema)), []).append(call)
        others = len(calls) - sum(map(len, groups.values()))
        batches: list[Batch] = []
        notes = _counted(len(needed) - len(calls), "Calls already in a batch")
        notes += _counted(others, "Calls left for the run, as their models have no batch API")
        notes += record.doubts(earlier)
        finished = not record.doubts(earlier)
        try:
            for (model, _), group in groups.items():
                notes.append(await _pilot(model, group, session))
                await _send(model, group, session, batches)
        except CannotFinish as error:
            if not batches:
                raise
            notes, finished = [*notes, f"Not every call was submitted: {error}"], False
        if not batches:
            return Batches([], "Nothing to submit.", notes, finished)
        total = counted(sum(batch.cost.calls for batch in batches), "call")
        summary = f"Submitted {total}. Fetch the replies with `judgekit batch collect`."
        return Batches(batches, summary, notes, finished)


def _counted(count: int, what: str) -> list[str]:
    return [f"{what}: {count:,}."] if count else []


async def _needed(harness: Harness, data: Dataset, system: Any, live: Session) -> list[Call]:
    """The calls of a dry run in which every output is real."""
    repeats = range(harness.repeats)
    if system is not None and not getattr(system, "runs_in_dry_run", False):
        if not isinstance(system, System) or Job.fingerprint_of(system) is None:
            raise InputError(
                "the system's outputs are not cached, so a later run would not ask what the batch "
                "has answered. Give the system a `version` or `watch`, or submit the outputs of a "
                "stored run with --regrade."
            )
        ungraded = attrs.evolve(harness, metrics={"none": _no_grade}, lower_is_better=())
        system = Replay.of(await ungraded.evaluate(data, system, live, repeats))
    async with harness.session(dry_run=True) as rehearsal:
        real: Any = None if system is None else _NoStandIn(system)
        await harness.evaluate(data, real, rehearsal, repeats)
        return distinct(call for call in rehearsal.pending if not call.request.stand_in)


def _no_grade(output: str, example: Example) -> Grade:
    return Grade()


@attrs.frozen
class _NoStandIn:
    """A dry run invents the outputs that are missing. Judging those would be money wasted."""

    wraps: Any
    runs_in_dry_run = True

    async def generate(self, example: Example, session: Session) -> Any:
        try:
            return await session.invoke(self.wraps.generate, example)
        except Unscored as reason:
            raise LookupError(reason) from None


async def _pilot(model: ApiModel, calls: list[Call], session: Session) -> str:
    """Make the first call now, to learn today and not tomorrow which parameters are rejected."""
    if model.address.secrets:
        raise InputError(
            f"a batch's record cannot keep the credentials in the `base_url` of {model.name}. "
            "Put the key in a variable, and name that in `api_key_env`."
        )
    completion = await session.caller.call(calls[0], session)
    note = f"One call to {model.name} was made at once, to try its settings"
    if completion.problem:
        return f"{note}, and {session.redact(completion.problem)}."
    record.put_in_cache(session, calls.pop(0).key, completion)
    return f"{note}."


async def _send(model: ApiModel, calls: list[Call], session: Session, sent: list[Batch]) -> None:
    """Adds to `sent` as it goes, since an error must not hide what is already submitted."""
    rejected = (await model.connect(session)).rejected
    affordable, spent = await _within_budget(calls, session)
    lines = (
        (call, encode(model.batch_line(call.key, model.body(call.request, rejected)[0])))
        for call in affordable
    )
    for part in _parts(lines, *model.batch_limits):
        cost = Cost(calls=len(part))
        for call, _ in part:
            cost += record.batch_cost(model, likely_usage(model, call.request))
        batch = Batch(
            waiting={call.key: record.cache_state(session.store, call.key) for call, _ in part},
            sent=model.body(calls[0].request, rejected)[1],
            provider=model.provider,
            settings=record.settings_of(model),
            cost=cost,
            submitted=datetime.now(UTC).isoformat(timespec="seconds"),
            id=record.UNCONFIRMED + os.urandom(3).hex(),
        )
        batch = await _start(batch, model, [line for _, line in part], session)
        session.log("batch_submitted", id=batch.id, model=model.name, calls=len(part))
        sent.append(batch)
    if spent:
        raise spent


async def _within_budget(
    calls: Sequence[Call], session: Session
) -> tuple[Sequence[Call], CannotFinish | None]:
    """Nothing comes back before the command ends, so each call is charged at its worst."""
    meter = session.caller.meter
    for position, call in enumerate(calls):
        worst = meter.worst_case(call.model, call.request) * record.SHARE_OF_PRICE
        try:
            await meter.reserve(worst)
            meter.settle(worst, None)
            meter.start_call()
        except CannotFinish as spent:
            return calls[:position], spent
    return calls, None


def _parts(
    lines: Iterable[tuple[Call, bytes]], most_calls: int, most_bytes: int
) -> Iterator[list[tuple[Call, bytes]]]:
    part: list[tuple[Call, bytes]] = []
    size = ENVELOPE
    for call, line in lines:
        if part and (len(part) == most_calls or size + len(line) + 1 > most_bytes):
            yield part
            part, size = [], ENVELOPE
        part.append((call, line))
        size += len(line) + 1
    if part:
        yield part


async def _start(batch: Batch, model: ApiModel, lines: Sequence[bytes], session: Session) -> Batch:
    """Recorded first and never retried: a second batch would be billed as well."""
    batch.save(session.store, session.redact)
    try:
        return batch.renamed(await model.start_batch(lines, session), session.store, session.redact)
    except (Failure, TryAgain) as error:
        remedy = batch.doubt
        if error.free:
            session.store.forget(record.KIND, batch.key)
            no_api = isinstance(error, Failure) and error.status in (404, 405)
            remedy = "It seems to have no batch API: use `judgekit run`." if no_api else _AGAIN
        cause = session.redact(str(error))[:LONGEST_MESSAGE]
        raise CannotFinish(
            f"{model.address.public} did not confirm the batch ({cause}). {remedy}"
        ) from None
