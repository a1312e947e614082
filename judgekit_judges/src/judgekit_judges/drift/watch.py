"""Which card is watched, and since when.

The record lies beside the card. It is what keeps the weeks of an old incident, or of an earlier
judge, from counting against a new card.
"""

import re
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import attrs
import msgspec

from judgekit_core import Config, InputError, JudgeNotCalibrated, Store
from judgekit_core.toolkit import check_format, digest, encode, read_text, writing
from judgekit_judges.calibration.card import Card, require
from judgekit_judges.calibration.configured import JudgedMetric, configured

WATCH_FORMAT = 1
Zoned = Annotated[datetime, msgspec.Meta(tz=True)]


@attrs.frozen(kw_only=True)
class Watch:
    format: Literal["judgekit.drift"] = "judgekit.drift"
    format_version: int = WATCH_FORMAT
    judge: str
    """A hash of the judge, and of the models that answered for its card."""
    after: Zoned | None = None
    """Only later verdicts count."""
    voided_through: Zoned | None = None
    """While the card is void: the time of the latest evidence against it."""

    def following(self, card: Card) -> "Watch":
        """The same watch, or one that starts afresh for a new judge or after a recalibration."""
        judge = _hash(card)
        if judge == self.judge and (card.void or not self.voided_through):
            return self
        ends = datetime.fromisoformat(card.created), self.after, self.voided_through
        return Watch(judge=judge, after=max(filter(None, ends)))

    def voided(self, through: datetime | None) -> "Watch":
        ends = filter(None, (self.voided_through, through))
        return attrs.evolve(self, voided_through=max(ends, default=None))

    def save(self, path: Path) -> None:
        with writing(path) as file:
            file.write(msgspec.json.format(encode(self)) + b"\n")


def watch_path(metric: JudgedMetric) -> Path:
    name = re.sub(r"\W+", "_", metric.name)[:60]
    return metric.card_path.with_name(f"{name}.drift.json")


def load_watch(path: Path, card: Card) -> Watch:
    """The watch as it goes on with this card. A first one counts every verdict."""
    if not path.exists():
        return Watch(judge=_hash(card))
    try:
        fields = msgspec.json.decode(read_text(path), type=dict)
        check_format(path, "drift record", fields.get("format_version"), WATCH_FORMAT)
        return msgspec.convert(fields, Watch).following(card)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            f"{path}: the drift record is damaged ({error}). Restore it, or delete it and give "
            "--since the date of the last calibration."
        ) from None


def _hash(card: Card) -> str:
    return digest(card.judge, card.models)[:16]


def watched_metric(config: Config, name: str | None) -> JudgedMetric:
    metric = configured(config, name)
    if (kind := metric.judge.traits.kind) != "pass_fail":
        raise InputError(f"drift tracks judges that pass or fail, and {metric.name} is {kind}.")
    return metric


def watched_card(metric: JudgedMetric, store: Store) -> Card:
    """The metric's card. A void one will do, so that its incident can be looked into."""
    card: Card | None = metric.stored_card(store)
    if card is None:
        raise JudgeNotCalibrated(
            f"The judge of {metric.name!r} has no card to be held to. Run `judgekit calibrate`."
        )
    return card if card.void else require(card)
