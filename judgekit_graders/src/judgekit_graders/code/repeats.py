"""pass@k: the chance that at least one of k tries at an item passes."""

from math import comb
from typing import Any

from judgekit_core import Estimate, InputError, Registry, Report, Run, Table, Text
from judgekit_core.toolkit import unknown

_SHOWN = (1, 2, 5, 10, 20, 50, 100)


def pass_at_k(run: Run, metric: str, k: int, registry: Registry | None = None) -> Estimate:
    """The unbiased estimate from each item's tries, over the items whose tries were all scored.

    It has an interval when a stats backend is installed.
    """
    if metric not in run.header.metrics:
        raise unknown("metric", metric, run.header.metrics)
    if not 1 <= k <= run.header.repeats:
        raise InputError(
            f"pass@{k} cannot be estimated from {run.header.repeats} tries an item. "
            "Choose k from 1 to that number, or raise `repeats`."
        )
    return _estimate(run, _passes(run, metric), k, registry or Registry.discover())


def sections(run: Run, registry: Registry) -> list[Report]:
    """A pass@k table for each metric of the code grader."""
    return [
        _section(run, name, registry)
        for name, metric in run.header.metrics.items()
        if metric.identity.get("use") == "python"
    ]


def _passes(run: Run, metric: str) -> dict[int, int]:
    """How many tries passed, by the position of each scored item."""
    passes = {}
    for position, item in enumerate(run):
        scores = [one.scores.get(metric) for one in item.tries or [item]]
        if not set(scores) <= {0, 1, None}:
            raise InputError(f"pass@k needs passes and fails, and {metric!r} has other scores.")
        if None not in scores and len(scores) == run.header.repeats:
            passes[position] = scores.count(1)
    return passes


def _estimate(run: Run, passes: dict[int, int], k: int, registry: Registry) -> Estimate:
    tries, clusters = run.header.repeats, run.columns.clusters
    chances = [1 - comb(tries - passed, k) / comb(tries, k) for passed in passes.values()]
    if not registry.names("stats_backends"):
        return Estimate(sum(chances) / len(chances) if chances else None, n=len(chances))
    units: Any = [clusters[row] or row for row in passes] if any(clusters) else None
    return registry.stats_backend("default").rate(chances, units)


def _section(run: Run, metric: str, registry: Registry) -> Report:
    tries, passes = run.header.repeats, _passes(run, metric)
    ks = [*(k for k in _SHOWN if k < tries), tries]
    estimates = {f"pass@{k}": _estimate(run, passes, k, registry) for k in ks}
    scored = f"{len(passes):,} of {len(run):,}"
    rows = [[name, scored, estimate.percent()] for name, estimate in estimates.items()]
    return Report(
        f"{metric}: pass@k",
        blocks=[
            Text(f"The chance that at least one of k tries passes, from {tries} tries an item."),
            Table(metric, ["tries", "scored", "rate (95% interval)"], rows),
        ],
        data=estimates,
    )
