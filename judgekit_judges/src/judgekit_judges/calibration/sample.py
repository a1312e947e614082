"""The labelled items that a card is measured on."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import attrs

from judgekit_core import InputError
from judgekit_core.toolkit import Source, digest, parse_label
from judgekit_judges.calibration.card import Part
from judgekit_judges.calibration.holdout import is_final
from judgekit_judges.judges.pairs import parse_side
from judgekit_judges.judges.pairwise import is_pairwise
from judgekit_stats.toolkit import PURPOSIVE, Labelled, Labels, check_share, read_labels


@attrs.frozen
class Sample:
    labels: Labels
    items: Sequence[Labelled]
    """Those of `labels` that count: each has a label, and was not picked for being disputed."""
    disputed: Sequence[Labelled]
    """Those on which the raters are tied."""
    part: Part
    notes: tuple[str, ...]

    @property
    def weights(self) -> list[float]:
        """Labels from a plain random sample stand for as much as a weighted one on average."""
        usual = fmean([item.weight for item in self.items if item.weight] or [1.0])
        return [item.weight or usual for item in self.items]

    @property
    def hash(self) -> str:
        """Of all that a card depends on. The order of the rows and people's notes are not."""
        items = sorted([*self.items, *self.disputed], key=lambda item: item.id)
        return digest(self.part, [(i.example, i.by_rater, i.weight) for i in items])[:16]


def labels_for(
    judge: object,
    source: Source | Labels,
    columns: Mapping[str, str] | None = None,
    metric: str | None = None,
) -> Labels:
    """Winners for a pairwise judge, and passes and fails for any other."""
    labels = read_labels(source, columns, parse_side if is_pairwise(judge) else parse_label)
    names = metric, getattr(getattr(judge, "rubric", None), "name", None)
    labels = labels.only(*names)
    if metric and (other := {item.criterion for item in labels} - {None, *names}):
        raise InputError(
            f"{labels.name}: these labels are for {other.pop()!r}, and cannot calibrate "
            f"{metric!r}. Run `judgekit label --metric {metric}` or, if the metric was renamed, "
            "change the file's `criterion`."
        )
    return labels


def select(labels: Labels, split: float | None = None, tuning: bool = False) -> Sample:
    """The usable labels: all of them, or with `split` the final or the tuning set."""
    part: Part = "all" if split is None else "tuning" if tuning else "final"
    pool = list(labels)
    if split is not None:
        check_share("split", split)
        pool = [item for item in pool if is_final(item.example, split) != tuning]
    elif tuning:
        raise InputError("there is no tuning set. Set `split`, as in split = 0.5.")
    rated = [item for item in pool if item.by_rater]
    # Nothing is certified on the tuning set, and there the hard items are the ones to read.
    fair = [item for item in rated if tuning or item.sampling != PURPOSIVE]
    items = [item for item in fair if item.label is not None]
    disputed = [item for item in fair if item.label is None]
    left_out = {
        "not labelled yet": len(pool) - len(rated),
        "picked as disagreements, which is no fair sample": len(rated) - len(fair),
        "on which the raters are tied": len(disputed),
    }
    notes = tuple(f"Left out: {count:,} {why}." for why, count in left_out.items() if count)
    if not items:
        where = "" if split is None else f" in the {part} set"
        raise InputError(
            " ".join([f"{labels.name}: no usable labels{where}.", *notes])
            + " Write pass or fail in the `human` column, or run `judgekit label`."
        )
    for item in items:
        if item.sampling == "stratified" and item.weight is None:
            raise labels.error(item, "a stratified sample needs each item's `weight`. Add it.")
    return Sample(labels, items, disputed, part, notes)
