"""Graders that match text: `exact`, `normalized`, `regex` and `contains`."""

from collections.abc import Mapping
from typing import Any, ClassVar

import attrs

from judgekit_core import Example, Grade, InputError, Traits, Unscored
from judgekit_core.toolkit import as_text
from judgekit_graders.base import (
    EMPTY,
    PASS,
    PASS_FAIL,
    TextGrader,
    accepted_texts,
    fail,
    listed,
    missing,
    quoted,
)
from judgekit_graders.patterns import check_pattern, compiled, matches_whole
from judgekit_graders.values import parse_json, same
from judgekit_graders.words import answer_words, has_phrase, phrases_setting, words

_DIFFERENT = fail("not the expected answer")
# A bullet or dash that touches a word must not hide a forbidden phrase. C++ is still not C.
_STRAY_MARKS = r"(?<!\S)[-+.]++(?=\p{L}{2})|(?<=\p{L}{3})[-+#]++"


@attrs.frozen
class Exact(TextGrader[tuple[Any, ...]]):
    """Passes when the answer equals an accepted one, ignoring whitespace at its ends."""

    __traits__: ClassVar[Traits] = Traits(revision=2, scale=PASS_FAIL)

    def reference(self, example: Example) -> tuple[Any, ...]:
        if type(example.expected) is str and example.expected.strip():  # the usual case, quickly
            return (example.expected,)
        if accepted := tuple(v for v in example.accepted if v is not None and as_text(v).strip()):
            return accepted
        raise missing()

    def check(self, answer: str, reference: tuple[Any, ...]) -> Grade:
        answer = answer.strip()
        for value in reference:
            if answer == value.strip() if isinstance(value, str) else _is_json_of(answer, value):
                return PASS
        return _DIFFERENT


def _is_json_of(answer: str, value: Any) -> bool:
    if not isinstance(value, Mapping | list | tuple):
        return answer == as_text(value)
    try:
        return same(parse_json(answer), value)
    except ValueError:
        return False


@attrs.frozen
class Normalized(TextGrader[set[str]]):
    """Passes when the answer equals an accepted one, ignoring case, spacing and punctuation."""

    __traits__: ClassVar[Traits] = Traits(revision=2, scale=PASS_FAIL)

    ignore_article: bool = True

    def reference(self, example: Example) -> set[str]:
        if accepted := accepted_texts(example):
            return set(map(self._form, accepted))
        raise missing()

    def check(self, answer: str, reference: set[str]) -> Grade:
        return PASS if self._form(answer) in reference else _DIFFERENT

    def _form(self, text: str) -> str:
        form = answer_words(text) if self.ignore_article else words(text)
        return form.replace(" ' ", "") or text.strip()  # punctuation alone is the answer itself


@attrs.frozen
class Regex(TextGrader[list[str]]):
    """Passes when the whole answer matches `pattern`, or else the pattern in `expected`."""

    __traits__: ClassVar[Traits] = Traits(revision=2, scale=PASS_FAIL)

    pattern: str | None = attrs.field(default=None, validator=check_pattern)

    def reference(self, example: Example) -> list[str]:
        if self.pattern is not None:
            return [self.pattern]
        if not (patterns := accepted_texts(example)):
            raise Unscored("the item has no `expected`, and the grader has no `pattern`")
        try:
            for pattern in patterns:
                compiled(pattern)
        except InputError as error:
            raise Unscored(f"the item's `expected`: {error}") from None
        return patterns

    def check(self, answer: str, reference: list[str]) -> Grade:
        if any(matches_whole(pattern, answer.strip()) for pattern in reference):
            return PASS
        return fail(f"the whole answer does not match {listed(reference)}")


@attrs.frozen
class Contains(TextGrader[list[str]]):
    """Passes with every `required` phrase (or else an accepted answer) and no `forbidden` one."""

    __traits__: ClassVar[Traits] = Traits(revision=2, scale=PASS_FAIL)

    required: tuple[str, ...] | None = phrases_setting()
    forbidden: tuple[str, ...] | None = phrases_setting()
    whole_words: bool = True

    def __attrs_post_init__(self) -> None:
        if self.required == () and not self.forbidden:
            raise InputError("there is nothing to check. Give `required` or `forbidden` a phrase.")

    def reference(self, example: Example) -> list[str]:
        if self.required is not None:
            return []
        accepted = [form for text in accepted_texts(example) if (form := answer_words(text))]
        if not accepted and (example.accepted or not self.forbidden):
            raise missing()
        return accepted

    def check(self, answer: str, reference: list[str]) -> Grade:
        if not (text := words(answer)):
            return EMPTY
        bare = compiled(_STRAY_MARKS).sub("", text) if self.forbidden else ""
        for phrase in self.forbidden or ():
            if self._has(text, form := words(phrase)) or self._has(bare, form):
                return fail(f"has the forbidden phrase {quoted(phrase)}")
        if absent := [p for p in self.required or () if not self._has(text, words(p))]:
            return fail(f"lacks {listed(absent)}")
        if reference and not any(self._has(text, form) for form in reference):
            return fail("does not contain an accepted answer")
        return PASS

    def _has(self, text: str, phrase: str) -> bool:
        return has_phrase(text, phrase) if self.whole_words else phrase in text
