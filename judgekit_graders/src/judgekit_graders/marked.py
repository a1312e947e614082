"""Finds the answer that a reply marks as its final one."""

import re
from collections import deque
from collections.abc import Iterator

import attrs

_LABEL = r"[*_\" ]{0,4}(?:(?:is|would be|will be|should be|must be)\b[*_ ]{0,4}:?|[:=：])"
_EXPLICIT = re.compile(
    r"(?im)(?=[\\<#*_>fa]|^ )"  # most places are ruled out here, quickly
    r"(?:(?P<box>\\(?:boxed|fbox) ?\{)"
    r"|<answer>(?P<tagged>[^<]{0,500}(?:<(?!/?answer>)[^<]{0,500}){0,5})</answer>"
    # GSM8K's marker is also a Markdown heading, which would have text below it.
    r"|(?<!\S)#### ?(?P<hashes>[^\n]{1,80}(?=\s*+\Z)|[-$\d.,/]{1,40}+(?<!\.)(?= *+$))"
    rf"|(?:\bfinal (?:answer|choice){_LABEL}|^[#*_> ]{{0,8}}answer[*_ ]{{0,4}}(?:[:=：]|$))"
    r"|(?<=[.!?] )\**(?-i:Answer)\**:)"
)
_IN_A_SENTENCE = re.compile(
    rf"(?i)\b(?:answer|(?:correct|best|right) (?:option|choice)){_LABEL}|答案[是为為：:]"
)
_SIGNS_OF_A_MARK = [
    "answer",
    "Answer",
    "ANSWER",
    "option",
    "Option",
    "choice",
    "Choice",
    "box",
    "####",
    "答案",
]
_BRACE = re.compile(r"\\.|[{}]")
_MAX_CHARS = 2000
_MAX_MARKS = 20


@attrs.frozen
class Mark:
    """What a reply put forward as its answer."""

    text: str
    enclosed: bool = False
    """True for the content of a box or a tag. Otherwise `text` is what follows a label."""
    explicit: bool = True
    """False for "the answer is" in a sentence, which may lead to no answer at all."""


def marks(text: str) -> Iterator[Mark]:
    """A reply's marked answers, best first: the last explicit one, then those inside a sentence."""
    if not any(map(text.__contains__, _SIGNS_OF_A_MARK)):
        return
    for match in reversed(deque(_EXPLICIT.finditer(text), maxlen=_MAX_MARKS)):
        rest = text[match.end() : match.end() + _MAX_CHARS]
        if match["box"]:
            if content := _braced(rest).strip():
                yield Mark(content, enclosed=True)
        elif content := match["tagged"] or match["hashes"]:
            yield Mark(content.strip(), enclosed=True)
        else:
            yield Mark(text[match.end() :])
    for match in reversed(deque(_IN_A_SENTENCE.finditer(text), maxlen=_MAX_MARKS)):
        yield Mark(text[match.end() : match.end() + _MAX_CHARS], explicit=False)


def _braced(text: str) -> str:
    """The text up to the brace that closes an open one. Empty when it was cut off."""
    depth = 1
    for brace in _BRACE.finditer(text):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return text[: brace.start()]
    return ""


def first_sentence(text: str) -> str:
    """The text up to the first full stop or line end, without leading spaces and emphasis."""
    start = text.lstrip(" \t\r\n*_:")[:_MAX_CHARS]
    return re.split(r"\n|(?<=[.!?])(?<!\b[A-Z]\.)\s+(?=[A-Z*])", start, maxsplit=1)[0].strip()
