"""Describes a card."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import attrs

from judgekit_core import Block, Estimate, Intervals, Report, Status, Table, Text
from judgekit_core.toolkit import OVERALL
from judgekit_judges.calibration.card import Card, Mistake
from judgekit_judges.calibration.figures import Figures
from judgekit_judges.providers.scripted import scripted_note
from judgekit_judges.wording import counted, introduced

MISTAKES_SHOWN = 10


def flat(figures: Figures) -> dict[str, Any]:
    """Figures as plain numbers, each estimate followed by the ends of its interval."""
    row: dict[str, Any] = {"n": figures.n}
    for name, value in attrs.asdict(figures, recurse=False).items():
        row |= spread(name, value) if isinstance(value, Estimate) else {name: value}
    return row


def spread(name: str, estimate: Estimate) -> dict[str, float | None]:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


def full_report(card: Card) -> Report:
    blocks = [
        Text(_about(card)),
        *_caveats(card),
        *_slice_blocks(card),
        _confusion(card.overall),
        *_mistakes(card),
    ]
    title = "Judge card" + ("" if card.part == "all" else f", {card.part} set")
    return Report(title, "pass" if card.usable else "fail", _summary(card), blocks, _data(card))


def brief_report(card: Card, metric: str, slices: Collection[str] = ()) -> Report:
    """For the report of a run that the card unlocked, and which has these slices."""
    blocks = [*_caveats(card), _kappa_plot(card), _confusion(card.overall)]
    held = {name for name, f in card.slices.items() if f.total >= card.bar.slice_size}
    if unproven := _clipped(", ".join(sorted(set(slices) - held))):
        few = f"Slices with under {card.bar.slice_size} labels, on which the judge is unproven"
        blocks.append(Text(f"{few}: {unproven}.", "warn"))
    summary = f"{_summary(card)} {_about(card)}"
    return Report(f"Judge card for {metric}", summary=summary, blocks=blocks, data=_data(card))


def _data(card: Card) -> dict[str, Any]:
    fields = attrs.asdict(card, filter=lambda field, _: field.name not in ("overall", "verdicts"))
    lists = {f"{name}_items": fields.pop(name) for name in ("missed", "false_alarms", "unscored")}
    slices = {name: flat(figures) for name, figures in card.slices.items()}
    return {"usable": card.usable, **flat(card.overall), **fields, "slices": slices, **lists}


def _summary(card: Card) -> str:
    if not card.usable:
        return card.refusal if card.void else f"Refused. {card.refusal}"
    figures, word = card.overall, "Meets the bar" if card.part == "tuning" else "Usable"
    return f"{word}: kappa {figures.kappa.plain()}, catch rate {figures.catch_rate.percent()}."


def _about(card: Card) -> str:
    figures = card.overall
    words = [f"Measured on {card.created[:10]}, with {figures.n:,} of {figures.total:,} labelled"]
    words += [f"items scored. Agreement is {figures.agreement.percent()}."]
    if card.human_kappa:
        people = card.human_kappa
        words += [f"Between two people kappa is {people.plain()}, on {counted(people.n, 'item')}."]
    if card.judge is None:
        words += ["The verdicts were recorded, so this card unlocks no judge."]
    else:
        words += [introduced(card.judge, card.models)]
    return " ".join([*words, *card.notes])


def _caveats(card: Card) -> Iterator[Block]:
    if card.part == "tuning":
        yield Text("The tuning set is for improving the rubric. It unlocks no judge.", "warn")
    if card.earlier_rubrics:
        reused, remedy = (
            ("The final set has been reused", "Label new items for a figure that you can quote")
            if card.part == "final"
            else ("These labels have been reused", "Set `split` to keep a final set apart")
        )
        yield Text(
            f"{reused} across rubric versions, after {', '.join(card.earlier_rubrics)}. A rubric "
            f"chosen by its results on these items looks better on them than it is. {remedy}.",
            "warn",
        )
    yield from scripted_note(card.judge or {})


def _kappa_plot(card: Card) -> Intervals:
    rows = [(OVERALL, card.overall.kappa), *((name, f.kappa) for name, f in card.slices.items())]
    rows += [("(between people)", card.human_kappa)] if card.human_kappa else []
    return Intervals("Kappa", rows, card.bar.kappa, percent=False)


def _slice_blocks(card: Card) -> Iterator[Block]:
    def row(name: str, figures: Figures) -> list[str]:
        rates = figures.catch_rate.percent(), figures.false_alarm_rate.percent()
        return [name, f"{figures.n:,} of {figures.total:,}", figures.kappa.plain(), *rates]

    short = {name for name, f in card.slices.items() if any(card.bar.of_slice(name, f))}
    names = sorted(card.slices, key=lambda name: name not in short)
    tones: list[Status | None] = [None, *("fail" if name in short else None for name in names)]
    rows = [row(OVERALL, card.overall), *(row(name, card.slices[name]) for name in names)]
    columns = ["slice", "scored", "kappa (95% interval)", "catch rate", "false-alarm rate"]
    yield _kappa_plot(card)
    yield Table("", columns, rows, tones)
    if any(figures.total < card.bar.slice_size for figures in card.slices.values()):
        yield Text(f"Slices of under {card.bar.slice_size} items are not held to the bar.")


def _confusion(figures: Figures) -> Table:
    unscored_passes = figures.unscored - figures.unscored_failures
    counts: Mapping[str, Sequence[int]] = {
        "people pass": (figures.both_pass, figures.false_alarms, unscored_passes),
        "people fail": (figures.missed, figures.both_fail, figures.unscored_failures),
    }
    rows = [[name, *(f"{count:,}" for count in row)] for name, row in counts.items()]
    return Table("Confusion matrix", ["", "judge passes", "judge fails", "unscored"], rows)


def _mistakes(card: Card) -> Iterator[Block]:
    figures = card.overall
    if card.part != "final":
        yield from listed("Missed failures", card.missed, figures.missed)
        yield from listed("False alarms", card.false_alarms, figures.false_alarms)
    elif card.missed or card.false_alarms:
        yield Text(
            "Mending the mistakes on a final set would make it a tuning set, so they are not "
            "listed. Read those of `judgekit calibrate --tuning`."
        )
    yield from listed("Unscored", card.unscored, figures.unscored)


def listed(title: str, mistakes: Sequence[Mistake], count: int) -> Iterator[Block]:
    if not (shown := mistakes[:MISTAKES_SHOWN]):
        return
    columns = {
        "id": [mistake.id for mistake in shown],
        "slice": [mistake.slice or "" for mistake in shown],
        "input": [_clipped(mistake.input) for mistake in shown],
        "output": [_clipped(mistake.output) for mistake in shown],
        "judge's reason": [_clipped(mistake.reason) for mistake in shown],
    }
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    part = f"the first {len(shown)} of {count:,}; --json has more" if count > len(shown) else count
    yield Table(f"{title} ({part})", list(filled), list(zip(*filled.values(), strict=True)))


def _clipped(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 160 else f"{line[:159]}…"
