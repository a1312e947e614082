"""Rechecks for `check`: makes the further tries that the gate asks for."""

from collections.abc import Awaitable, Callable, Sequence

import attrs
import numpy as np

from judgekit_stats.comparing.comparison import Comparison, Rechecks
from judgekit_stats.comparing.composites import with_composites
from judgekit_stats.comparing.pairing import same_metrics
from judgekit_stats.comparing.scores import Scores
from judgekit_stats.gates.policy import RECHECKS, Policy
from judgekit_stats.gates.result import GateResult

Rerun = Callable[[Sequence[str], range], Awaitable[Scores]]
"""Runs one system on the items with these ids, once for each try number in the range."""


def baseline_repeats(policy: Policy, repeats: int) -> int:
    """Return how many tries of each item `--save-baseline` stores, given the config's `repeats`."""
    return repeats * (1 + (policy.rechecks or 0))


async def gate_with_rechecks(
    comparison: Comparison, old: Scores, policy: Policy, candidate: Rerun, baseline: Rerun | None
) -> GateResult:
    """Return the policy's verdict on `comparison`, after any rechecks.

    `old` holds the baseline's stored tries. `baseline` is None when it cannot be run again.
    """
    result = policy.apply(comparison)
    rates = [name for name, scores in comparison.metrics.items() if scores.is_rate]
    rows = sorted({row for n in rates for row in comparison.metrics[n].disagreements.tolist()})
    tries = next(iter(comparison.metrics.values())).candidate.shape[1]
    wanted = RECHECKS if policy.rechecks is None else policy.rechecks
    if not (result.finished and rows and wanted):
        return result
    stored = old.repeats // tries - 1
    rounds = wanted if baseline else min(wanted, stored)
    if not rounds:
        note = (
            "Rechecks would tell broken items from flaky ones. They need a baseline saved with "
            f"`--save-baseline --repeats {tries * (1 + RECHECKS)}`, or a [baseline_system]."
        )
        return attrs.evolve(result, notes=[note]) if result.status == "warn" else result
    ids = [comparison.layout.ids[row] for row in rows]
    further = range(tries, tries * (1 + rounds))
    new = await candidate(ids, further)
    if baseline and stored < rounds:
        old = await baseline(ids, further)
    else:
        position = {id: row for row, id in enumerate(old.ids)}
        picked = np.ix_([position[id] for id in ids], further)
        old = attrs.evolve(old, tries={m: table[picked] for m, table in old.tries.items()})
    graded = [name for name in comparison.metrics if name not in policy.composites]
    sides = [with_composites(side, policy.composites) for side in same_metrics(old, new, graded)]

    def tried(metric: str) -> Rechecks:
        tables = np.array([side.tries[metric] for side in sides])
        return Rechecks(np.array(rows), tables.reshape(2, -1, rounds, tries).mean(axis=3))

    return policy.apply(comparison.rechecked({name: tried(name) for name in rates}))
