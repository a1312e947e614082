"""Makes a pairwise judge's card from people's preferences, and keeps it for a project."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from statistics import fmean
from typing import Any

import attrs

from judgekit_core.calls.session import Session
from judgekit_core.calls.threads import run_blocking
from judgekit_core.codec import plain
from judgekit_core.config import Config
from judgekit_core.errors import CannotFinish, InputError, JudgeNotCalibrated
from judgekit_core.files import PathLike
from judgekit_core.identity import identify
from judgekit_core.protocols import StatsBackend
from judgekit_core.store import DEFAULT_FOLDER, Store
from judgekit_core.tables.reader import Source
from judgekit_judges.calibration import voiding
from judgekit_judges.calibration.bar import CAUSES
from judgekit_judges.calibration.card import Mistake, load_card, require
from judgekit_judges.calibration.configured import JudgedMetric, bar_of, configured
from judgekit_judges.calibration.measure import EXCERPT_CHARS, MISTAKES_KEPT
from judgekit_judges.calibration.pairwise_card import ANSWERS, SIDES, PairFigures
from judgekit_judges.calibration.pairwise_card import PairwiseBar as PairwiseBar
from judgekit_judges.calibration.pairwise_card import PairwiseCard as PairwiseCard
from judgekit_judges.calibration.sample import Sample, select
from judgekit_judges.judges.pairs import is_pair, outputs_of, unit_of
from judgekit_judges.judges.pairwise import Preference, both_orders, is_pairwise
from judgekit_judges.probes.items import labels_for
from judgekit_judges.probes.position import Position
from judgekit_stats.backends.default import Default
from judgekit_stats.labels import Labelled, Labels
from judgekit_stats.raters.pairs import human_kappa

_MIRROR = {"a": "b", "b": "a", "tie": "tie"}
_LABELS = "a file of pairs with `output_a`, `output_b` and `human` (a, b or tie)"


def calibrate_pairwise(
    judge: Any,
    labels: Source | Labels,
    *,
    bar: PairwiseBar | None = None,
    fresh: bool = False,
    columns: Mapping[str, str] | None = None,
    backend: StatsBackend | None = None,
    store: PathLike | None = DEFAULT_FOLDER,
    **limits: Any,
) -> PairwiseCard:
    """Ask a judge about each labelled pair in both orders, and return its card.

    `fresh` asks past the cache. `limits` go to the Session: budget, concurrency, timeout, seed.
    """
    if not is_pairwise(judge):
        raise InputError("this judge has no `prefer` method. For its card, use `calibrate_judge`.")
    sample = _sample(labels_for(judge, labels, columns, None))

    async def work() -> PairwiseCard:
        async with Session(Store(store), **limits) as session:
            asking = session.view(fresh=fresh)
            return await _measure(judge, sample, bar or PairwiseBar(), backend or Default(), asking)

    return run_blocking(work())


async def configured_card(config: Config, name: str, session: Session) -> PairwiseCard | None:
    """Measure a project's pairwise judge and keep its card. A dry run only adds to the bill."""
    metric = configured(config, name)
    sample, bar, old = _sample_of(metric), _bar_of(metric), _stored(metric, session.store)
    if (old and old.void) or voiding.recall(session.store, identify(metric.judge)):
        session = session.view(fresh=True)
    if session.dry_run:
        await _ask(metric.judge, sample, session)
        return None
    backend = config.registry.stats_backend(config.stats)
    card = await _measure(metric.judge, sample, bar, backend, session)
    if old and plain(attrs.evolve(card, created=old.created)) == plain(old) and not session.fresh:
        return old  # with its date, so that a committed file does not change for nothing
    if card.cause != "unscored":
        card.save(metric.card_path)
    return card


async def usable_card(metric: JudgedMetric, session: Session) -> PairwiseCard | None:
    """The card that lets the judge decide, made now if none matches. None in a dry run only."""
    card, bar = _stored(metric, session.store), _bar_of(metric)
    labels_hash = metric.options.labels and _sample_of(metric).hash
    try:
        if card and card.void:
            require(card)
        if not card and (void := voiding.recall(session.store, identify(metric.judge))):
            raise JudgeNotCalibrated(f"Its card is void: {void.reason}. Run `judgekit calibrate`.")
        if metric.options.labels is None:
            if not (card and card.bar == bar):
                raise JudgeNotCalibrated(
                    f"No card matches it and its bar. Add `labels`, {_LABELS}, or set "
                    "`draft = true` to try the judge out."
                )
        elif not (card and card.usable and card.bar == bar and card.labels_hash == labels_hash):
            card = await configured_card(metric.config, metric.name, session)
        return card and require(card, metric.judge)
    except JudgeNotCalibrated as refusal:
        message = f"The judge of {metric.name!r} may not decide. {refusal}"
        raise JudgeNotCalibrated(message, refusal.report) from None


def _stored(metric: JudgedMetric, store: Store) -> PairwiseCard | None:
    path = metric.card_path
    if not path.exists() or (card := load_card(path, PairwiseCard)).mismatch(metric.judge):
        return None
    return voiding.as_it_stands(card, store)


def _bar_of(metric: JudgedMetric) -> PairwiseBar:
    return bar_of(metric.options.bar, metric.config.registry, PairwiseBar)


def _sample_of(metric: JudgedMetric) -> Sample:
    options, where = metric.options, f"{metric.config.path}, [metrics.{metric.name}]"
    if options.labels is None:
        raise InputError(f"{where}: no `labels`. Name {_LABELS}.")
    if options.split is not None:
        raise InputError(f"{where}: a pairwise judge's card has no tuning set. Remove `split`.")
    return _sample(labels_for(metric.judge, options.labels, options.label_columns, metric.name))


def _sample(labels: Labels) -> Sample:
    if not any(item.by_rater for item in labels):
        raise InputError(f"{labels.name}: no preferences. Write a, b or tie in `human`.")
    sample = select(labels)
    for side in ("output_a", "output_b"):
        if all(item.example.get(side) is None for item in sample.items):
            raise InputError(f"{labels.name}: no `{side}`. Give {_LABELS}, or map your columns.")
    for item in sample.items:
        if not is_pair(item.example):
            raise labels.error(
                item, "no `output_a` and `output_b`. Add the texts that were compared."
            )
    return sample


@attrs.frozen
class _Judged:
    item: Labelled
    preference: Preference

    @property
    def sides(self) -> tuple[str, str]:
        """People's winner and the judge's."""
        return str(self.item.label), self.preference.winner or "unscored"

    @property
    def unit(self) -> Hashable:
        return unit_of(self.item.example, *outputs_of(self.item.example))

    def mistake(self) -> Mistake:
        said = "People: {}. Judge: {}. ".format(*self.sides) if self.preference.winner else ""
        reason = said + self.preference.reason[:EXCERPT_CHARS]
        return Mistake(self.item.id, self.item.example.slice, "", reason)


async def _ask(judge: Any, sample: Sample, session: Session) -> list[_Judged]:
    async def one(item: Labelled) -> _Judged:
        pair = item.example
        return _Judged(item, await both_orders(judge, *outputs_of(pair), pair, session))

    return await session.each(one, sample.items)


async def _measure(
    judge: Any, sample: Sample, bar: PairwiseBar, backend: StatsBackend, session: Session
) -> PairwiseCard:
    identity = plain(identify(judge))
    if voiding.recall(session.store, identity):  # the cache speaks for a judge that is no more
        session = session.view(fresh=True)
    pairs = await _ask(judge, sample, session)
    if not session.fresh and all(pair.preference.models != _models(pairs) for pair in pairs):
        # Old answers from the cache and new ones from another model would make one card for two.
        pairs = await _ask(judge, sample, session.view(fresh=True))
    card = _card(pairs, sample, bar, backend, identity)
    if card.cause != "unscored":
        voiding.lift(session.store, identity)
    elif 2 * len(silent := [p for p in pairs if p.preference.unanswered]) > card.overall.unscored:
        raise CannotFinish(
            f"no card was made: the judge gave no answer on {len(silent):,} of {len(pairs):,} "
            f"pairs ({silent[0].preference.reason}). Run again: what it did answer is cached."
        )
    session.log("calibrated", usable=card.usable, kappa=card.kappa, n=card.n)
    return card


def _models(pairs: Sequence[_Judged]) -> set[str]:
    return {model for pair in pairs for model in pair.preference.models}


def _card(
    pairs: Sequence[_Judged],
    sample: Sample,
    bar: PairwiseBar,
    backend: StatsBackend,
    identity: Mapping[str, Any],
) -> PairwiseCard:
    by_slice = defaultdict(list)
    for pair in pairs:
        if (name := pair.item.example.slice) is not None:
            by_slice[name].append(pair)
    overall = _figures(pairs, backend)
    slices = {name: _figures(by_slice[name], backend) for name in sorted(by_slice)}
    position = Position().measure([p.preference for p in pairs], [p.unit for p in pairs])
    shortfalls = [*bar.shortfalls(overall, slices), *bar.of_position(position)]
    shortfalls.sort(key=lambda shortfall: list(CAUSES).index(shortfall.cause))
    wrong = [pair for pair in pairs if pair.preference.winner not in (None, pair.item.label)]
    wrong.sort(key=lambda pair: "tie" in pair.sides)
    unscored = [pair for pair in pairs if pair.preference.winner is None]
    weighted = ("Kappa uses the sampling weights; the rest does not.",) if _weights(pairs) else ()
    return PairwiseCard(
        judge=identity,
        models=tuple(sorted(_models(pairs))),
        labels_hash=sample.hash,
        cause=shortfalls[0].cause if shortfalls else None,
        reasons=tuple(shortfall.text for shortfall in shortfalls),
        bar=bar,
        overall=overall,
        slices=slices,
        position=position,
        human_kappa=human_kappa([*sample.items, *sample.disputed], backend),
        notes=(*weighted, *sample.notes),
        mistakes=tuple(pair.mistake() for pair in wrong[:MISTAKES_KEPT]),
        unscored=tuple(pair.mistake() for pair in unscored[:MISTAKES_KEPT]),
    )


def _figures(pairs: Sequence[_Judged], backend: StatsBackend) -> PairFigures:
    counts = Counter(pair.sides for pair in pairs)
    scored = [pair for pair in pairs if pair.preference.winner]
    sides, units = [pair.sides for pair in scored], [pair.unit for pair in scored]
    # Each pair counts once more with its sides renamed, in the same unit. Otherwise a file that
    # always calls the better output a would give every judge a kappa of 0.
    mirrored = [*sides, *((_MIRROR[human], _MIRROR[said]) for human, said in sides)]
    people, judge = [human for human, _ in mirrored], [said for _, said in mirrored]
    if weights := _weights(scored):
        kappa = Default().kappa(people, judge, units * 2, weights * 2)
    else:
        kappa = backend.kappa(people, judge, units * 2)
    return PairFigures(
        {human: {said: counts[human, said] for said in ANSWERS} for human in SIDES},
        backend.rate([float(human == said) for human, said in sides], units),
        attrs.evolve(kappa, n=len(scored)),
    )


def _weights(pairs: Sequence[_Judged]) -> list[float]:
    """The sampling weights, or none when they are all alike."""
    known = [pair.item.weight for pair in pairs if pair.item.weight]
    usual = fmean(known or [1.0])
    return [pair.item.weight or usual for pair in pairs] if len(set(known)) > 1 else []
