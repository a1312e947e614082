"""Pairs two runs item by item, and refuses two that cannot be compared."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import msgspec
import numpy as np

from judgekit_core import InputError, Registry, StatsBackend
from judgekit_core.toolkit import Trust, differences, unknown
from judgekit_stats.backends.default import Default
from judgekit_stats.comparing.comparison import Comparison, Layout, Paired, Rechecks, Rows
from judgekit_stats.comparing.composites import Composites, with_composites
from judgekit_stats.comparing.scores import (
    Array,
    Scored,
    Scores,
    by_id,
    decoded,
    group,
    number,
    read_scores,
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
    shared: bool = False,
    columns: Mapping[str, str] | None = None,
    stats: StatsBackend | str | None = None,
    registry: Registry | None = None,
) -> Comparison:
    """Compare two runs, run files, tables of `id`, `score` and `slice`, or mappings of id to score.

    `slices` and `clusters` map ids to names. `rechecks` maps an id to further (baseline,
    candidate) scores; with several metrics, it maps each metric to such a mapping. `shared`
    compares the items that both sides have, where otherwise they must have the same ones.
    With no baseline, the result serves to apply floors.
    """
    for name, given in {"slices": slices, "clusters": clusters, "rechecks": rechecks}.items():
        if not isinstance(given, Mapping | None):
            raise InputError(f"{name} is a {type(given).__name__}. Give a dict whose keys are ids.")
    metrics = [metrics] if isinstance(metrics, str) else metrics
    lower_is_better = [lower_is_better] if isinstance(lower_is_better, str) else lower_is_better
    new = read_scores(candidate, "the candidate", columns)
    old = new if baseline is None else read_scores(baseline, "the baseline", columns)
    old, new = (
        with_composites(marked(side, lower_is_better), composites)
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
    paired = {
        name: Paired(
            aligned(old.tries[name], positions)[:, :tries],
            new.tries[name][:, :tries],
            metric.lower_is_better or old.metrics[name].lower_is_better,
            min(metric.trust, old.metrics[name].trust, key=LEAST_TRUSTED_FIRST.index),
        )
        for name, metric in new.metrics.items()
    }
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
    if not rechecks:
        return comparison
    comparison = comparison.rechecked(_further(rechecks, new))
    return attrs.evolve(comparison, notes=[*notes, *_lopsided(comparison)])


def _check_scales(old: Scores, new: Scores) -> None:
    for name, metric in new.metrics.items():
        tops = [np.nan_to_num(side.tries[name]).max(initial=0) for side in (old, new)]
        if not metric.lower_is_better and 0 < min(tops) <= 1 and 10 <= max(tops) <= 100:
            raise InputError(
                f"{old.name} has scores up to {tops[0]:g}, and {new.name} up to {tops[1]:g}. "
                "Put both on one scale."
            )


def _lopsided(comparison: Comparison) -> Iterator[str]:
    for name, scores in comparison.metrics.items():
        moves = np.sign(scores.first[1] - scores.first[0])
        if len({*moves[list(scores.rounds)]}) == 1 < len({*moves[scores.disagreements]}):
            yield (
                f"{name}: only items that moved one way were rechecked, which tilts the figures "
                "the other way. Recheck every item on which the two sides disagree."
            )


def aligned(tries: Array, positions: Rows) -> Array:
    """The rows at `positions`, and unscored ones where the position is -1."""
    return np.where(positions[:, None] >= 0, tries[positions], np.nan)


def marked(scores: Scores, lower_is_better: Collection[str] | bool) -> Scores:
    if isinstance(lower_is_better, bool):
        lower_is_better = scores.metrics if lower_is_better else ()
    metrics = dict(scores.metrics)
    for name in lower_is_better:
        if name not in metrics:
            raise unknown("metric", name, metrics, "lower_is_better")
        metrics[name] = attrs.evolve(metrics[name], lower_is_better=True)
    return attrs.evolve(scores, metrics=metrics)


def same_metrics(old: Scores, new: Scores, only: Collection[str]) -> tuple[Scores, Scores]:
    """Both sides with the same metrics, measured the same way."""
    named = new if new.run or not old.run else old
    names = list(only or named.metrics)
    for name in names:
        if name not in named.metrics:
            raise unknown("metric", name, named.metrics, named.name)
    if old.run and new.run:
        _check_graders(old, new, only or {**old.metrics, **new.metrics})
    elif len(names) > 1:
        raise InputError(
            f"{named.name} has the metrics {', '.join(names)}, and the other side has one score "
            "an item. Choose one with --metric."
        )
    old, new = (
        side.only({name: name if side.run else next(iter(side.metrics)) for name in names})
        for side in (old, new)
    )
    return old, new


def _check_graders(old: Scores, new: Scores, names: Iterable[str]) -> None:
    problems, alike = [], False
    for name in names:
        if name not in old.metrics or name not in new.metrics:
            problems.append(f"{name}: only {(old if name in old.metrics else new).name} has it")
            continue
        changed = list(differences(old.metrics[name].identity, new.metrics[name].identity))
        changed = changed or _other_model(old.metrics[name].card, new.metrics[name].card)
        problems += [f"{name}: {difference[:300]}" for difference in changed]
        alike |= not changed
    if problems:
        raise InputError(
            "the two runs were not graded alike, so a difference could come from the grading.\n"
            + "".join(f"  {problem}\n" for problem in problems[:12])
            + f"Grade the baseline's stored outputs the new way: {_regrade(old)}."
            + (" Or choose the metrics that are alike with --metric." if alike else "")
        )


def _other_model(old: Mapping[str, Any] | None, new: Mapping[str, Any] | None) -> list[str]:
    """A provider can put another model behind the same name."""
    if not (old and new):
        return []
    was, now = old.get("models"), new.get("models")
    if was and now and set(was) != set(now):
        return [f"the judge's model was {', '.join(was)} and is now {', '.join(now)}"]
    if old.get("generation", 0) != new.get("generation", 0):
        return ["the judge was calibrated afresh between them, and its model may have changed"]
    return []


def _regrade(old: Scores) -> str:
    path = (old.run and old.run.path) or "BASELINE"
    return f"`judgekit run --regrade {path} --out {path}`"


def same_items(old: Scores, new: Scores, shared: bool) -> tuple[Rows, list[str]]:
    """Where each of the candidate's items is in the baseline (-1 for nowhere), and any remark."""
    if old.ids == new.ids:
        positions = np.arange(len(new.ids))
    else:
        position = {id: row for row, id in enumerate(old.ids)}
        positions = np.array([position.get(id, -1) for id in new.ids])
    gone = np.ones(len(old.ids), dtype=bool)
    gone[positions[positions >= 0]] = False
    edited = _edited(old, new, positions)
    kinds = {
        f"only in {old.name}": [old.ids[row] for row in np.flatnonzero(gone).tolist()],
        f"only in {new.name}": [new.ids[row] for row in np.flatnonzero(positions < 0).tolist()],
        "with another input or expected answer": [new.ids[row] for row in edited],
    }
    positions[edited] = -1
    found = "; ".join(f"{len(ids):,} {how} ({some(ids)})" for how, ids in kinds.items() if ids)
    if not found:
        return positions, []
    common = int((positions >= 0).sum())
    if shared and common:
        return positions, [f"Only the {common:,} shared items are compared. Left out: {found}."]
    remedy = (
        f"Compare the {common:,} that they share with --shared (in Python, shared=True), or save "
        "a new baseline."
        if common
        else "They share none: check that the ids match, or save a new baseline."
    )
    if edited:
        remedy += f" If only expected answers changed, regrade the baseline: {_regrade(old)}."
    raise InputError(f"the two runs have different items: {found}. {remedy}")


def some(ids: Sequence[str]) -> str:
    return ", ".join(id[:40] for id in ids[:3]) + ", …" * (len(ids) > 3)


class _Task(msgspec.Struct, gc=False):
    input: Any = None
    expected: Any = None
    references: dict[str, str] = msgspec.field(default_factory=dict)

    def differs(self, other: "_Task") -> bool:
        parts = [(self.input, other.input), (self.expected, other.expected)]
        parts += [(hash, other.references.get(name)) for name, hash in self.references.items()]
        return any(_differ(*pair) for pair in parts)


def _edited(old: Scores, new: Scores, positions: Rows) -> list[int]:
    """The rows whose id stayed while the task changed. What a run does not record cannot tell."""
    if not (old.run and new.run):
        return []
    if old.run.header.dataset_hash == new.run.header.dataset_hash != "":
        return []
    before = list(decoded(old.run, _Task))
    return [
        row
        for row, (position, task) in enumerate(
            zip(positions.tolist(), decoded(new.run, _Task), strict=True)
        )
        if position >= 0 and (was := before[position]) != task and was.differs(task)
    ]


def _differ(was: Any, now: Any) -> bool:
    # A CSV file gives as text the number that a JSON file gives as a number.
    return was is not None and now is not None and was != now and str(was) != str(now)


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
    spelt = {name.casefold(): name for name in set(own) if name} if what == "slices" else {}
    was = _names_at(baselines, positions)
    return [
        now or (old and spelt.get(old.casefold(), old)) for now, old in zip(own, was, strict=True)
    ]


def _names_at(names: Sequence[str | None], positions: Rows) -> list[str | None]:
    return [names[row] if row >= 0 else None for row in positions.tolist()]


def _moved(old: Scores, layout: Layout, positions: Rows) -> Iterator[str]:
    if old.slices == layout.slices or not any(old.slices):
        return
    pairs = zip(_names_at(old.slices, positions), layout.slices, strict=True)
    if moved := sum(1 for a, b in pairs if a and b and a.casefold() != b.casefold()):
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
