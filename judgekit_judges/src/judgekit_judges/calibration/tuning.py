"""Compares a card on the tuning set with that of the previous version of the rubric."""

import difflib

import attrs
import msgspec

from judgekit_core import Estimate, Store
from judgekit_core.toolkit import digest, encode
from judgekit_judges.calibration.card import Card
from judgekit_judges.calibration.record import Changes
from judgekit_judges.rubric import Rubric

_RECORD = "tuning"


@attrs.frozen
class _Version:
    """What the store keeps of one version of a rubric on the tuning set."""

    hash: str
    version: str
    lines: list[str]
    kappa: Estimate
    right: dict[str, bool]
    """Whether the judge agreed with people, by item."""


def with_changes(card: Card, rubric: Rubric, metric: str, store: Store) -> Card:
    """Record this version of the rubric, and return the card with what changed since the last."""
    wrong = {mistake.id for mistake in card.mistakes}
    right = {id_: id_ not in wrong for id_ in card.verdicts}
    header = [
        f"{name}: {list(x)}"
        for name, x in (("fields", rubric.fields), ("scale", rubric.scale))
        if x
    ]
    new = _Version(
        rubric.hash, rubric.version, header + rubric.text.splitlines(), card.overall.kappa, right
    )
    key = digest(metric or rubric.name)
    stored = msgspec.json.decode(store.recall(_RECORD).get(key, b"[]"), type=list[_Version])
    earlier = [version for version in stored if version.hash != new.hash][-1:]
    store.remember(_RECORD, key, encode([*earlier, new]))
    if not earlier:
        return card
    [old] = earlier
    changes = Changes(
        f"version {old.version} ({old.hash[:8]})",
        tuple(line for line in difflib.ndiff(old.lines, new.lines) if line[0] in "+-"),
        old.kappa,
        fixed=tuple(id_ for id_ in right if right[id_] and old.right.get(id_) is False),
        broken=tuple(id_ for id_ in right if not right[id_] and old.right.get(id_)),
    )
    return attrs.evolve(card, changes=changes)
