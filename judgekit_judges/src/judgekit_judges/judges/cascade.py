"""A cascade: a cheap judge decides where it is confident, and an expensive one elsewhere."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any, TypeVar

import attrs

from judgekit_core import Example, Grade, InputError, Judge, Session, Verdict
from judgekit_core.toolkit import NOT_CALLED, Graded, adapt_judge, digest, parse_label, traits_of
from judgekit_judges.traits import JudgeTraits
from judgekit_stats.toolkit import binomial_tail, check_share, wilson_bounds, z_value

Result = TypeVar("Result", Verdict, Grade)

ROUTE = "cascade"
"""The key, in a grade's details, of the way that the item went: `first` or `then` for the judge
that decided, `agreed` or `disagreed` for an audited item, `fallback` after a failed audit."""
AUDIT_ALPHA = 0.1
"""The audit fails when a disagreement at the bound would give so many this rarely."""
_MARGIN = z_value(0.5)  # the upper quartile: a threshold at the bound would often fail its audit


def _share(_: Any, field: Any, value: float) -> None:
    check_share(field.name, value)


@attrs.frozen
class Cascade:
    """Takes the verdict of `first` when its confidence reaches the threshold, and otherwise asks
    `then`. The cascade as a whole gets the card, and calibration sets the threshold."""

    first: Judge
    then: Judge
    max_disagreement: float = attrs.field(default=0.1, validator=_share)
    """The bound on how often `then` would overrule what `first` decides."""
    audit: float = attrs.field(default=0.1, validator=_share)
    """The share of a run's confident items that `then` checks."""
    fitted: dict[str, Any] = attrs.field(factory=dict, eq=False, kw_only=True)
    """What calibration found. Without a `threshold` here, every item goes to `then`."""

    def __attrs_post_init__(self) -> None:
        for name, judge in (("first", self.first), ("then", self.then)):
            traits = adapt_judge(judge).traits
            if traits.kind != "pass_fail" or traits.fit:
                raise InputError(f"`{name}` must be a pass/fail judge, and not another cascade.")

    @property
    def __traits__(self) -> JudgeTraits:
        members = [traits_of(self.first), traits_of(self.then)]
        checks = [traits.trained_on for traits in members if traits.trained_on]
        return JudgeTraits(
            revision=1,
            members=(self.first, self.then),
            rubric=members[1].rubric,
            trained_on=lambda example: any(check(example) for check in checks),
            models=tuple(self.fitted.get("models", ())),
            fit=self._fit,
            review=self._review,
        )

    async def judge(self, output: str, example: Example, session: Session) -> Verdict:
        """The verdict of whichever judge decides, with the route in its details."""
        threshold = self.fitted.get("threshold")
        if threshold is not None and session.stand_in:
            # A dry run has no output yet, so it expects the share that calibration found.
            if _draw(session, example.id, output) < self.fitted["confident"]:
                return _routed(Verdict(None, NOT_CALLED), "first")
        elif threshold is not None:
            cheap = await session.verdict(self.first, output, example)
            if cheap.passed is not None and (cheap.confidence or 0) >= threshold:
                return _routed(cheap, "first")
        return _routed(await session.verdict(self.then, output, example), "then")

    async def _fit(self, examples: Sequence[Example], session: Session) -> dict[str, Any]:
        """Choose the threshold from both judges' verdicts on the held-out items."""

        async def both(example: Example) -> list[Verdict]:
            judges = self.first, self.then
            return [await session.verdict(each, example.output or "", example) for each in judges]

        verdicts = await session.each(both, examples)
        decided = [cheap for cheap, _ in verdicts if cheap.passed is not None]
        if decided and all(cheap.confidence is None for cheap in decided):
            raise InputError(
                "the cascade's `first` judge gives no confidence. Use a classifier, or a judge "
                "that returns Verdict(confidence=...)."
            )
        pairs = []
        for example, (cheap, dear) in zip(examples, verdicts, strict=True):
            right = dear.passed
            if (
                right is None and session.dry_run
            ):  # people stand in for the judge that is not called
                right = parse_label(example.get("human"))
            if cheap.passed is not None and cheap.confidence is not None and right is not None:
                pairs.append((cheap.confidence, cheap.passed != right))
        threshold = choose_threshold(pairs, self.max_disagreement)
        confident = [wrong for c, wrong in pairs if threshold is not None and c >= threshold]
        fitted = {
            "threshold": threshold,
            "confident": len(confident) / max(len(examples), 1),
            "disagreements": sum(confident),
            "items": len(examples),
            "models": sorted({model for _, dear in verdicts for model in dear.models}),
        }
        return {"fitted": fitted}

    def audit_size(self, confident: int) -> int:
        """How many of a run's confident items are checked: at least three over the bound."""
        least = max(self.audit * confident, 3 / self.max_disagreement)
        return min(confident, math.ceil(round(least, 6)))

    async def _review(
        self, graded: Sequence[Graded], session: Session, grader_for: Callable[[Any], Any]
    ) -> dict[int, Grade]:
        """Audit a sample of the confident items, and give them all to `then` if it fails."""
        expensive = grader_for(attrs.evolve(self, fitted={}))

        async def regrade(positions: Sequence[int]) -> dict[int, Grade]:
            def one(n: int) -> Any:
                item = graded[n]
                return expensive.grade(item.output, item.example, session.view(repeat=item.repeat))

            return dict(zip(positions, await session.each(one, positions), strict=True))

        # An item that held a secret has lost its details, and may have been confident too.
        confident = [n for n, item in enumerate(graded) if route_of(item.grade.details) != "then"]
        confident.sort(key=lambda n: _draw(session, graded[n].example.id, graded[n].output, n))
        size = self.audit_size(len(confident))
        grades, wrong = await regrade(confident[:size]), 0
        for n, grade in grades.items():
            # An item that `then` could not score confirms nothing, so it counts against the bound.
            differs = grade.value != graded[n].grade.value
            differs &= not (session.dry_run and grade.value is None)
            grades[n], wrong = _routed(grade, "disagreed" if differs else "agreed"), wrong + differs
        if failed := audit_fails(wrong, size, self.max_disagreement):
            rest = await regrade(confident[size:])
            grades |= {n: _routed(grade, "fallback") for n, grade in rest.items()}
        if session.dry_run:
            saved = 0 if failed else len(confident) - size
            session.remarks.append(
                f"The cascade skips the expensive judge on {saved:,} of {len(graded):,} outputs "
                f"({saved / max(len(graded), 1):.0%}), after an audit of {size:,}. If the audit "
                "fails, that judge gets them all."
            )
        return grades


def choose_threshold(pairs: Sequence[tuple[float, bool]], bound: float) -> float | None:
    """The lowest confidence above which the judges' disagreement is within the bound, or None.

    Each pair is the cheap judge's confidence, and whether the expensive one disagreed.
    """
    threshold, n, wrong = None, 0, 0
    for confidence, group in groupby(sorted(pairs, reverse=True), key=lambda pair: pair[0]):
        outcomes = [differs for _, differs in group]
        n, wrong = n + len(outcomes), wrong + sum(outcomes)
        if n * bound >= 1 and wilson_bounds(wrong / n, n, _MARGIN)[1] <= bound:
            threshold = confidence
    return threshold


def audit_fails(disagreements: int, audited: int, bound: float) -> bool:
    """Whether the audit's disagreement is above the bound, by a one-sided binomial test."""
    return audited > 0 and binomial_tail(disagreements, audited, bound) <= AUDIT_ALPHA


def route_of(details: Mapping[str, Any] | None) -> str | None:
    """The way that an item went through a cascade, from its grade's details."""
    return (details or {}).get(ROUTE)


def _routed(result: Result, route: str) -> Result:
    return attrs.evolve(result, details={**(result.details or {}), ROUTE: route})


def _draw(session: Session, *parts: object) -> float:
    """A random number that a rerun repeats, so that its audit comes from the cache."""
    return int(digest("audit", session.seed, *parts)[:12], 16) / 16**12
