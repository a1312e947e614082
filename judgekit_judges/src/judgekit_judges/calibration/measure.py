"""Makes a card: from verdicts in hand, from a file of them, or by asking a judge."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

import attrs

from judgekit_core.calls.session import Session
from judgekit_core.calls.threads import run_blocking
from judgekit_core.codec import as_text, digest, plain
from judgekit_core.errors import CannotFinish, InputError
from judgekit_core.files import PathLike
from judgekit_core.identity import identify
from judgekit_core.protocols import StatsBackend
from judgekit_core.records import Grade, Verdict
from judgekit_core.secrets import Redactor
from judgekit_core.store import DEFAULT_FOLDER, Store
from judgekit_core.tables.cells import parse_id, parse_label
from judgekit_core.tables.reader import Source
from judgekit_judges.calibration import voiding
from judgekit_judges.calibration.bar import Bar
from judgekit_judges.calibration.card import Card, Mistake
from judgekit_judges.calibration.figures import Judged, figures
from judgekit_judges.calibration.holdout import note_use
from judgekit_judges.calibration.sample import Sample, read_pass_fail, select
from judgekit_judges.judges.pairwise import is_pairwise
from judgekit_stats.backends.default import Default
from judgekit_stats.labels import Labels
from judgekit_stats.raters.pairs import human_kappa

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
    sample = select(labels := read_pass_fail(source, columns).only())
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
    criterion = getattr(getattr(judge, "rubric", None), "name", None)
    sample = select(read_pass_fail(labels, columns).only(criterion), split, tuning)

    async def work() -> Card:
        async with Session(Store(store), **limits) as session:
            asking = session.view(fresh=fresh)
            return await measure(judge, sample, bar or Bar(), backend or Default(), asking)

    return run_blocking(work())


async def ask_about(judge: Any, sample: Sample, session: Session) -> list[Verdict]:
    """The judge's verdict on each item of the sample."""
    for item in sample.items:
        if item.example.output is None:
            raise sample.labels.error(item, "no `output` to judge. Add the text that was labelled.")
    examples = [item.example for item in sample.items]
    return await session.each(lambda e: session.verdict(judge, e.output or "", e), examples)


async def measure(
    judge: Any, sample: Sample, bar: Bar, backend: StatsBackend, session: Session
) -> Card:
    """Ask the judge and make its card. Raises CannotFinish when its model is not answering."""
    identity, store = plain(identify(judge)), session.store
    if voiding.recall(store, identity):  # the cache speaks for a judge that is no more
        session = session.view(fresh=True)
    verdicts = await ask_about(judge, sample, session)
    if not session.fresh and all(set(v.models) != _models(verdicts) for v in verdicts):
        # Old answers from the cache and new ones from another model would make one card for two.
        verdicts = await ask_about(judge, sample, session.view(fresh=True))
    card = _sample_card(sample, verdicts, bar, backend)
    card = attrs.evolve(card, judge=identity, models=tuple(sorted(_models(verdicts))))
    if card.cause == "unscored":
        _stop_if_unanswered(verdicts)
    elif sample.part != "tuning":
        voiding.lift(store, identity)
    # Also for the tuning set, whose items a change of `split` could move to the final one.
    earlier = note_use(store, identity, card.verdicts)
    session.log("calibrated", usable=card.usable, kappa=card.kappa, n=card.n)
    return attrs.evolve(card, earlier_rubrics=() if sample.part == "tuning" else tuple(earlier))


def _models(verdicts: Sequence[Verdict]) -> set[str]:
    return {model for verdict in verdicts if verdict.passed is not None for model in verdict.models}


def _stop_if_unanswered(verdicts: Sequence[Verdict]) -> None:
    """Replies that cannot be read count against the judge. Calls that failed do not."""
    unscored = [verdict for verdict in verdicts if verdict.passed is None]
    replies = [(verdict.details or {}).get("replies") for verdict in unscored]
    silent = [v for v, texts in zip(unscored, replies, strict=True) if texts and not all(texts)]
    if 2 * len(silent) > len(unscored):
        raise CannotFinish(
            f"no card was made: the judge's model gave no answer on {len(silent):,} of "
            f"{len(verdicts):,} labelled items ({silent[0].reason}). Run again: the answers that "
            "it did give are cached."
        )


def _sample_card(
    sample: Sample, verdicts: Sequence[Verdict], bar: Bar, backend: StatsBackend
) -> Card:
    # Labels from a plain random sample stand for as much as a weighted one does on average.
    usual = fmean([item.weight for item in sample.items if item.weight] or [1.0])
    redact = Redactor()  # a card quotes the items, and is often committed
    items = [
        Judged(
            item.id,
            bool(item.label),
            verdict.passed,
            item.example.slice,
            item.example.cluster,
            item.weight or usual,
            redact(str(verdict.reason)),
            redact(item.example.output or ""),
            redact(as_text(item.example.get("input", ""))),
        )
        for item, verdict in zip(sample.items, verdicts, strict=True)
    ]
    people = human_kappa([*sample.items, *sample.disputed], backend)
    card = _card(items, bar, backend, labels_hash=sample.hash, part=sample.part, human_kappa=people)
    return attrs.evolve(card, notes=(*card.notes, *sample.notes))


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
