"""Joins production verdicts with people's regrades, week by week."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, datetime

import attrs

from judgekit_core import StatsBackend, Verdict
from judgekit_judges.calibration.sample import Sample
from judgekit_judges.drift.production import Log, Period, monday
from judgekit_judges.kinds.figures import Figures, Judged
from judgekit_judges.kinds.pass_fail import PassFail
from judgekit_stats.toolkit import differ

_VERDICTS = {passed: Verdict(passed) for passed in (True, False, None)}


@attrs.frozen
class Week:
    """One week of production, and how the judge did on its regrades."""

    start: date
    """Its Monday."""
    slices: Mapping[str | None, int]
    """The number of production rows in each slice."""
    unscored: int
    regrades: Mapping[str | None, Sequence[Judged]] = attrs.field(repr=False)
    """By slice."""
    figures: Figures

    @property
    def verdicts(self) -> int:
        """The number of production rows."""
        return sum(self.slices.values())


@attrs.frozen
class Joined:
    """The log and the regrades, joined by id."""

    weeks: Sequence[Week]
    """The weeks that have production rows, in order."""
    last_regraded: datetime | None
    earlier: int
    """The number of regrades whose verdicts are from before the period."""
    unmatched: Sequence[str]
    """The ids of regrades that the log does not have."""


def join(log: Log, regrades: Sample, period: Period, backend: StatsBackend) -> Joined:
    """Group the log's rows of the period by week, each week with its regrades."""
    ids = {item.id for item in regrades.items}
    counts, entries = log.scan(period, ids.__contains__)
    slices: dict[int, Counter[str | None]] = defaultdict(Counter)
    unscored: Counter[int] = Counter()
    for (week, name, passed), count in counts.items():
        if week is not None:
            slices[week][name] += count
            unscored[week] += count * (passed is None)
    judged: dict[int, dict[str | None, list[Judged]]] = {week: defaultdict(list) for week in slices}
    for item, weight in zip(regrades.items, regrades.weights, strict=True):
        if (entry := entries.get(item.id)) is None or entry.week is None:
            continue
        if differ(item.example.output, entry.row.get("output")):
            raise regrades.labels.error(
                item,
                f"id {item.id!r} has another output in {log.rows.name}. Regrade the logged output.",
            )
        regrade = Judged(item.example, bool(item.label), _VERDICTS[entry.passed], weight)
        judged[entry.week][entry.slice].append(regrade)
    weeks = [
        Week(monday(n), slices[n], unscored[n], dict(judged[n]), measure(judged[n], backend))
        for n in sorted(slices)
    ]
    counted = [entry for entry in entries.values() if entry.week is not None]
    unmatched = sorted(ids - entries.keys())
    return Joined(weeks, log.latest(counted), len(entries) - len(counted), unmatched)


def measure(regrades: Mapping[str | None, Sequence[Judged]], backend: StatsBackend) -> Figures:
    """The figures of one week's regrades, over all slices."""
    return PassFail().figures([item for group in regrades.values() for item in group], backend)
