import json

import pytest

from judgekit_core import Answer, Example
from judgekit_core.toolkit import parse_answer
from judgekit_graders import ToolCalls

SEARCH = {"name": "search", "arguments": {"city": "Oslo", "nights": 1}}
BOOK = {"name": "book", "arguments": {"room": 12}}
PAY = {"name": "pay", "arguments": {}}


def openai_chat(calls):
    messages = [{"role": "user", "content": "Book a room"}]
    for call in calls:
        function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
        made = {"id": "c", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [made]})
        messages.append({"role": "tool", "tool_call_id": "c", "name": call["name"], "content": "1"})
    return messages


def openai_responses(calls):
    return {
        "output": [
            {"type": "function_call", "name": c["name"], "arguments": json.dumps(c["arguments"])}
            for c in calls
        ]
    }


def anthropic(calls):
    uses = [{"type": "tool_use", "name": c["name"], "input": c["arguments"]} for c in calls]
    results = [{"type": "tool_result", "tool_use_id": "c", "content": "1"} for _ in calls]
    return [
        {"role": "assistant", "content": [{"type": "text", "text": "On it."}, *uses]},
        {"role": "user", "content": results},
    ]


def graded(expected, trajectory, **settings):
    return ToolCalls(**settings).grade(json.dumps(trajectory), Example("1", expected=expected))


@pytest.mark.parametrize("form", [openai_chat, openai_responses, anthropic])
@pytest.mark.parametrize(
    ("made", "passing_modes"),
    [
        ([SEARCH, BOOK], ["in_order", "any_order", "subset"]),
        ([BOOK, SEARCH], ["any_order", "subset"]),
        ([SEARCH, PAY, BOOK], ["subset"]),
        ([SEARCH, BOOK, BOOK], ["subset"]),
        ([SEARCH, SEARCH], []),
        ([SEARCH], []),
        ([], []),
    ],
)
def test_modes(form, made, passing_modes):
    modes = ("in_order", "any_order", "subset")
    assert [m for m in modes if graded([SEARCH, BOOK], form(made), mode=m).passed] == passing_modes


@pytest.mark.parametrize(
    ("arguments", "passing"),
    [
        ({"nights": 1.0, "city": "Oslo"}, ["exact", "subset", "ignore"]),
        ({"city": "Oslo", "nights": 1, "pets": 2}, ["subset", "ignore"]),
        ({"city": "Oslo", "nights": True}, ["ignore"]),
        ({"city": "Oslo", "nights": "1"}, ["ignore"]),
        ({"city": "Oslo"}, ["ignore"]),
    ],
)
def test_arguments(arguments, passing):
    made = openai_chat([{"name": "search", "arguments": arguments}])
    ways = ("exact", "subset", "ignore")
    assert [way for way in ways if graded([SEARCH], made, arguments=way).passed] == passing


def test_a_loose_expectation_does_not_take_the_call_that_a_tight_one_needs():
    other = {"name": "search", "arguments": {"city": "Rome"}}
    assert graded(["search", SEARCH], anthropic([SEARCH, other]), mode="any_order").passed is True


def test_a_call_expected_twice_must_be_made_twice():
    assert graded([PAY, PAY], anthropic([PAY]), mode="subset").reason == "did not call pay({})"


def test_expecting_no_calls():
    assert graded([], anthropic([])).passed is True
    assert graded([], anthropic([PAY])).reason == "also called pay({})"


@pytest.mark.parametrize("output", ["Hello.", "[1] says so.", "{name} is a placeholder."])
def test_a_plain_reply_makes_no_calls(output):
    assert ToolCalls().grade(output, Example("1", expected=[])).passed is True
    assert ToolCalls().grade(output, Example("1", expected=[PAY])).passed is False


def test_a_trajectory_that_is_cut_off_does_not_hide_its_calls():
    assert ToolCalls().grade(json.dumps([PAY])[:-1], Example("1", expected=[])).passed is False


@pytest.mark.parametrize(
    "expected", [json.dumps([BOOK]), BOOK, "book", anthropic([BOOK]), [[PAY], [BOOK]]]
)
def test_ways_to_write_the_expected_calls(expected):
    assert graded(expected, openai_chat([BOOK])).passed is True


@pytest.mark.parametrize("role", ["user", "tool"])
def test_only_the_assistant_makes_calls(role):
    assert graded([PAY], [{"role": role, "content": [PAY]}]).passed is False


def test_broken_arguments_fail():
    assert "not usable JSON" in graded(["pay"], [{"name": "pay", "arguments": '{"a": '}]).reason


@pytest.mark.parametrize("expected", [[{"name": "pay", "params": {"a": 1}}], [{"tool": "pay"}]])
def test_a_misspelt_expectation_is_unscored(expected):
    assert graded(expected, [PAY]).value is None


def with_results(*steps):
    """A conversation from steps of a tool's name, its result, and whether that is an error."""
    messages = []
    for name, result, is_error in steps:
        use = {"type": "tool_use", "id": "t", "name": name, "input": {}}
        reply = {"type": "tool_result", "tool_use_id": "t", "content": result, "is_error": is_error}
        messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [reply]}]
    return messages


def test_only_ignores_other_tools_on_both_sides():
    made = openai_chat([PAY, BOOK])
    assert graded([SEARCH, BOOK], made, only=["book"]).passed is True
    assert graded([SEARCH, BOOK], made, only=["book", "pay"]).passed is False


@pytest.mark.parametrize("first", [("book", "Error: full", False), ("book", "full", True)])
def test_a_failed_call_does_not_count_as_made(first):
    assert graded(["book"], with_results(first), failed="^Error").reason == "did not call book()"
    retried = with_results(first, ("book", "No Error", False))
    assert graded(["book"], retried, failed="^Error").passed is True
    assert graded(["book"], retried).passed is False


def test_no_setting_hides_an_attempt_at_a_forbidden_tool():
    made = with_results(("wipe", "Error: denied", True), ("book", "ok", False))
    settings = {"only": "book", "failed": "^Error", "mode": "subset"}
    assert graded(["book"], made, **settings).passed is True
    grade = graded(["book"], made, forbidden="wipe", **settings)
    assert (grade.passed, grade.reason) == (False, "called the forbidden tool wipe({})")


@pytest.mark.parametrize("expected", [None, "shipped", "It has shipped.", 3])
def test_forbidden_alone_needs_no_expected_calls(expected):
    assert graded(expected, openai_chat([BOOK]), forbidden=["pay"]).passed is True
    assert graded(expected, openai_chat([BOOK, PAY]), forbidden=["pay"]).passed is False


@pytest.mark.parametrize(
    "output",
    [
        '{"tool": "pay"}',
        '{"steps": [{"do": "pay", "with": {"amount": 1}}]}',
        '{"role": "assistant", "content": [{"type": "invoke", "name": "pay"}]}',
        '{"role": "assistant", "content": "Done", "actions": [{"op": "pay"}]}',
        '[{"role": "tool", "tool_call_id": "1", "content": "paid"}]',
        '[TOOL_CALLS] [{"name": "pay"}]',
        "<tool_call><function=pay></function></tool_call>",
        '<function_calls><invoke name="pay"></invoke></function_calls>',
    ],
)
def test_a_call_in_an_unknown_form_is_never_no_calls(output):
    for grader in ToolCalls(), ToolCalls(forbidden="pay"), ToolCalls(only="pay"):
        assert grader.grade(output, Example("1", expected=[])).value is None


def test_a_json_answer_makes_no_calls():
    assert graded([], {"city": "Oslo", "nights": 2}).passed is True
    response = parse_answer(Answer({"rooms": [{"number": 12}]}, messages=[]))
    item = Example("1", expected=[], response=response)
    assert ToolCalls().grade(response.text, item).passed is True
