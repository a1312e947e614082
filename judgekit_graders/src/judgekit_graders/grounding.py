"""Graders that check an answer against its context: `citations` and `numbers_grounded`."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import ClassVar

import attrs

from judgekit_core import Example, Grade, Passage, Traits
from judgekit_core.toolkit import as_text
from judgekit_graders.abstention import declines, is_answerable
from judgekit_graders.base import EMPTY, PASS, PASS_FAIL, TextGrader, fail, listed, missing
from judgekit_graders.numerals import Notation, check_locale, notation
from judgekit_graders.patterns import captures, check_pattern, compiled
from judgekit_graders.units import Unit, conflict
from judgekit_graders.words import phrases_setting, words

_BRACKETS = r"[\[【]\^?([^\[\]【】\n]{1,200})[\]】](?!\((?:https?:|mailto:|[/#]))"
_RANGE = re.compile(r"([0-9]{1,3}) ?[-–] ?([0-9]{1,3})")
_LIST_NUMBER = re.compile(r"^[ \t]{0,12}([0-9]{1,3})[.)] (?=\D)", re.MULTILINE)


@attrs.frozen
class _Sources:
    ids: frozenset[str]
    may_decline: bool


@attrs.frozen
class Citations(TextGrader[_Sources]):
    """Passes when the answer has a citation, and every citation names a passage of the context."""

    __traits__: ClassVar[Traits] = Traits(revision=2, scale=PASS_FAIL)

    pattern: str = attrs.field(default=_BRACKETS, validator=check_pattern)
    refusals: tuple[str, ...] | None = phrases_setting()

    def reference(self, example: Example) -> _Sources:
        ids = frozenset(passage.id for passage in _passages(example))
        return _Sources(ids, may_decline=is_answerable(example) is False)

    def check(self, answer: str, reference: _Sources) -> Grade:
        marks = dict.fromkeys(captures(self.pattern, answer))
        if unknown := [name for mark in marks for name in _unknown(mark, reference.ids)]:
            return fail(f"cites {listed(unknown)}, which the context does not have")
        if not marks:
            excused = reference.may_decline and declines(answer, self.refusals)
            return PASS if excused else fail("cites nothing")
        if set(words(answer).split()) <= set(words(" ".join(marks)).split()) | set("[]^"):
            return fail("has citations and no answer")
        return PASS


@attrs.frozen
class _Known:
    ids: frozenset[str]
    numbers: Mapping[Decimal | str, set[Unit]]
    """The units in which the context gives each number."""

    def has(self, readings: Sequence[Decimal | str], unit: Unit) -> bool:
        given = (other for value in readings for other in self.numbers.get(value, ()))
        return any(not conflict(unit, other) for other in given)


@attrs.frozen
class NumbersGrounded(TextGrader[_Known]):
    """Passes when every number in the answer is in the context, and not in another unit there."""

    __traits__: ClassVar[Traits] = Traits(revision=2, scale=PASS_FAIL)

    include_input: bool = False
    locale: str | None = attrs.field(default=None, validator=check_locale)

    def reference(self, example: Example) -> _Known:
        passages, written = _passages(example), notation(self.locale)
        texts = [passage.text for passage in passages]
        if self.include_input and example.input is not None:
            texts.append(as_text(example.input))
        numbers: dict[Decimal | str, set[Unit]] = defaultdict(set)
        for text in texts:
            for _, readings, unit in _numbers(text, written):
                # A date or a time also supports its parts: 12/05/2024 has 2024.
                joined = isinstance(readings[0], str) and re.search(
                    r"\d[.:/]\d+[.:/]\d|\d:\d|\d/\d", readings[0]
                )
                parts = re.findall(r"\d+", str(readings[0])) if joined else []
                for value in (*readings, *map(Decimal, parts)):
                    numbers[value].add(unit)
        return _Known(frozenset(passage.id for passage in passages), numbers)

    def check(self, answer: str, reference: _Known) -> Grade:
        if not answer.strip():
            return EMPTY
        prose = compiled(_BRACKETS).sub(
            lambda mark: mark[0] if _unknown(mark[1], reference.ids) else " ", answer
        )
        found = _numbers(_without_numbering(prose), notation(self.locale))
        if ungrounded := [text for text, values, unit in found if not reference.has(values, unit)]:
            return fail(f"the context does not have {listed(ungrounded)}")
        return PASS


def _passages(example: Example) -> tuple[Passage, ...]:
    """An empty list is a context: it is what a retriever that found nothing returns."""
    if example.context is None:
        raise missing("context")
    return example.passages


def _unknown(mark: str, ids: Collection[str]) -> list[str]:
    """What one citation, such as `a`, `a, b` or `1-3`, names that is not a passage."""
    if mark.strip() in ids:
        return []
    names = (name.strip() for name in re.split("[,;]", mark))
    return [name for name in names if name not in ids and not _is_range_of(name, ids)]


def _is_range_of(name: str, ids: Collection[str]) -> bool:
    ends = _RANGE.fullmatch(name)
    numbers = range(int(ends[1]), int(ends[2]) + 1) if ends else ()
    return bool(numbers) and all(str(number) in ids for number in numbers)


def _numbers(text: str, written: Notation) -> Iterator[tuple[str, Sequence[Decimal | str], Unit]]:
    """Each number's text, readings and unit. A time, a date or a version reads as its text."""
    for numeral in written.numerals(text):
        if numeral.value is not None:
            yield numeral.with_unit, numeral.readings, numeral.unit
        elif re.fullmatch(r"\d+(?:,\d+)+", numeral.text):  # a list with no spaces, as in JSON
            yield from ((part, [Decimal(part)], Unit()) for part in numeral.text.split(",") if part)
        else:
            yield numeral.text, [numeral.text], Unit()


def _without_numbering(text: str) -> str:
    """The text without the numbers of a list's items, which count up from 1."""
    highest = 0

    def remove(item: re.Match[str]) -> str:
        nonlocal highest
        if not 1 <= int(item[1]) <= highest + 1:
            return item[0]
        highest = max(highest, int(item[1]))
        return ""

    return _LIST_NUMBER.sub(remove, text)
