"""The `recall_at_k` grader."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Literal

import attrs

from judgekit_core import Example, Grade, InputError, Scale, Traits, Unscored
from judgekit_core.toolkit import parse_id
from judgekit_graders.base import TextGrader, listed
from judgekit_graders.values import from_cell, parse_json

_SEPARATOR = re.compile(r"[,;\n]")


@attrs.frozen
class _Retrieval:
    relevant: list[str]
    context: Sequence[Any] | None
    """None when the ranking is to be read from the output."""


@attrs.frozen
class RecallAtK(TextGrader[_Retrieval]):
    """Scores the share of the item's relevant ids that are among the first `k` retrieved."""

    __traits__: ClassVar[Traits] = Traits(
        revision=2, scale=Scale("share"), references=("relevant",)
    )

    k: int = attrs.field(default=5)
    retrieved: Literal["auto", "context", "output"] = attrs.field(
        default="auto", validator=attrs.validators.in_(("auto", "context", "output"))
    )

    @k.validator
    def _check_k(self, _: object, k: int) -> None:
        if k < 1:
            raise InputError(f"setting 'k': write a whole number of 1 or more, not {k}.")

    def reference(self, example: Example) -> _Retrieval:
        try:
            relevant = _relevant(from_cell(example.get("relevant", example.expected)))
        except ValueError as error:
            raise Unscored(f"the item's relevant ids are not usable: {error}") from None
        if not relevant:
            raise Unscored("recall is undefined, as `relevant` or `expected` names no passage")
        context = example.context
        if context is None and self.retrieved == "context":
            raise Unscored("the item has no `context`. Have the system return an Answer with one")
        if context is None or self.retrieved == "output":
            return _Retrieval(relevant, None)
        passages = context if isinstance(context, list | tuple) else [context]
        if any(isinstance(passage, Mapping) and "id" not in passage for passage in passages):
            raise Unscored('a retrieved passage has no id. Return each as {"id": ..., "text": ...}')
        return _Retrieval(relevant, passages)

    def check(self, answer: str, reference: _Retrieval) -> Grade:
        source, ranked = "passages", reference.context
        if ranked is None:
            source, ranked = "ids of the output", _ranking(answer)
        # Repeats and entries with no id use up their places.
        top = {_id_or_none(entry) for entry in ranked[: self.k]}
        missed = [name for name in reference.relevant if name not in top]
        return Grade(
            score=(len(reference.relevant) - len(missed)) / len(reference.relevant),
            reason=f"not in the first {self.k} {source}: {listed(missed)}" if missed else "",
        )


def _relevant(value: Any) -> list[str]:
    if isinstance(value, Mapping):  # graded judgements: id to relevance
        value = [name for name, relevance in value.items() if relevance]
    elif isinstance(value, str):
        value = _split(value)
    elif not isinstance(value, list | tuple):
        value = [] if value is None else [value]
    return list(dict.fromkeys(map(_id, value)))


def _ranking(text: str) -> list[Any]:
    with suppress(ValueError):
        if isinstance(value := parse_json(text), list):
            return value
    return _split(text)


def _split(text: str) -> list[str]:
    return [part for part in _SEPARATOR.split(text) if part.strip()]


def _id(entry: Any) -> str:
    return parse_id(entry.get("id") if isinstance(entry, Mapping) else entry)


def _id_or_none(entry: Any) -> str | None:
    try:
        return _id(entry)
    except ValueError:
        return None
