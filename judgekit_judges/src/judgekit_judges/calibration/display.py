"""The report of a card, for every kind of judge."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import attrs

from judgekit_core import Block, Estimate, Example, Intervals, Report, Status, Table, Text
from judgekit_core.toolkit import OVERALL, Items, ItemView, counted, slice_key
from judgekit_judges.calibration.findings import Outcome, describe_judge
from judgekit_judges.calibration.record import CardRecord, Mistake
from judgekit_judges.kinds.figures import UNSCORED, Figures
from judgekit_judges.providers.scripted import scripted_field, scripted_note
from judgekit_judges.views import example_view

MISTAKES_SHOWN = 10
_WORDS = {"missed": "missed failures", "false_alarm_rate": "false-alarm rate"}


def full_report(card: CardRecord) -> Report:
    """The report of `judgekit calibrate`."""
    blocks = [Text(_about(card)), *_caveats(card), _kappa_plot(card), *_slice_table(card)]
    blocks += [_confusion(card.overall), *_findings(card), *_changes(card), *_mistakes(card)]
    title = "Judge card" + ("" if card.part == "all" else f", {card.part} set")
    return Report(title, "pass" if card.usable else "fail", summary(card), blocks, _data(card))


def brief_report(card: CardRecord, metric: str, slices: Collection[str] = ()) -> Report:
    """The card's section in the report of a run that has these `slices`."""
    blocks = [*_caveats(card), _kappa_plot(card), _confusion(card.overall)]
    held = {slice_key(name) for name, f in card.slices.items() if f.total >= card.bar.slice_size}
    if unproven := _clipped(", ".join(sorted(s for s in slices if slice_key(s) not in held))):
        few = f"Slices with under {card.bar.slice_size} labels, on which the judge is unproven"
        blocks.append(Text(f"{few}: {unproven}.", "warn"))
    text = f"{summary(card)} {_about(card)}"
    return Report(f"Judge card for {metric}", summary=text, blocks=blocks, data=_data(card))


def summary(card: CardRecord) -> str:
    """One line: whether the card is usable, with its main figures or its reasons."""
    if not card.usable:
        word = "Undecided" if card.labels_wanted else "Refused"
        return card.refusal if card.void else f"{word}. {card.refusal}"
    word = "Meets the bar" if card.part == "tuning" else "Usable"
    name, rate = next(iter(_rates(card.overall).items()))
    return f"{word}: kappa {card.overall.kappa.plain()}, {_words(name)} {rate.percent()}."


def _words(name: str) -> str:
    return _WORDS.get(name, name.replace("_", " "))


def _rates(figures: Figures) -> dict[str, Estimate]:
    return figures.rates or {"agreement": figures.agreement}


def _data(card: CardRecord) -> dict[str, Any]:
    return {
        "usable": card.usable,
        **card.overall.flat(),
        **attrs.asdict(card, filter=attrs.filters.exclude("overall", "verdicts", "findings")),
        "confusion": card.overall.confusion,
        "slices": {name: figures.flat() for name, figures in card.slices.items()},
        **{name: Outcome(finding).data() for name, finding in card.findings.items()},
        **scripted_field(card.judge),
    }


def _about(card: CardRecord) -> str:
    figures = card.overall
    words = [f"Measured on {card.created[:10]}, with {figures.n:,} of {figures.total:,} labelled"]
    words += [f"items scored. Agreement is {figures.agreement.percent()}."]
    if people := card.human_kappa:
        words += [f"Between two people kappa is {people.plain()}, on {counted(people.n, 'item')}."]
    if card.judge is None:
        words += ["The verdicts were recorded, so this card cannot be used for scoring."]
    else:
        words += [describe_judge(card.judge, card.models)]
    return " ".join([*words, *card.notes])


def _caveats(card: CardRecord) -> Iterator[Block]:
    if card.part == "tuning":
        yield Text(
            "The tuning set is for improving the rubric. Its card cannot be used for scoring.",
            "warn",
        )
    if card.earlier_rubrics:
        reused, remedy = (
            ("The final set has been reused", "Label new items for a figure that you can quote")
            if card.part == "final"
            else ("These labels have been reused", "Set `split` to hold out a final set")
        )
        yield Text(
            f"{reused} across rubric versions, after {', '.join(card.earlier_rubrics)}. A rubric "
            f"chosen by its results on these items is overfitted to them. {remedy}.",
            "warn",
        )
    yield from scripted_note(card.judge)


def _kappa_plot(card: CardRecord) -> Intervals:
    rows = [(OVERALL, card.overall.kappa), *((name, f.kappa) for name, f in card.slices.items())]
    rows += [("(between people)", card.human_kappa)] if card.human_kappa else []
    return Intervals(
        "Kappa",
        rows,
        card.bar.kappa,
        percent=False,
        reference_label="the bar",
        flagged=card.weak_slices,
    )


def _slice_table(card: CardRecord) -> Iterator[Block]:
    def row(name: str, figures: Figures) -> list[str]:
        rates = (rate.percent() for rate in _rates(figures).values())
        return [name, f"{figures.n:,} of {figures.total:,}", figures.kappa.plain(), *rates]

    names = sorted(card.slices, key=lambda name: name not in card.weak_slices)
    tones: list[Status | None] = ["fail" if name in card.weak_slices else None for name in names]
    rows = [row(OVERALL, card.overall), *(row(name, card.slices[name]) for name in names)]
    columns = ["slice", "scored", "kappa (95% interval)", *map(_words, _rates(card.overall))]
    yield Table("", columns, rows, [None, *tones])
    if any(figures.total < card.bar.slice_size for figures in card.slices.values()):
        yield Text(f"Slices of under {card.bar.slice_size} items need not meet the bar.")


def _confusion(figures: Figures) -> Table:
    labels, counts = list(figures.confusion), figures.confusion
    rows = [[f"people: {a}", *(f"{counts[a][b]:,}" for b in (*labels, UNSCORED))] for a in labels]
    return Table("Confusion matrix", ["", *(f"judge: {b}" for b in labels), UNSCORED], rows)


def _findings(card: CardRecord) -> Iterator[Block]:
    for name, found in card.findings.items():
        text = f"{_words(name).capitalize()} effect, in points: {found.effect.points()}."
        yield Text(f"{text} {found.summary}", "fail" if found.flagged else None)


def _changes(card: CardRecord) -> Iterator[Block]:
    if (changes := card.changes) is None:
        return
    text = (
        f"Kappa went from {changes.kappa.plain()} to {card.overall.kappa.plain()}. Items fixed: "
        f"{len(changes.fixed):,}. Newly wrong: {len(changes.broken):,}."
    )
    blocks: list[Block] = [Table("", ["lines of the rubric"], [[x] for x in changes.diff])]
    for name, ids in (("Fixed", changes.fixed), ("Newly wrong", changes.broken)):
        blocks += [Text(f"{name}: {', '.join(ids)}")] if ids else []
    yield Report(f"Changes since {changes.previous}", summary=text, blocks=blocks)


def _mistakes(card: CardRecord) -> Iterator[Block]:
    outcomes = list(dict.fromkeys(mistake.outcome for mistake in card.mistakes))
    if card.part == "final" and set(outcomes) - {UNSCORED}:
        outcomes = [UNSCORED] * (UNSCORED in outcomes)
        yield Text(
            "Fixing the mistakes on a final set would make it a tuning set, so they are not "
            "listed. Read those of `judgekit calibrate --tuning`."
        )
    new = card.changes.broken if card.changes else ()
    as_text: list[Block] = []
    for outcome in outcomes:
        title, mistakes = _words(outcome).capitalize(), card.mistakes_of(outcome)
        if card.part == "tuning":
            tables = [_in_full(mistake, mistake.id in new) for mistake in mistakes]
            as_text.append(Report(f"{title} ({len(mistakes):,})", blocks=tables))
        else:
            as_text.append(_excerpts(title, mistakes))
    if listed := [mistake for mistake in card.mistakes if mistake.outcome in outcomes]:
        yield Items(
            lambda: (_view(mistake, mistake.id in new) for mistake in listed),
            title="Mistakes",
            fallback=as_text,
        )


def _view(mistake: Mistake, is_new: bool) -> ItemView:
    texts = mistake.texts
    sides = [x for x in ("_a", "_b") if f"output{x}" in mistake.other] or [""]
    own = {f"{part}{side}" for part in ("output", "context") for side in sides} - {"context"}
    own |= {"conversation"} if mistake.messages else set()
    example = Example(
        mistake.id, mistake.input or None, mistake.expected or None, mistake.output,
        mistake.context or None, mistake.slice, fields=mistake.other | mistake.messages,
    )  # fmt: skip
    outputs = {f"output{side}": f"output{side}" for side in sides}
    outcome = "no verdict" if mistake.outcome == UNSCORED else _words(mistake.outcome)
    tags: dict[str, Status | None] = {outcome: "fail", "newly wrong": "warn"}
    verdicts = f"people: {mistake.human}; judge: {mistake.judge or 'none'}"
    return attrs.evolve(
        example_view(example, (name for name in texts if name not in own), outputs),
        tags=tags if is_new else {outcome: "fail"},
        remarks={"verdicts": verdicts, "judge's reason": mistake.reason},
        compare=True,
    )


def _in_full(mistake: Mistake, is_new: bool) -> Table:
    verdicts = {"people": mistake.human, "judge": mistake.judge, "judge's reason": mistake.reason}
    texts = {"slice": mistake.slice or "", **mistake.texts, **verdicts}
    title = mistake.id + " (newly wrong)" * is_new
    return Table("", ["item", title], [[name, text] for name, text in texts.items() if text])


def _excerpts(title: str, mistakes: Sequence[Mistake]) -> Table:
    shown, count = mistakes[:MISTAKES_SHOWN], len(mistakes)
    rows = [
        {"id": m.id, "slice": m.slice or "", **m.texts, "people": m.human, "judge": m.judge}
        | {"judge's reason": m.reason}
        for m in shown
    ]
    columns = list(dict.fromkeys(name for row in rows for name, text in row.items() if text))
    part = (
        f"the first {len(shown)} of {count:,}; --report-html has all"
        if count > len(shown)
        else count
    )
    cells = [[_clipped(row.get(name, "")) for name in columns] for row in rows]
    return Table(f"{title} ({part})", columns, cells)


def _clipped(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 160 else f"{line[:159]}…"
