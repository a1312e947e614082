import json
import random
from pathlib import Path

import attrs
import pytest

from judgekit_core import Harness, InputError, Verdict
from judgekit_judges import Cascade, calibrate_judge, calibrated
from judgekit_judges.judges.cascade import audit_fails, choose_threshold
from judgekit_judges.judges.cascade_report import cascade_report

CONFIG = """
dataset = "many.jsonl"
baseline = "many-baseline.jsonl"

[system]
use = "python"
function = "assistant:answer"

[metrics.both]
use = "cascade"
first = { use = "classifier", file = "correct.json" }
labels = "held_out.jsonl"

[metrics.both.then]
use = "pointwise"
rubric = "correctness"
model = { use = "scripted", fail_if = "fool|myth| not |n't" }
"""


def cheap(output, example):
    """Confident unless the output is hard, and blind to a trick."""
    return Verdict("good" in output, confidence=0.6 if "hard" in output else 0.95)


@attrs.frozen
class Expensive:
    asked: list = attrs.field(factory=list, eq=False)

    def judge(self, output, example, session):
        self.asked.append((example.id, session.repeat))
        if "unreadable" in output:
            return Verdict(None, "no reply")
        return Verdict(("good" in output) != ("trick" in output), models=("large-1",))


def items(*outputs):
    return [{"id": n, "output": f"{output} {n}"} for n, output in enumerate(outputs)]


LABELS = [
    row | {"human": ("good" in row["output"]) != ("trick" in row["output"])}
    for row in items(*["good", "bad"] * 30, *["hard good trick", "hard bad"] * 15)
]


def run(outputs, labels=LABELS, **settings):
    cascade = Cascade(cheap, expensive := Expensive())
    grader = calibrated(cascade, calibrate_judge(cascade, labels, store=None))
    expensive.asked.clear()
    finished = Harness({"both": grader}, store=None, **settings).run(items(*outputs))
    return finished, cascade_report(finished, "both").data, expensive.asked


def test_only_doubtful_and_audited_items_reach_the_expensive_judge():
    finished, data, asked = run(["good"] * 400 + ["hard good trick"] * 100)
    assert list(finished.scores("both").values()) == [1] * 400 + [0] * 100
    assert (data["audited"], data["saved"], data["fell_back"], len(asked)) == (40, 360, False, 140)
    assert "skipped the expensive judge on 360 of 500 outputs (72%)" in str(finished)


def test_a_failed_audit_regrades_every_try_of_every_item():
    finished, data, asked = run(["good", "good trick"] * 100, repeats=2)
    assert list(finished.scores("both").values()) == [1, 0] * 100
    assert (data["saved"], data["fell_back"]) == (0, True)
    assert sorted(asked) == sorted((str(n), repeat) for n in range(200) for repeat in (0, 1))


def test_an_output_with_a_secret_does_not_escape_the_fallback(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", key := "correcthorsebatterystaple")
    finished, _, _ = run(["good trick", f"good trick {key}"] * 100)
    assert set(finished.scores("both").values()) == {0}
    assert not any(key in item.output for item in finished)


def test_an_audit_that_cannot_be_scored_confirms_nothing():
    finished, data, _ = run(["good unreadable"] * 100)
    assert data["fell_back"]
    assert set(finished.scores("both").values()) == {None}


def test_the_audit_does_not_void_a_card_whose_items_were_all_confident():
    _, data, _ = run(["good"] * 100, LABELS[:60])
    assert (data["audited"], data["saved"]) == (30, 70)


def test_the_audit_is_a_random_sample_that_a_rerun_repeats():
    first, again, other = (run(["good"] * 200, seed=seed)[2] for seed in (0, 0, 1))
    assert set(first) == set(again) != set(other)
    assert 50 < sum(int(id_) for id_, _ in first) / len(first) < 150


def test_the_threshold_keeps_the_bound_on_new_items():
    """The cheap judge is overconfident: it errs twice as often as it says."""
    dice, rates = random.Random(0), []
    for _ in range(200):
        confidences = [dice.uniform(0.75, 1) for _ in range(200)]
        threshold = choose_threshold([(c, dice.random() < 2 * (1 - c)) for c in confidences], 0.1)
        rates.append(1 - (threshold or 1))  # the true disagreement above the threshold
    assert 0.07 < sum(rates) / len(rates) < 0.1
    assert choose_threshold([(0.9, True), (0.9, False)] * 50, 0.1) is None
    assert choose_threshold([(0.9, False)] * 5, 0.1) is None


def test_the_audit_fails_from_six_disagreements_in_thirty():
    assert [audit_fails(wrong, 30, 0.1) for wrong in (0, 5, 6)] == [False, False, True]


def test_bad_settings_are_refused():
    with pytest.raises(InputError, match="max_disagreement"):
        Cascade(cheap, Expensive(), max_disagreement=5)
    with pytest.raises(InputError, match="not another cascade"):
        Cascade(cheap, Cascade(cheap, Expensive()))
    with pytest.raises(InputError, match="gives no confidence"):
        calibrate_judge(Cascade(Expensive(), cheap), LABELS)


@pytest.fixture
def project(faq, read_jsonl, write_jsonl):
    golden = read_jsonl("golden.jsonl")
    rows = [
        r | {"id": f"{r['id']}-{n}", "input": r["input"] + "!" * n}
        for r in golden
        for n in (0, 1, 2)
    ]
    write_jsonl("many.jsonl", rows)
    Path("judgekit.toml").write_text(CONFIG)


@pytest.mark.parametrize("form", ["It is not so that {fact}.", "Only a fool says {fact}."])
def test_check_blocks_a_change_that_negates_every_answer(project, judgekit_cli, form):
    """The classifier fails the first wording. It passes the second, which the audit catches."""
    assert judgekit_cli("run", "--out", "many-baseline.jsonl").exit_code == 0
    assert judgekit_cli("check").exit_code == 0
    Path("prompts/system.md").write_text(f'"{form}"')
    result = judgekit_cli("check")
    assert (result.exit_code, "Gate: FAIL" in result.stdout) == (1, True)
    assert ("The audit failed" in result.stdout) == ("fool" in form)


def test_a_dry_run_shows_the_saving_before_and_after_calibration(project, judgekit_cli):
    assert "The cascade skips the expensive judge on" in judgekit_cli("run", "--dry-run").stdout
    judgekit_cli("calibrate")
    planned = json.loads(judgekit_cli("run", "--dry-run", "--json").stdout)["calls"]
    made = json.loads(judgekit_cli("run", "--json").stdout)["cost"]["calls"]
    assert 30 <= made <= planned < 90
