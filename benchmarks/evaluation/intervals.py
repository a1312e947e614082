"""How often the intervals cover the truth, and what the judge adds to `estimate`.

Run it alone with `python benchmarks/evaluation/intervals.py`.
"""

import functools
import json
from collections import Counter
from pathlib import Path

import numpy as np
from tables import table

from judgekit_core import InputError
from judgekit_stats import estimate
from judgekit_stats.backends.bayesian import Bayesian
from judgekit_stats.backends.bootstrap import Bootstrap
from judgekit_stats.backends.default import Default
from judgekit_stats.estimating.ppi import Columns, fit
from judgekit_stats.raters.coefficients import FLEISS, GWET, Tally, alpha

NQ301 = Path(__file__).resolve().parents[3] / "shared/data/nq301/answers.jsonl"
SIZES = (10, 15, 20, 30, 50, 100, 300, 1000)


def kappa_cells(rate, kappa):
    """The shares of (0, 0), (0, 1), (1, 0) and (1, 1) for two raters who pass at one rate."""
    split = rate * (1 - rate) * (1 - kappa)
    return 1 - rate - split, split, split, rate - split


GRIDS = {
    # Each has the kinds of item, then for each point of the grid the truth and the kinds' shares.
    "rate": ([(0,), (1,)], [(p, (1 - p, p)) for p in np.arange(0.02, 1, 0.04)]),
    "difference": (
        [(0, 0), (0, 1), (1, 0)],
        [
            (changed * (2 * up - 1), (1 - changed, changed * up, changed * (1 - up)))
            for changed in (0.02, 0.05, 0.12, 0.3, 0.5)
            for up in (0, 0.1, 0.3, 0.5)
        ],
    ),
    "kappa": (
        [(0, 0), (0, 1), (1, 0), (1, 1)],
        [(k, kappa_cells(p, k)) for p in (0.5, 0.7, 0.9) for k in (0, 0.2, 0.4, 0.6, 0.8, 0.9)],
    ),
}


def covers(found, truth):
    return found.low - 1e-12 <= truth <= found.high + 1e-12


def coverage(backend, name, n, draws):
    """The coverage at each point of a grid, among the samples that have an interval."""
    kinds, grid = GRIDS[name]
    generator = np.random.default_rng(n)

    @functools.cache
    def interval(counts):
        return getattr(backend, name)(*np.repeat(kinds, counts, axis=0).T)

    shares = []
    for truth, cells in grid:
        tables = Counter(map(tuple, generator.multinomial(n, cells, draws).tolist()))
        found = [(interval(t), m) for t, m in tables.items() if interval(t).low is not None]
        assert all(e.high > e.low for e, _ in found), "an interval has no width"
        shares.append(sum(m * covers(e, truth) for e, m in found) / sum(m for _, m in found))
    return shares


def clustered_coverage(backend, name, clusters, draws):
    """Coverage with clusters of 1 to 9 items, of which about half are copies of one item."""
    kinds, grid = GRIDS[name]
    generator, hits = np.random.default_rng(clusters), []
    for draw in range(draws):
        truth, cells = grid[draw % len(grid)]
        names = np.repeat(np.arange(clusters), generator.integers(1, 10, clusters))
        own, common = (
            generator.choice(len(kinds), size, p=cells) for size in (len(names), clusters)
        )
        picks = np.where(generator.random(len(names)) < 0.5, common[names], own)
        found = getattr(backend, name)(*np.array(kinds)[picks].T, clusters=names)
        hits += [covers(found, truth)] if found.low is not None else []
    return np.mean(hits)


def agreement_coverage(n, draws):
    """Three raters, five labels, a fifth of the ratings missing.

    Each gives the item's own label with a chance of sqrt(truth), and otherwise a random one. That
    makes kappa, and alpha on every scale, equal to the truth.
    """
    generator, shares = np.random.default_rng(n), np.array([0.1, 0.1, 0.2, 0.35, 0.25])
    coefficients = [FLEISS, alpha("nominal"), alpha("ordinal"), alpha("interval"), GWET]
    differ, hits = 1 - shares @ shares, []
    for draw in range(draws):
        truth = (0, 0.2, 0.4, 0.6, 0.8, 0.9)[draw % 6]
        labels = generator.choice(5, (n, 4), p=shares)
        given = np.where(generator.random((n, 3)) < truth**0.5, labels[:, :1], labels[:, 1:])
        items = [row[: 2 if generator.random() < 0.6 else 3] for row in given.tolist()]
        tally = Tally.of(items, [1] * n, range(n), np.arange(5.0))
        truths = [*[truth] * 4, 1 - (1 - truth) * differ / (1 - differ / 4)]
        found = [coefficient.estimate(tally, 0.95) for coefficient in coefficients]
        if found[0].low is not None:
            hits.append([covers(*pair) for pair in zip(found, truths, strict=True)])
    return np.mean(hits, axis=0)


def judged(generator, human, catch, alarm):
    return (generator.random(len(human)) < np.where(human, 1 - alarm, 1 - catch)).astype(float)


def simulated_estimate(labels, draws, design="random", items=1000):
    """The coverage at each point of a grid of pass rates and judges, each with a fresh run."""
    generator, shares = np.random.default_rng(labels), []
    grid = [
        (rate, catch, alarm)
        for rate in (0.5, 0.8, 0.95)
        for catch, alarm in ((0.98, 0.01), (0.9, 0.1), (0.7, 0.02), (0.5, 0.5))
    ]
    for rate, catch, alarm in grid:
        hits = 0
        for _ in range(draws):
            unit = np.arange(items) // (5 if design == "clustered" else 1)
            human = (generator.random(items) < rate).astype(float)
            if design == "clustered":
                human = np.where(generator.random(items) < 0.7, human[5 * unit], human)
            judge, weight = judged(generator, human, catch, alarm), np.zeros(items)
            strata = [judge == 0, judge == 1] if design == "stratified" else [judge >= 0]
            for rows in map(np.flatnonzero, strata):
                picked = rows[: labels // len(strata)]  # the items are in random order already
                weight[picked] = len(rows) / max(len(picked), 1)
            truth, floor = rate, 0
            if design == "difference":
                # A fifth of the outputs change, and those pass 25 points less often.
                changed, redone = generator.random(items) < 0.2, generator.random(items)
                after = np.where(changed, redone < rate - 0.25, human)
                judge = np.where(changed, judged(generator, after, catch, alarm), judge) - judge
                human, truth, floor = after - human, -0.05, -1
            hits += covers(fit(Columns(judge, human, weight, unit)).interval(0.95, floor), truth)
        shares.append(hits / draws)
    return shares


def on_nq301(path, labels, draws, judge="gpt-4", fresh_run=False):
    """Coverage, the labels' worth and the share refused, over random samples of real labels."""
    rows = [json.loads(line) for line in Path(path).read_text().splitlines()]
    truth, generator = np.mean([row["human"] for row in rows]), np.random.default_rng(0)
    found = []
    for _ in range(draws):
        order = generator.choice(len(rows), len(rows), replace=fresh_run)
        run = {position: rows[row]["judges"][judge] for position, row in enumerate(order)}
        human = {position: rows[row]["human"] for position, row in enumerate(order[:labels])}
        try:
            found.append(estimate(run, human).overall)
        except InputError:
            continue
    narrow, wide = (
        np.mean([getattr(f, which).high - getattr(f, which).low for f in found])
        for which in ("estimate", "labels_alone")
    )
    covered = np.mean([covers(f.estimate, truth) for f in found])
    return covered, labels * (wide / narrow) ** 2, 1 - len(found) / draws


def spread(shares):
    return f"{np.mean(shares):.1%} ({min(shares):.1%})"


def backend_tables():
    default = [
        [n, *(spread(coverage(Default(), name, n, 2000 if n < 300 else 300)) for name in GRIDS)]
        for n in SIZES
    ]
    clustered = [
        [m, *(f"{clustered_coverage(Default(), name, m, 1500):.1%}" for name in GRIDS)]
        for m in (10, 30, 100)
    ]
    backends = {"bootstrap": Bootstrap(resamples=2000), "bayesian": Bayesian(draws=2000)}
    others = [
        [label, n, *(spread(coverage(backend, name, n, 200)) for name in GRIDS)]
        for label, backend in backends.items()
        for n in (10, 30, 100)
    ]
    raters = [[n, *(f"{s:.1%}" for s in agreement_coverage(n, 1200))] for n in (10, 30, 100, 300)]
    coefficients = ["Fleiss", "alpha, nominal", "alpha, ordinal", "alpha, interval", "AC1"]
    return f"""## Interval coverage

The share of 95% intervals that hold the true value: the mean over a grid, with the grid's worst
point in brackets. Rates run from 2% to 98%. Differences have 2% to 50% of items changing, from all
one way to evenly split. Kappa runs from 0 to 0.9 at pass rates of 50%, 70% and 90%, leaving out
samples with one label, where it is not estimable. No interval had zero width.

The default backend, with 2,000 samples a point (300 from 300 items up):

{table(["items", *GRIDS], default)}

The default backend on clusters of 1 to 9 items, half of them alike (1,500 samples a cell):

{table(["clusters", *GRIDS], clustered)}

The other backends, with 2,000 draws an interval and 200 samples a point:

{table(["backend", "items", *GRIDS], others)}

`judgekit agreement`, with two or three ratings an item on a scale of five, and true kappas from 0
to 0.9 (1,200 samples a row):

{table(["items", *coefficients], raters)}
"""


def estimate_tables():
    designs = ("random", "stratified", "clustered", "difference")
    simulated = [
        [n, *(spread(simulated_estimate(n, 400, design)) for design in designs)]
        for n in (20, 50, 100, 300)
    ]
    real = "The NQ301 data are not beside the checkout, so that table was not made."
    if NQ301.exists():
        rows = []
        for labels, fresh in ((50, False), (100, False), (100, True), (200, False)):
            covered, worth, refused = on_nq301(NQ301, labels, 2000, fresh_run=fresh)
            run = "resampled" if fresh else "fixed"
            rows.append([labels, run, f"{covered:.1%}", f"{worth:.0f}", f"{refused:.1%}"])
        real = table(["labels", "run", "coverage", "worth", "refused as not random"], rows)
    return f"""## Corrected pass rates

Coverage of the 95% interval of `judgekit estimate` on simulated runs of 1,000 items: the mean over
pass rates of 50%, 80% and 95% and four simulated judges, from nearly perfect to a coin, with the
worst of the twelve in brackets (400 runs each). A stratified sample takes half its labels from the
judge's failures, a clustered one labels whole clusters of five, and the difference is a drop of 5
points with the same items labelled in both runs.

{table(["labels", *designs], simulated)}

On NQ301 (Kamalloo et al., 2023: 1,065 answers labelled by people, with GPT-4's recorded verdicts),
over 2,000 random samples a row. The truth is people's rate on all the answers. The interval allows
for the run being a sample too, so the resampled run is the harder test. Worth is the number of
labels times the squared ratio of mean widths, without the judge and with it.

{real}
"""


def tables() -> str:
    return f"{backend_tables()}\n{estimate_tables()}"


if __name__ == "__main__":
    print(tables())
