"""Picks the number that a reply gives as its answer, and checks that it stands alone."""

import re

from judgekit_graders.marked import Mark, first_sentence, marks
from judgekit_graders.numerals import Notation, Numeral

_VARIABLE = r"(?:(?<![A-Za-z\\'.])[A-Za-zα-ω]|\\[a-z]+)"
_FUNCTION = r"(?:\\|\b)(?:ln|log|lg|exp|(?:arc)?(?:sin|cos|tan)h?|cot|csc|sqrt|cbrt|binom|mod)"
# A number with one of these next to it is only a part of the answer's value.
_WORD_BEFORE = re.compile(
    rf"(?:{_FUNCTION}|\b(?:minus|moins|menos|not|root of|(?:less|fewer|more|greater) than)"
    r"|(?:[\d)]|\b[a-z]) (?:plus|times|over|divided by)) \$?$"
)
_BEFORE = re.compile(
    rf"""(?x) (?:
        (?: [\d)}}²³] | \w\| | {_VARIABLE} ) (?: \ ?[+/×÷·] | \ [x*](?=\ ) )  # operand, operator
      | [\d)] \*\*? (?!\ ) | {_VARIABLE} [-*] | [)²³] - | (?:[\d)}}²³]|\b[a-z]) \ -(?=\ )
      | {_FUNCTION} (?:_\{{?\w+\}}?)? (?:\[\d\])? \ ?(?:\\left)?[({{]? | \b[fgh]\(
      | \\(?:times|cdot|div|pm|mp|[lg]eq?|neq?|[lg]t|overline) \{{? | [±∛≤≥≠] | \+/-
      | [<>!]= | < | (?<![</]) (?:{_VARIABLE}|(?<![A-Za-z])\d) \ ?>         # an inequality
      | [_^][({{]-? | [^\W_]_ | frac\{{ | [^a-z]\}}\{{ | [(\[] -?[\d.]+ ,
    ) \ ?$"""
)
_AFTER = re.compile(
    rf"""(?x)
        [abcijnqrtuvxyzTα-λν-ω] (?![A-Za-z]) | \ [ijxyz] (?![\w'-]) | \([a-z]\b(?!\))   # a factor
      | \ ?(?:[+*/×÷·^-]|\\(?:times|cdot|div)) \ ?                  # an operator and a variable
        (?: [a-z] (?![A-Za-z']) (?<!/[shdgml]) (?<!\ -\ a) | \\[a-z] | \{{ )
      | \ ?(?:[+×÷]|\\(?:times|cdot|div)|(?<=\ )[-*x](?=\ )) \ ?[\d(]   # or a number
      | \ ?(?:{_FUNCTION}\b|\\(?:[dt]?frac|theta|alpha|beta|infty)|e\^)
      | \ (?:squared|cubed|factorial|pi)\b | \.?\\(?:overline|dot|bar)"""
)
_LEAD = re.compile(
    r"(?i)(?:[\s*_$:~≈=({\[\"'`€£¥₹]|\\[$(\[]|about|approximately|around|roughly|exactly|\w ?=)*+"
)
_LIST_ITEM = re.compile(r"[*_ ]*\n\s*\d[.)] +\S")
_ALTERNATIVE = re.compile(r"[^\d\n.]{0,20}\b(?:or|to)\b(?: (?:perhaps|maybe|possibly))?\W{1,4}\d")
# The text before the upper end of a range: `4-`, `4% to `, `4 or `, `between 4 and `.
_RANGE_START = re.compile(
    r"""(?xi) (?: \d (?:\ ?%|°[CF]?|[a-z]{0,3}) (?: [-~〜—] | \ [~—]\  )
               | \d (?:\ ?%|°[CF]?|\$)? (?: \ (?:to|through)\  | -to- )
               | (?<![\d.,/]) \d+ \ or\  | between\ \S*\d\S* (?:\ \w+)? \ and\  ) [$€£¥₹]? $"""
)
_RANGE_JOINS = (*"-~〜—", " to", " through", " or", " and")
# In "it rose from 4 to 5" and "rounding 4.6 to 5", the second number is the result.
_CHANGE = re.compile(
    r"(?i)\b(?:(?:(?:in|de)creas|reduc|chang|drop|rais|improv|grow|ris|fall)\w*|rose|fell|grew|went"
    r"|up|down)(?: \w+){0,3} from \S+ to \W?$|\bround\w* \S+ to \W?$"
)
# `[2]` after a word, a number or the end of a sentence, but not the answer in `It is [2]`.
_CITATIONS = re.compile(
    r"(?<=[\w.!?%)*])(?<!\bis)(?<!\bare)(?<!\\sqrt)(?: ?\[\^?\d{1,3}(?:[,–-] ?\d{1,3}){0,9}\])++"
)
_ASIDE = re.compile(r"\([^()]*[A-Za-z]{2}[^()]*\)")


def final_number(text: str, written: Notation) -> Numeral | None:
    """The marked number, or else the last one. None when the answer has no number.

    Its `value` is None when it is not a plain number, such as the 5 of `x + 5`."""
    if (number := written.plain(text)) is not None:
        return number
    if "[" in text:
        text = _CITATIONS.sub("", text)
    for mark in marks(text):
        if (number := marked_number(mark, written)) or mark.explicit:
            return number
    return last_number(text, written)


def last_number(text: str, written: Notation) -> Numeral | None:
    """The last number in the text, with no `value` when it is a part of a formula."""
    last = written.find_last(text)
    return _alone(last, written) if last else None


def marked_number(mark: Mark, written: Notation) -> Numeral | None:
    """The number that a mark points to, or None when it points to no number."""
    if mark.enclosed:
        found = list(written.find(_result(mark.text)))
        if "!" in mark.text.replace("\\!", "") or (
            len(found) > 1 and not re.match(r"\W{0,3} [A-Za-z]{2}", _rest(found[0]))
        ):
            return Numeral(mark.text, None)
        return _stated(found[0], written) if found else None
    if not _LIST_ITEM.match(mark.text):
        sentence = _result(_ASIDE.sub("", first_sentence(mark.text)))
        number = next(written.find(sentence), None)
        if number and _LEAD.fullmatch(number.string, 0, number.start()):
            return _stated(number, written)
    return last_number(_ASIDE.sub("", mark.text), written) if mark.explicit else None


def _result(text: str) -> str:
    """The right side of a calculation such as `18 × 3 = 54`, and any other text as it is."""
    calculation = re.match(r"(?:[^A-Za-z=,;]|\\[a-z]+|\b[A-Za-z]\b|(?<![<>!])=)*(?<![<>!])=", text)
    return text[calculation.end() :].lstrip() if calculation else text


def _rest(match: re.Match[str]) -> str:
    return match.string[match.end() : match.end() + 60]


def _stated(match: re.Match[str], written: Notation) -> Numeral:
    if _ALTERNATIVE.match(rest := _rest(match)) or re.match(r"-\d", rest):
        return Numeral(match[0] + rest, None)
    return _alone(match, written)


def _alone(match: re.Match[str], written: Notation) -> Numeral:
    text, (start, end) = match.string, match.span()
    before = text[max(start - 16, 0) : start]
    after_word = before[-3:-1].isalpha() and before[-1:] == " " and "\\" not in before
    # A dash before a number that is the whole answer may be a bullet or a minus sign.
    unclear = start < 4 and before.lstrip() == "- " and not text[end:].strip(" .\n")
    # In `x -5` the sign is an operator.
    operator = match["minus"] and re.search(rf"(?:\d|{_VARIABLE}(?<![aAI])) $", before)
    part = _WORD_BEFORE.search(before) or (not after_word and _BEFORE.search(before))
    if unclear or operator or part or _ends_range(text, start) or _AFTER.match(text, end):
        return Numeral(text[max(start - 12, 0) : end + 8].strip(), None)
    return written.read(match)


def _ends_range(text: str, start: int) -> bool:
    """Whether the number at `start` is the upper end of a range, as the 5 of `4-5` is."""
    before = text[max(start - 64, 0) : start]
    if not before.rstrip("$€£¥₹ ").lower().endswith(_RANGE_JOINS):  # the usual case, quickly
        return False
    return bool(_RANGE_START.search(before[-32:])) and not _CHANGE.search(before)
