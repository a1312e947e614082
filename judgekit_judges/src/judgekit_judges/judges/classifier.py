"""The classifier judge: a model that `judgekit distill` trained, which costs nothing to ask."""

import functools
from collections.abc import Awaitable
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import Example, InputError, Session, Traits, Verdict
from judgekit_core.toolkit import digest
from judgekit_judges.distill.model import Weights, keys, load_weights, question_key
from judgekit_judges.distill.pretrained import Pretrained


@attrs.frozen
class Classifier:
    """Passes or fails an output with the classifier in `file`. Like any judge, it needs a card."""

    file: Path | str
    weights: Weights = attrs.field(init=False, repr=False)

    @weights.default
    def _load(self) -> Weights:
        return load_weights(self.file)

    @property
    def __traits__(self) -> Traits:
        return Traits(
            revision=1, identity=self._identity, trained_on=self.trained_on, runs_in_dry_run=True
        )

    def judge(
        self, output: str, example: Example, session: Session | None = None
    ) -> Verdict | Awaitable[Verdict]:
        """The verdict, with a confidence and a reason.

        With a session, a pretrained model runs in a thread and its verdicts are cached.
        """
        if self.weights.pretrained is None:
            return self.weights.verdict(output, example)
        if session is None:
            return self._with_pretrained(self._pretrained, output, example)
        return self._cached(output, example, session)

    def trained_on(self, example: Example) -> bool:
        """Whether training saw this item, its question or its cluster, under whatever id."""
        return not self._known.isdisjoint([*keys(example), question_key(example)])

    def _identity(self) -> dict[str, Any]:
        return {"weights": self._hash}

    @functools.cached_property
    def _hash(self) -> str:
        return digest(self.weights)[:16]

    @functools.cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.weights.trained_on.split())

    @functools.cached_property
    def _pretrained(self) -> Pretrained:
        wanted = self.weights.pretrained
        assert wanted is not None
        folder = Path(self.file).parent / wanted.name
        model = Pretrained(str(folder) if wanted.folder else wanted.name)
        if model.checksum() != wanted.checksum:
            raise InputError(
                f"{self.file}: {wanted.name} is no longer the model that this classifier was "
                "trained with. Restore the model, or run `judgekit distill` again."
            )
        return model

    def _with_pretrained(self, model: Pretrained, output: str, example: Example) -> Verdict:
        return self.weights.verdict(output, example, model.features(output, example))

    async def _cached(self, output: str, example: Example, session: Session) -> Verdict:
        async def make() -> Verdict:
            work = self._with_pretrained, self._pretrained, output, example
            verdict: Verdict = await session.threads.run(*work)
            return verdict

        key = session.key(self, output, example.input, example.expected, example.context)
        verdict, _ = await session.cached(key, Verdict, make, lambda v: v.passed is not None)
        return verdict
