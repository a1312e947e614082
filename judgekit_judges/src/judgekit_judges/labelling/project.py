"""Labelling for a judged metric of `judgekit.toml`."""

import os
import sys
import threading
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import Config, InputError, Registry, Run, load_config
from judgekit_core.toolkit import DEFAULT_CONFIG, PathLike, printable
from judgekit_judges.calibration.configured import JudgedMetric, configured
from judgekit_judges.judges.claims import Claims
from judgekit_judges.labelling.drawing import OWN_FIELDS, Design, draw
from judgekit_judges.labelling.ledger import Ledger, Row, is_ledger
from judgekit_judges.labelling.pools import Outputs
from judgekit_judges.labelling.server import serving
from judgekit_judges.labelling.sheets import export_sheet, import_sheet
from judgekit_judges.labelling.sitting import Sitting
from judgekit_judges.rubric import Rubric
from judgekit_stats.toolkit import UNNAMED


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
    """Serve the page until Finish or Ctrl-C; or else write a sheet, or read one back.

    `sample` has the arguments of `open_sitting`.
    """
    if to_sheet and from_sheet:
        raise InputError("give --export or --import, not both.")
    sitting = open_sitting(config, rater=rater, **sample)
    if to_sheet:
        return attrs.evolve(sitting, notes=[export_sheet(sitting, to_sheet), *sitting.notes])
    if from_sheet:
        return attrs.evolve(sitting, notes=[import_sheet(sitting, from_sheet), *sitting.notes])
    with serving(sitting, port) as page, suppress(KeyboardInterrupt):
        invitation = (
            f"Label at {page.url}\nEach label is saved at once. Stop with Finish or Ctrl-C."
        )
        print(printable("\n".join([*sitting.notes, invitation])), file=sys.stderr, flush=True)
        if browser:  # in a thread, because some browsers return only when they are closed
            threading.Thread(target=webbrowser.open, args=[page.url], daemon=True).start()
        while not page.finished.wait(1):  # on Windows, an endless wait would not hear Ctrl-C
            pass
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
    labels: PathLike | None = None,
    registry: Registry | None = None,
) -> Sitting:
    """Draw a sample into the labels file, or take up the one that is there.

    `sources` lists a run or a table with outputs, or two of them for pairs. Without any, the
    outputs are those of the config's system, or else of its dataset.
    """
    if not (rater := rater.strip()) or not rater.isprintable() or rater.casefold() == UNNAMED:
        raise InputError(f"{rater!r} cannot name a rater. Give your name with --rater.")
    if isinstance(sources, str | os.PathLike | Run):
        sources = [sources]
    design = Design(sources, size, stratify, disagreements)
    judged = configured(load_config(config, registry), metric)
    rubric, (path, advice) = _rubric(judged), _labels_file(judged, labels)
    rows, notes = draw(judged, design, ledger := Ledger(path))
    sitting = Sitting(
        ledger,
        _as_spelt_before(rater, rows),
        judged.name,
        rubric,
        judged.judge.kind.compares,
        design.queue(rows, judged.name)[:size],
        [*notes, *advice],
    )
    sitting.resume(rows)
    return sitting


def _as_spelt_before(rater: str, rows: Sequence[Row]) -> str:
    """One name in two cases, as two raters, would agree suspiciously well."""
    names = (str(row["rater"]) for row in rows if row.get("rater"))
    return next((name for name in names if name.casefold() == rater.casefold()), rater)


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
        notes.append(f"{theirs} is yours to edit, so it stays as it is. New labels go to {path}.")
    if not is_ledger(path):
        raise InputError(
            f"{path}: labels are added only to a .jsonl file that `judgekit label` made. "
            "Name a new one with --labels."
        )
    where = f"[metrics.{metric.name}] of {metric.config.path}"
    if not options.labels or options.labels.resolve() != path.resolve():
        relative = Path(os.path.relpath(path, folder)).as_posix()
        notes.append(f'If they are for calibration, set labels = "{relative}" in {where}.')
    if options.label_columns:
        notes.append(f"This file needs no `label_columns`: remove them from {where}.")
    return path, notes
