"""Voids a card until its judge is calibrated again without the cache.

A void is written to the card's file, which travels with the repository, and to the store, which
travels with the cache. So deleting the file cannot bring the card back from cached replies.

A void also starts a new generation of the judge's cache entries, so that nothing that the model
said before it changed is used again, for labelled items or any others.

A `key` here is the hash of a judge's identity.
"""

import time

import attrs
import msgspec

from judgekit_core import Store, Verdict
from judgekit_core.toolkit import PathLike, encode
from judgekit_judges.calibration.card import Card
from judgekit_judges.calibration.findings import forget_findings
from judgekit_judges.calibration.record import now

_RECORD = "void"
_GENERATION = "generation"
_PENDING = "pending generation"


@attrs.frozen
class Void:
    """The store's record that a judge's card is no longer valid."""

    reason: str
    date: str
    generation: int
    """Cards of an earlier generation than this are void."""


def models_of(verdict: Verdict) -> set[str]:
    """The models behind a verdict, or none when it is unusable."""
    return set() if verdict.value is None else set(verdict.models)


def temperatures_of(verdict: Verdict) -> set[float | None]:
    """The temperature behind a usable verdict, when the judge reports what it sent."""
    return (
        {verdict.sent.get("temperature")} if verdict.sent and verdict.value is not None else set()
    )


def change_from(card: Card, verdict: Verdict) -> str:
    """How the model behind a verdict differs from the card's. Empty when it does not."""
    if others := ", ".join(sorted(models_of(verdict).difference(card.models))):
        measured = ", ".join(card.models) or "a model that gave no name"
        return f"it was measured on {measured}, and {others} now answers in its place"
    if card.temperatures and not temperatures_of(verdict).issubset(card.temperatures):
        return "the provider now accepts or refuses another `temperature` than when it was measured"
    return ""


def generation_of(store: Store, key: str, card: Card | None = None) -> int:
    """The judge's latest generation that the store or its card knows of."""
    stored = int(store.recall(_GENERATION).get(key, 0))
    return max(stored, card.generation if card else 0)


def next_generation(after: int) -> int:
    """A later generation. It is a time, so that two machines never pick the same one."""
    return max(after + 1, time.time_ns() // 1000)


def keep_generation(store: Store, key: str, generation: int) -> None:
    """Record `generation` as the judge's latest, unless the store knows of a later one."""
    if generation > generation_of(store, key):
        store.remember(_GENERATION, key, encode(generation))


def pending_generation(store: Store, key: str) -> int:
    """The generation of a fresh calibration that has yet to make its card, or 0."""
    return int(store.recall(_PENDING).get(key, 0))


def begin_fresh(store: Store, key: str, card: Card | None) -> None:
    """Make calibration of the judge ignore the present cache, until it has made a card."""
    current, pending = generation_of(store, key, card), pending_generation(store, key)
    if not pending or pending < current:
        store.remember(_PENDING, key, encode(next_generation(current)))


def end_fresh(store: Store, key: str) -> None:
    """Record that the judge's fresh calibration is complete."""
    store.forget(_PENDING, key)


def void_card(card: Card, reason: str, store: Store, path: PathLike | None = None) -> Card:
    """Void a card in the store, and in its file at `path`. Returns the void card."""
    generation = next_generation(generation_of(store, card.key, card))
    keep_generation(store, card.key, generation)
    store.remember(_RECORD, card.key, encode(Void(reason, now(), generation)))
    forget_findings(store, card.key)
    voided = attrs.evolve(card, void=reason, generation=generation)
    if path is not None:
        voided.save(path)
    return voided


def recall(store: Store, key: str) -> Void | None:
    """The void that this store has on record for a judge."""
    found = store.recall(_RECORD).get(key)
    return None if found is None else msgspec.json.decode(found, type=Void)


def current(card: Card, store: Store) -> Card:
    """The card, void if the store says so. One made elsewhere since then is not affected."""
    void = recall(store, card.key)
    if void and card.created <= void.date and card.generation < void.generation:
        return attrs.evolve(card, void=void.reason)
    return card


def settle(store: Store, card: Card, old: Card | None) -> None:
    """Update the store after a calibration.

    A usable card ends a void. A refusal on newer replies voids the cards before it, which a
    checkout may bring back.
    """
    key = card.key
    if card.usable:
        store.forget(_RECORD, key)
    elif card.generation > (old.generation if old else 0) and not recall(store, card.key):
        reason = "the judge was refused when it was last asked without the cache"
        store.remember(_RECORD, key, encode(Void(reason, now(), card.generation)))
