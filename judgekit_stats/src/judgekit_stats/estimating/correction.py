"""The pass rate that people would have given, from a judged run and a sample of their labels."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from judgekit_core import Estimate, InputError
from judgekit_core.toolkit import Source, parse_label
from judgekit_stats.comparing.scores import Scored, read_scores
from judgekit_stats.estimating.anchored import AnchoredDifference, anchor, no_labels
from judgekit_stats.estimating.pairs import Pairs, label_command
from judgekit_stats.estimating.ppi import Columns, Fit, Numbers, fit
from judgekit_stats.estimating.result import Breakdown, Corrected, Correction
from judgekit_stats.estimating.sample import Sample, join
from judgekit_stats.estimating.scores import Judged
from judgekit_stats.exact import check_share
from judgekit_stats.labels import COMPARISON, Labels, read_labels

Human = Source | Labels | Mapping[Any, Any]


def estimate(
    run: Scored,
    labels: Human,
    *,
    baseline: Scored | None = None,
    baseline_labels: Human | None = None,
    metric: str | None = None,
    slices: Mapping[Any, str] | None = None,
    level: float = 0.95,
    columns: Mapping[str, str] | None = None,
    label_columns: Mapping[str, str] | None = None,
) -> Correction | AnchoredDifference:
    """Return a judge's pass rate, corrected by human labels of a random sample of the outputs.

    `run` is a run, a run file, a table of `id` and `score`, or a mapping of id to score. `labels`
    is a labels file, its rows, or a mapping of id to label. The judge needs no card.

    For the change from a `baseline`, give labels that `judgekit label` drew for the two runs, which
    returns an `AnchoredDifference`, or give a sample of each run, one as `baseline_labels`.
    """
    check_share("level", level)
    found = _read(labels, label_columns)
    if any(item.sampling == COMPARISON for item in found):
        if baseline is None or baseline_labels is not None:
            raise InputError(
                f"{found.name}: these labels cover both runs of a comparison. Give its baseline "
                "with --baseline, and no --baseline-labels."
            )
        return _anchored(baseline, run, found, metric, level)
    if (baseline is None) != (baseline_labels is None):
        raise InputError(
            "a difference needs the baseline and labels of the baseline's own outputs, because a "
            "judge may err differently on each. Give both --baseline and --baseline-labels, or "
            "label the comparison with `judgekit label --from BASELINE --from RUN`."
        )
    scores = Judged.of(read_scores(run, "the run", columns), metric, slices)
    sample = _sample(scores, found)
    rates = _rates(scores, sample, level)
    result = Correction(
        rates.overall,
        rates.slices,
        metric=scores.metric,
        level=level,
        notes=sample.notes,
        warnings=sample.warnings,
    )
    if baseline is None or baseline_labels is None:
        return result

    old_scores = Judged.of(read_scores(baseline, "the baseline", columns), scores.metric, slices)
    old_sample = _sample(old_scores, _read(baseline_labels, label_columns))
    shared = [id_ for id_ in scores.positions if id_ in old_scores.positions]
    if not shared:
        raise InputError(f"{scores.name} and {old_scores.name} share no id. Run one dataset.")
    rows, old_rows = (np.array([s.positions[id_] for id_ in shared]) for s in (scores, old_scores))
    new = sample.columns[rows]
    old = attrs.evolve(old_sample.columns[old_rows], unit=new.unit)

    def change(at: Numbers) -> Corrected:
        skipped = sample.skipped_share(rows[at]) + old_sample.skipped_share(old_rows[at])
        return _change(old[at], new[at], level, min(skipped, 1))

    notes = [*sample.notes, *old_sample.notes]
    if len(shared) < max(len(scores.values), len(old_scores.values)):
        notes.append(f"The difference is over the {len(shared):,} items that both runs have.")
    return attrs.evolve(
        result,
        baseline=_rates(old_scores, old_sample, level),
        difference=_breakdown([scores.slices[row] for row in rows], change),
        notes=list(dict.fromkeys(notes)),
        warnings=[*sample.warnings, *old_sample.warnings],
    )


def _anchored(
    baseline: Scored, run: Scored, labels: Labels, metric: str | None, level: float
) -> AnchoredDifference:
    old, new = read_scores(baseline, "the baseline"), read_scores(run, "the run")
    if metric is None and len(criteria := {item.criterion for item in labels}) == 1:
        [metric] = criteria
    if difference := anchor(Pairs.of(old, new, metric), labels, level):
        return difference
    raise no_labels(labels, label_command(old, new, metric, None))


def _read(labels: Human, columns: Mapping[str, str] | None) -> Labels:
    if isinstance(labels, Mapping):
        labels = [{"id": id_, "label": label} for id_, label in labels.items()]
    return read_labels(labels, columns, parse_label, "--label-column")


def _sample(scores: Judged, labels: Labels) -> Sample:
    return join(scores, labels.only(scores.metric), _rows_by_slice(scores.slices))


def _rows_by_slice(slices: Sequence[str | None]) -> dict[str | None, Numbers]:
    rows = defaultdict(list)
    for row, name in enumerate(slices):
        rows[name].append(row)
    return {name: np.array(rows[name]) for name in sorted(rows, key=str)}


def _breakdown(slices: Sequence[str | None], correct: Callable[[Numbers], Corrected]) -> Breakdown:
    by_slice = _rows_by_slice(slices)
    named = {name: correct(rows) for name, rows in by_slice.items() if name is not None}
    return Breakdown(correct(np.arange(len(slices))), named)


def _rates(scores: Judged, sample: Sample, level: float) -> Breakdown:
    def rate(rows: Numbers) -> Corrected:
        columns = sample.columns[rows]
        fits = fit(columns), fit(columns, use_judge=False)
        return _corrected(columns, *fits, level, floor=0, skipped=sample.skipped_share(rows))

    return _breakdown(scores.slices, rate)


def _change(old: Columns, new: Columns, level: float, skipped: float) -> Corrected:
    paired = Columns(new.judge - old.judge, new.human - old.human, new.weight, new.unit)

    def change(use_judge: bool) -> Fit | None:
        # With the same items labelled in both, the judge is tuned for the difference itself.
        if np.allclose(old.weight, new.weight, atol=0):
            return fit(paired, use_judge)
        before, after = fit(old, use_judge), fit(new, use_judge)
        return after.minus(before) if before and after else None

    return _corrected(paired, change(True), change(False), level, floor=-1, skipped=skipped)


def _corrected(
    columns: Columns,
    helped: Fit | None,
    alone: Fit | None,
    level: float,
    floor: float,
    skipped: float,
) -> Corrected:
    scored = columns.judge[~np.isnan(columns.judge)]
    narrow, wide = (f.interval(level, floor, skipped) if f else Estimate() for f in (helped, alone))
    widths = [e.high - e.low for e in (narrow, wide) if e.low is not None and e.high is not None]
    return Corrected(
        estimate=narrow,
        labels_alone=wide,
        judge=float(scored.mean()) if len(scored) else None,
        items=len(columns.judge),
        scored=len(scored),
        labels=narrow.n,
        reliance=helped.reliance if helped else None,
        worth=round(narrow.n * (widths[1] / widths[0]) ** 2) if widths else None,
    )
