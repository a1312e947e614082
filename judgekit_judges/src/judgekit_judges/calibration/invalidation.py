"""Takes a card out of use until its judge is calibrated afresh.

A void is written to the card's file, which travels with the repository, and to the store, which
travels with the cache. So deleting the file cannot bring the card back from cached replies.

A void also starts a new generation of the judge's cache entries, so that nothing that the model
said before it changed is used again, for labelled items or any others.
"""

import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, TypeVar

import attrs
import msgspec

from judgekit_core import Session, Store, identify
from judgekit_core.toolkit import PathLike, digest, encode
from judgekit_judges.calibration.card import AnyCard, BaseCard, now, require
from judgekit_judges.probes.findings import forget_findings

T = TypeVar("T")

_RECORD = "void"
_GENERATION = "generation"
_PENDING = "pending generation"


@attrs.frozen
class Void:
    reason: str
    date: str
    generation: int
    """It holds against the cards of earlier ones."""


def generation_of(store: Store, judge: object, card: BaseCard | None = None) -> int:
    """The judge's latest generation that the store or its card knows of."""
    return max(_stored_generation(store, identify(judge)), card.generation if card else 0)


def next_generation(after: int) -> int:
    """By the clock, so that two machines that share a card do not give one number two meanings."""
    return max(after + 1, time.time_ns() // 1000)


def keep_generation(store: Store, identity: Mapping[str, Any] | None, generation: int) -> None:
    if generation > _stored_generation(store, identity):
        store.remember(_GENERATION, digest(identity), encode(generation))


def pending_generation(store: Store, judge: object) -> int:
    """The generation of a fresh calibration that has yet to make its card, or 0."""
    return int(store.recall(_PENDING).get(digest(identify(judge)), 0))


def begin_afresh(store: Store, judge: object, card: BaseCard | None) -> None:
    """From now until its next card, calibrating the judge leaves today's cache behind."""
    current, pending = generation_of(store, judge, card), pending_generation(store, judge)
    if not pending or pending < current:
        store.remember(_PENDING, digest(identify(judge)), encode(next_generation(current)))


def end_afresh(store: Store, judge: object) -> None:
    store.forget(_PENDING, digest(identify(judge)))


def _stored_generation(store: Store, identity: Mapping[str, Any] | None) -> int:
    return int(store.recall(_GENERATION).get(digest(identity), 0))


def void_card(card: AnyCard, reason: str, store: Store, path: PathLike | None = None) -> AnyCard:
    """Void a card in the store, and in its file at `path`."""
    generation = next_generation(max(card.generation, _stored_generation(store, card.judge)))
    keep_generation(store, card.judge, generation)
    store.remember(_RECORD, digest(card.judge), encode(Void(reason, now(), generation)))
    forget_findings(store, card.judge)
    voided = attrs.evolve(card, void=reason, generation=generation)
    if path is not None:
        voided.save(path)
    return voided


async def from_same_models(
    card: BaseCard,
    path: PathLike | None,
    ask: Callable[[Session], Awaitable[T]],
    models_of: Callable[[T], Iterable[str]],
    session: Session,
) -> T:
    """An answer from the card's models. If another has taken their place, the card is void."""
    if set(models_of(answer := await ask(session))).issubset(card.models):
        return answer
    # The cache may remember the model before this card's, when the card was made elsewhere.
    answer = await ask(session.view(generation=digest(session.generation, card.models)))
    if strangers := ", ".join(sorted(set(models_of(answer)) - set(card.models))):
        measured = ", ".join(card.models) or "a model that gave no name"
        reason = f"it was measured on {measured}, and {strangers} now answers in its place"
        require(void_card(card, reason, session.store, path))
    return answer


def recall(store: Store, identity: Mapping[str, Any] | None) -> Void | None:
    """The void that this store holds against a judge."""
    found = store.recall(_RECORD).get(digest(identity))
    return None if found is None else msgspec.json.decode(found, type=Void)


def as_it_stands(card: AnyCard, store: Store) -> AnyCard:
    """The card, void if the store says so. One made elsewhere since then is not affected."""
    void = recall(store, card.judge)
    if void and card.created <= void.date and card.generation < void.generation:
        return attrs.evolve(card, void=void.reason)
    return card


def settle(store: Store, card: BaseCard, old: BaseCard | None) -> None:
    """A usable card ends a void. A refusal on newer replies holds against the cards before it,
    which a checkout may bring back."""
    key = digest(card.judge)
    if card.usable:
        store.forget(_RECORD, key)
    elif card.generation > (old.generation if old else 0) and not recall(store, card.judge):
        reason = "the judge was refused when it was last asked afresh"
        store.remember(_RECORD, key, encode(Void(reason, now(), card.generation)))
