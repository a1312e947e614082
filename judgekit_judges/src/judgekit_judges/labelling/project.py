"""Labelling for a judged metric of `judgekit.toml`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import Config, InputError, Registry, Run, load_config
from judgekit_core.toolkit import DEFAULT_CONFIG, PathLike, column_key
from judgekit_judges.calibration.configured import JudgedMetric, configured
from judgekit_judges.calibration.holdout import parts
from judgekit_judges.judges.claims import Claims
from judgekit_judges.kinds.pass_fail import PassFail
from judgekit_judges.labelling.comparison import draw_comparison, is_comparison
from judgekit_judges.labelling.drawing import SampleOptions, draw
from judgekit_judges.labelling.ledger import Ledger, Row, is_ledger
from judgekit_judges.labelling.pools import OWN_FIELDS, Outputs
from judgekit_judges.labelling.server import serve
from judgekit_judges.labelling.sheets import export_sheet, import_sheet
from judgekit_judges.labelling.sitting import Sitting
from judgekit_judges.rubric import USUAL_FIELDS, Rubric
from judgekit_stats.toolkit import COMPARISON_LABELS, UNNAMED


def label(
    config: PathLike | Config = DEFAULT_CONFIG,
    *,
    rater: str,
    to_sheet: PathLike | None = None,
    from_sheet: PathLike | None = None,
    port: int = 0,
    browser: bool = True,
    **sample: Any,
) -> Sitting:
    """Serve the labelling page until Finish or Ctrl-C, and return the Sitting.

    With `to_sheet` or `from_sheet`, write or read a spreadsheet in its place. `sample` takes the
    arguments of `open_sitting`.
    """
    if to_sheet and from_sheet:
        raise InputError("give --export or --import, not both.")
    sitting = open_sitting(config, rater=rater, **sample)
    if to_sheet:
        sitting.notes.insert(0, export_sheet(sitting, to_sheet))
    elif from_sheet:
        sitting.notes.insert(0, import_sheet(sitting, from_sheet))
    else:
        serve(sitting, "Label", port, browser)
    return sitting


def open_sitting(
    config: PathLike | Config = DEFAULT_CONFIG,
    *,
    rater: str,
    metric: str | None = None,
    sources: Sequence[Outputs] = (),
    size: int | None = None,
    stratify: bool = False,
    disagreements: bool = False,
    wanted: bool = False,
    labels: PathLike | None = None,
    registry: Registry | None = None,
) -> Sitting:
    """Draw a sample into the labels file, or resume the one there, and return the Sitting.

    `sources` lists a run or a table with outputs, or two runs to compare. Without any, the
    outputs are those of the config's system, or else of its dataset. When the metric's card is
    undecided and no other sample is asked for, it draws the card's `labels_wanted`.
    """
    if not (rater := rater.strip()) or not rater.isprintable() or rater.casefold() == UNNAMED:
        raise InputError(f"{rater!r} is not a valid rater name. Give your name with --rater.")
    if isinstance(sources, str | os.PathLike | Run):
        sources = [sources]
    sampling = SampleOptions(sources, size, stratify, disagreements, wanted)
    if is_comparison(project := load_config(config, registry), metric, sampling):
        return _comparison_sitting(project, metric, rater, sampling, labels)
    judged = configured(project, metric)
    rubric, (path, advice) = _rubric(judged), _labels_file(judged, labels)
    own = judged.options.labels
    for_card = labels is None or (own is not None and own.resolve() == path.resolve())
    rows, notes = draw(judged, sampling, ledger := Ledger(path), for_card)
    sitting = Sitting(
        ledger,
        _existing_spelling(rater, rows),
        sampling.queue(rows, judged.name)[:size],
        [*notes, *advice],
        criterion=judged.name,
        rubric=rubric,
        kind=judged.judge.kind,
        hidden=_truth_fields(judged, rubric),
    )
    sitting.refresh()
    return sitting


def _comparison_sitting(
    config: Config, metric: str | None, rater: str, sampling: SampleOptions, labels: PathLike | None
) -> Sitting:
    if metric and not config.is_judged(metric):
        rubric, hidden = Rubric(metric, "1", f"A grader has no rubric. Label by: {metric}."), []
    else:
        rubric = _rubric(judged := configured(config, metric))
        metric, hidden = judged.name, _truth_fields(judged, rubric)
    ledger = Ledger(Path(labels or config.path.parent / COMPARISON_LABELS))
    queue, rows = draw_comparison(config, metric, sampling, ledger)
    note = f"These are {len(queue) // 2:,} pairs. Once all are labelled, run `check` or `gate`"
    note += f" with --labels {labels}." if labels else " again."
    rater = _existing_spelling(rater, rows)
    sitting = Sitting(
        ledger,
        rater,
        queue,
        [note],
        criterion=metric,
        rubric=rubric,
        kind=PassFail(),
        hidden=hidden,
    )
    sitting.refresh()
    return sitting


def _existing_spelling(rater: str, rows: Sequence[Row]) -> str:
    """Names that differ only in case are one rater, who must not be counted twice."""
    names = (str(row["rater"]) for row in rows if row.get("rater"))
    return next((name for name in names if name.casefold() == rater.casefold()), rater)


def _truth_fields(metric: JudgedMetric, rubric: Rubric) -> list[str]:
    """The fields from which a scripted model reads the right label."""
    truths = {column_key(model.get("truth")) for model in parts(metric.judge.identity, "scripted")}
    return [f for f in rubric.fields or () if column_key(f) in truths and f not in USUAL_FIELDS]


def _rubric(metric: JudgedMetric) -> Rubric:
    if (rubric := metric.judge.rubric) is None:
        return Rubric(metric.name, "1", f"The judge has no rubric. Label by: {metric.name}.")
    for name in OWN_FIELDS.intersection(rubric.fields or ()):
        raise InputError(
            f"the rubric {rubric.name!r} shows the field {name!r}, and a labels file has its own "
            "column of that name. Rename the field."
        )
    if isinstance(metric.judge.adapter.component, Claims):  # its rubric is about one claim
        return attrs.evolve(
            rubric, text=f"Fail the output for any unsupported claim.\n\n{rubric.text}"
        )
    return rubric


def _labels_file(metric: JudgedMetric, given: PathLike | None) -> tuple[Path, list[str]]:
    """Where to append, and what to tell the user if `calibrate` will not look there."""
    folder, options, notes = metric.config.path.parent, metric.options, []
    path = Path(given or options.labels or folder / "labels.jsonl")
    if not given and not is_ledger(path):
        theirs, path = path, path.with_name(f"{path.stem}.labelled.jsonl")
        notes.append(f"`judgekit label` did not make {theirs}, so new labels go to {path}.")
    if not is_ledger(path):
        raise InputError(
            f"{path}: labels are added only to a .jsonl file that `judgekit label` made. "
            "Name a new one with --labels."
        )
    where = f"[metrics.{metric.name}] of {metric.config.path}"
    if not options.labels or options.labels.resolve() != path.resolve():
        relative = Path(os.path.relpath(path, folder)).as_posix()
        notes.append(f'To calibrate with these labels, set labels = "{relative}" in {where}.')
    if options.label_columns:
        notes.append(f"This file needs no `label_columns`: remove them from {where}.")
    return path, notes
