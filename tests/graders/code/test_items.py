"""Items and replies as they really come."""

import itertools
import json
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgekit_core import Example, Harness, InputError, Unscored
from judgekit_graders import Python, pass_at_k

ADD = "def add(a, b):\n    return a + b\n"
WRONG = "def add(a, b):\n    return 0\n"
PROMPT = 'import math\n\ndef add(a, b):\n    """The sum."""\n'
TESTS = "assert add(1, 2) == 3"
CASE = "import unittest\nclass T(unittest.TestCase):\n def test(s): s.assertEqual(add(1, 2), 3)\n"


@pytest.mark.parametrize(
    "reply",
    [
        ADD,
        f"Here it is:\n```python\n{ADD}```\nUse it:\n```python\nprint(add(x, y))\n```",
        f"```bash\npip install x\n```\n~~~Py\n{ADD}~~~".replace("\n", "\r\n"),
        f"<think>\n```python\n{WRONG}```\n</think>\n```\n{ADD}",
        f"First:\n```python\n{WRONG}```\nBetter:\n```python\n{ADD}```",
        "```python\nimport operator\n```\n```python\ndef add(a, b): return operator.add(a, b)\n```",
        "1. Write:\n   ```python\n   def add(a, b):\n       return a + b\n   ```",
        f'{ADD}NOTE = """\n```python\n{WRONG}```\n"""',
        f"You wrote:\n```python\ndef add(a, b)\n    return a\n```\nFixed:\n```python\n{ADD}```",
        f"```python\nimport maths\n{WRONG}assert add(1, 1) == 2\n```\nFixed:\n```python\n{ADD}```",
        f"Outline:\n```\ndef sum_up(the numbers):\n    add them\n```\n```python\n{ADD}```",
        f"```python\n{ADD}```\nThe signature:\n```python\ndef add(a, b): ...\n```",
        f"```python\n{ADD}```\n```python\nfrom solution import add\ndef test_add():\n    pass\n```",
        f"```python\n{ADD}```\n```python\ndef demo():\n    assert add(1, 1) == 3\ndemo()\n```",
        f"Sure, here it is: ```python\n{ADD}```",
        "```py\ndef add(a, b): return plus(a, b)\n```\n```py\ndef plus(a, b): return a + b\n```",
        "```py\nZERO = 0\n```\n```py\ndef add(a, b): return a + b + ZERO\n```",
        f"Maybe\n```python\n{WRONG}```\n</think>{ADD}",
        f"# Solution\n```python\n{ADD}```",
        f"from __future__ import annotations\n{ADD}if __name__ == '__main__':\n    input()",
        "    return a + b",
        "    return a + b\n```\nThat is all.",
        "    return a + b\n```\n",
        "c = a + b\nreturn c",
        "c = a + b\n    return math.floor(c)",
        "```python\n    return a + b\n```",
    ],
)
def test_the_code_is_found(grade, reply):
    assert grade(reply, TESTS, setup=PROMPT, entry_point="add").passed


@pytest.mark.parametrize(
    "item",
    [
        {"setup": PROMPT},
        {"setup": "def add(a, b):\n"},
        {"input": PROMPT, "entry_point": "add"},
    ],
)
@pytest.mark.parametrize("reply", [ADD, "    return a + b"])
def test_prompts(grade, item, reply):
    assert grade(reply, TESTS, **item).passed


@pytest.mark.parametrize(
    "tests",
    [
        "def check(candidate): assert candidate(1, 2) == 3",
        "def check(candidate): assert candidate(1, 2) == 3\ncheck(add)",
        "def check(candidate): assert candidate(1, 2) == 3\ndef main(): check(add)",
        "def check(n): assert add(1, n) == 3\ndef test_add(): check(2)",
        f"def test_add(): {TESTS}",
        f"async def test_add(): {TESTS}",
        f"class TestAdd:\n def test_it(self): {TESTS}",
        f"if __name__ == '__main__': {TESTS}",
        CASE,
        CASE + "unittest.main()",
        CASE + "unittest.main(exit=False)",
    ],
)
def test_tests_run_however_they_are_written(grade, tests):
    assert grade(ADD, tests, entry_point="add").passed
    wrong = grade(WRONG, tests, entry_point="add")
    assert wrong.passed is False and "AssertionError" in wrong.reason


@pytest.mark.parametrize(
    ("item", "reason"),
    [
        ({}, "no usable `tests`"),
        ({"tests": " "}, "no usable `tests`"),
        ({"tests": 5}, "no usable `tests`"),
        ({"tests": "assert ("}, "SyntaxError"),
        ({"tests": TESTS, "setup": "import no_such_module"}, "no_such_module"),
        ({"tests": TESTS, "entry_point": "a b"}, "`entry_point`"),
        ({"tests": ["# no failure", "add(1, 2) == 4", "print(add(2, 2) == 5)"]}, "assert nothing"),
        ({"tests": "assert (add(1, 2) == 4, 'why')"}, "always true"),
        ({"tests": f"import no_such_module\n{TESTS}"}, "no_such_module"),
        ({"tests": "assert True"}, "never use the candidate"),
        ({"test": "def check(f): assert f(1, 2) == 3"}, "never call it"),
        ({"test": "add(1, 1)\ndef check(f): assert f(1, 2) == 3"}, "never call it"),
        ({"test": "def test_it(fixture): assert add(1, 2) == 3"}, "needs arguments"),
    ],
)
def test_a_broken_item_is_unscored(confined, item, reason):
    result = confined.grade(ADD, Example("1", fields=item))
    assert result.value is None and reason in result.reason


@pytest.mark.parametrize("tests", [[TESTS, "assert add(0, 0) == 0"], json.dumps([TESTS])])
def test_tests_as_a_list(confined, tests):
    example = Example("1", fields={"tests": tests})
    assert [confined.grade(code, example).passed for code in (ADD, WRONG)] == [True, False]


@pytest.mark.parametrize(
    "tests",
    [
        "def test_it(): return add(1, 2) == 3",
        "def check(f): return f(1, 2) == 3\ncheck(add)",
        f"from solution import add\n{TESTS}",
        f"from __main__ import add\n{TESTS}",
    ],
)
def test_tests_may_return_their_verdict_or_import_the_candidate(grade, tests):
    outputs = ADD, WRONG, "x = 1"
    assert [grade(output, tests).passed for output in outputs] == [True, False, False]


def test_a_candidate_cannot_supply_unittests_hooks(grade):
    hook = "import unittest\ndef load_tests(*given): return unittest.TestSuite()\n"
    assert grade(WRONG + hook, f"{CASE}unittest.main()").passed is False


def test_a_candidate_cannot_get_itself_unscored(grade):
    assert grade("def add(a, b): import no_such_module", TESTS).passed is False


def test_an_entry_point_may_have_a_builtin_name(grade):
    assert grade("def sum(a, b): return a + b", "assert sum(1, 2) == 3", entry_point="sum").passed


def test_the_reason_names_the_failing_line(grade):
    reason = grade(WRONG, f"assert add(0, 0) == 0\n{TESTS}").reason
    assert reason == f"AssertionError at line 2 of the tests: {TESTS}"


def test_an_item_overrides_the_settings():
    grader = Python(tests="assert add(1, 2) == 0", setup=PROMPT, entry_point="add")
    assert grader.grade("    return 0", Example("1")).passed
    assert grader.grade("    return 0", Example("1", fields={"tests": TESTS})).passed is False


@pytest.mark.parametrize(
    "settings",
    [{"timeout": 0}, {"memory_mb": 1}, {"tests": "("}, {"entry_point": "a b"}, {"hide": "none"}],
)
def test_a_bad_setting_is_refused(registry, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        registry.grader("python", **settings)


PIECES = st.sampled_from(["```", "python", "\n", "    ", "def add(", "\0", "\ud800", "<think>"])


@given(st.lists(PIECES | st.text(max_size=5)).map("".join))
def test_any_other_text_fails(grade, text):
    result = grade(text, TESTS, setup=PROMPT)
    assert result.passed is False and result.reason.encode()


def test_humaneval(data, read_jsonl):
    items = read_jsonl(data / "humaneval/items.jsonl")
    outputs = {row["id"]: row for row in read_jsonl(data / "humaneval/outputs.jsonl")}

    def scores(rows, **settings):
        return Harness({"code": Python(**settings)}, store=None).run(rows).scores("code")

    canonical = scores([item | {"output": item["expected"]} for item in items])
    assert list(canonical.values()) == [1] * 109
    gpt4 = [item | {"output": outputs[item["id"]]["output"]} for item in items]
    assert scores(gpt4, timeout=6) == {name: row["correct"] for name, row in outputs.items()}


def test_pass_at_k_is_the_share_of_k_subsets_with_a_pass(confined):
    tries = {"a": [1, 0, 0, 1], "b": [0, 0, 0, 0], "c": [0, 0, 1, 0], "d": [1, None, 1, 1]}
    left = {name: iter(scores) for name, scores in tries.items()}

    def system(name):
        if (score := next(left[name])) is None:
            raise Unscored("down")
        return ADD if score else WRONG

    items = [{"id": name, "input": name, "tests": TESTS} for name in tries]
    run = Harness({"code": confined}, repeats=4, store=None).run(items, system)
    for k in range(1, 5):
        subsets = [any(s) for name in "abc" for s in itertools.combinations(tries[name], k)]
        estimate = pass_at_k(run, "code", k)
        assert estimate.value == pytest.approx(statistics.mean(subsets))
        assert estimate.n == 3 and estimate.low < estimate.value < estimate.high
    assert "pass@2" in str(run) and "3 of 4" in str(run)
    with pytest.raises(InputError, match="repeats"):
        pass_at_k(run, "code", 5)
