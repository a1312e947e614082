"""Makes a card from labelled items and their verdicts."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import attrs
import msgspec

from judgekit_core import Estimate, StatsBackend, Verdict
from judgekit_core.toolkit import (
    OVERALL,
    Redactor,
    as_chat,
    as_text,
    encode,
    parse_messages,
    slice_key,
)
from judgekit_judges.calibration.card import Card
from judgekit_judges.calibration.record import Mistake
from judgekit_judges.calibration.sample import Sample
from judgekit_judges.calibration.slices import review_slices
from judgekit_judges.kinds.bar import CAUSES, Bar, Shortfall
from judgekit_judges.kinds.base import Kind
from judgekit_judges.kinds.figures import UNSCORED, Figures, Judged, is_weighted
from judgekit_judges.rubric import Rubric, as_passages, shown_fields
from judgekit_stats.toolkit import shared_items

_WEIGHTED = "The estimates use the sampling weights; the counts do not."


def tally_sample(
    kind: Kind,
    sample: Sample,
    verdicts: Sequence[Verdict],
    bar: Bar,
    backend: StatsBackend,
    rubric: Rubric | None = None,
) -> Card:
    """The card for a sample, given a verdict for each of its items."""
    items = [
        Judged(item.example, item.label, verdict, weight, kind.unit(item.example))
        for item, verdict, weight in zip(sample.items, verdicts, sample.weights, strict=True)
        if item.label is not None
    ]
    card = tally(kind, items, bar, backend, rubric)
    return attrs.evolve(
        card,
        labels_hash=sample.hash,
        part=sample.part,
        human_kappa=_human_kappa(kind, sample, backend),
        notes=(*card.notes, *sample.notes),
    )


def tally(
    kind: Kind,
    items: Sequence[Judged],
    bar: Bar,
    backend: StatsBackend,
    rubric: Rubric | None = None,
) -> Card:
    """The card for these items: their figures, checked against `bar`, and the judge's mistakes."""
    by_slice, spelling = defaultdict(list), dict[str, str]()
    for item in items:
        if (name := item.example.slice) is not None:
            by_slice[spelling.setdefault(slice_key(name), name)].append(item)
    overall, findings = kind.figures(items, backend), kind.findings(items, backend)
    slices = {name: kind.figures(by_slice[name], backend) for name in sorted(by_slice)}
    own = list(kind.shortfalls(overall, findings, bar))
    general = [*bar.overall(overall, few_labels=any(s.cause == "labels" for s in own)), *own]
    weak, notes = review_slices(by_slice, slices, items, overall, kind, bar)
    shortfalls = [*general, *(shortfall for found in weak.values() for shortfall in found)]
    shortfalls.sort(key=lambda shortfall: list(CAUSES).index(shortfall.cause))
    is_undecided = all(shortfall.wanted for shortfall in shortfalls)
    return Card(
        bar=bar,
        overall=overall,
        slices=slices,
        weak_slices=tuple(weak),
        labels_wanted=_labels_wanted(general, weak, slices) if is_undecided else {},
        findings=findings,
        cause=shortfalls[0].cause if shortfalls else None,
        reasons=tuple(shortfall.text for shortfall in shortfalls),
        notes=tuple(filter(None, (kind.note, _WEIGHTED * is_weighted(items), *notes))),
        mistakes=_mistakes(kind, items, rubric),
        verdicts={item.example.id: item.verdict.value for item in items},
    )


def _human_kappa(kind: Kind, sample: Sample, backend: StatsBackend) -> Estimate | None:
    """The same kappa as the judge's, between the two people who share the most items."""
    shared = next(iter(shared_items([*sample.items, *sample.disputed]).values()), [])
    items = [Judged(item.example, first, Verdict(label=second)) for first, second, item in shared]
    return kind.figures(items, backend).kappa if items else None


def _labels_wanted(
    general: Sequence[Shortfall],
    weak: Mapping[str, Sequence[Shortfall]],
    slices: Mapping[str, Figures],
) -> dict[str, int]:
    """Labels for the undecided slices or, when there are none, for every slice by its size."""
    if weak or not general:
        return {name: max(shortfall.wanted for shortfall in found) for name, found in weak.items()}
    more, total = max(s.wanted for s in general), sum(f.total for f in slices.values())
    return {name: math.ceil(more * f.total / total) for name, f in slices.items()} or {
        OVERALL: more
    }


def _mistakes(kind: Kind, items: Sequence[Judged], rubric: Rubric | None) -> tuple[Mistake, ...]:
    redact = Redactor()  # a card quotes the items, and is often committed

    def mistake(item: Judged) -> Mistake:
        example, said = item.example, item.verdict.value
        texts = shown_fields(example, ["input", "expected"]) | shown_fields(
            example, rubric.fields if rubric else None
        )
        for name in kind.outputs:
            side = name.removeprefix("output")
            if side and (context := example.get(f"context{side}")) is not None:
                texts.pop("context", None)
                texts[f"context{side}"] = as_passages(context)
            texts[name] = as_text(example.get(name, ""))
        chats = {
            name: msgspec.json.decode(redact.json(encode(as_chat(parse_messages(found)))))
            for name in (output.replace("output", "messages") for output in kind.outputs)
            if (found := example.get(name))
        }
        texts = {name: redact(text) for name, text in texts.items()}
        usual = {name: texts.pop(name, "") for name in ("input", "context", "expected", "output")}
        return Mistake(
            example.id,
            example.slice,
            UNSCORED if said is None else kind.outcome(item.human, said),
            redact(str(item.verdict.reason)),
            kind.name(item.human),
            "" if said is None else kind.name(said),
            other=texts,
            messages=chats,
            **usual,
        )

    def rank(item: Judged) -> tuple[float, int]:
        if item.verdict.value is None:
            return 1, 0
        return -kind.distance(*item.cell), kind.labels.index(item.human)

    return tuple(map(mistake, sorted((i for i in items if i.cell[1] != i.human), key=rank)))
