"""The graders against public data with known answers."""

import json

import pytest
from sklearn.metrics import cohen_kappa_score

from judgekit_core import Example
from judgekit_graders import Abstains, Contains, JsonSchema, Normalized, Numeric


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
