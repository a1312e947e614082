"""Draws the production verdicts that people regrade."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import Config, InputError, Registry, Report, Reportable, Text, load_config
from judgekit_core.toolkit import DEFAULT_CONFIG, PathLike, Source, column_key, write_sheet
from judgekit_judges.drift.production import Log, Moment, Period, parse_moment
from judgekit_judges.drift.watch import watched_metric

SHOWN = ("slice", "cluster", "input", "expected", "context")
"""The columns that people see by default. Any other might reveal the verdict."""
_HASH = hashlib.blake2b(digest_size=6, person=b"drift")


def _rank(id_: str) -> bytes:
    """A hash of the id alone, so that the sample stays the same as the log grows."""
    hashed = _HASH.copy()
    hashed.update(id_.encode(errors="replace"))
    return hashed.digest()


@attrs.frozen
class Regrades(Reportable):
    """A sample for people to regrade. Its order is random, so any top part is a sample too."""

    items: Sequence[dict[str, Any]] = attrs.field(repr=False)
    total: int
    """The number of verdicts that it was drawn from."""
    path: PathLike | None

    def rows(self) -> list[dict[str, Any]]:
        """The rows of the sheet."""
        return list(self.items)

    def report(self) -> Report:
        """How many verdicts were drawn, and what to do next."""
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
    period = Period(parse_moment("since", since), parse_moment("until", until))
    judged = watched_metric(load_config(config, registry), metric)
    log = Log(production, judged.name, columns)
    highest = (math.ceil(rate * 2**48) - 1).to_bytes(6)
    counts, entries = log.scan(period, lambda id_: _rank(id_) <= highest)
    total = sum(n for (week, _, passed), n in counts.items() if None not in (week, passed))
    drawn = {id_: e for id_, e in entries.items() if None not in (e.week, e.passed)}
    if not drawn:
        remedy = "Raise --rate." if total else "Check the verdicts, --since and --until."
        raise log.rows.error(None, f"none of {total:,} verdicts was drawn. {remedy}")
    rubric_fields = (rubric.fields if (rubric := judged.judge.rubric) else None) or ()
    shown = _shown(log, rubric_fields, [column_key(name) for name in keep])
    items = [
        {"id": id_, **{name: drawn[id_].row.get(name) for name in shown}}
        | {"human": None, "note": None}
        for id_ in sorted(drawn, key=_rank)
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
