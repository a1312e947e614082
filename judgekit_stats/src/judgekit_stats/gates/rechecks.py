"""The recheck procedure: decides which further tries to make, and when to stop.

It makes no calls itself. `check` answers its requests by running the systems, and `audit` and the
evaluation answer them from simulated scores, so all three run the same code.
"""

import zlib
from collections.abc import Callable, Generator, Mapping
from typing import NamedTuple

import attrs
import numpy as np

from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.paired import TIE, Rechecks, Rows
from judgekit_stats.comparing.scores import Array
from judgekit_stats.gates.default import DefaultGate
from judgekit_stats.gates.policy import RECHECKS, Policy
from judgekit_stats.gates.result import GateResult
from judgekit_stats.gates.signflip import SignFlip, z_score
from judgekit_stats.gates.unscored import too_many

BASELINE, CANDIDATE = 0, 1
MOST_ROUNDS = 15
"""An undecided check doubles its pairs of tries twice, but not beyond this many rechecks."""
CERTAIN = 0.001
"""A block at this p-value, corrected for the number of tests, needs no further rounds."""
OPEN, OPEN_IN_SLICE = (0.5, 0.7), (0.75, 1.3)
"""The share of the margin, and the z score, from which a drop could still come to block."""

Tries = Mapping[str, Array]
"""For each metric, a row for each item and a column for each try."""


class Request(NamedTuple):
    """Asks for one side's tries with these numbers, of the items in `rows` of the comparison."""

    side: int
    rows: Rows
    tries: range


Procedure = Generator[Request, Tries, GateResult]


def recheck(comparison: Comparison, policy: Policy, stored: Tries, live: int) -> Procedure:
    """Yield requests for tries, take their scores, and return the policy's final verdict.

    `stored` holds all the baseline's stored tries, in the comparison's rows. `live` is how many
    further rounds the baseline can be run for: 0 when there are only stored tries.
    """
    wanted = RECHECKS if policy.rechecks is None else policy.rechecks
    names = [name for name, scores in comparison.metrics.items() if not scores.is_quantity]
    gated = [name for name in comparison.gated().metrics if name in names]
    if not (wanted and gated):
        return policy.apply(comparison)
    width = comparison.metrics[gated[0]].tries
    spare = stored[gated[0]].shape[1] // width - 1
    if not (spare or live) or any(too_many(comparison.gated(), policy.max_unscored)):
        return policy.apply(comparison)
    if spare and _is_independent(comparison, stored, gated):
        comparison, stored = _shuffled(comparison, stored, names)
    disputed = [comparison.metrics[name].disagreements for name in gated]
    if not len(rows := np.unique(np.concatenate(disputed))):
        return policy.apply(comparison)

    most = min(4 * wanted + 3, max(wanted, MOST_ROUNDS), spare + live)
    sides: list[dict[str, Array]] = [
        {name: stored[name][rows, width : width * (1 + spare)] for name in names},
        {name: np.empty((len(rows), 0)) for name in names},
    ]
    rounds = min(wanted, most)
    while True:
        for side, tables in enumerate(sides):
            if tries := range(width + tables[names[0]].shape[1], width * (1 + rounds)):
                made = yield Request(side, rows, tries)
                sides[side] = {name: np.hstack([tables[name], made[name]]) for name in names}
        further = {}
        for name in names:
            pairs = np.array([tables[name][:, : width * rounds] for tables in sides])
            means = pairs.reshape(2, -1, rounds, width).sum(axis=3) / width
            further[name] = Rechecks(rows, means, 1 + spare if spare else 0)
        result = policy.apply(comparison.rechecked(further))
        if rounds == most or not _is_undecided(result, policy):
            return result
        rounds = min(2 * rounds + 1, most)


def answered(procedure: Procedure, answer: Callable[[Request], Tries]) -> GateResult:
    """Run the procedure to its end, with `answer` giving the scores for each request."""
    try:
        request = next(procedure)
        while True:
            request = procedure.send(answer(request))
    except StopIteration as stop:
        result: GateResult = stop.value
        return result


def _is_undecided(result: GateResult, policy: Policy) -> bool:
    """Whether further rounds could change the verdict.

    Stopping for futility can only remove false blocks, and stopping at CERTAIN adds at most that
    many. So the budget of the last round holds for the whole procedure.
    """
    changes = [change for change in result.comparison.gated().changes if change.n]
    margins = policy.gate if isinstance(policy.gate, DefaultGate) else DefaultGate()
    undecided = False
    for change in changes:
        share, z = OPEN if change.slice is None else OPEN_IN_SLICE
        if change.drop < share * margins.margin(change) or z_score(change.losses) < z:
            continue
        if result.status == "fail" and SignFlip(change.losses).p * len(changes) <= CERTAIN:
            return False
        # Where rechecks have moved no item's loss, more of them are unlikely to.
        undecided |= bool(np.abs(change.scores.removed_noise[change.rows]).max() > TIE)
    return undecided


def _rounds(table: Array, width: int) -> Array:
    """The tries by item, round and try within the round, without an incomplete last round."""
    return table[:, : table.shape[1] // width * width].reshape(len(table), -1, width)


def _is_independent(comparison: Comparison, stored: Tries, names: list[str]) -> bool:
    """False when the candidate follows the baseline's first tries far more closely than its
    others. They then share cached calls, and that pairing is free of noise."""
    first = others = 0.0
    for name in names:
        scores = comparison.metrics[name]
        rounds = _rounds(stored[name], scores.tries).sum(axis=2) / scores.tries
        flaky = np.ptp(rounds, axis=1) > 0
        gaps = np.nansum(np.abs(rounds[flaky] - scores.first[1, flaky, None]), axis=0)
        first, others = first + gaps[0] / scores.span, others + gaps[1:].mean() / scores.span
    return first > others / 2


def _shuffled(comparison: Comparison, stored: Tries, names: list[str]) -> tuple[Comparison, Tries]:
    """Put each item's stored rounds in a random order, so that the luck of the baseline's first
    try does not recur in every check. The same candidate scores always give the same order."""
    scores, clusters = comparison.metrics[names[0]], comparison.layout.clusters
    width, seed = scores.tries, zlib.crc32(np.nan_to_num(scores.candidate).tobytes())
    keys = np.random.default_rng(seed).random(_rounds(stored[names[0]], width).shape[:2])
    if clusters is not None:
        keys = keys[clusters]
    # An item keeps its first try if any is unscored, so that no gap appears or disappears.
    keys[np.any([np.isnan(stored[name]).any(axis=1) for name in names], axis=0), 0] = -1
    order = np.arange(len(keys))[:, None], keys.argsort(axis=1)
    tables = {name: _rounds(stored[name], width)[order].reshape(len(keys), -1) for name in names}
    metrics = dict(comparison.metrics)
    for name, table in tables.items():
        metrics[name] = attrs.evolve(metrics[name], baseline=table[:, :width])
    note = f"Each item is compared with a random one of the baseline's {keys.shape[1]} stored runs."
    return attrs.evolve(comparison, metrics=metrics, notes=[*comparison.notes, note]), tables
