"""The steps to a card that are the same for every kind of judge."""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import Any, Generic, cast

import attrs

from judgekit_core import CannotFinish, Session, StatsBackend, Store, identify
from judgekit_core.toolkit import PathLike, plain, run_blocking
from judgekit_judges.calibration import invalidation
from judgekit_judges.calibration.bar import KappaBar
from judgekit_judges.calibration.card import AnyCard, BaseCard, Card
from judgekit_judges.calibration.holdout import note_use
from judgekit_judges.calibration.sample import Sample
from judgekit_judges.rubric import fields_seen
from judgekit_stats.toolkit import Default, Labels


@attrs.frozen
class Heard:
    """What matters here of a judge's answer on one item."""

    models: Collection[str]
    """Those behind a usable answer."""
    scored: bool
    failure: str | None
    """Why a call failed, as against a reply that could not be read."""
    silent: Mapping[str, str] = attrs.Factory(dict)
    """Of a panel, the members that gave no vote, by number, with why."""


@attrs.frozen(kw_only=True)
class Kind(Generic[AnyCard]):
    """What differs between judges that pass or fail and judges that prefer."""

    card: type[AnyCard]
    bar: type[KappaBar]
    labels: str
    """The file that it needs, in words."""
    select: Callable[[Labels, float | None, bool], Sample]
    ask: Callable[[Any, Sample, Session], Awaitable[Sequence[Any]]]
    heard: Callable[[Any], Heard]
    tally: Callable[[Sample, Sequence[Any], Any, StatsBackend], AnyCard]


@attrs.frozen
class Measurement(Generic[AnyCard]):
    """One judge, to be measured on one sample."""

    kind: Kind[AnyCard]
    judge: Any
    sample: Sample
    bar: KappaBar | None = None
    backend: StatsBackend | None = None
    old: BaseCard | None = None
    fresh: bool = False

    def run(self, store: PathLike | None, **limits: Any) -> AnyCard:
        async def work() -> AnyCard:
            async with Session(Store(store), **limits) as session:
                return await self.card(session)

        return run_blocking(work())

    async def ask(self, session: Session) -> tuple[Sequence[Any], int]:
        """The judge's answers, and their generation. A dry run stops here."""
        current = invalidation.generation_of(session.store, self.judge, self.old)
        if self.fresh and not session.dry_run:
            invalidation.begin_afresh(session.store, self.judge, self.old)
        pending = invalidation.pending_generation(session.store, self.judge)
        if self.fresh and not pending:
            pending = invalidation.next_generation(current)
        generation, paid, answers = max(current, pending), session.cost.output_tokens, None
        try:
            answers = await self.kind.ask(
                self.judge, self.sample, session.view(generation=generation)
            )
        finally:
            # Cut short, the work resumes for free. If it never began, the cache stays as it was.
            if not session.dry_run and (answers or session.cost.output_tokens > paid):
                invalidation.keep_generation(session.store, identify(self.judge), generation)
        return answers, generation

    async def card(self, session: Session) -> AnyCard:
        """Raises CannotFinish when the judge's model is not answering."""
        before = session.cost
        answers, generation = await self.ask(session)
        heard = [self.kind.heard(answer) for answer in answers]
        models = tuple(sorted({model for one in heard for model in one.models}))
        is_fresh = invalidation.pending_generation(session.store, self.judge) == generation != 0
        all_new = session.cost.calls > before.calls and session.cost.cached == before.cached
        if not (is_fresh or all_new) and self._in_doubt(heard, models):
            session.log("cache_left_behind", models=", ".join(models))
            return await attrs.evolve(self, fresh=True).card(session)
        _stop_if_member_silent(heard)
        identity = plain(identify(self.judge))
        bar, backend = self.bar or self.kind.bar(), self.backend or Default()
        card: Any = self.kind.tally(self.sample, answers, bar, backend)
        card = attrs.evolve(card, judge=identity, models=models, generation=generation)
        if card.cause == "unscored":
            _stop_if_unanswered(heard)
            [(why, _)] = Counter(item.reason for item in card.unscored).most_common(1)
            reasons = (*card.reasons, f"The commonest cause: {why.rstrip('.')}.")
            card = attrs.evolve(card, reasons=reasons)
        else:
            invalidation.end_afresh(session.store, self.judge)
            if self.sample.part != "tuning":
                invalidation.settle(session.store, card, self.old)
        session.log("calibrated", usable=card.usable, kappa=card.kappa, n=card.n)
        if isinstance(card, Card):
            seen = (fields_seen(self.judge, item.example) for item in self.sample.items)
            card = attrs.evolve(card, fields_seen=tuple(sorted({s for s in seen if s is not None})))
            card = self._with_history(card, session.store)
        return cast(AnyCard, card)

    def _in_doubt(self, heard: Sequence[Heard], models: tuple[str, ...]) -> bool:
        """Whether cached answers may come from a model that has since been replaced."""
        if self.old and self.old.models and not self.old.void:
            return not set(models) <= set(self.old.models)
        return bool(models) and all(len(one.models) < len(models) for one in heard)

    def _with_history(self, card: Card, store: Store) -> Card:
        # Also for the tuning set, whose items a change of `split` could move to the final one.
        earlier = note_use(store, card.judge or {}, card.verdicts)
        if isinstance(self.old, Card) and self.old.labels_hash == card.labels_hash:
            earlier = [*self.old.earlier_rubrics, *earlier]  # another machine may know more
        if card.part == "tuning":
            return card
        return attrs.evolve(card, earlier_rubrics=tuple(dict.fromkeys(earlier)))


def _stop_if_unanswered(heard: Sequence[Heard]) -> None:
    """Replies that cannot be read count against the judge. Calls that failed do not."""
    failures = [one.failure for one in heard if one.failure is not None]
    if 2 * len(failures) > sum(not one.scored for one in heard):
        raise CannotFinish(
            f"no card was made: the judge's model gave no answer on {len(failures):,} of "
            f"{len(heard):,} labelled items ({failures[0]}). Mend that, or wait if it will pass, "
            "and run again: the answers that it did give are cached."
        )


def _stop_if_member_silent(heard: Sequence[Heard]) -> None:
    """Two judges of three can carry every vote, and their card would not be the panel's."""
    for member, count in Counter(n for one in heard for n in one.silent).most_common(1):
        if 2 * count > len(heard):
            why = next(one.silent[member] for one in heard if member in one.silent)
            raise CannotFinish(
                f"no card was made: judge {member} of the panel gave no vote on {count:,} of "
                f"{len(heard):,} labelled items ({why}). Mend it or take it off the panel."
            )
