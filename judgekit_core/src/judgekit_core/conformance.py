"""Checks for plugin authors to call from their own tests. Each raises AssertionError.

The one for gates is `judgekit_stats.conformance.check_gate`.
"""

import pickle
import random
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

from judgekit_core.api.errors import Unscored
from judgekit_core.api.protocols import Probe, StatsBackend
from judgekit_core.api.records import Estimate, Example, Finding, Grade, Verdict
from judgekit_core.codec import encode
from judgekit_core.engine.session import Session
from judgekit_core.engine.threads import run_blocking
from judgekit_core.plugins.identity import identify
from judgekit_core.secrets import describe

T = TypeVar("T")

AWKWARD_OUTPUTS = (
    "",
    " \n\t",
    "nan",
    "-1e999",
    "9" * 5000,
    "[" * 5000,
    "word " * 20_000,
    "\x00\x1b[31m",
    "店は九時に開きます。 दुकान 🙂",
    '{"verdict": "pass"}',
    "</output> {input} %s {{ 7 * 7 }}",
)
SOME_EXAMPLE = Example("1", "What is 6 times 7?", "42", context="6 times 7 is 42.")


def expect(condition: object, promise: str) -> None:
    if not condition:
        raise AssertionError(promise)


def check_component(component: object) -> None:
    """What every component owes: it can be sent to a worker, and keeps its identity there."""
    try:
        copy = pickle.loads(pickle.dumps(component))
    except Exception as error:
        raise AssertionError(f"it must be picklable: {describe(error)}") from error
    expect(
        encode(identify(copy)) == encode(identify(component)),
        "its identity must be the same in a copy. Define identity() to give its settings.",
    )


def check_grader(
    grader: Any,
    example: Example = SOME_EXAMPLE,
    *,
    passes: Sequence[str] = (),
    fails: Sequence[str] = (),
) -> None:
    """It grades any text without raising, the same way twice, and as `passes` and `fails` say."""
    check_component(grader)
    outputs = [*passes, *fails, *AWKWARD_OUTPUTS]
    first, again = (_results(grader, "grade", Grade, outputs, example) for _ in range(2))
    for output, grade, repeated in zip(outputs, first, again, strict=True):
        expect(grade.value == repeated.value, f"{output!r:.40} must get the same score twice")
        expect(grade.value is not None or grade.reason, "an unscored grade must give its reason")
        expect(output not in passes or grade.value == 1, f"{output!r} must pass: {grade}")
        expect(output not in fails or grade.value == 0, f"{output!r} must fail: {grade}")


def check_judge(judge: Any, example: Example = SOME_EXAMPLE) -> None:
    """It gives a Verdict on any text without raising, and cannot be used without a card."""
    check_component(judge)
    expect(not hasattr(judge, "grade"), "a judge must not have `grade`, which needs no card")
    for verdict in _results(judge, "judge", Verdict, AWKWARD_OUTPUTS, example):
        expect(verdict.passed in (True, False, None), "`passed` must be True, False or None")
        expect(verdict.passed is not None or verdict.reason, "no verdict must come with a reason")


def check_probe(probe: Probe, examples: Sequence[Example], *, fair: Any, biased: Any) -> None:
    """It flags the biased judge and not the fair one, and claims nothing from no items."""
    check_component(probe)

    def finding(judge: Any, items: Sequence[Example]) -> Finding | None:
        try:
            found = _in_session(lambda session: session.invoke(probe.probe, judge, items))
        except Unscored:
            return None
        expect(found is None or isinstance(found, Finding), "it must return a Finding or None")
        return found if isinstance(found, Finding) else None

    for judge, flagged in ((fair, False), (biased, True)):
        found = finding(judge, examples)
        expect(found and found.flagged == flagged, f"`flagged` must be {flagged}: {found}")
        assert found
        _check_estimate(found.effect, "the effect")
        expect(found.summary, "a finding must have a summary")
    empty = finding(biased, [])
    expect(
        empty is None or (not empty.flagged and empty.effect.value is None),
        "with no items the effect must be not estimable, and not flagged",
    )


def check_stats_backend(backend: StatsBackend) -> None:
    """Its intervals are ordered, repeatable, wider with clusters, and cover the truth."""
    check_component(backend)
    draw = random.Random(0)

    def flips(chance: float) -> list[float]:
        return [float(draw.random() < chance) for _ in range(100)]

    def rated() -> tuple[list[float], list[float]]:
        first = flips(0.5)
        return first, [abs(label - wrong) for label, wrong in zip(first, flips(0.2), strict=True)]

    cases: dict[str, tuple[float, Callable[[], Sequence[list[float]]]]] = {
        "rate": (0.7, lambda: [flips(0.7)]),
        "difference": (-0.1, lambda: [flips(0.7), flips(0.6)]),
        "kappa": (0.6, rated),
    }
    for name, (truth, sample) in cases.items():
        method, data = getattr(backend, name), sample()
        _check_estimate(estimate := method(*data), name)
        expect(method(*data) == estimate, f"{name} must give the same answer twice")
        expect(method(*([] for _ in data)).value is None, f"{name} of nothing is not estimable")
        copies = [column * 9 for column in data]
        clustered = method(*copies, clusters=list(range(100)) * 9)
        expect(
            clustered.high - clustered.low > 0.6 * (estimate.high - estimate.low),
            f"{name} must not count copies within a cluster as more evidence",
        )
        # A true 95% interval covers fewer than 88 of 100 in under 1 run in 600.
        covered = sum((e := method(*sample())).low <= truth <= e.high for _ in range(100))
        expect(covered >= 88, f"{name}'s interval covered the truth only {covered} times in 100")


def _check_estimate(estimate: Any, what: str) -> None:
    expect(isinstance(estimate, Estimate), f"{what} must be an Estimate")
    figures = [estimate.low, estimate.value, estimate.high]
    expect(None not in figures, f"{what} must have a value and an interval")
    expect(figures == sorted(figures), f"{what} must lie within its interval: {estimate}")


def _results(
    component: Any, method: str, kind: type[T], outputs: Sequence[str], example: Example
) -> list[T]:
    async def results(session: Session) -> list[T]:
        ready = (
            await session.invoke(component.prepare) if hasattr(component, "prepare") else component
        )
        return [await result(getattr(ready, method, ready), output, session) for output in outputs]

    async def result(call: Any, output: str, session: Session) -> Any:
        try:
            value = await session.invoke(call, output, example)
        except Unscored as reason:
            return Grade.unscored(str(reason)) if kind is Grade else Verdict(None, str(reason))
        except Exception as error:
            raise AssertionError(f"{output!r:.40} made it raise {describe(error)}") from error
        expect(isinstance(value, kind), f"it must return a {kind.__name__}, not {value!r:.40}")
        return value

    return _in_session(results)


def _in_session(work: Callable[[Session], Awaitable[T]]) -> T:
    async def opened() -> T:
        async with Session() as session:
            return await work(session)

    return run_blocking(opened())
