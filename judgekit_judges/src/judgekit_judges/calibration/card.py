"""The calibration card, which allows one exact judge to score, and its file."""

from collections.abc import Mapping
from typing import Any

import attrs
import msgspec

from judgekit_core import InputError, Report, Reportable, identify
from judgekit_core import JudgeNotCalibrated as JudgeNotCalibrated
from judgekit_core.toolkit import (
    PathLike,
    check_format,
    differences,
    digest,
    encode,
    plain,
    read_text,
    writing,
)
from judgekit_judges.calibration.display import full_report
from judgekit_judges.calibration.record import CARD_FORMAT, CardRecord


@attrs.frozen(kw_only=True)
class Card(CardRecord, Reportable):
    """How a judge's verdicts compare with people's labels."""

    def mismatch(self, identity: Mapping[str, Any]) -> str:
        """Why this card does not certify the judge with this identity. Empty when it does."""
        if self.part == "tuning":
            return "The card was measured on the tuning set. Only the final set certifies a judge."
        if self.judge is None:
            return "The card was made from recorded verdicts, so it is not tied to a judge."
        if digest(identity) == self.configured:
            return ""
        changes = "; ".join(differences(self.judge, identity))
        return changes and f"The card is for another judge: {changes}."

    def report(self) -> Report:
        """The verdict on the judge, its figures and its mistakes."""
        return full_report(self)

    def save(self, path: PathLike) -> None:
        """Write the card as JSON."""
        with writing(path) as file:
            file.write(msgspec.json.format(encode(attrs.asdict(self))) + b"\n")


def load_card(path: PathLike) -> Card:
    """Read a card of any kind from its file."""
    try:
        return card_from_json(msgspec.json.decode(read_text(path)), path)
    except (msgspec.DecodeError, RecursionError) as error:
        raise _damaged(path, error) from None


def card_from_json(fields: Any, source: PathLike) -> Card:
    """A card from its JSON values. `source` names their file in errors."""
    if not isinstance(fields, Mapping) or fields.get("format") != "judgekit.card":
        raise InputError(f"{source}: not a judgekit card. Check the path.")
    check_format(source, "card", fields.get("format_version"), CARD_FORMAT)
    try:
        return msgspec.convert(_from_v1(fields) if fields["format_version"] == 1 else fields, Card)
    except (msgspec.ValidationError, LookupError, TypeError, AttributeError) as error:
        raise _damaged(source, error) from None


def require(card: Card, judge: object = None) -> Card:
    """Return the card if it is usable, and for exactly `judge` when one is given.

    Otherwise raises JudgeNotCalibrated.
    """
    if judge is not None and (mismatch := card.mismatch(plain(identify(judge)))):
        raise JudgeNotCalibrated(f"{mismatch} Calibrate this judge against people's labels.")
    if not card.usable:
        raise JudgeNotCalibrated(card.refusal, card.report())
    return card


def _damaged(path: PathLike, error: Exception) -> InputError:
    return InputError(
        f"{path}: the card is damaged ({error}). Restore it, or delete it and calibrate again."
    )


def _from_v1(old: Mapping[str, Any]) -> dict[str, Any]:
    """Version 1 had one layout for pass/fail judges and another for pairwise ones."""
    lists = {"missed": ("fail", "pass"), "false_alarms": ("pass", "fail")}
    lists |= {"mistakes": ("", ""), "unscored": ("", "")}
    return {
        **old,
        "format_version": CARD_FORMAT,
        "kind": {"pointwise": "pass_fail", "pairwise": "pairwise"}[old["kind"]],
        "overall": _figures_from_v1(old["overall"]),
        "slices": {name: _figures_from_v1(figures) for name, figures in old["slices"].items()},
        "weak_slices": [s for s in old["slices"] if f"slice {s!r}" in " ".join(old["reasons"])],
        "findings": {"position": old["position"]} if "position" in old else {},
        "mistakes": [
            {**mistake, "outcome": outcome, "human": human, "judge": judge}
            for outcome, (human, judge) in lists.items()
            for mistake in old.get(outcome, ())
        ],
    }


def _figures_from_v1(old: Mapping[str, Any]) -> Mapping[str, Any]:
    if "confusion" in old:
        return old
    skipped = old["unscored_failures"]
    fails = {"fail": old["both_fail"], "pass": old["missed"], "unscored": skipped}
    passes = {"fail": old["false_alarms"], "pass": old["both_pass"]}
    return {
        **old,
        "confusion": {"fail": fails, "pass": {**passes, "unscored": old["unscored"] - skipped}},
        "rates": {name: old[name] for name in ("catch_rate", "false_alarm_rate")},
        "counts": {n: old[n] for n in ("both_fail", "missed", "false_alarms", "both_pass")},
    }
