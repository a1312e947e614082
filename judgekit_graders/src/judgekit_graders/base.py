"""The steps that graders share: read the item, extract the answer, check it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Generic, TypeVar

import attrs

from judgekit_core import Example, Grade, Response, Scale, Unscored
from judgekit_core.toolkit import as_text, is_plain, parse_answer
from judgekit_graders.patterns import check_pattern, last_capture

Reference = TypeVar("Reference")

PASS_FAIL = Scale("pass_fail")
PASS = Grade(passed=True)
EMPTY = Grade(passed=False, reason="the answer is empty")
NO_MATCH = Grade(passed=False, reason="`extract` matches nothing in the output")
_SHOWN_CHARS, _SHOWN_VALUES = 60, 5


@attrs.frozen
class TextGrader(ABC, Generic[Reference]):
    """A grader that compares the final text, or the part that `extract` picks, with a reference."""

    extract: str | None = attrs.field(default=None, kw_only=True, validator=check_pattern)

    def grade(self, output: str, example: Example) -> Grade:
        """Grades the final text of `output`, which may still hold reasoning or a conversation."""
        try:
            # First, so that an item which cannot be graded is unscored whatever the output.
            reference = self.reference(example)
            text = output if is_plain(output) else response_of(output, example).text
            answer = text if self.extract is None else last_capture(self.extract, text)
            return NO_MATCH if answer is None else self.check(answer, reference)
        except Unscored as reason:
            return Grade.unscored(str(reason))

    @abstractmethod
    def reference(self, example: Example) -> Reference:
        """What answers to this item are checked against. Raises Unscored when it has none."""

    @abstractmethod
    def check(self, answer: str, reference: Reference) -> Grade:
        """Grades the answer against what `reference` returned."""


def response_of(output: str, example: Example) -> Response:
    """The parsed answer: the harness's own, or else `output` parsed now. Raises Unscored."""
    response = example.response
    return response if response is not None and response.text == output else parse_answer(output)


def fail(reason: str) -> Grade:
    """A failing grade with its reason."""
    return Grade(passed=False, reason=reason)


def accepted_texts(example: Example) -> list[str]:
    """The item's accepted answers as text, without the null and blank ones."""
    texts = (as_text(value).strip() for value in example.accepted if value is not None)
    return [text for text in texts if text]


def missing(field: str = "expected") -> Unscored:
    """The error to raise for an item that lacks a usable `field`."""
    return Unscored(f"the item has no usable `{field}`")


def clipped(text: str, limit: int = _SHOWN_CHARS) -> str:
    """The text, cut to `limit` characters with an ellipsis."""
    return text if len(text) <= limit else f"{text[:limit]}…"


def quoted(text: str) -> str:
    """The start of the text, in quotes."""
    return repr(clipped(text))


def listed(texts: Iterable[str]) -> str:
    """The first few distinct texts, quoted, for a reason that stays short."""
    distinct = list(dict.fromkeys(texts))
    shown = ", ".join(map(quoted, distinct[:_SHOWN_VALUES]))
    return f"{shown} and {more} more" if (more := len(distinct) - _SHOWN_VALUES) > 0 else shown
