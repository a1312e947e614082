"""What all the graders here promise: any text gets a grade, and a bad setting stops the run."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgekit_core import Example, InputError, Registry
from judgekit_core.codec import encode
from judgekit_core.conformance import check_grader

SCHEMA = {"properties": {"name": {"type": "string", "pattern": "^f"}}, "items": {"multipleOf": 3}}
ITEM = Example(
    "1",
    "What is 6 times 7?",
    "42",
    context=["6 times 7 is 42."],
    fields={"schema": SCHEMA, "expected_calls": ["f"], "relevant": ["42"]}
    | {"choices": ["41", "42"]},
)
# A grader, its settings, an output that passes and one that fails.
CASES = [
    ("exact", {}, "42", "43"),
    ("exact", {"extract": r"A: (.*)"}, "A: 42", "42"),
    ("normalized", {}, "42.", "4.2"),
    ("regex", {}, "42", "420"),
    ("contains", {"forbidden": ["maybe"]}, "It is 42", "Maybe 42"),
    ("numeric", {"relative_tolerance": 0.01}, "42.1", "43"),
    ("numeric", {"locale": "fr"}, "42,0", "4,2"),
    ("choice", {}, "B", "A"),
    ("json_schema", {}, "[3]", "[4]"),
    ("json_schema", {"strict": True}, '{"name": "f"}', '{"other": 1}'),
    ("citations", {}, "42 [1]", "42 [2]"),
    ("numbers_grounded", {}, "42", "43"),
    ("abstains", {}, "42", "I don't know"),
    ("tool_calls", {"mode": "any_order"}, '{"name": "f"}', '{"name": "g"}'),
    ("recall_at_k", {"retrieved": "output"}, "[42]", "[43]"),
]
NAMES = [name for name, *_ in CASES]
GRADERS = [Registry.discover().grader(name, **settings) for name, settings, *_ in CASES]
each_grader = pytest.mark.parametrize("grader", GRADERS, ids=NAMES)

# Random characters seldom get past a parser's first step, so most texts are built from its parts.
PIECES = [
    *"0179.,/:-−+eE^%$ \n[]{}()\"'*\\½²⁻٣\u0301\u00a0\ud83d\x00",
    *("1,000", "×10^", "\\frac{", " million", "A: ", "```json\n", "I don't know", "1. ", "9" * 30),
]
KEYS = ["name", "type", "role", "function", "arguments", "content", "choices", "id", "tool_calls"]
fragments = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(KEYS) | fragments,
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from([*KEYS, "\ud83d"]), inner),
    max_leaves=8,
)
outputs = st.text() | fragments | json_values.map(json.dumps)


@pytest.mark.parametrize(("name", "settings", "right", "wrong"), CASES, ids=NAMES)
def test_conformance(registry, name, settings, right, wrong):
    check_grader(registry.grader(name, **settings), ITEM, passes=[right], fails=[wrong])


@given(st.lists(outputs, min_size=5, max_size=5))
def test_any_output_gets_a_grade_with_a_short_reason(texts):
    for grader in GRADERS:
        for output in texts:
            grade = grader.grade(output, ITEM)
            # Only JSON can be a message structure that cannot be read.
            assert 0 <= grade.value <= 1 if grade.value is not None else "{" in output
            assert len(encode(grade.reason)) < 2000


@given(json_values, outputs)
def test_any_item_is_scored_or_says_why_not(value, output):
    fields = dict.fromkeys(["schema", "relevant", "answerable", "choices"], value)
    for item in Example("1", value, value, context=value), Example("1", fields=fields):
        for grader in GRADERS:
            grade = grader.grade(output, item)
            assert grade.value is not None or grade.reason


MARKS = (
    "\\boxed{",
    "Answer: ",
    "the answer is ",
    "<answer>",
    "</think>",
    "```<",
    "#### 1 ",
    "5 km ",
)


@each_grader
def test_a_model_stuck_in_a_loop_is_scored(grader):
    """Work that is quadratic in these outputs would take minutes."""
    for unit in (
        "9",
        "1,000",
        "1.",
        " ",
        "**a",
        "(",
        "[",
        "\u0301\u0323",
        "\\frac{1",
        '{"a":',
        *MARKS,
    ):
        assert grader.grade(unit * (50_000 // len(unit)), ITEM).value is not None


@pytest.mark.parametrize("name", sorted(set(NAMES)))
@pytest.mark.parametrize("expected", [None, "", " ", [None]])
def test_an_item_with_nothing_to_check_against_is_unscored(registry, name, expected):
    for settings in ({}, {"extract": "x"}):
        grade = registry.grader(name, **settings).grade("", Example("1", expected=expected))
        assert grade.value is None
        assert grade.reason


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        *((name, "extract", "(") for name in sorted(set(NAMES))),
        ("exact", "tolerance", 1),
        ("regex", "pattern", "[a"),
        ("regex", "pattern", "a{99999999999}"),
        ("numeric", "tolerance", -1),
        ("numeric", "tolerance", "small"),
        ("numeric", "relative_tolerance", float("nan")),
        ("numeric", "locale", "klingon"),
        ("contains", "forbidden", [""]),
        ("contains", "required", []),
        ("json_schema", "schema", {"type": "int"}),
        ("json_schema", "schema", {"pattern": "("}),
        ("json_schema", "schema", "no-schema.json"),
        ("json_schema", "strict", "very"),
        ("abstains", "phrases", []),
        ("tool_calls", "mode", "sorted"),
        ("recall_at_k", "k", 0),
        ("recall_at_k", "k", 2.5),
    ],
)
def test_a_bad_setting_is_refused_by_name(registry, name, setting, value):
    with pytest.raises(InputError, match=setting):
        registry.grader(name, **{setting: value})


@pytest.mark.parametrize(
    ("name", "setting", "output"),
    [
        ("numeric", "tolerance=0.5", "42.4"),
        ("exact", r"extract=[0-9]+", "It is 42"),
        ("regex", "pattern=[0-9]", "1"),
        ("contains", "forbidden=maybe", "42"),
        ("contains", 'required=["a b", "c"]', "c, a b"),
        ("json_schema", 'schema={"type": "integer"}', "1"),
        ("abstains", "phrases=no idea", "42"),
        ("recall_at_k", "k=1", "42, 7"),
    ],
)
def test_settings_on_the_command_line(judgekit_cli, write_jsonl, read_jsonl, name, setting, output):
    data = write_jsonl("data.jsonl", [{"id": "1", "expected": "42", "output": output}])
    result = judgekit_cli("grade", data, "--grader", name, "--set", setting, "--out", "run.jsonl")
    assert result.exit_code == 0, result.stderr
    assert read_jsonl("run.jsonl")[1]["scores"] == {name: 1}


def test_a_bad_setting_stops_the_command_before_the_run(judgekit_cli, write_jsonl):
    data = write_jsonl("data.jsonl", [{"expected": "1", "output": "1"}])
    result = judgekit_cli("grade", data, "--grader", "regex", "--set", "pattern=(", "--out", "run")
    assert result.exit_code == 2
    assert "not a regular expression" in result.stderr
    assert not Path("run").exists()
