"""The pointwise judge: one output, one criterion, and a pass, a fail or a rating."""

from typing import Any

import attrs

from judgekit_core import Example, Model, Scale, Session, Traits, Verdict
from judgekit_judges.judges.fields import as_model, check_samples
from judgekit_judges.judges.prompt import build_request, template_hash
from judgekit_judges.judges.replies import Schema, verdict_schema
from judgekit_judges.judges.voting import poll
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
RATING_TASK = """\
Rate the text in the output section on the scale in the rubric, by its description of each level. \
Judge that criterion alone: length, tone and confidence earn nothing unless the rubric asks for \
them. A list in an expected section holds alternatives, any one of which is acceptable.

Reply with one JSON object and nothing else. Its keys, in this order:
- "evidence": the words of the output that decide the matter, quoted exactly, or what is missing
- "reason": one or two sentences that lead from the evidence to the level
- "verdict": the level, one of {}"""


@attrs.frozen
class Pointwise:
    """Asks a model whether an output meets the rubric, or to rate it if that has a `scale`."""

    rubric: Rubric = attrs.field(converter=load_rubric)
    model: Model = attrs.field(converter=as_model)
    samples: int = attrs.field(default=1, validator=check_samples)
    """Votes to ask for. A verdict needs more than half of them, and a rating is their median."""

    @property
    def __traits__(self) -> Traits:
        traits = Traits(revision=1, identity=self._identity, rubric=self.rubric)
        if bounds := self.rubric.scale:
            return attrs.evolve(traits, kind="rating", scale=Scale("rating", bounds=bounds))
        return traits

    def _question(self) -> tuple[str, Schema]:
        if not self.rubric.scale:
            return TASK, SCHEMA
        levels = [str(level) for level in range(self.rubric.scale[0], self.rubric.scale[1] + 1)]
        return RATING_TASK.format(", ".join(f'"{n}"' for n in levels)), verdict_schema(*levels)

    def _identity(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False) | {"prompt": template_hash(*self._question())}

    async def judge(self, output: str, example: Example, session: Session | None = None) -> Verdict:
        """The model's verdict on one output. Without a `session`, nothing is cached."""
        if session is None:
            async with Session() as session:
                return await self.judge(output, example, session)
        sections = self.rubric.shown(example) | {"output": output}
        task, schema = self._question()
        request = build_request(task, self.rubric, sections, schema)
        return await poll(session, self.model, request, self.samples, _vote)


def _vote(verdict: str, reason: str, evidence: str) -> Verdict:
    if verdict.isdecimal():
        return Verdict(None, reason, evidence, label=int(verdict))
    return Verdict(verdict == "pass", reason, evidence)
