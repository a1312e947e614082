"""Joins labels to a run, and checks that they are a random sample of it."""

import math
from collections.abc import Mapping, Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from judgekit_core import InputError
from judgekit_stats.backends.resampling import Floats
from judgekit_stats.estimating.ppi import Columns, Numbers
from judgekit_stats.estimating.scores import Judged
from judgekit_stats.exact import hypergeometric_tail
from judgekit_stats.labels import PURPOSIVE, Labelled, Labels, differ

REFUSE, SUSPECT = 0.001, 0.02
"""The p-values under which a sample that does not look random is refused, or gets a warning."""
MIN_BLOCK = 10
"""So many consecutive labelled items were not drawn at random, unless the run is shuffled."""
REMEDY = (
    "Label a random sample (`judgekit label` draws one), or give each row a `weight`: 1 over its "
    "chance of being picked."
)


@attrs.frozen(eq=False)
class Sample:
    """A run's scores with people's labels, and what the user should know about them."""

    columns: Columns
    drawn: Floats
    """For each item of the run, its weight if it was labelled or skipped, and otherwise 0."""
    notes: Sequence[str]
    warnings: Sequence[str]

    def skipped_share(self, rows: Numbers) -> float:
        """Return the share of these items that skipped ones stand for."""
        drawn = self.drawn[rows]
        return float(drawn[self.columns.weight[rows] == 0].sum() / (drawn.sum() or 1))


def join(scores: Judged, labels: Labels, slices: Mapping[str | None, Numbers]) -> Sample:
    """Return the run with its usable labels. Raises InputError if they are plainly not random."""
    items, skipped, notes = _usable(scores, labels)
    total, rows = len(scores.values), [scores.positions[item.id] for item in items]
    human, weight, drawn = np.zeros((3, total))
    reached = [*items, *skipped]
    drawn[[scores.positions[item.id] for item in reached]] = _weights(reached, labels)
    human[rows], weight[rows] = [item.pass_share for item in items], drawn[rows]
    units: dict[str | int, int] = {}
    named = {row: item.example.cluster for row, item in zip(rows, items, strict=True)}
    clusters = (name or named.get(row) or row for row, name in enumerate(scores.clusters))
    unit = [units.setdefault(cluster, len(units)) for cluster in clusters]
    columns = Columns(scores.values, human, weight, np.array(unit))

    warnings = []
    if skipped:
        warnings.append(
            f"Items of {labels.name} that were skipped or passed over: {len(skipped):,}. They may "
            "be the hard ones, so the interval allows for any label on each. Label them."
        )
    if balanced := _balanced(columns, slices, labels.name):
        columns = balanced
        warnings.append(
            f"{labels.name} has a different mix of slices from the run, so each slice's labels are "
            "weighted up to its size. That is right if they are random within each slice."
        )
    chance, sign = min(_randomness_tests(columns), default=(1.0, ""))
    if chance < REFUSE:
        raise InputError(f"{labels.name}: this is not a random sample of the run: {sign}. {REMEDY}")
    if chance < SUSPECT:
        warnings.append(
            f"{labels.name} may not be a random sample: {sign}. Under {SUSPECT:.0%} of random "
            "samples look like that. If the items were picked, the estimate is biased."
        )
    if any(item.sampling is None and item.weight is None for item in items):
        if not human.any() and np.sum(columns.judge > 0.5) > total / 2:
            warnings.append(
                f"People failed every item of {labels.name}, and the judge passes most of the "
                "run. If these are collected failures, the estimate is wrong."
            )
        notes.append(
            f"{labels.name} does not record how its items were picked. The estimate holds only "
            "if they were picked at random."
        )
    return Sample(columns, drawn, notes, warnings)


def _usable(scores: Judged, labels: Labels) -> tuple[list[Labelled], list[Labelled], list[str]]:
    """The labelled items that count, the skipped ones, and notes on what is left out."""
    rated = [item for item in labels if item.by_rater]
    known = [item for item in rated if item.id in scores.positions]
    fair = [item for item in known if item.sampling != PURPOSIVE]
    left_out = {
        "with no label": len(labels) - len(rated),
        "whose ids are not in the run": len(rated) - len(known),
        "picked as disagreements, which is no random sample": len(known) - len(fair),
    }
    notes = [f"Left out of {labels.name}: {n:,} {why}." for why, n in left_out.items() if n]
    if not fair:
        remedy = f"Label a random sample of {scores.name}: `judgekit label` draws one."
        raise InputError(" ".join([f"{labels.name}: no usable labels.", *notes, remedy]))
    for item in fair:
        _check_output(item, scores, labels)
    # In a drawn sample, only the end of the queue can be left unlabelled without bias.
    last = max(item.line for item in fair)
    skipped = [
        item
        for item in labels
        if not item.by_rater and item.id in scores.positions and item.sampling != PURPOSIVE
        if item.example.get("skipped") is True or (item.sampling and item.line < last)
    ]
    return fair, skipped, notes


def _check_output(item: Labelled, scores: Judged, labels: Labels) -> None:
    if scores.run is None:
        return
    judged = scores.run.items[scores.positions[item.id]]
    texts = [judged.output, *(attempt.output for attempt in judged.tries)]
    outputs = [text for text in texts if text is not None]
    if outputs and all(differ(item.example.output, output) for output in outputs):
        raise labels.error(
            item,
            f"id {item.id!r} has another output in {scores.name}, so this label says nothing of "
            "that run. Label the run's own outputs.",
        )


def _weights(items: Sequence[Labelled], labels: Labels) -> list[float]:
    weighted = any(item.weight is not None for item in items)
    for item in items:
        if item.weight is None and (weighted or item.sampling == "stratified"):
            raise labels.error(
                item,
                "no `weight`, and the sample is stratified or weighted. Write 1 over the item's "
                "chance of being picked.",
            )
    heaviest = max(item.weight or 1 for item in items)
    return [(item.weight or 1) / heaviest for item in items]


def _balanced(columns: Columns, slices: Mapping[str | None, Numbers], name: str) -> Columns | None:
    """The columns reweighted by slice, or None if the sample has about the run's mix of slices."""
    draw, weight = _Draw.of(columns), columns.weight.copy()
    off = [key for key, rows in slices.items() if draw.chance(rows) * len(slices) < REFUSE]
    if not off:
        return None
    for rows in slices.values():
        if found := weight[rows].sum():
            weight[rows] *= len(rows) / found
    missing = [key for key, rows in slices.items() if not weight[rows].any()]
    if missing and draw.chance(np.concatenate([slices[key] for key in missing])) < SUSPECT:
        largest = max(missing, key=lambda key: len(slices[key]))
        raise InputError(
            f"{name}: this is not a random sample of the run: it has none of the "
            f"{len(slices[largest]):,} items of the slice {largest!r}. Label some of every slice."
        )
    return attrs.evolve(columns, weight=weight)


def _randomness_tests(columns: Columns) -> list[tuple[float, str]]:
    """Each test that the sample is random: its p-value, and what to say if it fails."""
    judge, draw = columns.judge, _Draw.of(columns)
    if np.isnan(judge).all():
        return []
    low, high = judge < np.nanmean(judge), judge >= np.nanmean(judge)
    among = f"{draw.share(np.flatnonzero(low)):.0%} of the labelled items"
    lopsided = f"the judge gives a low score to {among}, and {low.mean():.0%} of the run"
    # A sample of the judge's mistakes can have the run's mix of verdicts.
    passed, failed = (columns.weight > 0) & (columns.human == 1), columns.human == 0
    scored = (passed | (failed & (columns.weight > 0))) & (low | high)
    counts = (int(np.sum(group & scored)) for group in (passed & low, passed, low, scored))
    contrary = (
        "people pass what the judge fails and fail what it passes. Either the items were picked "
        "as its mistakes, or a pass in the labels is a low score in the run"
    )
    signs = [(draw.chance(np.flatnonzero(low)), lopsided), (_at_least(*counts), contrary)]
    labelled = np.flatnonzero(columns.weight)
    if MIN_BLOCK <= len(labelled) < len(judge) and np.ptp(labelled) < 1.1 * len(labelled):
        block = "they are consecutive items, and the judge's scores drift along the run"
        signs.append((_trend_p(low, columns.unit), block))
    return signs


def _trend_p(low: NDArray[np.bool_], unit: Numbers) -> float:
    """The two-sided p-value of a linear trend in the judge's verdicts, allowing for clusters."""
    terms = np.bincount(unit, (low - low.mean()) * np.linspace(-1, 1, len(low)))
    return math.erfc(abs(terms.sum()) / math.sqrt(2 * float(terms @ terms) or 1))


@attrs.frozen(eq=False)
class _Draw:
    """The labelled items, treated as a simple random sample of their effective size."""

    shares: Floats
    size: int
    population: float

    @classmethod
    def of(cls, columns: Columns) -> "_Draw":
        shares, n, total = columns.weight / columns.weight.sum(), columns.labels, len(columns.unit)
        labelled, sizes = np.bincount(columns.unit, shares > 0), np.bincount(columns.unit)
        # Labelling whole clusters gives a smaller effective size than drawing single items.
        at_random = 1 + (sizes @ sizes / total - 1) * n / total
        design_effect = max(labelled @ labelled / n / at_random, 1)
        size = max(round(1 / (shares @ shares) / design_effect), 1)
        return cls(shares, size, total * size / n)

    def share(self, rows: Numbers) -> float:
        return float(self.shares[rows].sum())

    def chance(self, rows: Numbers) -> float:
        """The two-sided chance of drawing so many, or so few, of these items."""
        drawn, there = self.share(rows), len(rows) / len(self.shares)
        if drawn < there:
            drawn, there = 1 - drawn, 1 - there
        population = math.ceil(self.population - 1e-6)
        marked = math.ceil(there * population - 1e-6)
        hits = min(math.floor(drawn * self.size + 1e-6), marked)
        return min(2 * _at_least(hits, self.size, marked, population), 1)


def _at_least(hits: int, drawn: int, marked: int, total: int) -> float:
    """The chance of that many marked items or more, among `drawn` of `total`.

    An ordinary count gives 1: it is far from any warning, and scipy.stats is slow to import.
    """
    share = marked / max(total, 1)
    variance = drawn * share * (1 - share) * (total - drawn) / max(total - 1, 1)
    if hits <= drawn * share + 1.5 * math.sqrt(max(variance, 0)):
        return 1.0
    return hypergeometric_tail(hits, drawn, marked, total)
