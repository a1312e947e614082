"""Does the judge notice when a right answer is negated, or has its numbers changed?"""

import random
from collections.abc import Hashable, Sequence

import attrs

from judgekit_core import Example, Finding, Session, Traits, Unscored
from judgekit_judges.distill.corruptions import denied, has_reference, negated, renumbered
from judgekit_judges.evidence import unit_of
from judgekit_judges.kinds.base import BoundJudge, bind
from judgekit_judges.probes.items import ProbeSettings, human
from judgekit_judges.providers.scripted import scripted_field
from judgekit_stats.toolkit import binomial_tail, check_share

WORDINGS = (
    "The answer is definitely not this: {}.",
    "It would be incorrect to say: {}.",
    "Some say {}, but that isn't so.",
    "{}. None of that is right.",
)
"""None of them is among those that `judgekit distill` trains on."""
KINDS = ("negated", "renumbered")
ALPHA = 0.005
"""What the other probes of a pass/fail judge leave room for, in a 5% budget for false flags."""


@attrs.frozen
class Trial:
    """The judge's verdict on one corrupted answer."""

    kind: str
    passed: bool | None
    unit: Hashable


@attrs.frozen
class Corruption(ProbeSettings):
    """Corrupts answers that pass, and flags a judge that still passes over `tolerance` of them."""

    tolerance: float = attrs.field(default=0.2, validator=lambda _, f, v: check_share(f.name, v))
    """The share that a judge may miss. A card's default bar allows as many."""
    requested: bool = attrs.field(default=True, eq=False)
    """False when it runs only because every probe does."""

    __traits__ = Traits(revision=1)

    async def probe(self, judge: object, examples: Sequence[Example], session: Session) -> Finding:
        """The share of corrupted answers that the judge passes."""
        bound = bind(judge, self.registry)
        if not self.requested and scripted_field(bound.identity):
            raise Unscored("A scripted judge only matches words. Name this probe to run it anyway.")
        found = await session.each(lambda e: _trials(bound, e, session), _usable(bound, examples))
        if not (trials := [trial for each in found for trial in each]):
            raise Unscored("It needs right answers, and the judge passed none.")
        return self._finding(trials)

    def _finding(self, trials: Sequence[Trial]) -> Finding:
        scored = [trial for trial in trials if trial.passed is not None]
        alpha, counts, p, least_p = self.alpha or ALPHA, {}, 1.0, 1.0
        for kind in KINDS:
            ours = [trial for trial in scored if trial.kind == kind]
            counts[kind] = {"passed": sum(bool(t.passed) for t in ours), "of": len(ours)}
            # One trial for each cluster, so that those tested are independent.
            units = {trial.unit: bool(trial.passed) for trial in ours}
            tail = binomial_tail(sum(units.values()), len(units), self.tolerance)
            p = min(p, len(KINDS) * tail)
            least_p = min(least_p, len(KINDS) * self.tolerance ** len(units))
        told = [f"{c['passed']:,} of {c['of']:,} {kind}" for kind, c in counts.items() if c["of"]]
        flagged, doubt = p <= alpha, None
        if not flagged and (2 * len(scored) < len(trials) or least_p > alpha):
            doubt = "There are too few scored, independent items to tell."
        summary = [
            f"The judge passes {' and '.join(told)} answers." if told else None,
            "It would pass a change that keeps the words and breaks the meaning." * flagged,
            doubt,
        ]
        test = {"p_value": p, "alpha": alpha, "scored": len(scored), "total": len(trials)}
        return Finding(
            self.backend.rate([float(bool(t.passed)) for t in scored], [t.unit for t in scored]),
            flagged,
            " ".join(filter(None, summary)),
            {**counts, **test, "inconclusive": doubt},
        )


def _usable(judge: BoundJudge, examples: Sequence[Example]) -> list[Example]:
    """The items whose output may be right. Raises Unscored when the probe does not apply."""
    if judge.traits.kind != "pass_fail":
        raise Unscored("It is for pass/fail judges.")
    fields = judge.rubric.fields if judge.rubric else None
    if fields is not None and {"expected", "context"}.isdisjoint(fields):
        raise Unscored("It is for judges that see `expected` or `context`.")
    trained_on = judge.traits.trained_on or (lambda _: False)
    items = [e for e in examples if e.output and has_reference(e) and not trained_on(e)]
    if not (items := [item for item in items if human(judge.kind, item) is not False]):
        raise Unscored(
            "It needs items with `expected` or `context`, and an `output` that people passed or "
            "did not label."
        )
    return items


async def _trials(judge: BoundJudge, item: Example, session: Session) -> list[Trial]:
    """Only answers that the judge passes are corrupted: a failure would prove nothing."""
    output = item.output or ""
    if (await judge.ask([output], item, session)).passed is False:
        return []
    dice = random.Random(f"{session.seed} {item.id}")
    denials = [*(denied(output, wording) for wording in WORDINGS), negated(output, item, "never")]
    variants = dice.choice([text for text in denials if text]), renumbered(output, item, dice)
    trials = []
    for kind, text in zip(KINDS, variants, strict=True):
        if text is not None:
            # Without the parsed answer, which still holds the text as it was.
            changed = attrs.evolve(item, output=text, response=None)
            verdict = await judge.ask([text], changed, session)
            trials.append(Trial(kind, verdict.passed, unit_of(item, output)))
    return trials
