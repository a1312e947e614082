"""A bake-off: a pairwise judge sets two runs' outputs against each other, item by item."""

from collections.abc import Iterable, Sequence
from typing import Any

from judgekit_core import (
    Bill,
    Config,
    Example,
    InputError,
    JudgeNotCalibrated,
    Registry,
    Run,
    Session,
    StatsBackend,
    Store,
    load_config,
    load_dataset,
)
from judgekit_core.toolkit import (
    DEFAULT_CONFIG,
    DEFAULT_FOLDER,
    PathLike,
    Source,
    progress_bar,
    run_blocking,
    unknown,
)
from judgekit_judges.bakeoffs.pairing import Pairing, name_of, pairings_of
from judgekit_judges.bakeoffs.win_rates import Bakeoff, Match
from judgekit_judges.calibration.card import Card
from judgekit_judges.calibration.configured import configured
from judgekit_judges.calibration.scoring import Scorer, scorer
from judgekit_judges.evidence import unit_of
from judgekit_judges.kinds.base import bind
from judgekit_judges.kinds.pairwise import orders_of
from judgekit_stats.toolkit import Default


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
    pairings: Sequence[Pairing],
    judge: Scorer,
    session: Session,
    backend: StatsBackend,
) -> Bakeoff:
    session = judge.view(session)

    async def match(pairing: Pairing) -> Match:
        item, a, b = pairing.pair, pairing.a.output, pairing.b.output
        about = item.id, item.slice, unit_of(item, a or "", b or "")
        if a is None or b is None:
            return Match(*about, *pairing.by_default(), pair=item)
        verdict = await judge.verdict((a, b), item, session)
        winner: Any = verdict.label
        flipped = winner is not None and len(set(orders_of(verdict))) > 1
        return Match(*about, winner, verdict.reason, flipped, (len(a), len(b)), pair=item)

    matches: list[Match] = []
    with progress_bar(len(pairings), None) as advance:

        def take(result: Match) -> None:
            matches.append(result)
            advance()

        await session.stream(match, pairings, take)
    names = name_of(runs[0], "A"), name_of(runs[1], "B")
    return Bakeoff(names, matches, judge.judge.identity, judge.card, session.cost, backend)
