"""Keeps the labels that certify a judge apart from those that its rubric was tuned on."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import msgspec

from judgekit_core import Example, Store
from judgekit_core.toolkit import digest, encode

_RECORD = "labels seen"


def is_final(example: Example, share: float) -> bool:
    """By a hash of the id alone, so an item keeps its side as labels are added or reordered.

    A cluster stays together: tuning on one of its items would leak information about the others.
    """
    return int(digest("final", example.cluster or example.id)[:8], 16) < share * 16**8


def parts(identity: Any, use: str) -> Iterator[Mapping[str, Any]]:
    """The settings of every component called `use` within an identity."""
    if isinstance(identity, Mapping):
        if identity.get("use") == use:
            yield identity["settings"]
        identity = list(identity.values())
    if isinstance(identity, list | tuple):
        for part in identity:
            yield from parts(part, use)


def note_use(store: Store, identity: Mapping[str, Any], ids: Collection[str]) -> list[str]:
    """Record that a judge's rubrics were measured on these items. Returns earlier versions."""
    rubrics = {rubric["hash"]: rubric for rubric in parts(identity, "rubric")}
    names = {rubric["name"] for rubric in rubrics.values()}
    earlier = []
    seen = {key: msgspec.json.decode(value) for key, value in store.recall(_RECORD).items()}
    for key, past in seen.items():
        if key not in rubrics and past["name"] in names and not set(past["ids"]).isdisjoint(ids):
            earlier.append(f"{past['name']} version {past['version']} ({key[:8]})")
    for key, rubric in rubrics.items():
        used = sorted({*ids, *seen.get(key, {}).get("ids", ())})
        store.remember(_RECORD, key, encode({**rubric, "ids": used}))
    return earlier
