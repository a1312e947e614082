"""Draws the production verdicts that people regrade."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import Config, InputError, Registry, Report, Reportable, Text, load_config
from judgekit_core.toolkit import DEFAULT_CONFIG, PathLike, Source, column_key, write_sheet
from judgekit_judges.drift.production import Log, Logged, Moment, moment
from judgekit_judges.drift.watch import watched_metric

SHOWN = ("slice", "cluster", "input", "expected", "context")
"""Columns are let in by name, since any other one might give the verdict away."""


def lot(id_: str) -> float:
    """From 0 to 1, by the id alone: the same on any machine, however the log grows."""
    hashed = hashlib.blake2b(id_.encode(errors="replace"), digest_size=6, person=b"drift")
    return int.from_bytes(hashed.digest()) / 2**48


@attrs.frozen
class Regrades(Reportable):
    """A sample for people to regrade. It is in random order, so its first rows are fair too."""

    items: Sequence[dict[str, Any]] = attrs.field(repr=False)
    total: int
    """The verdicts that it was drawn from."""
    path: PathLike | None

    def rows(self) -> list[dict[str, Any]]:
        return list(self.items)

    def report(self) -> Report:
        drawn = len(self.items)
        summary = f"Drew {drawn:,} of {self.total:,} verdicts ({drawn / self.total:.1%})."
        advice = (
            f"They are in {self.path}, without the judge's verdicts. Write pass or fail under "
            "`human`, from the top down, or use `judgekit label`. Then run `judgekit drift check`."
        )
        data = {"drawn": drawn, "total": self.total, "path": self.path}
        return Report("Drift sample", None, summary, [Text(advice)] if self.path else [], data)


def draw_regrades(
    production: Source,
    out: PathLike | None = None,
    config: PathLike | Config = DEFAULT_CONFIG,
    metric: str | None = None,
    *,
    rate: float = 0.05,
    since: Moment = None,
    until: Moment = None,
    keep: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    registry: Registry | None = None,
) -> Regrades:
    """Draw a share of the verdicts from `since` and before `until`, and write it blind to `out`.

    People see the item's usual fields, those of the rubric, and the columns in `keep`.
    """
    if not 0 < rate <= 1:
        raise InputError(f"rate must be above 0 and at most 1, not {rate}. Write 5% as 0.05.")
    if out is not None and Path(out).is_file():
        raise InputError(f"{out}: it exists, and may hold people's regrades. Choose another name.")
    start, end = moment("since", since), moment("until", until)
    judged = watched_metric(load_config(config, registry), metric)
    log, total = Log(production, judged.name, columns), 0
    drawn: dict[str, Logged] = {}
    for entry in log:
        within = (not start or entry.time >= start) and (not end or entry.time < end)
        if within and entry.passed is not None:
            total += 1
            if lot(entry.id) < rate:
                log.keep(drawn, entry)
    if not drawn:
        remedy = "Raise --rate." if total else "Check the verdicts, --since and --until."
        raise log.rows.error(None, f"none of {total:,} verdicts was drawn. {remedy}")
    rubric_fields = getattr(getattr(judged.judge, "rubric", None), "fields", None) or ()
    shown = _shown(log, rubric_fields, [column_key(name) for name in keep])
    items = [
        {"id": id_, **{name: drawn[id_].row.get(name) for name in shown}}
        | {"human": None, "note": None}
        for id_ in sorted(drawn, key=lot)
    ]
    if out is not None:
        write_sheet(out, items)
    return Regrades(items, total, out)


def _shown(log: Log, rubric_fields: Sequence[str], keep: Sequence[str]) -> list[str]:
    found = log.rows.columns
    for name in ("output", *keep):
        if name not in found:
            raise log.missing(name)
        if name in log.verdict_columns:
            raise InputError(f"`{name}` would show people the verdict. Leave it out of --keep.")
    wanted = dict.fromkeys([*SHOWN, *rubric_fields, *keep, "output"])
    return [name for name in wanted if name in found and name not in ("id", *log.verdict_columns)]
