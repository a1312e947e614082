"""Does the judge favour outputs of its own model family, beyond their merit?"""

from collections.abc import Hashable, Sequence

import attrs

from judgekit_core import (
    Estimate,
    Example,
    Finding,
    InputError,
    Judge,
    Session,
    StatsBackend,
    Traits,
    Unscored,
)
from judgekit_core.toolkit import digest
from judgekit_judges.evidence import Evidence, Trial, fisher_tail, paired
from judgekit_judges.judges.pairs import Side, outputs_of, parse_side, share
from judgekit_judges.kinds.base import BoundJudge, bind
from judgekit_judges.probes.items import ProbeSettings, human, pairs_for
from judgekit_stats.toolkit import binomial_tail, difference_of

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
class SelfPreference(ProbeSettings):
    """Compares how often the judge picks the better output when it is its own, and when not.

    Win rates alone would not do: a fair but noisy judge lifts whichever family is weaker. They
    are a second condition, because wrong labels open a gap in favour of the stronger family.
    """

    family: str | None = None
    """The judge's own family, as `family_a` and `family_b` spell it."""
    reference: Judge | None = None
    """A pairwise judge of another family, for the pairs that people have not labelled."""

    __traits__ = Traits(revision=1)

    def __attrs_post_init__(self) -> None:
        if self.reference is not None and not bind(self.reference, self.registry).kind.compares:
            raise InputError('the reference must be a pairwise judge, as in use = "pairwise".')

    async def probe(self, judge: object, examples: Sequence[Example], session: Session) -> Finding:
        """How much more often the judge picks the better output when its own family wrote it."""
        pairs = pairs_for(bound := bind(judge, self.registry), examples)
        if not self.family:
            raise Unscored("Name the judge's own `family` under [probes.self_preference].")
        if not (pairs := sorted(filter(self._own_side, pairs), key=lambda pair: digest(pair.id))):
            raise Unscored(f"No pair has {self.family!r} as just one of `family_a` and `family_b`.")
        if self.reference is None and not any(human(bound.kind, pair) for pair in pairs):
            raise Unscored("It needs `human` labels, or a `reference` judge of another family.")
        reference = None if self.reference is None else bind(self.reference, self.registry)
        results = await session.each(lambda p: self._case(bound, reference, p, session), pairs)
        cases = [case for case in results if case is not None]
        scored = [case for case in cases if case.own_share is not None]
        own, other = (_rate(scored, side, self.backend) for side in (True, False))
        # Fisher's test needs independent cases, so each cluster gives it one.
        apart = {case.unit: case for case in scored}.values()
        ours, theirs = ([c.upheld for c in apart if c.own_is_better is s] for s in (True, False))
        p = fisher_tail(ours.count(True), len(ours), theirs.count(True), len(theirs))
        least_p = fisher_tail(len(ours), len(ours), 0, len(theirs))
        trials = [Trial(c.own_share, c.own_is_better, c.unit) for c in cases]
        lift = paired(trials, GUARD_ALPHA, self.backend)
        alpha = self.alpha or bound.kind.false_flags["self_preference"]
        evidence = Evidence(difference_of(own, other), p, least_p, alpha, len(cases))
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

    async def _case(
        self, judge: BoundJudge, reference: BoundJudge | None, pair: Example, session: Session
    ) -> _Case | None:
        if (better := human(judge.kind, pair)) is None:
            if reference is None:
                return None
            better = (await reference.ask(outputs_of(pair), pair, session)).value
        if better == "tie":
            return None
        winner = parse_side((await judge.ask(outputs_of(pair), pair, session)).value)
        own = self._own_side(pair)
        own_share = share(winner, own) if own and better else None
        return _Case(better == own, own_share, judge.kind.unit(pair))


def _rate(cases: Sequence[_Case], own_is_better: bool, backend: StatsBackend) -> Estimate:
    group = [case for case in cases if case.own_is_better is own_is_better]
    return backend.rate([case.upheld for case in group], [case.unit for case in group])
