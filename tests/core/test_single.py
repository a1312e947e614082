"""One output is graded or judged in one call."""

import numpy as np
import pytest

from judgekit_core import Answer, JudgeNotCalibrated, Unscored, Verdict, grade, judge


class Polite:
    async def judge(self, output, example, session):
        return Verdict(example.get("word") in output and example.get("human") is None)


def test_a_grader_by_name_sees_only_the_final_text():
    assert grade("contains", "It is Lyon.", expected="Lyon").passed is True
    assert grade("contains", "<think>Lyon?</think>It is Lille.", expected="Lyon").passed is False


@pytest.mark.parametrize(
    ("result", "passed", "value"),
    [(True, True, 1), (np.False_, False, 0), (3, None, 3), (np.float32(0.5), None, 0.5)]
    + [(result, None, None) for result in (None, "yes", float("nan"), Verdict(True))],
)
def test_a_function_may_return_a_bool_or_a_number(result, passed, value):
    graded = grade(lambda output, example: result, "An output")
    assert (graded.passed, graded.value) == (passed, value)


def test_an_answers_context_reaches_the_grader():
    answer = Answer("An output", context=["a", "b"])
    assert grade(lambda output, example: len(example.passages), answer).value == 2


def test_unscored_is_a_result_and_a_crash_is_raised():
    def unsure(output, example):
        raise Unscored("no reference")

    assert grade(unsure, "An output").reason == "no reference"
    with pytest.raises(ZeroDivisionError):
        grade(lambda output, example: 1 / 0, "An output")


def test_a_judge_gives_a_verdict_without_the_labels_but_no_score():
    assert judge(Polite(), "Yes, please.", word="please", human=False).passed is True
    with pytest.raises(JudgeNotCalibrated):
        grade(Polite(), "Yes, please.")


def test_a_recorded_conversation_is_read():
    call = {"id": "1", "type": "function", "function": {"name": "refund", "arguments": "{}"}}
    messages = [{"role": "assistant", "content": None, "tool_calls": [call]}]
    assert grade("tool_calls", "Done.", messages=messages, expected_calls=[]).passed is False


def test_only_a_pass_is_true_in_an_assertion():
    assert grade("exact", "Paris", expected="Paris")
    assert not grade("exact", "Lyon", expected="Paris")
    assert not grade("exact", "Lyon")  # unscored
    assert [bool(Verdict(passed)) for passed in (True, False, None)] == [True, False, False]
