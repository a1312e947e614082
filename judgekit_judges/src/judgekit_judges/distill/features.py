"""What a classifier sees of an output: its own wording, and its overlap with the item."""

import math
from collections.abc import Sequence
from itertools import groupby, pairwise

import attrs

from judgekit_core import Example
from judgekit_core.toolkit import as_text
from judgekit_judges.distill.text import STOP_WORDS, Words, share, stems, word_set, words_of

Features = dict[str, float]

WORD = "word:"
"""Begins the name of a feature that stands for one word of the output."""

_FIRST_PERSON = frozenset({"i", "my", "me", "we", "our"})
_SECOND_PERSON = frozenset({"you", "your"})
_REFUSAL = frozenset({"sorry", "unfortunately", "unable", "unclear", "unknown", "clarify"})
_SMALL_TALK = word_set("""yes yeah yea yep yup well oh ok okay sure actually really right true
    indeed fact they he she his her their them""")
_OPINION = word_set("""i my me love like think great good favorite favourite believe guess cool fun
    interesting awesome amazing nice wow hope wish enjoy bet probably maybe know heard""")


@attrs.frozen
class Reading:
    """An output and its item, split into words once."""

    output: Words
    input: Words
    expected: list[Words]
    context: Words | None
    has_question: bool

    @property
    def references(self) -> list[Words]:
        """What the output is compared with: the expected answers, or else the context."""
        return self.expected or ([self.context] if self.context else [])


def read(output: str, example: Example) -> Reading:
    """Split an output and the item's input, expected answers and context into words."""
    expected = [words_of(as_text(answer)) for answer in example.accepted]
    context = "\n".join(passage.text for passage in example.passages)
    return Reading(
        words_of(output),
        words_of(as_text(example.get("input", ""))),
        [answer for answer in expected if answer.all],
        None if example.context is None else words_of(context),
        "?" in output,
    )


def features(reading: Reading) -> Features:
    """The features by name. One that is missing is 0."""
    output, question = reading.output, reading.input
    words = set(output.all)
    found = {WORD + word: 1.0 for word in words}
    found |= {
        "length": math.log1p(len(output.all)),
        "question": float(reading.has_question),
        "first_person": float(not words.isdisjoint(_FIRST_PERSON)),
        "second_person": float(not words.isdisjoint(_SECOND_PERSON)),
        "refusal": float(not words.isdisjoint(_REFUSAL)),
        "input.precision": share(output.stems, question.stems),
        "input.recall": share(question.stems, output.stems),
    }
    if reading.expected:
        found |= _against_expected(output, question, reading.expected)
    if reading.context is not None:
        found |= _against_context(output, reading.context)
    return found


def _against_expected(output: Words, question: Words, answers: Sequence[Words]) -> Features:
    """Each measure at its best over the accepted answers."""
    said, letters = output.joined, "".join(output.all)
    new = output.stems - question.stems
    best: Features = {}
    for answer in answers:
        # Words that the question already has say nothing about the answer.
        wanted = (answer.stems - question.stems) or answer.stems or set(answer.all)
        recall = share(wanted, output.stems)
        spelt = [word for word in answer.all if word not in STOP_WORDS] or answer.all
        names = wanted - answer.numbers
        measures = {
            "contained": answer.joined in said,
            "all_words": recall == 1,
            "most_words": recall > 0.5,
            "any_word": recall > 0,
            "recall": recall,
            "shared_words": math.log1p(len(wanted & output.stems)),
            "name_recall": share(names, output.stems),
            "last_word": f" {spelt[-1]} " in said,
            "pair_recall": share([f" {a} {b} " for a, b in pairwise(answer.all)], said),
            "trigram_recall": share(_trigrams("".join(spelt)), letters),
            "precision": share(new, answer.stems),
            "all_numbers": bool(answer.numbers) and answer.numbers <= output.numbers,
        }
        for name, value in measures.items():
            best[name] = max(best.get(name, 0.0), float(value))
    best["length"] = math.log(min(len(answer.all) for answer in answers))
    best["has_number"] = float(all(answer.numbers for answer in answers))
    best["missing_number"] = float(all(answer.numbers - output.numbers for answer in answers))
    return {f"expected.{name}": value for name, value in best.items()}


def _against_context(output: Words, context: Words) -> Features:
    known = set(context.all)
    words = [word for word in output.all if word not in _SMALL_TALK]
    claimed = stems(words)
    unsupported = claimed - context.stems
    sentences = [found for each in output.sentences if (found := stems(each) & claimed)]
    runs = groupby(word in known or word[:5] in context.stems for word in output.all)
    new_words = set(words) - known
    trigrams = [trigram for word in new_words for trigram in _trigrams(f" {word} ")]
    source = context.joined
    absent = {trigram for trigram in set(trigrams) if trigram not in source}
    pairs = set(pairwise(context.all))
    copied = [pair in pairs for pair in pairwise(output.all)]
    # A sentence of a few words, such as "I agree", seldom makes a claim.
    long = [word for sentence in output.sentences if len(sentence) > 3 for word in sentence]
    main = stems(long) & claimed or claimed
    measures = {
        "main_precision": share(main, context.stems),
        "main_unsupported": math.log1p(len(main - context.stems)),
        "own_opening": math.log1p([*copied, True].index(True)),
        "own_ending": math.log1p([*reversed(copied), True].index(True)),
        "precision": share(claimed, context.stems),
        "word_precision": share(words, known),
        "pair_precision": sum(copied) / max(len(copied), 1),
        "new_letters": math.log1p(len(trigrams) * share(trigrams, absent)),
        "recall": share(context.stems, claimed),
        "unsupported": math.log1p(len(unsupported)),
        "all_supported": not unsupported,
        "longest_gap": math.log1p(max((len([*run]) for hit, run in runs if not hit), default=0)),
        "worst_sentence": min((share(each, context.stems) for each in sentences), default=0),
        "opinion": not new_words.isdisjoint(_OPINION),
        "new_number": bool(output.numbers - context.numbers),
    }
    return {f"context.{name}": float(value) for name, value in measures.items()}


def _trigrams(text: str) -> list[str]:
    return [text[i : i + 3] for i in range(max(len(text) - 2, 1))]
