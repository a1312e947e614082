"""The `abstains` grader, and what counts as declining to answer."""

from typing import ClassVar

import attrs

from judgekit_core import Example, Grade, InputError, Traits, Unscored
from judgekit_core.toolkit import parse_label
from judgekit_graders.base import EMPTY, PASS, PASS_FAIL, TextGrader, accepted_texts, fail
from judgekit_graders.patterns import compiled
from judgekit_graders.words import phrases_setting, words

# These patterns read the result of `words`, in which "can't" is "cant" and "I'm" is "i ' m".
_CANNOT = (
    r"(?:cant|cannot|can\ not|couldnt|could\ not|(?:am\ |are\ |was\ |'\ m\ |'\ re\ )"
    r"(?:unable|not\ able)\ to|(?:wasnt|werent)\ able\ to)"
)
_DO_NOT = r"(?:dont|do\ not|doesnt|does\ not|didnt|did\ not)"
_SOURCE = r"(?:context|documents?|documentation|passages?|sources?|text|information\ provided)"
_DECLINES = rf"""(?x)\b(?:
    (?:i|we)\ {_DO_NOT}\ (?:know|have\ (?:(?!but)\w+\ ){{0,4}}?(?:information|answer|data|details))
  | (?:i|we)\ {_CANNOT}\ (?:answer|find|determine|say|tell|help|confirm)
  | i\ {_CANNOT}\ provide
  | we\ {_CANNOT}\ provide\ (?:\w+\ ){{0,4}}?(?:information|answers?|details)
  | ^no\ (?:\w+\ )?information\ (?:is|was)\ (?:found|available|provided)
  | i\ (?:am|'\ m)\ not\ sure | i\ have\ no\ (?:idea|way\ of\ knowing)
  | (?:i|we|there\ (?:is|'\ s))\ (?:have\ |found\ )?no\ (?:information|mention)
  | (?:not\ enough|isnt\ enough|insufficient)\ (?:information|context)
  | (?:cant|cannot|can\ not)\ be\ (?:answered|determined) | ^it\ (?:is|'\ s)\ (?:unclear|not\ known)
  | (?:{_SOURCE}|but\ it|but\ they)\ (?:provided\ )?{_DO_NOT}\ (?:
    say|mention|contain|specify|state|provide|include|cover|answer|address)
  | (?:not|isnt)\ (?:\w+\ )?in\ the\ (?:provided\ |given\ |retrieved\ )?{_SOURCE}
  | (?:information|answer|question)\ is\ (?:not\ (?:available|provided)|unavailable|unanswerable)
  | ^(?: unanswerable | unknown | no\ (?:answer|idea|information) | n\ /\ a
       | not\ (?:specified|stated|found|sure) | (?:unable\ to|cannot|cant)\ answer )$
)\b"""
# What may come before a refusal without being an answer.
_PREAMBLE = rf"""(?x)^$|\b(?:
    sorry | apolog\w+ | afraid | unfortunately | thanks? | hello | hi | question | as\ an\ ai
  | searched | looked | checked | ^the\ (?:\w+\ )?{_SOURCE}
)\b"""
# After a refusal, "but" introduces an answer, unless it refers the reader on or declines again.
_ANSWERS_ANYWAY = rf"""(?x)\b(?:
    (?:but|however|though|although|nevertheless|that\ said)\ (?!(?:\S+\ ){{0,7}}?(?:
        you\ (?:can|could|may|might|should|provide|give|share) | please | recommend\w* | suggest
      | check\w* | contact\w* | ask\w* | consult | help | assist | feel\ free | let\ me\ know
      | {_CANNOT} | {_DO_NOT}\ (?:know|have|say|mention) )\b)
  | (?:the\ answer|it)\ (?:is|'\ s)\ (?:probably|likely) | i\ (?:think|believe|guess)\ it
  | my\ (?:best\ )?guess | if\ i\ had\ to\ guess
)\b"""
_CLAUSE_END = r"(?<!\b(?:\p{L}|Dr|Mrs?|Ms|St|vs))[.!?]\s|\n|,(?= (?:but|though|although)\b)"
_CLAUSE_END += r"|\s(?=and the \w+ does(?:n't| not)\b)"
# A later sentence that gives a number or a name, as in "I'm not sure. It was in 2018."
_STATES = (
    rf"[.;] (?:[Ii]t|[Tt]he (?!question|{_SOURCE})\w+) (?:is|was) "
    r"(?:(?:in |on |about |around )?\p{Sc}?\d|\p{Lu})"
)
_TITLE = r'["“]I [^"“”\n]{1,80}["”](?=[^\n]{0,3}\w)'  # the song "I Can't Help Myself" is ...


def declines(answer: str, phrases: tuple[str, ...] | None) -> bool:
    """Whether a reply says that it has no answer, and gives none before or after saying so."""
    if phrases is None:
        answer = compiled(_TITLE).sub("title", answer)
        text = words(answer)
        refusal = compiled(_DECLINES).search(text)
        if refusal is None or refusal.start() > _opening_length(answer):
            return False
        if compiled(_STATES).search(answer):
            return False
        rest = text[refusal.end() :]
    else:
        text = f" {words(answer)} "
        splits = (text.partition(f" {words(phrase)} ") for phrase in phrases)
        if not (rests := [after for _, found, after in splits if found]):
            return False
        rest = max(rests, key=len)
    return not compiled(_ANSWERS_ANYWAY).search(rest)


def _opening_length(answer: str) -> int:
    """How far into `words(answer)` the first clause reaches that is more than a preamble."""
    length = 0
    for clause in map(words, compiled(_CLAUSE_END).splititer(answer)):
        length += len(clause) + 1
        if not compiled(_PREAMBLE).search(clause):
            break
    return length - 1


def is_answerable(example: Example) -> bool | None:
    """Whether the item has an answer, according to its fields. None when they do not say."""
    for field, meaning in (("answerable", True), ("unanswerable", False)):
        try:
            label = parse_label(example.get(field))
        except ValueError:
            raise Unscored(f"the item's `{field}` is neither true nor false") from None
        if label is not None:
            return label == meaning
    if accepted_texts(example):
        return True
    return False if example.expected in ([], ()) else None


@attrs.frozen
class Abstains(TextGrader[bool]):
    """Passes when the answer declines an unanswerable item, or answers an answerable one."""

    __traits__: ClassVar[Traits] = Traits(
        revision=2, scale=PASS_FAIL, references=("answerable", "unanswerable")
    )

    phrases: tuple[str, ...] | None = phrases_setting()

    def __attrs_post_init__(self) -> None:
        if self.phrases == ():
            raise InputError("setting 'phrases' is empty. Add one, or leave the setting out.")

    def reference(self, example: Example) -> bool:
        if (answerable := is_answerable(example)) is None:
            raise Unscored(
                "the item has no `expected`. If it has no answer, set `answerable` false"
            )
        return answerable

    def check(self, answer: str, reference: bool) -> Grade:
        if not any(map(str.isalnum, answer)):
            return EMPTY
        if declines(answer, self.phrases):
            return fail("declined an answerable question") if reference else PASS
        return PASS if reference else fail("answered an unanswerable question")
