"""Which card is monitored, and since when.

The record is a file beside the card. It keeps the weeks of an old incident, or of an earlier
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
from judgekit_judges.calibration.card import Card, load_card, require
from judgekit_judges.calibration.configured import JudgedMetric, configured

WATCH_FORMAT = 1
Zoned = Annotated[datetime, msgspec.Meta(tz=True)]


@attrs.frozen(kw_only=True)
class Watch:
    """The contents of METRIC.drift.json."""

    format: Literal["judgekit.drift"] = "judgekit.drift"
    format_version: int = WATCH_FORMAT
    judge: str
    """A hash of the judge, and of the models that answered for its card."""
    after: Zoned | None = None
    """Only later verdicts count."""
    voided_through: Zoned | None = None
    """While the card is void: the time of the latest evidence against it."""

    def following(self, card: Card) -> "Watch":
        """This record, or a restarted one for a new judge or after a recalibration."""
        judge = _hash(card)
        if judge == self.judge and (card.void or not self.voided_through):
            return self
        ends = datetime.fromisoformat(card.created), self.after, self.voided_through
        return Watch(judge=judge, after=max(filter(None, ends)))

    def voided(self, through: datetime | None) -> "Watch":
        """The record with evidence against the card up to the time `through`."""
        ends = filter(None, (self.voided_through, through))
        return attrs.evolve(self, voided_through=max(ends, default=None))

    def save(self, path: Path) -> None:
        """Write the record as JSON."""
        with writing(path) as file:
            file.write(msgspec.json.format(encode(self)) + b"\n")


def watch_path(metric: JudgedMetric) -> Path:
    """Where the metric's record is kept."""
    return metric.card_path.with_name(f"{_file_name(metric)}.drift.json")


def load_watch(metric: JudgedMetric, card: Card) -> Watch:
    """The record for this card.

    Without a file, a card that replaced another counts from its own date. For a first card every
    verdict counts, because its date may only be that of the CI job that made it again.
    """
    if not (path := watch_path(metric)).exists():
        made = datetime.fromisoformat(card.created)
        return Watch(judge=_hash(card), after=made if _replaced_another(metric, card) else None)
    try:
        fields = msgspec.json.decode(read_text(path), type=dict)
        check_format(path, "drift record", fields.get("format_version"), WATCH_FORMAT)
        return msgspec.convert(fields, Watch).following(card)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            f"{path}: the drift record is damaged ({error}). Restore it, or delete it and give "
            "--since the date of the last calibration."
        ) from None


def _replaced_another(metric: JudgedMetric, card: Card) -> bool:
    """Whether the card followed a void one, or the store has an earlier judge's for the metric."""
    if card.generation and not card.void:
        return True
    stored = (metric.config.store / "cards").glob(f"{_file_name(metric)}-*.json")
    others = (load_card(path) for path in stored if path != metric.card_path)
    return any(other.usable and other.created <= card.created for other in others)


def _file_name(metric: JudgedMetric) -> str:
    return re.sub(r"\W+", "_", metric.name)[:60]


def _hash(card: Card) -> str:
    return digest(card.judge, card.models)[:16]


def watched_metric(config: Config, name: str | None) -> JudgedMetric:
    """The judged metric `name`. Raises InputError unless its judge passes or fails outputs."""
    metric = configured(config, name)
    if (kind := metric.judge.traits.kind) != "pass_fail":
        raise InputError(
            f"drift monitors pass/fail judges, and the judge of {metric.name!r} is a {kind} judge. "
            "To check it again, label recent outputs with `judgekit label` and run `judgekit "
            "calibrate --fresh`."
        )
    return metric


def watched_card(metric: JudgedMetric, store: Store) -> Card:
    """The metric's usable card, or its void one, so that an incident can be investigated."""
    card: Card | None = metric.stored_card(store)
    if card is None:
        raise JudgeNotCalibrated(
            f"The judge of {metric.name!r} has no card to compare with. Run `judgekit calibrate`."
        )
    return card if card.void else require(card)
