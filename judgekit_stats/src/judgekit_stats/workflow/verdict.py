"""The one path from a baseline and a candidate to a verdict, for `check`, `gate` and `report`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from judgekit_core import Config, Registry
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.pairing import compare
from judgekit_stats.comparing.scores import Scores
from judgekit_stats.gates.policy import Policy, read_policy
from judgekit_stats.gates.result import GateResult
from judgekit_stats.workflow.anchoring import PairLabels, anchored
from judgekit_stats.workflow.changes import Changes, warned, weakened_checks, with_changes


@attrs.frozen
class Rules:
    """How two runs are compared and gated: the project's config, and what overrides it."""

    config: Config | None
    registry: Registry | None
    metrics: Sequence[str]
    """The metrics to gate. Empty for all of them."""
    lower: Collection[str]
    """The metrics where lower is better."""
    settings: Mapping[str, Any]
    """Overrides of `[gate]`."""
    pairing: Mapping[str, Any] = attrs.Factory(dict)
    """Further keyword arguments for `compare`."""
    labels: PairLabels | None = None

    def policy(self) -> Policy:
        """Return the policy for these metrics. Raises InputError for a bad setting."""
        return read_policy(self.config, self.settings, self.registry, self.metrics, self.lower)

    def compare(self, old: Scores | None, new: Scores) -> Comparison:
        """Return the comparison of two sides, with the policy's composite metrics."""
        return compare(
            old,
            new,
            metrics=self.metrics,
            composites=self.policy().composites,
            registry=self.registry,
            **{"stats": self.config.stats if self.config else None, **self.pairing},
        )

    def floors(self, new: Scores) -> GateResult:
        """Return the verdict on a run that has no baseline."""
        return self.policy().apply(self.compare(None, new))


@attrs.frozen
class Sides:
    """A candidate and its baseline."""

    rules: Rules
    stored: Scores
    """The baseline as it was saved."""
    old: Scores
    """The baseline as it is compared, after any regrading."""
    new: Scores
    changes: Changes

    @property
    def comparable(self) -> Rules:
        """The rules for the metrics that the baseline has scores for."""
        if not (missing := self._unmeasured):
            return self.rules
        return attrs.evolve(self.rules, metrics=[m for m in self.new.metrics if m not in missing])

    def finish(self, result: GateResult) -> GateResult:
        """Return the verdict on the comparable metrics, completed with what it does not cover."""
        config, policy = self.rules.config, self.comparable.policy()
        result = anchored(result, policy, self.stored, self.new, self.rules.labels, config)
        if missing := self._unmeasured:
            if (floors := self.rules.floors(self.new)).status == "fail":
                reasons = list(dict.fromkeys([*floors.reasons, *result.reasons]))
                finished = result.finished and floors.finished
                result = attrs.evolve(result, status="fail", reasons=reasons, finished=finished)
            text = "the baseline's outputs cannot be scored on it, so only its limits apply."
            result = warned(
                result, [f"{name}: {text} Save the baseline again." for name in missing]
            )
        if config and {*self.new.metrics} <= {*config.metrics}:
            result = warned(result, list(weakened_checks(self.stored, self.new, config.metrics)))
        return with_changes(result, self.changes, self.stored, self.old, self.new)

    @property
    def _unmeasured(self) -> list[str]:
        """New metrics that regrading could not score, as with latency and no stored timings."""
        missing = [
            name
            for name in self.changes.regraded
            if name not in self.stored.metrics and np.isnan(self.old.tries[name]).all()
        ]
        return missing if len(missing) < len(self.new.metrics) else []
