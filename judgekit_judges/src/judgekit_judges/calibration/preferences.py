"""Makes a pairwise judge's card from people's preferences."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import attrs

from judgekit_core import InputError, Session, StatsBackend
from judgekit_core.toolkit import DEFAULT_FOLDER, PathLike, Source
from judgekit_judges.calibration.bar import CAUSES
from judgekit_judges.calibration.card import Mistake
from judgekit_judges.calibration.measure import EXCERPT_CHARS, MISTAKES_KEPT
from judgekit_judges.calibration.pairwise_card import ANSWERS, SIDES, PairFigures
from judgekit_judges.calibration.pairwise_card import PairwiseBar as PairwiseBar
from judgekit_judges.calibration.pairwise_card import PairwiseCard as PairwiseCard
from judgekit_judges.calibration.procedure import Heard, Kind, Measurement
from judgekit_judges.calibration.sample import Sample, labels_for, select
from judgekit_judges.judges.pairs import is_pair, outputs_of, unit_of
from judgekit_judges.judges.pairwise import Preference, both_orders, is_pairwise
from judgekit_judges.probes.position import Position
from judgekit_stats.toolkit import Default, Labelled, Labels, human_kappa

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
    sample = _select(labels_for(judge, labels, columns))
    return Measurement(PAIRWISE, judge, sample, bar, backend, fresh=fresh).run(store, **limits)


def _select(labels: Labels, split: float | None = None, tuning: bool = False) -> Sample:
    if split is not None or tuning:
        raise InputError("a pairwise judge's card has no tuning set. Remove `split` and --tuning.")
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
    weight: float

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


async def _ask(judge: Any, sample: Sample, session: Session) -> list[Preference]:
    pairs = [item.example for item in sample.items]
    return await session.each(lambda p: both_orders(judge, *outputs_of(p), p, session), pairs)


def _heard(preference: Preference) -> Heard:
    failure = preference.reason if preference.unanswered else None
    return Heard(preference.models, preference.winner is not None, failure)


def _card(
    sample: Sample, preferences: Sequence[Preference], bar: PairwiseBar, backend: StatsBackend
) -> PairwiseCard:
    pairs = list(map(_Judged, sample.items, preferences, sample.weights))
    by_slice = defaultdict(list)
    for pair in pairs:
        if (name := pair.item.example.slice) is not None:
            by_slice[name].append(pair)
    overall = _figures(pairs, backend)
    slices = {name: _figures(by_slice[name], backend) for name in sorted(by_slice)}
    position = Position().measure(preferences, [p.unit for p in pairs])
    shortfalls = [*bar.shortfalls(overall, slices), *bar.of_position(position)]
    shortfalls.sort(key=lambda shortfall: list(CAUSES).index(shortfall.cause))
    wrong = [pair for pair in pairs if pair.preference.winner not in (None, pair.item.label)]
    wrong.sort(key=lambda pair: "tie" in pair.sides)
    unscored = [pair for pair in pairs if pair.preference.winner is None]
    weighted = ("Kappa uses the sampling weights; the rest does not.",) if _weights(pairs) else ()
    return PairwiseCard(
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
    weights = [pair.weight for pair in pairs]
    return weights if len(set(weights)) > 1 else []


PAIRWISE = Kind(
    card=PairwiseCard,
    bar=PairwiseBar,
    labels=_LABELS,
    select=_select,
    ask=_ask,
    heard=_heard,
    tally=_card,
)
