"""The plain gate: floors and margins, with no test."""

import attrs

from judgekit_core import Decision
from judgekit_stats.comparing.comparison import TIE, Comparison
from judgekit_stats.gates.floors import Limits, Reason, decision


@attrs.frozen(kw_only=True)
class ThresholdGate(Limits):
    """Blocks a score under its floor or a drop over its margin, whether or not it is noise."""

    revision = 1

    def decide(self, comparison: Comparison) -> Decision:
        reasons = list(self.breaches(comparison))
        for change in comparison.changes:
            scores = change.scores
            margin = self.margin(change.metric, scores)
            if change.slice is None and change.n and margin is not None:
                over = change.drop > margin + TIE * scores.scale
                text = (
                    f"{change.name} got {'worse' if change.drop > 0 else 'no worse'}"
                    + (f" by {scores.amount(change.drop)}" if change.drop > 0 else "")
                    + f", {'over' if over else 'within'} its margin of {scores.amount(margin)}."
                )
                reasons.append(Reason.of("fail" if over else "pass", change.metric, None, text))
        if self == ThresholdGate():
            text = "The threshold gate has nothing to apply. Set `min` or `max_drop`."
            reasons.append(Reason.of("warn", "", None, text))
        return decision(reasons)
