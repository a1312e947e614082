"""Reads and saves the baseline file, which lives in version control."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TypeVar

import attrs
import numpy as np

from judgekit_core import Cost, InputError, Item, Run, Try
from judgekit_core.toolkit import check_replaceable
from judgekit_stats.comparing.changes import summary
from judgekit_stats.comparing.paired import Paired
from judgekit_stats.comparing.pairing import compare
from judgekit_stats.comparing.scores import Scores, read_scores, refuse_partial
from judgekit_stats.gates.policy import conflict_line
from judgekit_stats.gates.result import gate
from judgekit_stats.workflow.regrade import changed_metrics

Result = TypeVar("Result", Item, Try)


def refuse_conflict(path: Path) -> None:
    """Raise InputError, with the way out, if the file has Git conflict markers."""
    if path.is_file() and (line := conflict_line(path)):
        raise InputError(
            f"{path}, line {line}: an unresolved merge conflict. Do not merge it by hand. Finish "
            "merging the other files, run `judgekit check --save-baseline` to replace this one, "
            "and `git add` it."
        )


def load_baseline(path: Path) -> Scores:
    """Return the scores in a baseline file. Raises InputError if it is missing or damaged."""
    if not path.exists():
        raise InputError(
            f"{path}: the baseline is missing. Restore it, or save one from the version that you "
            "trust with `judgekit check --save-baseline`."
        )
    try:
        return refuse_partial(read_scores(path, "the baseline"), "a baseline")
    except InputError:
        refuse_conflict(path)
        raise


def baseline_to_replace(path: Path) -> Scores | None:
    """Return the baseline that saving would replace, or None if it is missing or damaged.

    Raises InputError if the file is something other than a run, such as a dataset.
    """
    if not (path.is_file() and conflict_line(path) and b'"judgekit.run"' in path.read_bytes()):
        check_replaceable(path)
    try:
        return load_baseline(path)
    except InputError:
        return None


def save_baseline(new: Scores, old: Scores | None, path: Path, exact: bool = False) -> bool:
    """Write `new` to `path` in place of `old`, with as small a diff as possible.

    Return False, and leave the file alone, if the two differ only in run-to-run noise. With
    `exact`, any change in a timing metric counts.
    """
    assert new.run
    # With no id, date or cost in the first line, branches that change different items can merge.
    header = attrs.evolve(new.run.header, id="", created="", cost=Cost(), reused=0)
    if not (old and old.run) or changed_metrics(old, new):
        attrs.evolve(new.run, header=header).save(path)
        return True
    noisy = [] if exact else _steady_timings(old, new)
    stored = {item.id: item for item in old.run}
    items = [
        was if (was := stored.get(item.id)) and _alike(was, item, noisy) else item
        for item in new.run
    ]
    before = old.run.header
    metrics = [
        {name: attrs.evolve(metric, card=None) for name, metric in side.metrics.items()}
        for side in (before, header)
    ]
    same = metrics[0] == metrics[1] and before.dataset_hash == header.dataset_hash
    if same and items == list(stored.values()):
        return False
    if metrics[0] == metrics[1]:  # a card made again from the same labels differs only in its date
        header = attrs.evolve(header, metrics=before.metrics)
    Run.of(header, items).save(path)
    return True


def replacements(old: Scores, new: Scores) -> Iterator[str]:
    """Yield a line for each metric, such as `correct: 87.5% is replaced by 70.0%.`"""
    before, after = compare(None, old).metrics, compare(None, new).metrics
    for name, scores in after.items():
        now = _overall(scores, new, name)
        if name not in before:
            yield f"{name}: {now} is added."
        elif (was := _overall(before[name], old, name)) != now:
            yield f"{name}: {was} is replaced by {now}."
        else:
            yield f"{name}: stays at {now}."


def _overall(scores: Paired, side: Scores, name: str) -> str:
    values, percentile = side.tries[name], scores.scale.percentile
    values = values[~np.isnan(values)]
    return scores.level(summary(values, percentile) if len(values) else None)


def _steady_timings(old: Scores, new: Scores) -> list[str]:
    """The timing metrics, which differ in every run, that would block in neither direction."""
    if {*old.ids}.isdisjoint(new.ids):
        return []
    return [
        name
        for name, scores in compare(None, new).metrics.items()
        if scores.is_timing
        and not any(
            gate(compare(*sides, metrics=[name], shared=True)).status == "fail"
            for sides in ((old, new), (new, old))
        )
    ]


def _alike(old: Item, new: Item, noisy: Collection[str]) -> bool:
    was, now = (
        (_core(attrs.evolve(item, tries=()), noisy), [_core(one, noisy) for one in item.tries])
        for item in (old, new)
    )
    return was == now


def _core(result: Result, noisy: Collection[str]) -> Result:
    """An item or a try without what varies in every run: timing, usage and `noisy` scores."""
    return attrs.evolve(
        result,
        scores={name: score for name, score in result.scores.items() if name not in noisy},
        reasons={},
        details=None,
        seconds=None,
        usage=None,
        cost=None,
    )
