"""The calibration card: the evidence on which one exact judge may score."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Literal, Self, TypeVar, overload

import attrs
import msgspec

from judgekit_core import Estimate, InputError, Report, Reportable, identify
from judgekit_core import JudgeNotCalibrated as JudgeNotCalibrated
from judgekit_core.toolkit import (
    PathLike,
    check_format,
    differences,
    encode,
    plain,
    read_text,
    writing,
)
from judgekit_judges.calibration.bar import CAUSES, Bar, Cause
from judgekit_judges.calibration.figures import Figures

CARD_FORMAT = 1
UNPROVEN = "unproven_fields"
"""In a grade's details: the fields that the judge saw, when no labelled item had just those."""
Part = Literal["all", "tuning", "final"]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@attrs.frozen(kw_only=True)
class BaseCard(Reportable):
    """What every kind of card holds. A kind adds its figures, and a default for `kind`."""

    format: Literal["judgekit.card"] = "judgekit.card"
    format_version: int = CARD_FORMAT
    kind: str
    created: str = attrs.field(factory=now, eq=False)
    judge: Mapping[str, Any] | None = None
    """The judge's identity. None for recorded verdicts, which unlock no judge."""
    models: tuple[str, ...] = ()
    """The models that answered, as their provider named them."""
    labels_hash: str = ""
    cause: Cause | None = None
    reasons: tuple[str, ...] = ()
    """Why the card is refused. Empty when it meets the bar."""
    void: str | None = None
    """Why the card no longer holds."""
    generation: int = 0
    """The cached replies that go with the card. A void leaves the earlier ones behind."""

    @property
    def usable(self) -> bool:
        return not self.reasons and self.void is None

    @property
    def refusal(self) -> str:
        """Why the card is not usable, and what to do. Empty when it is."""
        if self.void is not None:
            return f"The card is void: {self.void.rstrip('.')}. Run `judgekit calibrate`."
        return " ".join([*self.reasons, *([CAUSES[self.cause]] if self.cause else [])])

    def mismatch(self, judge: object) -> str:
        """Why this card is not for exactly that judge. Empty when it is."""
        if self.judge is None:
            return "The card was made from recorded verdicts, so it is for no judge in particular."
        changes = "; ".join(differences(self.judge, plain(identify(judge))))
        return changes and f"The card is for another judge: {changes}."

    def save(self, path: PathLike) -> None:
        with writing(path) as file:
            file.write(msgspec.json.format(encode(attrs.asdict(self))) + b"\n")

    @classmethod
    def of_json(cls, fields: Any, source: PathLike) -> Self:
        """A card from its JSON values. `source` names their file in errors."""
        if not isinstance(fields, Mapping) or fields.get("format") != "judgekit.card":
            raise InputError(f"{source}: not a judgekit card. Check the path.")
        check_format(source, "card", fields.get("format_version"), CARD_FORMAT)
        if (kind := fields.get("kind")) != (wanted := attrs.fields(cls).kind.default):
            raise InputError(f"{source}: this is a {kind} card, and a {wanted} one is needed.")
        try:
            return msgspec.convert(fields, cls)
        except msgspec.ValidationError as error:
            raise _damaged(source, error) from None


@attrs.frozen
class Mistake:
    """An item on which the judge went against people, or gave no verdict."""

    id: str
    slice: str | None
    output: str
    reason: str
    input: str = ""


@attrs.frozen(kw_only=True)
class Card(BaseCard):
    """How a judge's passes and fails compare with people's."""

    kind: str = "pointwise"
    bar: Bar
    overall: Figures
    slices: dict[str, Figures]
    human_kappa: Estimate | None = None
    """Between two people, when the labels have more than one rater."""
    part: Part = "all"
    """Which of the labels it was measured on."""
    earlier_rubrics: tuple[str, ...] = ()
    """Other versions of the rubric that had been measured on these labels before."""
    fields_seen: tuple[tuple[str, ...], ...] = ()
    """Each set of fields that the labelled items showed the judge, when the rubric lists none."""
    notes: tuple[str, ...] = ()
    missed: tuple[Mistake, ...] = ()
    false_alarms: tuple[Mistake, ...] = ()
    unscored: tuple[Mistake, ...] = ()
    verdicts: dict[str, bool | None] = attrs.Factory(dict)
    """The judge's verdict on each labelled item, to tell later whether it has changed."""

    @property
    def n(self) -> int:
        return self.overall.n

    @property
    def agreement(self) -> float | None:
        return self.overall.agreement.value

    @property
    def kappa(self) -> float | None:
        """None when it is not estimable. `overall.kappa` has the interval, as for each figure."""
        return self.overall.kappa.value

    @property
    def catch_rate(self) -> float | None:
        return self.overall.catch_rate.value

    @property
    def false_alarm_rate(self) -> float | None:
        return self.overall.false_alarm_rate.value

    def mismatch(self, judge: object) -> str:
        if self.part == "tuning":
            return "The card was measured on the tuning set. Only the final set certifies a judge."
        return super().mismatch(judge)

    def rows(self) -> list[dict[str, Any]]:
        """A row for all the items, whose slice is None, and then one for each slice."""
        from judgekit_judges.calibration.display import flat

        groups = [(None, self.overall), *self.slices.items()]
        return [{"slice": name, **flat(figures)} for name, figures in groups]

    def report(self) -> Report:
        from judgekit_judges.calibration.display import full_report

        return full_report(self)


AnyCard = TypeVar("AnyCard", bound=BaseCard)


@overload
def load_card(path: PathLike) -> Card: ...
@overload
def load_card(path: PathLike, kind: type[AnyCard]) -> AnyCard: ...
def load_card(path: PathLike, kind: type[BaseCard] = Card) -> BaseCard:
    try:
        return kind.of_json(msgspec.json.decode(read_text(path)), path)
    except (msgspec.DecodeError, RecursionError) as error:
        raise _damaged(path, error) from None


def _damaged(path: PathLike, error: Exception) -> InputError:
    return InputError(
        f"{path}: the card is damaged ({error}). Restore it, or delete it and calibrate again."
    )


def require(card: AnyCard, judge: object = None) -> AnyCard:
    """The card if it is usable, and for exactly `judge` when one is given.

    Otherwise raises JudgeNotCalibrated.
    """
    if judge is not None and (mismatch := card.mismatch(judge)):
        raise JudgeNotCalibrated(f"{mismatch} Calibrate this judge against people's labels.")
    if not card.usable:
        raise JudgeNotCalibrated(card.refusal, card.report())
    return card
