"""Judges that pass or fail one output."""

from collections.abc import Iterator, Mapping
from typing import Any

from judgekit_core import Finding, Scale
from judgekit_core.toolkit import parse_label
from judgekit_judges.kinds.bar import (
    MORE_LABELS,
    Bar,
    Shortfall,
    below_bar,
    reaches,
    too_many_unscored,
)
from judgekit_judges.kinds.base import Kind
from judgekit_judges.kinds.figures import UNSCORED, Figures, Label, Rate


class PassFail(Kind):
    """Besides reaching the kappa bar, a usable judge must catch most of what people fail."""

    labels = (False, True)
    bar_settings = ("catch_rate", "failures")

    def name(self, label: Label) -> str:
        return "pass" if label else "fail"

    def parse(self, value: Any) -> bool | None:
        return parse_label(value)

    @property
    def wording(self) -> str:
        return "pass or fail"

    @property
    def scale(self) -> Scale:
        return Scale("pass_fail")

    def outcome(self, human: Label, judge: Label) -> str:
        if human:
            return "both_pass" if judge else "false_alarms"
        return "missed" if judge else "both_fail"

    def rates(self) -> Mapping[str, Rate]:
        return {
            "catch_rate": lambda human, judge: None if human else not judge,
            "false_alarm_rate": lambda human, judge: not judge if human else None,
        }

    def shortfalls(
        self, overall: Figures, findings: Mapping[str, Finding], bar: Bar
    ) -> Iterator[Shortfall]:
        failures, skipped = overall.failures, overall.confusion["fail"][UNSCORED]
        if overall.n and failures + skipped >= bar.failures:
            group = "items that people failed"
            yield from too_many_unscored(skipped, failures + skipped, bar.group_unscored, group)
        if (few := failures < bar.failures) and overall.n:
            text = f"People failed {failures} of the scored items, and {bar.failures} are needed."
            yield Shortfall("labels", text, MORE_LABELS)
        if failures and not reaches((caught := overall.catch_rate).value, bar.catch_rate):
            text = f"The catch rate is {caught.percent()}, under the bar of {bar.catch_rate:.0%}."
            yield below_bar(caught, bar.catch_rate, text, few, overall.n)
