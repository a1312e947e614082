"""What changed in the dataset and the graders since the baseline, and what that could hide."""

from collections.abc import Collection, Iterator, Sequence

import attrs
import numpy as np

from judgekit_core import Report, Table
from judgekit_stats.comparing.matching import edited_fields
from judgekit_stats.comparing.scores import Array, Scores
from judgekit_stats.gates.result import GateResult

LISTED = 20
"""How many ids a sentence names. The table of changed items has them all."""
_QUESTION_FIELDS = frozenset({"input", "turns", "choices"})


@attrs.frozen
class Changes:
    """The ids of the changed items, and the names of the changed metrics."""

    added: Sequence[str] = ()
    removed: Sequence[str] = ()
    edited: Sequence[str] = ()
    """Items with the same input, and another expected answer, tests or schema."""
    reworded: Sequence[str] = ()
    """Items with another input, which the baseline's output does not answer."""
    graders: Sequence[str] = ()
    """Metrics that are new, or that have another grader or judge."""
    regraded: Sequence[str] = ()
    """Metrics on which the baseline's stored outputs were graded again."""


@attrs.frozen(repr=False, eq=False)
class CheckResult(GateResult):
    """A verdict, with what changed in the dataset and the graders since the baseline."""

    changes: Changes = attrs.field(factory=Changes, kw_only=True)

    def report(self) -> Report:
        report, changes = super().report(), self.changes
        kinds = {
            "removed": changes.removed,
            "input edited": changes.reworded,
            "expected answer edited": changes.edited,
            "added": changes.added,
        }
        rows = [[id, kind] for kind, ids in kinds.items() for id in ids]
        table = [Table("Items changed since the baseline", ["id", "change"], rows)] if rows else []
        data = {**report.data, "changes": attrs.asdict(changes)}
        return attrs.evolve(report, blocks=[*report.blocks, *table], data=data)


def item_changes(old: Scores, new: Scores) -> Changes:
    """Return the items that were added, removed or edited between two runs or score tables."""
    before, after, edits = set(old.ids), set(new.ids), edited_fields(old, new)
    return Changes(
        added=[id for id in new.ids if id not in before],
        removed=[id for id in old.ids if id not in after],
        edited=[id for id, fields in edits.items() if _QUESTION_FIELDS.isdisjoint(fields)],
        reworded=[id for id, fields in edits.items() if _QUESTION_FIELDS.intersection(fields)],
    )


def with_changes(
    result: GateResult, changes: Changes, stored: Scores, regraded: Scores, new: Scores
) -> CheckResult:
    """Return `result` with the changes listed, and a warning for each that could hide a drop.

    `stored` is the baseline as saved, `regraded` as compared, and `new` is the candidate.
    """
    warnings = [
        *_left_out(changes, regraded is not stored),
        *_moved_targets(changes, stored, regraded, new),
    ]
    fields = attrs.asdict(warned(result, warnings), recurse=False)
    fields.update(notes=[*_notes(changes), *result.notes], changes=changes)
    return CheckResult(**fields)


def noted(result: GateResult, *notes: str) -> GateResult:
    """Return `result` with these further notes."""
    return attrs.evolve(result, notes=[*result.notes, *notes])


def warned(result: GateResult, warnings: Sequence[str]) -> GateResult:
    """Return `result` with these further reasons, and with WARN in place of PASS."""
    if not warnings:
        return result
    if result.status == "fail":
        return attrs.evolve(result, reasons=[*result.reasons, *warnings])
    return attrs.evolve(result, status="warn", reasons=[*warnings, *result.reasons])


def weakened_checks(stored: Scores, new: Scores, expected: Collection[str]) -> Iterator[str]:
    """Yield a warning for each way in which the candidate is tested less than the baseline was.

    `expected` names the metrics that the project still has, whether or not they were run.
    """
    if not (stored.run and new.run):
        return
    if stored.run.header.system and not new.run.header.system:
        yield "The baseline ran a system, but the candidate only graded recorded outputs."
    for name, was in stored.metrics.items():
        now = new.metrics.get(name)
        if was.trust == "draft":
            continue
        if now is None and name not in expected:
            yield f"{name} is in the baseline but no longer in the config, so it is not gated."
        elif now and now.trust == "draft":
            yield f"{name} was gated in the baseline and is now a draft, so it is not gated."
        elif now and now.lower_is_better != was.lower_is_better:
            yield f"{name}: lower_is_better has changed, so a drop could look like a gain."
        elif now and now.scale and now.scale.percentile != (was.scale and was.scale.percentile):
            yield f"{name} is now gated on a different statistic from the baseline's."


def scores_moved(changes: Changes, stored: Scores, regraded: Scores) -> bool:
    """Return whether regrading changed any of the baseline's scores."""
    return not all(
        np.array_equal(
            _means(stored, name, regraded.ids), _means(regraded, name, regraded.ids), equal_nan=True
        )
        for name in changes.regraded
        if name in stored.metrics
    )


def _notes(changes: Changes) -> Iterator[str]:
    if changes.added:
        yield f"Added since the baseline, so only floors apply to them: {_list(changes.added)}."
    if changes.regraded:
        if changes.edited:
            yield f"Edited since the baseline: {_list(changes.edited)}."
        graders = ", ".join(changes.graders)
        cause = f"the grading of {graders}" if graders else "the dataset"
        yield (
            f"The baseline's stored outputs were regraded, because {cause} changed. "
            "Run `judgekit check --save-baseline` to update its file."
        )


def _left_out(changes: Changes, was_regraded: bool) -> Iterator[str]:
    kinds = {
        "Removed since the baseline": changes.removed,
        "Input edited since the baseline": changes.reworded,
        "Expected answer edited since the baseline": () if was_regraded else changes.edited,
    }
    for kind, ids in kinds.items():
        if ids:
            yield f"{kind}, so a drop in them would not show: {_list(ids)}."


def _moved_targets(
    changes: Changes, stored: Scores, regraded: Scores, new: Scores
) -> Iterator[str]:
    """Warn when the outputs changed and the definition of a good output moved with them."""
    for name in changes.regraded:
        if name not in stored.metrics:
            continue
        sign = -1 if new.metrics[name].lower_is_better else 1
        was, now, candidate = (
            sign * _means(s, name, regraded.ids) for s in (stored, regraded, new)
        )
        if name not in changes.graders:
            favoured = np.flatnonzero((was > now) & (candidate > now)).tolist()
            ids = [regraded.ids[row] for row in favoured]
            if new.metrics[name].trust != "grader":  # a judge's verdict can also change by chance
                ids = sorted({*ids} & {*changes.edited})
            if ids:
                yield (
                    f"{name}: edits to the dataset favour the new outputs over baseline outputs "
                    f"that used to score better. Review these edits: {_list(ids)}."
                )
        elif np.nansum(now - was) > 0 and _outputs_differ(regraded, new):
            yield (
                f"{name}: the new grader scores the baseline better than the old one did, and the "
                "outputs changed too, so it could hide a drop. Make the two changes separately."
            )


def _means(scores: Scores, metric: str, ids: Sequence[str]) -> Array:
    position = {id: row for row, id in enumerate(scores.ids)}
    means: Array = scores.tries[metric][[position[id] for id in ids]].mean(axis=1)
    return means


def _outputs_differ(old: Scores, new: Scores) -> bool:
    outputs = {item.id: item.output for item in old.run or ()}
    ran = (item for item in new.run or () if item.output is not None or item.error)
    return any(outputs.get(item.id, item.output) != item.output for item in ran)


def _list(ids: Sequence[str]) -> str:
    more = f" and {len(ids) - LISTED:,} more" if len(ids) > LISTED else ""
    count = f"{len(ids):,} item{'s' * (len(ids) > 1)}"
    return f"{count} ({', '.join(id[:60] for id in ids[:LISTED])}{more})"
