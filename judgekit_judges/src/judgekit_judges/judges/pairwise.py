"""The pairwise judge: which of two outputs is better."""

from collections.abc import Mapping
from typing import Any, Literal

import attrs

from judgekit_core import Example, Model, Session, Traits, Verdict
from judgekit_judges.judges.fields import as_model, check_samples
from judgekit_judges.judges.prompt import build_request, template_hash
from judgekit_judges.judges.replies import verdict_schema
from judgekit_judges.judges.voting import poll
from judgekit_judges.rubric import Rubric, as_passages, load_rubric, without_scale

SCHEMA = verdict_schema("first", "second", "tie")
TASK = """\
Decide which of the texts in the first_output and second_output sections better meets the \
criterion in the rubric. Judge that criterion alone: their order means nothing, and length, tone \
and confidence earn nothing unless the rubric asks for them. A list in an expected section holds \
alternatives, any one of which is acceptable.

Reply with one JSON object and nothing else. Its keys, in this order:
- "evidence": the words of the outputs that decide the matter, quoted exactly
- "reason": one or two sentences that lead from the evidence to the verdict
- "verdict": "first", "second", or "tie" when neither is better"""


@attrs.frozen
class Choice:
    """A pairwise judge's answer for one order."""

    pick: Literal["first", "second", "tie"] | None = attrs.field(
        validator=attrs.validators.in_(("first", "second", "tie", None))
    )
    """None when the judge gave no usable answer; `reason` then says why."""
    reason: str = ""
    models: tuple[str, ...] = ()
    """The models that answered, as their provider named them."""
    failed: bool = False
    """A call failed, so the missing answer says nothing about the judge's quality."""
    sent: Mapping[str, Any] | None = None
    """The `Completion.sent` of its calls."""


@attrs.frozen
class Pairwise:
    """Asks a model which of two outputs better meets the rubric."""

    rubric: Rubric = attrs.field(converter=load_rubric, validator=without_scale)
    model: Model = attrs.field(converter=as_model)
    samples: int = attrs.field(default=1, validator=check_samples)
    """Votes to ask for in each order. An answer needs more than half of them."""

    @property
    def __traits__(self) -> Traits:
        return Traits(revision=1, identity=self._identity, kind="pairwise", rubric=self.rubric)

    def _identity(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False) | {"prompt": template_hash(TASK, SCHEMA)}

    async def prefer(
        self, first: str, second: str, example: Example, session: Session | None = None
    ) -> Choice:
        """The model's choice for one order. Without a `session`, nothing is cached."""
        if session is None:
            async with Session() as session:
                return await self.prefer(first, second, example, session)
        sections = self.rubric.shown(example)
        if own_contexts := "first_context" in example.fields and "context" in sections:
            del sections["context"]
        for place, output in (("first", first), ("second", second)):
            if own_contexts:
                sections[f"{place}_context"] = as_passages(example.get(f"{place}_context"))
            if turns := example.fields.get(f"{place}_conversation"):
                sections[f"{place}_conversation"] = turns
            sections[f"{place}_output"] = output
        request = build_request(TASK, self.rubric, sections, SCHEMA)
        won = await poll(session, self.model, request, self.samples, _vote)
        pick: Any = won.label
        return Choice(pick, won.reason, won.models, won.failed, won.sent)


def _vote(verdict: str, reason: str, evidence: str) -> Verdict:
    return Verdict(None, reason, evidence, label=verdict)
