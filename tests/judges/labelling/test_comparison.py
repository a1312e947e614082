"""`label`, `check` and `gate` on one project. The judge is scripted and the labels constructed."""

import json
import re
import shlex
from pathlib import Path

import pytest

from judgekit_core import InputError, read_rows
from judgekit_core.tables.writer import write_sheet
from judgekit_judges import load_card, open_sitting
from judgekit_stats import check, gate_runs

LONG = " I hope that this is of some help to you, and I am glad to work out any other sum for you."


@pytest.fixture
def change(project, write_jsonl):
    """Saves a baseline, and returns a function that edits the recorded outputs."""
    rows = project(160, project.config.replace(", accuracy = 0.95", ""))
    write_jsonl("labels.jsonl", [row | {"human": row["answer"] in row["output"]} for row in rows])
    assert check(save_baseline=True).status == "pass"

    def edit(output):
        edited = [row | {"output": output(n, row["output"])} for n, row in enumerate(rows)]
        write_jsonl("golden.jsonl", edited)

    return edit


def wordy_and_wrong(n, text):
    return (text.replace("is", "is not") if n % 4 == 1 else text) + LONG


def label_as_told(judgekit_cli, reason):
    command = shlex.split(re.search(r"`judgekit (label .*?)`", reason)[1])
    assert judgekit_cli(*command, "--export", "sheet.csv").exit_code == 0
    rows = [row for _, row in read_rows("sheet.csv")]
    right = [re.match(r"It is \d", row["output"]) for row in rows]
    filled = [
        row | {"label": "pass" if ok else "fail"} for row, ok in zip(rows, right, strict=True)
    ]
    write_sheet("sheet.csv", filled)
    assert judgekit_cli(*command, "--import", "sheet.csv").exit_code == 0


def test_check_asks_for_labels_of_unlike_outputs_and_then_decides_on_them(change, judgekit_cli):
    assert check().status == "pass"
    change(wordy_and_wrong)
    asked = check(out="new.jsonl")
    assert asked.status == "warn" and "far longer" in asked.reasons[0]
    label_as_told(judgekit_cli, asked.reasons[0])
    decided = check()
    assert decided.status == "fail" and "by people's labels" in decided.reasons[0]
    assert gate_runs("baseline.jsonl", "new.jsonl").reasons == decided.reasons

    change(lambda n, text: text.replace("is", "is not") if n % 4 == 1 else text)
    stale = check()
    assert stale.status == "warn" and "another candidate's outputs" in stale.reasons[0]
    assert judgekit_cli("check", "--labels", "comparison-labels.jsonl").exit_code == 2
    change(lambda n, text: text)
    assert check().status == "pass"


def test_once_the_baseline_is_unlike_the_card_it_is_only_a_note(change):
    change(lambda n, text: text + LONG)
    check(save_baseline=True)
    result = check()
    assert result.status == "pass" and "Calibrate it on labels of such" in " ".join(result.notes)


def test_a_card_without_a_profile_falls_back_on_the_baseline(change):
    [path] = Path().rglob("*right*.json")
    assert load_card(path).outputs.lengths[1] < 12
    path.write_text(json.dumps(json.loads(path.read_text()) | {"outputs": None}))
    change(wordy_and_wrong)
    assert "unlike the baseline's: they are far longer" in check().reasons[0]
    assert load_card(Path(__file__).parents[2] / "formats/card-1.json").outputs is None


def test_a_sample_resumes_grows_and_stays_apart_from_calibration(change):
    change(wordy_and_wrong)
    check(out="new.jsonl")
    runs = ["baseline.jsonl", "new.jsonl"]
    first, more = (open_sitting(rater="ann", sources=runs, size=size).items for size in (5, 150))
    assert (len(first), len(more), more[:10]) == (10, 300, first)
    assert open_sitting(rater="bob", sources=runs).items == more
    assert len(Path("comparison-labels.jsonl").read_text().splitlines()) == 300
    with pytest.raises(InputError, match="identical outputs"):
        open_sitting(rater="ann", sources=["new.jsonl", "new.jsonl"])
    with pytest.raises(InputError, match="did not make it"):
        open_sitting(rater="ann", sources=runs, labels="labels.jsonl")


def test_a_label_studio_export_calibrates(project, judgekit_cli):
    def annotation(rater, passed):
        choice = {"choices": ["Pass" if passed else "Fail"]}
        result = [{"from_name": "verdict", "to_name": "output", "type": "choices", "value": choice}]
        return {"completed_by": rater, "was_cancelled": False, "result": result}

    rows = project(120, project.config.replace("labels.jsonl", "export.json"))
    tasks = [
        {"id": n, "data": row}
        | {"annotations": [annotation(r, row["answer"] in row["output"]) for r in (1, 2) if n % 20]}
        for n, row in enumerate(rows)
    ]
    Path("export.json").write_text(json.dumps(tasks))
    assert judgekit_cli("calibrate").exit_code == 0
    card = load_card(next(Path().rglob("*right*.json")))
    assert (card.usable, card.n, card.human_kappa.value) == (True, 114, 1)


def test_advice_on_columns_names_the_setting_that_maps_them(project, write_jsonl, judgekit_cli):
    write_jsonl("labels.jsonl", [row | {"verdict": "pass"} for row in project(5)])
    assert "`label_columns`" in judgekit_cli("calibrate").stderr
    assert "--label-column label=" in judgekit_cli("estimate", "x", "labels.jsonl").stderr
