"""How often `judgekit runs` reports a slow slide, when there is one and when there is none.

Run it alone with `python benchmarks/evaluation/history.py [TEAMS]`.
"""

import sys

import numpy as np
from tables import table

from judgekit_core.storage.listing import MARGIN
from judgekit_core.storage.slides import Point, find_slide


def flaky(rng, runs, items, drop=0.0):
    """Items with pass chances from Beta(4, 1), which fall evenly by `drop` in all."""
    chance = rng.beta(4, 1, items) * (1 - np.linspace(0, drop, runs)[:, None] / 0.8)
    return (rng.random(chance.shape) < chance).mean(axis=1)


def steady(rng, runs, items, breaks, fixes):
    """A deterministic system, in which each change breaks and fixes a few items on average."""
    steps = rng.poisson(fixes, runs) - rng.poisson(breaks, runs)
    return (round(0.8 * items) + steps.cumsum()) / items


WORLDS = {
    "nothing changes; 50 flaky items": lambda rng, runs: flaky(rng, runs, 50),
    "nothing changes; 200 flaky items": lambda rng, runs: flaky(rng, runs, 200),
    "the same, and each result is reused for 4 runs": lambda rng, runs: flaky(
        rng, runs // 4, 200
    ).repeat(4),
    "200 flaky items slide 5 points": lambda rng, runs: flaky(rng, runs, 200, 0.05),
    "200 flaky items slide 10 points": lambda rng, runs: flaky(rng, runs, 200, 0.1),
    "1,000 flaky items slide 5 points": lambda rng, runs: flaky(rng, runs, 1000, 0.05),
    "200 steady items slide 5 points": lambda rng, runs: steady(rng, runs, 200, 10 / runs, 0),
    "200 steady items; a change breaks one and fixes one, on average": lambda rng, runs: steady(
        rng, runs, 200, 1, 1
    ),
}


def reported(world, teams):
    """The share of teams that see a slide after 20 runs, after 40, and at any run up to 40."""
    rng, found = np.random.default_rng(0), []
    for _ in range(teams):
        short, long = ([Point("", s) for s in world(rng, runs).tolist()] for runs in (20, 40))
        looks = [bool(find_slide(long[:end], MARGIN)) for end in range(1, 41)]
        found.append([bool(find_slide(short, MARGIN)), looks[-1], any(looks)])
    return [f"{share:.1%}" for share in np.mean(found, axis=0)]


def tables(teams=1000):
    rows = [[name, *reported(world, teams)] for name, world in WORLDS.items()]
    return f"""
## Gradual declines

How often [`judgekit runs`](history.md) reports a slide in one metric, for {teams:,} teams a row. In
the first three rows every report is a false alarm. In the last, the score wanders, and a report
is of a real drop of 3 points or more.

{table(["world", "after 20 runs", "after 40 runs", "at any of 40 runs"], rows)}
"""


if __name__ == "__main__":
    print(tables(*map(int, sys.argv[1:])))
