"""Simulated checks for the evaluation of `--stop-early`. They run the real stopping procedure."""

from collections import Counter
from collections.abc import Callable

import attrs
import numpy as np

from judgekit_core import Scale
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.paired import Layout, Paired
from judgekit_stats.gates.default import DefaultGate
from judgekit_stats.gates.policy import MAX_RECHECKS, Policy
from judgekit_stats.gates.rechecks import BASELINE, CANDIDATE, answered, recheck
from judgekit_stats.gates.stopping import stop_early

PASS_FAIL = Scale("pass_fail")


def flaky(disagree, broken=0.0, where=None, steady=None, drop=0.0, unscored=0.0):
    """Items that are coin flips, enough for two runs to disagree on `disagree` of them.

    Exactly `broken` of the items, or else the rows `where`, pass before and fail after. The side
    `steady` is deterministic at the same expected rate, and `drop` lowers every other chance.
    """

    def system(random, n):
        chances = np.tile(np.where(random.random(n) < 2 * disagree, 0.5, 1.0), (2, 1))
        chances[1] *= 1 - drop / chances[1].mean()
        if steady is not None:
            chances[steady] = random.random(n) < chances[steady]
        rows = random.permutation(n)[: round(broken * n)] if where is None else where
        chances[0, rows], chances[1, rows] = 1, 0

        def run(side, rows, count):
            tries = (random.random((len(rows), count)) < chances[side, rows, None]).astype(float)
            if unscored and side == CANDIDATE:  # only failures go unscored, which hides a drop
                tries[(tries == 0) & (random.random(tries.shape) < unscored)] = np.nan
            return tries

        return run

    return system


def clustered(size, disagree, broken=0.0):
    """`flaky` for groups of items that move as one."""

    def system(random, n):
        run = flaky(disagree, broken)(random, n // size)

        def together(side, rows, count):
            units, places = np.unique(rows // size, return_inverse=True)
            return run(side, units, count)[places]

        return together

    return system


def timings(factor=1.0, stalled=0, stall=30.0):
    """Calls of about 0.5 s with 30% jitter. The candidate is slower, or stalls on a few items."""

    def system(random, n):
        usual = np.tile(0.5 * random.lognormal(0, 0.3, n), (2, 1)) * [[1], [factor]]
        usual[1, random.permutation(n)[:stalled]] = stall
        return lambda side, rows, count: (
            usual[side, rows, None] * random.lognormal(0, 0.3, (len(rows), count))
        )

    return system


def recorded(baseline, candidate):
    """Two real systems' scores."""
    scores = np.array([baseline, candidate], dtype=float)
    return lambda random, n: lambda side, rows, count: scores[side, rows, None].repeat(count, 1)


@attrs.frozen
class World:
    """`system` draws the items, and returns a function that makes tries of them."""

    system: Callable
    items: int = 1000
    others: tuple = ()
    """The systems behind further metrics."""
    slices: tuple = ()
    """The sizes of the slices, which hold the first items."""
    clusters: tuple = ()
    """Likewise the sizes of the clusters. Any other item stands alone."""
    scale: Scale = PASS_FAIL
    gate: object = attrs.Factory(DefaultGate)
    stored: int = 1
    live: bool = False

    def layout(self):
        rows, sizes = np.arange(self.items), np.array(self.clusters, dtype=int)
        names = [f"s{number}" for number, size in enumerate(self.slices) for _ in range(size)]
        names += [None] * (self.items - len(names))
        first = np.repeat(sizes.cumsum() - sizes, sizes)
        clusters = np.append(first, rows[len(first) :]) if self.clusters else None
        return Layout(list(map(str, rows)), names, np.ones(self.items, dtype=bool), clusters)


def both_checks(world, layout, random):
    """The verdicts of a full check and of one that stops early, each with the candidate's tries.

    Both see the same tries, rechecks included.
    """
    rows, rounds = layout.groups[None], 16 if world.live else world.stored
    runs = {f"m{n}": s(random, world.items) for n, s in enumerate([world.system, *world.others])}
    sides = [{name: run(side, rows, rounds) for name, run in runs.items()} for side in (0, 1)]
    stored = {name: table[:, : world.stored] for name, table in sides[BASELINE].items()}
    first = {name: table[:, :1] for name, table in sides[CANDIDATE].items()}
    blank = {name: np.full_like(table, np.nan) for name, table in first.items()}
    policy, live, lower = Policy(world.gate), MAX_RECHECKS * world.live, bool(world.scale.unit)

    def paired(tries):
        metrics = {m: Paired(stored[m][:, :1], tries[m], lower, scale=world.scale) for m in tries}
        return Comparison(layout, metrics, simulated=True)

    def check(procedure, made):
        def answer(request):
            made.append((request.side == CANDIDATE) * len(request.rows) * len(request.tries))
            tables = sides[request.side != BASELINE]
            return {name: table[request.rows][:, request.tries] for name, table in tables.items()}

        return answered(procedure, answer), sum(made)

    return (
        check(recheck(paired(first), policy, stored, live), [world.items]),
        check(stop_early(paired, blank, policy, stored, live, random.integers(2**32)), []),
    )


def simulate(world, reruns, truth=None, seed=0):
    """Averages over the reruns. `covered` is for the first metric's interval and `truth`."""
    random, layout, totals = np.random.default_rng(seed), world.layout(), Counter()
    for _ in range(reruns):
        (full, full_calls), (early, calls) = both_checks(world, layout, random)
        blocks = full.status == "fail", early.status == "fail"
        totals.update(full=blocks[0], early=blocks[1], missed=blocks == (True, False))
        totals.update(full_calls=full_calls, calls=calls, same=full.status == early.status)
        if truth is not None:
            found = early.comparison.changes[0].difference
            totals["covered"] += found.low <= truth <= found.high
    return Counter({key: total / reruns for key, total in totals.items()})
