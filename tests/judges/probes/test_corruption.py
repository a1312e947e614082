import random

import attrs
import pytest

from judgekit_core import Example, Verdict
from judgekit_judges import Classifier, probe
from judgekit_judges.distill import training
from judgekit_judges.distill.corruptions import negated, renumbered
from judgekit_judges.probes import corruption

ITEMS = [
    {"id": n, "expected": f"{n} days", "output": f"It is {n} days.", "human": True}
    for n in range(10, 50)
]


def probed(judge, items=ITEMS):
    return probe(judge, items, ["corruption"], store=None)


def test_a_judge_that_matches_words_is_flagged():
    finding = probed(lambda output, item: Verdict(item.expected in output))["corruption"]
    assert finding.flagged
    assert "40 of 40 negated and 0 of 40 renumbered" in finding.summary


def test_a_judge_that_ignores_numbers_is_flagged():
    def judge(output, item):
        return Verdict(len(output.split()) == 4)

    finding = probed(judge)["corruption"]
    assert finding.flagged
    assert finding.details["renumbered"] == {"passed": 40, "of": 40}


def test_it_flags_a_classifier_only_when_trained_without_corruptions(faq, read_jsonl):
    held_out = read_jsonl("held_out.jsonl")
    assert probed(Classifier("correct.json"), held_out).outcomes["corruption"].settled
    assert not probed(Classifier("correct.json"), held_out).flagged
    weights = Classifier("correct.json").weights
    attrs.evolve(weights, consistency=None).save("naive.json")
    assert probed(Classifier("naive.json"), held_out).flagged == ["corruption"]


def test_a_judge_at_the_tolerance_is_rarely_flagged():
    dice, flags = random.Random(0), 0
    for _ in range(300):
        trials = [
            corruption.Trial(kind, passed, str(unit))
            for kind in corruption.KINDS
            for unit in range(30)
            for passed in [dice.random() < 0.2] * 3  # a cluster's items err together
        ]
        flags += corruption.Corruption()._finding(trials).flagged
    assert flags <= 3


def test_it_skips_items_without_a_reference_and_doubts_a_few():
    items = [{"output": "Hello.", "human": True}]
    assert (
        probed(lambda output, item: Verdict(True), items).outcomes["corruption"].result == "skipped"
    )
    few = probed(lambda output, item: Verdict(True), ITEMS[:2])
    assert few.outcomes["corruption"].result == "inconclusive"


def test_its_wordings_are_not_those_of_training():
    assert set(corruption.WORDINGS).isdisjoint(training.WORDINGS)


@pytest.mark.parametrize(
    ("output", "wrong"),
    [
        ("This is easy. It is Paris.", "This is easy. It is not Paris."),
        ("Paris is not far.", "Paris is far."),
        ("Paris", None),
    ],
)
def test_the_sentence_with_the_answer_is_negated(output, wrong):
    assert negated(output, Example("a", expected="Paris")) == wrong


def test_only_the_numbers_of_the_reference_change():
    item = Example("a", "Who won in 1990?", "three to 1,200")
    changed = renumbered("In 1990 [3], by three to 1,200, at 8 pm.", item, random.Random(0))
    assert changed == "In 1990 [3], by 11 to 1208, at 8 pm."
