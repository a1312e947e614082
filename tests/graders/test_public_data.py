"""The graders against public data with known answers."""

import json

import pytest
from sklearn.metrics import cohen_kappa_score

from judgekit_core import Example, Grade, Harness
from judgekit_graders import (
    Abstains,
    Choice,
    Contains,
    JsonSchema,
    Math,
    Normalized,
    Numeric,
    ToolCalls,
    pass_all_k,
)


@pytest.fixture
def answers(data, read_jsonl):
    def read(name):
        items = read_jsonl(data / name / "items.jsonl")
        by_id = {item["id"]: Example(item["id"], expected=item["expected"]) for item in items}
        rows = read_jsonl(data / name / "outputs.jsonl")
        return [(row, by_id[row["id"]]) for row in rows if row["output"] is not None]

    return read


@pytest.mark.parametrize("extract", [None, r"A: *(.*)"])
def test_numeric_gives_gsm8ks_official_flags(answers, extract):
    grader, rows = Numeric(extract=extract), answers("gsm8k")
    assert len(rows) == 3528
    assert [r for r, item in rows if grader.grade(r["output"], item).passed != r["correct"]] == []


def test_json_schema_passes_the_official_suite(data, read_jsonl):
    cases = read_jsonl(data / "json_schema" / "tests.jsonl")
    assert len(cases) == 1246
    for case in cases:
        output, item = json.dumps(case["input"]), Example("1", fields={"schema": case["schema"]})
        assert JsonSchema().grade(output, item).passed is case["expected"], case["id"]
        assert JsonSchema(strict=True).grade(output, item).value <= case["expected"], case["id"]


@pytest.mark.parametrize(
    ("system", "grader"),
    [("fid", Contains()), ("gpt4", Contains()), ("newbing", Contains(whole_words=False))],
)
def test_contains_agrees_with_people_as_the_usual_substring_match_does(
    data, answers, system, grader
):
    """Bing's answers were saved with words and footnote numbers run together."""
    rows = [(r, item) for r, item in answers("evouna") if r["system"] == system]
    pairs = [(bool(grader.grade(r["output"], i).passed), bool(r["human"])) for r, i in rows]
    usual = json.loads((data / "evouna" / "expected.json").read_text())["systems"][system]
    kappa = cohen_kappa_score(*zip(*pairs, strict=True))
    assert kappa == pytest.approx(usual["contains_vs_human"]["kappa"], abs=0.02)


def test_normalized_passes_little_that_people_failed(answers):
    rows = [(r, item) for r, item in answers("evouna") if r["system"] == "fid"]
    human = [r["human"] for r, item in rows if Normalized().grade(r["output"], item).passed]
    assert len(human) == pytest.approx(1694, abs=10)  # the usual SQuAD normalisation's count
    assert human.count(False) <= 4  # and its false passes


def test_correct_answers_are_seldom_taken_for_refusals(answers):
    rows = [(r, item) for r, item in answers("evouna") if r["system"] == "chatgpt" and r["human"]]
    refused = [r for r, item in rows if Abstains().grade(r["output"], item).passed is False]
    assert len(refused) < 0.01 * len(rows)


def test_numeric_reads_a_worked_solution_as_the_expected_value(data, read_jsonl):
    for row in read_jsonl(data / "gsm8k" / "items.jsonl"):
        item = Example("1", expected=row["reference"].replace("\nA: ", "\n#### "))
        assert Numeric().grade(row["expected"], item).passed is True, row["id"]


def disagreements(grader, rows):
    items = [Example("1", expected=row["expected"], fields=row) for row in rows]
    grades = [grader.grade(row["output"], item) for row, item in zip(rows, items, strict=True)]
    assert [grade.reason for grade in grades if grade.value is None] == []
    return [
        (row["id"], row["expected"], grade.reason)
        for row, grade in zip(rows, grades, strict=True)
        if grade.passed != row["correct"]
    ]


def test_choice_agrees_with_mmlu_pro(data, read_jsonl):
    rows = read_jsonl(data / "mmlu_pro" / "outputs.jsonl")
    assert len(disagreements(Choice(), rows)) <= 0.005 * len(rows)


def test_math_agrees_with_the_recorded_flags(data, read_jsonl):
    rows = read_jsonl(data / "math_cot" / "outputs.jsonl")
    assert len(disagreements(Math(), rows)) <= 0.005 * len(rows)


def test_numeric_passes_no_wrong_math_answer(data, read_jsonl):
    rows = [row for row in read_jsonl(data / "math_cot" / "outputs.jsonl") if not row["correct"]]
    grades = [Numeric().grade(r["output"], Example("1", expected=r["expected"])) for r in rows]
    assert not any(grade.passed for grade in grades)


def test_tool_calls_agrees_with_tau_benchs_reward(data, read_jsonl):
    changes = [f"update_reservation_{part}" for part in ("flights", "baggages", "passengers")]
    writes = ["book_reservation", "cancel_reservation", "send_certificate", *changes]
    grader = ToolCalls(only=writes, failed="^Error")
    agreed = [
        grader.grade(json.dumps(row["messages"]), Example("1", expected=row["actions"])).value
        == row["reward"]
        for row in read_jsonl(data / "tau_airline" / "conversations.jsonl")
    ]
    assert (sum(agreed), len(agreed)) == (127, 132)


def test_pass_all_k_gives_tau_benchs_published_figures(data, read_jsonl):
    rows = read_jsonl(data / "tau_airline" / "rewards.jsonl")
    rewards = {(row["id"], row["trial"]): row["score"] for row in rows}
    items = [{"id": row["id"], "input": row["id"]} for row in rows if row["trial"] == 0]
    harness = Harness({"reward": lambda output, _: Grade(output == "1")}, repeats=4, store=None)
    run = harness.run(items, lambda task, repeat: f"{rewards[task, repeat]:.0f}")
    figures = [round(pass_all_k(run, "reward", k).value, 3) for k in (1, 2, 3, 4)]
    assert figures == [0.420, 0.273, 0.220, 0.200]
    assert all(text in str(run) for text in ("pass^3", "pass@3", "27.3%", "22.0%"))
