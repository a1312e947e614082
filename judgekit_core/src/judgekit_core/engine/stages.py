"""A run that is made in parts, and may end before every item has run."""

from collections.abc import Awaitable, Callable, Iterable

import attrs

from judgekit_core.api.records import Example
from judgekit_core.dataset import Dataset
from judgekit_core.engine.evaluator import Evaluator, Job, item_and_line
from judgekit_core.engine.review import reviewed
from judgekit_core.engine.session import Session
from judgekit_core.results import Header, Item, Try
from judgekit_core.storage.run import Run

NOT_RUN = "not run: the check stopped early"


@attrs.define
class Stages:
    """Runs a dataset's items by position, a part at a time. `Harness.stages` makes one."""

    job: Job
    header: Header
    data: Dataset
    session: Session
    _grade: Callable[[Dataset], Awaitable[Run]]
    _graded: dict[int, Item] = attrs.Factory(dict)
    _reviewed: dict[int, Item] = attrs.Factory(dict)

    async def whole(self) -> Run:
        """Run and review every item at once, in place of the methods below."""
        return await reviewed(await self._grade(self.data), self.data, self.job, self.session)

    async def extend(self, positions: Iterable[int]) -> Run:
        """Run more items, and return the run of those alone. No grader has reviewed them yet."""
        positions = list(map(int, positions))
        run = await self._grade(attrs.evolve(self.data, examples=self._examples(positions)))
        self._graded.update(zip(positions, run, strict=True))
        self.header = attrs.evolve(self.header, reused=self.header.reused + run.header.reused)
        return run

    async def review(self) -> Run:
        """Return the items so far once graders have reviewed them, as a cascade does to audit.

        Each review starts from the unreviewed grades, in the order that they were made, so that a
        second audit mostly repeats the calls of the first.
        """
        run = Run.of(self.header, self._graded.values())
        run = await reviewed(run, self._examples(self._graded), self.job, self.session)
        self._reviewed = dict(zip(self._graded, run, strict=True))
        return run

    def run(self) -> Run:
        """Return the whole run. An item that has not been run and reviewed is in it, unscored."""
        names, references = self.job.graders, Evaluator(self.job, self.session).references
        blank = [Try(None, dict.fromkeys(names), dict.fromkeys(names, NOT_RUN))]
        items = (
            self._reviewed.get(position)
            or item_and_line(example, blank, references(example), self.session.redact)[0]
            for position, example in enumerate(self.data)
        )
        skipped = len(self.data) - len(self._reviewed)
        return Run.of(attrs.evolve(self.header, cost=self.session.cost, skipped=skipped), items)

    def _examples(self, positions: Iterable[int]) -> list[Example]:
        return [self.data[position] for position in positions]
