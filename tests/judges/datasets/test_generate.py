"""`dataset generate`, against a mock provider."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from judgekit_core import CannotFinish, InputError, load_dataset
from judgekit_judges import generate_dataset
from judgekit_judges.datasets import checks
from judgekit_judges.datasets.documents import read_documents
from judgekit_judges.datasets.prompts import KINDS
from judgekit_judges.datasets.writing import plan
from mock_provider import MockProvider, Reply, Status

HANDBOOK = Path(__file__).parents[3] / "examples/handbook/docs"
FACT = "Refunds reach your card within 10 days of the parcel's arrival."
GOOD = {"quote": FACT, "question": "How long until refunds are paid?", "answer": "10 days"}
GERMAN = "Die Rückerstattung erfolgt innerhalb von 10 Tagen nach Eingang des Pakets."


@pytest.fixture(scope="module")
def languages():
    return checks.Languages()


@pytest.fixture(autouse=True)
def load_the_language_model_once(languages, monkeypatch):
    monkeypatch.setattr(checks, "Languages", lambda: languages)


@pytest.fixture
def mock():
    Path("a.md").write_text(FACT)
    with MockProvider(lambda seen: Reply(json.dumps(GOOD), model="writer-1")) as provider:
        yield provider


def test_a_case_has_its_evidence_and_its_author(mock, read_jsonl):
    generate_dataset("a.md", mock.table(), kinds=["direct"])
    [case] = read_jsonl("draft.jsonl")
    assert case.pop("id").startswith("direct-")
    assert case == {
        "input": GOOD["question"],
        "expected": "10 days",
        "context": [FACT],
        "quote": FACT,
        "source": "a.md",
        "slice": "direct",
        "cluster": "a.md",
        "generated_by": "writer-1",
    }


@pytest.mark.parametrize(
    ("kind", "change", "reason"),
    [
        ("direct", {"quote": FACT.replace("10", "12")}, "the quote is not in the source"),
        ("direct", {"quote": "within 10 days"}, "the quote is too short"),
        ("direct", {"question": " "}, "the question or the answer is empty"),
        ("direct", {"question": "What is this passage about?"}, "the question is generic"),
        (
            "direct",
            {"question": "¿Cuánto tarda el reembolso?"},
            "the question is in another language",
        ),
        ("direct", {"question": "Do refunds take 10 days?"}, "the question gives away its answer"),
        ("direct", {"answer": "14 days"}, "the answer has a number that the quote lacks"),
        ("direct", {"quote": None}, "the reply cannot be read"),
        (
            "reworded",
            {"question": "Refunds reach your card within?"},
            "the question is not reworded",
        ),
    ],
)
def test_a_bad_case_is_counted_and_no_empty_file_is_written(mock, kind, change, reason):
    mock.script.append(json.dumps(GOOD | change))
    draft = generate_dataset("a.md", mock.table(), kinds=[kind])
    assert (draft.reasons(), draft.report().exit_code) == ({reason: 1}, 3)
    assert not Path("draft.jsonl").exists()


@pytest.mark.parametrize(
    ("text", "question", "kept"),
    [
        (GERMAN, "Wie lange dauert die Rückerstattung?", 1),
        (GERMAN, "How long does the Rückerstattung take to arrive?", 0),
        ("退款将在收到包裹后的10天内退回到您的银行卡。" * 3, "退款需要多长时间？", 1),
    ],
)
def test_questions_keep_the_documents_language(mock, text, question, kept):
    Path("b.txt").write_text(text)
    mock.script.append(json.dumps({"quote": text, "question": question, "answer": "10"}))
    assert len(generate_dataset("b.txt", mock.table(), kinds=["direct"]).cases) == kept
    assert "not in English" in mock.seen[0].body["messages"][0]["content"]


def test_real_english_questions_are_rarely_taken_for_another_language(languages, data, read_jsonl):
    rows = [row for file in data.glob("nq301/*.jsonl") for row in read_jsonl(file)]
    questions = {row["input"] for row in rows if "input" in row}
    assert len(questions) > 200
    assert sum(languages.differs(question, "en") for question in questions) < 0.03 * len(questions)


@pytest.mark.parametrize(("answered", "kept"), [("no", 1), ("yes", 0)])
def test_an_unanswerable_question_is_looked_up_in_other_documents(mock, answered, kept):
    Path("b.md").write_text("Refunds for gift cards are paid in cash at any of our seven shops.")
    asked = GOOD | {"question": "How are gift cards refunded?"}
    mock.answer = lambda seen: json.dumps(asked | {"answered": answered})
    draft = generate_dataset(".", mock.table(), kinds=["unanswerable"])
    assert [case["expected"] for case in draft.cases] == ["The documents do not say."] * kept
    assert sum("paid in cash" in seen.prompt and FACT in seen.prompt for seen in mock.seen) == 1


def test_each_of_two_passages_has_its_own_quote():
    draft = generate_dataset(HANDBOOK, "scripted", kinds=["two_passages"], count=24)
    assert len(draft.cases) >= 12
    assert set(draft.reasons()) == {"it is a near-duplicate"}
    for case in draft.cases:
        first, second = case["quote"]
        assert [(first in p, second in p) for p in case["context"]] == [(1, 0), (0, 1)]


def test_cases_are_spread_over_documents_and_kinds():
    shutil.copytree(HANDBOOK, "docs")
    Path("docs/a-long.md").write_text("".join(f"# Part {n}\n\n{FACT}\n\n" for n in range(200)))
    orders = list(plan(read_documents("docs")[0], list(KINDS), 0))
    assert len({order.source.document for order in orders[:14]}) == 14
    assert min(Counter(order.kind for order in orders[:28]).values()) >= 6
    assert len(set(orders)) == len(orders) == 4 * 225 - 1  # one document has a single passage


def test_the_dry_run_the_budget_and_the_cache(mock):
    model = mock.table()
    mock.answer = lambda seen: json.dumps(GOOD | {"answered": "no"})
    bill = generate_dataset("a.md", model, dry_run=True)
    assert (bill.cost.calls, mock.seen, Path("draft.jsonl").exists()) == (4, [], False)
    with pytest.raises(CannotFinish, match="budget"):
        generate_dataset("a.md", model, max_calls=2)
    generate_dataset("a.md", model)
    assert generate_dataset("a.md", model).cost.calls == 0
    assert len(mock.seen) == 4


def test_a_failed_call_leaves_the_draft_unfinished(mock, judgekit_cli):
    mock.script += [json.dumps(GOOD), Status(400)]
    model = "--model", "openai:m", "--set", f"base_url={mock.base_url()}", "--concurrency", 1
    done = judgekit_cli("dataset", "generate", "a.md", *model, "--count", 2, "--json")
    found = json.loads(done.stdout)
    assert (done.exit_code, found["kept"], found["dropped"]) == (3, 1, {"the call failed": 1})


def test_an_existing_file_is_replaced_only_with_force(mock):
    Path("draft.jsonl").write_text("mine\n")
    with pytest.raises(InputError, match="--force"):
        generate_dataset("a.md", mock.table(), count=1)
    assert Path("draft.jsonl").read_text() == "mine\n"
    assert generate_dataset("a.md", mock.table(), count=1, force=True).cost.calls == 0


def test_a_variation_shares_its_originals_cluster_and_needs_a_new_review(mock, write_jsonl):
    old = {"id": "q", "input": "Where is my order number 7?", "expected": "Lille", "tier": "gold"}
    old |= {"output": "Lille", "human": "pass", "generated_by": "m", "reviewed_by": "r"}
    wordings = ["Has parcel 7 been sent yet?", "Where is order 8?", "Where is my order, number 7?"]
    mock.script += [json.dumps({"question": wording}) for wording in wordings]
    draft = generate_dataset(write_jsonl("g.jsonl", [old]), mock.table(), vary=True, concurrency=1)
    assert draft.reasons() == {"a number was changed": 1, "it is a near-duplicate": 1}
    [case] = draft.cases
    assert (case["input"], case["expected"], case["tier"]) == (wordings[0], "Lille", "gold")
    assert case.keys().isdisjoint({"output", "human", "reviewed_by"})
    both = load_dataset(write_jsonl("both.jsonl", [old, case, {"id": "other", "input": "Hi"}]))
    assert [item.cluster for item in both] == ["variations of q", "variations of q", None]
    assert both.unreviewed == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nowhere"], "no such file or folder"),
        (["a.md", "--kind", "hard"], "two_passages"),
        (["a.md", "--kind", "two_passages"], "a document with two passages"),
        (["a.md", "--count", "0"], "Choose from 1"),
        (["a.md", "--out", "a.md"], "would replace"),
        (["a.md", "--out", "a.csv"], "ends in .jsonl"),
    ],
)
def test_bad_input_is_refused(mock, judgekit_cli, words, message):
    done = judgekit_cli("dataset", "generate", *words, "--model", "scripted")
    assert (done.exit_code, message in done.stderr) == (2, True), done.stderr
