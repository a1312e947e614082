"""The threshold gate: floors and margins, with no significance test."""

import attrs

from judgekit_core import Decision
from judgekit_stats.comparing.comparison import Comparison
from judgekit_stats.comparing.paired import TIE
from judgekit_stats.gates.floors import Limits
from judgekit_stats.gates.reasons import Explained, Reason


@attrs.frozen(kw_only=True)
class ThresholdGate(Limits):
    """Blocks a score under its floor or a drop over its margin, whether or not it is noise."""

    def decide(self, comparison: Comparison) -> Decision:
        """Return the verdict on `comparison`, with a reason for each margin."""
        reasons = list(self.breaches(comparison))
        for change in comparison.changes:
            scores = change.scores
            margin = self.given_margin(change.metric, scores)
            if change.slice is None and change.n and margin is not None:
                over = change.drop > margin + TIE * scores.span
                moved = f"worse by {scores.amount(change.drop)}" if change.drop > 0 else "no worse"
                text = (
                    f"{change.name} got {moved}, {'over' if over else 'within'} its margin of "
                    f"{scores.amount(margin)}."
                )
                reasons.append(Reason("fail" if over else "pass", change.metric, None, text))
        if self == ThresholdGate():
            text = "The threshold gate has nothing to apply. Set `min` or `max_drop`."
            reasons.append(Reason("warn", "", None, text))
        return Explained.of(reasons)
