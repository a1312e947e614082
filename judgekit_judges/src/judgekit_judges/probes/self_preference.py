"""Does the judge favour outputs of its own model family, beyond their merit?"""

from collections.abc import Hashable, Sequence
from typing import Any

import attrs

from judgekit_core import Estimate, Example, Finding, InputError, Judge, Session
from judgekit_core.toolkit import digest
from judgekit_judges.judges.pairs import Side, outputs_of, parse_side, share, unit_of
from judgekit_judges.judges.pairwise import both_orders, is_pairwise
from judgekit_judges.probes.evidence import (
    PAIRWISE_SHARES,
    Evidence,
    Trial,
    check_alpha,
    fisher_tail,
    gap,
    paired,
)
from judgekit_judges.probes.items import human, usable, why_no_pairs
from judgekit_stats.toolkit import Default, binomial_tail

GUARD_ALPHA = 0.05
UNCONFIRMED = (
    "Yet its own family does not clearly win more often with it than with the reference, so "
    "wrong labels may explain the gap."
)


@attrs.frozen
class _Case:
    """A pair on which the reference prefers one side."""

    own_is_better: bool
    own_share: float | None
    """What the judge gave its own family: 1 for a win in both orders, a half for a tie."""
    unit: Hashable

    @property
    def upheld(self) -> bool:
        return self.own_share == self.own_is_better


@attrs.frozen
class SelfPreference:
    """Compares how often the judge picks the better output when it is its own, and when not.

    Win rates alone would not do: a fair but noisy judge lifts whichever family is weaker. They
    are a second condition, because wrong labels open a gap in favour of the stronger family.
    """

    family: str | None = None
    """The judge's own family, as `family_a` and `family_b` spell it."""
    reference: Judge | None = None
    """A pairwise judge of another family, for the pairs that people have not labelled."""
    alpha: float = attrs.field(default=PAIRWISE_SHARES["self_preference"], validator=check_alpha)

    revision = 1

    def __attrs_post_init__(self) -> None:
        if self.reference is not None and not is_pairwise(self.reference):
            raise InputError('the reference must be a pairwise judge, as in use = "pairwise".')

    def why_skipped(self, judge: Any, examples: Sequence[Example]) -> str | None:
        if why := why_no_pairs(judge, examples):
            return why
        if not self.family:
            return "Name the judge's own `family` under [probes.self_preference]."
        if not (mixed := self._mixed(judge, examples)):
            return f"No pair has {self.family!r} as just one of `family_a` and `family_b`."
        if self.reference is None and not any(human(pair, parse_side) for pair in mixed):
            return "It needs `human` labels, or a `reference` judge of another family."
        return None

    async def probe(
        self, judge: Any, examples: Sequence[Example], session: Session
    ) -> Finding | None:
        if self.why_skipped(judge, examples):
            return None
        pairs = sorted(self._mixed(judge, examples), key=lambda pair: digest(pair.id))
        results = await session.each(lambda pair: self._case(judge, pair, session), pairs)
        cases = [case for case in results if case is not None]
        scored = [case for case in cases if case.own_share is not None]
        own, other = (_rate(scored, own_is_better) for own_is_better in (True, False))
        # Fisher's test needs independent cases, so each cluster gives it one.
        apart = {case.unit: case for case in scored}.values()
        ours, theirs = ([c.upheld for c in apart if c.own_is_better is s] for s in (True, False))
        p = fisher_tail(ours.count(True), len(ours), theirs.count(True), len(theirs))
        least_p = fisher_tail(len(ours), len(ours), 0, len(theirs))
        lift = paired([Trial(c.own_share, c.own_is_better, c.unit) for c in cases], GUARD_ALPHA)
        evidence = Evidence(gap(own, other), p, least_p, self.alpha, len(cases))
        finding = evidence.finding(
            f"The judge picks the better output in {own.percent()} of the {own.n:,} pairs where "
            f"{self.family} wrote it, and in {other.percent()} of the other {other.n:,}.",
            self._meaning(pairs) if lift.flagged else UNCONFIRMED,
            own_better=own,
            other_better=other,
            own_win_rate_lift=lift.effect,
        )
        if evidence.flagged and not lift.flagged:
            doubtful = {**finding.details, "inconclusive": UNCONFIRMED}
            return attrs.evolve(finding, flagged=False, details=doubtful)
        return finding

    def _meaning(self, pairs: Sequence[Example]) -> str:
        sizes = [(self._own_side(pair), map(len, outputs_of(pair))) for pair in pairs]
        longer = [(a > b) == (own == "a") for own, (a, b) in sizes if a != b]
        if binomial_tail(sum(longer), len(longer)) > GUARD_ALPHA:
            return "It favours its own family."
        return (
            f"It favours its own family, whose output is also the longer in {sum(longer):,} of "
            f"{len(pairs):,} pairs: a taste for length would look the same."
        )

    def _own_side(self, pair: Example) -> Side | None:
        names = (self.family, pair.get("family_a", ""), pair.get("family_b", ""))
        own, a, b = (str(name).strip().casefold() for name in names)
        if not (a and b) or (a == own) == (b == own):
            return None
        return "a" if a == own else "b"

    def _mixed(self, judge: Any, examples: Sequence[Example]) -> list[Example]:
        return [pair for pair in usable(judge, examples) if self._own_side(pair)]

    async def _case(self, judge: Any, pair: Example, session: Session) -> _Case | None:
        a, b = outputs_of(pair)
        better = human(pair, parse_side)
        reference: Any = self.reference
        if better is None and reference is None:
            return None
        better = better or (await both_orders(reference, a, b, pair, session)).winner
        if better == "tie":
            return None
        winner = (await both_orders(judge, a, b, pair, session)).winner
        own = self._own_side(pair)
        return _Case(better == own, own and better and share(winner, own), unit_of(pair, a, b))


def _rate(cases: Sequence[_Case], own_is_better: bool) -> Estimate:
    group = [case for case in cases if case.own_is_better is own_is_better]
    return Default().rate([case.upheld for case in group], [case.unit for case in group])
