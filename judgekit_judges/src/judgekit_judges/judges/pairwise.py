"""Pairwise judges: which of two outputs is better, asked in both orders."""

from collections import Counter
from collections.abc import Awaitable
from typing import Any, Literal, Protocol

import attrs

from judgekit_core import Example, Model, Session
from judgekit_core.toolkit import blind
from judgekit_judges.judges.fields import as_model, check_samples
from judgekit_judges.judges.pairs import PAIR_FIELDS, Side
from judgekit_judges.judges.prompt import build_request, template_hash
from judgekit_judges.judges.replies import ask, models_of, verdict_schema
from judgekit_judges.rubric import Rubric, load_rubric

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
    replies: tuple[str, ...] = ()


class PairwiseJudge(Protocol):
    """Answers for one order. `prefer` may be `async`, and may also take `session`."""

    def prefer(self, first: str, second: str, example: Example) -> Choice | Awaitable[Choice]: ...


def is_pairwise(judge: object) -> bool:
    return hasattr(judge, "prefer")


@attrs.frozen
class Pairwise:
    """Asks a model which of two outputs better meets the rubric."""

    rubric: Rubric = attrs.field(converter=load_rubric)
    model: Model = attrs.field(converter=as_model)
    samples: int = attrs.field(default=1, validator=check_samples)
    """Votes to ask for in each order. An answer needs more than half of them."""

    revision = 1

    def identity(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False) | {"prompt": template_hash(TASK, SCHEMA)}

    async def prefer(self, first: str, second: str, example: Example, session: Session) -> Choice:
        sections = self.rubric.shown(example) | {"first_output": first, "second_output": second}
        replies = [
            await ask(session, self.model, build_request(TASK, self.rubric, sections, SCHEMA, n))
            for n in range(self.samples)
        ]
        votes = [
            (reply.fields["verdict"], reply.fields["reason"])
            if reply.fields
            else (None, reply.problem)
            for reply in replies
        ]
        [(pick, count)] = Counter(pick for pick, _ in votes).most_common(1)
        reason = next(reason for vote, reason in votes if vote == pick)
        if 2 * count <= len(votes):
            pick, reason = None, f"no majority of {len(votes)} votes"
        texts = tuple(reply.completion.text for reply in replies)
        return Choice(pick, reason, models_of(replies), texts)


@attrs.frozen
class Preference:
    """The winner of a pair in each order: `ab` with a shown first, `ba` with b shown first."""

    ab: Side | None
    ba: Side | None
    choices: tuple[Choice, ...] = ()

    @property
    def winner(self) -> Side | None:
        """Agreement is a verdict, disagreement a tie, and a broken reply leaves it unscored."""
        if self.ab is None or self.ba is None:
            return None
        return self.ab if self.ab == self.ba else "tie"

    @property
    def reason(self) -> str:
        if self.winner is None:
            return next((c.reason for c in self.choices if c.pick is None), "no usable answer")
        if self.ab != self.ba:
            return "The answer changed with the order."
        return self.choices[0].reason if self.choices else ""

    @property
    def models(self) -> set[str]:
        """The models that gave a usable answer."""
        return {model for choice in self.choices if choice.pick for model in choice.models}

    @property
    def unanswered(self) -> bool:
        """Whether a call failed, as against a reply that could not be read."""
        return any(choice.pick is None and not all(choice.replies) for choice in self.choices)


async def both_orders(
    judge: PairwiseJudge, a: str, b: str, example: Example, session: Session
) -> Preference:
    """Any pairwise judge's preference, reached without the labels."""
    if a == b:
        return Preference("tie", "tie", (Choice("tie", "The two outputs are the same."),))
    shown = {name: v for name, v in blind(example).fields.items() if name not in PAIR_FIELDS}
    example = attrs.evolve(example, output=None, fields=shown)
    ab = await _one_order(judge, a, b, example, session)
    ba = await _one_order(judge, b, a, example, session)
    return Preference(_side(ab, "a", "b"), _side(ba, "b", "a"), (ab, ba))


def _side(choice: Choice, first: Side, second: Side) -> Side | None:
    return first if choice.pick == "first" else second if choice.pick == "second" else choice.pick


async def _one_order(
    judge: PairwiseJudge, first: str, second: str, example: Example, session: Session
) -> Choice:
    def checked(answer: Any) -> Choice | None:
        return answer if isinstance(answer, Choice) else None

    return await session.consult(judge, judge.prefer, (first, second, example), Choice, checked)
