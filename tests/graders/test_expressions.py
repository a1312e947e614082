import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from judgekit_core import Example, Harness
from judgekit_graders import Math

MATH = Math()


def graded(expected, output, grader=MATH):
    return grader.grade(output, Example("1", expected=expected))


@pytest.mark.parametrize(
    ("expected", "output"),
    [
        *((r"\frac{1}{2}", text) for text in ("0.5", "1/2", r"So $\boxed{\frac24}$ in 3 steps.")),
        *(
            ("x^2 + 2x + 1", text)
            for text in ("(x+1)^2", "The answer is $(1+x)^2$, for 3 reasons.")
        ),
        (r"2\sqrt{2}", "Final answer:\n\\[\n\\sqrt{8}\n\\]"),
        (r"$[0, 1)$", r"\boxed{[0,1)}"),
        (r"\{1, 2\}", "The answer is 1 or 2"),
        (r"\frac{\pi}{2}", r"We find $x = 3$, and the angle is $\pi/2$."),
        (3_000_000, r"\boxed{3 \text{ million}}"),
        (18, "She makes $2 each, so $18 a day."),
        ("9 * 2 = 18\n#### 18", "18.0"),
        ("4:30 p.m.", r"\boxed{4:30 \text{ p.m.}}"),
        (r"2\pi x^2", "2*pi*x**2"),
        *((r"90^\circ", text) for text in ("It is 90 degrees", r"\boxed{90}")),
        *((r"5 \text{ cm}^2", text) for text in (r"\boxed{5}", "It is 5 square centimetres")),
        (["3", "4"], "2 + 2"),
    ],
)
def test_equal_expressions_pass(expected, output):
    assert graded(expected, output).passed is True


@pytest.mark.parametrize(
    ("expected", "output"),
    [
        *(("5", text) for text in ("x + 5", "It is x + 5", "5i", "", "I do not know", "<think>5")),
        ("5", "The answer is $5$ or $6$."),
        ("x^2 + 9", "x^3 + 9"),
        ("2", r"\ln 2"),
        *(("2", text) for text in (r"\boxed{2t}", r"\boxed{2m}", r"2\text{i}", "2 pi", "2 xy")),
        ("[0, 1)", "[0, 1]"),
        ("3", r"\boxed{3 \text{ million}}"),
        ("4:30 p.m.", r"\boxed{4:30 \text{ a.m.}}"),
        *((r"5 \text{ km}", text) for text in (r"\boxed{5 \text{ miles}}", "It is 5 miles away")),
    ],
)
def test_different_expressions_fail(expected, output):
    assert graded(expected, output).passed is False


@pytest.mark.parametrize(
    ("expected", "output"), [("6", "6万"), ("6", r"\boxed{6 \text{ dozen}}"), (r"\frac{{6", "6")]
)
def test_what_cannot_be_read_is_unscored(expected, output):
    assert graded(expected, output).value is None


def test_the_time_limit_holds_off_the_main_thread():
    grader = Math(timeout=0.5)
    with ThreadPoolExecutor(1) as thread:
        grade = thread.submit(graded, "2", r"\boxed{9^{9^{9^{9}}}}", grader).result()
    assert grade.value is None
    assert "limit of 0.5 s" in grade.reason


def test_it_can_be_sent_to_a_cluster_and_run_by_a_harness():
    assert pickle.loads(pickle.dumps(MATH)) == MATH
    run = Harness({"math": MATH}, store=None).run([{"id": "a", "expected": "2", "output": "4/2"}])
    assert run.scores("math") == {"a": 1}
