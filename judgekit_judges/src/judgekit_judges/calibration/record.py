"""What a calibration card records."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Literal

import attrs

from judgekit_core import Estimate, Finding
from judgekit_core.toolkit import digest
from judgekit_judges.kinds.bar import CAUSES, Bar, Cause
from judgekit_judges.kinds.figures import UNSCORED, Figures, Label
from judgekit_stats.toolkit import OutputProfile

CARD_FORMAT = 2
Part = Literal["all", "tuning", "final"]


def now() -> str:
    """The current time in UTC, in ISO 8601."""
    return datetime.now(UTC).isoformat(timespec="seconds")


@attrs.frozen
class Mistake:
    """An item on which the judge disagreed with people, or gave no verdict. Nothing is cut."""

    id: str
    slice: str | None
    outcome: str
    """The kind's name for this sort of mistake, or "unscored"."""
    reason: str
    human: str = ""
    judge: str = ""
    input: str = ""
    context: str = ""
    expected: str = ""
    output: str = ""
    other: dict[str, str] = attrs.Factory(dict)
    """The item's other texts by name, such as a pair's two outputs or the rubric's fields."""
    messages: dict[str, Any] = attrs.Factory(dict)
    """Its conversations as chat messages, by field name, such as `messages_a`."""

    @property
    def texts(self) -> dict[str, str]:
        """Every text that it has, by name, in reading order."""
        usual = {"input": self.input, "context": self.context, "expected": self.expected}
        texts = {**usual, **self.other, "output": self.output}
        return {name: text for name, text in texts.items() if text}


@attrs.frozen
class Changes:
    """What changed on the tuning set since the previous version of the rubric."""

    previous: str
    """That version, in words."""
    diff: tuple[str, ...]
    """The rubric's removed and added lines, each after "- " or "+ "."""
    kappa: Estimate
    """The previous version's."""
    fixed: tuple[str, ...]
    """The ids of the items that it got wrong and this version gets right."""
    broken: tuple[str, ...]
    """The ids of the items that it got right and this version gets wrong."""


@attrs.frozen(kw_only=True)
class CardRecord:
    """The fields of a card, which are the same for every kind of judge."""

    format: Literal["judgekit.card"] = "judgekit.card"
    format_version: int = CARD_FORMAT
    kind: str = "pass_fail"
    created: str = attrs.field(factory=now, eq=False)
    judge: Mapping[str, Any] | None = None
    """The judge's identity. None for recorded verdicts, whose card cannot score."""
    configured: str | None = None
    """A hash of the identity as configured, when its provider refused the `temperature` in it."""
    temperatures: tuple[float | None, ...] = ()
    """The temperatures that were sent, with None for a call that went without one."""
    models: tuple[str, ...] = ()
    """The models that answered, as their provider named them."""
    fitted: dict[str, Any] = attrs.Factory(dict)
    """The settings that the judge's `Traits.fit` chose."""
    labels_hash: str = ""
    cause: Cause | None = None
    reasons: tuple[str, ...] = ()
    """Why the card is not usable. Empty when it meets the bar."""
    void: str | None = None
    """Why the card is no longer valid."""
    generation: int = 0
    """Identifies the cached replies that belong to the card. Voiding a card starts a new one."""
    bar: Bar
    overall: Figures
    slices: dict[str, Figures]
    weak_slices: tuple[str, ...] = ()
    """The slices that keep the card from being usable."""
    labels_wanted: dict[str, int] = attrs.Factory(dict)
    """By slice, the further labels that would help to decide. Empty once usable or refused.

    Where the labels have no slices, the one key is the name of a report's overall row.
    """
    findings: dict[str, Finding] = attrs.Factory(dict)
    """The bias findings that the kind puts on its cards, by name."""
    human_kappa: Estimate | None = None
    """Between two people, when the labels have more than one rater."""
    part: Part = "all"
    """Which of the labels it was measured on."""
    earlier_rubrics: tuple[str, ...] = ()
    """Other versions of the rubric that had been measured on these labels before."""
    changes: Changes | None = None
    """On the tuning set, the comparison with the previous version of the rubric."""
    fields_seen: tuple[tuple[str, ...], ...] = ()
    """Each set of fields that the labelled items showed the judge."""
    outputs: OutputProfile | None = None
    """The length and language of the labelled outputs. None on a card of version 1."""
    notes: tuple[str, ...] = ()
    mistakes: tuple[Mistake, ...] = ()
    """Every item that the judge got wrong or left unscored, the largest errors first."""
    verdicts: dict[str, Label | None] = attrs.Factory(dict)
    """The judge's verdict on each labelled item, to tell later whether it has changed."""

    @property
    def key(self) -> str:
        """The hash under which the store keeps what it knows of the card's judge."""
        return self.configured or digest(self.judge)

    @property
    def usable(self) -> bool:
        """Whether the card meets the bar and is not void."""
        return not self.reasons and self.void is None

    @property
    def refusal(self) -> str:
        """Why the card is not usable, and what to do. Empty when it is usable."""
        if self.void is not None:
            return f"The card is void: {self.void.rstrip('.')}. Run `judgekit calibrate`."
        words = [*self.reasons, *([CAUSES[self.cause]] if self.cause else [])]
        if wanted := ", ".join(f"{n} in {name}" for name, n in self.labels_wanted.items()):
            words.append(f"More labels needed: {wanted}. `judgekit label` draws them.")
        return " ".join(words)

    @property
    def n(self) -> int:
        """The number of items with both a label and a verdict."""
        return self.overall.n

    @property
    def agreement(self) -> float | None:
        """The share of items on which the judge and people agree."""
        return self.overall.agreement.value

    @property
    def kappa(self) -> float | None:
        """None when it is not estimable. `overall.kappa` has the interval, as for each figure."""
        return self.overall.kappa.value

    @property
    def catch_rate(self) -> float | None:
        """The share of people's failures that a pass/fail judge fails too."""
        return self.overall.catch_rate.value

    @property
    def false_alarm_rate(self) -> float | None:
        """The share of people's passes that a pass/fail judge fails."""
        return self.overall.false_alarm_rate.value

    @property
    def missed(self) -> tuple[Mistake, ...]:
        """The items that people failed and the judge passed."""
        return self.mistakes_of("missed")

    @property
    def false_alarms(self) -> tuple[Mistake, ...]:
        """The items that people passed and the judge failed."""
        return self.mistakes_of("false_alarms")

    @property
    def unscored(self) -> tuple[Mistake, ...]:
        """The items without a verdict."""
        return self.mistakes_of(UNSCORED)

    def mistakes_of(self, outcome: str) -> tuple[Mistake, ...]:
        """The mistakes of one sort."""
        return tuple(mistake for mistake in self.mistakes if mistake.outcome == outcome)

    def rows(self) -> list[dict[str, Any]]:
        """A row of figures for all the items, whose slice is None, and then one for each slice."""
        groups = [(None, self.overall), *self.slices.items()]
        return [{"slice": name, **figures.flat()} for name, figures in groups]
