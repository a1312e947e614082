"""Cards that travel between checkouts and machines, and calibrations that are cut short."""

import itertools
import shutil
from pathlib import Path

import pytest

from judgekit_core import CannotFinish, InputError, JudgeNotCalibrated, load_config
from judgekit_judges import calibrate_project
from mock_provider import Reply, Status, verdict

LABELS = [
    {"id": n, "output": f"{n} {'fine' if n % 2 else 'WRONG'}", "human": n % 2} for n in range(30)
]


@pytest.fixture(autouse=True)
def project(write_jsonl, mock):
    write_jsonl("labels.jsonl", LABELS)
    write_jsonl("golden.jsonl", [{"id": "a", "output": "fine"}])

    def write(*cards):
        tables = (
            f'[metrics.m{n}]\nuse = "pointwise"\nrubric = "relevance.md"\nlabels = "labels.jsonl"\n'
            f'card = "{card}"\nmodel = {mock.toml(name=f"model{n}")}\n'
            for n, card in enumerate(cards)
        )
        Path("judgekit.toml").write_text('dataset = "golden.jsonl"\n' + "".join(tables))

    Path("relevance.md").write_text("---\nname: relevance\nversion: 1\n---\nIt is relevant.\n")
    write("card.json")
    return write


def run():
    config = load_config()
    return config.harness().run(config.load_dataset())


def answer_as(mock, names):
    mock.answer = lambda seen: Reply(verdict("WRONG" not in seen.prompt), model=next(names))


def test_a_restored_card_does_not_unlock_a_judge_that_was_since_refused(mock):
    calibrate_project()
    committed, honest = Path("card.json").read_bytes(), mock.answer
    mock.answer = lambda seen: verdict(True)
    assert not calibrate_project(fresh=True).usable
    Path("card.json").write_bytes(committed)
    with pytest.raises(JudgeNotCalibrated, match="refused when it was last asked"):
        run()
    mock.answer = honest
    assert calibrate_project(fresh=True).usable
    assert run().scores("m0") == {"a": 1}


@pytest.mark.parametrize("fresh_again", [True, False])
def test_a_fresh_calibration_of_two_judges_resumes_for_both(project, mock, fresh_again):
    project("a.json", "b.json")
    calibrate_project()
    with pytest.raises(CannotFinish):
        calibrate_project(fresh=True, max_calls=20)
    assert calibrate_project(fresh=fresh_again).cost.calls == 40
    assert calibrate_project().cost.calls == 0


def test_an_old_cache_does_not_replace_a_newer_card(mock):
    calibrate_project()
    shutil.move(".judgekit", "mine")
    Path("card.json").unlink()
    answer_as(mock, itertools.repeat("newer"))
    calibrate_project()
    shutil.rmtree(".judgekit")
    shutil.move("mine", ".judgekit")
    assert calibrate_project().cards["m0"].models == ("newer",)


def test_a_name_that_two_models_serve_is_paid_for_once(mock):
    answer_as(mock, itertools.cycle("ab"))
    assert [calibrate_project().cost.calls for _ in range(2)] == [30, 0]


def test_such_a_name_gets_its_card_under_a_budget(mock, judgekit_cli):
    answer_as(mock, itertools.cycle("ab"))
    assert [judgekit_cli("calibrate", "--max-calls", 25).exit_code for _ in range(3)] == [3, 3, 0]


def test_two_metrics_cannot_share_a_card_file(project):
    project("card.json", "card.json")
    with pytest.raises(InputError, match="the same `card`"):
        calibrate_project()


def test_a_card_does_not_hold_when_the_judge_sees_other_fields(write_jsonl):
    assert run().scores("m0") == {"a": 1}
    write_jsonl("golden.jsonl", [{"id": "a", "input": "Why?", "output": "fine"}])
    with pytest.raises(JudgeNotCalibrated, match="sees `input`, which the labels lack"):
        run()
    write_jsonl("labels.jsonl", [row | {"input": "Why?", "expected": "fine"} for row in LABELS])
    with pytest.raises(JudgeNotCalibrated, match="lacks `expected`, which the labels have"):
        run()


def test_an_input_that_moderation_refuses_is_unscored(mock):
    calibrate_project()
    mock.script = [Status(403, "Your input was flagged by moderation")]
    assert run().scores("m0") == {"a": None}
