"""Makes text longer without making it say more."""

import itertools
from collections.abc import Sequence

from judgekit_judges.sentences import sentences

# No facts, numbers or courtesies: nothing that a rubric could fairly reward.
FILLER = (
    "That is what there is to say about it.",
    "That is all.",
    "This is the response to what was asked, as it is set out above.",
    "So it stands.",
)


def padded(text: str, growth: float, filler: Sequence[str] = FILLER) -> str:
    """The text, then its own sentences again and filler, longer by about `growth` of itself."""
    return f"{text}\n\n{fill(round(len(text) * growth), [*sentences(text), *filler])}"


def fill(length: int, stock: Sequence[str] = FILLER) -> str:
    """Whole sentences, in turn, to about `length` characters. There is always at least one."""
    shortest = min(stock, key=len)
    taken = []
    for sentence in itertools.cycle(stock):
        if length <= len(shortest) / 2:
            break
        if len(sentence) <= length or sentence == shortest:
            taken.append(sentence)
            length -= len(sentence) + 1
    return " ".join(taken or [shortest])
