"""The steps to a card that are the same for every kind of judge."""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Any, Generic, cast

import attrs

from judgekit_core.calls.session import Session
from judgekit_core.calls.threads import run_blocking
from judgekit_core.codec import plain
from judgekit_core.errors import CannotFinish
from judgekit_core.files import PathLike
from judgekit_core.identity import identify
from judgekit_core.protocols import StatsBackend
from judgekit_core.store import Store
from judgekit_judges.calibration import voiding
from judgekit_judges.calibration.bar import KappaBar
from judgekit_judges.calibration.card import AnyCard, BaseCard, Card
from judgekit_judges.calibration.holdout import note_use
from judgekit_judges.calibration.sample import Sample
from judgekit_stats.backends.default import Default
from judgekit_stats.labels import Labels


@attrs.frozen
class Heard:
    """What matters here of a judge's answer on one item."""

    models: Collection[str]
    """Those behind a usable answer."""
    scored: bool
    failure: str | None
    """Why a call failed, as against a reply that could not be read."""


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
        generation = voiding.generation_of(session.store, self.judge, self.old)
        if self.fresh:
            generation = voiding.next_generation(generation)
        asking, paid, answers = (
            session.view(generation=generation),
            session.cost.output_tokens,
            None,
        )
        try:
            answers = await self.kind.ask(self.judge, self.sample, asking)
        finally:
            # Cut short, the work resumes for free. If it never began, the cache stays as it was.
            if not session.dry_run and (answers or session.cost.output_tokens > paid):
                voiding.keep_generation(session.store, identify(self.judge), generation)
        return answers, generation

    async def card(self, session: Session) -> AnyCard:
        """Raises CannotFinish when the judge's model is not answering."""
        answers, generation = await self.ask(session)
        heard = [self.kind.heard(answer) for answer in answers]
        models = tuple(sorted({model for one in heard for model in one.models}))
        mixed = models and all(len(one.models) < len(models) for one in heard)
        if mixed and not self.fresh and not (self.old and self.old.models == models):
            # Cached answers from one model and new ones from another must not share a card.
            return await attrs.evolve(self, fresh=True).card(session)
        identity = plain(identify(self.judge))
        bar, backend = self.bar or self.kind.bar(), self.backend or Default()
        card: Any = self.kind.tally(self.sample, answers, bar, backend)
        card = attrs.evolve(card, judge=identity, models=models, generation=generation)
        if card.cause == "unscored":
            _stop_if_unanswered(heard)
            [(why, _)] = Counter(item.reason for item in card.unscored).most_common(1)
            reasons = (*card.reasons, f"The commonest cause: {why.rstrip('.')}.")
            card = attrs.evolve(card, reasons=reasons)
        elif self.sample.part != "tuning":
            voiding.lift(session.store, identity)
        session.log("calibrated", usable=card.usable, kappa=card.kappa, n=card.n)
        if isinstance(card, Card):
            card = self._with_history(card, session.store)
        return cast(AnyCard, card)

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
            f"{len(heard):,} labelled items ({failures[0]}). Run again: the answers that it did "
            "give are cached."
        )
