"""Joins production verdicts with people's regrades, week by week."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime

import attrs

from judgekit_core import Verdict
from judgekit_judges.calibration.sample import Sample
from judgekit_judges.drift.production import Log, Logged, monday, week_of
from judgekit_judges.kinds.figures import Figures, Judged
from judgekit_judges.kinds.pass_fail import PassFail
from judgekit_stats.toolkit import Default, differ


@attrs.frozen
class Week:
    start: date
    """Its Monday."""
    slices: Mapping[str | None, int]
    """All of its production rows, by slice."""
    unscored: int
    regrades: Sequence[Judged] = attrs.field(repr=False)
    figures: Figures

    @property
    def verdicts(self) -> int:
        return sum(self.slices.values())


@attrs.frozen
class Joined:
    weeks: Sequence[Week]
    """Those that have production rows, in order."""
    last_regraded: datetime | None
    earlier: int
    """Regrades of verdicts that are too old to count."""
    unmatched: Sequence[str]
    """The ids of regrades that the log does not have."""


def join(log: Log, regrades: Sample, counts: Callable[[datetime], bool]) -> Joined:
    """One pass over the log, which keeps only the regraded rows. `counts` picks times."""
    by_id = {item.id: item for item in regrades.items}
    matched: dict[str, Logged] = {}
    slices: dict[int, Counter[str | None]] = defaultdict(Counter)
    unscored: Counter[int] = Counter()
    for entry in log:
        if entry.id in by_id:
            log.keep(matched, entry)
        if counts(entry.time):
            slices[week := week_of(entry.time)][entry.slice] += 1
            if entry.passed is None:
                unscored[week] += 1
    counted = [entry for entry in matched.values() if counts(entry.time)]
    weights = dict(zip(by_id, regrades.weights, strict=True))
    judged = defaultdict(list)
    for entry in counted:
        item = by_id[entry.id]
        if differ(item.example.output, entry.row.get("output")):
            raise regrades.labels.error(
                item,
                f"id {item.id!r} has another output in {log.rows.name}. Regrade the log's own.",
            )
        example = attrs.evolve(item.example, slice=entry.slice)
        regrade = Judged(example, bool(item.label), Verdict(entry.passed), weights[item.id])
        judged[week_of(entry.time)].append(regrade)
    weeks = [
        Week(monday(n), slices[n], unscored[n], judged[n], PassFail().figures(judged[n], Default()))
        for n in sorted(slices)
    ]
    last = max((entry.time for entry in counted), default=None)
    return Joined(weeks, last, len(matched) - len(counted), sorted(by_id.keys() - matched.keys()))
