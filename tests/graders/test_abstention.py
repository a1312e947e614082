import pytest

from judgekit_core import Example
from judgekit_graders import Abstains

CONTEXT = [
    {"id": "fees", "text": "Membership costs $1,200 a year, 15% less for students."},
    {"id": "doc-7", "text": "We open at 9:30, since 12/05/2024. The store is kept at -4 °C."},
]
ANSWERABLE = Example("1", "What do 3 years cost?", "$1,200", context=CONTEXT)
UNANSWERABLE = Example("2", context=CONTEXT, fields={"answerable": False})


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
