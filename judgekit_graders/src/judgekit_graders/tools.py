"""The `tool_calls` grader."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import attrs
from attrs.validators import in_

from judgekit_core import Example, Grade, InputError, ToolCall, Traits, Unscored
from judgekit_core.toolkit import as_text, parse_answer, parse_messages
from judgekit_graders.base import (
    EMPTY,
    NO_MATCH,
    PASS,
    PASS_FAIL,
    clipped,
    fail,
    missing,
    response_of,
)
from judgekit_graders.patterns import captures, check_pattern, last_capture
from judgekit_graders.values import depth, from_cell, includes, parse_json, same
from judgekit_graders.words import as_tuple

_JSON_START = re.compile(r"""(?:\s*```\w*+)?[\s\[]*+\{\s*["']""")
_CALL_KEYS = {"name", "arguments", "input", "args", "type", "id", "call_id", "status"}
_CALL_LIKE_KEY = re.compile(
    r'(?i)"\w{0,30}(?:tool|call|function|action|invoke|command|arg|param)\w{0,30}"\s*:'
)
# Calls in the text formats of models whose server did not parse them.
_CALL_MARKUP = re.compile(
    r"\[TOOL_CALLS\]|<\|python_tag\|>|<function[=_ ]|<invoke |<tool_(?:use|code|calls)>"
    r"|<[|｜]tool[_▁]call|```tool_|\bto=functions\."
)


@attrs.frozen
class ToolCalls:
    """Passes when the assistant makes the expected tool calls and no forbidden one."""

    __traits__: ClassVar[Traits] = Traits(
        revision=2, scale=PASS_FAIL, references=("expected_calls",)
    )

    mode: Literal["in_order", "any_order", "subset"] = attrs.field(
        default="in_order", validator=in_(("in_order", "any_order", "subset"))
    )
    arguments: Literal["exact", "subset", "ignore"] = attrs.field(
        default="exact", validator=in_(("exact", "subset", "ignore"))
    )
    only: tuple[str, ...] | None = attrs.field(default=None, converter=as_tuple)
    """Compare only the calls to these tools."""
    forbidden: tuple[str, ...] | None = attrs.field(default=None, converter=as_tuple)
    """Any call to one of these tools fails the item, even a call that ended in an error."""
    failed: str | None = attrs.field(default=None, validator=check_pattern)
    """A call whose result matches this pattern, or is marked as an error, does not count."""
    extract: str | None = attrs.field(default=None, kw_only=True, validator=check_pattern)

    def __attrs_post_init__(self) -> None:
        if self.only == ():
            raise InputError("setting 'only' is empty. Name a tool, or leave the setting out.")

    def grade(self, output: str, example: Example) -> Grade:
        """Compares the calls in `example.response`, or in `output`, with the item's."""
        try:
            accepted = self._accepted(example)
            response = response_of(output, example)
            if self.extract is not None:
                if (part := last_capture(self.extract, output)) is None:
                    return NO_MATCH
                response = parse_answer(part)
            if not (response.text.strip() or response.tool_calls):
                return EMPTY
            made = response.tool_calls if response.messages else _written_calls(response.text)
            if fault := self._fault_in(made, accepted):
                return fail(fault)
            texts = [m.text for m in response.messages if m.role == "assistant"] or [response.text]
            if markup := _CALL_MARKUP.search("\n".join(texts)):
                raise Unscored(f"cannot read the tool call that starts with {markup[0]!r}")
            if any(not call.name for call in made):
                raise Unscored("the conversation has a tool result without its call")
        except Unscored as reason:
            return Grade.unscored(str(reason))
        except ValueError as error:
            return fail(f"the calls are not usable JSON: {error}")
        return PASS

    def _accepted(self, example: Example) -> list[list[ToolCall]]:
        """The accepted sequences of calls. Empty when there is only `forbidden` to check."""
        given = example.get("expected_calls", example.expected)
        try:
            given = from_cell(given)
            is_answer = not isinstance(given, Mapping | list | tuple)
            if self.forbidden and is_answer and example.get("expected_calls") is None:
                return []
            if given is None:
                raise missing()
            steps = given if isinstance(given, list | tuple) else [given]
            several = steps and all(isinstance(step, list | tuple) for step in steps)
            return [_expected(accepted) for accepted in (steps if several else [steps])]
        except ValueError as error:
            raise Unscored(f"the item's expected calls are not usable: {error}") from None

    def _fault_in(self, made: Sequence[ToolCall], accepted: list[list[ToolCall]]) -> str:
        for call in made:
            if call.name in (self.forbidden or ()):
                return f"called the forbidden tool {_shown(call)}"
        if not accepted:
            return ""
        counted = [call for call in self._selected(made) if not self._has_failed(call)]
        for call in counted:
            if not isinstance(call.arguments, Mapping | None):
                return f"the arguments of {_shown(call)} are not usable JSON, or not an object"
        faults = [self._fault(counted, self._selected(expected)) for expected in accepted]
        return faults[0] if all(faults) else ""

    def _selected(self, calls: Sequence[ToolCall]) -> list[ToolCall]:
        return [
            call for call in calls if call.name and (self.only is None or call.name in self.only)
        ]

    def _has_failed(self, call: ToolCall) -> bool:
        if self.failed is None:
            return False
        return call.is_error or (
            call.result is not None and next(captures(self.failed, call.result), None) is not None
        )

    def _fault(self, made: list[ToolCall], expected: list[ToolCall]) -> str:
        if self.mode == "in_order":
            for number, (call, wanted) in enumerate(zip(made, expected, strict=False), 1):
                if not self._fits(call, wanted):
                    return f"call {number} is {_shown(call)}, expected {_shown(wanted)}"
            absent, extra = expected[len(made) :], made[len(expected) :]
        else:
            partner = self._pair(made, expected)
            paired = set(partner.values())
            absent = [call for index, call in enumerate(expected) if index not in paired]
            extra = [call for index, call in enumerate(made) if index not in partner]
        if absent:
            return f"did not call {_shown(absent[0])}"
        return f"also called {_shown(extra[0])}" if extra and self.mode != "subset" else ""

    def _pair(self, made: list[ToolCall], expected: list[ToolCall]) -> dict[int, int]:
        """A largest matching of made to expected calls, by index.

        Taking the first fit could give a loose expectation the only call that meets a tight one.
        """
        options = [
            [index for index, call in enumerate(made) if self._fits(call, wanted)]
            for wanted in expected
        ]
        partner: dict[int, int] = {}

        def place(wanted: int, tried: set[int]) -> bool:
            for index in sorted(options[wanted], key=partner.__contains__):
                if index not in tried:
                    tried.add(index)
                    if index not in partner or place(partner[index], tried):
                        partner[index] = wanted
                        return True
            return False

        for wanted in range(len(expected)):
            place(wanted, set())
        return partner

    def _fits(self, call: ToolCall, wanted: ToolCall) -> bool:
        if call.name != wanted.name:
            return False
        if wanted.arguments is None or self.arguments == "ignore":
            return True
        compare = same if self.arguments == "exact" else includes
        return compare(call.arguments or {}, wanted.arguments)


def _written_calls(text: str) -> Sequence[ToolCall]:
    """The calls in an answer that is no conversation: a JSON list of calls, or none.

    Raises ValueError for broken JSON, and Unscored for JSON that may hold calls in another form."""
    if not _JSON_START.match(text):
        return ()
    value = parse_json(text.strip().removeprefix("```json").strip("`"))
    steps = value if isinstance(value, list) else [value]
    if all(
        isinstance(step, dict) and "name" in step and step.keys() <= _CALL_KEYS for step in steps
    ):
        return _calls_in(steps)
    if depth(steps) > 2 or _CALL_LIKE_KEY.search(text):
        raise Unscored(
            f"cannot tell which tools were called from {clipped(text.strip())}. "
            "Return the conversation, or Answer(output, messages=...)"
        )
    return ()


def _calls_in(value: Any) -> list[ToolCall]:
    return [call for message in parse_messages(value) for call in message.tool_calls]


def _expected(steps: Any) -> list[ToolCall]:
    """Strict, because a misspelt key would otherwise expect less and let wrong calls pass."""
    for step in steps:
        if isinstance(step, str) and len(step.split()) == 1:
            continue
        if not isinstance(step, Mapping) or not step:
            raise ValueError(f"{clipped(as_text(step))} is not a call. Give `name` and `arguments`")
        has_arguments = step.keys() & {"arguments", "input", "args", "parameters", "role"}
        if "name" in step and not has_arguments and step.keys() - _CALL_KEYS:
            raise ValueError(f"put the arguments of {step['name']} under `arguments`")
    try:
        calls = _calls_in([{"name": s.strip()} if isinstance(s, str) else s for s in steps])
    except Unscored as reason:
        raise ValueError(f"{reason}. Give `name` and `arguments`") from None
    if steps and not calls and not any("role" in step for step in steps):
        raise ValueError("they name no tool. Give `name` and `arguments`")
    if not all(isinstance(call.arguments, Mapping | None) for call in calls):
        raise ValueError("a call's arguments are not a JSON object")
    return calls


def _shown(call: ToolCall) -> str:
    arguments = "" if call.arguments is None else clipped(as_text(call.arguments), 120)
    return f"{clipped(call.name)}({arguments})"
