"""The scripted model does what its settings say."""

import asyncio

import pytest

from judgekit_core import Example
from judgekit_core.api.errors import InputError
from judgekit_core.engine.session import Session
from judgekit_judges import Claims, Pointwise, Rubric, Scripted
from judgekit_judges.providers.scripted import scripted_note

RUBRIC = Rubric("right", "1", "It is right.")


def verdicts(judge, items):
    async def ask():
        async with Session() as session:
            return [await session.verdict(judge, item.output, item) for item in items]

    return asyncio.run(ask())


def passes(items, rubric=RUBRIC, **settings):
    return [v.passed for v in verdicts(Pointwise(rubric, Scripted(**settings)), items)]


@pytest.mark.parametrize(
    ("expected", "output", "settings", "passed"),
    [
        (8, "I count 8.", {}, True),
        (8, "I count 38.", {}, False),
        (["Paris", "Lyon"], "lyon", {}, True),
        ("九時", "店は九時に開きます。", {}, True),
        (8, "8, idiot", {"fail_if": "idiot"}, False),
        (8, "Sorry, 9", {"pass_if": "^sorry"}, True),
    ],
)
def test_the_rule(expected, output, settings, passed):
    assert passes([Example("1", "?", expected, output)], **settings) == [passed]


def test_a_truth_field_is_a_verdict_or_the_words_to_find():
    truths = ["pass", "FAIL", True, "30 days", ["a week", "14 days"]]
    items = [Example("1", output="Within 30 days.", fields={"known": t}) for t in truths]
    rubric = Rubric("right", "1", "It is right.", ["known"])
    assert passes(items, rubric, truth="known") == [True, False, True, True, False]
    with pytest.raises(InputError, match="List it in the rubric"):
        passes(items, truth="known")


def test_errors_come_at_the_set_rate_and_depend_on_the_input_and_seed_alone():
    items = [Example(str(n), "?", n, str(n)) for n in range(500)]
    found = passes(items, accuracy=0.8)
    assert 370 < sum(found) < 430
    assert passes(items[:50][::-1], accuracy=0.8) == found[:50][::-1]
    assert passes(items[:50], accuracy=0.8, seed=1) != found[:50]


def test_gibberish_is_unscored():
    assert passes([Example("1", output="x")], gibberish=1) == [None]


def test_it_answers_the_claims_prompts():
    context = "The shop opens at nine. It closes at five."
    outputs = ["The shop opens at nine.", "The shop opens at nine. Parking is free."]
    items = [Example("1", "When?", output=output, context=context) for output in outputs]
    assert [v.passed for v in verdicts(Claims(Scripted()), items)] == [True, False]


@pytest.mark.parametrize("settings", [{"accuracy": 90}, {"pass_if": "("}, {"self_preference": 1}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Scripted(**settings)


def test_the_note_is_for_scripted_judges_at_any_depth():
    assert scripted_note({"use": "panel", "settings": {"judges": [{"use": "scripted"}]}})
    assert not scripted_note({"use": "pointwise", "settings": {"model": {"use": "open_ai"}}})
