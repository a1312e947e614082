"""Only a usable card for exactly that judge turns verdicts into grades."""

import json
import pickle
import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import attrs
import pytest

from judgekit_core import Harness, InputError, Verdict, load_config, load_run
from judgekit_core.api.errors import CannotFinish
from judgekit_core.storage.store import Store
from judgekit_judges import (
    JudgeNotCalibrated,
    Pointwise,
    Rubric,
    Scripted,
    calibrate,
    calibrate_judge,
    calibrate_project,
    calibrated,
    draft,
    load_card,
    probe_project,
)
from judgekit_judges.calibration.configured import configured
from judgekit_judges.judges import pointwise
from mock_provider import Reply, Status, verdict

RUBRIC = Rubric("right", "1", "The output is right.")
JUDGE = Pointwise(RUBRIC, Scripted(fail_if="WRONG"))
SCRIPTED = '{use = "scripted", fail_if = "WRONG"}'
ITEMS = [{"id": "a", "output": "fine"}, {"id": "b", "output": "WRONG"}]


def labels(count=30):
    return [
        {"id": f"l{n}", "output": f"{'fine' if n % 2 else 'WRONG'} {n}", "human": bool(n % 2)}
        for n in range(count)
    ]


def write_rubric(version=1):
    Path("right.md").write_text(f"---\nname: right\nversion: {version}\n---\nIt is right.\n")


@pytest.fixture
def project(write_jsonl):
    write_jsonl("golden.jsonl", ITEMS)
    write_jsonl("labels.jsonl", labels())
    write_rubric()

    def write(model=SCRIPTED, more='labels = "labels.jsonl"'):
        Path("judgekit.toml").write_text(
            'dataset = "golden.jsonl"\n[metrics.right]\nuse = "pointwise"\nrubric = "right.md"\n'
            f"model = {model}\n{more}\n"
        )

    write()
    return write


def run():
    config = load_config()
    return config.harness().run(config.load_dataset())


def test_a_judge_scores_with_its_card_and_not_without():
    with pytest.raises(JudgeNotCalibrated, match="no card"):
        Harness({"right": JUDGE})
    card = calibrate_judge(JUDGE, labels())
    card.save("card.json")
    result = Harness({"right": calibrated(JUDGE, "card.json")}).run(ITEMS)
    assert result.scores("right") == {"a": 1, "b": 0}
    assert result.header.metrics["right"].trust == "calibrated"
    assert "Confusion matrix" in str(result)
    assert "say nothing about a real model" in str(result)


@pytest.mark.parametrize(
    "change",
    [
        {"model": Scripted("other", fail_if="WRONG")},
        {"model": Scripted(fail_if="WRONG", seed=1)},
        {"samples": 3},
        {"rubric": attrs.evolve(RUBRIC, text="The output is right!")},
        {"rubric": attrs.evolve(RUBRIC, version="2")},
        {"rubric": attrs.evolve(RUBRIC, fields=["input"])},
    ],
)
def test_a_card_is_for_one_judge(change):
    with pytest.raises(JudgeNotCalibrated, match="another judge"):
        calibrated(attrs.evolve(JUDGE, **change), calibrate_judge(JUDGE, labels()))


def test_another_prompt_template_is_another_judge(monkeypatch):
    card = calibrate_judge(JUDGE, labels())
    monkeypatch.setattr(pointwise, "TASK", "Be kind.")
    with pytest.raises(JudgeNotCalibrated, match="prompt was"):
        calibrated(JUDGE, card)


def test_another_endpoint_or_temperature_is_another_judge(mock, registry):
    card = calibrate_judge(Pointwise(RUBRIC, registry.model(mock.table())), labels())
    changes = {"temperature": {"temperature": 0.5}, "endpoint": {"base_url": f"{mock.url}/v2"}}
    for name, change in changes.items():
        with pytest.raises(JudgeNotCalibrated, match=name):
            calibrated(Pointwise(RUBRIC, registry.model(mock.table(**change))), card)


def test_a_run_names_the_slices_that_the_card_did_not_measure():
    card = calibrate_judge(JUDGE, [row | {"slice": "en"} for row in labels()])
    items = [item | {"slice": name} for item, name in zip(ITEMS, ("en", "hindi"), strict=True)]
    assert "unproven: hindi." in str(Harness({"right": calibrated(JUDGE, card)}).run(items))


def test_a_card_quotes_no_key(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", key := "sk-0123456789abcdef")
    calibrate_judge(JUDGE, [{"input": key, "output": key, "human": False}]).save("card.json")
    assert [(m.input, m.output) for m in load_card("card.json").missed] == [("[redacted]",) * 2]
    assert key not in Path("card.json").read_text()


def test_recorded_verdicts_unlock_no_judge():
    truth = {row["id"]: row["human"] for row in labels()}
    with pytest.raises(JudgeNotCalibrated, match="not tied to a judge"):
        calibrated(JUDGE, calibrate(truth, truth))


def test_a_calibrated_judge_can_be_sent_to_another_process():
    grader = calibrated(JUDGE, calibrate_judge(JUDGE, labels()))
    copy = pickle.loads(pickle.dumps(grader))
    assert Harness({"right": copy}).run(ITEMS).scores("right") == {"a": 1, "b": 0}


def test_a_draft_is_marked():
    result = Harness({"right": draft(JUDGE)}).run(ITEMS)
    assert result.header.metrics["right"].trust == "draft"
    assert "draft judge" in str(result)
    assert "say nothing about a real model" in str(result)


def honest(output, example):
    return Verdict("WRONG" not in output)


def peeking(output, example):
    return Verdict(bool(example.get("human", example.get("gold", True))))


def test_a_third_party_judge_needs_a_card_and_never_sees_the_label(write_jsonl, registry):
    write_jsonl("golden.jsonl", ITEMS)
    write_jsonl("labels.jsonl", [{"gold": row.pop("human"), **row} for row in labels()])
    registry.add("judges", "honest", honest)
    registry.add("judges", "peeking", peeking)

    def scores(use, more='labels = "labels.jsonl"\nlabel_columns = {human = "gold"}'):
        Path("c.toml").write_text(f'dataset = "golden.jsonl"\n[metrics.m]\nuse = "{use}"\n{more}')
        return load_config("c.toml", registry).harness().run(ITEMS).scores("m")

    assert scores("honest") == {"a": 1, "b": 0}
    with pytest.raises(JudgeNotCalibrated, match=r"Kappa is 0\.000"):
        scores("peeking")
    with pytest.raises(JudgeNotCalibrated, match="draft = true"):
        scores("peeking", "")


def test_a_run_calibrates_once_and_again_when_anything_changes(project, write_jsonl):
    assert [run().header.cost.calls, run().header.cost.calls] == [32, 0]
    write_jsonl("labels.jsonl", [row | {"human": True} for row in labels()])
    with pytest.raises(JudgeNotCalibrated, match="People failed 0"):
        run()
    write_jsonl("labels.jsonl", labels())
    project(more='labels = "labels.jsonl"\nbar = {failures = 16}')
    with pytest.raises(JudgeNotCalibrated, match="16 are needed"):
        run()


def test_a_run_file_shows_the_card_and_the_probes_without_the_store(project, judgekit_cli):
    judgekit_cli("probe")
    judgekit_cli("run", "--out", "run.jsonl")
    shutil.rmtree(".judgekit")
    text = str(load_run("run.jsonl"))
    assert "Judge card for right" in text
    assert "Probes for right" in text


def test_a_refusal_exits_1_with_the_card(project, judgekit_cli):
    project('"scripted"')
    for command in ("calibrate", "run"):
        result = judgekit_cli(command)
        assert result.exit_code == 1
        assert "Missed failures" in result.stdout


def test_a_committed_card_serves_without_labels_and_does_not_change(project, judgekit_cli):
    project(more='labels = "labels.jsonl"\ncard = "card.json"')
    assert judgekit_cli("calibrate").exit_code == 0
    attrs.evolve(load_card("card.json"), created="2020-01-01T00:00:00+00:00").save("card.json")
    assert "2020-01-01" in judgekit_cli("calibrate").stdout
    project(more='card = "card.json"')
    assert run().scores("right") == {"a": 1, "b": 0}
    write_rubric(2)
    with pytest.raises(JudgeNotCalibrated, match="version was '1' and is now '2'"):
        run()


def test_a_dry_run_bills_the_calibration_and_keeps_no_card(project, judgekit_cli):
    assert json.loads(judgekit_cli("calibrate", "--dry-run", "--json").stdout)["calls"] == 30
    assert json.loads(judgekit_cli("run", "--dry-run", "--json").stdout)["calls"] == 32
    assert not configured(load_config()).card_path.exists()


def test_a_spent_budget_makes_no_card_and_resumes(project, judgekit_cli):
    assert judgekit_cli("calibrate", "--max-calls", 10).exit_code == 3
    assert not configured(load_config()).card_path.exists()
    assert calibrate_project().cost.calls == 20


def test_another_model_behind_the_name_voids_the_card(project, mock, write_jsonl):
    project(mock.toml())
    run()
    assert not any("human" in json.dumps(seen.body) for seen in mock.seen)
    mock.answer = lambda seen: Reply(verdict("WRONG" not in seen.prompt), model="newer")
    write_jsonl("golden.jsonl", [*ITEMS, {"id": "c", "output": "new"}])
    for _ in range(2):
        with pytest.raises(JudgeNotCalibrated, match="newer now answers"):
            run()
    assert calibrate_project().cards["right"].models == ("newer",)
    assert {tuple(item.details["right"]["models"]) for item in run()} == {("newer",)}


def test_a_void_lasts_until_the_judge_is_asked_afresh(project):
    run()
    metric = configured(load_config())
    void()
    assert not load_card(metric.card_path).usable
    metric.card_path.unlink()
    with pytest.raises(JudgeNotCalibrated, match="void: agreement fell"):
        run()
    assert calibrate_project().cost.calls == 30
    assert run().scores("right") == {"a": 1, "b": 0}


def change_under_the_same_name(mock):
    """The model still judges the labelled items rightly, and now fails the dataset's "fine"."""
    mock.answer = lambda seen: verdict(bool(re.search(r"fine \d", seen.prompt)))


def void():
    with closing(Store()) as store:
        configured(load_config()).void("agreement fell", store)


@pytest.mark.parametrize("how", ["void", "fresh", "elsewhere"])
def test_no_verdict_from_before_a_recalibration_is_used_again(project, mock, how):
    project(mock.toml(), 'labels = "labels.jsonl"\ncard = "card.json"')
    assert run().scores("right") == {"a": 1, "b": 0}
    change_under_the_same_name(mock)
    shutil.copytree(".judgekit", "another machine")
    if how != "fresh":
        void()
    calibrate_project(fresh=how == "fresh")
    if how == "elsewhere":  # only the card's file travels
        shutil.rmtree(".judgekit")
        Path("another machine").rename(".judgekit")
    assert run().scores("right") == {"a": 0, "b": 0}
    assert run().header.cost.calls == 0
    project(mock.toml(), "draft = true")
    assert how == "elsewhere" or run().scores("right") == {"a": 0, "b": 0}


def test_a_void_leaves_the_probes_findings_and_replies_behind(project):
    run()
    calls = probe_project().cost.calls
    void()
    calibrate_project()
    assert "Probes for right" not in str(run())
    assert probe_project().cost.calls == calls > 0


def test_a_recalibration_that_is_cut_short_resumes_for_free(project, judgekit_cli):
    run()
    void()
    assert judgekit_cli("calibrate", "--max-calls", 10).exit_code == 3
    assert calibrate_project().cost.calls == 20


def test_a_judge_that_talks_gibberish_is_asked_once(project):
    project('{use = "scripted", gibberish = 1}')
    result = calibrate_project()
    assert result.cost.calls == 30
    assert "commonest cause: the reply" in result.cards["right"].refusal


def test_a_fresh_calibration_costs_the_cache_only_once_it_has_begun(project, judgekit_cli):
    run()
    assert judgekit_cli("calibrate", "--fresh", "--max-calls", 0).exit_code == 3
    assert run().header.cost.calls == 0
    assert judgekit_cli("calibrate", "--fresh", "--max-calls", 10).exit_code == 3
    assert calibrate_project().cost.calls == 20


@pytest.mark.parametrize("command", ["calibrate", "probe"])
def test_a_table_in_place_of_the_config_is_pointed_to_recorded(judgekit_cli, command):
    result = judgekit_cli(command, "verdicts.csv")
    assert (result.exit_code, "use --recorded" in result.output) == (2, True)


def test_a_slice_with_no_failures_is_told_that_it_needs_some():
    human = {row["id"]: row["human"] for row in labels(60)}
    slices = {id_: "easy" for id_, passed in human.items() if passed}
    card = calibrate(human | {"l1": False}, human, slices)
    assert "so it needs labels of the other sort too" in card.refusal


def test_the_card_names_its_judge_in_a_sentence():
    rubric = f"right (version 1, {RUBRIC.hash[:8]})"
    sentence = f"The judge is pointwise with rubric {rubric} and model scripted:judge."
    assert sentence in " ".join(str(calibrate_judge(JUDGE, labels())).split())


def test_an_outage_is_not_held_against_the_judge_but_gibberish_is(mock, registry):
    judge = Pointwise(RUBRIC, registry.model(mock.table()))
    mock.script += [verdict(False)] + [Status(400, "the prompt is too long")] * 5
    with pytest.raises(CannotFinish):
        calibrate_judge(judge, labels(), concurrency=1)
    card = calibrate_judge(Pointwise(RUBRIC, Scripted(gibberish=1)), labels())
    assert (card.cause, card.kappa) == ("unscored", None)


def test_the_final_set_is_apart_from_the_tuning_set():
    tuning = calibrate_judge(JUDGE, labels(100), split=0.5, tuning=True)
    final = calibrate_judge(JUDGE, labels(100), split=0.5)
    assert sorted([*tuning.verdicts, *final.verdicts]) == sorted(row["id"] for row in labels(100))
    more = calibrate_judge(JUDGE, labels(150)[::-1], split=0.5)
    assert more.verdicts.keys() & {row["id"] for row in labels(100)} == final.verdicts.keys()
    calibrated(JUDGE, final)
    with pytest.raises(JudgeNotCalibrated, match="tuning set"):
        calibrated(JUDGE, tuning)


def test_a_reused_final_set_is_called_out(project, write_jsonl, judgekit_cli):
    write_jsonl("labels.jsonl", labels(100))
    project(more='labels = "labels.jsonl"\nsplit = 0.5')
    assert judgekit_cli("calibrate", "--tuning").exit_code == 0
    write_rubric(2)
    assert "reused" not in judgekit_cli("calibrate").stdout + judgekit_cli("calibrate").stdout
    write_rubric(3)
    warning = "final set has been reused across rubric versions, after right version 2"
    assert warning in judgekit_cli("calibrate").stdout
    assert warning in judgekit_cli("run").stdout


def test_several_raters_give_the_kappa_between_people():
    rows = [
        {"id": row["id"], "output": row["output"], "rater": rater, "label": label}
        for n, row in enumerate(labels(40))
        for rater, label in (("a", row["human"]), ("b", row["human"] != (n < 4)))
    ]
    card = calibrate_judge(JUDGE, rows)
    assert (card.human_kappa.value, card.n) == (pytest.approx(0.8), 36)
    assert "Between two people kappa is 0.800" in str(card)
    assert "4 on which the raters are tied" in str(card)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('lables = "labels.jsonl"', "Did you mean 'labels'"),
        ('labels = "golden.jsonl"', "no labels"),
        ('labels = "absent.csv"', "absent.csv"),
        ('labels = "labels.jsonl"\nsplit = 50', "split"),
        ('labels = "labels.jsonl"\nbar = {kappa = "high"}', "'kappa'"),
        ("draft = true", "no `labels`"),
    ],
)
def test_bad_settings_are_named(project, more, message):
    project(more=more)
    with pytest.raises(InputError, match=message):
        calibrate_project()


def test_a_run_with_a_card_imports_nothing_heavy(project):
    run()
    code = (
        "import sys; from judgekit_core import load_config; c = load_config()\n"
        "c.harness().run(c.load_dataset()).report()\n"
        "assert not {'numpy', 'scipy', 'openai', 'anthropic'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
