"""Applies people's labels of a comparison to its verdict, and says when some are needed."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import msgspec

from judgekit_core import Config, Run
from judgekit_core.toolkit import Source, is_rate, parse_label
from judgekit_stats.comparing.scores import Scores
from judgekit_stats.estimating.anchored import anchor, drawn_for, no_labels
from judgekit_stats.estimating.gating import AnchoredGate
from judgekit_stats.estimating.pairs import Pairs, baseline_key, label_command
from judgekit_stats.estimating.profile import OutputProfile, profile_outputs, spread
from judgekit_stats.gates.policy import Policy
from judgekit_stats.gates.result import GateResult
from judgekit_stats.labels import COMPARISON_LABELS, Labels, read_labels
from judgekit_stats.workflow.changes import warned


@attrs.frozen
class PairLabels:
    """The labels of comparisons that a verdict may draw on."""

    labels: Labels
    named: bool
    """Whether the user named the file, which must then be for this comparison."""

    def bear_on(self, old: Scores, metric: str) -> bool:
        """Return whether some of the labels may be of a comparison with this baseline."""
        if not (found := bool(drawn_for(self.labels, metric))) or self.named:
            return found
        return bool(old.run and drawn_for(self.labels, metric, baseline_key(old.run)))


def find_labels(given: Source | Labels | None, config: Config | None) -> PairLabels | None:
    """Return the labels that were given, or else those that `judgekit label` keeps in a project."""
    if given is not None:
        return PairLabels(read_labels(given, None, parse_label, None), named=True)
    if config and (path := config.path.parent / COMPARISON_LABELS).is_file():
        return PairLabels(read_labels(path, None, parse_label, None), named=False)
    return None


def anchored(
    result: GateResult,
    policy: Policy,
    old: Scores,
    new: Scores,
    found: PairLabels | None,
    config: Config | None,
) -> GateResult:
    """Return the verdict with people's labels applied.

    `old` is the baseline as it was saved. Without labels, a judged metric gets a warning if the
    change has made the outputs unlike those that its judge was calibrated on.
    """
    if not result.finished:
        return result
    anchors, warnings, notes = {}, [], list[str]()
    can_be_labelled = new.run and not new.run.header.skipped
    for name in (name for name in result.comparison.gated().metrics if name in new.metrics):
        command = label_command(old, new, name, config)
        if found and found.bear_on(old, name) and (found.named or can_be_labelled):
            pairs = Pairs.of(old, new, name)
            if difference := anchor(pairs, found.labels):
                anchors[name] = difference
                continue
            if len(pairs.order) and attrs.evolve(found, named=False).bear_on(old, name):
                warnings.append(
                    f"{name}: the labels in {found.labels.name} are of another candidate's "
                    "outputs, so only the judge has seen these. Gate the run that was labelled, "
                    f"delete the file, or label this run: `{command}`."
                )
        for is_new, text in _unlike_card(old, new, name, command):
            (warnings if is_new else notes).append(text)
    if found and found.named and not anchors:
        raise no_labels(found.labels, label_command(old, new, None, config))
    if anchors:
        result = _decided(result, policy, AnchoredGate(policy.gate, anchors))
    return warned(attrs.evolve(result, notes=[*result.notes, *notes]), warnings)


def _decided(result: GateResult, policy: Policy, gate: AnchoredGate) -> GateResult:
    again = attrs.evolve(policy, gate=gate).apply(result.comparison)
    people = {name: difference.report() for name, difference in gate.anchors.items()}
    return attrs.evolve(again, notes=result.notes, people=people)


def _unlike_card(old: Scores, new: Scores, name: str, command: str) -> Iterator[tuple[bool, str]]:
    """What to say if the outputs are unlike the card's, and whether this change made them so."""
    metric = new.metrics[name]
    if not (metric.card and old.run and new.run and (now := _profile(new.run))):
        return
    before, recorded = _profile(old.run), _recorded_profile(metric.card)
    # An older card has no profile, and the baseline's outputs are the nearest thing to one.
    if not (reference := recorded or before) or not (ways := list(reference.differences(now))):
        return
    whose = "those that its judge was calibrated on" if recorded else "the baseline's"
    text = f"{name}: the candidate's outputs are unlike {whose}: {' and '.join(ways)}."
    changed = before is None or any(before.differences(now))
    if changed and (metric.scale is None or is_rate(metric.scale)):
        yield True, f"{text} The judge may be biased on them. Label the comparison: `{command}`."
    else:
        run = shlex.quote(str(new.run.path or "RUN"))
        again = f"judgekit label --metric {shlex.quote(name)} --from {run} --labels NEW.jsonl"
        yield changed, f"{text} Calibrate it on labels of such outputs: `{again} --rater NAME`."


def _profile(run: Run) -> OutputProfile | None:
    rows: Sequence[int] = range(len(run))
    if run.header.skipped:
        rows = [row for row, item in enumerate(run) if item.output]
    return profile_outputs([run.items[row].output for row in spread(rows)])


def _recorded_profile(card: Mapping[str, Any]) -> OutputProfile | None:
    profile: OutputProfile | None = msgspec.convert(card.get("outputs"), OutputProfile | None)
    return profile
