"""How often `rank` keeps the true best among the tied, and what `--stop-early` saves.

Run it alone with `python benchmarks/evaluation/rank.py [RERUNS]`.
"""

import asyncio
import json
import sys
from pathlib import Path

import numpy as np
from tables import table

from judgekit_core import Scale
from judgekit_stats import rank_runs
from judgekit_stats.ranking.lineup import Column
from judgekit_stats.ranking.selection import beaten, looks, race

DATA = Path(__file__).resolve().parents[3] / "shared/data"
PASSES, RATING, QUANTITY = Scale("pass_fail"), Scale("rating", bounds=(1, 5)), Scale("quantity")
CLUSTER = 5


def column(scores, scale=PASSES, lower=False):
    """Variant "0" is the true best, or as good as any."""
    scores = np.asarray(scores, dtype=float)
    tries = {str(row): one.reshape(len(one), -1) for row, one in enumerate(scores)}
    return Column("score", tries, scale, lower)


def passes(rng, n, gaps):
    """Items with pass chances from Beta(4, 1), on which two equal variants disagree 27% of the
    time. Each variant is `gap` below the first."""
    chance = rng.beta(4, 1, n) * (1 - np.array(gaps)[:, None] / 0.8)
    return rng.random(chance.shape) < chance


def steady_best(rng, n):
    """One try of a deterministic best is set against flaky rivals' means of three."""
    chance = rng.beta(8, 1, n)
    scores = rng.random((8, n, 3)) < chance[:, None]
    scores[0] = scores[0, :, :1]
    return column(scores)


def flaky_best(rng, n):
    scores = (rng.random((8, n, 1)) < 0.9).repeat(3, axis=2)
    scores[0] = rng.random((n, 3)) < 0.9
    return column(scores)


def ratings(rng, n):
    """The rivals are usually a level better, and now and then far worse."""
    scores = np.where(rng.random((4, n)) < 0.25, 1, 5)
    scores[0] = 4
    return column(scores, RATING)


def costs(rng, n, variants):
    """Equal means. The rivals' long tail makes them look cheaper in most samples."""
    spread = np.array([0.2] + [1.0] * (variants - 1))[:, None]
    return column(rng.lognormal(-(spread**2) / 2, spread, (variants, n)), QUANTITY, True)


def percentile(rng, n):
    spread = np.array([0.3, 0.6, 0.6, 0.9])[:, None]
    scores = rng.lognormal(-1.645 * spread, spread, (4, n))
    return column(scores, Scale("quantity", percentile=95), True)


def unscored(rng, n):
    """The best loses passes to an outage, and its rivals lose failures."""
    scores = passes(rng, n, [0] * 4).astype(float)
    lost = np.vstack([scores[:1] == 1, scores[1:] == 0])
    scores[lost & (rng.random(scores.shape) < [[0.02], [0.1], [0.1], [0.1]])] = np.nan
    return column(scores)


def clustered(rng, n):
    chance = rng.beta(1, 0.4, (8, n // CLUSTER)).repeat(CLUSTER, axis=1)
    return column(rng.random(chance.shape) < chance)


def spaced(step):
    return lambda rng, n: column(passes(rng, n, np.arange(8) * step))


WORLDS = {
    "2 equal variants": (200, lambda rng, n: column(passes(rng, n, [0, 0]))),
    "8 equal variants": (200, spaced(0)),
    "20 variants within 1 point": (
        100,
        lambda rng, n: column(passes(rng, n, np.linspace(0, 0.01, 20))),
    ),
    "2 equal, 6 far worse; continuous scores": (
        300,
        lambda rng, n: column(rng.normal([[0]] * 2 + [[-1]] * 6, 1, (8, n)), QUANTITY),
    ),
    "a deterministic best, 7 flaky; 3 tries": (100, steady_best),
    "a flaky best, 7 deterministic; 3 tries": (100, flaky_best),
    "8 equal, in clusters of 5": (300, clustered),
    "ratings; 3 rivals with rare disasters": (60, ratings),
    "a cost, lower is better; 1 long-tailed rival": (100, lambda rng, n: costs(rng, n, 2)),
    "the same with 7 such rivals": (100, lambda rng, n: costs(rng, n, 8)),
    "the same with more items": (400, lambda rng, n: costs(rng, n, 8)),
    "4 equal 95th percentiles of unequal shape": (300, percentile),
    "2% unscored, all against the best": (500, unscored),
}


def stopped(whole, clusters=None):
    """The variants that early stopping drops, and the share of the calls that it makes."""
    n, width = len(whole.tries["0"]), 1 if clusters is None else CLUSTER
    ran = {}

    async def score(names, units):
        ran.update(dict.fromkeys(names, units * width))
        tries = {name: whole.tries[name][: units * width] for name in names}
        part = Column("score", tries, whole.scale, whole.lower_is_better)
        return part, None if clusters is None else clusters[: units * width]

    out = asyncio.run(race(list(whole.tries), looks(n // width), score))
    return out, sum(ran.values()) / n / len(ran)


def simulate(world, n, reruns):
    """Coverage and the number tied, in full and stopping early; then the share of calls."""
    rng = np.random.default_rng(0)
    clusters = np.arange(n) // CLUSTER if world is clustered else None
    found = []
    for _ in range(reruns):
        whole = world(rng, n)
        full, (early, calls), k = (
            beaten(whole, clusters),
            stopped(whole, clusters),
            len(whole.tries),
        )
        found.append(["0" not in full, "0" not in early, k - len(full), k - len(early), calls])
    return np.mean(found, axis=0)


def recorded(name, field):
    """Each real system's recorded scores, by item."""
    systems = {}
    for line in (DATA / name / "outputs.jsonl").read_text().splitlines():
        row = json.loads(line)
        systems.setdefault(row["system"], {})[row["id"]] = row[field]
    return systems


def real(name, field, reruns):
    """Samples of real items, where the true best is the best on all of them."""
    systems = recorded(name, field)
    ranking = rank_runs(systems)
    scores = np.array([ranking.lineup.objective.tries[system] for system in ranking.order])
    for n in (100, 800):
        found = simulate(
            lambda rng, n: column(scores[:, rng.integers(scores.shape[1], size=n)]), n, reruns
        )
        yield [f"{name}: {', '.join(ranking.tied)} of {len(systems)}", n, *figures(found)]


def figures(found):
    kept, kept_early, tied, tied_early, calls = found
    return f"{kept:.1%}", f"{kept_early:.1%}", f"{tied:.1f}", f"{tied_early:.1f}", f"{calls:.0%}"


def tables(reruns=1000):
    coverage = [
        [name, n, *figures(simulate(world, n, reruns))[:2]] for name, (n, world) in WORLDS.items()
    ]
    few = reruns // 10
    savings = [
        [f"8 variants, {100 * step:g} points apart", n, *figures(simulate(spaced(step), n, few))]
        for step in (0.01, 0.03, 0.05)
        for n in (200, 1000, 3000)
    ]
    if DATA.is_dir():
        savings += [*real("gsm8k", "correct", few), *real("evouna", "human", few)]
    kept = ["best kept", "stopping early"]
    return f"""
## Ranking variants

How often the true best is among the variants that [`rank`](rank.md) calls tied, which should be 95%
or more. Most of these worlds make every rival as good as the best, the hardest case. Each row has
{reruns:,} reruns.

{table(["world", "items", *kept], coverage)}

What `--stop-early` saves, in {few:,} reruns a row. The real rows resample recorded outputs, and
name the systems that are tied on the whole data set.

{table(["world", "items", *kept, "tied", "tied, stopping early", "calls made"], savings)}
"""


if __name__ == "__main__":
    print(tables(*map(int, sys.argv[1:])))
