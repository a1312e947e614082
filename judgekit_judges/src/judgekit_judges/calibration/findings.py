"""What the probes found: its report, and its place in the store."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import msgspec

from judgekit_core import (
    Block,
    Estimate,
    Finding,
    InputError,
    Intervals,
    Report,
    Reportable,
    Status,
    Store,
    Table,
    Text,
)
from judgekit_core.toolkit import brief, check_format, digest, encode
from judgekit_judges.providers.scripted import scripted_field, scripted_note

FINDINGS_FORMAT = 1
_TONES: dict[str, Status] = {"flagged": "fail", "inconclusive": "warn", "broken": "warn"}


@attrs.frozen
class Outcome:
    """One probe's finding, or why it has none."""

    finding: Finding | None = None
    why: str = ""
    broken: bool = False
    date: str = ""

    @property
    def result(self) -> str:
        """`flagged`, `not flagged`, `inconclusive`, `skipped` or `broken`."""
        if self.finding is None:
            return "broken" if self.broken else "skipped"
        if self.finding.flagged:
            return "flagged"
        doubtful = self.finding.effect.value is None or self.finding.details.get("inconclusive")
        return "inconclusive" if doubtful else "not flagged"

    @property
    def settled(self) -> bool:
        """Whether the probe reached a conclusion."""
        return self.result in ("flagged", "not flagged")

    @property
    def mostly_unscored(self) -> bool:
        """Whether under half of the probe's items were scored."""
        details = self.finding.details if self.finding else {}
        scored, total = details.get("scored"), details.get("total")
        return isinstance(scored, int) and isinstance(total, int) and 2 * scored < total

    def data(self) -> dict[str, Any]:
        """The outcome as JSON values."""
        finding = self.finding or Finding(Estimate(), False, self.why)
        return {
            **finding.details,
            "result": self.result,
            "flagged": bool(finding.flagged),
            "effect": attrs.asdict(finding.effect),
            "summary": finding.summary,
            "date": self.date or None,
        }

    def cells(self) -> list[str]:
        """The result, effect, items and test, for a table."""
        if self.finding is None:
            return [self.result, "", "", ""]
        effect, details = self.finding.effect, self.finding.details
        scored = f"{effect.n} of {details['total']}" if "total" in details else str(effect.n)
        p, alpha = details.get("p_value"), details.get("alpha")
        tested = isinstance(p, float) and isinstance(alpha, float) and effect.value is not None
        return [self.result, effect.points(), scored, f"{p:.2g} ({alpha:g})" if tested else ""]


@attrs.frozen
class Findings(Reportable):
    """Each probe's outcome for one judge."""

    outcomes: Mapping[str, Outcome]
    judge: Mapping[str, Any] | None = None
    """The judge's identity. None for recorded verdicts."""
    format_version: int = FINDINGS_FORMAT

    def __getitem__(self, probe: str) -> Finding | None:
        return self.outcomes[probe].finding

    @property
    def flagged(self) -> list[str]:
        """The names of the probes that flag."""
        return self._with("flagged")

    def rows(self) -> list[dict[str, Any]]:
        """One row for each probe, with its result and its effect."""
        return [
            {"probe": name, "result": data["result"], **data["effect"], "summary": data["summary"]}
            for name, data in ((name, outcome.data()) for name, outcome in self.outcomes.items())
        ]

    def report(self, title: str = "Probes") -> Report:
        outcomes = self.outcomes.items()
        columns = ["probe", "result", "effect in points (95% interval)", "scored", "p (flags at)"]
        tones = [_TONES.get(outcome.result) for _, outcome in outcomes]
        effects = [(name, o.finding.effect) for name, o in outcomes if o.finding]
        blocks: list[Block] = [Intervals("Effect of each bias", effects, 0)] if effects else []
        blocks.append(Table("", columns, [[name, *o.cells()] for name, o in outcomes], tones))
        for (name, outcome), tone in zip(outcomes, tones, strict=True):
            if summary := outcome.data()["summary"]:
                blocks.append(Text(f"{name}: {summary}", tone))
        if self.judge:
            dates = " and ".join(sorted({outcome.date for _, outcome in outcomes}))
            blocks.append(Text(f"{describe_judge(self.judge)} It was probed on {dates}."))
        data = {name: outcome.data() for name, outcome in outcomes}
        return Report(
            title,
            *self._verdict(),
            blocks + scripted_note(self.judge),
            data | {"flagged": self.flagged, "judge": self.judge} | scripted_field(self.judge),
            finished=bool(self.flagged) or not any(o.mostly_unscored for _, o in outcomes),
        )

    def _verdict(self) -> tuple[Status, str]:
        if self.flagged:
            return "fail", f"Bias flagged: {', '.join(self.flagged)}."
        if doubts := self._with("inconclusive", "broken"):
            return "warn", f"No bias flagged, but no conclusion from: {', '.join(doubts)}."
        if not self._with("not flagged"):
            return "warn", "No probe applies to this judge and these items."
        return "pass", "No bias flagged. Each interval shows how large a bias could still be."

    def _with(self, *results: str) -> list[str]:
        return [name for name, outcome in self.outcomes.items() if outcome.result in results]


def describe_judge(judge: Mapping[str, Any], models: Sequence[str] = ()) -> str:
    """Which judge this is, and which models answered when the config does not name them."""
    words = brief(judge)
    named = {name for word in words.split() for name in (word, word.partition(":")[2])}
    others = "" if named.issuperset(models) else f" Its answers came from {', '.join(models)}."
    return f"The judge is {words}.{others}"


def remember_findings(store: Store, findings: Findings) -> None:
    """Keep the findings. An inconclusive result does not replace a conclusive one."""
    earlier = recall_findings(store, findings.judge or {})
    kept = dict(earlier.outcomes) if earlier else {}
    for name, outcome in findings.outcomes.items():
        if outcome.settled or name not in kept or not kept[name].settled:
            kept[name] = outcome
    store.remember(
        "findings", digest(findings.judge), encode(attrs.evolve(findings, outcomes=kept))
    )


def forget_findings(store: Store, key: str) -> None:
    """Delete the findings for the judge whose identity has the hash `key`."""
    store.forget("findings", key)


def recall_findings(store: Store, identity: Mapping[str, Any]) -> Findings | None:
    """The latest findings for exactly this judge."""
    if (stored := store.recall("findings").get(digest(identity))) is None:
        return None
    try:
        version = msgspec.json.decode(stored, type=dict).get("format_version")
        check_format(store.path, "record of probe findings", version, FINDINGS_FORMAT)
        return msgspec.json.decode(stored, type=Findings)
    except msgspec.DecodeError as error:
        raise InputError(f"{store.path}: damaged findings ({error}). Probe again.") from None
