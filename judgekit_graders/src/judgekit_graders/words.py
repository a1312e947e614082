"""Normalises text to its words, numbers and meaningful symbols."""

import unicodedata
from typing import Any

import attrs

from judgekit_core import InputError
from judgekit_graders.patterns import compiled

_INVISIBLE = r"\p{Default_Ignorable_Code_Point}+"
# Sorting a run of combining marks takes quadratic time, so long runs are cut, as UAX 15 advises.
_MANY_MARKS = r"[\p{M}\uff9e\uff9f]{30}"
# Compatibility forms would turn 10² into 102, and 1½ into 11/2.
_FOLDABLE = r"[^\p{Decomposition_Type=Super}\p{Decomposition_Type=Fraction}]+"
_PLAIN_MARKS = str.maketrans("−‐‒–’‘ʼ⁄", "----'''/", "`®©™")

_REWRITES = (
    (r"(?<![\w*])(\*{1,3}+)(?=\S)([^*\n]++)(?<=\S)\1(?![\w*])", r"\2"),  # Markdown emphasis
    (r"(?<![\w.])(?:\p{L}\.){1,9}\p{L}\b", lambda initials: initials[0].replace(".", "")),
    (r"n't\b", "nt"),  # so that "can" is not found in "can't"
    (r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})++(?!,?\d)", lambda number: number[0].replace(",", "")),
)

# These scripts put no space after a word, so each of their letters stands alone.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED}]"
_FORMULA = r"(?:[+*/^=×÷]|\b\w\ ?[-,]\ ?\w\b)"
_TOKEN = rf"""(?xV1)
    (?: (?<!{_LETTER}) [-+] \p{{Sc}}? )?                    # a sign belongs to its word,
    (?: (?<![\w.]) \. (?=\d) | (?<!\S) \. )?                # as does the point of .5 or .NET,
    {_LETTER}++ (?: (?<=\d) [.,:/] (?=\d) {_LETTER}++ )*+   # what joins 3.5 or 9:30,
    (?: [-+\#]++ (?!{_LETTER}) (?<!\d-) )?                  # and the tail of C++ or O-
  | {_UNSPACED} \p{{M}}*+
  | (?<=\p{{L}}) ' (?=\p{{L}})
  | (?<!\p{{L}}) - (?=\ ?[\d(]) | (?<=\b\w\ ) - (?=\ \w\b)  # a range or a subtraction
  | (?<=\d) ! | ! (?==)
  | [(\[] (?= [^()\[\]]{{0,40}}? {_FORMULA} ) | [)\]] (?<= {_FORMULA} [^()\[\]]{{0,40}} . )
  | [\p{{S}}\#%‰٪&@/\\*′]
"""
# "A" is a letter, not an article, in a blood group, a musical key, a grade or a list of options.
_LETTER_A = (
    r"a\s++(?:(?:or|and|to|is|vs)\b|(?:pos|neg|positive|negative|minor|major|flat|sharp|natural"
    r"|plus|minus|star|grade|levels?|list|side|team)\b(?!\s++(?!blood|chord|scale|m[ai][jn]or)\w))"
)
_ARTICLE = rf"(?i)^[\s\"'“*]*+(?!{_LETTER_A})(?:the|an?)\s++(?=\w\w)"
# After a digit, a quotation mark that closes nothing means feet or inches.
_PRIMES = (
    (r"""(?<![\w'"])(["'“])([^"'“”\n]{0,200}\d)(?:\1|”)""", r"\2"),
    (r"""(?<=\d)(?:["”]|'')""", "′′"),
    (r"(?<=\d)'(?!\p{L}|\d{3})", "′"),
)


def words(text: str) -> str:
    """The tokens of a text, case folded, with one space between them."""
    text = _folded(text)
    has_quotes = "'" in text or '"' in text or "”" in text
    primes = _PRIMES if has_quotes and compiled(r"\d['\"”]").search(text) else ()
    for pattern, replacement in (*primes, *_REWRITES):
        text = compiled(pattern).sub(replacement, text)
    return " ".join(compiled(_TOKEN).findall(text))


def answer_words(text: str) -> str:
    """`words` without a leading English article. The A of "A B" and "A positive" is kept."""
    return words(compiled(_ARTICLE).sub("", text))


def has_phrase(text: str, phrase: str) -> bool:
    """Whether one result of `words` holds another, as whole words."""
    return f" {phrase} " in f" {text} "


def phrases_setting() -> Any:
    """An optional attrs field that takes one phrase or several."""
    return attrs.field(default=None, converter=as_tuple, validator=_check_phrases)


def as_tuple(value: str | tuple[str, ...] | None) -> tuple[str, ...] | None:
    """An attrs converter for a setting that takes one string or several."""
    return (value,) if isinstance(value, str) else None if value is None else tuple(value)


def _check_phrases(_: object, setting: "attrs.Attribute[Any]", phrases: Any) -> None:
    for phrase in phrases or ():
        if not words(phrase):  # it could never be found
            raise InputError(f"setting {setting.name!r}: {phrase!r} has no word in it. Remove it.")


def _folded(text: str) -> str:
    if not text.isascii():
        text = compiled(_MANY_MARKS).sub("\\g<0>\u034f", compiled(_INVISIBLE).sub("", text))
        text = compiled(_FOLDABLE).sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
        # Folding İ leaves a dot above the i, and folding can undo a composition.
        text = unicodedata.normalize("NFC", text.casefold().replace("i\u0307", "i"))
    return text.lower().translate(_PLAIN_MARKS)
