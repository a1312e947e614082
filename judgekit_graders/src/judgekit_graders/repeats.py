"""pass@k and pass^k: the chance that any, or all, of k tries at an item pass."""

from collections.abc import Callable
from math import comb

from judgekit_core import Estimate, InputError, Registry, Report, Run, Table, Text
from judgekit_core.toolkit import unknown

_SHOWN = (1, 2, 3, 4, 5, 10, 20, 50, 100)
_Chance = Callable[[int, int, int], float]


def pass_at_k(run: Run, metric: str, k: int, registry: Registry | None = None) -> Estimate:
    """The chance that at least one of `k` tries passes a pass/fail metric of a run with repeats.

    Returns the unbiased estimate over the items whose tries were all scored. It has an interval
    when a stats backend is installed."""
    return _checked(run, metric, k, _any_passes, registry)


def pass_all_k(run: Run, metric: str, k: int, registry: Registry | None = None) -> Estimate:
    """pass^k: the chance that all of `k` tries pass. Takes and returns the same as `pass_at_k`."""
    return _checked(run, metric, k, _all_pass, registry)


def sections(run: Run, registry: Registry) -> list[Report]:
    """A table of pass@k and pass^k for each pass/fail metric of a run with repeats."""
    return [
        _section(run, name, passes, registry)
        for name, metric in run.header.metrics.items()
        if not metric.lower_is_better and (passes := _passes(run, name))
    ]


def _any_passes(tries: int, passed: int, k: int) -> float:
    return 1 - _all_pass(tries, tries - passed, k)


def _all_pass(tries: int, passed: int, k: int) -> float:
    return comb(passed, k) / comb(tries, k)


def _checked(run: Run, metric: str, k: int, chance: _Chance, registry: Registry | None) -> Estimate:
    if metric not in run.header.metrics:
        raise unknown("metric", metric, run.header.metrics)
    if not 1 <= k <= run.header.repeats:
        raise InputError(
            f"k is {k}, but each item has {run.header.repeats} tries. "
            "Choose k from 1 to that number, or raise `repeats`."
        )
    if (passes := _passes(run, metric)) is None:
        raise InputError(f"pass@k and pass^k need a pass/fail metric, and {metric!r} is not one.")
    return _estimate(run, passes, k, chance, registry or Registry.discover())


def _passes(run: Run, metric: str) -> dict[int, int] | None:
    """The number of passing tries by item position, or None if the metric is not pass/fail."""
    if (scale := run.header.metrics[metric].scale) and scale.kind != "pass_fail":
        return None
    passes = {}
    for position, item in enumerate(run):
        scores = [one.scores.get(metric) for one in item.tries] or [item.scores.get(metric)]
        if not set(scores) <= {0, 1, None}:
            return None
        if None not in scores and len(scores) == run.header.repeats:
            passes[position] = scores.count(1)
    return passes


def _estimate(
    run: Run, passes: dict[int, int], k: int, chance: _Chance, registry: Registry
) -> Estimate:
    clusters = run.columns.clusters
    by_count = {passed: chance(run.header.repeats, passed, k) for passed in set(passes.values())}
    chances = [by_count[passed] for passed in passes.values()]
    if not registry.names("stats_backends"):
        return Estimate(sum(chances) / len(chances) if chances else None, n=len(chances))
    units = [clusters[row] or row for row in passes] if any(clusters) else None
    return registry.stats_backend("default").rate(chances, units)


def _section(run: Run, metric: str, passes: dict[int, int], registry: Registry) -> Report:
    tries = run.header.repeats
    ks = [*(k for k in _SHOWN if k < tries), tries]
    figures = {
        f"pass{sign}{k}": _estimate(run, passes, k, chance, registry)
        for sign, chance in (("@", _any_passes), ("^", _all_pass))
        for k in ks
    }
    rows = [
        [f"pass@{k}", figures[f"pass@{k}"].percent(), f"pass^{k}", figures[f"pass^{k}"].percent()]
        for k in ks
    ]
    headings = ["any of k", "rate (95% interval)", "all of k", "rate (95% interval)"]
    return Report(
        f"{metric}: pass@k and pass^k",
        blocks=[
            Text(
                "The chance that at least one of k tries passes, and that all k do. From "
                f"{tries} tries at each of the {len(passes):,} of {len(run):,} items fully scored."
            ),
            Table(metric, headings, rows),
        ],
        data=figures,
    )
