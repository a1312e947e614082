"""Finds the calls that a run would make, and sends them as batches."""

import os
import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import accumulate
from math import inf

from judgekit_core import (
    CannotFinish,
    Cost,
    Dataset,
    Harness,
    InputError,
    Session,
    TryAgain,
    Usage,
    load_dataset,
)
from judgekit_core.toolkit import (
    Call,
    Data,
    Pricing,
    SystemLike,
    counted,
    encode,
    run_blocking,
)
from judgekit_judges.providers.api import ApiModel
from judgekit_judges.providers.base import CUT_OFF, LOW_LIMIT, NO_ANSWER
from judgekit_judges.providers.batches import record
from judgekit_judges.providers.batches.record import Batch, Batches
from judgekit_judges.providers.failures import ApiError, shown_cause

ENVELOPE = 100
"""Bytes of a batch that belong to no request."""
QUEUE_SHARE = 0.75
"""The share of a limit on queued tokens that is used, since token counts are estimates."""
_QUEUE_LIMIT = re.compile(r"Limit: (\d[\d,]*) enqueued tokens")
_AGAIN = "Submit again once that is fixed."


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
        needed = await harness.uncached_calls(dataset, system, session)
        calls = [call for call in needed if call.key not in waiting]
        # The calls of a group are sent with the same parameters.
        groups: dict[tuple[ApiModel, bool], list[Call]] = {}
        for call in calls:
            if isinstance(call.model, ApiModel):
                groups.setdefault((call.model, bool(call.request.schema)), []).append(call)
        others = len(calls) - sum(map(len, groups.values()))
        batches: list[Batch] = []
        notes = _note(len(needed) - len(calls), "Calls already in a batch")
        notes += _note(others, "Calls left for the run, as their models have no batch API")
        notes += record.unconfirmed_notes(earlier)
        finished = not record.unconfirmed_notes(earlier)
        try:
            for (model, _), group in groups.items():
                left = len(group)
                # Under a limit, batches go one at a time.
                if _token_limit(model, earlier) == inf or not _is_queued(model, earlier + batches):
                    notes.append(await _trial_call(model, group, session))
                    left = await _send(model, group, session, earlier, batches)
                if left:
                    notes.append(
                        f"{counted(left, 'call')} to {model.name} would exceed its limit on queued "
                        "tokens. Submit again after collecting."
                    )
                    finished = False
        except CannotFinish as error:
            if not batches:
                raise
            notes, finished = [*notes, f"Not every call was submitted: {error}"], False
        if not batches:
            return Batches([], "Nothing to submit.", notes, finished)
        total = counted(sum(batch.cost.calls for batch in batches), "call")
        summary = f"Submitted {total}. Fetch the replies with `judgekit batch collect`."
        return Batches(batches, summary, notes, finished)


def _note(count: int, what: str) -> list[str]:
    return [f"{what}: {count:,}."] if count else []


async def _trial_call(model: ApiModel, calls: list[Call], session: Session) -> str:
    """Make the shortest call now, so that bad settings show at once and not in a day.

    It is removed from `calls` if it is answered. Returns a note for the report."""
    if model.address.secrets:
        raise InputError(
            f"a batch's record cannot keep the credentials in the `base_url` of {model.name}. "
            "Put the key in a variable, and name that in `api_key_env`."
        )
    pricing = Pricing.of(model)
    trial = min(calls, key=lambda call: pricing.likely_usage(call.request).input)
    completion = await session.caller.call(trial, session)
    note = f"One call to {model.name} was made at once, to try its settings"
    if not completion.problem:
        record.put_in_cache(session, trial.key, completion)
        calls.remove(trial)
        return f"{note}."
    problem = session.redact(completion.problem)
    if completion.text or completion.model or completion.usage not in (None, Usage()):
        return f"{note}, and {problem}."  # the provider accepted the request
    raise CannotFinish(f"no batch was sent to {model.name}: on a trial, {problem}. {_AGAIN}")


def _token_limit(model: ApiModel, batches: Sequence[Batch]) -> float:
    """The estimated tokens that may be queued for the model.

    No API reports the limit. Without `batch_tokens`, it is read from the error of the latest batch
    that exceeded it, and is infinite until one has."""
    if model.batch_tokens:
        return QUEUE_SHARE * model.batch_tokens
    for batch in reversed(batches):
        if batch.is_for(model) and (found := _QUEUE_LIMIT.search(" ".join(batch.failures))):
            limit = QUEUE_SHARE * int(found[1].replace(",", ""))
            # A batch that should have fitted shows that the estimates are too low.
            return limit if batch.tokens > limit else batch.tokens / 2
    return inf


def _is_queued(model: ApiModel, batches: Sequence[Batch]) -> bool:
    return any(batch.waiting and batch.is_for(model) for batch in batches)


async def _send(
    model: ApiModel, calls: list[Call], session: Session, earlier: list[Batch], sent: list[Batch]
) -> int:
    """Submit the calls that fit in the queue, and return the number that do not.

    Each batch is added to `sent` at once, so that a later error does not hide it."""
    without = set((await model.connect(session)).dropped)
    if any(b.is_for(model) and b.failures.keys() & {CUT_OFF, NO_ANSWER} for b in earlier):
        without.add(LOW_LIMIT)
    pricing = Pricing.of(model)
    usages = {call.key: pricing.likely_usage(call.request) for call in calls}
    totals = list(accumulate(usages[call.key].input for call in calls))
    fitting = calls[: bisect(totals, _token_limit(model, earlier))]
    affordable, spent = await _within_budget(fitting, session)
    lines = (
        (call, encode(model.batch_line(call.key, model.body(call.request, without)[0])))
        for call in affordable
    )
    for part in _parts(lines, *model.batch_limits):
        costs = (record.batch_cost(model, usages[call.key]) for call, _ in part)
        cost = sum(costs, Cost(calls=len(part)))
        batch = Batch(
            waiting={call.key: record.cache_state(session.store, call.key) for call, _ in part},
            sent=model.body(calls[0].request, without)[1],
            provider=model.provider,
            settings=record.settings_of(model),
            cost=cost,
            tokens=cost.input_tokens,
            submitted=datetime.now(UTC).isoformat(timespec="seconds"),
            id=record.UNCONFIRMED + os.urandom(3).hex(),
        )
        batch = await _start(batch, model, [line for _, line in part], session)
        session.log("batch_submitted", id=batch.id, model=model.name, calls=len(part))
        sent.append(batch)
    if spent:
        raise spent
    return len(calls) - len(fitting)


async def _within_budget(
    calls: Sequence[Call], session: Session
) -> tuple[Sequence[Call], CannotFinish | None]:
    """Nothing comes back before the command ends, so each call is charged at its maximum cost."""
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
    lines: Iterable[tuple[Call, bytes]], max_calls: int, max_bytes: int
) -> Iterator[list[tuple[Call, bytes]]]:
    part: list[tuple[Call, bytes]] = []
    size = ENVELOPE
    for call, line in lines:
        if part and (len(part) == max_calls or size + len(line) + 1 > max_bytes):
            yield part
            part, size = [], ENVELOPE
        part.append((call, line))
        size += len(line) + 1
    if part:
        yield part


async def _start(batch: Batch, model: ApiModel, lines: Sequence[bytes], session: Session) -> Batch:
    """Record the batch, then send it once. A retry could start a second batch, billed as well."""
    batch.save(session.store, session.redact)
    try:
        id = await model.start_batch(lines, await model.connect(session))
        return batch.renamed(id, session.store, session.redact)
    except (ApiError, TryAgain) as error:
        remedy = batch.recovery
        if error.free:
            session.store.forget(record.KIND, batch.key)
            no_api = isinstance(error, ApiError) and error.status in (404, 405)
            remedy = "It seems to have no batch API: use `judgekit run`." if no_api else _AGAIN
        cause = shown_cause(str(error), session)
        raise CannotFinish(
            f"{model.address.public} did not confirm the batch ({cause}). {remedy}"
        ) from None
