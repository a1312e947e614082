"""Answers the gate's requests for rechecks and further items, by running the systems."""

from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property

import attrs
import numpy as np

from judgekit_core import Run
from judgekit_core.toolkit import Stages
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.composites import with_composites
from judgekit_stats.comparing.pairing import aligned, marked
from judgekit_stats.comparing.recorded import record
from judgekit_stats.comparing.scores import Scores, Tries, read_scores
from judgekit_stats.gates.policy import MAX_RECHECKS, RECHECKS
from judgekit_stats.gates.rechecks import BASELINE, Procedure, Request, recheck
from judgekit_stats.gates.result import GateResult
from judgekit_stats.gates.stopping import REVIEW, stop_early
from judgekit_stats.workflow.changes import noted
from judgekit_stats.workflow.verdict import Rules

Rerun = Callable[[int, Sequence[str], range], Awaitable[Run]]
"""Runs one side's system on the items with these ids, once for each try number in the range."""


@attrs.frozen
class Trial:
    """A candidate against its baseline, with the means to make more tries."""

    rules: Rules
    old: Scores
    new: Scores
    rerun: Rerun
    live: bool
    """Whether the baseline can be run too."""

    async def rechecked(self) -> GateResult:
        """Return the verdict on the whole of `new`, after any rechecks."""
        policy = self.rules.policy()
        if not self.old.run:  # a table of scores has one try, and no way to make more
            return policy.apply(self._comparison)
        procedure = recheck(self._comparison, policy, self._stored, MAX_RECHECKS * self.live)
        return self._advised(await _answered(procedure, self._again))

    async def stopped(self, stages: Stages) -> GateResult:
        """Return the verdict after running items until it is settled. `new` has run none yet."""
        new = self.new

        def paired(tries: Tries) -> Comparison:
            return self.rules.compare(self.old, attrs.evolve(new, tries=tries))

        async def answer(request: Request) -> Tries:
            if request.tries.start:
                return await self._again(request)
            run = await (stages.review() if request.side == REVIEW else stages.extend(request.rows))
            return _rows_of(read_scores(run, ""), [new.ids[row] for row in request.rows])

        live, seed = MAX_RECHECKS * self.live, stages.header.seed
        procedure = stop_early(paired, new.tries, self.rules.policy(), self._stored, live, seed)
        return self._advised(await _answered(procedure, answer))

    def kept(self, result: GateResult, run: Run) -> Run:
        """Return `run` with what the verdict rests on beyond its items, if anything."""
        if not (self.old.run and (found := record(result.comparison, self._stored))):
            return run
        return attrs.evolve(run, header=attrs.evolve(run.header, check=found))

    @cached_property
    def _comparison(self) -> Comparison:
        return self.rules.compare(self.old, self.new)

    @cached_property
    def _stored(self) -> Tries:
        layout = self._comparison.layout
        ids = [id if both else None for id, both in zip(layout.ids, layout.shared, strict=True)]
        return self._tables(self.old, ids)

    async def _again(self, request: Request) -> Tries:
        assert self.live or request.side != BASELINE
        ids = [self.new.ids[row] for row in request.rows]
        run = await self.rerun(request.side, ids, request.tries)
        return self._tables(read_scores(run, ""), ids)

    def _tables(self, scores: Scores, ids: Sequence[str | None]) -> Tries:
        """The tries of these items on the compared metrics, composites included."""
        metrics, composites = self._comparison.metrics, self.rules.policy().composites
        graded = {name: name for name in metrics if name not in composites}
        lower = [name for name in graded if metrics[name].lower_is_better]
        return _rows_of(with_composites(marked(scores.only(graded), lower), composites), ids)

    def _advised(self, result: GateResult) -> GateResult:
        """Say how to get rechecks, where they were not possible and might settle a warning."""
        bounded = [s for s in result.comparison.metrics.values() if not s.is_quantity]
        disputed = next((scores for scores in bounded if len(scores.disagreements)), None)
        could_help = result.status == "warn" and self.rules.policy().rechecks != 0 and not self.live
        if not (could_help and disputed and self.old.repeats < 2 * disputed.tries):
            return result
        return noted(
            result,
            "Rechecks would tell broken items from flaky ones. They need a baseline saved with "
            f"`--save-baseline --repeats {disputed.tries * 2 * (1 + RECHECKS)}`, or a "
            "[baseline_system].",
        )


def _rows_of(scores: Scores, ids: Sequence[str | None]) -> Tries:
    position: dict[str | None, int] = {id: row for row, id in enumerate(scores.ids)}
    positions = np.array([position.get(id, -1) for id in ids])
    return {name: aligned(table, positions) for name, table in scores.tries.items()}


async def _answered(
    procedure: Procedure, answer: Callable[[Request], Awaitable[Tries]]
) -> GateResult:
    try:
        request = next(procedure)
        while True:
            request = procedure.send(await answer(request))
    except StopIteration as stop:
        result: GateResult = stop.value
        return result
