"""The checks that code makes on a drafted question."""

import re
from collections.abc import Sequence

from py3langid.langid import MODEL_FILE, LanguageIdentifier
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer

from judgekit_judges.judges.quotes import locate

NEAR_DUPLICATE = 0.8
"""The cosine similarity of character n-grams from which two questions count as one."""
_MIN_QUOTE_WORDS = 4  # words, or characters of an unspaced script
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_ABOUT_THE_TEXT = re.compile(
    r"\b(?:(?:the|this|these)(?: given| provided| above| first| second| two)? "
    r"(?:passage|excerpt|paragraph|rubric|quote)s?"
    r"|(?:this|(?:according to|in|of|from|does) the(?: given| provided)?) "
    r"(?:text|document|article|section|context)(?= ?[?,.]| says?| mention| about| describe)"
    r"|(?:mentioned|described|stated) (?:above|here))\b",
    re.IGNORECASE,
)
_VAGUE = {"main", "topic", "idea", "point", "points", "purpose", "key", "summary", "does", "mean"}


def exact_quote(quote: str, passage: str) -> str | None:
    """The quote as the passage spells it. None if it is not there, or too short to be evidence."""
    span = locate(quote, passage)
    found = passage[slice(*span)] if span else ""
    return found if len(_words(found)) >= _MIN_QUOTE_WORDS else None


def is_generic(question: str, passage: str | None = None) -> bool:
    """Whether a question makes no sense on its own, or names nothing in `passage`."""
    terms = _terms(question)
    unrelated = passage is not None and terms.isdisjoint(_terms(passage))
    return not terms or unrelated or bool(_ABOUT_THE_TEXT.search(question))


def copies(question: str, passage: str) -> bool:
    """Whether a question repeats five words in a row, or ten characters of an unspaced script."""
    words, text = _words(question), f" {' '.join(_words(passage))} "
    run = 10 if re.search(f"[{_UNSPACED}]", question) else 5
    return any(f" {' '.join(words[at : at + run])} " in text for at in range(len(words) - run + 1))


def numbers(text: str) -> set[str]:
    """The numbers in a text, without their separators."""
    return {re.sub(r"[.,]0{1,2}$|[.,]", "", number) for number in _NUMBER.findall(text)}


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _terms(text: str) -> set[str]:
    """Content words, cut short so that inflected forms match."""
    return {word[:5] for word in _words(text) if not (word in ENGLISH_STOP_WORDS or word in _VAGUE)}


class Languages:
    """Identifies the language of a text."""

    def __init__(self) -> None:
        self._identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)

    def of(self, text: str) -> str:
        """The ISO 639 code of the likeliest language."""
        return str(self._identifier.classify(text)[0])

    def differs(self, text: str, language: str) -> bool:
        """Whether a text is clearly in another language. A short text is often ambiguous."""
        chances = dict(self._identifier.rank(text))
        return bool(max(chances.values()) > 20 * chances[language])


class Index:
    """Texts that can be searched by their character n-grams, which suits any language."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts
        self._vectorizer = TfidfVectorizer(
            analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True
        )
        self._vectors = self._vectorizer.fit_transform(texts)
        self._by_ngram = self._vectors.T.tocsr()  # so that a search reads only its own n-grams

    def nearest(self, text: str, count: int) -> list[str]:
        """The most similar texts, best first."""
        similarity = (self._vectorizer.transform([text]) @ self._by_ngram).toarray().ravel()
        return [self._texts[at] for at in (-similarity).argsort(kind="stable")[:count]]

    def duplicates_of(self, position: int) -> list[int]:
        """The positions of the earlier texts that are near-duplicates of this one."""
        similarity = (self._vectors[position] @ self._by_ngram).toarray().ravel()[:position]
        return [int(at) for at in (similarity >= NEAR_DUPLICATE).nonzero()[0]]


def near_duplicates(questions: Sequence[str], existing: Sequence[str] = ()) -> set[int]:
    """The positions of the questions that repeat an earlier or an existing one.

    Questions with different numbers are never duplicates."""
    if not questions:
        return set()
    texts = [*existing, *questions]
    index = Index([" ".join(_words(text)) or "?" for text in texts])
    repeats: set[int] = set()
    for at in range(len(existing), len(texts)):
        earlier = set(index.duplicates_of(at)) - repeats
        if any(numbers(texts[other]) == numbers(texts[at]) for other in earlier):
            repeats.add(at)
    return {at - len(existing) for at in repeats}
