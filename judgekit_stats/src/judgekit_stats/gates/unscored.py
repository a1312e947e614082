"""What unscored items do to a verdict, under any gate."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from judgekit_core import InputError
from judgekit_core.toolkit import unknown
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.paired import TIE
from judgekit_stats.gates.floors import Limit, limit_for
from judgekit_stats.gates.reasons import Reason

MAX_UNSCORED = 0.02
MAX_UNSCORED_IN_SLICE = 0.2


def check_unscored(limit: Any, metrics: Collection[str]) -> None:
    """Raise InputError unless `limit` is a share, or a share for some of `metrics`."""
    for name in limit if isinstance(limit, Mapping) else ():
        if name not in metrics:
            raise unknown("metric", name, metrics, "max_unscored")
    for share in limit.values() if isinstance(limit, Mapping) else [limit]:
        if not isinstance(share, int | float) or not 0 <= share < 1:
            raise InputError(f"max_unscored is {share!r}. Give a share under 1. Write 5% as 0.05.")


def too_many(comparison: Comparison, limit: Limit) -> Iterator[Reason]:
    """Yield a failing reason for each metric with more than `limit` of its items unscored."""
    for name, scores in comparison.metrics.items():
        if not scores.has_gaps:
            continue
        shared, ran = comparison.layout.shared, comparison.layout.ran
        was, now = np.isnan(scores.first)
        was, now = was & shared, now & ran
        most = MAX_UNSCORED if (given := limit_for(limit, name)) is None else given
        # Among the items that are compared, and among all of the candidate's, for its floors.
        for missing, total in (((was | now) & shared, shared.sum()), (now, ran.sum())):
            if (count := int(missing.sum())) > most * total + TIE:
                side, remedy = "candidate", "Fix the cause and run again"
                if was.sum() > now.sum():
                    side, remedy = "baseline", "Regrade or save the baseline again"
                text = (
                    f"{name}: only {total - count:,} of {total:,} items are scored; most gaps are "
                    f"in the {side}. With over {100 * most:g}% unscored a change cannot pass. "
                    f"{remedy}, or raise max_unscored."
                )
                yield Reason("fail", name, None, text)
                break


def unscored_slices(comparison: Comparison, limit: Limit) -> Iterator[Reason]:
    """Yield a warning for each slice that is largely unscored, though the whole set is not."""
    for name, scores in comparison.metrics.items():
        if not scores.has_gaps or (limit_for(limit, name) or 0) > MAX_UNSCORED:  # none, or expected
            continue
        missing = np.isnan(scores.first).any(axis=0) & comparison.layout.shared
        for where, rows in comparison.layout.groups.items() if missing.any() else ():
            count = int(missing[rows].sum())
            if where is not None and count > max(MAX_UNSCORED_IN_SLICE * len(rows), 1):
                text = (
                    f"{name} in slice {where}: {count:,} of {len(rows):,} items are unscored, so a "
                    "drop there could go unseen."
                )
                yield Reason("warn", name, where, text)


def worst_case(comparison: Comparison) -> tuple[Comparison, int]:
    """Return the comparison with its gaps filled against the candidate, and how many items had one.

    An item that neither side could score says nothing about the change, and stays unscored.
    """
    metrics, filled = dict(comparison.metrics), np.zeros_like(comparison.layout.shared)
    for name, scores in comparison.metrics.items():
        was, now = np.isnan(scores.first)
        if (rows := (was != now) & comparison.layout.shared).any():
            worst, best = scores.extremes
            baseline, candidate = (
                np.where(np.isnan(tries) & rows[:, None], score, tries)
                for tries, score in ((scores.baseline, best), (scores.candidate, worst))
            )
            metrics[name] = attrs.evolve(scores, baseline=baseline, candidate=candidate)
            filled |= rows
    return attrs.evolve(comparison, metrics=metrics, simulated=True), int(filled.sum())
