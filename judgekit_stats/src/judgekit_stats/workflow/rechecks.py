"""Rechecks for `check`: makes the further tries that the recheck procedure asks for."""

from collections.abc import Awaitable, Callable, Sequence

import attrs
import numpy as np

from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.composites import with_composites
from judgekit_stats.comparing.matching import same_metrics
from judgekit_stats.comparing.pairing import aligned, marked
from judgekit_stats.comparing.scores import Scores
from judgekit_stats.gates.policy import MAX_RECHECKS, RECHECKS, Policy
from judgekit_stats.gates.rechecks import Tries, recheck
from judgekit_stats.gates.result import GateResult

Rerun = Callable[[Sequence[str], range], Awaitable[Scores]]
"""Runs one system on the items with these ids, once for each try number in the range."""


def baseline_repeats(policy: Policy, repeats: int) -> int:
    """Return how many tries of each item `--save-baseline` stores, given the config's `repeats`.

    With `rechecks` set, that is enough for an undecided check to double its rounds once.
    """
    return repeats * 2 * (1 + policy.rechecks) if policy.rechecks else repeats


async def gate_with_rechecks(
    comparison: Comparison, old: Scores, policy: Policy, candidate: Rerun, baseline: Rerun | None
) -> GateResult:
    """Return the policy's verdict on `comparison`, after any rechecks.

    `old` holds the baseline's stored tries. `baseline` is None when it cannot be run again.
    """
    ids, shared = comparison.layout.ids, comparison.layout.shared
    graded = [name for name in comparison.metrics if name not in policy.composites]
    lower = [name for name in graded if comparison.metrics[name].lower_is_better]

    def tables(scores: Scores, wanted: Sequence[str | None]) -> Tries:
        position: dict[str | None, int] = {id: row for row, id in enumerate(scores.ids)}
        positions = np.array([position.get(id, -1) for id in wanted])
        own = marked(same_metrics(scores, scores, graded)[0], lower)
        tries = with_composites(own, policy.composites).tries
        return {name: aligned(table, positions) for name, table in tries.items()}

    if not old.run:  # a table of scores has one try, and no way to make more
        return policy.apply(comparison)
    stored = tables(old, [id if both else None for id, both in zip(ids, shared, strict=True)])
    procedure = recheck(comparison, policy, stored, MAX_RECHECKS if baseline else 0)
    try:
        request = next(procedure)
        while True:
            rerun, wanted = (baseline, candidate)[request.side], [ids[r] for r in request.rows]
            assert rerun is not None
            request = procedure.send(tables(await rerun(wanted, request.tries), wanted))
    except StopIteration as stop:
        result: GateResult = stop.value
    bounded = [scores for scores in comparison.metrics.values() if not scores.is_quantity]
    disputed = next((scores for scores in bounded if len(scores.disagreements)), None)
    could_help = result.status == "warn" and policy.rechecks != 0 and baseline is None
    if could_help and disputed and old.repeats < 2 * disputed.tries:
        note = (
            "Rechecks would tell broken items from flaky ones. They need a baseline saved with "
            f"`--save-baseline --repeats {disputed.tries * 2 * (1 + RECHECKS)}`, or a "
            "[baseline_system]."
        )
        return attrs.evolve(result, notes=[note])
    return result
