"""Puts the replies of finished batches into the cache."""

from collections import Counter
from collections.abc import Sequence
from json import JSONDecodeError
from typing import Any

import attrs

from judgekit_core import Completion, Cost, Session, Store, TryAgain, Usage
from judgekit_core.toolkit import DEFAULT_FOLDER, PathLike, counted, describe, run_blocking
from judgekit_judges.providers.api import ApiModel
from judgekit_judges.providers.batches import record
from judgekit_judges.providers.batches.record import Batch, Batches
from judgekit_judges.providers.failures import ApiError, shown_cause

MAX_CAUSES = 5
RESUBMIT = (
    "Fix the cause and run `judgekit batch submit` again. If it is the limit on queued tokens, "
    "the next batches will keep to that limit."
)
NEXT = (
    "`judgekit run` and `check` now find these replies in the cache. Calls that failed, or that "
    "depend on these replies, are made then, or at half price by `judgekit batch submit`."
)


def collect_batches(store: PathLike = DEFAULT_FOLDER) -> Batches:
    """Collect every batch that has ended.

    The result is `finished` unless a batch is still running, or all of a batch's calls failed."""
    return run_blocking(_collect(store))


async def _collect(store: PathLike) -> Batches:
    batches, notes = [], []
    async with Session(Store.existing(store)) as session:
        for batch in record.stored_batches(session.store):
            if not batch.waiting:
                continue
            try:
                replies = await _replies(batch, session)
            except (
                ApiError,
                TryAgain,
                JSONDecodeError,
                UnicodeError,
                KeyError,
                TypeError,
            ) as error:
                cause = str(error) if isinstance(error, ApiError | TryAgain) else describe(error)
                notes.append(
                    f"{batch.id} could not be fetched ({shown_cause(cause, session)}). Try again, "
                    f"or drop it with `judgekit batch forget {batch.id}`."
                )
                replies = None
            batches.append(batch if replies is None else _store_replies(batch, replies, session))
    if not batches:
        return Batches([], "No batch is waiting to be collected.")
    done = [batch for batch in batches if not batch.waiting]
    summary = f"Collected {len(done):,} of {counted(len(batches), 'batch', 'batches')}."
    if any(batch.state == "submitted" for batch in batches):
        summary += " Collect again later: a batch can take 24 hours."
    notes += record.unconfirmed_notes(batches)
    answered = [batch for batch in done if batch.answered]
    notes += [
        f"Every call of {batch.id} failed. {RESUBMIT}" for batch in done if not batch.answered
    ]
    notes += [NEXT] if answered else []
    return Batches(batches, summary, notes, finished=len(answered) == len(batches))


async def _replies(batch: Batch, session: Session) -> Sequence[tuple[str, Any]] | None:
    if batch.state == "unconfirmed":
        return None
    replies = await batch.model.batch_replies(batch.id, await batch.model.connect(session))
    if any(key and key not in batch.waiting for key, _ in replies or ()):
        raise TryAgain(f"it answers other calls; see `judgekit batch confirm {batch.id} ITS_ID`")
    return replies


def _store_replies(batch: Batch, replies: Sequence[tuple[str, Any]], session: Session) -> Batch:
    model, by_key = batch.model, dict(replies)
    # The key "" holds what was wrong with the batch as a whole.
    missing = by_key.get("", {"error": "the batch ended without it"})
    cost = Cost(calls=len(batch.waiting))
    failures: Counter[str] = Counter()
    for key, state in batch.waiting.items():
        completion = _completion(model, by_key.get(key, missing), dict(batch.sent))
        cost += record.batch_cost(model, completion.usage)
        if completion.problem:
            failures[shown_cause(completion.problem, session)] += 1
        elif record.cache_state(session.store, key) == state:  # keep a later run's reply
            record.put_in_cache(session, key, completion)
    causes = dict(failures.most_common(MAX_CAUSES))
    if rest := failures.total() - sum(causes.values()):
        causes["other causes"] = rest
    answered = len(batch.waiting) - failures.total()
    collected = attrs.evolve(batch, cost=cost, waiting={}, answered=answered, failures=causes)
    collected.save(session.store, session.redact)
    return collected


def _completion(model: ApiModel, reply: Any, sent: dict[str, Any]) -> Completion:
    try:
        return model.completion(reply, sent)
    except ApiError as failure:  # providers do not bill these
        return Completion(usage=Usage(), problem=failure.error.message or "no cause was given")
    except TryAgain as malformed:
        return Completion(problem=str(malformed))
