"""`check` on a project whose items or graders have changed since the baseline was saved."""

import json
from pathlib import Path

import pytest

from judgekit_core import CannotFinish, Grade, load_run
from judgekit_stats import check, gate_runs
from judgekit_stats.workflow.check import dry_check

EXACT = '[metrics.right]\nuse = "exact"\n'
NORMALIZED = '[metrics.right]\nuse = "normalized"\n'
SEVEN = range(7)


def said(result):
    return " ".join(result.report().summary.split())


def test_added_items_are_listed_and_the_shared_ones_compared(shop):
    saved = shop.baseline.read_bytes()
    shop.items(range(50))
    result = check()
    assert (result.status, result.comparison.change().n) == ("pass", 40)
    assert result.changes.added == [f"q{n}" for n in range(40, 50)]
    assert not result.changes.regraded, "nothing that was graded has changed"
    shop.system(broken=SEVEN)
    assert (check().status, shop.baseline.read_bytes()) == ("fail", saved)


@pytest.mark.parametrize(
    "edit",
    [
        {"numbers": range(7, 40)},
        {"id": {n: f"renamed{n}" for n in SEVEN}},
        {"input": {n: f" {n}" for n in SEVEN}},
        {"expected": dict.fromkeys(SEVEN, "no")},
    ],
    ids=["deleted", "renamed", "input edited", "expected answer edited to match"],
)
def test_hiding_the_broken_items_warns_and_names_them(shop, judgekit_cli, edit):
    shop.system(broken=SEVEN)
    shop.items(**edit)
    assert judgekit_cli("check", "--report-md", "pr.md", "--out", "run.jsonl").exit_code == 0
    comment = Path("pr.md").read_text()
    assert "Gate: WARN" in comment
    assert "7 items (q0, q1, q2, q3, q4, q5, q6)" in comment
    assert gate_runs("baseline.jsonl", "run.jsonl").status == "warn"


def test_a_corrected_expected_answer_counts_on_both_sides(shop, judgekit_cli):
    shop.items(expected={39: "no"})
    found = json.loads(judgekit_cli("check", "--json").stdout)
    figures = found["metrics"]["right"]
    assert (found["status"], figures["baseline"], figures["candidate"]) == ("pass", 0.9, 0.9)
    assert (found["changes"]["edited"], figures["scored"]) == (["q39"], 40)


def test_a_field_that_no_run_records_is_regraded_too(shop, registry):
    class Wanted:
        def grade(self, output, example):
            return Grade(output == example.get("wanted", "yes"))

    registry.add("graders", "wanted", Wanted)
    shop.config('[metrics.right]\nuse = "wanted"')
    check(save_baseline=True, registry=registry)
    shop.items(range(45), wanted=dict.fromkeys(range(10), "maybe"))
    result = check(registry=registry)
    assert (result.status, result.comparison.change().baseline) == ("pass", 25 / 40)


def test_a_changed_grader_is_applied_to_every_stored_try(shop):
    check(save_baseline=True, repeats=3)
    shop.config(NORMALIZED + '[metrics.has]\nuse = "contains"')
    result = check()
    assert (result.status, result.changes.regraded) == ("pass", ["right", "has"])
    assert "regraded, because the grading of right, has changed" in said(result)
    assert [one.scores for one in result.comparison.baseline.items[0].tries] == [
        {"right": 1, "has": 1}
    ] * 3
    shop.system(broken=SEVEN)
    assert (
        check(out="run.jsonl").status == gate_runs("baseline.jsonl", "run.jsonl").status == "fail"
    )


def test_a_looser_grader_beside_changed_outputs_warns(shop):
    shop.config('[metrics.right]\nuse = "regex"\npattern = ".+"')
    assert check().status == "pass"
    shop.system(broken=SEVEN)
    assert "could hide a drop" in check().reasons[0]


@pytest.mark.parametrize(
    ("metrics", "warning"),
    [
        ('[metrics.other]\nuse = "regex"\npattern = ".+"', "no longer in the config"),
        (EXACT + "lower_is_better = true", "lower_is_better has changed"),
    ],
)
def test_a_metric_that_stops_being_gated_warns(shop, metrics, warning):
    shop.system(broken=SEVEN)
    shop.config(metrics)
    result = check()
    assert (result.status, warning in result.reasons[0]) == ("warn", True)


@pytest.fixture
def judged(write_jsonl):
    """A metric with a scripted judge, and labels that are true by construction."""
    outputs = [("yes", "pass"), ("no", "fail")] * 30
    rows = [
        {"input": f"label {n}", "expected": "yes", "output": output, "human": human}
        for n, (output, human) in enumerate(outputs)
    ]
    write_jsonl("labels.jsonl", rows)
    return """
[metrics.judged]
use = "pointwise"
rubric = "correctness"
model = { use = "scripted" }
labels = "labels.jsonl"
"""


def test_regrading_is_in_the_dry_run_and_within_the_budget(shop, judged, judgekit_cli):
    shop.config(EXACT + judged)
    shop.system(broken=SEVEN)
    judgekit_cli("run", "--out", "run.jsonl")  # pays for the card and the candidate
    # The candidate's outputs are unknown in a dry run. Seven of the baseline's are not cached.
    assert dry_check().report().data["calls"] == 40 + 7
    assert "Run `judgekit check`" in judgekit_cli("gate", "baseline.jsonl", "run.jsonl").stderr
    with pytest.raises(CannotFinish, match="budget"):
        check(max_calls=3, concurrency=1)
    result = check(max_calls=4)
    assert (result.status, result.changes.regraded) == ("fail", ["judged"])
    assert gate_runs("baseline.jsonl", "run.jsonl").status == "fail"


def test_new_recorded_outputs_need_no_regrading(shop):
    config = Path("judgekit.toml")
    config.write_text('dataset = "golden.jsonl"\n' + EXACT)
    shop.items(output=dict.fromkeys(range(40), "yes"))
    assert "only graded recorded outputs" in check().reasons[0]
    check(save_baseline=True)
    shop.items(output={n: "no" if n < 7 else "yes" for n in range(40)})
    result = check()
    assert (result.status, result.changes.regraded) == ("fail", ())


def test_a_judge_that_was_a_draft_in_the_baseline_is_gated_once_calibrated(shop, judged):
    anything = '[metrics.any]\nuse = "regex"\npattern = ".+"\n'
    shop.config(anything + judged + "draft = true")
    check(save_baseline=True)
    shop.system(broken=SEVEN)
    assert check().status != "fail", "a draft is advisory"
    shop.config(anything + judged)
    assert check().status == "fail"


def test_turning_a_gated_judge_into_a_draft_warns(shop, judged):
    shop.config(EXACT + judged)
    check(save_baseline=True)
    shop.config(EXACT + judged + "draft = true")
    result = check()
    assert (result.status, "is now a draft" in result.reasons[0]) == ("warn", True)


AGENT = """
import time

def answer(question):
    time.sleep(0.002)
    call = {"id": "1", "type": "function", "function": {"name": "lookup", "arguments": "{}"}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "found"},
        {"role": "assistant", "content": "<think>Or no?</think>yes"},
    ]
"""


def test_regrading_keeps_the_stored_messages_and_timings(shop, registry, judgekit_cli):
    class Parts:
        def grade(self, output, example):
            answer = example.response
            return Grade(
                output == "yes" and (answer.reasoning, len(answer.tool_calls)) == ("Or no?", 1)
            )

    registry.add("graders", "parts", Parts)
    Path("shop_app.py").write_text(AGENT)
    check(save_baseline=True, repeats=2)

    def kept(run):
        return [(one.seconds, one.messages) for item in run for one in item.tries]

    stored = kept(load_run(shop.baseline))
    assert all(seconds >= 0.002 and messages for seconds, messages in stored)
    shop.config(EXACT + '[metrics.parts]\nuse = "parts"')
    comparison = check(registry=registry).comparison
    assert (comparison.change("parts").baseline, kept(comparison.baseline)) == (1, stored)
    shop.config(NORMALIZED)
    judgekit_cli("run", "--regrade", "baseline.jsonl", "--out", "baseline.jsonl")
    assert kept(load_run(shop.baseline)) == stored


def test_a_new_metric_that_the_baseline_cannot_supply_keeps_its_limits(
    shop, read_jsonl, write_jsonl
):
    check(save_baseline=True, repeats=1)
    lines = read_jsonl(shop.baseline)
    write_jsonl(
        "baseline.jsonl", [{k: v for k, v in row.items() if k != "seconds"} for row in lines]
    )
    timed = EXACT + '[metrics.speed]\nuse = "latency"'
    shop.config(timed)
    result = check()
    assert (result.status, "only its limits apply" in result.reasons[0]) == ("warn", True)
    shop.config(timed, "max = { speed = 0.001 }")
    shop.system(seconds=0.005)
    assert check().report().exit_code == 1


def test_a_format_1_baseline_is_parsed_before_it_is_regraded(shop, read_jsonl, write_jsonl):
    check(save_baseline=True, repeats=1)
    header, *items = read_jsonl(shop.baseline)
    thinking = [item | {"output": f"<think>Hmm.</think>{item['output']}"} for item in items]
    write_jsonl("baseline.jsonl", [header | {"format_version": 1}, *thinking])
    shop.config(NORMALIZED)
    shop.system(broken=SEVEN)
    result = check()
    assert (result.status, result.comparison.change().baseline) == ("fail", 0.875)


def test_a_declared_scale_survives_regrading_another_metric(shop):
    declared = EXACT + 'kind = "pass_fail"\n'
    shop.config(declared)
    check(save_baseline=True)
    shop.config(declared + '[metrics.has]\nuse = "contains"')
    assert (check().status, check().changes.regraded) == ("pass", ["has"])
