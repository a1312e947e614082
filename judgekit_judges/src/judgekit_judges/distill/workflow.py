"""Reads labels or a judge's verdicts, trains a classifier and saves it: `judgekit distill`."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

import attrs

from judgekit_core import (
    Estimate,
    Example,
    InputError,
    Report,
    Reportable,
    Run,
    Table,
    Text,
    load_dataset,
    load_run,
)
from judgekit_core.toolkit import (
    PathLike,
    Redactor,
    Source,
    is_run_file,
    parse_label,
    progress_bar,
    unknown,
)
from judgekit_judges.distill.features import Features
from judgekit_judges.distill.model import PretrainedModel, load_weights
from judgekit_judges.distill.pretrained import Pretrained
from judgekit_judges.distill.text import MAX_CHARS
from judgekit_stats.toolkit import Default, read_labels

MAX_ITEMS = 100_000

Labelled = list[tuple[Example, bool]]


@attrs.frozen
class Distilled(Reportable):
    """A trained classifier's file, and how it did in cross-validation."""

    path: Path
    teacher: str
    """Whose labels it learned from."""
    items: int
    failures: int
    left_out: int
    """Items without an output or a settled label."""
    kappa: Estimate
    catch_rate: Estimate

    def report(self) -> Report:
        figures = [["kappa", self.kappa.plain()], ["catch rate", self.catch_rate.percent()]]
        skipped = f" Left out: {self.left_out:,} without an output or a settled label."
        return Report(
            "Distill",
            summary=f"Trained on {self.items:,} outputs ({self.failures:,} failing) with "
            f"{self.teacher}, and wrote {self.path}.{skipped * bool(self.left_out)}",
            blocks=[
                Table("Cross-validation", ["figure", "estimate (95% interval)"], figures),
                Text(
                    'The classifier is not calibrated yet. Add a metric with use = "classifier", '
                    "this `file`, and `labels` from people on other questions, then run "
                    "`judgekit calibrate`."
                ),
            ],
            data=attrs.asdict(self),
        )


def distill_classifier(
    table: Source | Run,
    out: PathLike,
    *,
    metric: str | None = None,
    columns: Mapping[str, str] | None = None,
    dataset: Source | None = None,
    pretrained: PathLike | None = None,
    corruptions: bool = True,
) -> Distilled:
    """Train a classifier, write it to `out`, and return its cross-validated figures.

    `table` has outputs with `human` labels, or is a run whose `metric` has a calibrated judge.
    `dataset` supplies the context of a run's items. `pretrained` is an NLI or embedding model's
    name or folder. With `corruptions`, it also learns to fail denials and changed numbers.
    """
    from judgekit_judges.distill.training import train

    out = Path(out)
    _check_replaceable(out)
    if isinstance(table, str | os.PathLike) and is_run_file(table):
        table = load_run(table)
    if isinstance(table, Run):
        teacher = f"the verdicts of {metric!r}"
        rows, total = _verdicts(table, metric, dataset, columns)
    elif dataset is not None:
        raise InputError("--dataset goes with a run. Put each item's context in the labels file.")
    else:
        teacher = "the labels in `human`"
        rows, total = _labels(table, metric, columns)
    examples, labels = _examples(rows), [label for _, label in rows]
    source, extra = _pretrained(pretrained, examples, out) if pretrained else (None, [])
    trained = train(examples, labels, extra, corruptions=corruptions)
    attrs.evolve(trained.weights, pretrained=source).save(out)
    failed = [n for n, label in enumerate(labels) if not label]
    caught = [float(not trained.held_out[n]) for n in failed]
    return Distilled(
        out,
        teacher,
        len(rows),
        len(failed),
        total - len(rows),
        Default().kappa(labels, trained.held_out, trained.groups),
        Default().rate(caught, [trained.groups[n] for n in failed]),
    )


def _check_replaceable(out: Path) -> None:
    if out.is_dir():
        raise InputError(f"{out} is a folder. Name a file, such as correct.json.")
    if out.is_file() and out.stat().st_size:
        try:
            load_weights(out)
        except InputError:
            raise InputError(
                f"{out}: not a classifier that this judgekit reads, so it is not replaced. "
                "Choose another path."
            ) from None


def _labels(
    table: Source, criterion: str | None, columns: Mapping[str, str] | None
) -> tuple[Labelled, int]:
    labels = read_labels(table, columns, parse_label).only(criterion)
    if criterion and all(item.criterion != criterion for item in labels):
        raise InputError(
            f"{labels.name}: not a run, and no label has the criterion {criterion!r}. To train "
            "on these labels, leave out --metric."
        )
    if all(item.example.output is None for item in labels):
        raise InputError(
            f"{labels.name}: no item has an `output`. Name yours with --column output=YOURS."
        )
    usable = (item for item in labels if None not in (item.label, item.example.output))
    return [(item.example, bool(item.label)) for item in usable], len(labels)


def _verdicts(
    run: Run, metric: str | None, dataset: Source | None, columns: Mapping[str, str] | None
) -> tuple[Labelled, int]:
    where, metrics = str(run.path or "the run"), run.header.metrics
    if metric is None:
        raise InputError(f"{where} is a run. Name its judge with --metric: {', '.join(metrics)}.")
    if metric not in metrics:
        raise unknown("metric", metric, metrics, where)
    scale = metrics[metric].scale
    if metrics[metric].trust != "calibrated" or (scale and scale.kind != "pass_fail"):
        raise InputError(
            f"{where}: {metric!r} is not a pass/fail judge with a usable card. Calibrate the "
            "judge and run again, or train on people's labels."
        )
    contexts = _contexts(run, dataset, columns)
    rows, total = [], 0
    for item in run:
        for each in item.tries or [item]:
            total += 1
            if each.output is not None and (score := each.scores.get(metric)) is not None:
                context = contexts.get(item.id) if each.context is None else each.context
                parts = item.input, item.expected, each.output, context, item.slice, item.cluster
                rows.append((Example(item.id, *parts), score == 1))
    return rows, total


def _contexts(
    run: Run, dataset: Source | None, columns: Mapping[str, str] | None
) -> dict[str, object]:
    """A run does not copy its dataset's context, so look for the dataset if none is given."""
    if dataset is not None:
        contexts = {example.id: example.context for example in load_dataset(dataset, columns)}
        if missing := set(run.columns.ids) - contexts.keys():
            raise InputError(f"the dataset has no item {min(missing)!r}. Give the run's own.")
        return contexts
    for folder in [*Path(run.path or "").parents[:3], Path()]:
        if (path := folder / run.header.dataset).is_file():
            with contextlib.suppress(InputError):  # another file of the same name
                if (found := load_dataset(path, columns)).hash == run.header.dataset_hash:
                    return {example.id: example.context for example in found}
    if any(item.expected is not None or item.context is not None for item in run):
        return {}
    raise InputError(
        f"{run.path or 'the run'}: its items have no `expected` or context, and its dataset, "
        "which may hold the context, was not found. Name it with --dataset."
    )


def _examples(rows: Labelled) -> list[Example]:
    if len(rows) > MAX_ITEMS:
        raise InputError(
            f"{len(rows):,} outputs are over the limit of {MAX_ITEMS:,}. Use a sample."
        )
    for example, _ in rows:
        if len(example.output or "") > MAX_CHARS:
            raise InputError(
                f"item {example.id!r}: its output is over the limit of {MAX_CHARS:,} characters. "
                "Leave it out."
            )
    redact = Redactor()  # the file holds the outputs' common words, and is often committed
    return [attrs.evolve(example, output=redact(example.output or "")) for example, _ in rows]


def _pretrained(
    name: PathLike, examples: list[Example], out: Path
) -> tuple[PretrainedModel, list[Features]]:
    model, extra = Pretrained(str(name)), []
    with progress_bar(len(examples), None) as advance:
        for example in examples:
            extra.append(model.features(example.output or "", example))
            advance()
    if folder := Path(name).is_dir():
        name = Path(os.path.relpath(name, out.parent)).as_posix()
    return PretrainedModel(str(name), model.checksum(), folder), extra
