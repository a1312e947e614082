"""Replays a saved run's answers, so that they can be graded again."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from judgekit_core.answers.parse import parse_answer
from judgekit_core.api.answers import Answer, Response
from judgekit_core.api.errors import CannotFinish, InputError, Unscored
from judgekit_core.api.records import Example
from judgekit_core.api.traits import Traits
from judgekit_core.codec import encode
from judgekit_core.dataset import Dataset, load_dataset
from judgekit_core.engine.session import Session
from judgekit_core.engine.transient import Outage
from judgekit_core.results import Item, Try, response_of
from judgekit_core.storage.run import Run

MAX_NEWLY_UNSCORED = 0.02
"""The share of items that may lose their score when a run is regraded in place."""


@attrs.frozen
class Replay:
    """A system that returns a run's stored answers, try by try. Make one with `Replay.of(run)`."""

    run: Run
    positions: Mapping[str, int]

    @classmethod
    def of(cls, run: Run) -> "Replay":
        """Return a system that replays `run`, which must have run every item."""
        if run.header.skipped:
            raise InputError(
                f"{run.path or 'the run'} stopped early, so {run.header.skipped:,} of its items "
                "have no output to grade. Make a full run with `judgekit run`."
            )
        return cls(run, {id: position for position, id in enumerate(run.columns.ids)})

    @property
    def __traits__(self) -> Traits:
        return Traits(revision=1, identity=self._identity, runs_in_dry_run=True)

    @property
    def repeats(self) -> int:
        """The number of stored tries for each item."""
        return self.run.header.repeats

    def _identity(self) -> dict[str, Any]:
        return {"name": self.run.header.id, "system": self.run.header.system}

    def covered(self, dataset: Dataset) -> Dataset:
        """Return the items of `dataset` that the run has with the same id and input."""
        kept = [example for example in dataset if self._answers(example)]
        if not kept:
            raise InputError(
                f"{self.run.path} has outputs for none of the items in {dataset.name}."
            )
        if len(kept) == len(dataset):
            return dataset
        return attrs.evolve(load_dataset(kept), name=dataset.name)

    def left_out(self, covered: Dataset) -> str | None:
        """Return a sentence that names the stored items missing from `covered`, or None."""
        kept = {example.id for example in covered}
        if not (ids := [id for id in self.positions if id not in kept]):
            return None
        return (
            f"{len(ids):,} stored outputs are left out, since {covered.name} no longer has their "
            f"id and input: {', '.join(ids[:10])}{', …' * (len(ids) > 10)}."
        )

    def replaced_by(self, regraded: Run) -> Run:
        """Save `regraded` over the replayed run's file, and return it.

        Raises CannotFinish if that would lose scores. If it drops items, the store keeps a copy of
        the old file.
        """
        assert self.run.path is not None
        for name, scores in regraded.columns.scores.items():
            lost = scores.count(None) - self.run.columns.scores.get(name, []).count(None)
            if lost > MAX_NEWLY_UNSCORED * len(regraded):
                raise CannotFinish(
                    f"{self.run.path} is left as it was: {name} would leave {lost:,} more items "
                    f"unscored. The reasons are in {regraded.path}. Fix them and run again, or "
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
        """Return the stored answer with its messages and timing, or raise the stored failure."""
        item = self.run.items[self.positions[example.id]]
        tries: Sequence[Try | Item] = item.tries or [item]
        if session.repeat >= len(tries):  # an imported run may repeat only some items
            raise Unscored("the stored run has fewer tries of this item")
        stored = tries[session.repeat]
        if stored.masked:
            raise Unscored("a secret was masked in the stored output, so it cannot be regraded")
        if stored.output is not None and self.run.header.format_version == 1:
            return parse_answer(Answer(stored.output, stored.context))  # it was stored unparsed
        if stored.output is not None:
            return response_of(stored)
        if stored.outage:
            raise Outage(stored.error)
        if all(score is None for score in stored.scores.values()):
            raise Unscored(stored.error)
        raise RuntimeError(f"in the stored run, {stored.error}")
