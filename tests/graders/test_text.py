"""`exact`, `normalized`, `regex`, `contains`, and `extract`, which they all take."""

import json

import pytest

from judgekit_core import Example
from judgekit_graders import Contains, Exact, Normalized, Regex, patterns


def passed(grader, expected, output):
    return grader.grade(output, Example("1", expected=expected)).passed


@pytest.mark.parametrize(
    ("expected", "output", "right"),
    [
        ("Paris", " Paris\n", True),
        ("Paris", "paris", False),
        ("Paris", "Paris.", False),
        ("Paris", "", False),
        ("cats chase dogs", "dogs chase cats", False),
        (["Bombay", "Mumbai"], "Mumbai", True),
        (["Bombay", None, ""], "", False),
        ("007", "7", False),
        (0, "0", True),
        (0, "false", False),
        (False, "false", True),
        ({"a": 1, "b": [2]}, '{"b": [2], "a": 1}', True),
        ({"a": 1}, '{"a": true}', False),
        ({"a": 1}, '{"a": 2, "a": 1}', False),
        ([[1, 2]], "[1, 2]", True),
        ([[1, 2]], "[2, 1]", False),
    ],
)
def test_exact(expected, output, right):
    assert passed(Exact(), expected, output) is right


@pytest.mark.parametrize(
    ("expected", "output"),
    [
        ("café", "CAFE\u0301"),
        ("Straße", "STRASSE"),
        ("istanbul", "İstanbul"),
        ("ABC 123", "ＡＢＣ　１２３"),
        ("New York", " new\u00a0\n york. "),
        ("New York", "**New York**"),
        ("New York", "“New\u200b York”!"),
        ("The Beatles", "Beatles"),
        ("A positive result", "positive result"),
        ("Apollo 13", '"Apollo 13"'),
        ("5′ 2″", "5'2\""),
        ("U.S.A.", "USA"),
        ("O'Brien", "O’Brien"),
        ("well-known", "well known"),
        ("-5", "−5"),
        ("1,000", "1000"),
        ("C++", "c++."),
        ("東京", "東京。"),
        ("?", "?"),
        (0, "0."),
        (False, "False"),
    ],
)
def test_normalized_ignores_form(expected, output):
    assert passed(Normalized(), expected, output) is True


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("cats chase dogs", "dogs chase cats"),
        ("-5", "5"),
        ("-$5", "$5"),
        ("3.5", "35"),
        ("3.5", "3 5"),
        ("3,5", "35"),
        (".5", "5"),
        ("1/2", "12"),
        ("9:30", "930"),
        ("1-2", "12"),
        ("10²", "102"),
        ("1½", "11/2"),
        ("5!", "5"),
        ("5%", "5"),
        ("$5", "€5"),
        ("C++", "C"),
        ("C#", "C"),
        (".NET", "NET"),
        ("-infinity", "infinity"),
        ("O-", "O+"),
        ("A-", "A"),
        ("x < 3", "x > 3"),
        ("x != 3", "x = 3"),
        ("a - b", "a b"),
        ("(1+2)*3", "1+2*3"),
        ("[0, 1)", "[0, 1]"),
        ("vitamin A", "vitamin"),
        ("A positive", "positive"),
        ("A minor", "minor"),
        ("A or B", "or B"),
        ("5'", '5"'),
        ("6′", "6″"),
        ('12"', "12"),
        ("A", "the"),
        ("año", "ano"),
        ("काम", "कम"),
        ("👍", "👎"),
        ("?", "!"),
    ],
)
def test_normalized_keeps_meaning(first, second):
    assert passed(Normalized(), first, second) is False
    assert passed(Normalized(), second, first) is False


def test_normalized_can_keep_the_article():
    assert passed(Normalized(ignore_article=False), "The Who", "Who") is False


@pytest.mark.parametrize(
    ("pattern", "output", "right"),
    [
        (r"\d+", "42\n", True),
        (r"\d+", "42 apples", False),
        (r"\d+", "", False),
        (r"\d+", "42\n43", False),
        ("yes|no", "yes and no", False),
        ("(?i)yes", "YES", True),
        (r"(?s).*\d+.*", "I have\n42 apples", True),
    ],
)
def test_regex_matches_the_whole_answer(pattern, output, right):
    assert passed(Regex(pattern=pattern), None, output) is right
    assert passed(Regex(), pattern, output) is right


def test_an_items_broken_pattern_leaves_it_unscored():
    grade = Regex().grade("a", Example("1", expected="(a"))
    assert grade.value is None
    assert "not a regular expression" in grade.reason


@pytest.mark.parametrize("grader", [Regex(pattern="(a|aa)+"), Exact(extract="(a|aa)+$")], ids=repr)
def test_a_pattern_that_backtracks_is_stopped(grader, monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS", 0.05)
    grade = grader.grade("a" * 200 + "!", Example("1", expected="a"))
    assert grade.value is None
    assert "backtrack" in grade.reason


@pytest.mark.parametrize(
    ("expected", "output", "right"),
    [
        ("Paris", "It is PARIS, of course.", True),
        ("Paris", "Paris's mayor", True),
        (["Bombay", "Mumbai"], "In Mumbai.", True),
        ("東京", "首都は東京です。", True),
        ("1,000", "About 1000 of them", True),
        (0, "There are 0 left", True),
        ("8", "I count 38", False),
        ("1.5", "21.5", False),
        ("5", "It fell to -5", False),
        ("5", "5.5", False),
        ("no", "I know", False),
        ("can", "You can't", False),
        ("C", "Use C++", False),
        ("Paris", "", False),
    ],
)
def test_contains_finds_whole_words(expected, output, right):
    assert passed(Contains(), expected, output) is right


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ("A refund takes 30 days.", ""),
        ("A refund takes a month.", "lacks '30 days'"),
        ("As an\nAI: a refund takes 30 days.", "has the forbidden phrase 'as an AI'"),
        ("As an A\u200bＩ: a refund takes 30 days.", "has the forbidden phrase 'as an AI'"),
    ],
)
def test_required_and_forbidden_phrases(output, reason):
    grade = Contains(required=["refund", "30 days"], forbidden="as an AI").grade(
        output, Example("1")
    )
    assert (grade.passed, grade.reason) == (not reason, reason)


def test_forbidden_phrases_alone_need_no_expected_but_do_need_an_answer():
    grader = Contains(forbidden=["guarantee"])
    assert [passed(grader, None, text) for text in ("Maybe", "I guarantee", "")] == [1, 0, 0]
    assert passed(grader, "Paris", "Lyon") is False


@pytest.mark.parametrize("output", ["-guaranteed", "guaranteed- yes", "**Guaranteed**!"])
def test_punctuation_does_not_hide_a_forbidden_phrase(output):
    assert passed(Contains(forbidden="guaranteed"), None, output) is False


def test_contains_can_match_parts_of_words():
    assert passed(Contains(whole_words=False), "ceramic", "Ceramics") is True


@pytest.mark.parametrize("kind", [Exact, Normalized, Regex, Contains])
@pytest.mark.parametrize(
    ("extract", "output", "right"),
    [
        (r"Answer: (\w+)", "Answer: A\nOn reflection, Answer: B", True),
        (r"Answer: (\w+)", "Answer: B\nOn reflection, Answer: A", False),
        (r"Answer: (\w+)", "B", False),
        (r"\b[A-D]\b", "Not A but B", True),
        (r"\((\w)\)|<(\w)>", "(A) or <B>", True),
        (r"(.*)", "A\nB", True),
    ],
)
def test_extract_takes_the_last_match(kind, extract, output, right):
    assert passed(kind(extract=extract), "B", output) is right


@pytest.mark.parametrize(
    "grader", [Exact(), Normalized(), Regex(), Contains(), Exact(extract=r"L\w+")], ids=repr
)
@pytest.mark.parametrize("form", ["<think>{}?</think>{}", "{}?</think>\n{}", "[THINK]{}[/THINK]{}"])
def test_reasoning_is_not_the_answer(grader, form):
    output = form.format("Maybe Lyon", "Lille")
    assert (passed(grader, "Lyon", output), passed(grader, "Lille", output)) == (False, True)
    assert passed(grader, "Lyon", "<think>Lyon") is False


@pytest.mark.parametrize("role", ["user", "tool"])
def test_only_the_assistants_last_turn_is_the_answer(role):
    chat = [{"role": role, "content": "It shipped"}, {"role": "assistant", "content": "No idea"}]
    assert passed(Contains(), "shipped", json.dumps(chat)) is False
    assert passed(Contains(), "shipped", json.dumps(chat[:1])) is False
    assert passed(Contains(), "no idea", json.dumps(chat)) is True
