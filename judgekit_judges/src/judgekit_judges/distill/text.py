"""Splits text into the words, numbers and sentences that the features compare."""

import re
import unicodedata
from collections.abc import Collection, Container
from typing import Any

import attrs

MAX_CHARS = 200_000
"""The longest output that a classifier reads."""


def word_set(words: str) -> frozenset[str]:
    """The words of a list that is written with spaces."""
    return frozenset(words.split())


STOP_WORDS = word_set("""a an the of in on at to for from by with as and or but is are was were be
    been being am do does did has have had it its this that these those there s which who whom what
    when where how also so than then into about""")
_CARDINALS = """zero one two three four five six seven eight nine ten eleven twelve thirteen
    fourteen fifteen sixteen seventeen eighteen nineteen twenty"""
_ORDINALS = """zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh
    twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
_TENS = "thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {
    **{word: str(n) for words in (_CARDINALS, _ORDINALS) for n, word in enumerate(words.split())},
    **{word: str(10 * n) for n, word in enumerate(_TENS.split(), 3)},
}

_CITATION = re.compile(r"\[\^?\d+\^?\]")
_ACCENT = re.compile("[\u0300-\u036f]")
_CONTRACTION = re.compile(r"n ?['’] ?t\b|(?<=\bcan)not\b")
_NUMBER_MARKS = re.compile(r"(?<=\d)(?:,(?=\d{3}\b)|(?:st|nd|rd|th)\b)")
# An initial or an abbreviation such as "St." ends no sentence.
_SENTENCE_END = re.compile(r"[.!?](?<!\b[a-z]\.)(?<!\b(?:st|mr|dr|jr|no|vs)\.)\s+|[\n。]")
# Chinese and Japanese have no spaces, so each character is a word.
_WORD = re.compile(r"\d+(?:\.\d+)?|[^\W\d_\u3040-\u9fff]+|[\u3040-\u9fff]")


@attrs.frozen
class Words:
    """A text in lower case, without accents or punctuation, and with numbers as digits."""

    sentences: list[list[str]]
    all: list[str]
    stems: set[str]
    """The stem of each word that is not a stop word."""
    numbers: set[str]

    @property
    def joined(self) -> str:
        """The words with a space on both sides of each, for finding whole phrases."""
        return f" {' '.join(self.all)} "


def words_of(text: str) -> Words:
    """Split a text into its words."""
    text = _CITATION.sub(" ", text.casefold())
    if not text.isascii():
        text = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    text = _NUMBER_MARKS.sub("", _CONTRACTION.sub(" not", text))
    sentences = [
        [NUMBER_WORDS.get(word, word) for word in found]
        for sentence in _SENTENCE_END.split(text)
        if (found := _WORD.findall(sentence))
    ]
    words = [word for sentence in sentences for word in sentence]
    distinct = stems(words)
    return Words(sentences, words, distinct, {stem for stem in distinct if stem[0].isdecimal()})


def stems(words: list[str]) -> set[str]:
    """Numbers whole and other words by their first five letters, without stop words."""
    return {word if word[0].isdecimal() else word[:5] for word in set(words) - STOP_WORDS}


def share(parts: Collection[Any], whole: Container[Any]) -> float:
    """The share of `parts` that are in `whole`, or 0 when there are none."""
    return sum(map(whole.__contains__, parts)) / len(parts) if parts else 0.0
