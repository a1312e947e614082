"""A bake-off: a pairwise judge sets two runs' outputs against each other, item by item."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs

from judgekit_core import (
    Bill,
    Config,
    Example,
    InputError,
    Item,
    JudgeNotCalibrated,
    Registry,
    Run,
    Session,
    StatsBackend,
    Store,
    load_config,
    load_dataset,
    load_run,
)
from judgekit_core.toolkit import (
    DEFAULT_CONFIG,
    DEFAULT_FOLDER,
    PathLike,
    Source,
    digest,
    is_run_file,
    progress_bar,
    run_blocking,
    unknown,
)
from judgekit_judges.bakeoffs.win_rates import Bakeoff, Match
from judgekit_judges.calibration.card import Card
from judgekit_judges.calibration.configured import configured
from judgekit_judges.calibration.scoring import Scorer, scorer
from judgekit_judges.evidence import unit_of
from judgekit_judges.judges.pairs import Side
from judgekit_judges.kinds.base import bind
from judgekit_judges.kinds.pairwise import orders_of
from judgekit_stats.toolkit import Default


@attrs.frozen
class _Entry:
    """One run's answer to one item."""

    example: Example
    unscored: str | None = None
    """Why there is no output, when that is not the system's fault."""


@attrs.frozen
class _Pairing:
    example: Example
    a: _Entry
    b: _Entry


def bakeoff(
    a: Run | Source,
    b: Run | Source,
    judge: object,
    card: Card | PathLike | None = None,
    *,
    dataset: Source | Iterable[Example] | None = None,
    shared: bool = False,
    draft: bool = False,
    registry: Registry | None = None,
    store: PathLike | None = DEFAULT_FOLDER,
    **limits: Any,
) -> Bakeoff:
    """Which of two runs, or of two tables with `output`, a judge with a usable card prefers.

    `dataset` supplies what a run does not record, such as `context`. A `draft` needs no card and
    names no winner. `limits` go to the Session: budget, concurrency, timeout, seed.
    """
    if not (bound := bind(judge, registry)).kind.compares:
        raise InputError("a bake-off needs a pairwise judge, one with a `prefer` method.")
    if card is None and not draft:
        raise JudgeNotCalibrated(
            "The judge has no card. Make one with `calibrate_judge`, or pass draft=True."
        )
    ready = scorer(bound, card)
    pairings = pairings_of(a, b, () if dataset is None else load_dataset(dataset), shared)

    async def work() -> Bakeoff:
        async with Session(Store(store), **limits) as session:
            return await _compare((a, b), pairings, ready.prepare(session), session, Default())

    return run_blocking(work())


def bakeoff_project(
    a: Run | Source,
    b: Run | Source,
    config: PathLike | Config = DEFAULT_CONFIG,
    metric: str | None = None,
    *,
    shared: bool = False,
    dry_run: bool = False,
    registry: Registry | None = None,
    **overrides: Any,
) -> Bakeoff | Bill:
    """`bakeoff` with a config's pairwise judge, which is calibrated first if no card matches.

    `overrides` are those of `Config.harness`. A dry run returns the bill.
    """
    project = load_config(config, registry)
    judged = configured(project, _pairwise_metric(project, metric))
    pairings = pairings_of(a, b, project.load_dataset(), shared)

    async def work() -> Bakeoff | Bill:
        async with project.session(dry_run, **overrides) as session:
            ready, backend = (
                await judged.prepare(session),
                project.registry.stats_backend(project.stats),
            )
            result = await _compare((a, b), pairings, ready, session, backend)
            return Bill.of(session) if dry_run else result

    return run_blocking(work())


def _pairwise_metric(config: Config, name: str | None) -> str:
    scored = config.scored_metrics()
    if not (names := [metric for metric in config.metrics if metric not in scored]):
        raise InputError(f'{config.path}: no pairwise judge. Add a metric with use = "pairwise".')
    if name is None and len(names) > 1:
        raise InputError(f"{config.path}: choose a judge with --metric: {', '.join(names)}.")
    if name is not None and name not in names:
        raise unknown("pairwise metric", name, names, str(config.path))
    return name or names[0]


async def _compare(
    runs: tuple[Run | Source, Run | Source],
    pairings: Sequence[_Pairing],
    judge: Scorer,
    session: Session,
    backend: StatsBackend,
) -> Bakeoff:
    session = judge.view(session)

    async def match(pairing: _Pairing) -> Match:
        item, a, b = pairing.example, pairing.a.example.output, pairing.b.example.output
        about = item.id, item.slice, unit_of(item, a or "", b or "")
        if a is None or b is None:
            return Match(*about, *_by_default(pairing))
        verdict = await judge.verdict((a, b), item, session)
        winner: Any = verdict.label
        flipped = winner is not None and len(set(orders_of(verdict))) > 1
        return Match(*about, winner, verdict.reason, flipped, (len(a), len(b)))

    matches: list[Match] = []
    with progress_bar(len(pairings), None) as advance:

        def take(result: Match) -> None:
            matches.append(result)
            advance()

        await session.stream(match, pairings, take)
    names = _name(runs[0], "A"), _name(runs[1], "B")
    return Bakeoff(names, matches, judge.judge.identity, judge.card, session.cost, backend)


def _by_default(pairing: _Pairing) -> tuple[Side | None, str]:
    """A system that breaks loses the item. A provider that breaks leaves it unscored."""
    if why := pairing.a.unscored or pairing.b.unscored:
        return None, why
    if pairing.a.example.output is not None:
        return "a", "B gave no output."
    if pairing.b.example.output is not None:
        return "b", "A gave no output."
    return "tie", "Neither gave an output."


def _name(source: Any, fallback: str) -> str:
    path = source.path if isinstance(source, Run) else source
    return os.fspath(path) if isinstance(path, str | os.PathLike) else fallback


def _entries(source: Run | Source, name: str) -> dict[str, _Entry]:
    if isinstance(source, str | os.PathLike) and is_run_file(source):
        source = load_run(source)
    if isinstance(source, Run):
        entries = {item.id: _entry(item) for item in source}
    else:
        entries = {example.id: _Entry(example) for example in load_dataset(source)}
    if all(entry.example.output is None for entry in entries.values()):
        raise InputError(f"{name}: no item has an `output`. Give a run, or a table with outputs.")
    return entries


def _entry(item: Item) -> _Entry:
    fields = item.input, item.expected, item.output, item.context, item.slice, item.cluster
    scores = item.tries[0].scores if item.tries else item.scores
    blameless = item.output is None and all(score is None for score in scores.values())
    return _Entry(Example(item.id, *fields), (item.error or "no output") if blameless else None)


def pairings_of(a: Any, b: Any, dataset: Iterable[Example], shared: bool) -> list[_Pairing]:
    names = _name(a, "A"), _name(b, "B")
    first, second = _entries(a, names[0]), _entries(b, names[1])
    common = [id_ for id_, entry in first.items() if id_ in second and _same(entry, second[id_])]
    if not common:
        raise InputError("{} and {} share no item. Run both on one dataset.".format(*names))
    if not shared and (odd := {*first, *second}.difference(common)):
        raise InputError(
            f"{names[0]} and {names[1]} differ in {len(odd):,} of their items, such as "
            f"{min(odd)!r}, which one lacks or has with another input. Run both on one dataset, "
            f"or compare the {len(common):,} that they share, with --shared."
        )
    known = {example.id: example for example in dataset if example.id in first}
    return [_pairing(first[id_], second[id_], known) for id_ in common]


def _same(a: _Entry, b: _Entry) -> bool:
    inputs = a.example.input, b.example.input
    return None in inputs or inputs[0] == inputs[1]


def _pairing(a: _Entry, b: _Entry, dataset: Mapping[str, Example]) -> _Pairing:
    """The item as the judge sees it, which must not depend on which run is called A."""
    sources = sorted((a.example, b.example), key=digest)
    if (known := dataset.get(a.example.id)) and all(_same(_Entry(known), e) for e in (a, b)):
        sources.append(known)
    values = {
        name: next((source.get(name) for source in sources if source.get(name) is not None), None)
        for name in ("input", "expected", "context", "slice", "cluster")
    }
    if a.example.context and b.example.context and a.example.context != b.example.context:
        # Each system retrieved its own, and each output deserves to be read beside it.
        values["context"] = sorted({p.text for e in (a, b) for p in e.example.passages})
    fields = {name: value for source in reversed(sources) for name, value in source.fields.items()}
    return _Pairing(Example(a.example.id, **values, fields=fields), a, b)
