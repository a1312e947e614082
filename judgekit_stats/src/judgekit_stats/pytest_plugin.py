"""The `judgekit` fixture. Nothing else is imported until a test asks for it."""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import pytest

if TYPE_CHECKING:
    from judgekit_core import Reportable
    from judgekit_stats.gates.result import GateResult

Result = TypeVar("Result", bound="Reportable")


class JudgekitWarning(UserWarning):
    """A result's status is WARN. The test passes, and pytest shows the reasons."""


class Verdicts:
    """Each method returns its result, or fails the test with the report as the message."""

    def require(self, result: Result) -> Result:
        """Fail unless `result` is acceptable: a gate's verdict, a card or a set of probes."""
        report = result.report()
        if report.exit_code:
            pytest.fail(report.text(), pytrace=False)
        if report.status is None:
            message = f"{report.title} has no verdict to require. Gate it with judgekit.gate()."
            pytest.fail(message, pytrace=False)
        if report.status == "warn":
            warnings.warn(JudgekitWarning(report.summary), stacklevel=2)
        return result

    def check(self, config: Any = "judgekit.toml", **options: Any) -> "GateResult":
        """Run `judgekit check` on a config, with the options of `judgekit_stats.check`."""
        from judgekit_stats.workflow.check import check

        return self._decided(lambda: check(config, **options))

    def gate(self, baseline: Any, candidate: Any, **options: Any) -> "GateResult":
        """Run `judgekit gate` on two sides, with the options of `judgekit_stats.gate_runs`."""
        from judgekit_stats.workflow.saved_runs import gate_runs

        return self._decided(lambda: gate_runs(baseline, candidate, **options))

    def _decided(self, decide: Callable[[], "GateResult"]) -> "GateResult":
        from judgekit_core import JudgekitError, JudgeNotCalibrated

        try:
            return self.require(decide())
        except JudgekitError as error:
            card = error.report if isinstance(error, JudgeNotCalibrated) else None
            message = f"{error}\n\n{card.text()}" if card else str(error)
        pytest.fail(message, pytrace=False)


@pytest.fixture
def judgekit() -> Verdicts:
    """Turn a verdict into a test: `judgekit.check(config)`, `.gate(a, b)` or `.require(card)`."""
    return Verdicts()
