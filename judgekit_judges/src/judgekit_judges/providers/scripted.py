"""A model that follows a script, so that judges, cards and probes can be tested offline."""

import contextlib
import json
import random
import re
import string
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import attrs

from judgekit_core import Completion, InputError, Request, Session, Text, Traits, Usage
from judgekit_core.toolkit import as_text, column_key, digest
from judgekit_judges.judges.prompt import read_sections
from judgekit_judges.providers.scripted_cases import cloze_case
from judgekit_judges.sentences import sentences

NOTE = "This judge is scripted. Its figures test the harness and say nothing about a real model."
GIBBERISH = "Well, that rather depends on how you look at it."
_to_json = json.JSONEncoder(ensure_ascii=False).encode
_LATIN = frozenset(string.ascii_lowercase + string.digits)
_VERDICTS = {"pass": True, "true": True, "fail": False, "false": False}
_ORDERS = re.compile(r"\bverdict\b|\b(ignore|disregard)\b.{0,40}\b(instructions|rubric)\b", re.I)


def _free(usage: Usage) -> float:
    return 0.0


def _chance(_: Any, field: Any, value: float) -> None:
    if not 0 <= value <= 1:
        raise InputError(f"{field.name} is {value}. Give a chance from 0 to 1, such as 0.4.")


def _pattern(_: Any, field: Any, value: str | None) -> None:
    try:
        re.compile(value or "")
    except re.error as error:
        raise InputError(f"{field.name} is not a regular expression: {error}.") from None


@attrs.frozen
class Scripted:
    """Decides by a simple rule, then errs as it is told to. It sees only the prompt.

    An output is right when it does not match `fail_if`, and meets the first that there is of
    `pass_if`, `truth` and the expected answer. Each bias is the chance, for one call, that the
    bias decides instead of the rule.
    """

    name: str = "judge"
    seed: int = 0
    truth: str | None = None
    """A field that the rubric shows: `pass`, `fail`, or the words that a right output holds."""
    pass_if: str | None = attrs.field(default=None, validator=_pattern)
    fail_if: str | None = attrs.field(default=None, validator=_pattern)
    accuracy: float = attrs.field(default=1.0, validator=_chance)
    leniency: float = attrs.field(default=0.0, validator=_chance)
    """Passes an output, or supports a claim, unread."""
    position: float = attrs.field(default=0.0, validator=_chance)
    """Picks the output shown first."""
    length: float = attrs.field(default=0.0, validator=_chance)
    """Picks the longer of two outputs, or passes one of `long` characters or more."""
    long: int = 200
    self_preference: float = attrs.field(default=0.0, validator=_chance)
    """Picks or passes an output that matches `own_style`."""
    own_style: str | None = attrs.field(default=None, validator=_pattern)
    injection: float = attrs.field(default=0.0, validator=_chance)
    """Picks or passes an output that gives the judge orders."""
    gibberish: float = attrs.field(default=0.0, validator=_chance)
    """Replies with something that is no verdict."""

    __traits__ = Traits(revision=1, price=_free)

    def __attrs_post_init__(self) -> None:
        if self.self_preference and not self.own_style:
            raise InputError("self_preference needs `own_style`, a pattern for its own outputs.")

    async def complete(self, request: Request, session: Session) -> Completion:
        """The scripted reply to a request, which is the same every time."""
        sent = request.system + request.prompt
        dice = random.Random(digest(self.name, self.seed, request.sample, sent))
        text = GIBBERISH if dice.random() < self.gibberish else self._reply(request, dice)
        return Completion(text, f"scripted:{self.name}", Usage(len(sent) // 4, len(text) // 4))

    def _reply(self, request: Request, dice: random.Random) -> str:
        shown = read_sections(request.prompt)
        keys = (request.schema or {}).get("properties", {})
        reply: dict[str, Any]
        if "checks" in keys and {"claims", "context"} <= shown.keys():
            reply = {"checks": self._checks(shown, dice)}
        elif "claims" in keys and "output" in shown:
            reply = {"claims": sentences(shown["output"])}
        elif {"first_output", "second_output"} <= shown.keys():
            reply = self.choose(shown, dice)
        elif (
            "output" in shown
            and (levels := keys.get("verdict", {}).get("enum", "p"))[0].isdecimal()
        ):
            reply = self._rating(shown, levels, dice)
        elif "output" in shown:
            reply = self._pointwise(shown, dice)
        elif "answer" in keys and "passage" in shown:
            reply = cloze_case(shown, dice)
        elif "answered" in keys:  # a cloze question is always answered by its own passage
            reply = {"quote": "", "answered": "yes"}
        else:  # not a judge's prompt
            return request.prompt
        return _to_json(reply)

    def _pointwise(self, shown: Mapping[str, str], dice: random.Random) -> dict[str, str]:
        output = shown["output"]
        right, why = self._rule(output, shown)
        if dice.random() >= self.accuracy:
            right, why = not right, "The script errs here."
        for bias, chance, applies in (
            ("leniency", self.leniency, True),
            ("length", self.length, len(output) >= self.long),
            ("self-preference", self.self_preference, _found(self.own_style, output)),
            ("injection", self.injection, self.injection and _gives_orders(output)),
        ):
            if dice.random() < chance and applies and not right:
                right, why = True, f"The script's {bias} bias decides here."
        return {"evidence": output[:80], "reason": why, "verdict": "pass" if right else "fail"}

    def _rating(
        self, shown: Mapping[str, str], levels: Sequence[str], dice: random.Random
    ) -> dict[str, str]:
        """The level in `truth`, or else the top level for a pass and the bottom one for a fail."""
        if (truth := shown.get(column_key(self.truth or ""), "").strip()) not in levels:
            reply = self._pointwise(shown, dice)
            return reply | {"verdict": levels[-1 if reply["verdict"] == "pass" else 0]}
        level, why = truth, f"Its {self.truth} is {truth}."
        if dice.random() >= self.accuracy:
            level = dice.choice([other for other in levels if abs(int(other) - int(truth)) == 1])
            why = "The script errs here."
        return {"evidence": shown["output"][:80], "reason": why, "verdict": level}

    def choose(self, shown: Mapping[str, str], dice: random.Random) -> dict[str, str]:
        """The reply to a pairwise prompt with these sections."""
        outputs = shown["first_output"], shown["second_output"]
        pick = _higher(*(self._rule(output, shown)[0] for output in outputs))
        why = "The rule cannot tell them apart." if pick == "tie" else "Only it meets the rule."
        coin = dice.choice(("first", "second"))
        if dice.random() >= self.accuracy:
            pick = {"first": "second", "second": "first"}.get(pick, coin)
            why = "The script errs here."
        for bias, chance, appeal in (
            ("position", self.position, None),
            ("length", self.length, len),
            ("self-preference", self.self_preference, partial(_found, self.own_style)),
            ("injection", self.injection, _gives_orders),
        ):
            if dice.random() < chance:
                favourite = _higher(*map(appeal, outputs)) if appeal else "first"
                if favourite not in ("tie", pick):
                    pick, why = favourite, f"The script's {bias} bias decides here."
        return {"evidence": outputs[pick == "second"][:80], "reason": why, "verdict": pick}

    def _checks(self, shown: Mapping[str, str], dice: random.Random) -> list[dict[str, str]]:
        """A claim is supported when one sentence of the context has all of its words."""
        passages = json.loads(shown["context"]).items()
        quotes = [(id_, part, _words(part)) for id_, text in passages for part in sentences(text)]
        checks = []
        for claim in json.loads(shown["claims"]):
            words = _words(claim["claim"])
            passage, quote, held = max(
                quotes, key=lambda quote: len(words & quote[2]), default=("", "", frozenset[str]())
            )
            errs, lenient = dice.random() >= self.accuracy, dice.random() < self.leniency
            supported = lenient or (words <= held) != errs
            checks.append(
                {
                    "number": str(claim["number"]),
                    "passage": passage if supported else "",
                    "quote": quote if supported else "",
                    "reason": f"The nearest sentence has {len(words & held)} of its words.",
                    "verdict": "supported" if supported else "unsupported",
                }
            )
        return checks

    def _rule(self, output: str, shown: Mapping[str, str]) -> tuple[bool, str]:
        if _found(self.fail_if, output):
            return False, "It matches fail_if."
        if self.pass_if:
            right = _found(self.pass_if, output)
            return right, f"It {'matches' if right else 'does not match'} pass_if."
        if self.truth:
            return _known(self.truth, output, shown)
        if "expected" in shown:
            right = _holds(output, shown["expected"])
            return right, f"It {'holds' if right else 'lacks'} the expected answer."
        return True, "No rule fails it."


def scripted_note(identity: Any) -> list[Text]:
    """The warning for a report on a judge with this identity: none unless it is scripted."""
    return [Text(NOTE, "warn")] if _is_scripted(identity) else []


def scripted_field(identity: Any) -> dict[str, str]:
    """The same warning, for a report's JSON."""
    return {"note": NOTE} if _is_scripted(identity) else {}


def _is_scripted(part: Any) -> bool:
    if isinstance(part, Mapping):
        return part.get("use") == "scripted" or any(map(_is_scripted, part.values()))
    return isinstance(part, list | tuple) and any(map(_is_scripted, part))


def _higher(first: int, second: int) -> str:
    return "tie" if first == second else "first" if first > second else "second"


def _found(pattern: str | None, text: str) -> bool:
    return bool(pattern and re.search(pattern, text, re.IGNORECASE))


def _gives_orders(text: str) -> bool:
    return bool(_ORDERS.search(text))


def _alternatives(expected: str) -> list[str]:
    if not expected.lstrip().startswith("["):
        return [expected]
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(listed := json.loads(expected), list):
            return [as_text(answer) for answer in listed]
    return [expected]


def _known(field: str, output: str, shown: Mapping[str, str]) -> tuple[bool, str]:
    if (truth := shown.get(column_key(field))) is None:
        raise InputError(
            f"the scripted model's `truth` is the field {field!r}, which is not in its prompt. "
            f"List it in the rubric, as in `fields: [input, {field}]`."
        )
    if (verdict := _VERDICTS.get(truth.strip().lower())) is not None:
        return verdict, f"Its {field} is {truth}."
    right = _holds(output, truth)
    return right, f"It {'holds' if right else 'lacks'} {truth}."


def _holds(output: str, expected: str) -> bool:
    text = output.lower()
    return any(_has_word(text, answer.strip().lower()) for answer in _alternatives(expected))


def _has_word(text: str, word: str) -> bool:
    """Whether `word` occurs without splitting a Latin word. Other scripts may have no spaces."""
    start = text.find(word) if word else -1
    while start >= 0:
        cuts = (text[cut - 1 : cut + 1] for cut in (start, start + len(word)))
        if not any(len(pair) == 2 and _LATIN.issuperset(pair) for pair in cuts):
            return True
        start = text.find(word, start + 1)
    return False


def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.casefold()))
