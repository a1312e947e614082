"""How well people agree, by criterion and slice, against a bar."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import attrs
import numpy as np

from judgekit_core import InputError
from judgekit_core.toolkit import Source, unknown
from judgekit_stats.backends.samples import MAX_LABELS
from judgekit_stats.exact import check_share
from judgekit_stats.labels import (
    ADJUDICATED,
    PURPOSIVE,
    Label,
    Labelled,
    Labels,
    combined,
    parse_rating,
    read_labels,
)
from judgekit_stats.raters.coefficients import Scale
from judgekit_stats.raters.figures import SCALES, Measure, tie_breakers
from judgekit_stats.raters.result import COEFFICIENTS, Agreement, Criterion, label_text

DEFAULT_BAR = 0.6


def agreement(
    labels: Source | Labels,
    *more: Source | Labels,
    scale: Scale | None = None,
    order: Sequence[Label] = (),
    bar: float | None = None,
    by: str | None = None,
    criterion: str | None = None,
    raters: Collection[str] = (),
    level: float = 0.95,
    columns: Mapping[str, str] | None = None,
) -> Agreement:
    """Measure agreement among the raters of one or more labels files.

    `order` lists the labels from lowest to highest, and makes the scale ordinal. `by` must reach
    the bar: Fleiss' kappa on a nominal scale, or else Krippendorff's alpha. Falling short of a
    `bar` that you set fails; falling short of the default one warns.
    """
    check_share("level", level)
    raters = [raters] if isinstance(raters, str) else raters
    scale = scale or ("ordinal" if order else "nominal")
    by = by or ("fleiss_kappa" if scale == "nominal" else "krippendorff_alpha")
    for what, name, valid in (("scale", scale, SCALES), ("coefficient", by, COEFFICIENTS)):
        if name not in valid:
            raise unknown(what, name, valid)
    if bar is not None and not -1 <= bar <= 1:
        raise InputError(f"bar must be from -1 to 1, not {bar:g}.")
    study = _chosen(combined([read_labels(s, columns) for s in (labels, *more)]), criterion, raters)
    if not any(len(item.independent) > 1 for item in study):
        raise InputError(
            f"{study.name}: no item has labels from two raters. Give a row for each `id`, `rater` "
            "and `label`, and have at least two people label the same items."
        )
    criteria = [
        _criterion(name, Labels(study.name, items), scale, order, level, find_ties=not raters)
        for name, items in _grouped(study, lambda item: item.criterion).items()
    ]
    disputed = [
        item
        for item in study
        if len(set(item.by_rater.values())) > 1 and ADJUDICATED not in item.by_rater
    ]
    disputed.sort(key=lambda item: item.label is not None)
    return Agreement(
        criteria, disputed, scale, by, DEFAULT_BAR if bar is None else bar, bar is not None
    )


def _chosen(study: Labels, criterion: str | None, raters: Collection[str]) -> Labels:
    criteria = {item.criterion for item in study if item.criterion}
    if criterion is not None and criterion not in criteria:
        raise unknown("criterion", criterion, criteria, study.name)
    items = [item for item in study if criterion in (None, item.criterion)]
    if not raters:
        return Labels(study.name, items)
    present = {rater for item in items for rater in item.independent}
    for rater in set(raters) - present:
        raise unknown("rater", rater, present, study.name)
    kept = {*raters, ADJUDICATED}
    labels = ({r: label for r, label in item.by_rater.items() if r in kept} for item in items)
    narrowed = [attrs.evolve(i, by_rater=found) for i, found in zip(items, labels, strict=True)]
    return Labels(study.name, narrowed)


def _criterion(
    name: str | None,
    labels: Labels,
    scale: Scale,
    order: Sequence[Label],
    level: float,
    find_ties: bool,
) -> Criterion:
    shared = [item for item in labels if len(item.independent) > 1]
    items = [item for item in shared if item.sampling != PURPOSIVE] or shared
    given = Counter(label for item in items for label in item.independent.values())
    points = _points(labels, given, scale, order)
    ordered = bool(order) or not any(isinstance(label, str) for label in points)
    measure = Measure(
        numbers={label: number for number, label in enumerate(points)},
        # A scale has two labels or more, whether or not the raters used a second.
        values=np.array([*points.values()] if len(points) > 1 else [0.0, 1.0]),
        ordered=scale != "nominal" or (ordered and len(points) > 2),
        scale=scale,
        tie_breakers=tie_breakers(items) if find_ties else (),
        level=level,
    )
    notes = []
    if alone := len(labels) - len(shared):
        notes.append(f"Left out: {alone:,} with fewer than two ratings.")
    if picked := len(shared) - len(items):
        notes.append(
            f"Left out: {picked:,} picked as disagreements, which are not a random sample."
        )
    if items and items[0].sampling == PURPOSIVE:
        notes.append("Every item was picked as a disagreement, so these are the hard ones.")
    if measure.tie_breakers:
        notes.append(
            f"Rater {' and '.join(measure.tie_breakers)} saw mostly items that the others "
            "disputed, so those labels count only in alpha, which takes every rating. To choose "
            "the raters yourself, use --rater."
        )
    if measure.ordered and scale == "nominal":
        notes.append(
            "If these numbers are ratings, --scale ordinal gives partial credit for near misses."
        )
    if len(given) == 1:
        notes.append("Every rating is the same, so kappa and alpha are not estimable.")
    by_slice = _grouped(items, lambda item: item.example.slice)
    slices = {key: measure.figures(by_slice[key], 1) for key in sorted(filter(None, by_slice))}
    counts = {label_text(label): given[label] for label in points if label in given}
    return Criterion(name, measure.figures(items), slices, counts, notes)


def _points(
    labels: Labels, given: Collection[Label], scale: Scale, order: Sequence[Label]
) -> dict[Label, float]:
    """Where each label lies, in rising order."""
    if order:
        listed = [label for word in order if (label := parse_rating(word)) is not None]
        points = {label: float(place) for place, label in enumerate(dict.fromkeys(listed))}
        problem = "is not in --order. Add it there, or correct it"
    elif scale == "nominal" and any(isinstance(label, str) for label in given):
        points = {label: float(place) for place, label in enumerate(sorted(given, key=label_text))}
        problem = ""
    else:
        numbers = sorted(label for label in given if not isinstance(label, str))
        points = {label: float(label) for label in numbers}
        problem = f"is not a number, and the scale is {scale}. Give --order, as in low,mid,high"
    for item in labels:
        for label in item.independent.values():
            if label in given and label not in points:
                raise labels.error(
                    item, f"the label {label_text(label)!r} of id {item.id!r} {problem}."
                )
    if scale == "nominal" and len(points) > MAX_LABELS:
        raise InputError(
            f"{labels.name}: {len(points):,} distinct labels, over the limit of {MAX_LABELS} "
            "categories. Group them, or for measurements use --scale interval."
        )
    return points


def _grouped(
    items: Iterable[Labelled], key: Callable[[Labelled], str | None]
) -> dict[str | None, list[Labelled]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
