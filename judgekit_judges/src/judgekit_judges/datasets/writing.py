"""Plans the cases to ask for, asks the model for each, and checks what it wrote."""

import functools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from judgekit_core import Example, Model, Request, Session
from judgekit_core.toolkit import LABEL_FIELDS, RECORDED_FIELDS, VARIED
from judgekit_judges.datasets import checks, prompts
from judgekit_judges.datasets.documents import Source
from judgekit_judges.datasets.draft import Case, Dropped
from judgekit_judges.datasets.sampling import interleaved, shuffled
from judgekit_judges.judges.quotes import locate
from judgekit_judges.judges.replies import ask

NOT_IN_THE_DOCUMENTS = "The documents do not say."
CALL_FAILED = "the call failed"
_ANSWER_FIELDS = LABEL_FIELDS | RECORDED_FIELDS


@attrs.frozen
class CaseSpec:
    """One case to ask for."""

    kind: str
    source: Source
    passages: tuple[str, ...]


def plan(sources: Sequence[Source], kinds: Sequence[str], seed: int) -> Iterator[CaseSpec]:
    """Yield every possible case, in an order that spreads any prefix over documents and kinds."""
    places = [(source, at) for source in sources for at in range(len(source.passages))]
    places = shuffled(places, lambda place: place[0].passages[place[1]], seed)
    places = interleaved(interleaved(places, lambda p: p[0].name), lambda p: p[0].document)
    overall, used = Counter[str](), Counter[tuple[str, str]]()
    done = set[tuple[str, int, str]]()
    for _ in kinds:
        for source, at in places:
            alone = len(source.passages) == 1
            left = [k for k in kinds if (source.name, at, k) not in done]
            if not (left := [k for k in left if not (alone and k == "two_passages")]):
                continue
            kind = min(left, key=lambda k: (used[source.document, k], overall[k]))
            done.add((source.name, at, kind))
            overall[kind] += 1
            used[source.document, kind] += 1
            pair = (*source.passages, source.passages[0])[at : at + 2]
            yield CaseSpec(kind, source, pair if kind == "two_passages" else pair[:1])


@attrs.frozen
class Writer:
    """Drafts cases with a model. Its methods raise Dropped for a case that fails a check."""

    model: Model
    session: Session
    sources: Sequence[Source] = ()

    async def write(self, spec: CaseSpec) -> Case:
        """Draft one case from the spec's passages."""
        kind, passages = spec.kind, spec.passages
        language = self._languages.of("\n".join(spec.source.passages))
        request = prompts.case_request(kind, passages, language)
        try:
            reply, author = await self._ask(request)
        except Dropped:
            if kind == "unanswerable" and self.session.dry_run:  # count the second call too
                await self._require_unanswered(passages[0][:100], passages[0])
            raise
        question, answer = reply["question"].strip(), reply["answer"].strip()
        text = "\n\n".join(passages)
        quoted = [reply[key] for key in ("quote", "second_quote") if key in reply]
        quotes = list(map(checks.exact_quote, quoted, passages))
        if kind == "unanswerable" and language == "en":
            answer = NOT_IN_THE_DOCUMENTS
        shares_words = kind in ("direct", "two_passages")
        _require(
            question,
            {
                "the question or the answer is empty": question and answer,
                "the quote is not in the source": all(map(locate, quoted, passages)),
                "the quote is too short": all(quotes),
                "the question is in another language": not self._in_other_language(
                    question, language
                ),
                "the question is generic": not checks.is_generic(
                    question, text if shares_words else None
                ),
                "the question gives away its answer": not locate(answer, question),
                "the answer has a number that the quote lacks": kind == "two_passages"
                or checks.numbers(answer) <= checks.numbers(f"{quotes[0]} {question}"),
                "the question is not reworded": kind != "reworded"
                or not checks.copies(question, text),
            },
        )
        if kind == "unanswerable":
            await self._require_unanswered(question, passages[0])
        return {
            "input": question,
            "expected": answer,
            "context": list(passages),
            "quote": quotes if len(quotes) > 1 else quotes[0],
            "source": spec.source.name,
            "slice": kind,
            "cluster": spec.source.name,
            "generated_by": author,
        }

    async def vary(self, item: Example, style: int) -> Case:
        """Return the item with its question reworded, and without any recorded answer or label."""
        language = self._languages.of(" ".join([item.input, *(p.text for p in item.passages)]))
        if self._in_other_language(item.input, language):
            language = self._languages.of(item.input)
        reply, author = await self._ask(prompts.variation_request(item.input, style, language))
        question = reply["question"].strip()
        _require(
            question,
            {
                "the question or the answer is empty": question,
                "the question is in another language": not self._in_other_language(
                    question, language
                ),
                "a number was changed": checks.numbers(question) == checks.numbers(item.input),
            },
        )
        kept = {k: v for k, v in item.fields.items() if k not in _ANSWER_FIELDS}
        case = kept | {
            "input": question,
            "expected": item.expected,
            "context": item.context,
            "slice": "variation",
            "cluster": item.cluster or VARIED + item.id,
            "variation_of": item.id,
            "original": item.input,
            "generated_by": author,
            "reviewed_by": None,
        }
        return {name: value for name, value in case.items() if value is not None}

    def _in_other_language(self, question: str, language: str) -> bool:
        return self._languages.differs(question, language)

    async def _ask(self, request: Request) -> tuple[Mapping[str, Any], str]:
        """The reply's fields, and the name of the model that wrote them."""
        reply = await ask(self.session, self.model, request)
        if reply.fields is None:
            answered = reply.completion.text
            raise Dropped("the reply cannot be read" if answered else CALL_FAILED, reply.problem)
        return reply.fields, reply.completion.model or type(self.model).__name__

    @functools.cached_property
    def _languages(self) -> checks.Languages:
        return checks.Languages()

    @functools.cached_property
    def _index(self) -> checks.Index:
        return checks.Index([passage for source in self.sources for passage in source.passages])

    def _nearest(self, question: str, passage: str) -> list[str]:
        return list(dict.fromkeys([passage, *self._index.nearest(question, 3)]))

    async def _require_unanswered(self, question: str, passage: str) -> None:
        """Raise Dropped if any of the most similar passages answers the question."""
        request = prompts.look_up_request(question, self._nearest(question, passage))
        reply, _ = await self._ask(request)
        _require(question, {"the documents do answer it": reply["answered"] == "no"})


def _require(question: str, conditions: Mapping[str, object]) -> None:
    """Raise Dropped for the first condition that does not hold. Each key names its failure."""
    for reason, holds in conditions.items():
        if not holds:
            raise Dropped(reason, question)
