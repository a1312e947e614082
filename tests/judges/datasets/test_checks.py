"""The checks on a drafted question, in several languages."""

import pytest

from judgekit_judges.datasets import checks


@pytest.mark.parametrize(
    ("question", "generic"),
    [
        ("What is the main topic?", True),
        ("What does the passage say about refunds?", True),
        ("According to the text, how long do refunds take?", True),
        ("Who won the cup?", True),
        ("How long does a refund take?", False),
        ("Is a refund shown in the text message that I get?", False),
        ("退款需要多久?", False),
    ],
)
def test_generic_questions(question, generic):
    assert checks.is_generic(question, "Refunds take 10 days. 退款需要十天。") == generic


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("How long do refunds take?", "how long do refunds take", True),
        (
            "How much does the annual membership cost?",
            "How much does annual membership cost?",
            True,
        ),
        ("退款需要多长时间？", "退款需要多长时间呢？", True),
        ("How long can I borrow hand tools?", "How long can I borrow power tools?", False),
        (
            "What is the fee for a tool 3 days late?",
            "What is the fee for a tool 5 days late?",
            False,
        ),
    ],
)
def test_near_duplicates(first, second, same):
    assert checks.near_duplicates([first, "Is there parking?", second]) == ({2} if same else set())
    assert checks.near_duplicates([second], existing=[first]) == ({0} if same else set())


def test_a_quote_is_spelt_as_in_its_source_and_must_be_evidence():
    passage = "It’s unsafe to use the\nsaw alone."
    assert checks.exact_quote("it's unsafe to use the saw", passage) == passage[:-7]
    assert checks.exact_quote("safe to use the saw alone", passage) is None
    assert checks.exact_quote("the", passage) is None
