"""How many tries of each item a baseline stores.

Rechecks, and the guard against a lucky baseline, need several. They help only where scores vary
between tries, so by default a few items are run again to find out.
"""

import math
import random
from collections.abc import Awaitable, Callable, Sequence

import attrs
import numpy as np

from judgekit_core import Budget, CannotFinish, Cost, Example, Item, Run
from judgekit_stats.comparing.pairing import compare
from judgekit_stats.comparing.scores import Scores
from judgekit_stats.gates.policy import RECHECKS, stored_rounds

PROBED = 30
"""How many items are run again. They miss a system that varies on 12% of items 2% of the time."""
MOST_TRIES, MOST_DOLLARS = 10_000, 5.0
"""The default limits on further tries. A budget in dollars replaces the second."""

Rerun = Callable[[Sequence[str], range], Awaitable[Run]]


@attrs.frozen
class Saver:
    """Adds further tries to a run that is about to become the baseline."""

    rerun: Rerun
    budget: Budget
    spent: Callable[[], Cost]

    async def extended(self, new: Scores, old: Scores | None) -> tuple[Run, str]:
        """Return `new` with more tries if its scores vary, and a note that says what was done."""
        assert new.run
        try:
            if old and old.run and _repeats(new.run, old.run):  # so that the file does not change
                return await self._with_rounds(new.run, old.repeats // new.repeats), ""
            return await self._probed(new)
        except CannotFinish as error:
            return new.run, f"No further tries are stored for rechecks, because {error}"

    async def _probed(self, new: Scores) -> tuple[Run, str]:
        assert new.run
        if not (ids := _likely_to_vary(new)):
            return new.run, ""
        before = self.spent()
        again = await self.rerun(ids, range(new.repeats, 2 * new.repeats))
        metrics = compare(new, again, shared=True).gated().metrics.values()
        varied = {row for s in metrics if not s.is_quantity for row in s.disagreements.tolist()}
        found = f"{len(varied) or 'None'} of {len(ids)} items scored differently when run again"
        if not varied:
            return new.run, f"{found}, so no further tries are stored."
        wanted = stored_rounds(RECHECKS)
        by_budget = self._room(before, again) * len(ids) / len(new.ids)
        by_size = MOST_TRIES / new.repeats / len(new.ids)
        rounds = min(wanted, 1 + math.floor(min(by_size, by_budget)))
        advice = ""
        if rounds < wanted:
            advice = (
                f" The full {wanted * new.repeats} would cost more than the budget, or than the "
                f"default limit: set `rechecks = {RECHECKS}` in [gate] to store them."
            )
        if rounds < 2:
            return new.run, f"{found}, but no further tries are stored for rechecks.{advice}"
        advice = advice or " Set `rechecks = 0` in [gate] to do without."
        note = f"{found}, so {rounds * new.repeats} tries of each are stored for rechecks.{advice}"
        return await self._with_rounds(new.run, rounds), note

    def _room(self, before: Cost, probe: Run) -> float:
        """How many more times the budget allows the probe, which was made since `before`."""
        now, room = self.spent(), math.inf
        if self.budget.calls is not None and now.calls > before.calls:
            room = (self.budget.calls - now.calls) / (now.calls - before.calls)
        # A system that calls its model without the session may report its own cost.
        spent, most = now.dollars or 0, self.budget.dollars
        if dollars := max(spent - (before.dollars or 0), sum(probe.columns.dollars)):
            room = min(room, (MOST_DOLLARS if most is None else most - spent) / dollars)
        return room

    async def _with_rounds(self, run: Run, rounds: int) -> Run:
        if rounds < 2:
            return run
        width = run.header.repeats
        more = await self.rerun(run.columns.ids, range(width, width * rounds))
        if outages := len(more.columns.outages):
            raise CannotFinish(f"an outage cost {outages:,} items some of them. Save it again.")
        items = (_joined(*pair) for pair in zip(run, more, strict=True))
        return Run.of(attrs.evolve(run.header, repeats=width * rounds), items)


def _likely_to_vary(new: Scores) -> list[str]:
    """Items to run again. Up to half did badly, since those are the likeliest to be flaky."""
    metrics = [s for s in compare(None, new).gated().metrics.values() if not s.is_quantity]
    if not metrics:
        return []
    poor = np.any([scores.first[1] != scores.extremes[1] for scores in metrics], axis=0)
    rows = random.Random(0).sample(range(len(poor)), len(poor))
    chosen = dict.fromkeys([*[row for row in rows if poor[row]][: PROBED // 2], *rows])
    return [new.ids[row] for row in list(chosen)[:PROBED]]


def _repeats(new: Run, old: Run) -> bool:
    """Whether every try of `new` has the output of the same try in `old`."""
    return old.columns.ids == new.columns.ids and all(
        was.output == now.output
        for items in zip(old, new, strict=True)
        for was, now in zip(*map(Item.all_tries, items), strict=False)
    )


def _joined(first: Item, rest: Item) -> Item:
    example = Example(
        first.id,
        first.input,
        first.expected,
        context=first.dataset_context,
        slice=first.slice,
        cluster=first.cluster,
    )
    return Item.of(example, [*first.all_tries(), *rest.all_tries()], first.references)
