import attrs
import pytest

from judgekit_core import Answer, Example, Harness, load_dataset
from judgekit_graders import Citations, NumbersGrounded, RecallAtK

CONTEXT = [
    {"id": "fees", "text": "Membership costs $1,200 a year, 15% less for students."},
    {"id": "doc-7", "text": "We open at 9:30, since 12/05/2024. The store is kept at -4 °C."},
]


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
