"""Times the bootstrap backend against scipy.stats.bootstrap, and measures its memory.

Run it with `python benchmarks/bootstrap.py`. Times are CPU seconds, the best of a few.
"""

import time
import timeit
import tracemalloc

import numpy as np
from scipy import stats

from judgekit_stats.backends.bootstrap import Bootstrap

ITEMS, RESAMPLES = 10_000, 10_000


def seconds(work, repeats):
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=repeats))


def peak_megabytes(scores, resamples):
    tracemalloc.start()
    Bootstrap(resamples=resamples).rate(scores)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def main():
    generator = np.random.default_rng(0)
    scores = (generator.random(ITEMS) < 0.8).astype(float)

    def ours():
        return Bootstrap(resamples=RESAMPLES).rate(scores)

    def theirs():
        # Batches keep scipy from holding items times resamples at once, and make it faster too.
        settings = {"n_resamples": RESAMPLES, "method": "percentile", "batch": 100, "rng": 0}
        return stats.bootstrap((scores,), np.mean, **settings).confidence_interval

    fast, slow, found, reference = seconds(ours, 20), seconds(theirs, 3), ours(), theirs()
    print(f"{ITEMS:,} pass/fail scores, {RESAMPLES:,} resamples, percentile intervals")
    print(f"judgekit  {1000 * fast:8.1f} ms  {found.low:.4f} to {found.high:.4f}")
    print(f"scipy     {1000 * slow:8.1f} ms  {reference.low:.4f} to {reference.high:.4f}")
    print(f"{slow / fast:,.0f} times faster")
    distinct = generator.random(ITEMS)
    for resamples in (1_000, 10_000):
        peak = peak_megabytes(distinct, resamples)
        print(f"{ITEMS:,} distinct scores, {resamples:,} resamples: {peak:.0f} MB at the peak")


if __name__ == "__main__":
    main()
