"""A past run's outputs as a system, to grade them again with other graders."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from judgekit_core.api.answers import Response
from judgekit_core.api.errors import CannotFinish, InputError, Unscored
from judgekit_core.api.records import Example
from judgekit_core.codec import encode
from judgekit_core.dataset import Dataset, load_dataset
from judgekit_core.engine.session import Session
from judgekit_core.engine.transient import Outage
from judgekit_core.results import response_of
from judgekit_core.storage.run import Run

MOST_LOST = 0.02


@attrs.frozen
class Replay:
    """A system that returns the answers of a stored run, so that they can be graded again."""

    revision = 1
    runs_in_dry_run = True

    run: Run
    positions: Mapping[str, int]

    @classmethod
    def of(cls, run: Run) -> "Replay":
        return cls(run, {id: position for position, id in enumerate(run.columns.ids)})

    @property
    def repeats(self) -> int:
        return self.run.header.repeats

    def identity(self) -> dict[str, Any]:
        return {"name": self.run.header.id, "system": self.run.header.system}

    def covered(self, dataset: Dataset) -> Dataset:
        """The items that the run has an answer to: the same id and the same input."""
        kept = [example for example in dataset if self._answers(example)]
        if not kept:
            raise InputError(
                f"{self.run.path} has outputs for none of the items in {dataset.name}."
            )
        if len(kept) == len(dataset):
            return dataset
        return attrs.evolve(load_dataset(kept), name=dataset.name)

    def left_out(self, covered: Dataset) -> str | None:
        kept = {example.id for example in covered}
        if not (ids := [id for id in self.positions if id not in kept]):
            return None
        return (
            f"{len(ids):,} stored outputs are left out, since {covered.name} no longer has their "
            f"id and input: {', '.join(ids[:10])}{', …' * (len(ids) > 10)}."
        )

    def replaced_by(self, regraded: Run) -> Run:
        """Save the regraded run over this one, unless that would lose scores. When items are left
        out, a copy stays beside the regraded run in the store."""
        assert self.run.path is not None
        for name, scores in regraded.columns.scores.items():
            lost = scores.count(None) - self.run.columns.scores.get(name, []).count(None)
            if lost > MOST_LOST * len(regraded):
                raise CannotFinish(
                    f"{self.run.path} is left as it was: {name} would leave {lost:,} more items "
                    f"unscored. The reasons are in {regraded.path}. Mend them and run again, or "
                    "copy that file over it."
                )
        if len(regraded) < len(self.run) and regraded.path:
            self.run.save(Path(regraded.path).with_name(f"before-{regraded.header.id}.jsonl"))
        return regraded.save(self.run.path)

    def _answers(self, example: Example) -> bool:
        position = self.positions.get(example.id)
        return position is not None and encode(self.run.items[position].input) == encode(
            example.input
        )

    def generate(self, example: Example, session: Session) -> Response:
        item = self.run.items[self.positions[example.id]]
        stored = item.tries[session.repeat] if item.tries else item
        if stored.masked:
            raise Unscored("a secret was masked in the stored output, so it cannot be regraded")
        if stored.output is not None:
            return response_of(stored)
        if stored.outage:
            raise Outage(stored.error)
        if all(score is None for score in stored.scores.values()):
            raise Unscored(stored.error)
        raise RuntimeError(f"in the stored run, {stored.error}")
