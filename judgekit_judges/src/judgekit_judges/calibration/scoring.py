"""The only way from a judge to scores: with a usable card, or as a draft."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import attrs

from judgekit_core import (
    Example,
    Grade,
    InputError,
    JudgeNotCalibrated,
    Metric,
    Registry,
    Session,
    Traits,
    Verdict,
)
from judgekit_core.toolkit import PathLike, adapt_judge, digest, plain
from judgekit_judges.calibration import invalidation
from judgekit_judges.calibration.card import Card, load_card, require
from judgekit_judges.calibration.findings import Findings, recall_findings
from judgekit_judges.kinds.base import BoundJudge, bind


@attrs.frozen
class Scorer:
    """A judge in use, as a grader. Without a card it is a draft, whose scores are never gated.

    `prepare` finds the judge's generation of the cache, which every question then uses.
    """

    judge: BoundJudge
    card: Card | None = None
    path: Path | None = None
    """The card's file, where a void is recorded."""
    findings: Findings | None = None
    """What the probes last found, which the run keeps beside the card."""
    generation: int = 0

    @property
    def __traits__(self) -> Traits:
        review = self.judge.traits.review
        return Traits(
            wraps=self.judge.adapter.component,
            prepare=self.prepare,
            metric=self.metric,
            scale=self.judge.kind.scale,
            review=review and partial(review, grader_for=self._with_judge),
        )

    def prepare(self, session: Session) -> Self:
        """The scorer for this session's store. Raises JudgeNotCalibrated if its card is void."""
        store, key = session.store, self.judge.key
        if self.card:
            require(invalidation.current(self.card, store))
        return attrs.evolve(
            self,
            findings=recall_findings(store, self.judge.identity),
            generation=max(self.generation, invalidation.generation_of(store, key, self.card)),
        )

    def view(self, session: Session) -> Session:
        """The session at the judge's generation of the cache."""
        if session.generation == self.generation:
            return session
        return session.view(generation=self.generation)

    async def verdict(self, texts: Sequence[str], example: Example, session: Session) -> Verdict:
        """The judge's verdict. If another model answers in place of the card's, it is void."""
        session, card = self.view(session), self.card
        if card and card.fields_seen and (rubric := self.judge.rubric):
            _check_fields(rubric.fields_seen(example), card, example.id)
        verdict = await self.judge.ask(texts, example, session)
        if card is None or not invalidation.change_from(card, verdict):
            return verdict
        # The cache may remember the model before this card's, when the card was made elsewhere.
        again = session.view(generation=digest(session.generation, card.models, card.temperatures))
        verdict = await self.judge.ask(texts, example, again)
        if reason := invalidation.change_from(card, verdict):
            require(invalidation.void_card(card, reason, session.store, self.path))
        return verdict

    async def grade(self, output: str, example: Example, session: Session) -> Grade:
        """The verdict on one output, as a score on the scale of the judge's kind."""
        verdict, traits = await self.verdict([output], example, session), self.judge.traits
        if traits.on_score and not session.dry_run:
            verdict = await traits.on_score(verdict, output, example, session)
        details: dict[str, Any] = {"evidence": verdict.evidence} if verdict.evidence else {}
        details |= verdict.details or {}
        if verdict.sent is not None:
            details["sent"] = verdict.sent
        if verdict.models:
            details["models"] = list(verdict.models)
        if verdict.confidence is not None:
            details["confidence"] = verdict.confidence
        if verdict.label is None:
            return Grade(verdict.passed, None, verdict.reason, details)
        details["label"] = self.judge.kind.name(verdict.label)
        return Grade(None, self.judge.kind.score(verdict.label), verdict.reason, details)

    def metric(self) -> Metric:
        """What a run records about this metric: the judge, and its card unless it is a draft."""
        if self.card is None:
            return Metric(self.judge.identity, "draft")
        # The items stay in the card's own file, so that a run's header does not grow with them.
        brief = attrs.evolve(self.card, verdicts={}, mistakes=())
        card = plain({**attrs.asdict(brief), "probes": self.findings})
        return Metric(self.card.judge or {}, "calibrated", card=card)

    def _with_judge(self, judge: object) -> Self:
        return attrs.evolve(self, judge=BoundJudge(adapt_judge(judge), self.judge.kind))


def _check_fields(seen: tuple[str, ...], card: Card, item: str) -> None:
    """A card is valid only for items that show the judge what some labelled item showed it."""
    # An agent that answers at once, where it called tools on the labels, is still covered.
    if seen in card.fields_seen or (*seen, "messages") in card.fields_seen:
        return
    nearest = min(card.fields_seen, key=lambda labelled: len(set(labelled) ^ set(seen)))
    changes = [f"it sees `{name}`, which the labels lack" for name in seen if name not in nearest]
    changes += [f"it lacks `{name}`, which the labels have" for name in nearest if name not in seen]
    raise JudgeNotCalibrated(
        f"The judge's card is not valid for the item {item!r}: {' and '.join(changes)}. Give the "
        "labels and the dataset the same fields, or list `fields` in the rubric."
    )


def scorer(judge: BoundJudge, card: Card | PathLike | None, path: Path | None = None) -> Scorer:
    """A judge with its card, or its card's file. Raises JudgeNotCalibrated unless it is usable."""
    if card is None:
        return Scorer(judge)
    if not isinstance(card, Card):
        path, card = Path(card), load_card(card)
    return Scorer(judge.fitted(card.fitted), require(card, judge.adapter.component), path)


def require_scoring(judge: BoundJudge) -> BoundJudge:
    """Return the judge if it can score a run. Otherwise raises InputError."""
    if judge.kind.compares:
        raise InputError(
            f"a {judge.traits.kind} judge compares two runs and scores neither. "
            "Use `judgekit bakeoff A B`."
        )
    return judge


def calibrated(judge: object, card: Card | PathLike, registry: Registry | None = None) -> Scorer:
    """Return a grader, given a judge and its card or the card's file.

    Raises JudgeNotCalibrated unless the card is usable and for exactly this judge.
    """
    if card is None:
        raise InputError("give the judge's card, or use draft(judge) to try it without one.")
    return scorer(require_scoring(bind(judge, registry)), card)


def draft(judge: object, registry: Registry | None = None) -> Scorer:
    """Return a grader for trying a judge out before there are labels."""
    return Scorer(require_scoring(bind(judge, registry)))
