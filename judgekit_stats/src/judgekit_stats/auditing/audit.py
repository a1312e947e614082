"""Measures a gate on the user's own data."""

import itertools
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from judgekit_core import Config, Estimate, Gate, InputError, Registry, Scale, load_config, load_run
from judgekit_core.toolkit import PathLike, unknown
from judgekit_stats.auditing.findings import MOST_ITEMS, TARGET_POWER, Audit, Flaky, Power, Stopping
from judgekit_stats.auditing.reruns import Drop, Reruns
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.matching import same_items, same_metrics
from judgekit_stats.comparing.pairing import aligned, compare, marked
from judgekit_stats.comparing.scores import Scored, Scores, read_scores, refuse_partial
from judgekit_stats.exact import check_share, wilson
from judgekit_stats.gates.floors import Limits
from judgekit_stats.gates.outlook import is_foreseeable
from judgekit_stats.gates.policy import (
    HARNESS_OPTIONS,
    MAX_RECHECKS,
    RECHECKS,
    Policy,
    baseline_of,
    read_policy,
    stored_rounds,
)

DROPS = (0.02, 0.05, 0.1, 0.15, 0.2)
QUANTITY_DROPS = (0.05, 0.1, 0.25, 0.5, 1.0)
RERUNS = 10_000
ITEM_RERUNS = 3_000_000
"""By default a large set gets fewer reruns, so that an audit takes about as long at any size."""
TRIES = 4
MOST_REAL_PAIRS = 30
FLAKIEST = 10


def audit(
    runs: Scored | Sequence[Scored] | Config,
    use: Gate[Comparison] | str | None = None,
    *,
    config: PathLike | Config | None = None,
    slices: Mapping[Any, Any] | None = None,
    clusters: Mapping[Any, Any] | None = None,
    metrics: Collection[str] = (),
    lower_is_better: Collection[str] | bool = (),
    scales: Mapping[str, Scale] | Scale | None = None,
    columns: Mapping[str, str] | None = None,
    drop: float = 0.05,
    drop_in: str | None = None,
    reruns: int | None = None,
    seed: int = 0,
    registry: Registry | None = None,
    **settings: Any,
) -> Audit:
    """Measure how often a gate blocks when nothing changed, and how often it catches a drop.

    `runs` is a run with repeats; a list of runs, tables or mappings from one system; or a config,
    whose system is then run. The gate is `use` with `settings`, which override `[gate]`.
    """
    check_share("drop", drop)
    if reruns is not None and not 1 <= reruns <= 100 * RERUNS:
        raise InputError(f"reruns is {reruns}. Choose from 1 to {100 * RERUNS:,}.")
    overrides = {name: settings.pop(name, None) for name in HARNESS_OPTIONS}
    given: Sequence[Any] = runs if isinstance(runs, list | tuple) else [runs]
    if len(given) == 1 and _is_config(given[0]):
        config, given = given[0], []
    project = load_config(config, registry) if config else None
    policy = read_policy(project, {"use": use, **settings}, registry, metrics)
    repeats = project.repeats if project else 1
    if project and not given:
        overrides["repeats"] = overrides["repeats"] or TRIES * repeats
        harness = project.harness(metrics, **overrides)
        given = [harness.run(project.load_dataset(), project.build_system())]
    sides = [
        refuse_partial(read_scores(run, f"run {n}", columns), "audited")
        for n, run in enumerate(given, 1)
    ]
    pool = marked(_pooled(sides, metrics, 2 * repeats), lower_is_better, scales)
    layout = compare(pool, pool, slices=slices, clusters=clusters).layout
    world = Reruns(pool, layout, policy, repeats, _rounds(policy, project))
    metric = drop_in or min(pool.metrics, key=lambda name: pool.metrics[name].trust == "draft")
    if metric not in pool.metrics:
        raise unknown("metric", metric, pool.metrics)
    reruns = reruns or min(RERUNS, max(200, ITEM_RERUNS // len(layout.ids)))
    return _measured(world, Drop(metric, drop), reruns, seed)


def _measured(world: Reruns, drop: Drop, reruns: int, seed: int) -> Audit:
    random, pool, policy = np.random.default_rng(seed), world.pool, world.policy
    counts = Counter[str]()
    for result, calls in (world.check(random) for _ in range(reruns)):
        counts[result.status if result.finished else "unfinished"] += 1
        counts["calls"] += calls

    times = max(min(reruns, 100), reruns // 50)

    def blocked(among: Reruns, planted: Drop) -> Estimate:
        results = (among.check(random, planted)[0] for _ in range(times))
        # A block for unscored items would have come without the drop, and so caught nothing.
        return wilson(sum(r.status == "fail" and r.finished for r in results), times)

    def catches(items: int) -> bool:
        return (blocked(world.resized(items, random), drop).value or 0) >= TARGET_POWER

    room, scores = world.room[drop.metric], world.metrics[drop.metric]
    power = [
        Power(size, *(blocked(world, Drop(drop.metric, size, kind)) for kind in (True, False)))
        for size in sorted({*(QUANTITY_DROPS if scores.is_quantity else DROPS), drop.size})
        if size <= room
    ]
    pairs = list(itertools.islice(itertools.permutations(range(pool.repeats), 2), MOST_REAL_PAIRS))
    flakiest = _flakiest(world)
    return Audit(
        false_blocks=wilson(counts["fail"] + counts["unfinished"], reruns),
        warnings=wilson(counts["warn"], reruns),
        real_blocks=sum(world.real(*pair).status == "fail" for pair in pairs),
        real_pairs=len(pairs),
        metric=drop.metric,
        is_rate=scores.is_rate,
        power=power,
        drop=drop.size,
        items_needed=_fewest(catches) if drop.size <= room else None,
        flakiest=flakiest,
        stopping=_stopping(world, drop, counts["calls"] / reruns, times, seed),
        items=len(world.layout.ids),
        tries=pool.repeats,
        rechecks=min(RECHECKS if policy.rechecks is None else policy.rechecks, world.rounds),
        notes=list(_notes(policy, bool(flakiest), counts["unfinished"] / reruns)),
    )


def _stopping(world: Reruns, drop: Drop, calls: float, times: int, seed: int) -> Stopping | None:
    """`calls` is the mean for a full check. Power is compared on the same first tries."""
    if not is_foreseeable(world.policy.gate):
        return None

    def checks(planted: Drop | None, early: bool) -> tuple[int, int]:
        randoms = (np.random.default_rng([seed, number]) for number in range(times))
        found = [world.check(random, planted, early) for random in randoms]
        blocks = sum(r.status == "fail" and (r.finished or not planted) for r, _ in found)
        return blocks, sum(calls for _, calls in found)

    (blocks, made), fits = checks(None, early=True), drop.size <= world.room[drop.metric]
    power = [wilson(checks(drop, early)[0], times) if fits else None for early in (True, False)]
    return Stopping(calls * times / made, wilson(blocks, times), *power)


def _is_config(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix == ".toml" or Path(source).is_dir()
    return isinstance(source, Config)


def _pooled(sides: Sequence[Scores], metrics: Collection[str], least: int) -> Scores:
    """All the runs' tries side by side."""
    if sum(side.repeats for side in sides) < least:
        raise InputError(
            f"an audit needs at least {least} tries of each item. Give several runs of one system, "
            f"or one made with `judgekit run --repeats {2 * least}`."
        )
    first = same_metrics(sides[0], sides[0], metrics)[1]
    tables = {name: [table] for name, table in first.tries.items()}
    for side in sides[1:]:
        other = same_metrics(side, sides[0], metrics)[0]
        try:
            positions, _ = same_items(other, first, shared=False)
        except InputError:
            raise InputError(
                f"{first.name} and {other.name} have different items. Give runs of one dataset."
            ) from None
        for name, table in zip(tables, other.tries.values(), strict=True):
            tables[name].append(aligned(table, positions))
    return attrs.evolve(first, tries={name: np.hstack(parts) for name, parts in tables.items()})


def _rounds(policy: Policy, project: Config | None) -> int:
    """The most rounds of rechecks that `check` could make with this project's baseline."""
    if project and project.baseline_system:
        return MAX_RECHECKS
    rounds = stored_rounds(policy.rechecks or 0) - 1
    if project and (baseline := baseline_of(project)) and baseline.exists():
        return max(load_run(baseline).header.repeats // project.repeats - 1, 0) or rounds
    return rounds


def _fewest(catches: Callable[[int], bool]) -> int | None:
    """The smallest set that catches the drop, to within about a tenth."""
    low, high = 5, 40
    while not catches(high):
        if high >= MOST_ITEMS:
            return None
        low, high = high, min(4 * high, MOST_ITEMS)
    while high > 1.1 * low + 1:
        middle = round((low * high) ** 0.5)
        low, high = (low, middle) if catches(middle) else (middle, high)
    return int(float(f"{high:.2g}"))


def _flakiest(world: Reruns) -> list[Flaky]:
    """A quantity differs on nearly every try, so it is listed only when there is nothing else."""
    found, layout, tables = [], world.layout, world.pool.tries
    for metric in [name for name in tables if not world.metrics[name].is_quantity] or tables:
        table = tables[metric]
        varied = np.flatnonzero(np.fmax.reduce(table, axis=1) > np.fmin.reduce(table, axis=1))
        spread = np.nanvar(table[varied], axis=1)
        for row in varied[np.argsort(-spread, kind="stable")[:FLAKIEST]].tolist():
            scores = table[row][~np.isnan(table[row])].tolist()
            alike = sum(count * (count - 1) for count in Counter(scores).values())
            chance = 1 - alike / (len(scores) * (len(scores) - 1))
            found.append(Flaky(layout.ids[row], layout.slices[row], metric, chance, scores))
    return sorted(found, key=lambda item: -item.disagreement)[:FLAKIEST]


def _notes(policy: Policy, varies: bool, unfinished: float) -> Iterator[str]:
    if not varies:
        yield (
            "No item's score differs between tries. Either the system is deterministic, or the "
            "runs came from one cache: for fresh tries, make one run with --repeats."
        )
    gate = policy.gate
    if isinstance(gate, Limits) and (gate.min or gate.max or gate.mandatory):
        yield "The figures count blocks by floors, which the false-block budget does not cover."
    if unfinished:
        yield f"{unfinished:.1%} of the reruns were blocked for having too many items unscored."
