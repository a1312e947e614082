"""The early-stopping procedure: runs items in a random order until the verdict is settled.

Like the recheck procedure, it only yields requests, so `check`, `audit` and the evaluation all run
the same code.
"""

from collections.abc import Callable, Mapping

import attrs
import numpy as np

from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.paired import Flags, Layout
from judgekit_stats.comparing.scores import Array, Tries
from judgekit_stats.gates.outlook import outlook
from judgekit_stats.gates.policy import Policy
from judgekit_stats.gates.rechecks import CANDIDATE, Procedure, Rechecker, Request

LOOKS = (1, 2, 3.5, 5, 7.5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 70, 80, 90, 100)
"""The percentages of the items, or of the clusters, after which a check may stop."""
FEWEST_ITEMS, FEWEST_UNITS = 50, 10
"""What must have run before the first look."""
REVIEW = 2
"""In place of a side, asks for the candidate's scores so far once graders have reviewed them."""


def stop_early(
    paired: Callable[[Tries], Comparison],
    blank: Tries,
    policy: Policy,
    stored: Tries,
    live: int,
    seed: int,
) -> Procedure:
    """Yield requests for the candidate's items and for rechecks, and return the verdict.

    `paired` compares a candidate's scores with the baseline, and `blank` is a candidate with none.
    `seed` orders the items. The other arguments are those of `recheck`.
    """
    tries = {name: table.copy() for name, table in blank.items()}
    comparison = paired(tries)
    layout, width = comparison.layout, range(next(iter(tries.values())).shape[1])
    rechecker = Rechecker(comparison, policy, stored, live)
    due = _first_looks(layout, seed)
    looks = dict.fromkeys(layout.groups, int(due.min()))
    ran, reviewed = np.zeros(len(due), dtype=bool), False
    while True:
        sample, wanted = due <= looks[None], _wanted(layout, due, looks)
        if len(rows := np.flatnonzero(wanted & ~ran)):
            _fill(tries, rows, (yield Request(CANDIDATE, rows, width)))
            ran, reviewed = wanted, False
        if ran.all():
            if not reviewed:
                _fill(tries, ran, (yield Request(REVIEW, np.flatnonzero(ran), width)))
            return (yield from rechecker.settled(paired(tries)))

        comparison = attrs.evolve(paired(tries), layout=layout.partly(sample, ran))
        comparison = yield from rechecker.first_rounds(comparison)
        view = outlook(comparison.gated(), policy.gate, policy.max_unscored)
        if view.blocked or not view.open:
            result = policy.apply(comparison)
            if result.settled and reviewed:
                return result
            if result.settled:
                _fill(tries, ran, (yield Request(REVIEW, np.flatnonzero(ran), width)))
                reviewed = True
                continue
        # An open slice runs on by itself. If it has no items left, the rest of the set decides
        # how much of the false-block budget it gets.
        going = [name for name in view.open if not ran[layout.groups[name]].all()]
        looks |= {name: max(looks[name], looks[None]) + 1 for name in going or [None]}


def _first_looks(layout: Layout, seed: int) -> np.ndarray:
    """The number of the look before which each item runs. A cluster's items run together."""
    clusters = np.arange(len(layout.ids)) if layout.clusters is None else layout.clusters
    _, units, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    fewest = max(FEWEST_UNITS, int(sizes[order].cumsum().searchsorted(FEWEST_ITEMS)) + 1)
    ends = np.ceil(np.array(LOOKS) * len(sizes) / 100)
    ends = ends[ends >= min(fewest, len(sizes))]
    looks: np.ndarray = ends.searchsorted(order.argsort(), "right")[units]
    return looks


def _wanted(layout: Layout, due: np.ndarray, looks: Mapping[str | None, int]) -> Flags:
    """Items that the baseline lacks all run at once, since nothing predicts their scores."""
    wanted: Flags = (due <= looks[None]) | ~layout.shared
    for name, look in looks.items():
        if look > looks[None]:
            rows = layout.groups[name]
            wanted[rows] |= due[rows] <= look
    return wanted


def _fill(tries: dict[str, Array], rows: np.ndarray, made: Tries) -> None:
    for name, table in tries.items():
        table[rows] = made[name]
