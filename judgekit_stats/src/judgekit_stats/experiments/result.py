"""The result of an analysis, and its report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from judgekit_core import Block, Intervals, Report, Reportable, Status, Table, Text
from judgekit_stats.experiments.decision import Answer, Guard, Split, change, crossed_users, figure
from judgekit_stats.experiments.effects import Arm, Effect
from judgekit_stats.experiments.plan import Plan

MOST_SLICES = 100
_TONES: Mapping[str, Status] = {
    **dict.fromkeys(["ship", "within"], "pass"),
    **dict.fromkeys(["keep running", "open"], "warn"),
    **dict.fromkeys(["hold", "breached"], "fail"),
}


@attrs.frozen(kw_only=True)
class Analysis(Reportable):
    """The decision on an experiment, its reasons, and the effect on each metric."""

    decision: Answer
    reasons: Sequence[str]
    plan: Plan
    plan_hash: str | None
    """None when no plan was written beforehand."""
    unit: str
    arms: tuple[str, str]
    """The names of the control and the treatment."""
    split: Split
    crossed: Sequence[str]
    """Users who were in both arms, and are left out."""
    primary: Effect
    guardrails: Sequence[Guard]
    slices: Mapping[str, Effect] | None
    """The primary metric in each slice, for information only. None when there are too many."""

    def rows(self) -> list[dict[str, Any]]:
        """The primary metric, each guardrail, and then the primary metric in each slice."""
        whole = [self.primary, *(guard.effect for guard in self.guardrails)]
        return [
            {
                "metric": effect.metric,
                "slice": name,
                "units": effect.units,
                "control": effect.control.mean.value,
                "treatment": effect.treatment.mean.value,
                "difference": effect.difference.value,
                "low": effect.difference.low,
                "high": effect.difference.high,
                "z": effect.z,
                "p_value": effect.p_value,
            }
            for name, effect in [*((None, each) for each in whole), *(self.slices or {}).items()]
        ]

    def report(self) -> Report:
        """The decision, with tables of the metrics and slices."""
        return Report(
            "Experiment",
            _TONES[self.decision],
            f"{self.decision.capitalize()}. {' '.join(self.reasons)}",
            [*self._tables(), *map(Text, self._notes())],
            self._data(),
            finished=self.decision != "keep running",
        )

    def _data(self) -> dict[str, Any]:
        return {
            "decision": self.decision,
            "reasons": self.reasons,
            "plan_hash": self.plan_hash,
            "stopping": self.plan.stopping,
            "planned_size": self.plan.size,
            "unit": self.unit,
            "control": self.arms[0],
            "treatment": self.arms[1],
            "sample_ratio": self.split,
            "users_in_both_arms": self.crossed,
            "primary": self.primary,
            "guardrails": [
                {**attrs.asdict(g.guardrail), "state": g.state, **attrs.asdict(g.effect)}
                for g in self.guardrails
            ],
            "slices": self.slices,
        }

    def _tables(self) -> Iterator[Block]:
        metric, slices = self.primary.metric, self.slices or {}
        tested = self.primary.p_value is not None
        columns = [*self.arms, "change", "events scored"]

        def table(title: str, first: str, effects: Mapping[str, Effect]) -> Table:
            rows = [
                [name, *_cells(e), *(_test(e) if tested else ())] for name, e in effects.items()
            ]
            return Table(title, [first, *columns, *(("z", "p") if tested else ())], rows)

        yield table("Primary metric", "metric", {metric: self.primary})
        if guards := self.guardrails:
            rows = [[g.effect.metric, *_cells(g.effect), str(g.guardrail), g.state] for g in guards]
            tones = [_TONES[guard.state] for guard in guards]
            yield Table("Guardrails", ["metric", *columns, "margin", "state"], rows, tones)
        if slices:
            yield table(f"{metric} by slice (for information only)", "slice", slices)
        changes = [("whole test", self.primary), *slices.items()]
        drawn = [(name, effect.difference) for name, effect in changes]
        yield Intervals(f"Change in {metric}", drawn, 0, self.primary.is_rate)

    def _notes(self) -> Iterator[str]:
        plan, primary, split = self.plan, self.primary, self.split
        source = f"Plan {self.plan_hash}." if self.plan_hash else "No plan was written beforehand."
        once = plan.stopping == "fixed" and plan.reached(primary.units)
        looks = "for one look, at a horizon fixed in advance" if once else "however often you look"
        yield f"{source} The {100 * (1 - plan.alpha):g}% intervals hold {looks}."
        counted = "Each user counts once" if self.unit == "user" else "Events count as independent"
        yield (
            f"{counted}: {split.control:,} in {self.arms[0]} and {split.treatment:,} in "
            f"{self.arms[1]}. The sample-ratio check {'fails' if split.mismatch else 'passes'} "
            f"(p = {split.p_value:.2g})."
        )
        if self.crossed:
            yield f"{crossed_users(self.crossed)}. Their events are left out."
        if primary.variance_removed is not None:
            yield (
                f"The change is adjusted for {plan.covariate}, which removes "
                f"{max(primary.variance_removed, 0):.0%} of its variance."
            )
        if (assumed := plan.assumptions) and assumed.seen < 1:
            yield (
                f"With the same error rates in both arms, the judge measures {assumed.seen:.0%} of "
                f"a true change, so people would see about {1 / assumed.seen:.2f} times these "
                f"changes in {primary.metric}."
            )
        for effect in primary, *(guard.effect for guard in self.guardrails):
            if effect.unscored_allowance:
                yield (
                    f"{effect.metric} is unscored more often in one arm. Its interval is widened "
                    "to cover whatever the extra unscored events would have been."
                )
        if self.slices is None:
            yield f"Slices are not shown, because there are over {MOST_SLICES}."


def _cells(effect: Effect) -> list[str]:
    arms = effect.control, effect.treatment
    moved = "not estimable" if effect.difference.value is None else change(effect)
    scored = f"{sum(arm.scored for arm in arms):,} of {sum(arm.events for arm in arms):,}"
    return [*(_mean(arm, effect.is_rate) for arm in arms), moved, scored]


def _mean(arm: Arm, is_rate: bool) -> str:
    if (value := arm.mean.value) is None:
        return "not estimable"
    return f"{figure(100 * value)}%" if is_rate else figure(value)


def _test(effect: Effect) -> tuple[str, str]:
    if effect.z is None or effect.p_value is None:
        return "not estimable", "not estimable"
    return f"{effect.z:.3f}", f"{effect.p_value:.3g}"
