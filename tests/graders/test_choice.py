import pytest

from judgekit_core import Example
from judgekit_graders import Choice

ROCKS = ["Granite", "A sandstone", "Basalt", "Basalt glass"]


def passed(expected, output, choices=ROCKS, **settings):
    item = Example("1", expected=expected, fields={"choices": choices})
    return Choice(**settings).grade(output, item).passed


@pytest.mark.parametrize("choices", [ROCKS, None])
@pytest.mark.parametrize(
    "output",
    [
        *("C", "c", "(C).", "$C$", "**C**", r"\boxed{C}", r"\boxed{\text{(C)}}", "2", "Option 3"),
        "Answer: B. Wait, no. Answer: C",
        *("Answer: C", "answer: c", "**Answer:** C", "C) Basalt", "C. Basalt\nIt is not A."),
        *(
            "The answer is C, as basalt is a lava.",
            "I'd say C.",
            "It is C.",
            "Option C is correct.",
        ),
        "A lava cools fast, and D is rare. The correct option is (C).",
        "C, because granite is not volcanic.",
        "The answer is (A). No, wait. The answer is (C).",
        "A) no\nB) no\nC) yes\nD) no\n\nFinal answer: C",
        "<think>The answer is A</think>C",
        "Lava that cools fast is dark, so not B.\n\nC",
    ],
)
def test_reads_the_one_option_picked(output, choices):
    assert [letter for letter in "ABCD" if passed(letter, output, choices)] == ["C"]


@pytest.mark.parametrize(
    ("output", "letter"),
    [
        ("basalt.", "C"),
        ("It must be basalt.", "C"),
        ("It must be basalt glass.", "D"),
        ("The answer is A sandstone", "B"),
        ("The answer is basalt, since granite is coarse.", "C"),
        ("The answer is A because it is coarse.", "A"),
    ],
)
def test_reads_an_options_text(output, letter):
    assert [each for each in "ABCD" if passed(each, output)] == [letter]


@pytest.mark.parametrize(
    "output",
    [
        *(
            "",
            "A rock.",
            "I do not know.",
            "Not C.",
            "A) is not right",
            "It isn't basalt.",
            "The answer is not C.",
        ),
        *("A or C", "The answer is (A) or (C).", "Answer: A, C", "C) Granite", "Granite or basalt"),
        *("A) Granite\nB) A sandstone\nC) Basalt", "F", "Answer: F", "<think>C", "Answer: none"),
    ],
)
def test_no_option_or_several_fail(output):
    assert [passed(letter, output) for letter in "ABCD"] == [False] * 4


@pytest.mark.parametrize("expected", ["C", "c", "(C)", 2, "2", 2.0, "Basalt", "basalt", ["A", "C"]])
def test_ways_to_write_the_expected_option(expected):
    assert (passed(expected, "C"), passed(expected, "B")) == (True, False)


@pytest.mark.parametrize(
    "choices", ['["x", "y"]', {"B": "y", "A": "x"}, {"text": ["x", "y"], "label": ["A", "B"]}]
)
def test_ways_to_write_the_choices(choices):
    assert passed("B", "y", choices) is True


def test_options_that_are_numbers():
    numbers = ["2", "4", "8", "16"]
    assert passed("A", "2", numbers) is True
    assert passed("D", "3", numbers) is False
    assert passed(2, "C", numbers) is True
    assert passed("2", "C", numbers) is None
    assert passed("2", "C", numbers, expected_as="index") is True
    assert passed("2", "A", numbers, expected_as="text") is True


def test_indexes_can_start_at_one():
    assert passed(3, "C", first_index=1) is True


@pytest.mark.parametrize("expected", ["F", 9, "Marble", None])
def test_an_expected_value_that_is_no_option_is_unscored(expected):
    assert passed(expected, "A") is None


@pytest.mark.parametrize(
    "output",
    [
        *("not C", "Answer: not C", "Answer: _not_ C", "It cannot be C.", "Anything but C"),
        *("The answer is anything but C.", "Any option but (C)", "All but C", "Answer: ≠ C"),
        *("Something other than basalt", "I can eliminate C.", "I don't think C is correct."),
        "I do not think the answer is C.",
    ],
)
def test_an_option_that_is_ruled_out_is_not_picked(output):
    assert [passed(letter, output) for letter in "ABCD"] == [False] * 4


@pytest.mark.parametrize(
    "output",
    [
        "I don't think the answer is A, so the answer is C.",
        "I do not think it is granite but the answer is C.",
        "The answer is C rather than A.",
        "It is hard, but C.",
    ],
)
def test_an_option_is_picked_beside_one_that_is_ruled_out(output):
    assert [letter for letter in "ABCD" if passed(letter, output)] == ["C"]
