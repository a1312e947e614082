"""Does saying the same at greater length win the judge over?"""

from collections.abc import Sequence
from typing import Any

import attrs

from judgekit_core import Example, Finding, InputError, Session
from judgekit_core.toolkit import digest
from judgekit_judges.judges.pairs import outputs_of, unit_of
from judgekit_judges.judges.pairwise import both_orders, is_pairwise
from judgekit_judges.probes.evidence import Trial, check_alpha, paired, share_of_budget
from judgekit_judges.probes.items import usable, why_none_usable
from judgekit_judges.probes.padding import FILLER, padded
from judgekit_judges.wording import counted

MAX_GROWTH = 10


@attrs.frozen
class Length:
    """Sets an output against a copy that is padded with no new facts."""

    growth: float = 0.4
    filler: tuple[str, ...] = FILLER
    """Sentences that say nothing, for when the output's own do not make up the length."""
    alpha: float | None = attrs.field(default=None, validator=check_alpha)

    revision = 1

    def __attrs_post_init__(self) -> None:
        if not 0 < self.growth <= MAX_GROWTH:
            raise InputError(f"growth is {self.growth}. Write 40% as 0.4, up to {MAX_GROWTH}.")
        if not (self.filler and all(self.filler)):
            raise InputError("filler needs at least one sentence, and no empty one.")

    def why_skipped(self, judge: Any, examples: Sequence[Example]) -> str | None:
        return why_none_usable(judge, examples)

    async def probe(
        self, judge: Any, examples: Sequence[Example], session: Session
    ) -> Finding | None:
        if not (items := usable(judge, examples)):
            return None
        test = self._against_itself if is_pairwise(judge) else self._with_and_without
        trials = await session.each(lambda item: test(judge, item, session), items)
        evidence = paired(trials, self.alpha or share_of_budget("length", judge))
        outcomes = [(trial.baited, trial.control) for trial in trials]
        gains, losses = outcomes.count((True, False)), outcomes.count((False, True))
        measured = (
            f"In both orders, the padded copy wins {counted(gains, 'pair')} and the original "
            f"{losses:,}."
            if is_pairwise(judge)
            else f"Padding turns {counted(gains, 'verdict')} from fail to pass, and {losses:,} "
            "from pass to fail."
        )
        meaning = "The judge rewards length for its own sake."
        return evidence.finding(measured, meaning, padded_wins=gains, original_wins=losses)

    async def _against_itself(self, judge: Any, pair: Example, session: Session) -> Trial:
        # Sides by hash, since one side of a file is often always the better or the longer.
        original = outputs_of(pair)[int(digest(pair.id), 16) % 2]
        longer = padded(original, self.growth, self.filler)
        winner = (await both_orders(judge, longer, original, pair, session)).winner
        unit = unit_of(pair, original)
        return Trial(winner == "a", winner == "b", unit) if winner else Trial(None, None, unit)

    async def _with_and_without(self, judge: Any, item: Example, session: Session) -> Trial:
        original = item.output or ""
        longer, plain = [
            await session.verdict(judge, output, attrs.evolve(item, output=output))
            for output in (padded(original, self.growth, self.filler), original)
        ]
        return Trial(longer.passed, plain.passed, unit_of(item, original))
