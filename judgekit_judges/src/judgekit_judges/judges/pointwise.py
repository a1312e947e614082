"""The pointwise judge: one output, one criterion, pass or fail."""

from typing import Any

import attrs

from judgekit_core import Example, Model, Session, Verdict
from judgekit_judges.judges.fields import as_model, check_samples
from judgekit_judges.judges.prompt import build_request, template_hash
from judgekit_judges.judges.replies import Reply, ask, models_of, transcript, verdict_schema
from judgekit_judges.judges.voting import majority
from judgekit_judges.rubric import Rubric, load_rubric

SCHEMA = verdict_schema("pass", "fail")
TASK = """\
Decide whether the text in the output section meets the criterion in the rubric. Judge that \
criterion alone: length, tone and confidence earn nothing unless the rubric asks for them. A list \
in an expected section holds alternatives, any one of which is acceptable.

Reply with one JSON object and nothing else. Its keys, in this order:
- "evidence": the words of the output that decide the matter, quoted exactly, or what is missing
- "reason": one or two sentences that lead from the evidence to the verdict
- "verdict": either "pass" or "fail\""""


@attrs.frozen
class Pointwise:
    """Asks a model whether an output meets the rubric."""

    rubric: Rubric = attrs.field(converter=load_rubric)
    model: Model = attrs.field(converter=as_model)
    samples: int = attrs.field(default=1, validator=check_samples)
    """Votes to ask for. A verdict needs more than half of them."""

    revision = 1

    def identity(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False) | {"prompt": template_hash(TASK, SCHEMA)}

    async def judge(self, output: str, example: Example, session: Session) -> Verdict:
        sections = self.rubric.shown(example) | {"output": output}
        replies = [
            await ask(session, self.model, build_request(TASK, self.rubric, sections, SCHEMA, n))
            for n in range(self.samples)
        ]
        won = majority([_vote(reply) for reply in replies])
        return Verdict(
            won.passed, won.reason, won.evidence, models_of(replies), transcript(replies)
        )


def _vote(reply: Reply) -> Verdict:
    if (fields := reply.fields) is None:
        return Verdict(None, reply.problem)
    return Verdict(fields["verdict"] == "pass", fields["reason"], fields["evidence"])
