"""The `tool_calls` grader."""

import re
from collections.abc import Mapping
from typing import Any, Literal

import attrs
from attrs.validators import in_

from judgekit_core import Example, Grade, Unscored
from judgekit_core.toolkit import as_text
from judgekit_graders.base import EMPTY, PASS, TextGrader, clipped, fail, missing
from judgekit_graders.trajectory import Call, calls_in
from judgekit_graders.values import from_cell, includes, parse_json, same

_TRAJECTORY_START = re.compile(r"""(?:\s*```\w*+)?[\s\[]*+\{\s*["']""")
_CALL_KEYS = {"name", "arguments", "input", "args", "type", "id", "call_id", "status"}


@attrs.frozen
class ToolCalls(TextGrader[list[list[Call]]]):
    """The trajectory makes the expected calls."""

    revision = 1
    references = ("expected_calls",)

    mode: Literal["in_order", "any_order", "subset"] = attrs.field(
        default="in_order", validator=in_(("in_order", "any_order", "subset"))
    )
    arguments: Literal["exact", "subset", "ignore"] = attrs.field(
        default="exact", validator=in_(("exact", "subset", "ignore"))
    )

    def reference(self, example: Example) -> list[list[Call]]:
        if (given := example.get("expected_calls", example.expected)) is None:
            raise missing()
        try:
            given = from_cell(given)
            steps = given if isinstance(given, list | tuple) else [given]
            several = steps and all(isinstance(step, list | tuple) for step in steps)
            return [_expected(accepted) for accepted in (steps if several else [steps])]
        except ValueError as error:
            raise Unscored(f"the item's expected calls are not usable: {error}") from None

    def check(self, answer: str, reference: list[list[Call]]) -> Grade:
        if not answer.strip():
            return EMPTY
        try:
            made = list(calls_in(parse_json(answer)))
        except ValueError as error:
            if _TRAJECTORY_START.match(answer):
                return fail(f"not a usable trajectory: {error}")
            made = []  # plain text is a reply with no calls
        faults = [self._fault(made, expected) for expected in reference]
        return fail(faults[0]) if all(faults) else PASS

    def _fault(self, made: list[Call], expected: list[Call]) -> str:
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

    def _pair(self, made: list[Call], expected: list[Call]) -> dict[int, int]:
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

    def _fits(self, call: Call, wanted: Call) -> bool:
        if call.name != wanted.name:
            return False
        if wanted.arguments is None or self.arguments == "ignore":
            return True
        compare = same if self.arguments == "exact" else includes
        return compare(call.arguments or {}, wanted.arguments)


def _expected(steps: Any) -> list[Call]:
    """Strict, because a misspelt key would otherwise expect less and let wrong calls pass."""
    calls = []
    for step in steps:
        if isinstance(step, str) and len(step.split()) == 1:
            calls.append(Call(step.strip(), None))
            continue
        found = list(calls_in(step))
        is_message = isinstance(step, Mapping) and "role" in step
        if not found and not is_message:
            raise ValueError(f"{clipped(as_text(step))} is not a call. Give `name` and `arguments`")
        if found and found[0].arguments is None and "name" in step and set(step) - _CALL_KEYS:
            raise ValueError(f"put the arguments of {found[0].name} under `arguments`")
        calls += found
    return calls


def _shown(call: Call) -> str:
    arguments = "" if call.arguments is None else clipped(as_text(call.arguments), 120)
    return f"{clipped(call.name)}({arguments})"
