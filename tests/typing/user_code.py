"""Code as a user writes it. mypy checks this file in strict mode; nothing runs it.

A line marked `type: ignore` must be an error, or mypy reports the mark as unused.
"""

from collections.abc import Sequence
from typing import assert_type

import attrs

from judgekit_core import (
    Completion,
    Decision,
    Estimate,
    Example,
    Finding,
    Gate,
    Grade,
    Grader,
    Harness,
    Judge,
    Model,
    Probe,
    Request,
    Run,
    Scale,
    Session,
    StatsBackend,
    System,
    Traits,
    Verdict,
    grade,
    judge,
    load_config,
)
from judgekit_core.conformance import check_grader, check_judge
from judgekit_graders import Exact
from judgekit_judges import (
    Claims,
    OpenAI,
    Panel,
    Pointwise,
    Scripted,
    calibrate_judge,
    calibrated,
    draft,
)
from judgekit_judges.probes.length import Length
from judgekit_stats import Comparison, compare, gate
from judgekit_stats.gates.default import DefaultGate
from judgekit_stats.toolkit import Default


@attrs.frozen
class Words:
    __traits__ = Traits(scale=Scale("quantity", "words"), lower_is_better=True, revision=1)

    def grade(self, output: str, example: Example) -> int:
        return len(output.split())


@attrs.frozen
class YesNo:
    model: Model

    async def judge(self, output: str, example: Example, session: Session) -> Verdict:
        reply = await session.ask(self.model, Request(output))
        return Verdict(reply.text == "yes")


class Echo:
    async def complete(self, request: Request, session: Session) -> Completion:
        return Completion(request.prompt)

    def generate(self, example: Example) -> str:
        return str(example.input)


class NeverBiased:
    async def probe(self, judge: Judge, examples: Sequence[Example], session: Session) -> Finding:
        return Finding(Estimate(), False, "No bias.")


class NeverBlocks:
    def decide(self, comparison: Comparison) -> Decision:
        return Decision("pass")


def polite(output: str, example: Example, word: str = "please") -> bool:
    return word in output


def wordy(output: str, example: Example) -> str:
    return "pass"


models: list[Model] = [Echo(), OpenAI("name"), Scripted("name")]
pointwise = Pointwise("correctness", Echo())
judges: list[Judge] = [
    YesNo(Echo()),
    pointwise,
    Claims(model=Echo()),
    Panel((pointwise, pointwise)),
]
card = calibrate_judge(pointwise, "labels.csv")
graders: list[Grader] = [Words(), Exact(), draft(pointwise), calibrated(pointwise, card)]
probes: list[Probe] = [NeverBiased(), Length()]
gates: list[Gate[Comparison]] = [NeverBlocks(), DefaultGate()]
backend: StatsBackend = Default()
system: System = Echo()

run = Harness({"words": Words(), "polite": polite}).run("golden.jsonl", system)
assert_type(run, Run)
assert_type(run.report().markdown(), str)
assert_type(load_config().harness(), Harness)
assert_type(grade(polite, "Please.", expected="Please."), Grade)
assert_type(judge(pointwise, "Please.", input="Ask nicely."), Verdict)
gate(compare(run, run), NeverBlocks())
check_grader(Words())
check_judge(pointwise)

Harness({"x": 42})  # type: ignore[dict-item]
Harness({"x": pointwise})  # type: ignore[dict-item]
grade(wordy, "An output")  # type: ignore[arg-type]
not_a_judge: Judge = Words()  # type: ignore[assignment]
Traits(workers="many")  # type: ignore[arg-type]
