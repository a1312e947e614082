"""Holds a judge's production weeks to its card, which is what `judgekit drift check` does."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import date, datetime
from typing import Any

import attrs

from judgekit_core import Config, InputError, Registry, Store, load_config
from judgekit_core.toolkit import DEFAULT_CONFIG, PathLike, Source, records
from judgekit_judges.calibration.card import Card
from judgekit_judges.calibration.configured import JudgedMetric
from judgekit_judges.calibration.sample import Sample, select
from judgekit_judges.drift.control import Tally, first_drop, lower_limit, references
from judgekit_judges.drift.mix import slice_mix
from judgekit_judges.drift.production import Log, Moment, moment
from judgekit_judges.drift.result import CHARTS, Drift, Incident
from judgekit_judges.drift.watch import load_watch, watch_path, watched_card, watched_metric
from judgekit_judges.drift.weeks import Joined, Week, join
from judgekit_stats.toolkit import combined

RECENT_WEEKS = 4
"""Whose slice mix is shown when there is no incident."""


def check_drift(
    production: Source,
    regrades: Source | Sequence[PathLike],
    config: PathLike | Config = DEFAULT_CONFIG,
    metric: str | None = None,
    *,
    since: Moment = None,
    columns: Mapping[str, str] | None = None,
    regrade_columns: Mapping[str, str] | None = None,
    registry: Registry | None = None,
) -> Drift:
    """Chart the judge against people's `regrades`, from one table or several files.

    A sustained drop voids the card. `since` takes the place of the start that is on record.
    """
    project, start = load_config(config, registry), moment("since", since)
    judged = watched_metric(project, metric)
    with closing(Store(project.store)) as store:
        card = watched_card(judged, store)
        watch = load_watch(path := watch_path(judged), card)

        def counts(time: datetime) -> bool:
            return time >= start if start else not watch.after or time > watch.after

        sample = _regraded(regrades, judged, regrade_columns)
        joined = join(log := Log(production, judged.name, columns), sample, counts)
        if len(joined.unmatched) == len(sample.items):
            raise InputError(
                f"{sample.labels.name}: none of its ids, such as {joined.unmatched[0]!r}, is in "
                f"{log.rows.name}. Keep the `id` column, and give the log that was sampled."
            )
        limits, incidents = _charted(card, joined.weeks)
        if incidents and not card.void:
            judged.void(str(incidents[0]), store)
            card = watched_card(judged, store)
        (watch.voided(joined.last_regraded) if card.void else watch).save(path)
    weeks, notes = joined.weeks, list(sample.notes)
    if joined.earlier:
        why = "--since" if start else f"the chart's restart on {watch.after:%Y-%m-%d}"
        notes.append(f"Left out: {joined.earlier:,} regrades of verdicts from before {why}.")
    split = sum(w.start < incidents[0].began for w in weeks) if incidents else -RECENT_WEEKS
    mix = slice_mix(card, weeks[:split], weeks[split:])
    return Drift(
        judged.name, card, weeks, limits, incidents, mix, _blind_spots(card, joined), notes
    )


def _regraded(given: Any, metric: JudgedMetric, columns: Mapping[str, str] | None) -> Sample:
    parts: list[Any] = [given] if isinstance(given, str | os.PathLike) else list(records(given))
    are_files = parts and all(isinstance(part, str | os.PathLike) for part in parts)
    sources: Any = dict.fromkeys(parts) if are_files else [parts]
    files = [metric.judge.read_labels(source, columns, metric.name) for source in sources]
    # A sheet names no criterion and `judgekit label` does, yet they speak of the same items.
    alike = [
        attrs.evolve(file, items=[attrs.evolve(item, criterion=None) for item in file])
        for file in files
    ]
    return select(combined(alike), metric.judge.kind)


def _charted(
    card: Card, weeks: Sequence[Week]
) -> tuple[dict[str, list[float | None]], list[Incident]]:
    limits, incidents = {}, []
    for figure in CHARTS:
        on_card = Tally.of(getattr(card.overall, figure))
        tallies = [Tally.of(getattr(week.figures, figure)) for week in weeks]
        held_to = list(references(on_card, tallies))
        if drop := first_drop(on_card, tallies):
            dates = weeks[drop.first].start, weeks[drop.last].start
            incidents.append(Incident(figure, *dates, drop.rate, on_card.rate))
            # Or the fallen weeks would drag the limit down after them.
            held_to[drop.first :] = [held_to[drop.first]] * (len(weeks) - drop.first)
        limits[figure] = [
            lower_limit(reference, week.n) if week.n else None
            for reference, week in zip(held_to, tallies, strict=False)
        ]
    return limits, sorted(incidents, key=lambda incident: incident.raised)


def _blind_spots(card: Card, joined: Joined) -> list[str]:
    """What keeps a quiet chart from being good news."""
    weeks, found = joined.weeks, []
    if not any(week.figures.n for week in weeks):
        found.append("There are no regrades to chart yet.")
    elif not any(week.figures.n for week in weeks[-2:]):
        found.append(f"Nothing has been regraded since the week of {_last_regraded(weeks)}.")
    elif not any(week.figures.failures for week in weeks):
        found.append("People failed none of the regraded items, so the catch rate is not watched.")
    if weeks and (share := weeks[-1].unscored / weeks[-1].verdicts) > card.bar.unscored:
        found.append(f"The judge left {share:.0%} of the week of {weeks[-1].start} unscored.")
    if lost := joined.unmatched:
        found.append(f"The log lacks {len(lost):,} of the regraded ids, such as {lost[0]!r}.")
    return found


def _last_regraded(weeks: Sequence[Week]) -> date:
    return max(week.start for week in weeks if week.figures.n)
