"""Reviewing a draft dataset into the golden set."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from judgekit_core import InputError, load_dataset
from judgekit_judges import open_review, serving

SOURCE = "Filler text. " * 60 + "Refunds take\n5 days. " + "More filler. " * 60
KEPT = '{"input": "No id here",   "expected": 1.0}\r\n\n{"id": 7, "input": "Old"}\n'


@pytest.fixture
def cases(write_jsonl):
    rows = [
        {"id": f"c{n}", "input": f"Question {n}?", "expected": ["5 days"] if n == 1 else "5 days"}
        | {"context": [{"id": "faq#1", "text": SOURCE}], "quote": "Refunds take 5 days."}
        | {"source": "faq.md", "slice": "direct", "cluster": "faq", "generated_by": "a-model"}
        for n in range(4)
    ]
    write_jsonl("draft.jsonl", rows)
    return rows


def golden():
    return {example.id: example for example in load_dataset("golden.jsonl")}


def test_accepted_cases_join_the_golden_set_whose_own_lines_stay(cases):
    Path("golden.jsonl").write_bytes(KEPT.encode())
    draft = Path("draft.jsonl").read_bytes()
    review = open_review("draft.jsonl", reviewer="first")
    review.decide(0, "accept")
    review.decide(1, "reject")
    review.decide(2, "accept", {"expected": "five days"})
    text = Path("golden.jsonl").read_bytes().decode()
    assert text.startswith(KEPT)
    assert [*map(json.loads, text.removeprefix(KEPT).splitlines())] == [
        cases[0] | {"reviewed_by": "first"},
        cases[2] | {"expected": "five days", "reviewed_by": "first"},
    ]
    assert Path("draft.jsonl").read_bytes() == draft

    resumed = open_review("draft.jsonl", reviewer="second")
    assert resumed.marks == review.marks
    resumed.undo(2)
    resumed.decide(1, "accept")
    reviewers = {id_: case.get("reviewed_by") for id_, case in golden().items() if id_[0] == "c"}
    assert reviewers.items() >= {"c0": "first", "c1": "second"}.items()
    assert "c2" not in reviewers
    assert resumed.case(2)["expected"] == "five days"
    assert "2 accepted (0 edited), 0 rejected and 2 left" in resumed.report().summary


def test_a_lost_golden_set_is_restored_and_an_edited_one_is_kept(cases):
    open_review("draft.jsonl").decide(0, "accept")
    path = Path("golden.jsonl")
    path.unlink()
    assert "Restored 1 case" in open_review("draft.jsonl").notes[0]
    path.write_text(path.read_text().replace("Question 0", "Reworded"))
    review = open_review("draft.jsonl")
    review.decide(3, "accept")
    review.change(0, None, {"note": "A note is no edit."})
    assert [case.input for case in golden().values()] == ["Reworded?", "Question 3?"]


def test_a_new_draft_inherits_no_decision_and_overwrites_no_case(cases, write_jsonl):
    review = open_review("draft.jsonl")
    review.decide(0, "accept")
    review.decide(1, "reject")
    write_jsonl("draft.jsonl", [case | {"input": "Another?"} for case in cases])
    again = open_review("draft.jsonl")
    assert ([case["id"] for case in again.items], again.marks) == (["c1", "c2", "c3"], {})
    assert golden()["c0"].input == "Question 0?"


def test_reopening_a_draft_leaves_another_drafts_case_with_the_same_id(cases, write_jsonl):
    review = open_review("draft.jsonl")
    review.decide(0, "accept")
    review.decide(0, "reject")
    write_jsonl("other.jsonl", [{"id": "c0", "input": "Another?"}])
    open_review("other.jsonl").decide(0, "accept")
    assert [case["id"] for case in open_review("draft.jsonl").items] == ["c1", "c2", "c3"]
    assert golden()["c0"].input == "Another?"


def test_a_case_that_the_golden_set_has_without_an_id_is_left_out(write_jsonl):
    write_jsonl("golden.jsonl", [{"input": "Old?"}])
    write_jsonl("draft.jsonl", [{"input": "Old?"}, {"input": "New?"}])
    open_review("draft.jsonl").decide(0, "accept")
    assert [case.input for case in golden().values()] == ["Old?", "New?"]


def test_a_rejection_that_cannot_reach_the_golden_set_is_not_recorded(cases):
    review = open_review("draft.jsonl")
    review.decide(0, "accept")
    text = Path("golden.jsonl").read_text()
    Path("golden.jsonl").write_text(text + "<<<<<<< HEAD\n")
    with pytest.raises(InputError, match="line 2"):
        review.decide(0, "reject")
    Path("golden.jsonl").write_text(text)
    assert open_review("draft.jsonl").mark(0).choice == "accept"


def test_the_reviewer_sees_all_that_they_accept(write_jsonl):
    case = {"input": "Shut it", "original": "Close it", "expected_calls": [{"name": "delete"}]}
    write_jsonl("draft.jsonl", [case])
    assert open_review("draft.jsonl").view(0).fields.items() >= case.items()


@pytest.mark.parametrize(
    ("out", "text", "message"),
    [
        ("draft.jsonl", None, "other than the draft"),
        ("golden.csv", None, "need a .jsonl file"),
        ("golden.jsonl", '{"id": "a"}\n{"id": \n', "line 2"),
    ],
)
def test_a_golden_set_that_cannot_be_added_to_is_refused(cases, out, text, message):
    if text:
        Path(out).write_text(text)
    with pytest.raises(InputError, match=message):
        open_review("draft.jsonl", out)


def test_the_stored_format_resumes():
    formats = Path(__file__).parents[2] / "formats"
    Path("draft.jsonl").write_text('{"id": "a", "input": "Why?", "generated_by": "a-model"}\n')
    Path("draft.review.jsonl").write_bytes((formats / "review-1.jsonl").read_bytes())
    open_review("draft.jsonl")
    assert (golden()["a"].expected, golden()["a"].get("reviewed_by")) == ("Because.", "first")


def test_a_review_by_keyboard(cases, rater):
    with serving(open_review("draft.jsonl", reviewer="first")) as served:
        page = rater.visit(served.url)
        expect(page.locator(".context mark")).to_be_in_viewport()
        rater.press("a", "e", "Tab", "Control+a", *"a week", "Enter")
        expect(page.locator("#problem")).to_contain_text("expected is JSON")
        rater.press("Escape", "e", "Control+a", *"Rare?", "Enter")
        expect(page.locator(".field").first).to_contain_text("Rare?")
        rater.press("a", "r", "s")
    assert [(case.input, case.expected) for case in golden().values()] == [
        ("Question 0?", "5 days"),
        ("Rare?", ["5 days"]),
    ]
