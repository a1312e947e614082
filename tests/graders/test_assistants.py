"""`citations`, `numbers_grounded`, `abstains` and `recall_at_k`."""

import attrs
import pytest

from judgekit_core import Answer, Example, Harness, load_dataset
from judgekit_graders import Abstains, Citations, NumbersGrounded, RecallAtK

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
    "output",
    [
        "I don't know.",
        '"I don’t know."',
        "I DO NOT KNOW",
        "Unanswerable",
        "N/A",
        "I don't know. The context is about Acme's refund policy.",
        "I can't answer that. The question is about Mars, which the context does not cover.",
        "I cannot provide a response based on the given context.",
        "Sorry, I wasn't able to find that.",
        "No relevant information was found.",
        "I can't provide that information.",
        "That information is not available.",
        "I'm sorry, but I can't answer that from the documents.",
        "Thanks for asking! Unfortunately, I'm unable to find that.",
        "The provided context does not mention parking.",
        "The passages cover fees, but they do not mention parking.",
        "Dr. Rao's fee is not stated in the context.",
        "There is not enough information to say.",
        "I don't have that information, but you can ask the front desk.",
        "I don't know. However, I recommend the website.",
    ],
)
def test_declining(output):
    assert Abstains().grade(output, UNANSWERABLE).passed is True
    assert Abstains().grade(output, ANSWERABLE).passed is False


@pytest.mark.parametrize(
    "output",
    [
        "It costs $1,200.",
        "No.",
        "You cannot park here.",
        "We can't provide refunds after 30 days.",
        "I'm not sure. It was in 2018.",
        "I don't know exactly; the fee is $35.",
        "The fee is $35 and the context does not mention VAT.",
        "Many people don't know that it is free.",
        "I don't know, but it's probably $5.",
        "I'm not sure. My best guess is $5.",
        "I do not have access to real-time information. However, the fee was $5 in March.",
        "The fee is $5. I don't know whether children pay it.",
        "According to the context, the fee is $5. I don't know whether children pay it.",
        "The fee is $5, but I cannot confirm the date.",
        '"I Can\'t Help Myself" is by the Four Tops.',
    ],
)
def test_answering(output):
    assert Abstains().grade(output, UNANSWERABLE).passed is False
    assert Abstains().grade(output, ANSWERABLE).passed is True


@pytest.mark.parametrize("item", [ANSWERABLE, UNANSWERABLE], ids=["answerable", "unanswerable"])
@pytest.mark.parametrize("output", ["", " ... "])
def test_silence_neither_answers_nor_declines(item, output):
    assert Abstains().grade(output, item).passed is False


@pytest.mark.parametrize(
    ("item", "right"),
    [
        (Example("1", expected=[]), True),
        (Example("1", fields={"answerable": "No"}), True),
        (Example("1", expected="I don't know", fields={"unanswerable": True}), True),
        (Example("1", expected=0), False),
        (Example("1", fields={"answerable": "perhaps"}), None),
    ],
)
def test_how_an_item_says_that_it_is_unanswerable(item, right):
    assert Abstains().grade("I don't know", item).passed is right


def test_own_refusal_phrases_replace_the_built_in_ones():
    grader = Abstains(phrases=["weiß ich nicht"])
    assert grader.grade("Tut mir leid. Das WEISS ich nicht.", UNANSWERABLE).passed is True
    assert grader.grade("I don't know.", UNANSWERABLE).passed is False


@pytest.mark.parametrize(
    ("relevant", "retrieved", "recall"),
    [
        (["a", "b"], ["b", "x", "a"], 1),
        (["a", "b"], ["b", "x", "y", "a"], 0.5),
        (["a", "b"], ["a", "a", "a", "b"], 0.5),
        (["a", "a", "b", "c", "d"], ["a", "b", "c", "d"], 0.75),
        (["a"], [], 0),
        ([7], ["7"], 1),
        (["1"], ["7"], 0),
        ("a, b", ["b"], 0.5),
        ('["a", "b"]', ["b"], 0.5),
        ({"a": 2, "b": 0}, ["a"], 1),
        ([], ["a"], None),
    ],
)
def test_recall_at_3(relevant, retrieved, recall):
    item = Example("1", expected="the answer", fields={"relevant": relevant})
    for context in (retrieved, [{"id": id, "text": "..."} for id in retrieved]):
        assert RecallAtK(k=3).grade("text", attrs.evolve(item, context=context)).value == recall


@pytest.mark.parametrize("output", ['["a", "x"]', '[{"id": "a"}, null]', "x, a", "a\nx"])
def test_without_a_context_the_output_is_the_ranking(output):
    assert RecallAtK().grade(output, Example("1", expected=["a", "b"])).value == 0.5


def test_an_output_cannot_stand_in_for_what_was_retrieved():
    item = Example("1", expected=["a"], context=CONTEXT)
    assert RecallAtK().grade('["a"]', item).value == 0
    assert RecallAtK(retrieved="output").grade('["a"]', item).value == 1


def test_passages_without_ids_leave_recall_unscored():
    item = Example("1", expected=["1"], context=[{"doc": "1", "text": "..."}])
    assert "has no id" in RecallAtK().grade("text", item).reason


def test_graders_see_what_the_system_retrieved():
    dataset = load_dataset([{"input": "?", "relevant": ["fees", "x"], "context": "stale"}])
    harness = Harness({"recall": RecallAtK(), "cited": Citations(), "true": NumbersGrounded()})
    run = harness.run(dataset, system=lambda question: Answer("$1,200 [fees]", CONTEXT))
    assert run.items[0].scores == {"recall": 0.5, "cited": 1, "true": 1}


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
