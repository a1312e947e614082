"""Finds where a quote really stands in a text."""

import re
import unicodedata
from collections.abc import Sequence

_PLAIN_MARKS = str.maketrans("‘’‚“”„‐‑‒–—−", "'''\"\"\"------")
_WRAPPING = " \"'….。"
_NUMBER = re.compile(r"\d[.,:]\d")


def locate(quote: str, text: str) -> tuple[int, int] | None:
    """The start and end of the quote in the text, in code points. None when it is not there.

    Case, spacing and the shape of quotation marks may differ, as a model's copy often does. The
    words may not, and a part of a word is no match: `safe` is not in `unsafe`.
    """
    if not any(map(str.isalnum, quote)):
        return None
    if (start := _find(quote := quote.strip(), text)) is not None:
        return start, start + len(quote)
    wanted, (folded, origins) = _folded(quote)[0].strip(_WRAPPING), _folded(text)
    if (start := _find(wanted, folded)) is None:
        return None
    return origins[start], origins[start + len(wanted)]


def _find(quote: str, text: str) -> int | None:
    start = text.find(quote)
    while start >= 0 and (_splits_word(text, start) or _splits_word(text, start + len(quote))):
        start = text.find(quote, start + 1)
    return None if start < 0 else start


def _splits_word(text: str, cut: int) -> bool:
    if not 0 < cut < len(text):
        return False
    before, after = text[cut - 1], text[cut]
    in_number = _NUMBER.match(text, cut - 1) or (cut > 1 and _NUMBER.match(text, cut - 2))
    return bool(in_number or unicodedata.combining(after)) or (_joins(before) and _joins(after))


def _joins(character: str) -> bool:
    """Scripts without case include those without spaces, in which a word may end anywhere."""
    return character.isdigit() or character.lower() != character.upper()


def _folded(text: str) -> tuple[str, Sequence[int]]:
    """The text in a plain form, and where each of its characters came from, and then the end."""
    characters: list[str] = []
    origins: list[int] = []
    for position, character in enumerate(text.translate(_PLAIN_MARKS)):
        if not character.isspace():
            plain = unicodedata.normalize("NFD", character.casefold())
        else:
            plain = "" if characters[-1:] == [" "] else " "
        characters += plain
        origins += [position] * len(plain)
    return "".join(characters), [*origins, len(text)]
