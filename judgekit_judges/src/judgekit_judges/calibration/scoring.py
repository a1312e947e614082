"""The only two ways from a judge to a grader: with a usable card, or as a draft."""

from pathlib import Path
from typing import Any, Self

import attrs

from judgekit_core import Example, Grade, InputError, Metric, Session, Verdict, identify
from judgekit_core.toolkit import PathLike, plain
from judgekit_judges.calibration import invalidation
from judgekit_judges.calibration.card import UNPROVEN, Card, load_card, require
from judgekit_judges.calibration.measure import models_behind
from judgekit_judges.judges.pairwise import is_pairwise
from judgekit_judges.probes.findings import Findings, recall_findings
from judgekit_judges.rubric import fields_seen


def check_scores_one_run(judge: Any) -> None:
    if is_pairwise(judge):
        raise InputError(
            "a pairwise judge compares two runs and scores neither. Use `judgekit bakeoff A B`."
        )


@attrs.frozen
class Draft:
    """A judge on trial. Its scores are marked in the run, and no gate accepts them."""

    judge: Any
    generation: int = 0

    def __attrs_post_init__(self) -> None:
        check_scores_one_run(self.judge)

    def metric(self) -> Metric:
        return Metric(identify(self.judge), "draft")

    def prepare(self, session: Session) -> Self:
        stored = invalidation.generation_of(session.store, self.judge)
        return attrs.evolve(self, generation=max(self.generation, stored))

    async def grade(self, output: str, example: Example, session: Session) -> Grade:
        verdict = await session.view(generation=self.generation).verdict(
            self.judge, output, example
        )
        return await _graded(self.judge, verdict, output, example, session)


@attrs.frozen
class Calibrated:
    """A judge with a usable card."""

    judge: Any
    card: Card
    path: Path | None = None
    """The card's file, where a void is recorded."""
    findings: Findings | None = None
    """What the probes last found, which the run keeps beside the card."""
    generation: int = 0

    def __attrs_post_init__(self) -> None:
        require(self.card, self.judge)

    def metric(self) -> Metric:
        # The items stay in the card's own file, so that a run's header does not grow with them.
        brief = attrs.evolve(self.card, verdicts={}, missed=(), false_alarms=(), unscored=())
        card = plain({**attrs.asdict(brief), "probes": self.findings})
        return Metric(identify(self.judge), "calibrated", card=card)

    def prepare(self, session: Session) -> Self:
        require(invalidation.as_it_stands(self.card, session.store), self.judge)
        return attrs.evolve(
            self,
            findings=recall_findings(session.store, identify(self.judge)),
            generation=invalidation.generation_of(session.store, self.judge, self.card),
        )

    async def grade(self, output: str, example: Example, session: Session) -> Grade:
        verdict = await invalidation.from_same_models(
            self.card,
            self.path,
            lambda asking: asking.verdict(self.judge, output, example),
            models_behind,
            session.view(generation=self.generation),
        )
        seen = fields_seen(self.judge, example)
        if self.card.fields_seen and seen not in self.card.fields_seen:
            verdict = attrs.evolve(verdict, details={**(verdict.details or {}), UNPROVEN: seen})
        return await _graded(self.judge, verdict, output, example, session)


def calibrated(judge: Any, card: Card | PathLike) -> Calibrated:
    """A grader, given a judge and its card or the card's file.

    Raises JudgeNotCalibrated unless the card is usable and for exactly this judge.
    """
    check_scores_one_run(judge)
    if isinstance(card, Card):
        return Calibrated(judge, card)
    return Calibrated(judge, load_card(card), Path(card))


def draft(judge: Any) -> Draft:
    """A grader for trying a judge out before there are labels."""
    return Draft(judge)


async def _graded(
    judge: Any, verdict: Verdict, output: str, example: Example, session: Session
) -> Grade:
    details: dict[str, Any] = {"evidence": verdict.evidence} if verdict.evidence else {}
    details |= verdict.details or {}
    if verdict.models:
        details["models"] = list(verdict.models)
    # Here and not in the panel's `judge`, which also sees items that already have labels.
    if details.get("disputed") and hasattr(judge, "queue") and not session.dry_run:
        details["queued_in"] = await judge.queue(output, example, session)
    return Grade(verdict.passed, reason=verdict.reason, details=details)
