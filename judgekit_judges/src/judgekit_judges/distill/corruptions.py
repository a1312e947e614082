"""Turns a right answer into a wrong one that keeps nearly all of its words."""

import random
import re

from judgekit_core import Example
from judgekit_judges.distill.features import read
from judgekit_judges.distill.text import NUMBER_WORDS, words_of

_AUXILIARY = re.compile(r"\b(?:is|are|was|were|has|have|had|can|will|does|did)\b(?!['’])", re.I)
_NOT = re.compile(r" not\b| never\b", re.I)
_SENTENCE = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?=\s)")
_NUMBER = re.compile(r"(?<![\w\[^])\d+(?:[.,]\d+)*|[A-Za-z]+")


def has_reference(example: Example) -> bool:
    """Whether an item has an expected answer or a context, which a corruption would contradict."""
    return bool(example.accepted or example.passages)


def denied(output: str, wording: str) -> str:
    """The output inside a wording such as `It is not {}.`"""
    return wording.format(output.strip().rstrip(".!"))


def negated(output: str, example: Example, word: str = "not") -> str | None:
    """The output with the verb of its main sentence negated, or its "not" removed. The main
    sentence shares the most words with the reference. None when it has no such verb."""
    item = read("", example)
    wanted = {stem for each in item.references for stem in each.stems}
    sentences = _SENTENCE.split(output)
    shared = [len(wanted & words_of(sentence).stems) for sentence in sentences]
    at = shared.index(max(shared))
    changed, count = _NOT.subn("", sentences[at], count=1)
    if not count:
        changed, count = _AUXILIARY.subn(rf"\g<0> {word}", sentences[at], count=1)
    if not (count and shared[at]):
        return None
    return "".join([*sentences[:at], changed, *sentences[at + 1 :]])


def shared_numbers(output: str, example: Example) -> list[str]:
    """The numbers that the output takes from the reference, and that the input does not give."""
    item = read(output, example)
    theirs = {number for each in item.references for number in each.numbers}
    return sorted(item.output.numbers & theirs - item.input.numbers)


def renumbered(output: str, example: Example, rng: random.Random) -> str | None:
    """The output with each of its `shared_numbers` changed. None when it has none."""
    item = read(output, example)
    sources = [item.output, item.input, *item.expected, *filter(None, [item.context])]
    taken = {number for source in sources for number in source.numbers}
    others = {number: _other(number, taken, rng) for number in shared_numbers(output, example)}

    def swap(match: re.Match[str]) -> str:
        text = match[0].lower()
        if text in ("one", "first"):  # mostly no count
            return match[0]
        return others.get(NUMBER_WORDS.get(text, text.replace(",", "")), match[0])

    changed = _NUMBER.sub(swap, output)
    return None if changed == output else changed


def _other(number: str, taken: set[str], rng: random.Random) -> str:
    whole, point, fraction = number.partition(".")
    value = int(whole[-9:])
    while True:
        value += rng.randint(2, 9)
        if (other := f"{whole[:-9]}{value}{point}{fraction}") not in taken:
            return other
