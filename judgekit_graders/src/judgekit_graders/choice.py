"""The `choice` grader."""

import re
from collections.abc import Mapping
from functools import cached_property
from string import ascii_uppercase
from typing import Any, ClassVar, Literal

import attrs
from attrs.validators import in_

from judgekit_core import Example, Grade, Traits, Unscored
from judgekit_core.toolkit import as_text
from judgekit_graders.base import EMPTY, PASS, PASS_FAIL, TextGrader, fail, missing, quoted
from judgekit_graders.marked import first_sentence, marks
from judgekit_graders.values import from_cell
from judgekit_graders.words import answer_words, has_phrase, words

_MARKUP = re.compile(r"\\(?:text|math)[a-z]{0,2}\b|\\[()\[\]]|[*_`${}\"“”]|(?<!\w)'|'(?!\w)")
_NAME = r"(?:(?i:option|choice|letter) )?"
_ONLY_LETTER = re.compile(rf"\s*{_NAME}[(\[]?([A-Za-z])[)\]]?[.:!]?\s*")
_ONLY_NUMBER = re.compile(r"\s*((?i:option|choice) )?[(\[]?(\d{1,2})[)\]]?\.?\s*")
# "A" and "I" are also words, so they count only where a word would not fit.
_LETTER = (
    r"(?:[(\[]([A-Za-z])[)\]]|\b([a-z])\)"
    r"|(?<![\w°'/+-])(?![AI] (?!(?:is|as|because|since|or|and)\b)\w)"
    r"([A-Z])(?![\w'’+#]|[-.]\w))"
)
_LETTERS = re.compile(_LETTER)
_LEADING = re.compile(rf"\s*{_NAME}{_LETTER}")
_ANOTHER = re.compile(
    rf"\)?(?:,? (?:or|and|&)(?: (?:maybe|perhaps|possibly))? |, ?|/){_NAME}{_LETTER}"
)
_LABELLED_LINE = re.compile(r"(?m)^\s*\(?([A-Za-z])(?:[).:] |[).]?$)")
_LETTER_AND_REASON = re.compile(r"\(?[A-Z]\)?,? (?:because|since|as)\b")
_CHOOSES = re.compile(
    r"\b(?i:I(?:['’]d|['’]ll| would| will)? (?:say|choose|pick|select|go with)|going with"
    r"|I think it(?: is|['’]s)|my (?:choice|pick) is):? "
)
_IS_RIGHT = re.compile(rf"{_LETTER} is (?:the )?(?:correct|right|best|answer)\b")
_NEGATION = re.compile(
    r"(?i)\b(?:not|cannot|no|never|neither|nor|except|wrong|incorrect|out|false|unlikely|besides"
    r"|(?:any\w*|every\w*|all)(?: \w+)? but|(?:other|rather) than|instead of|(?:apart|aside) from"
    r"|exclud\w+|eliminat\w+)\b|n['’]t\b|[≠¬]"
)
# A clause that the reply denies, as in "I don't think the answer is C".
_DENIED_CLAUSE = re.compile(
    r"t (?<=n[o'’]t )(?:think|believe|true that|the case that)\b"
    r"(?:(?! (?:but|so|and|because|since) )[^.,;:\n]){0,200}"
)
_SHORT_REPLY_CHARS = 300


class _Options(list[str]):
    """The options' texts."""

    @cached_property
    def forms(self) -> list[str]:
        """Each as normalised words."""
        return list(map(answer_words, self))


@attrs.frozen
class _Question:
    options: _Options
    """Empty when the item lists none."""
    accepted: set[int]


@attrs.frozen
class Choice(TextGrader[_Question]):
    """Passes when the answer picks the expected option of a multiple-choice question, and no other.

    The item's `choices` lists the options. `expected` is a letter, an index or an option's text."""

    __traits__: ClassVar[Traits] = Traits(revision=1, scale=PASS_FAIL, references=("choices",))

    first_index: int = attrs.field(default=0, validator=in_((0, 1)))
    """The index of option A."""
    expected_as: Literal["auto", "index", "text"] = attrs.field(
        default="auto", validator=in_(("auto", "index", "text"))
    )
    """How to read an `expected` that could be either, as when the options are numbers."""

    def reference(self, example: Example) -> _Question:
        options = _options(example.get("choices"))
        values = [
            value for value in example.accepted if value is not None and as_text(value).strip()
        ]
        if not values:
            raise missing()
        accepted = {self._expected(value, options) for value in values}
        return _Question(_Options(map(as_text, options)), accepted)

    def _expected(self, value: Any, options: list[Any]) -> int:
        text = as_text(value).strip().removesuffix(".0")
        texts = _Options(as_text(option).strip().removesuffix(".0") for option in options)
        found = set()
        if self.expected_as != "text":
            if letter := _ONLY_LETTER.fullmatch(text):
                found = {_position(letter[1])}
            elif text.isdecimal() and len(text) < 3:
                found = {int(text) - self.first_index}
            found &= set(range(len(options) or len(ascii_uppercase)))
        # Text that is a number is as likely to be an option's text as its index.
        unclear = text.isdecimal() and type(value) in map(type, options)
        if self.expected_as != "index" and (unclear or not found):
            found |= {texts.index(text)} if text in texts else _with_text(text, texts)
        if len(found) > 1:
            raise Unscored(
                f"`expected` {quoted(text)} could be several options. "
                'Write its letter, or set `expected_as` to "index" or "text"'
            )
        if not found:
            raise Unscored(f"`expected` {quoted(text)} is not one of the item's `choices`")
        return found.pop()

    def check(self, answer: str, reference: _Question) -> Grade:
        if not answer.strip():
            return EMPTY
        options = reference.options
        picked = self._picked(answer, options) & set(range(len(options) or len(ascii_uppercase)))
        if not picked:
            return fail("the answer picks no option")
        # Datasets sometimes list the same option twice.
        if len({options[index] if options else index for index in picked}) > 1:
            return fail(f"the answer picks several options: {_letters(picked)}")
        if picked & reference.accepted:
            return PASS
        return fail(f"picked {_letters(picked)}, expected {_letters(reference.accepted)}")

    def _picked(self, answer: str, options: _Options) -> set[int]:
        if len(answer) < 2000 and (picked := self._whole(answer, options)):
            return picked
        if "not " in answer or "'t " in answer or "’t " in answer:  # much faster than the pattern
            answer = _DENIED_CLAUSE.sub("t", answer)
        for mark in marks(answer):
            stated = mark.text if mark.enclosed else first_sentence(mark.text)
            if picked := self._stated(stated, options) or _mentioned(stated, options):
                return picked
            if mark.explicit or _NEGATION.search(stated) or "None" in stated:
                return set()
        text = _MARKUP.sub("", answer).strip()
        if rests := _CHOOSES.split(text)[1:]:
            return self._stated(first_sentence(rests[-1]), options)
        if right := _IS_RIGHT.findall(text):
            return {_position("".join(groups)) for groups in right}
        if _LETTER_AND_REASON.match(text):
            return self._stated(text, options)
        if len(labels := _LABELLED_LINE.findall(text)) == 1 and _LABELLED_LINE.match(text):
            return self._stated(text.partition("\n")[0], options)
        if len(labels) <= 1 and (picked := self._whole(text.rpartition("\n")[2][-2000:], options)):
            return picked
        return _mentioned(text, options) if len(text) <= _SHORT_REPLY_CHARS else set()

    def _whole(self, text: str, options: _Options) -> set[int]:
        """The option of which the text is exactly the letter, the wording or the number."""
        bare = _MARKUP.sub("", text)
        letter = _ONLY_LETTER.fullmatch(bare)
        if letter and _position(letter[1]) < (len(options) or len(ascii_uppercase)):
            return {_position(letter[1])}
        if found := _with_text(text, options) or _with_text(bare, options):
            return found
        number = _ONLY_NUMBER.fullmatch(bare)
        # Where the options have numbers, a bare number is a wrong value and not an index.
        if not number or (not number[1] and any(re.search(r"\d", each) for each in options)):
            return set()
        return {int(number[2]) - (1 if number[1] else self.first_index)}

    def _stated(self, text: str, options: _Options) -> set[int]:
        """The options that a statement of the answer starts with."""
        if picked := self._whole(text, options):
            return picked
        text = _MARKUP.sub("", text)
        if not (match := _LEADING.match(text)):
            return _with_text(re.split(r"[,;(]| (?:because|since|as)\b", text)[0], options)
        picked = set()
        while match:
            picked.add(_position("".join(match.groups(""))))
            rest, match = text[match.end() :], _ANOTHER.match(text, match.end())
        if re.match(r"\)? (?:is not|isn't|is wrong|is incorrect)", rest):
            return set()
        named = _with_text(rest, options)  # the letter and the wording must agree
        return picked if picked & named else picked | named


def _options(value: Any) -> list[Any]:
    try:
        value = from_cell(value)
    except ValueError as error:
        raise Unscored(f"the item's `choices` is not a JSON list: {error}") from None
    if isinstance(value, Mapping):  # by letter, or ARC's {"text": [...], "label": [...]}
        by_letter = {str(key).upper(): option for key, option in value.items()}
        in_order = sorted(by_letter) == list(ascii_uppercase[: len(by_letter)])
        value = [by_letter[key] for key in sorted(by_letter)] if in_order else value.get("text", "")
    if value is not None and not (isinstance(value, list | tuple) and len(value) <= 26):
        raise Unscored("the item's `choices` must be a list of at most 26 options")
    return list(value or ())


def _with_text(text: str, options: _Options) -> set[int]:
    if exact := {index for index, option in enumerate(options) if option.strip() == text.strip()}:
        return exact
    if not options:
        return set()
    # Normalising is slow, and takes away no plain word but a leading article.
    longest = max(len(form.split()) for form in options.forms)
    if sum(map(str.isalpha, text.split())) > longest + 1 or not (said := answer_words(text)):
        return set()
    return {index for index, form in enumerate(options.forms) if form == said}


def _mentioned(text: str, options: _Options) -> set[int]:
    """Every option that a short text names. A text with a negation may be ruling them out."""
    bare = _MARKUP.sub("", text)
    if _NEGATION.search(bare):
        return set()
    said, forms = words(text), options.forms
    named = {index for index, form in enumerate(forms) if len(form) > 1 and has_phrase(said, form)}
    # "Basalt" is not named where the text says "basalt glass", which is another option.
    inside = {a for a in named for b in named if forms[a] != forms[b] and forms[a] in forms[b]}
    letters = {_position("".join(groups)) for groups in _LETTERS.findall(bare)}
    return (named - inside) | letters


def _position(letter: str) -> int:
    return ascii_uppercase.index(letter.upper())


def _letters(positions: set[int]) -> str:
    return ", ".join(ascii_uppercase[position] for position in sorted(positions))
