"""The claims judge: splits an answer into claims, and checks each against the context."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from judgekit_core import Example, Model, Session, Traits, Unscored, Verdict
from judgekit_core.toolkit import NOT_CALLED, as_text, parse_label
from judgekit_judges.judges import pointwise
from judgekit_judges.judges.fields import as_model, check_samples
from judgekit_judges.judges.prompt import build_request, template_hash
from judgekit_judges.judges.quotes import locate
from judgekit_judges.judges.replies import TEXT, Reply, ask, object_schema, verdict_with
from judgekit_judges.judges.voting import majority
from judgekit_judges.rubric import STARTERS, Rubric, load_rubric, without_scale
from judgekit_judges.sentences import sentences

MAX_CLAIMS = 200

ATOMIC = Rubric(
    "atomic claims",
    "1",
    "A claim states one fact and can be understood alone: it names what it is about, and has no "
    "pronouns. It keeps the output's language, names, numbers, negations and hedges. Greetings, "
    "questions, offers of help and statements of not knowing are not claims.",
)
SPLIT_SCHEMA = object_schema(claims={"type": "array", "items": TEXT})
SPLIT_TASK = """\
List every claim that the text in the output section makes, as the rubric defines a claim. Add \
nothing, leave nothing out, and do not judge whether a claim is true. An input section is there \
only to show what the output refers to.

Reply with one JSON object and nothing else. Its one key:
- "claims": a list of sentences, which is empty when the output makes no claim"""

CHECK_SCHEMA = object_schema(
    checks={
        "type": "array",
        "items": object_schema(
            number={"type": "integer"},
            passage=TEXT,
            quote=TEXT,
            reason=TEXT,
            verdict={**TEXT, "enum": ["supported", "unsupported"]},
        ),
    }
)
CHECK_TASK = """\
The context section holds passages by id, and the claims section holds numbered claims. Decide \
for each claim whether the context supports it, by the standard in the rubric.

Reply with one JSON object and nothing else. Its one key is "checks", a list with exactly one \
object for each claim. The keys of each, in this order:
- "number": the claim's number
- "passage": the id of the passage that supports it, or ""
- "quote": one unbroken stretch of that passage that supports it, copied exactly, or ""
- "reason": one sentence that leads from the quote to the verdict
- "verdict": either "supported" or "unsupported\""""

NO_CLAIM = Rubric(
    "no claim",
    "1",
    "The output states no fact: it only greets, asks, offers help, declines or says that it does "
    "not know. Fail it when it states or implies any fact, even in one word.",
)


def _starter() -> Rubric:
    return load_rubric(STARTERS / "faithfulness.md")


@attrs.frozen
class Claims:
    """Passes an answer when the context supports every claim in it."""

    model: Model = attrs.field(converter=as_model)
    rubric: Rubric = attrs.field(
        factory=_starter, converter=load_rubric, validator=without_scale, kw_only=True
    )
    samples: int = attrs.field(default=1, validator=check_samples, kw_only=True)
    """Votes to ask for on each claim. The answer is split once."""

    @property
    def __traits__(self) -> Traits:
        return Traits(revision=1, identity=self._identity, rubric=self.rubric)

    def _identity(self) -> dict[str, Any]:
        prompts = [
            template_hash(SPLIT_TASK + ATOMIC.text, SPLIT_SCHEMA),
            template_hash(CHECK_TASK, CHECK_SCHEMA),
            template_hash(pointwise.TASK + NO_CLAIM.text, pointwise.SCHEMA),
        ]
        return attrs.asdict(self, recurse=False) | {"prompt": " ".join(prompts)}

    async def judge(self, output: str, example: Example, session: Session | None = None) -> Verdict:
        """The verdict on one answer, with a row for each claim in `details["claims"]`."""
        if session is None:
            async with Session() as session:
                return await self.judge(output, example, session)
        if example.context is None:
            raise Unscored("the item has no `context` to check the claims against")
        shown, passages = self.rubric.shown(example), _passages(example)
        weak = {"weak_context": not passages or _is_marked_weak(example)}
        if not output.strip():
            return Verdict(False, "the output is empty", details={"claims": [], **weak})
        question = {} if example.input is None else {"input": as_text(example.input)}
        asked = question | {"output": output}
        split = await ask(
            session, self.model, build_request(SPLIT_TASK, ATOMIC, asked, SPLIT_SCHEMA)
        )
        replies: list[Reply] = []
        if split.fields is None:
            verdict = split.unusable("splitting into claims: ")
            if split.problem == NOT_CALLED and passages:  # so that the bill has the checks too
                await self._check(sentences(output), passages, shown, session, stand_in=True)
        elif len(claims := _distinct(split.fields["claims"])) > MAX_CLAIMS:
            verdict = Verdict(None, f"the answer has more than the limit of {MAX_CLAIMS} claims")
        elif not claims:
            verdict, replies = await self._confirm_none(asked, session)
        else:
            verdict, replies = await self._check(claims, passages, shown, session)
        return verdict_with(verdict, [split, *replies], **weak)

    async def _confirm_none(
        self, asked: Mapping[str, str], session: Session
    ) -> tuple[Verdict, list[Reply]]:
        """Declining is faithful. But an empty list is also what a model that gave up returns."""
        request = build_request(pointwise.TASK, NO_CLAIM, asked, pointwise.SCHEMA)
        reply = await ask(session, self.model, request)
        if reply.fields and reply.fields["verdict"] == "pass":
            return Verdict(True, "the answer makes no claim", details={"claims": []}), [reply]
        if not reply.fields:
            return reply.unusable("no claims were listed, and "), [reply]
        why = "no claims were listed, and a second call found that the answer does state facts"
        return Verdict(None, why), [reply]

    async def _check(
        self,
        claims: Sequence[str],
        passages: Mapping[str, str],
        shown: Mapping[str, str],
        session: Session,
        stand_in: bool = False,
    ) -> tuple[Verdict, list[Reply]]:
        if not passages:
            return _verdict([_row(claim, "the context is empty") for claim in claims], {}), []
        numbered = [{"number": n, "claim": claim} for n, claim in enumerate(claims, 1)]
        sections = {**shown, "context": as_text(passages), "claims": as_text(numbered)}
        request = build_request(CHECK_TASK, self.rubric, sections, CHECK_SCHEMA)
        replies = [
            await ask(
                session,
                self.model,
                attrs.evolve(request, sample=sample, stand_in=stand_in),
                lambda fields: _check_numbers(fields["checks"], len(claims)),
            )
            for sample in range(self.samples)
        ]
        rows = []
        for votes in zip(*(_votes(reply, claims, passages) for reply in replies), strict=True):
            if (vote := majority(votes)).details is None:
                return attrs.evolve(vote, reason=f"checking the claims: {vote.reason}"), replies
            rows.append(vote.details)
        return _verdict(rows, passages), replies


def _passages(example: Example) -> dict[str, str]:
    """The passages that have any text. Chunks of one document often share its id."""
    passages: dict[str, str] = {}
    for position, passage in enumerate(example.passages, 1):
        if passage.text.strip():
            passages[f"{passage.id}#{position}" if passage.id in passages else passage.id] = (
                passage.text
            )
    return passages


def _is_marked_weak(example: Example) -> bool:
    for field, weak in (("weak_context", True), ("unanswerable", True), ("answerable", False)):
        try:
            if (label := parse_label(example.get(field))) is not None:
                return label == weak
        except ValueError:
            raise Unscored(f"the item's `{field}` is neither true nor false") from None
    return False


def _distinct(claims: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, claims))))


def _check_numbers(checks: Sequence[Mapping[str, str]], count: int) -> None:
    if len(checks) != count:
        raise Unscored(f"the reply has {len(checks)} verdicts for {count} claims")
    if {check["number"].strip() for check in checks} != {str(n + 1) for n in range(count)}:
        raise Unscored(f"the verdicts are not numbered from 1 to {count}")


def _votes(reply: Reply, claims: Sequence[str], passages: Mapping[str, str]) -> list[Verdict]:
    """One reply's vote on each claim, with the claim's row as its details."""
    if reply.fields is None:
        return [reply.unusable()] * len(claims)
    checks = sorted(reply.fields["checks"], key=lambda check: int(check["number"]))
    rows = [_verified(*pair, passages) for pair in zip(claims, checks, strict=True)]
    return [Verdict(row["supported"], details=row) for row in rows]


def _verified(claim: str, check: Mapping[str, str], passages: Mapping[str, str]) -> dict[str, Any]:
    """The model's word is not enough: support is a quote that code can find."""
    if check["verdict"] != "supported":
        return _row(claim, check["reason"])
    for name in sorted(passages, key=lambda name: name != check["passage"]):
        if span := locate(check["quote"], passages[name]):
            start, end = span
            found = {
                "passage": name,
                "quote": passages[name][start:end],
                "start": start,
                "end": end,
            }
            return _row(claim, check["reason"]) | {"supported": True, **found}
    reason = f"the judge's quote is not in the context: {check['quote']!r:.200}"
    return _row(claim, reason) | {"misquoted": True}


def _row(claim: str, reason: str) -> dict[str, Any]:
    no_span = dict.fromkeys(("passage", "quote", "start", "end"))
    return {"claim": claim, "supported": False, **no_span, "reason": reason}


def _verdict(rows: Sequence[Mapping[str, Any]], passages: Mapping[str, str]) -> Verdict:
    cited = {row["passage"]: passages[row["passage"]] for row in rows if row["supported"]}
    unsupported = [row for row in rows if not row["supported"]]
    # A reader needs the whole context to check that a claim is not in it.
    cited = dict(passages) if unsupported else cited
    reason = f"{len(rows) - len(unsupported)} of {len(rows)} claims are supported"
    evidence = unsupported[0]["claim"] if unsupported else ""
    reason += f". Not {evidence!r}: {unsupported[0]['reason']}" if unsupported else ""
    return Verdict(not unsupported, reason, evidence, details={"claims": rows, "passages": cited})
