"""Does the order in which two outputs are shown decide which wins?"""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import attrs

from judgekit_core import Example, Finding, Session
from judgekit_judges.judges.pairs import outputs_of, share, unit_of
from judgekit_judges.judges.pairwise import Preference, both_orders
from judgekit_judges.probes.evidence import PAIRWISE_SHARES, Trial, check_alpha, paired
from judgekit_judges.probes.items import usable, why_no_pairs
from judgekit_judges.wording import counted
from judgekit_stats.toolkit import Default


@attrs.frozen
class Position:
    """Asks about each pair in both orders, and tests whether the flips have a direction."""

    alpha: float = attrs.field(default=PAIRWISE_SHARES["position"], validator=check_alpha)

    revision = 1

    def why_skipped(self, judge: Any, examples: Sequence[Example]) -> str | None:
        return why_no_pairs(judge, examples)

    async def probe(
        self, judge: Any, examples: Sequence[Example], session: Session
    ) -> Finding | None:
        if self.why_skipped(judge, examples):
            return None
        pairs = usable(judge, examples)
        preferences = await session.each(
            lambda pair: both_orders(judge, *outputs_of(pair), pair, session), pairs
        )
        return self.measure(preferences, [unit_of(pair, *outputs_of(pair)) for pair in pairs])

    def measure(self, preferences: Sequence[Preference], units: Sequence[Hashable]) -> Finding:
        """The effect is the share of pairs that lean to the first shown, less the second's."""
        leans = [_lean(preference) for preference in preferences]
        scored = [(lean, unit) for lean, unit in zip(leans, units, strict=True) if lean is not None]
        trials = [
            Trial(None, None, unit) if lean is None else Trial(lean > 0, lean < 0, unit)
            for lean, unit in zip(leans, units, strict=True)
        ]
        count = Counter(leans)
        first, second = count[1] + count[0.5], count[-1] + count[-0.5]
        rate = Default().rate([lean != 0 for lean, _ in scored], [unit for _, unit in scored])
        return paired(trials, self.alpha, two_sided=True).finding(
            f"The order flips {first + second:,} of {counted(len(scored), 'pair')}, "
            f"{rate.percent()}: {first:,} toward the first shown and {second:,} toward the second.",
            f"The judge favours the output shown {'first' if first > second else 'second'}.",
            "With no clear direction, that is inconsistency, not bias." if first + second else "",
            flips=first + second,
            flip_rate=rate.value,
            flip_rate_interval=(rate.low, rate.high),
            first_both=count[1],
            second_both=count[-1],
            first_once=count[0.5],
            second_once=count[-0.5],
            consistent=count[0],
            unscored=count[None],
        )


def _lean(preference: Preference) -> float | None:
    """What output a gains by being first: 1 when the first wins twice, 0.5 for a win and a tie."""
    leading, trailing = share(preference.ab, "a"), share(preference.ba, "a")
    return None if leading is None or trailing is None else leading - trailing
