"""`compare`: pairs two runs item by item."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from judgekit_core import InputError, Registry, Scale, StatsBackend
from judgekit_core.toolkit import Trust, slice_key, unknown
from judgekit_stats.backends.default import Default
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.composites import Composites, with_composites
from judgekit_stats.comparing.matching import same_items, same_metrics, some
from judgekit_stats.comparing.paired import Layout, Paired, Rechecks, Rows
from judgekit_stats.comparing.recorded import restored
from judgekit_stats.comparing.scores import (
    Array,
    Scored,
    Scores,
    by_id,
    group,
    number,
    read_scores,
    refuse_partial,
    scale_of,
    slice_names,
)
from judgekit_stats.exact import check_overlap

LEAST_TRUSTED_FIRST: tuple[Trust, ...] = ("draft", "imported", "calibrated", "grader")


def compare(
    baseline: Scored | None,
    candidate: Scored,
    *,
    slices: Mapping[Any, Any] | None = None,
    clusters: Mapping[Any, Any] | None = None,
    rechecks: Mapping[Any, Any] | None = None,
    metrics: Collection[str] = (),
    composites: Composites | None = None,
    lower_is_better: Collection[str] | bool = (),
    scales: Mapping[str, Scale] | Scale | None = None,
    shared: bool = False,
    columns: Mapping[str, str] | None = None,
    stats: StatsBackend | str | None = None,
    registry: Registry | None = None,
) -> Comparison:
    """Compare two runs, run files, tables of `id`, `score` and `slice`, or mappings of id to score.

    `slices` and `clusters` map ids to names. `rechecks` maps an id to further (baseline,
    candidate) scores; with several metrics, it maps each metric to such a mapping. `shared`
    compares the items that both sides have, where otherwise they must have the same ones.
    `scales` declares what the scores are, for every metric or by name (`score` in a table).
    `lower_is_better` names metrics, or is True or False for all of them. A run that `check` saved
    brings its own rechecks. With no baseline, the result serves to apply floors.
    """
    for name, given in {"slices": slices, "clusters": clusters, "rechecks": rechecks}.items():
        if not isinstance(given, Mapping | None):
            raise InputError(f"{name} is a {type(given).__name__}. Give a dict whose keys are ids.")
    metrics = [metrics] if isinstance(metrics, str) else metrics
    lower_is_better = [lower_is_better] if isinstance(lower_is_better, str) else lower_is_better
    new = read_scores(candidate, "the candidate", columns)
    old = new if baseline is None else read_scores(baseline, "the baseline", columns)
    if baseline is not None:
        refuse_partial(old, "a baseline")
    old, new = (
        with_composites(marked(side, lower_is_better, scales), composites)
        for side in same_metrics(old, new, metrics)
    )
    if baseline is None:
        positions, notes = np.full(len(new.ids), -1), list[str]()
    else:
        positions, notes = same_items(old, new, shared)
    if not (old.run and new.run):
        _check_scales(old, new)
    # The same number of tries on either side, or noise alone would be lopsided.
    tries = min(old.repeats, new.repeats)
    stored = {name: aligned(table, positions) for name, table in old.tries.items()}
    undirected = lower_is_better is not False
    paired = {name: _paired(name, old, new, stored[name], undirected) for name in new.metrics}
    if new.repeats > tries:
        notes.append(f"Only the first {tries} of the candidate's {new.repeats} tries are compared.")
    layout = Layout(
        new.ids,
        _names(slices, "slices", new.ids, new.slices, old.slices, positions),
        positions >= 0,
        _numbered(_names(clusters, "clusters", new.ids, new.clusters, old.clusters, positions)),
    )
    notes += _moved(old, layout, positions)
    named = stats if isinstance(stats, str) else "default"
    if isinstance(stats, str):
        stats = (registry or Registry.discover()).stats_backend(stats)
    was = None if baseline is None else old.run
    comparison = Comparison(
        layout, paired, stats or Default(), was, new.run, notes, registry, named
    )
    if new.run and new.run.header.check:
        comparison = restored(comparison, stored, new.run.header.check)
    if not rechecks:
        return comparison
    comparison = comparison.rechecked(_further(rechecks, new))
    return attrs.evolve(comparison, notes=[*comparison.notes, *_lopsided(comparison)])


def _paired(name: str, old: Scores, new: Scores, stored: Array, undirected: bool) -> Paired:
    was, now, tries = old.metrics[name], new.metrics[name], min(old.repeats, new.repeats)
    sides = stored[:, :tries], new.tries[name][:, :tries]
    lower = now.lower_is_better or was.lower_is_better
    scale = now.scale or was.scale or scale_of(sides, lower)
    if was.scale and (was.scale.unit, was.scale.bounds) != (scale.unit, scale.bounds):
        raise InputError(
            f"{name} has another unit or other bounds in {old.name} than in {new.name}. Put both "
            "on one scale, or save a new baseline."
        )
    trust = min(now.trust, was.trust, key=LEAST_TRUSTED_FIRST.index)
    # Fractions that never reach 1 may be seconds or dollars as well as shares.
    is_fraction = not now.scale and scale.kind == "share" and not any((s == 1).any() for s in sides)
    in_tables = not (old.run or new.run) and (scale.kind == "quantity" or is_fraction)
    imported = was.direction_assumed and now.direction_assumed
    assumed = undirected and not lower and (in_tables or imported)
    paired = Paired(*sides, lower, trust, scale=scale, direction_assumed=assumed)
    low, high = sorted(paired.extremes)
    for side, table in zip((old, new), sides, strict=True):
        if len(outside := table[(table < low) | (table > high)]):
            raise InputError(
                f"{side.name}: {name} has the score {outside[0]:g}, but a {scale.kind} score lies "
                f"between {low:g} and {high:g}. Fix the score, or declare another kind."
            )
    return paired


def _check_scales(old: Scores, new: Scores) -> None:
    for name, metric in new.metrics.items():
        tops = [np.nan_to_num(side.tries[name]).max(initial=0) for side in (old, new)]
        if (
            not (metric.lower_is_better or metric.scale)
            and 0 < min(tops) <= 1
            and 10 <= max(tops) <= 100
        ):
            raise InputError(
                f"{old.name} has scores up to {tops[0]:g}, and {new.name} up to {tops[1]:g}. "
                "Put both on one scale."
            )


def _lopsided(comparison: Comparison) -> Iterator[str]:
    for name, scores in comparison.metrics.items():
        moves = np.sign(scores.first[1] - scores.first[0])
        if len({*moves[list(scores.rounds)]}) == 1 < len({*moves[scores.disagreements]}):
            yield (
                f"{name}: only items that moved one way were rechecked, which biases the figures "
                "the other way. Recheck every item on which the two sides disagree."
            )


def aligned(tries: Array, positions: Rows) -> Array:
    """Return the rows at `positions`, and unscored ones where the position is -1."""
    return np.where(positions[:, None] >= 0, tries[positions], np.nan)


def marked(
    scores: Scores,
    lower_is_better: Collection[str] | bool,
    scales: Mapping[str, Scale] | Scale | None = None,
) -> Scores:
    """Return `scores` with the direction and the scale of some or all of its metrics declared."""
    if isinstance(scales, Scale):
        scales = dict.fromkeys(scores.metrics, scales)
    if isinstance(lower_is_better, bool):
        lower_is_better = scores.metrics if lower_is_better else ()
    metrics = dict(scores.metrics)
    for name in lower_is_better:
        if name not in metrics:
            raise unknown("metric", name, metrics, "lower_is_better")
        metrics[name] = attrs.evolve(metrics[name], lower_is_better=True)
    for name, scale in (scales or {}).items():
        if name not in metrics:
            raise unknown("metric", name, metrics, "scales")
        metrics[name] = attrs.evolve(metrics[name], scale=scale)
    return attrs.evolve(scores, metrics=metrics)


def _names(
    given: Mapping[Any, Any] | None,
    what: str,
    ids: Sequence[str],
    own: Sequence[str | None],
    baselines: Sequence[str | None],
    positions: Rows,
) -> Sequence[str | None]:
    """Each item's slice or cluster: as given, or the candidate's, or else the baseline's."""
    if given:
        names = by_id(given, what)
        check_overlap(what, names, ids)
        values = map(names.get, ids)
        return slice_names(values) if what == "slices" else list(map(group, values))
    if own == baselines or not any(baselines):
        return own
    spelt = {slice_key(name): name for name in set(own) if name} if what == "slices" else {}
    was = _names_at(baselines, positions)
    return [
        now or (old and spelt.get(slice_key(old), old)) for now, old in zip(own, was, strict=True)
    ]


def _names_at(names: Sequence[str | None], positions: Rows) -> list[str | None]:
    return [names[row] if row >= 0 else None for row in positions.tolist()]


def _moved(old: Scores, layout: Layout, positions: Rows) -> Iterator[str]:
    if old.slices == layout.slices or not any(old.slices):
        return
    pairs = zip(_names_at(old.slices, positions), layout.slices, strict=True)
    if moved := sum(1 for a, b in pairs if a and b and slice_key(a) != slice_key(b)):
        yield f"{moved:,} items were in another slice in the baseline. They count in the new one."


def _numbered(clusters: Sequence[str | None]) -> Rows | None:
    if not any(clusters):
        return None
    first: dict[str, int] = {}
    return np.array([first.setdefault(c, row) if c else row for row, c in enumerate(clusters)])


def _further(rechecks: Mapping[Any, Any], new: Scores) -> dict[str, Rechecks]:
    if not all(isinstance(value, Mapping) for value in rechecks.values()):
        if len(new.metrics) > 1:
            raise InputError("with several metrics, give rechecks as {metric: {id: pairs}}.")
        rechecks = dict.fromkeys(new.metrics, rechecks)
    row_of = {id: row for row, id in enumerate(new.ids)}
    further: dict[str, Rechecks] = {}
    for metric, items in rechecks.items():
        if metric not in new.metrics:
            raise unknown("metric", metric, new.metrics, "rechecks")
        given = by_id(items, "rechecks")
        if strangers := [id for id in given if id not in row_of]:
            raise InputError(f"rechecks has ids that the runs do not: {some(strangers)}.")
        tried = [_pairs(id, pairs) for id, pairs in given.items()]
        table = np.full((len(tried), max(map(len, tried), default=0), 2), np.nan)
        for padded, pairs in zip(table, tried, strict=True):
            padded[: len(pairs)] = np.reshape(pairs, (-1, 2))
        rows = np.array([row_of[id] for id in given], dtype=np.intp)
        further[metric] = Rechecks(rows, table.transpose(2, 0, 1))
    return further


def _pairs(id: str, pairs: Any) -> list[tuple[float, float]]:
    try:
        given = [(was, now) for was, now in pairs]
    except (TypeError, ValueError):
        raise InputError(
            f"rechecks, item {id!r}: give (baseline, candidate) pairs, as in [(1, 0), (1, 1)]."
        ) from None
    return [(number(was, "rechecks", id), number(now, "rechecks", id)) for was, now in given]
