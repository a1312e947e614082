"""The recheck procedure: decides which further tries to make, and when to stop.

It makes no calls itself. `check` answers its requests by running the systems, and `audit` and the
evaluation answer them from simulated scores, so all three run the same code.
"""

import functools
import zlib
from collections.abc import Callable, Generator
from typing import NamedTuple

import numpy as np

from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.paired import TIE, Rechecks, Rows
from judgekit_stats.comparing.scores import Array, Tries, in_rounds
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
    return Rechecker(comparison, policy, stored, live).settled(comparison)


class Rechecker:
    """Asks for further tries of the items on which the sides disagree, and keeps them."""

    def __init__(self, comparison: Comparison, policy: Policy, stored: Tries, live: int) -> None:
        self._policy, wanted = policy, RECHECKS if policy.rechecks is None else policy.rechecks
        self._stored = {m: stored[m] for m, s in comparison.metrics.items() if not s.is_quantity}
        self._gated = [name for name in comparison.gated().metrics if name in self._stored]
        self._width = next(iter(comparison.metrics.values())).tries
        self._spare = next(iter(stored.values())).shape[1] // self._width - 1
        most = min(4 * wanted + 3, max(wanted, MOST_ROUNDS), self._spare + live)
        self._most = most if wanted and self._gated else 0
        self._first = min(wanted, self._most)
        self._picks: Rows | None = None
        self._means: dict[str, Array] = {}
        """Each metric's mean in each further round, by side, item and round."""
        self._made = np.zeros((2, len(comparison.layout.ids)), dtype=np.intp)
        """How many of those rounds each side has for each item."""

    def first_rounds(self, comparison: Comparison) -> Generator[Request, Tries, Comparison]:
        """Yield requests for the rounds that every check makes, and return their comparison."""
        return (yield from self._rechecked(comparison, self._first))

    def settled(self, comparison: Comparison) -> Procedure:
        """Yield requests for rounds until the verdict is decided, and return that verdict."""
        rounds = self._first
        while True:
            result = self._policy.apply((yield from self._rechecked(comparison, rounds)))
            if rounds == self._most or not _is_undecided(result, self._policy):
                return result
            rounds = min(2 * rounds + 1, self._most)

    def _rechecked(
        self, comparison: Comparison, rounds: int
    ) -> Generator[Request, Tries, Comparison]:
        if not rounds or any(too_many(comparison.gated(), self._policy.max_unscored)):
            return comparison
        if not self._means:
            self._start(comparison)
        if self._picks is not None:
            comparison = comparison.picked(self._stored, self._picks)
        disputed = [comparison.metrics[name].disagreements for name in self._gated]
        if not len(rows := functools.reduce(np.union1d, disputed)):
            return comparison
        for side, made in enumerate(self._made):
            while (done := int(made[rows].min())) < rounds:
                some, width = rows[made[rows] == done], self._width
                tries = yield Request(side, some, range(width * (1 + done), width * (1 + rounds)))
                for name, means in self._means.items():
                    means[side, some, done:rounds] = self._by_round(tries[name])
                made[some] = rounds
        stored = 1 + self._spare if self._spare else 0
        further = {
            name: Rechecks(rows, means[:, rows, :rounds], stored, self._most)
            for name, means in self._means.items()
        }
        return comparison.rechecked(further)

    def _start(self, comparison: Comparison) -> None:
        """Take the baseline's spare rounds from its stored ones."""
        self._means = {name: np.empty((*self._made.shape, self._most)) for name in self._stored}
        if not (spare := min(self._spare, self._most)):
            return
        stored = {name: self._by_round(table) for name, table in self._stored.items()}
        if _is_independent(comparison, {name: stored[name] for name in self._gated}):
            order = _shuffled(comparison, stored)
            stored = {name: np.take_along_axis(table, order, 1) for name, table in stored.items()}
            self._picks = order[:, 0]
        for name, table in stored.items():
            self._means[name][BASELINE, :, :spare] = table[:, 1 : 1 + spare]
        self._made[BASELINE] = spare

    def _by_round(self, tries: Array) -> Array:
        return tries if self._width == 1 else in_rounds(tries, self._width).mean(axis=2)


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
    if not any(scores.further for scores in result.comparison.metrics.values()):
        return False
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


def _is_independent(comparison: Comparison, stored: Tries) -> bool:
    """False when the candidate follows the baseline's first round far more closely than its
    others. They then share cached calls, and that pairing is free of noise."""
    first = others = 0.0
    for name, rounds in stored.items():
        scores, flaky = comparison.metrics[name], np.ptp(rounds, axis=1) > 0
        gaps = np.nansum(np.abs(rounds[flaky] - scores.first[1, flaky, None]), axis=0)
        first, others = first + gaps[0] / scores.span, others + gaps[1:].mean() / scores.span
    return first > others / 2


def _shuffled(comparison: Comparison, stored: Tries) -> Rows:
    """A random order of each item's stored rounds, so that the luck of the baseline's first try
    does not recur in every check. The same candidate scores always give the same order."""
    name = next(iter(stored))
    seed = zlib.crc32(np.nan_to_num(comparison.metrics[name].candidate).tobytes())
    keys = np.random.default_rng(seed).random(stored[name].shape)
    if (clusters := comparison.layout.clusters) is not None:
        keys = keys[clusters]
    # An item keeps its first try if any is unscored, so that no gap appears or disappears.
    keys[np.any([np.isnan(rounds).any(axis=1) for rounds in stored.values()], axis=0), 0] = -1
    return keys.argsort(axis=1)
