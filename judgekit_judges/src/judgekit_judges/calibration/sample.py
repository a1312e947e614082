"""The labelled items that a card is measured on."""

from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

import attrs

from judgekit_core import Example, InputError
from judgekit_core.toolkit import digest
from judgekit_judges.calibration.holdout import is_final
from judgekit_judges.calibration.record import Part
from judgekit_judges.kinds.base import Kind
from judgekit_stats.toolkit import COMPARISON, PURPOSIVE, Labelled, Labels, check_share


@attrs.frozen
class Sample:
    """The part of a labels file that counts."""

    labels: Labels
    items: Sequence[Labelled]
    """Each has a label, and was not picked for being disputed."""
    disputed: Sequence[Labelled]
    """The items on which the raters are tied."""
    part: Part
    notes: tuple[str, ...]

    @property
    def weights(self) -> list[float]:
        """Each item's sampling weight. One without a weight gets the mean of the others."""
        usual = fmean([item.weight for item in self.items if item.weight] or [1.0])
        return [item.weight or usual for item in self.items]

    @property
    def hash(self) -> str:
        """A hash of all that a card depends on, which excludes row order and people's notes."""
        items = sorted([*self.items, *self.disputed], key=lambda item: item.id)
        return digest(self.part, [(_content(i.example), i.by_rater, i.weight) for i in items])[:16]


def _content(example: Example) -> dict[str, object]:
    fields = attrs.asdict(example, recurse=False)
    response = fields.pop("response")
    return fields | ({"messages": response.messages} if response and response.messages else {})


def select(
    labels: Labels,
    kind: Kind,
    split: float | None = None,
    tuning: bool = False,
    trained_on: Callable[[Example], bool] | None = None,
) -> Sample:
    """The usable labels: all of them, or with `split` the final or the tuning set.

    Items that the judge was `trained_on` are left out.
    """
    part: Part = "all" if split is None else "tuning" if tuning else "final"
    pool = list(labels)
    if split is not None:
        check_share("split", split)
        pool = [item for item in pool if is_final(item.example, split) != tuning]
    elif tuning:
        raise InputError("there is no tuning set. Set `split`, as in split = 0.5.")
    unseen = [item for item in pool if not (trained_on and trained_on(item.example))]
    rated = [item for item in unseen if item.by_rater]
    # Nothing is certified on the tuning set, and there the hard items are the ones to read.
    fair = [item for item in rated if tuning or item.sampling not in (PURPOSIVE, COMPARISON)]
    items = [item for item in fair if item.label is not None]
    disputed = [item for item in fair if item.label is None]
    left_out = {
        "that the judge was trained on": len(pool) - len(unseen),
        "not labelled yet": len(unseen) - len(rated),
        "picked as disagreements or for a comparison, so not at random": len(rated) - len(fair),
        "on which the raters are tied": len(disputed),
    }
    notes = tuple(f"Left out: {count:,} {why}." for why, count in left_out.items() if count)
    if not items:
        where = "" if split is None else f" in the {part} set"
        remedy = f"Write {kind.wording} in the `human` column, or run `judgekit label`."
        if pool and not unseen:
            remedy = "Give labels of other items."
        raise InputError(" ".join([f"{labels.name}: no usable labels{where}.", *notes, remedy]))
    for item in items:
        if item.sampling == "stratified" and item.weight is None:
            raise labels.error(item, "a stratified sample needs each item's `weight`. Add it.")
    return Sample(labels, items, disputed, part, notes)


def with_labels(items: Iterable[Labelled]) -> list[Example]:
    """Each item with people's settled label in the field `human`, and each one's in `raters`."""
    return [
        attrs.evolve(item.example, fields={**item.example.fields, **said})
        for item in items
        for said in [{"human": item.label, "raters": dict(item.by_rater)}]
    ]
