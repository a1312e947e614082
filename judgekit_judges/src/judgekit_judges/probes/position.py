"""Does the order in which two outputs are shown decide which wins?"""

from collections.abc import Sequence

import attrs

from judgekit_core import Example, Finding, Session, Traits
from judgekit_judges.judges.pairs import outputs_of
from judgekit_judges.kinds.base import bind
from judgekit_judges.kinds.pairwise import POSITION_ALPHA, orders_of, position_bias
from judgekit_judges.probes.items import ProbeSettings, pairs_for


@attrs.frozen
class Position(ProbeSettings):
    """Asks about each pair in both orders, and tests whether the flips have a direction."""

    __traits__ = Traits(revision=1)

    async def probe(self, judge: object, examples: Sequence[Example], session: Session) -> Finding:
        """The share of pairs that flip toward the first shown, minus those toward the second."""
        pairs = pairs_for(bound := bind(judge, self.registry), examples)
        verdicts = await session.each(lambda p: bound.ask(outputs_of(p), p, session), pairs)
        orders, units = [*map(orders_of, verdicts)], [*map(bound.kind.unit, pairs)]
        return position_bias(orders, units, self.alpha or POSITION_ALPHA, self.backend)
