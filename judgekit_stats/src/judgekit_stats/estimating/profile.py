"""Summarises outputs by length and language, to notice when a card is for other kinds of text."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypeVar

import attrs

from judgekit_stats.labels import words

T = TypeVar("T")

SAMPLED, FEWEST, READ_CHARS = 200, 10, 600
"""How many outputs are read at most, how many are needed, and how much of each one."""
LENGTH_RATIO, LENGTH_GAP = 3, 40
"""Median lengths are far apart from this ratio on, if they also differ by this many characters."""
NEW_LANGUAGE, KNOWN_LANGUAGE = 0.2, 0.05
"""A language is new if it has the first share of the outputs, and had under the second."""

_COMMON_WORDS = {
    "English": "the and of to is you that it for with are was this be not have your by from can",
    "German": "der die das und ist nicht sie ein eine zu mit von für auf werden wird ich den",
    "French": "le les des est et une pas pour vous dans que du ne il être sur avec au",
    "Spanish or Portuguese": "el los las una por para con se del es que não um uma os com da",
    "Italian": "il di che è non per della sono gli questo essere nel alla",
    "Dutch": "het een van niet zijn voor met op wordt worden te dat",
}
_LANGUAGES = {name: frozenset(text.split()) for name, text in _COMMON_WORDS.items()}
_SCRIPTS = {"HIRAGANA": "CJK", "KATAKANA": "CJK"}


@attrs.frozen
class OutputProfile:
    """What a set of outputs looks like."""

    lengths: tuple[int, int, int]
    """The 10th, 50th and 90th percentile, in characters."""
    languages: dict[str, float]
    """The share of the outputs in each language or script. Short ones often show none."""

    def differences(self, other: "OutputProfile") -> Iterator[str]:
        """Yield a phrase for each way in which the `other` outputs are plainly unlike these."""
        (short, usual, long), median = self.lengths, other.lengths[1]
        shorter, longer = sorted((usual, median))
        far = longer >= max(LENGTH_RATIO * shorter, shorter + LENGTH_GAP)
        if far and not short <= median <= long:
            way = "longer" if median > usual else "shorter"
            yield f"they are far {way} (a median of {median:,} characters against {usual:,})"
        for name, share in other.languages.items():
            known = self.languages.get(name, 0)
            # Outputs too short to show a language, such as names, are taken to be English.
            known += (1 - sum(self.languages.values())) * (name == "English")
            if share >= NEW_LANGUAGE and known < KNOWN_LANGUAGE:
                yield f"{share:.0%} of them look like {name}"


def profile_outputs(outputs: Sequence[str | None]) -> OutputProfile | None:
    """Return the profile of these outputs, or None if they are too few to have one."""
    texts = [text for text in spread(outputs) if text]
    if len(texts) < FEWEST:
        return None
    lengths, n = sorted(map(len, texts)), len(texts)
    languages = Counter(filter(None, map(_language, texts)))
    shares = {name: round(count / n, 3) for name, count in languages.most_common()}
    return OutputProfile((lengths[n // 10], lengths[n // 2], lengths[9 * n // 10]), shares)


def spread(items: Sequence[T]) -> list[T]:
    """Return as many of the items as a profile reads, evenly spaced."""
    size = min(len(items), SAMPLED)
    return [items[i * len(items) // size] for i in range(size)]


def _language(text: str) -> str | None:
    text = text[:READ_CHARS].casefold()
    letters = [char for char in text if char.isalpha()]
    foreign = [char for char in letters if not char.isascii()]
    scripts = Counter(unicodedata.name(char, "LATIN").split()[0] for char in foreign)
    accented = scripts.pop("LATIN", 0)
    if 3 * scripts.total() > len(letters):
        script = scripts.most_common(1)[0][0]
        script = _SCRIPTS.get(script, script)
        return "Chinese or Japanese" if script == "CJK" else f"text in {script.title()} script"
    said = set(words(text))
    hits, name = max((len(said & common), name) for name, common in _LANGUAGES.items())
    if hits >= 2:
        return name
    return "another language" if accented >= max(2, len(letters) / 40) else None
