"""What this package offers. Each entry is imported only when it is asked for."""

from typing import TYPE_CHECKING

from judgekit_core import hookimpl

if TYPE_CHECKING:
    from judgekit_core import Registry, Report, Run

JUDGEKIT_API = 1


@hookimpl
def register_graders() -> dict[str, str]:
    return {
        "exact": "judgekit_graders.text:Exact",
        "normalized": "judgekit_graders.text:Normalized",
        "regex": "judgekit_graders.text:Regex",
        "contains": "judgekit_graders.text:Contains",
        "numeric": "judgekit_graders.numeric:Numeric",
        "choice": "judgekit_graders.choice:Choice",
        "math": "judgekit_graders.expressions:Math",
        "json_schema": "judgekit_graders.schema:JsonSchema",
        "python": "judgekit_graders.code.grader:Python",
        "citations": "judgekit_graders.grounding:Citations",
        "numbers_grounded": "judgekit_graders.grounding:NumbersGrounded",
        "abstains": "judgekit_graders.abstention:Abstains",
        "tool_calls": "judgekit_graders.tools:ToolCalls",
        "recall_at_k": "judgekit_graders.retrieval:RecallAtK",
        "latency": "judgekit_graders.spending:Latency",
        "tokens": "judgekit_graders.spending:Tokens",
        "cost": "judgekit_graders.spending:Cost",
    }


@hookimpl
def report_sections(run: "Run", registry: "Registry") -> "list[Report]":
    if run.header.repeats == 1:
        return []
    from judgekit_graders.repeats import sections

    return sections(run, registry)
