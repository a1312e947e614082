"""Takes a card out of use until its judge is calibrated afresh.

A void is written to the card's file, which travels with the repository, and to the store, which
travels with the cache. So deleting the file cannot bring the card back from cached replies.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import attrs
import msgspec

from judgekit_core.codec import digest, encode
from judgekit_core.files import PathLike
from judgekit_core.store import Store
from judgekit_judges.calibration.card import AnyCard, BaseCard, now, require

_RECORD = "void"


@attrs.frozen
class Void:
    reason: str
    date: str


def void_card(card: AnyCard, reason: str, store: Store, path: PathLike | None = None) -> AnyCard:
    """Void a card in the store, and in its file at `path`."""
    store.remember(_RECORD, digest(card.judge), encode(Void(reason, now())))
    voided = attrs.evolve(card, void=reason)
    if path is not None:
        voided.save(path)
    return voided


def require_same_models(
    card: BaseCard, models: Iterable[str], store: Store, path: PathLike | None = None
) -> None:
    """Void the card and raise JudgeNotCalibrated if a model that it did not measure answered."""
    if strangers := ", ".join(sorted(set(models) - set(card.models))):
        measured = ", ".join(card.models) or "a model that gave no name"
        reason = f"it was measured on {measured}, and {strangers} now answers in its place"
        require(void_card(card, reason, store, path))


def recall(store: Store, identity: Mapping[str, Any] | None) -> Void | None:
    """The void that this store holds against a judge."""
    found = store.recall(_RECORD).get(digest(identity))
    return None if found is None else msgspec.json.decode(found, type=Void)


def as_it_stands(card: AnyCard, store: Store) -> AnyCard:
    """The card, void if the store says so. One made elsewhere since then is not affected."""
    void = recall(store, card.judge)
    return attrs.evolve(card, void=void.reason) if void and card.created <= void.date else card


def lift(store: Store, identity: Mapping[str, Any]) -> None:
    store.forget(_RECORD, digest(identity))
