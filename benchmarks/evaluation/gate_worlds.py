"""Simulated systems for the gate's evaluation. A check runs the real recheck procedure."""

from collections import Counter
from collections.abc import Callable

import attrs
import numpy as np

from judgekit_core import Metric, Scale
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.composites import with_composites
from judgekit_stats.comparing.paired import Layout, Paired
from judgekit_stats.comparing.scores import Scores
from judgekit_stats.exact import sign_test
from judgekit_stats.gates.default import DefaultGate
from judgekit_stats.gates.policy import MAX_RECHECKS, Policy
from judgekit_stats.gates.rechecks import Request, answered, recheck

STORED = 8
BASELINES = {"none": (1, 0), "stored": (STORED, 0), "live": (1, MAX_RECHECKS)}
"""Each way of rechecking: the baseline's stored rounds, and the rounds that it can be run for."""
DEFAULT = Policy(DefaultGate())


def mix(flips=0.0, broken=0.0, fixed=0.0, rest=(1, 1), part=1.0):
    """Items break or are fixed for good, are coin flips, or else have the chances in `rest`.

    Only the first `part` of the items can break.
    """

    def chances(random, n):
        kind = np.cumsum([broken, fixed, flips]).searchsorted(random.random(n))
        kind[(kind == 0) & (np.arange(n) >= part * n)] = 3
        return np.array([(1, 0), (0, 1), (0.5, 0.5), rest])[kind].T

    return chances


def beta(a, b, steady=None, drop=0.0, part=1.0):
    """Pass chances from Beta(a, b). The side `steady` always passes or always fails each item, at
    the same expected rate. In the first `part` of the items, the candidate's is `drop` lower."""

    def chances(random, n):
        both = np.tile(random.beta(a, b, n), (2, 1))
        both[1, : round(part * n)] *= 1 - drop * (a + b) / a
        if steady is not None:
            both[steady] = random.random(n) < both[steady]
        return both

    return chances


@attrs.frozen
class World:
    """`chances` draws each item's chance of passing, for the baseline and the candidate."""

    chances: Callable
    items: int = 150
    slices: int = 1
    metrics: int = 1
    repeats: int = 1
    cluster: int = 1
    """The size of the groups of items that move as one."""
    levels: int = 1
    """Above 1, a score is the share of this many coin tosses that pass."""
    unscored: float = 0.0
    """The chance that a try of the candidate is unscored."""

    def layout(self):
        rows = np.arange(self.items)
        names = [f"s{row * self.slices // self.items}" if self.slices > 1 else None for row in rows]
        clusters = rows - rows % self.cluster if self.cluster > 1 else None
        return Layout(list(map(str, rows)), names, np.ones(self.items, dtype=bool), clusters)

    def system(self, random, composites=None):
        """Draws the items, and returns a function that makes tries of them."""
        chances = {f"m{n}": self.chances(random, self.items) for n in range(self.metrics)}
        blank = Scores("", [], [], [], {}, dict.fromkeys(chances, Metric({})))

        def run(request):
            units, places = np.unique(request.rows // self.cluster, return_inverse=True)
            shape, tables = (len(units), len(request.tries)), {}
            for name, both in chances.items():
                chance = both[request.side, units * self.cluster, None]
                passes = (random.random((self.levels, *shape)) < chance).sum(axis=0)
                tables[name] = (passes / self.levels)[places]
                if self.unscored and request.side:
                    tables[name][random.random(tables[name].shape) < self.unscored] = np.nan
            return with_composites(attrs.evolve(blank, tries=tables), composites).tries

        return run


def check(world, layout, run, stored, live, policy=DEFAULT, candidate=None):
    """Returns the verdict, and the further tries that it made, as a share of the first run."""
    candidate = candidate or run(Request(1, layout.groups[None], range(world.repeats)))
    scale, calls = Scale("pass_fail" if world.levels == 1 else "share"), []
    metrics = {
        name: Paired(stored[name][:, : world.repeats], tries, scale=scale)
        for name, tries in candidate.items()
    }

    def answer(request):
        calls.append(request.side * len(request.rows) * len(request.tries))
        return run(request)

    comparison = Comparison(layout, metrics, simulated=True)
    result = answered(recheck(comparison, policy, stored, live), answer)
    return result, sum(calls) / world.items / world.repeats


def textbook_blocks(comparison):
    """A drop of 3 points overall, or of 10 in a slice of 15, with a sign test under 0.05."""
    for scores in comparison.metrics.values():
        for name, rows in comparison.layout.groups.items():
            size, least = (0.03, 30) if name is None else (0.10, 15)
            part = scores.losses[rows]
            big = len(rows) >= least and part.mean() >= size - 1e-9
            if big and sign_test(int((part > 0).sum()), int((part < 0).sum())) < 0.05:
                return True
    return False


def simulate(world, reruns, baselines=tuple(BASELINES), policy=DEFAULT, seed=0):
    """The share of checks with each (baseline, status), all on the same first tries."""
    random, layout, totals = np.random.default_rng(seed), world.layout(), Counter()
    rows, rounds = layout.groups[None], max(BASELINES[name][0] for name in baselines)
    for _ in range(reruns):
        run = world.system(random, policy.composites)
        tries = run(Request(0, rows, range(rounds * world.repeats)))
        candidate = run(Request(1, rows, range(world.repeats)))
        for name in baselines:
            kept, live = BASELINES[name]
            stored = {metric: table[:, : kept * world.repeats] for metric, table in tries.items()}
            result, calls = check(world, layout, run, stored, live, policy, candidate)
            totals[name, result.status if result.finished else "unfinished"] += 1
            totals[name, "calls"] += calls
            if name == "none":
                totals["textbook", "fail"] += textbook_blocks(result.comparison)
    return Counter({key: total / reruns for key, total in totals.items()})


def unlucky_teams(world, teams, rounds, seed=0):
    """How many teams see ten false blocks in 100 harmless changes against one saved baseline.

    To save time, a team with no block in 30 checks, or under three in 60, is not followed on.
    """
    random, layout, unlucky = np.random.default_rng(seed), world.layout(), 0
    for _ in range(teams):
        run, blocks = world.system(random), 0
        stored = run(Request(0, layout.groups[None], range(rounds)))
        for number in range(1, 101):
            blocks += check(world, layout, run, stored, 0)[0].status == "fail"
            if blocks == 10 or blocks < {30: 1, 60: 3}.get(number, 0):
                break
        unlucky += blocks == 10
    return unlucky
