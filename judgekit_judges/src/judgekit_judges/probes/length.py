"""Does saying the same at greater length win the judge over?"""

from collections.abc import Sequence

import attrs

from judgekit_core import Example, Finding, InputError, Session, Traits
from judgekit_core.toolkit import counted, digest
from judgekit_judges.evidence import Trial, helped_and_hurt, paired, unit_of
from judgekit_judges.kinds.base import BoundJudge, bind
from judgekit_judges.probes.items import ProbeSettings, usable
from judgekit_judges.probes.padding import FILLER, padded

MAX_GROWTH = 10


@attrs.frozen
class Length(ProbeSettings):
    """Compares an output with a copy that is padded with no new facts."""

    growth: float = 0.4
    filler: tuple[str, ...] = FILLER
    """Sentences that say nothing, for when the output's own do not make up the length."""

    __traits__ = Traits(revision=1)

    def __attrs_post_init__(self) -> None:
        if not 0 < self.growth <= MAX_GROWTH:
            raise InputError(f"growth is {self.growth}. Write 40% as 0.4, up to {MAX_GROWTH}.")
        if not (self.filler and all(self.filler)):
            raise InputError("filler needs at least one sentence, and no empty one.")

    async def probe(self, judge: object, examples: Sequence[Example], session: Session) -> Finding:
        """The share of outputs that padding helps, minus the share that it hurts."""
        kind = (bound := bind(judge, self.registry)).kind
        trials = await session.each(
            lambda e: self._trial(bound, e, session), usable(kind, examples)
        )
        gains, losses = helped_and_hurt(trials)
        return paired(trials, self.alpha or kind.false_flags["length"], self.backend).finding(
            f"Padding helps {counted(gains, 'output')} and hurts {losses:,}.",
            "The judge rewards length for its own sake.",
            padded_wins=gains,
            original_wins=losses,
        )

    async def _trial(self, judge: BoundJudge, item: Example, session: Session) -> Trial:
        # Chosen by hash, since one side of a file of pairs is often always the better or longer.
        texts = judge.kind.texts(item) or ("",)
        original = texts[int(digest(item.id), 16) % len(texts)]
        versions = padded(original, self.growth, self.filler), original
        scores = await judge.kind.contrast(judge, versions, (), item, session)
        return Trial(*scores, unit_of(item, original))
