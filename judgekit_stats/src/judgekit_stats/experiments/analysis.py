"""Analyses an event table: ship, hold or keep running."""

from collections.abc import Mapping
from typing import Any

import attrs

from judgekit_core import InputError
from judgekit_core.toolkit import PathLike, Source
from judgekit_stats.experiments.decision import Guard, Split, assignment_errors, decide
from judgekit_stats.experiments.effects import Effect, effect
from judgekit_stats.experiments.events import Events, read_events
from judgekit_stats.experiments.plan import Plan, load_plan
from judgekit_stats.experiments.result import MOST_SLICES, Analysis


def analyze_experiment(
    events: Source,
    plan: Plan | PathLike | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    **terms: Any,
) -> Analysis:
    """Analyse `events` by a plan, or without one by `terms`.

    `terms` are `metric` and those of `plan_experiment`. `fixed=True` takes the table as the
    experiment's one and only look.
    """
    if plan is not None and terms:
        raise InputError(
            f"the plan already sets {', '.join(terms)}. Leave that out, or omit the plan."
        )
    if plan is None:
        if "metric" not in terms:
            raise InputError("give the experiment's plan with --plan, or its metric with --metric.")
        rules = Plan.of(**terms)
    else:
        rules = plan if isinstance(plan, Plan) else load_plan(plan)
    found = analyze(read_events(events, rules, columns), rules)
    return attrs.evolve(found, plan_hash=None) if plan is None else found


def analyze(events: Events, plan: Plan) -> Analysis:
    """The decision and the effects, for events that are already read."""
    split, primary = Split.of(events, plan.split), effect(events, plan)
    guards = [Guard(rail, effect(events, plan, rail, primary.units)) for rail in plan.guardrails]
    decision, reasons = decide(plan, events.unit, primary, guards)
    if broken := list(assignment_errors(events, plan, split)):
        decision, reasons = "hold", broken
    return Analysis(
        decision=decision,
        reasons=reasons,
        plan=plan,
        plan_hash=plan.hash,
        unit=events.unit,
        arms=events.arms,
        split=split,
        crossed=events.crossed,
        primary=primary,
        guardrails=guards,
        slices=_by_slice(events, plan, primary.units),
    )


def _by_slice(events: Events, plan: Plan, look: int) -> dict[str, Effect] | None:
    names = events.slice_names
    if len(names) > MOST_SLICES:
        return None
    if events.slices is None or len(names) == 1:
        return {}
    return {
        name: effect(events.only(events.slices == names.index(name)), plan, look=look)
        for name in sorted(filter(None, names))
    }
