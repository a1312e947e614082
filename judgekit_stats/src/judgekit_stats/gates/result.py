"""Applies a gate, with the rules that hold for every gate."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from judgekit_core import (
    Cost,
    Decision,
    Gate,
    InputError,
    JudgeNotCalibrated,
    Metric,
    Registry,
    Report,
    Reportable,
    Status,
)
from judgekit_core.toolkit import unknown
from judgekit_stats.comparing.comparison import TIE, Comparison, Paired
from judgekit_stats.comparing.display import describe, zeros
from judgekit_stats.gates.default import DefaultGate
from judgekit_stats.gates.floors import Limit, Limits, Reason, limit_for

MAX_UNSCORED = 0.02
MAX_UNSCORED_IN_SLICE = 0.2
SHOWN_REASONS = 12


@attrs.frozen(repr=False, eq=False)
class GateResult(Reportable):
    status: Status
    reasons: Sequence[str]
    comparison: Comparison
    finished: bool = True
    """False when too many items are unscored to decide. The status is then `fail`."""
    notes: Sequence[str] = ()
    """What `check` did besides, and what to do next."""
    cost: Cost | None = None
    """What `check` paid, calibration and rechecks included."""

    def __repr__(self) -> str:
        return f"<GateResult {self.status}: {' '.join(self.reasons[:1])}>"

    def rows(self) -> list[dict[str, Any]]:
        tones = self._tones()
        return [
            row | {"status": tones.get((row["metric"], row["slice"]))}
            for row in self.comparison.rows()
        ]

    def report(self) -> Report:
        described = describe(self.comparison, self._tones())
        lines = list(self.reasons[:SHOWN_REASONS])
        if len(self.reasons) > SHOWN_REASONS:
            lines.append(f"And {len(self.reasons) - SHOWN_REASONS:,} more: see the tables.")
        data = {
            "finished": self.finished,
            "reasons": list(map(str, self.reasons)),
            **described.data,
            "notes": [*self.comparison.notes, *self.notes],
            **({"cost": self.cost} if self.cost else {}),
        }
        summary = "\n".join([*map(str, lines), *self.notes])
        return Report("Gate", self.status, summary, described.blocks, data, self.finished)

    def _tones(self) -> dict[tuple[str, str | None], Status]:
        # Reasons come worst first, so the worst is written last.
        return {
            (reason.metric, reason.slice): reason.status
            for reason in reversed(self.reasons)
            if isinstance(reason, Reason)
        }


def gate(
    comparison: Comparison,
    use: Gate[Comparison] | str | None = None,
    *,
    max_unscored: Limit = MAX_UNSCORED,
    registry: Registry | None = None,
    **settings: Any,
) -> GateResult:
    """Decide on a change with the default gate, a registered one by name, or your own.

    Whichever it is, a draft judge's scores are refused, and a comparison with more than
    `max_unscored` of its items unscored (one share, or a share by metric) cannot pass.
    """
    if not isinstance(comparison, Comparison):
        raise InputError("a gate takes a comparison: write gate(compare(baseline, candidate)).")
    decider = build_gate(use, settings, registry or comparison.registry)
    check_unscored(max_unscored, comparison.metrics)
    refuse_drafts(comparison.metrics)
    decision = Decision("pass")
    if comparison.has_baseline or isinstance(decider, Limits):
        decision = decider.decide(comparison)
    if not isinstance(decision, Decision):
        raise InputError(f"the gate returned {decision!r:.60}. Return Decision(status, reasons).")
    own = [decision.reasons] if isinstance(decision.reasons, str) else decision.reasons
    gaps = list(_gaps(comparison, max_unscored))
    faults = [*zeros(comparison), *_blind_slices(comparison, max_unscored)]
    status = "fail" if gaps else "warn" if faults and decision.status == "pass" else decision.status
    if gaps:  # nothing is called fine, or better, on the items that happened to be scored
        own = [r for r in own if not (isinstance(r, Reason) and r.status == "pass")]
    return GateResult(status, [*gaps, *faults, *own], comparison, finished=not gaps)


def refuse_drafts(metrics: Mapping[str, Metric | Paired]) -> None:
    for name, metric in metrics.items():
        if metric.trust == "draft":
            raise JudgeNotCalibrated(
                f"{name} comes from a draft judge, and no gate accepts its scores. Give it labels "
                "and run `judgekit calibrate`, or gate on the other metrics with --metric."
            )


def build_gate(
    use: Gate[Comparison] | str | None, settings: Mapping[str, Any], registry: Registry | None
) -> Gate[Comparison]:
    if use is None and not settings:
        return DefaultGate()  # without the cost of finding plugins, which a simulation would feel
    if use is None or isinstance(use, str):
        return (registry or Registry.discover()).gate(use or "default", **settings)
    if not hasattr(use, "decide"):
        raise InputError(f"{use!r:.60} is not a gate. Give an object with a `decide` method.")
    if settings:
        raise InputError(f"give {', '.join(settings)} to the gate when you make it.")
    return use


def check_unscored(limit: Any, metrics: Collection[str]) -> None:
    for name in limit if isinstance(limit, Mapping) else ():
        if name not in metrics:
            raise unknown("metric", name, metrics, "max_unscored")
    for share in limit.values() if isinstance(limit, Mapping) else [limit]:
        if not isinstance(share, int | float) or not 0 <= share < 1:
            raise InputError(f"max_unscored is {share!r}. Give a share under 1. Write 5% as 0.05.")


def _gaps(comparison: Comparison, limit: Limit) -> Iterator[Reason]:
    shared = comparison.layout.shared
    for name, scores in comparison.metrics.items():
        was, now = np.isnan(scores.first)
        was &= shared
        most = MAX_UNSCORED if (given := limit_for(limit, name)) is None else given
        # Among the items that are compared, and among all of the candidate's, for its floors.
        for missing, total in (((was | now) & shared, shared.sum()), (now, len(now))):
            if (count := int(missing.sum())) > most * total + TIE:
                side, remedy = "candidate", "Mend the cause and run again"
                if was.sum() > now.sum():
                    side, remedy = "baseline", "Regrade or save the baseline again"
                text = (
                    f"{name}: only {total - count:,} of {total:,} items are scored; most gaps are "
                    f"in the {side}. With over {100 * most:g}% unscored a change cannot pass. "
                    f"{remedy}, or raise max_unscored."
                )
                yield Reason.of("fail", name, None, text)
                break


def _blind_slices(comparison: Comparison, limit: Limit) -> Iterator[Reason]:
    """A few unscored items in the whole set may be most of one slice."""
    for name, scores in comparison.metrics.items():
        if (limit_for(limit, name) or 0) > MAX_UNSCORED:  # gaps are expected
            continue
        missing = np.isnan(scores.first).any(axis=0) & comparison.layout.shared
        for where, rows in comparison.layout.groups.items() if missing.any() else ():
            count = int(missing[rows].sum())
            if where is not None and count > max(MAX_UNSCORED_IN_SLICE * len(rows), 1):
                text = (
                    f"{name} in slice {where}: {count:,} of {len(rows):,} items are unscored, so a "
                    "drop there could go unseen."
                )
                yield Reason.of("warn", name, where, text)
