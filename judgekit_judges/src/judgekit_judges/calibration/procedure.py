"""The one calibration procedure: ask a judge about labelled items, and make its card."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import attrs

from judgekit_core import CannotFinish, Registry, Session, StatsBackend, Store, Verdict
from judgekit_core.toolkit import DEFAULT_FOLDER, PathLike, Source, run_blocking
from judgekit_judges.calibration import invalidation
from judgekit_judges.calibration.card import Card
from judgekit_judges.calibration.holdout import note_use
from judgekit_judges.calibration.sample import Sample, select, with_labels
from judgekit_judges.calibration.tally import tally_sample
from judgekit_judges.calibration.tuning import with_changes
from judgekit_judges.kinds.bar import Bar
from judgekit_judges.kinds.base import BoundJudge, bind
from judgekit_stats.toolkit import Default, Labels, profile_outputs


def calibrate_judge(
    judge: object,
    labels: Source | Labels,
    *,
    bar: Bar | None = None,
    split: float | None = None,
    tuning: bool = False,
    fresh: bool = False,
    columns: Mapping[str, str] | None = None,
    backend: StatsBackend | None = None,
    registry: Registry | None = None,
    store: PathLike | None = DEFAULT_FOLDER,
    **limits: Any,
) -> Card:
    """Ask a judge of any kind about the labelled items, and return the card for that judge.

    `split` is the share of the labels held out as the final set, and `tuning` measures on the
    rest. `fresh` bypasses the cache. `limits` are those of a Session, such as `budget`.
    """
    bound = bind(judge, registry)
    found = bound.read_labels(labels, columns)
    sample = select(found, bound.kind, split, tuning, bound.traits.trained_on)
    measurement = Measurement(bound, sample, bar or Bar(), backend or Default(), fresh=fresh)

    async def work() -> Card:
        async with Session(Store(store), **limits) as session:
            return await measurement.card(session)

    return run_blocking(work())


calibrate_pairwise = calibrate_judge
"""The same function, named for use with a judge with a `prefer` method."""


async def ask_about(judge: BoundJudge, sample: Sample, session: Session) -> list[Verdict]:
    """The judge's verdict on each item of the sample."""
    kind, examples = judge.kind, [item.example for item in sample.items]
    for name in kind.outputs:
        lacks_column = all(example.get(name) is None for example in examples)
        for item in sample.items:
            if lacks_column or kind.texts(item.example) is None:
                problem = f"no `{name}` to judge. Give {kind.labels_file}, or map your columns."
                raise sample.labels.error(item, problem)
    return await session.each(lambda e: judge.ask(kind.texts(e) or (), e, session), examples)


@attrs.frozen
class Answers:
    """A judge's verdicts on a sample."""

    verdicts: Sequence[Verdict]
    generation: int
    fitted: dict[str, Any]
    models: tuple[str, ...]
    """The models that gave a usable answer."""


@attrs.frozen
class Measurement:
    """One judge, to be measured on one sample."""

    judge: BoundJudge
    sample: Sample
    bar: Bar
    backend: StatsBackend
    old: Card | None = None
    fresh: bool = False
    metric: str = ""
    """The name under which versions of the rubric are compared. By default, the rubric's."""

    async def ask(self, session: Session) -> Answers:
        """Fit the judge if it needs that, and get its verdicts. A dry run stops here."""
        store, key = session.store, self.judge.key
        current = invalidation.generation_of(store, key, self.old)
        if self.fresh and not session.dry_run:
            invalidation.begin_fresh(store, key, self.old)
        pending = invalidation.pending_generation(store, key)
        if self.fresh and not pending:
            pending = invalidation.next_generation(current)
        generation, paid, verdicts = max(current, pending), session.cost.output_tokens, None
        asking = session.view(generation=generation)
        try:
            fit = self.judge.traits.fit
            fitted = dict(await fit(with_labels(self.sample.items), asking)) if fit else {}
            verdicts = await ask_about(judge := self.judge.fitted(fitted), self.sample, asking)
        finally:
            # Interrupted work resumes for free. If it never began, the cache stays as it was.
            if not session.dry_run and (verdicts or session.cost.output_tokens > paid):
                invalidation.keep_generation(store, key, generation)
        models = {name for verdict in verdicts for name in invalidation.models_of(verdict)}
        models.update(judge.traits.models)
        return Answers(verdicts, generation, fitted, tuple(sorted(models)))

    async def card(self, session: Session) -> Card:
        """Make the card. Raises CannotFinish when the judge's model is not answering."""
        judge, store, before = self.judge, session.store, session.cost
        answers = await self.ask(session)
        is_fresh = invalidation.pending_generation(store, judge.key) == answers.generation != 0
        all_new = session.cost.calls > before.calls and session.cost.cached == before.cached
        if not (is_fresh or all_new) and self._may_be_stale(answers):
            session.log("cache_left_behind", models=", ".join(answers.models))
            return await attrs.evolve(self, fresh=True).card(session)
        if judge.traits.check_verdicts:
            judge.traits.check_verdicts(answers.verdicts)
        temperatures = {t for v in answers.verdicts for t in invalidation.temperatures_of(v)}
        rubric, items = judge.rubric, self.sample.items
        seen = {rubric.fields_seen(item.example) for item in items} if rubric else set()
        card = attrs.evolve(
            tally_sample(judge.kind, self.sample, answers.verdicts, self.bar, self.backend, rubric),
            kind=judge.traits.kind,
            judge=(as_sent := _as_sent(judge.identity, temperatures)),
            configured=None if as_sent == judge.identity else judge.key,
            temperatures=tuple(sorted(temperatures, key=str)),
            models=answers.models,
            fitted=answers.fitted,
            generation=answers.generation,
            fields_seen=tuple(sorted(seen)),
            outputs=profile_outputs([item.example.output for item in items]),
        )
        if card.cause == "unscored":
            _stop_after_outage(answers.verdicts)
            [(why, _)] = Counter(item.reason for item in card.unscored).most_common(1)
            reasons = (*card.reasons, f"The commonest cause: {why.rstrip('.')}.")
            card = attrs.evolve(card, reasons=reasons)
        else:
            invalidation.end_fresh(store, judge.key)
            if self.sample.part != "tuning":
                invalidation.settle(store, card, self.old)
        session.log("calibrated", usable=card.usable, kappa=card.kappa, n=card.n)
        return self._with_history(card, store)

    def _may_be_stale(self, answers: Answers) -> bool:
        """Whether cached answers may come from a model that has since been replaced."""
        models = {name for v in answers.verdicts for name in invalidation.models_of(v)}
        if self.old and self.old.models and not self.old.void:
            return any(invalidation.change_from(self.old, v) for v in answers.verdicts)
        return bool(models) and all(invalidation.models_of(v) < models for v in answers.verdicts)

    def _with_history(self, card: Card, store: Store) -> Card:
        # Also for the tuning set, whose items a change of `split` could move to the final one.
        earlier = note_use(store, self.judge.identity, card.verdicts)
        if self.old and self.old.labels_hash == card.labels_hash:
            earlier = [*self.old.earlier_rubrics, *earlier]  # another machine may know more
        if card.part == "tuning":
            rubric = self.judge.rubric
            return with_changes(card, rubric, self.metric, store) if rubric else card
        return attrs.evolve(card, earlier_rubrics=tuple(dict.fromkeys(earlier)))


def _as_sent(identity: Any, sent: Collection[float | None]) -> Any:
    """An identity with None for each `temperature` that the provider refused."""
    if None in sent and isinstance(identity, list):
        return [_as_sent(part, sent) for part in identity]
    if None in sent and isinstance(identity, Mapping):
        return {
            name: None if name == "temperature" and part not in sent else _as_sent(part, sent)
            for name, part in identity.items()
        }
    return identity


def _stop_after_outage(verdicts: Sequence[Verdict]) -> None:
    """Unreadable replies count against the judge. Failed calls do not, so they make no card."""
    unscored = [verdict for verdict in verdicts if verdict.value is None]
    if 2 * len(failed := [verdict for verdict in unscored if verdict.failed]) > len(unscored):
        raise CannotFinish(
            f"no card was made: the judge's model gave no answer on {len(failed):,} of "
            f"{len(verdicts):,} labelled items ({failed[0].reason}). Fix the error, or retry later "
            "if it is temporary. The answers that it did give are cached."
        )
