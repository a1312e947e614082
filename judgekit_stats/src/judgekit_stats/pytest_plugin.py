"""The `judgekit` fixture. Until a test asks for it, nothing else is imported or changed."""

from typing import TYPE_CHECKING, Any, TypeVar

import pytest

if TYPE_CHECKING:
    from judgekit_core import Reportable

Result = TypeVar("Result", bound="Reportable")


class Verdicts:
    """Fails the test, with the report as its message, unless a result is acceptable."""

    def require(self, result: Result) -> Result:
        """A gate's result, a card, a set of probes: anything that has a report."""
        report = result.report()
        if report.exit_code:
            pytest.fail(report.text(), pytrace=False)
        return result

    def check(self, config: Any = "judgekit.toml", **options: Any) -> Any:
        """`judgekit check`, as a test."""
        from judgekit_stats.workflow.check import check

        return self._decided(lambda: check(config, **options))

    def gate(self, baseline: Any, candidate: Any, **options: Any) -> Any:
        """`judgekit gate`, with the options of `compare` and of `gate`."""
        from inspect import signature

        from judgekit_stats.comparing.pairing import compare
        from judgekit_stats.gates.result import gate

        pairing = {key: options.pop(key) for key in signature(compare).parameters if key in options}
        return self._decided(lambda: gate(compare(baseline, candidate, **pairing), **options))

    def _decided(self, decide: Any) -> Any:
        from judgekit_core import JudgekitError

        try:
            return self.require(decide())
        except JudgekitError as error:
            card = getattr(error, "report", None)
            message = f"{error}\n\n{card.text()}" if card else str(error)
        pytest.fail(message, pytrace=False)


@pytest.fixture
def judgekit() -> Verdicts:
    """Makes a gate or a card a test: `judgekit.check(config)`, `.gate(a, b)`, `.require(card)`."""
    return Verdicts()
