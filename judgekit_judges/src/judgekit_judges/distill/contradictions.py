"""Signs that an output uses its reference's words and yet says something else.

Overlap cannot tell "It is Paris" from "It is not Paris". These features mark denials and changed
numbers, and training learns from the labels how much each one matters.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from judgekit_judges.distill.features import Reading
from judgekit_judges.distill.text import STOP_WORDS, Words, share, stems, word_set

NEGATORS = word_set("""not no never neither nor none nothing nobody nowhere nope hardly isnt wasnt
    arent werent doesnt didnt dont cant wont nunca jamas tampoco ningun ninguna nao nicht kein keine
    nie pas jamais niet geen не нет 不 没""")
_REJECTIONS = word_set("""false falsely wrong wrongly incorrect incorrectly untrue inaccurate
    mistake mistaken mistakenly erroneous erroneously myth misconception nonsense baseless
    unfounded bogus deny denies denied refute refuted reject rejected doubt doubtful dispute
    disagree disproved disproven debunked impossible unlikely except exclude excluded excluding
    contrary opposite falso incorrecto falsch faux""")
_DENIALS = NEGATORS | _REJECTIONS
_PHRASES = {
    *((word, "but") for word in ("anything", "anyone", "anybody", "anywhere", "everything")),
    *((word, "out") for word in ("rule", "rules", "ruled")),
    *((word, "than") for word in ("other", "rather")),
    *((word, "from") for word in ("far", "apart", "different")),
    ("instead", "of"),
    ("a", "lie"),
}
_CUES = _DENIALS | {second for _, second in _PHRASES}
_AUXILIARIES = word_set("is are was were has have had can ca will wo does do did would could s")
_IDIOMS = {("not", "only"), ("not", "just"), ("no", "doubt"), ("no", "problem"), ("no", "worries")}
_OPENERS = STOP_WORDS | word_set("i you he she we they")
_VERDICT_STEMS = stems(
    [*_CUES, *word_set("true correct right answer case accurate all really 1 way though fact")]
)
_SCOPE_WORDS = 6
"""How many words a denial is taken to reach."""
_MAX_DENIALS = 50
"""How many denials are read from each end of an output, which may repeat "no" without end."""

REASONS = {
    "denial.before": "a denial comes just before the words of the reference",
    "denial.after": "a denial follows the words of the reference",
    "denial.sentence": "a denial is in a sentence with the words of the reference",
    "denial.opening": "it opens with a denial that the reference lacks",
    "denial.closing": "it ends with a denial that the reference lacks",
    "denial.bare": "one of its sentences only denies",
    "denial.dropped": "it drops a denial that the reference has",
    "number.expected": "a number differs from the expected one",
    "number.context": "a number is not in the context",
}


def contradictions(reading: Reading) -> set[str]:
    """The names, from `REASONS`, of the signs that an output shows."""
    output, question = reading.output, reading.input
    found: set[str] = set()
    if reading.expected:
        answer = max(reading.expected, key=lambda each: _closeness(each, output))
        if not _is_denial(answer):
            found.update(_denials(output, answer, [question, *reading.expected], question.stems))
        missing = answer.numbers - output.numbers
        others = output.numbers - answer.numbers - question.numbers
        if any(_replaces(other, number) for number in missing for other in others):
            found.add("number.expected")
    elif reading.context:
        found.update(_denials(output, reading.context, [reading.context], set()))
    if (context := reading.context) and _new_number(output, [context, question, *reading.expected]):
        found.add("number.context")
    return found


def _closeness(answer: Words, output: Words) -> tuple[float, int]:
    return share(answer.stems, output.stems), len(answer.stems)


def _is_denial(answer: Words) -> bool:
    """Whether an expected answer is itself a "no", which an output may put in any words."""
    return answer.all[-1] in NEGATORS or (answer.all[0] == "no" and not any(_cues(answer)))


def _replaces(other: str, number: str) -> bool:
    """An added year does not replace a day, nor does a footnote mark change a year."""
    footnoted = len(number) == 4 and number[:2] in ("19", "20") and other.startswith(number)
    return not footnoted and not (len(other) == 4 and len(number) <= 2)


def _denials(
    output: Words, reference: Words, sources: Sequence[Words], asked: set[str]
) -> Iterator[str]:
    ours = list(_cues(output))
    if not ours:
        if any(_restated(sentence, at, output) for _, sentence, at in _cues(reference)):
            yield "denial.dropped"
        return
    theirs = [_scope(sentence, at) for source in sources for _, sentence, at in _cues(source)]
    wanted = (reference.stems - asked) or reference.stems
    del ours[_MAX_DENIALS:-_MAX_DENIALS]
    for number, sentence, at in ours:
        scope = _scope(sentence, at)
        if any(2 * len(scope & other) > min(len(scope), len(other)) for other in theirs):
            # The item denies the same thing.
            continue
        before, after = stems(sentence[:at]), stems(sentence[at + 1 :])
        # "Paris, not Lyon" denies something else, which follows the denial.
        rejects = sentence[at] not in NEGATORS or after <= _VERDICT_STEMS
        final = rejects and len(sentence) - at <= _SCOPE_WORDS
        of_verb = at > 0 and sentence[at - 1] in _AUXILIARIES
        signs = {
            "denial.before": not wanted.isdisjoint(stems(sentence[at + 1 : at + 1 + _SCOPE_WORDS])),
            "denial.after": (final or of_verb) and not wanted.isdisjoint(before),
            "denial.sentence": not wanted.isdisjoint(after),
            "denial.opening": number == 0 and at < _SCOPE_WORDS and not wanted & before,
            "denial.closing": final and number == len(output.sentences) - 1,
            "denial.bare": final and len(before) <= 2,
        }
        yield from (name for name, shown in signs.items() if shown)


def _cues(text: Words) -> Iterator[tuple[int, list[str], int]]:
    """Each denial: the number of its sentence, the sentence, and its position there."""
    for number, sentence in enumerate(text.sentences):
        if _CUES.isdisjoint(sentence):
            continue
        padded = ["", *sentence, ""]
        for at, word in enumerate(sentence):
            last, following = padded[at], padded[at + 2]
            if word not in _DENIALS and (last, word) not in _PHRASES:
                continue
            idiom = (word, following) in _IDIOMS or (last, word) in _IDIOMS
            # "No, it is Paris" answers the question, and "No. 1" is a rank.
            replies = number == at == 0 and following in _OPENERS
            if not (idiom or (word == "no" and (replies or following.isdigit()))):
                yield number, sentence, at


def _scope(sentence: list[str], at: int) -> set[str]:
    """What a denial is about: the words that follow it, or else those before it."""
    return stems(sentence[at + 1 : at + 4]) or stems(sentence[max(at - 3, 0) : at])


def _restated(sentence: list[str], at: int, output: Words) -> bool:
    """Whether the output has the words around a negator of the reference."""
    before, after = stems(sentence[max(at - 4, 0) : at]), stems(sentence[at + 1 : at + 3])
    return sentence[at] in NEGATORS and bool(after) and before | after <= output.stems


def _new_number(output: Words, sources: Sequence[Words]) -> bool:
    new = output.numbers.difference(*(source.numbers for source in sources))
    if new != {"1"}:
        return bool(new)
    # "One" and "first" are mostly no count, unless the item counts the same thing.
    counted = {b for each in sources for a, b in _pairs(each) if a in each.numbers}
    return any(a == "1" and b in counted for a, b in _pairs(output))


def _pairs(text: Words) -> Iterator[tuple[str, str]]:
    return ((a, b[:3]) for a, b in pairwise(text.all) if b not in STOP_WORDS)
