"""Makes a card: from verdicts in hand, from a file of them, or by asking a judge."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from judgekit_core import Grade, InputError, Session, StatsBackend, Verdict
from judgekit_core.toolkit import (
    DEFAULT_FOLDER,
    PathLike,
    Redactor,
    Source,
    as_text,
    digest,
    parse_id,
    parse_label,
)
from judgekit_judges.calibration.bar import Bar
from judgekit_judges.calibration.card import Card, Mistake
from judgekit_judges.calibration.figures import Judged, figures
from judgekit_judges.calibration.procedure import Heard, Kind, Measurement
from judgekit_judges.calibration.sample import Sample, labels_for, select
from judgekit_judges.judges.pairwise import is_pairwise
from judgekit_stats.toolkit import Default, Labels, check_overlap, human_kappa, read_labels

MISTAKES_KEPT = 200
EXCERPT_CHARS = 400

ById = Mapping[Any, Any]


def calibrate(
    verdicts: ById,
    human: ById,
    slices: ById | None = None,
    *,
    clusters: ById | None = None,
    weights: ById | None = None,
    bar: Bar | None = None,
    backend: StatsBackend | None = None,
) -> Card:
    """Compare verdicts with people's labels, all as mappings by id.

    A verdict is a label (True, 0, "pass"), a Verdict or a Grade, so `run.scores(metric)` will do.
    A labelled item without one is unscored. The card names no judge, and so unlocks none.
    """
    said = _by_id("verdicts", verdicts, _as_verdict)
    labels = {id_: x for id_, x in _by_id("human", human, parse_label).items() if x is not None}
    if labels.keys().isdisjoint(said):
        raise InputError("no id has both a verdict and a label. Key both mappings by item id.")
    slice_of, cluster_of = _by_id("slices", slices, str), _by_id("clusters", clusters, str)
    check_overlap("slices", slice_of, labels)
    check_overlap("clusters", cluster_of, labels)
    weight_of = _by_id("weights", weights, _as_weight)
    if weight_of and (unweighted := labels.keys() - weight_of.keys()):
        raise InputError(f"weights: id {min(unweighted)!r} has none. Weigh every labelled item.")
    items = []
    for id_, label in labels.items():
        verdict = said.get(id_, Verdict(None, "no verdict was given"))
        group = slice_of.get(id_), cluster_of.get(id_), weight_of.get(id_, 1.0)
        items.append(Judged(id_, label, verdict.passed, *group, verdict.reason))
    labels_hash = digest(sorted(labels.items()))[:16]
    return _card(items, bar or Bar(), backend or Default(), labels_hash=labels_hash)


def calibrate_recorded(
    source: Source,
    columns: Mapping[str, str] | None = None,
    *,
    bar: Bar | None = None,
    backend: StatsBackend | None = None,
) -> Card:
    """The card for a table of `id`, `human`, `judge` and `slice`. It unlocks no judge."""
    sample = select(labels := read_labels(source, columns, parse_label).only())
    if all(item.example.get("judge") is None for item in labels):
        raise InputError(
            f"{labels.name}: no verdicts. Put them in a column called `judge`, "
            "or name yours with --column judge=YOURS."
        )
    verdicts = []
    for item in sample.items:
        try:
            passed = parse_label(item.example.get("judge"))
        except ValueError as error:
            raise labels.error(item, f"in `judge`, {error}") from None
        missing = "no verdict was recorded" if passed is None else ""
        verdicts.append(Verdict(passed, str(item.example.get("reason", missing))))
    return _sample_card(sample, verdicts, bar or Bar(), backend or Default())


def calibrate_judge(
    judge: Any,
    labels: Source | Labels,
    *,
    bar: Bar | None = None,
    split: float | None = None,
    tuning: bool = False,
    fresh: bool = False,
    columns: Mapping[str, str] | None = None,
    backend: StatsBackend | None = None,
    store: PathLike | None = DEFAULT_FOLDER,
    **limits: Any,
) -> Card:
    """Ask a judge about the labelled items, and return the card for exactly that judge.

    `split` is the share of the labels held for the final set, and `tuning` measures on the rest.
    `fresh` asks past the cache. `limits` go to the Session: budget, concurrency, timeout, seed.
    """
    if is_pairwise(judge):
        raise InputError("a pairwise judge has its own card. Use `calibrate_pairwise`.")
    if not callable(getattr(judge, "judge", judge)):
        raise InputError(
            f"{judge!r:.60} is not a judge. For a grader, use calibrate(run.scores(NAME), human)."
        )
    sample = select(labels_for(judge, labels, columns), split, tuning)
    return Measurement(POINTWISE, judge, sample, bar, backend, fresh=fresh).run(store, **limits)


async def ask_about(judge: Any, sample: Sample, session: Session) -> list[Verdict]:
    """The judge's verdict on each item of the sample."""
    for item in sample.items:
        if item.example.output is None:
            raise sample.labels.error(item, "no `output` to judge. Add the text that was labelled.")
    examples = [item.example for item in sample.items]
    return await session.each(lambda e: session.verdict(judge, e.output or "", e), examples)


def models_behind(verdict: Verdict) -> set[str]:
    return set() if verdict.passed is None else set(verdict.models)


def _heard(verdict: Verdict) -> Heard:
    scored = verdict.passed is not None
    details = verdict.details or {}
    answered = scored or all(details.get("replies") or ())
    silent = details.get("silent_members", {}) if scored else {}
    return Heard(models_behind(verdict), scored, None if answered else verdict.reason, silent)


def _sample_card(
    sample: Sample, verdicts: Sequence[Verdict], bar: Bar, backend: StatsBackend
) -> Card:
    redact = Redactor()  # a card quotes the items, and is often committed
    items = [
        Judged(
            item.id,
            bool(item.label),
            verdict.passed,
            item.example.slice,
            item.example.cluster,
            weight,
            redact(str(verdict.reason)),
            redact(item.example.output or ""),
            redact(as_text(item.example.get("input", ""))),
        )
        for item, verdict, weight in zip(sample.items, verdicts, sample.weights, strict=True)
    ]
    people = human_kappa([*sample.items, *sample.disputed], backend)
    card = _card(items, bar, backend, labels_hash=sample.hash, part=sample.part, human_kappa=people)
    return attrs.evolve(card, notes=(*card.notes, *sample.notes))


POINTWISE = Kind(
    card=Card,
    bar=Bar,
    labels="a file of items with `output` and `human` (`judgekit label` makes one)",
    select=select,
    ask=ask_about,
    heard=_heard,
    tally=_sample_card,
)


def _card(items: Sequence[Judged], bar: Bar, backend: StatsBackend, **about: Any) -> Card:
    by_slice = defaultdict(list)
    for item in items:
        if item.slice is not None:
            by_slice[item.slice].append(item)
    overall = figures(items, backend)
    slices = {name: figures(by_slice[name], backend) for name in sorted(by_slice)}
    shortfalls = bar.shortfalls(overall, slices)
    weighted = len({item.weight for item in items}) > 1

    def mistakes(judge: bool | None) -> tuple[Mistake, ...]:
        wrong = [item for item in items if item.judge is judge and item.human is not judge]
        return tuple(map(_mistake, wrong[:MISTAKES_KEPT]))

    return Card(
        bar=bar,
        overall=overall,
        slices=slices,
        cause=shortfalls[0].cause if shortfalls else None,
        reasons=tuple(shortfall.text for shortfall in shortfalls),
        notes=("The estimates use the sampling weights; the counts do not.",) * weighted,
        missed=mistakes(True),
        false_alarms=mistakes(False),
        unscored=mistakes(None),
        verdicts={item.id: item.judge for item in items},
        **about,
    )


def _mistake(item: Judged) -> Mistake:
    texts = item.output, item.reason, item.input
    return Mistake(item.id, item.slice, *(text[:EXCERPT_CHARS] for text in texts))


def _by_id(name: str, given: ById | None, parse: Callable[[Any], Any]) -> dict[str, Any]:
    if given is not None and not hasattr(given, "items"):
        raise InputError(f"{name} must be a mapping by item id, not a {type(given).__name__}.")
    values = {}
    for key, value in () if given is None else given.items():
        try:
            if (id_ := parse_id(key)) in values:
                raise ValueError("it is there twice. Keep one.")
            if value is not None:
                values[id_] = parse(value)
        except ValueError as error:
            raise InputError(f"{name}, id {key!r}: {error}") from None
    return values


def _as_verdict(value: Any) -> Verdict:
    if isinstance(value, Grade):
        return Verdict(parse_label(value.value), value.reason)
    if isinstance(value, Verdict):
        return Verdict(parse_label(value.passed), value.reason)
    return Verdict(parse_label(value))


def _as_weight(value: Any) -> float:
    if not 0 < (weight := float(value)) < math.inf:
        raise ValueError(f"the weight is {value}. Write 1 over the item's chance of being picked.")
    return weight
