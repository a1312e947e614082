import pytest

from judgekit_core import Example
from judgekit_graders import Citations, NumbersGrounded

CONTEXT = [
    {"id": "fees", "text": "Membership costs $1,200 a year, 15% less for students."},
    {"id": "doc-7", "text": "We open at 9:30, since 12/05/2024. The store is kept at -4 °C."},
]
ANSWERABLE = Example("1", "What do 3 years cost?", "$1,200", context=CONTEXT)
UNANSWERABLE = Example("2", context=CONTEXT, fields={"answerable": False})


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ("It costs $1,200 [fees].", ""),
        ("It costs $1,200 [fees, doc-7].", ""),
        ("It costs $1,200 [fees][doc-7]. See [our site](https://example.com).", ""),
        ("It costs $1,200.", "cites nothing"),
        ("", "cites nothing"),
        ("I don't know.", "cites nothing"),
        ("[fees]", "has citations and no answer"),
        ("It is so [fees] [prices].", "cites 'prices', which the context does not have"),
        ("It is so [fees; doc-77].", "cites 'doc-77', which the context does not have"),
        ("It is so [1].", "cites '1', which the context does not have"),
    ],
)
def test_citations(output, reason):
    grade = Citations().grade(output, ANSWERABLE)
    assert (grade.passed, grade.reason) == (not reason, reason)


@pytest.mark.parametrize(
    ("mark", "right"),
    [("[2]", True), ("[1-2]", True), ("[^1]", True), ("[0]", False), ("[1-3]", False)],
)
def test_passages_without_ids_are_cited_by_number(mark, right):
    assert Citations().grade(f"Yes {mark}.", Example("1", context=["a", "b"])).passed is right


def test_rightly_declining_needs_no_citation():
    assert Citations().grade("I don't know.", UNANSWERABLE).passed is True
    assert Citations().grade("It is free.", UNANSWERABLE).passed is False


def test_citations_in_another_style():
    grader = Citations(pattern=r"\(source: (\S+)\)")
    assert grader.grade("It costs $1,200 (source: fees) [sic]", ANSWERABLE).passed is True


def test_nothing_can_be_cited_from_an_empty_context():
    assert Citations().grade("Yes [1].", Example("1", context=[])).passed is False


@pytest.mark.parametrize(
    ("output", "right"),
    [
        ("It costs 1200.00 dollars.", True),
        ("Students save 15 percent.", True),
        ("At 9:30 [doc-7], since 2024.", True),
        ("1. Pay $1,200\n2. Come at 9:30", True),
        ("It is −4 °C.", True),
        ("There is a fee.", True),
        ("It costs $200.", False),
        ("It costs $1,200 million.", False),
        ("Students save 1.5%.", False),
        ("It is 4 °C.", False),
        ("At 9:15.", False),
        ("It costs [999].", False),
        ("999. That is the cost.", False),
        ("For 3 years.", False),
        ("", False),
    ],
)
def test_numbers_grounded(output, right):
    assert NumbersGrounded().grade(output, ANSWERABLE).passed is right


def test_a_short_scale_is_grounded_with_or_without_its_currency():
    item = Example("1", context="Revenue was 2.5M dollars, with 15% off.")
    assert [NumbersGrounded().grade(o, item).passed for o in ("$2.5M", "$15k")] == [True, False]


def test_the_question_may_ground_a_number():
    assert NumbersGrounded(include_input=True).grade("For 3 years.", ANSWERABLE).passed is True


@pytest.mark.parametrize(
    ("context", "wrong", "right"),
    [
        ("It costs 6 yuan.", "6万", "6"),
        ("It has 6万 users.", "6", "60,000"),
        ("It sold 6 dozen.", "6", "6 dozen"),
        ("It is 8 outside.", "minus 8", "8"),
        ("It is 5 km away.", "5 miles", "5 kilometres"),
        ("A 30-day refund.", "30 months", "30 days"),
        ("The fee is $12.", "€12", "12 dollars"),
    ],
)
def test_a_number_in_another_scale_sign_or_unit_is_not_grounded(context, wrong, right):
    item = Example("1", context=context)
    assert [NumbersGrounded().grade(text, item).passed for text in (wrong, right)] == [False, True]
