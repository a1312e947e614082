"""Applies a gate, together with the rules that hold under every gate."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from judgekit_core import (
    Cost,
    Decision,
    Gate,
    InputError,
    JudgeNotCalibrated,
    Metric,
    Registry,
    Report,
    Reportable,
    Status,
)
from judgekit_core.toolkit import checked, parameters, settings_of
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.display import Tones, describe, headline, zeros
from judgekit_stats.comparing.paired import Paired
from judgekit_stats.gates import unscored
from judgekit_stats.gates.default import DefaultGate
from judgekit_stats.gates.floors import Limit, Limits, limit_for
from judgekit_stats.gates.outlook import outlook
from judgekit_stats.gates.reasons import Explained, Reason
from judgekit_stats.gates.unscored import MAX_UNSCORED, check_unscored

SHOWN_REASONS = 12
FLOORS = ("min", "max", "mandatory")
"""The settings that apply under every gate."""


@attrs.frozen(repr=False, eq=False)
class GateResult(Reportable):
    """A verdict (`pass`, `warn` or `fail`) with its reasons and the comparison that it is on."""

    status: Status
    reasons: Sequence[str]
    comparison: Comparison
    finished: bool = True
    """False when too many items are unscored to decide. The status is then `fail`."""
    notes: Sequence[str] = ()
    """What else `check` did, and what to do next."""
    cost: Cost | None = None
    """What `check` paid, calibration and rechecks included."""
    tones: Tones = attrs.field(factory=dict, kw_only=True)
    """The status of each (metric, slice) that a reason is about."""
    settled: bool = attrs.field(default=True, kw_only=True)
    """False when the candidate stopped early, and the items that ran do not decide this policy."""
    people: Mapping[str, Report] = attrs.field(factory=dict, kw_only=True)
    """By metric, the report on the difference that people's labels gave."""

    def __repr__(self) -> str:
        return f"<GateResult {self.status}: {' '.join(self.reasons[:1])}>"

    def rows(self) -> list[dict[str, Any]]:
        """Return the comparison's rows, each with its `status` where a reason gives one."""
        return [
            row | {"status": self.tones.get((row["metric"], row["slice"]))}
            for row in self.comparison.rows()
        ]

    def report(self) -> Report:
        """Return the verdict, its reasons and the comparison's figures."""
        described = describe(self.comparison, self.tones)
        lines = list(self.reasons[:SHOWN_REASONS])
        if len(self.reasons) > SHOWN_REASONS:
            lines.append(f"And {len(self.reasons) - SHOWN_REASONS:,} more: see the tables.")
        data = {
            "finished": self.finished,
            "reasons": list(self.reasons),
            **described.data,
            "notes": [*self.comparison.notes, *self.notes],
            **({"cost": self.cost} if self.cost else {}),
            **({"people": {m: r.data for m, r in self.people.items()}} if self.people else {}),
        }
        blocks = [*self.people.values(), *described.blocks]
        summary = "\n".join([*lines, *self.notes])
        return Report("Gate", self.status, summary, blocks, data, self.finished)


def gate(
    comparison: Comparison,
    use: Gate[Comparison] | str | None = None,
    *,
    max_unscored: Limit = MAX_UNSCORED,
    registry: Registry | None = None,
    **settings: Any,
) -> GateResult:
    """Return the verdict on a comparison, from the default gate, a registered one or your own.

    Under any gate, `min`, `max` and `mandatory` apply, a draft judge's scores are only advisory,
    and a comparison with more than `max_unscored` of its items unscored cannot pass.
    """
    if not isinstance(comparison, Comparison):
        raise InputError("a gate takes a comparison: write gate(compare(baseline, candidate)).")
    decider = build_gate(use, settings, registry or comparison.registry)
    check_unscored(max_unscored, comparison.metrics)
    gated = _without_drafts(comparison, decider)
    reasons = reasons_of(decider, gated)
    if gaps := list(unscored.too_many(gated, max_unscored)):
        # Nothing is called fine, or better, on the items that happened to be scored.
        reasons = [reason for reason in reasons if reason.status != "pass"]
    elif all(reason.status != "fail" for reason in reasons):
        doubts = [*_hidden_by_gaps(decider, gated), *_if_lower(decider, gated)]
        reasons = [*_no_output(gated), *doubts, *reasons]
    found = Explained.of([*gaps, *unscored.unscored_slices(gated, max_unscored), *reasons])
    faults = list(zeros(gated))
    advice = [
        f"Advisory, from a draft judge and not gated: {headline(change)}"
        for change in (comparison.changes if gated is not comparison else ())
        if change.slice is None and change.n and change.metric not in gated.metrics
    ]
    result = GateResult(
        "warn" if faults and found.status == "pass" else found.status,
        [*found.reasons[: len(gaps)], *faults, *filter(None, found.reasons[len(gaps) :]), *advice],
        comparison,
        finished=not gaps,
        tones={(r.metric, r.slice): r.status for r in reversed(found.records)},  # the worst last
        notes=list(_assumptions(gated)),
    )
    if not comparison.layout.part:
        return result
    return _stopped(result, outlook(gated, decider, max_unscored).settles(result.status == "fail"))


def _stopped(result: GateResult, settled: bool) -> GateResult:
    """The verdict on a run that stopped early, which stands only if the rest would confirm it."""
    ran = result.comparison.layout.ran
    count = f"{int(ran.sum()):,} of {len(ran):,} items ran"
    if settled:
        note = f"Stopped early: {count}, and the rest are unlikely to change the verdict."
        return attrs.evolve(result, notes=[note, *result.notes])
    text = (
        f"The candidate stopped early: {count}, too few to decide with this baseline and these "
        "settings. Run `judgekit check` with them."
    )
    return GateResult("fail", [text], result.comparison, finished=False, settled=False)


@attrs.frozen(kw_only=True)
class WithLimits(Limits):
    """Another gate, with floors and ceilings that it does not apply itself."""

    inner: Gate[Comparison]

    def decide(self, comparison: Comparison) -> Decision:
        """Return the worse of the limits' verdict and the inner gate's."""
        return Explained.of([*self.breaches(comparison), *reasons_of(self.inner, comparison)])


def build_gate(
    use: Gate[Comparison] | str | None, settings: Mapping[str, Any], registry: Registry | None
) -> Gate[Comparison]:
    """Return the gate that `use` names or is, made with `settings` and applying their floors."""
    if use is None and not settings:
        return DefaultGate()  # without the cost of finding plugins, which a simulation would feel
    if isinstance(use, DefaultGate) and not settings:
        return use
    floors = {name: settings[name] for name in FLOORS if name in settings}
    if use is None or isinstance(use, str):
        registry, name = registry or Registry.discover(), use or "default"
        accepted = settings_of("gates", registry.find("gates", name))
        own = {
            key: value for key, value in settings.items() if key in accepted or key not in floors
        }
        use = registry.gate(name, **own)
        if isinstance(use, Limits):
            return use
    elif not isinstance(use, Gate):
        raise InputError(f"{use!r:.60} is not a gate. Give an object with a `decide` method.")
    elif others := [name for name in settings if name not in floors]:
        raise InputError(f"give {', '.join(others)} to the gate when you make it.")
    if not floors:
        return use
    given = checked(parameters(Limits), floors, registry or Registry.discover(), "the gate")
    return WithLimits(inner=use, **given)


def refuse_drafts(metrics: Mapping[str, Metric | Paired]) -> None:
    """Raise JudgeNotCalibrated if every metric is a draft, which leaves nothing to gate."""
    if metrics and all(metric.trust == "draft" for metric in metrics.values()):
        raise JudgeNotCalibrated(
            f"{next(iter(metrics))} comes from a draft judge, whose scores are only advisory, and "
            "there is no other metric to gate on. Give it labels and run `judgekit calibrate`."
        )


def _without_drafts(comparison: Comparison, decider: Gate[Comparison]) -> Comparison:
    refuse_drafts(comparison.metrics)
    gated = comparison.gated()
    for setting, name in decider.named() if isinstance(decider, Limits) else ():
        if name in comparison.metrics and name not in gated.metrics:
            raise JudgeNotCalibrated(
                f"`{setting}` cannot apply to {name}, which comes from a draft judge. Give it "
                "labels and run `judgekit calibrate`, or remove the limit."
            )
    return gated


def reasons_of(decider: Gate[Comparison], comparison: Comparison) -> Sequence[Reason]:
    """Return any gate's decision as reasons. A plugin gate's name no metric."""
    decision = decider.decide(comparison)
    if isinstance(decision, Explained):
        return decision.records
    if not isinstance(decision, Decision):
        raise InputError(f"the gate returned {decision!r:.60}. Return Decision(status, reasons).")
    texts = [decision.reasons] if isinstance(decision.reasons, str) else decision.reasons
    return [Reason(decision.status, "", None, str(text)) for text in texts or [""]]


def _hidden_by_gaps(decider: Gate[Comparison], comparison: Comparison) -> Iterator[Reason]:
    if not any(scores.has_gaps for scores in comparison.metrics.values()):
        return
    filled, count = unscored.worst_case(comparison)
    if count and decider.decide(filled).status == "fail":
        text = (
            f"The verdict depends on {count:,} unscored item{'s' * (count > 1)}: counted against "
            "the candidate, they would block this change. Fix the cause and run again."
        )
        yield Reason("warn", "", None, text)


def _no_output(comparison: Comparison) -> Iterator[Reason]:
    """A system that fails on every item is broken, however few the items."""
    run = comparison.candidate
    every = run and len(run.columns.errors) == comparison.layout.ran.sum()
    if run and every and all(one.output is None for item in run for one in item.tries or [item]):
        yield Reason("fail", "", None, "No item got an output.")


def _assumptions(comparison: Comparison) -> Iterator[str]:
    for name, scores in comparison.metrics.items():
        if scores.direction_assumed:
            yield (
                f"{name} has no declared direction, so higher is taken as better. Give "
                f"--lower-is-better {name} or --higher-is-better (in Python, `lower_is_better`)."
            )


def _if_lower(decider: Gate[Comparison], comparison: Comparison) -> Iterator[Reason]:
    """A warning for each rise that would not pass if the scores were latencies or costs."""
    limits = decider if isinstance(decider, Limits) else Limits()
    for name, scores in comparison.metrics.items():
        if not scores.direction_assumed or limit_for(limits.min, name) is not None:
            continue  # a floor shows which way is better
        lower = Paired(scores.baseline, scores.candidate, True, further=scores.further)
        if scores.is_quantity:
            lower = attrs.evolve(lower, scale=scores.scale)
        other = DefaultGate(max_drop=limit_for(limits.max_drop, name))
        found = other.decide(attrs.evolve(comparison, metrics={name: lower}, simulated=True))
        if found.status != "pass":
            outcome = "is blocked" if found.status == "fail" else "does not pass"
            text = f"If lower is better, as for a latency or a cost, this change {outcome}: "
            yield Reason("warn", name, None, text + found.reasons[0])
