from pathlib import Path

import pytest

from judgekit_core import InputError
from judgekit_core.tables.cells import parse_label
from judgekit_stats.labels import combined, read_labels


def labels_of(text, **settings):
    Path("labels.csv").write_text(text)
    return read_labels("labels.csv", **settings)


def test_format_1_opens():
    """The last row of a rater wins, an empty label undoes, and the adjudicator settles."""
    a, b, c = read_labels(Path(__file__).parents[1] / "formats/labels-1.jsonl")
    assert (a.label, a.independent, a.weight) == (True, {"first": True, "second": False}, 9)
    assert (b.label, b.notes, b.weight) == (False, {"first": "off by one"}, 1.5)
    assert (b.sampling, b.criterion, b.example.slice) == ("stratified", "correct", "sums")
    assert (c.label, c.by_rater, c.sampling) == (None, {}, "disagreements")


def test_a_newer_format_is_refused():
    with pytest.raises(InputError, match=r"format version 2.*Upgrade"):
        read_labels([{"format_version": 2, "id": 1, "label": "pass"}])


def test_labels_as_people_type_them():
    found = labels_of(" ID ;Human\n007;PASS\n2;Yes\n3;true\n4;1\n5;\n6; fail\n", parse=parse_label)
    assert [item.label for item in found] == [True, True, True, True, None, False]
    assert found.items[0].id == "007"


def test_a_majority_is_more_than_half():
    found = read_labels([{"id": 1, "raters": [1, 0, None]}, {"id": 2, "raters": [1, 0, 0]}])
    assert [item.label for item in found] == [None, 0]


def test_ratings_and_categories():
    found = labels_of("id,label\n1,4\n2,Minor\n3,none\n4,n/a\n")
    assert [item.label for item in found] == [4, "minor", "none", None]


def test_an_accent_typed_either_way_is_one_category():
    (item,) = read_labels([{"id": 1, "raters": ["Mitigé", "mitige\u0301"]}])
    assert item.label == "mitigé"


def test_a_random_item_stays_random_when_queued_again():
    rows = [("a", "random"), ("b", "disagreements")]
    (item,) = read_labels({"id": 1, "rater": r, "label": 1, "sampling": s} for r, s in rows)
    assert item.sampling == "random"


def test_one_criterion_is_chosen_by_name():
    found = labels_of("id,criterion,label\n1,tone,pass\n1,facts,fail\n")
    assert [item.label for item in found.only("facts")] == [False]
    with pytest.raises(InputError, match="Choose from: facts, tone"):
        found.only("style")


def test_files_that_name_no_rater_are_one_rater_each(write_jsonl):
    files = [
        read_labels(write_jsonl(n, [{"id": 1, "label": n}]).name) for n in ("x.jsonl", "y.jsonl")
    ]
    assert combined(files).items[0].by_rater == {"x.jsonl": "x.jsonl", "y.jsonl": "y.jsonl"}
    with pytest.raises(InputError, match="in another file too"):
        combined([read_labels([{"id": 1, "rater": "a", "label": 1}])] * 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,label\n1,pass\n1,fail\n", "line 3: id '1' is repeated"),
        ("id,label\n1,maybe\n", "line 2: 'maybe' is not a label"),
        ("id,verdict\n1,pass\n", "no labels"),
        ("id,human\n1,\n", "no labels yet. Fill in `human`"),
        ("id,label,weight\n1,pass,0\n", "line 2: the weight is 0"),
        ("id,label,sampling\n1,pass,randm\n", "line 2: unknown sampling 'randm'. Did you mean"),
        ("id,rater,label,output\n1,a,pass,x\n1,b,pass,y\n", "line 3: id '1' has another output"),
        ("rater,label\na,pass\n", "line 2: no `id`"),
    ],
)
def test_faults_name_their_line(text, message):
    with pytest.raises(InputError, match=message):
        labels_of(text, parse=parse_label)


def test_raters_and_criteria_ignore_case():
    found = labels_of("id,rater,criterion,label\n1,R1,tone,pass\n2,r1,Tone,fail\n")
    assert {(item.criterion, *item.by_rater) for item in found} == {("tone", "R1")}


def test_files_about_other_outputs_or_given_twice_are_not_combined(write_jsonl):
    a, b = (read_labels(write_jsonl(n, [{"id": 1, "label": 1, "output": n}])) for n in "ab")
    with pytest.raises(InputError, match="another output"):
        combined([a, b])
    with pytest.raises(InputError, match="given twice"):
        combined([a, read_labels("./a")])
