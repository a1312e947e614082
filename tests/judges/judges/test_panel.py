"""A panel's vote, and its file of disagreements."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from judgekit_core import CannotFinish, Harness, InputError, Verdict
from judgekit_judges import Pairwise, Panel, Pointwise, Scripted, calibrate_judge, draft
from judgekit_judges.judges import panel
from judgekit_stats.labels import read_labels

ITEMS = [{"id": text, "input": "=1+1", "output": text} for text in ("ok", "a", "ab", "abc")]


def failing(letter):
    return Pointwise("relevance", Scripted(letter, fail_if=letter))


def broken(output, example):
    raise RuntimeError("down")


def lenient(output, example):
    return Verdict(True)


def test_a_panel_with_a_dead_member_gets_no_card():
    labels = [
        {"id": n, "input": "?", "output": "x" + "ab" * (n % 2), "human": not n % 2}
        for n in range(40)
    ]
    with pytest.raises(CannotFinish, match=r"judge 3 of the panel gave no vote on 40 .*down"):
        calibrate_judge(Panel([failing("a"), failing("b"), broken]), labels)


def test_the_majority_decides_and_disagreements_are_written_without_verdicts():
    run = Harness({"m": draft(Panel([failing(letter) for letter in "abc"]))}).run(ITEMS)
    assert run.scores("m") == {"ok": 1, "a": 1, "ab": 0, "abc": 0}
    [path] = Path(".judgekit/disagreements").glob("*.jsonl")
    queued = read_labels(path)
    assert [(i.example.output, i.label, i.sampling) for i in queued] == [
        ("a", None, "disagreements"),
        ("ab", None, "disagreements"),
    ]
    assert "pass" not in path.read_text()
    assert f"disagree on 2 of 4 items. They are in {path}" in str(run)


def test_a_judge_that_breaks_still_counts_among_the_votes():
    run = Harness({"m": draft(Panel([failing("a"), broken, lenient]))}, store=None).run(ITEMS[:2])
    assert run.scores("m") == {"ok": 1, "a": None}
    assert "1 fail, 1 pass, 1 unusable" in run.items[1].reasons["m"]


def test_labels_in_the_file_survive_later_runs():
    sheet = Path("disputed.csv")
    harness = Harness({"m": draft(Panel([failing("a"), lenient], sheet))})
    harness.run(ITEMS[:2])
    assert ",=1+1" not in sheet.read_text()
    sheet.write_text(sheet.read_text().replace(",,disagreements", ",fail,disagreements"))
    harness.run([*ITEMS[:2], {"id": "b", "input": "?", "output": "a again"}])
    harness.run([{"id": "a", "input": "?", "output": "another output"}])
    assert [(item.example.output, item.label) for item in read_labels(sheet)] == [
        ("a", False),
        ("a again", None),
        ("another output", None),
    ]
    assert read_labels(sheet).items[0].example.input == "=1+1"


def test_two_runs_that_end_together_lose_no_row(monkeypatch):
    sheet, write, both_have_read = Path("disputed.jsonl"), panel.write_sheet, threading.Barrier(2)

    def late_write(*arguments):
        with contextlib.suppress(threading.BrokenBarrierError):
            both_have_read.wait(0.5)
        write(*arguments)

    def run(item):
        Harness({"m": draft(Panel([failing("a"), lenient], sheet))}, store=None).run([item])

    monkeypatch.setattr(panel, "write_sheet", late_write)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, ITEMS[1:3]))
    assert sorted(item.example.output for item in read_labels(sheet)) == ["a", "ab"]


@pytest.mark.parametrize(
    ("judges", "message"),
    [
        ([failing("a")], "two or more"),
        ([failing("a"), failing("a")], "the same"),
        ([failing("a"), Pairwise("preference", Scripted())], "all of one kind"),
    ],
)
def test_bad_panels_are_refused(judges, message):
    with pytest.raises(InputError, match=message):
        Panel(judges)


def test_a_configured_panel_has_one_card(write_jsonl, judgekit_cli):
    write_jsonl("golden.jsonl", ITEMS)
    write_jsonl(
        "labels.jsonl",
        [
            {"id": n, "input": "?", "output": "a" if n % 2 else "ab", "human": n % 2}
            for n in range(30)
        ],
    )
    Path("judgekit.toml").write_text(
        'dataset = "golden.jsonl"\n[metrics.m]\nuse = "panel"\nlabels = "labels.jsonl"\n'
        'disagreements = "disputed.jsonl"\n'
        + "".join(
            '[[metrics.m.judges]]\nuse = "pointwise"\nrubric = "relevance"\n'
            f'model = {{use = "scripted:{letter}", fail_if = "{letter}"}}\n'
            for letter in "abc"
        )
    )
    result = judgekit_cli("run")
    assert result.exit_code == 0
    assert (
        "with 3 judges. Its answers came from scripted:a, scripted:b, scripted:c" in result.stdout
    )
    assert len(read_labels("disputed.jsonl")) == 2
