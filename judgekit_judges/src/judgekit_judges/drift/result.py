"""The result of a drift check, and its report."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any

import attrs

from judgekit_core import Block, Chart, Report, Reportable, Status, Table, Text
from judgekit_judges.calibration.card import Card
from judgekit_judges.drift.mix import Share
from judgekit_judges.drift.weeks import Week
from judgekit_judges.providers.scripted import scripted_field, scripted_note

CHARTS = {"agreement": "agreement", "catch_rate": "catch rate"}
"""Each charted figure's name in reports."""


@attrs.frozen
class Incident:
    """A sustained drop in one figure."""

    figure: str
    """`agreement`, `catch_rate` or `kappa`."""
    began: date
    raised: date
    """The Monday of the week that made it an incident."""
    rate: float
    card_rate: float

    def __str__(self) -> str:
        if self.figure == "kappa":
            return (
                f"the judge's kappa is {self.rate:.2f} over the weeks of {self.began} to "
                f"{self.raised}, which is under the bar. It was {self.card_rate:.2f} on the card"
            )
        return (
            f"the judge's {CHARTS[self.figure]} fell to {self.rate:.1%} in the weeks of "
            f"{self.began} to {self.raised}, from {self.card_rate:.1%} on the card"
        )


@attrs.frozen
class Drift(Reportable):
    """The result of `check_drift`: the weeks, their control limits and any incidents."""

    metric: str
    card: Card = attrs.field(repr=False)
    """The card after the check. An incident has made it void."""
    weeks: Sequence[Week]
    limits: Mapping[str, Sequence[float | None]]
    """By figure, each week's lower control limit. None where it has nothing to measure."""
    incidents: Sequence[Incident]
    mix: Sequence[Share]
    warnings: Sequence[str]
    notes: Sequence[str]

    def out_of_control(self, position: int) -> list[str]:
        """The figures that are under their limit in one week."""
        return [
            figure
            for figure, limits in self.limits.items()
            if (limit := limits[position])
            and getattr(self.weeks[position].figures, figure).value < limit
        ]

    def rows(self) -> list[dict[str, Any]]:
        """A row for each week."""
        rows = []
        for position, week in enumerate(self.weeks):
            row = {"week": week.start, "verdicts": week.verdicts, "unscored": week.unscored}
            row |= {"regraded": week.figures.n, "failures": week.figures.failures}
            for name in CHARTS:
                rate = getattr(week.figures, name)
                row |= {name: rate.value, f"{name}_low": rate.low, f"{name}_high": rate.high}
                row[f"{name}_limit"] = self.limits[name][position]
            rows.append(row)
        return rows

    def report(self) -> Report:
        """The verdict, the charts, and the tables of weeks and slices."""
        return _report(self)


def _report(drift: Drift) -> Report:
    card, warnings = drift.card, [*_newest_week(drift), *drift.warnings]
    status: Status = "fail" if card.void else "warn" if warnings else "pass"
    if drift.incidents:
        summary = f"Incident: {drift.incidents[0]}. The card is void until `judgekit calibrate`."
    elif card.void:
        summary = card.refusal
    elif warnings:
        summary = f"No incident. {warnings[0]}"
    else:
        sizes = [week.figures.n for week in drift.weeks if week.figures.n]
        weeks = f"{len(sizes):,} week{'s' * (len(sizes) > 1)}"
        summary = f"No sustained drop in {weeks}, with {sum(sizes):,} regraded."
    blocks: list[Block] = [Text(f"Also, {other}.", "fail") for other in drift.incidents[1:]]
    blocks += [Text(text, "warn") for text in warnings if text not in summary]
    blocks += [*_causes(drift), *scripted_note(card.judge)]
    if any(week.figures.n for week in drift.weeks):
        blocks += [*_charts(drift), _weeks(drift)]
    if drift.mix:
        blocks.append(_mix(drift))
    data = {
        "metric": drift.metric,
        "void": card.void,
        "incidents": drift.incidents,
        "card": {figure: getattr(card.overall, figure) for figure in CHARTS},
        "weeks": drift.rows(),
        "slices": [attrs.asdict(share) for share in drift.mix],
        "warnings": warnings,
        "notes": drift.notes,
        **scripted_field(card.judge),
    }
    blocks += map(Text, drift.notes)
    return Report(f"Drift for {drift.metric}", status, summary, blocks, data)


def _newest_week(drift: Drift) -> Iterator[str]:
    regraded = [position for position, week in enumerate(drift.weeks) if week.figures.n]
    if regraded and not drift.incidents and (low := drift.out_of_control(regraded[-1])):
        yield (
            f"The week of {drift.weeks[regraded[-1]].start} is under its limit for "
            f"{' and '.join(CHARTS[figure] for figure in low)}. One week alone is not an incident."
        )


def _causes(drift: Drift) -> Iterator[Text]:
    moves = [
        f"{_name(share.slice)} went from {share.card if share.before is None else share.before:.0%}"
        f" to {share.recent:.0%}"
        for share in drift.mix
        if share.moved
    ]
    if moves and drift.mix[0].before is None:
        yield Text(f"The inputs differ from the card's labels: {', '.join(moves[:3])}.", "warn")
    elif moves:
        yield Text(f"The inputs have changed: {', '.join(moves[:3])}.", "warn")
    elif drift.incidents:
        no_slices = "The log has no `slice`, so changed inputs cannot be seen."
        yield Text("The slice mix shows no change." if drift.mix else no_slices)
    if drift.incidents:
        yield Text(
            "Before you recalibrate, `judgekit drift rejudge` shows whether the model has changed. "
            "If it has not, have a second person regrade the same items to rule out their errors, "
            "and add recent items to the labels: on the old labels alone the judge will pass again."
        )


def _charts(drift: Drift) -> Iterator[Chart]:
    def place(day: date) -> int:
        return (day - drift.weeks[0].start).days // 7

    for figure, name in CHARTS.items():
        rows = [row for row in drift.rows() if row[figure] is not None]
        on_card = getattr(drift.card.overall, figure).value
        if rows and on_card is not None:
            series = {
                label: [(place(row["week"]), row[key]) for row in rows]
                for label, key in (("the week", figure), ("its lower limit", f"{figure}_limit"))
            }
            names = {float(place(row["week"])): f"{row['week']:%b %d}" for row in rows}
            title = f"{name.capitalize()} by week"
            yield Chart(title, "week of", name, series, {"card": on_card}, names)


def _weeks(drift: Drift) -> Table:
    card = drift.card.overall
    rows = [["(card)", "", f"{card.n:,}", card.agreement.percent(), card.catch_rate.percent(), ""]]
    tones: list[Status | None] = [None]
    for position, week in enumerate(drift.weeks):
        found = week.figures
        falling = any(each.began <= week.start <= each.raised for each in drift.incidents)
        low = drift.out_of_control(position)
        rates = found.agreement.percent(), found.catch_rate.percent()
        word = "incident" if falling else "under the limit" if low else ""
        rows.append([str(week.start), f"{week.verdicts:,}", f"{found.n:,}", *rates, word])
        tones.append("fail" if falling else "warn" if low else None)
    columns = ["week of", "verdicts", "regraded", *CHARTS.values(), "signal"]
    return Table("Weeks, with 95% intervals", columns, rows, tones)


def _mix(drift: Drift) -> Table:
    rows = [
        [
            _name(share.slice),
            *("" if x is None else f"{x:.0%}" for x in (share.card, share.before, share.recent)),
            share.agreement.percent(),
        ]
        for share in drift.mix
    ]
    recent = "since the drop" if drift.incidents else "recently"
    columns = ["slice", "on the card", "before", recent, f"agreement {recent}"]
    return Table("Slice mix", columns, rows, ["warn" if s.moved else None for s in drift.mix])


def _name(name: str | None) -> str:
    return name or "(no slice)"
