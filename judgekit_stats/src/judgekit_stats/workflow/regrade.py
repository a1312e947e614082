"""Grades a baseline's stored outputs again, so that both sides are measured the same way."""

from typing import TypeVar

import attrs

from judgekit_core import Dataset, Harness, InputError, Item, Run, Session, Try, load_dataset
from judgekit_core.toolkit import Replay
from judgekit_stats.comparing.matching import same_metrics
from judgekit_stats.comparing.scores import Scores, read_scores
from judgekit_stats.workflow.changes import Changes, item_changes

Result = TypeVar("Result", Item, Try)


def changed_metrics(old: Scores, new: Scores) -> list[str]:
    """Return the metrics of `new` that `old` lacks, or measured with another grader or judge."""

    def changed(name: str) -> bool:
        try:
            same_metrics(old, new, [name])
        except InputError:
            return True
        # A draft's scores in the baseline would keep a calibrated judge out of the gate.
        return old.metrics[name].trust == "draft" != new.metrics[name].trust

    return list(filter(changed, new.metrics)) if old.run and new.run else []


async def regrade(
    old: Scores, new: Scores, dataset: Dataset, harness: Harness, session: Session
) -> tuple[Scores, Changes]:
    """Return the baseline `old` as the harness would score it now, and what has changed since.

    `new` is the harness's run on `dataset`. Calls go through `session`, and so are cached and
    count towards its budget. The baseline's file is not changed.
    """
    changes = attrs.evolve(item_changes(old, new), graders=changed_metrics(old, new))
    if not (old.run and new.run):
        return old, changes
    names = list(new.metrics if _items_may_differ(old.run, dataset, changes) else changes.graders)
    answered = {*old.ids} - {*changes.reworded}
    if not names or not (items := [example for example in dataset if example.id in answered]):
        return old, changes
    some = attrs.evolve(
        harness,
        metrics={name: harness.metrics[name] for name in names},
        lower_is_better=[name for name in harness.lower_is_better if name in names],
        scales={name: scale for name, scale in harness.scales.items() if name in names},
        progress=False,
    )
    run = await some.evaluate(items, Replay.of(old.run), session, range(old.repeats))
    stored = old.run.header
    header = attrs.evolve(stored, dataset_hash="", metrics={**stored.metrics, **run.header.metrics})
    position = {id: row for row, id in enumerate(old.ids)}
    merged = Run.of(header, (_merged_item(old.run.items[position[item.id]], item) for item in run))
    return read_scores(merged, "the baseline"), attrs.evolve(changes, regraded=names)


def _items_may_differ(stored: Run, dataset: Dataset, changes: Changes) -> bool:
    """A grader may read any field, and a run records only some. So only the hash can tell."""
    if stored.header.dataset_hash == dataset.hash:
        return False
    if changes.removed or changes.edited or changes.reworded:
        return True
    added = set(changes.added)
    earlier = (example for example in dataset if example.id not in added)
    if stored.header.system is None:  # recorded outputs are in the dataset, and meant to change
        outputs = {item.id: item.output for item in stored}
        earlier = (attrs.evolve(example, output=outputs[example.id]) for example in earlier)
    return load_dataset(earlier).hash != stored.header.dataset_hash


def _merged_item(old: Item, new: Item) -> Item:
    return attrs.evolve(
        _merged(old, new),
        tries=tuple(_merged(*pair) for pair in zip(old.tries, new.tries, strict=False)),
        references={**(old.references or {}), **(new.references or {})},
    )


def _merged(old: Result, new: Result) -> Result:
    """`new`, with the results that `old` has for the metrics that were not graded again."""
    reasons, details = (
        {name: value for name, value in values.items() if name not in new.scores}
        for values in (old.reasons, old.details or {})
    )
    return attrs.evolve(
        new,
        scores=old.scores | new.scores,
        reasons=reasons | new.reasons,
        details=details | (new.details or {}) or None,
    )
