"""`judgekit drift check`: compares a judge's production weeks with its card."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import timedelta
from typing import Any

import attrs

from judgekit_core import Config, InputError, Registry, Store, load_config
from judgekit_core.toolkit import DEFAULT_CONFIG, PathLike, Source, records
from judgekit_judges.calibration.card import Card
from judgekit_judges.calibration.configured import JudgedMetric
from judgekit_judges.calibration.sample import Sample, select
from judgekit_judges.drift.control import CHARTS, Tally, find_drops, lower_limits
from judgekit_judges.drift.mix import slice_mix
from judgekit_judges.drift.production import Log, Moment, Period, parse_moment
from judgekit_judges.drift.result import Drift, Incident
from judgekit_judges.drift.watch import load_watch, watch_path, watched_card, watched_metric
from judgekit_judges.drift.weeks import Joined, Week, join, measure
from judgekit_judges.kinds.figures import Figures
from judgekit_stats.toolkit import Default, combined

RECENT_WEEKS = 4
"""How many weeks the slice mix shows as recent when there is no incident."""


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
    """Compare the verdicts in `production` with people's `regrades`, and return the weeks.

    `regrades` is one table or several files. An incident voids the card. `since` overrides the
    recorded start of the chart.
    """
    project, start = load_config(config, registry), parse_moment("since", since)
    judged = watched_metric(project, metric)
    backend = project.registry.stats_backend(project.stats)
    with closing(Store(project.store)) as store:
        card = watched_card(judged, store)
        watch = load_watch(judged, card)
        period = Period(start or (watch.after and watch.after + timedelta.resolution))
        sample = _read_regrades(regrades, judged, regrade_columns)
        joined = join(log := Log(production, judged.name, columns), sample, period, backend)
        if len(joined.unmatched) == len(sample.items):
            raise InputError(
                f"{sample.labels.name}: none of its ids, such as {joined.unmatched[0]!r}, is in "
                f"{log.rows.name}. Keep the `id` column, and give the log that was sampled."
            )
        # The rules' error rates were measured with the default intervals, so they use those.
        for_rules = [
            week.figures if backend == Default() else measure(week.regrades, Default())
            for week in joined.weeks
        ]
        limits, incidents = _apply_rules(card, joined.weeks, for_rules)
        if incidents and not card.void:
            judged.void(str(incidents[0]), store)
            card = watched_card(judged, store)
        (watch.voided(joined.last_regraded) if card.void else watch).save(watch_path(judged))
    weeks, notes = joined.weeks, list(sample.notes)
    if joined.earlier:
        why = "--since" if start else f"the chart's restart on {watch.after:%Y-%m-%d}"
        notes.append(f"Left out: {joined.earlier:,} regrades of verdicts from before {why}.")
    split = sum(w.start < incidents[0].began for w in weeks) if incidents else -RECENT_WEEKS
    mix = slice_mix(card, weeks[:split], weeks[split:], backend)
    return Drift(judged.name, card, weeks, limits, incidents, mix, _warnings(card, joined), notes)


def _read_regrades(given: Any, metric: JudgedMetric, columns: Mapping[str, str] | None) -> Sample:
    parts: list[Any] = [given] if isinstance(given, str | os.PathLike) else list(records(given))
    are_files = parts and all(isinstance(part, str | os.PathLike) for part in parts)
    sources: Any = dict.fromkeys(parts) if are_files else [parts]
    files = [
        metric.judge.read_labels(source, columns, metric.name, "--regrade-column")
        for source in sources
    ]
    if len(files) > 1:  # `judgekit label` writes a criterion, and a sheet has none
        files = [
            attrs.evolve(file, items=[attrs.evolve(item, criterion=None) for item in file])
            for file in files
        ]
    return select(combined(files), metric.judge.kind)


def _apply_rules(
    card: Card, weeks: Sequence[Week], figures: Sequence[Figures]
) -> tuple[dict[str, list[float | None]], list[Incident]]:
    """Each chart's weekly lower limits, and the incidents."""
    on_card, weekly = _tally([card.overall]), _tally(figures)
    drops = find_drops(on_card, weekly, card.bar.kappa)
    limits = {}
    for name, row in CHARTS.items():
        found = lower_limits(on_card, weekly, row, drops.get(name)).tolist()
        limits[name] = [limit if n else None for limit, n in zip(found, weekly.n[row], strict=True)]
    before = card.overall.flat()
    return limits, [
        Incident(name, weeks[d.first].start, weeks[d.last].start, d.value, before[name] or 0)
        for name, d in drops.items()
    ]


def _tally(groups: Sequence[Figures]) -> Tally:
    def rates(group: Figures) -> list[Tally]:
        alarms = Tally.of(group.false_alarm_rate)
        on_passes, failures = (
            Tally(alarms.n - alarms.hits, alarms.n),
            Tally(group.failures, group.n),
        )
        return [Tally.of(group.agreement), Tally.of(group.catch_rate), on_passes, failures]

    return Tally.table([rates(group) for group in groups])


def _warnings(card: Card, joined: Joined) -> list[str]:
    """Gaps in the data that could hide an incident."""
    weeks, found = joined.weeks, []
    if not any(week.figures.n for week in weeks):
        found.append("There are no regrades to chart yet.")
    elif not any(week.figures.n for week in weeks[-2:]):
        last = max(week.start for week in weeks if week.figures.n)
        found.append(f"Nothing has been regraded since the week of {last}.")
    elif not any(week.figures.failures for week in weeks):
        found.append("People failed none of the regraded items, so the catch rate is unknown.")
    if weeks and (share := weeks[-1].unscored / weeks[-1].verdicts) > card.bar.unscored:
        found.append(f"The judge left {share:.0%} of the week of {weeks[-1].start} unscored.")
    if lost := joined.unmatched:
        found.append(f"The log lacks {len(lost):,} of the regraded ids, such as {lost[0]!r}.")
    return found
