"""What the history records, `judgekit runs`, and runs by id or name."""

import json
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from judgekit_core import Harness, InputError, load_run, runs
from judgekit_core.storage.store import Store

FORMATS = Path(__file__).parents[2] / "formats"
CONFIG = 'dataset = "items.jsonl"\nstore = "kept"\n[metrics.right]\nuse = "exact"\n'
ITEMS = [{"id": n, "input": n} for n in range(100)]


def git(*words):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def check(write_jsonl, judgekit_cli):
    """Checks recorded outputs, of which the first `wrong` are wrong."""
    Path("judgekit.toml").write_text(CONFIG)

    def check(wrong, *options):
        rows = [item | {"expected": "a", "output": "ab"[item["id"] < wrong]} for item in ITEMS]
        write_jsonl("items.jsonl", rows)
        return judgekit_cli("check", *options).exit_code

    return check


def record(wrong, out=None, **settings):
    harness = Harness({"right": lambda output, example: output == "a"}, **settings)
    return harness.run(ITEMS, lambda n: "ab"[n < wrong], out=out)


def test_a_run_records_its_commit_branch_name_verdict_and_scores(check, judgekit_cli):
    check(10, "--save-baseline")
    git("init", "-b", "tidy")
    git("add", ".")
    git("commit", "-m", "Start")
    check(10, "--save-baseline", "--name", "v1.2")
    assert git("status", "--porcelain") == ""
    assert check(40) == 1
    blocked, saved, first = json.loads(judgekit_cli("runs", "--json").stdout)["runs"]
    facts = [
        [run[key] for key in ("name", "branch", "dirty", "verdict", "baseline")]
        for run in (blocked, saved)
    ]
    assert facts == [[None, "tidy", True, "fail", False], ["v1.2", "tidy", False, "pass", True]]
    assert (saved["commit"], first["commit"]) == (git("rev-parse", "HEAD"), None)
    score = blocked["scores"]["right"]
    assert [score["value"], score["low"], score["high"]] == pytest.approx(
        [0.6, 0.502, 0.691], abs=1e-3
    )
    chart = runs("kept").report().blocks[0]
    assert chart.marks == {0: "baseline", 1: "baseline", 2: "blocked"}


def test_changes_that_each_pass_add_up_to_a_slide(check, judgekit_cli):
    for wrong in range(8):
        assert check(wrong, "--save-baseline") == 0
    check(60)  # blocked, and so no part of the slide
    found = json.loads(judgekit_cli("runs", "--json").stdout)
    assert (found["status"], found["slides"]["right"]["drop"]) == ("warn", pytest.approx(0.07))
    assert check(7, "--baseline", found["slides"]["right"]["since"]) == 1


def test_an_id_or_a_name_stands_for_the_file(check, judgekit_cli):
    check(30, "--name", "v1.2")
    check(10, "--name", "v1.2")
    check(40)
    id = runs("kept").runs[0].header.id
    assert load_run(id[-6:]).header.id == id
    assert judgekit_cli("gate", "v1.2", id).exit_code == 1
    assert json.loads(judgekit_cli("rank", id, "v1.2", "--json").stdout)["tied"] == ["v1.2"]
    assert (check(30, "--baseline", "v1.2"), check(30, "--baseline", id)) == (1, 0)
    assert judgekit_cli("run", "--regrade", "v1.2").exit_code == 0
    assert "cannot read it" in judgekit_cli("gate", "v1.3", id).stderr


def test_a_replaced_file_is_never_taken_for_the_named_run():
    record(10, "run.jsonl", name="old")
    record(50, "run.jsonl")
    with pytest.raises(InputError, match="removed or replaced"):
        load_run("old")
    assert [run.scores["right"].estimate.value for run in runs().runs] == [0.5, 0.9]


@pytest.mark.parametrize(
    ("lower", "step", "slid"), [([], 1, True), ([], -1, False), (["right"], -1, True)]
)
def test_a_slow_slide_is_pointed_out(judgekit_cli, lower, step, slid):
    for n in range(8):
        record(20 + step * n, lower_is_better=lower)
    done = judgekit_cli("runs", "--limit", 2)
    assert done.exit_code == 0
    assert ("right has got worse by about 7.0 points" in " ".join(done.stdout.split())) == slid


def test_version_1_records_get_their_scores_after_the_project_has_moved():
    shutil.copytree(FORMATS / "project-1", ".", dirs_exist_ok=True)
    Path(".judgekit").mkdir()
    shutil.move("store.sqlite", ".judgekit")
    [past] = runs().runs
    assert (past.scores["right"].estimate.value, past.commit) == (0.5, None)
    assert load_run(past.header.id).header == past.header
    Path("run.jsonl").unlink()
    assert runs().runs == [past]


def test_a_version_2_record_opens_whole_and_a_later_one_is_refused():
    stored = (FORMATS / "history-2.json").read_bytes()
    with closing(Store()) as store:
        store.remember("run", "a", stored)
        [past] = runs().runs
        assert (past.name, past.branch, past.verdict, past.baseline) == ("v1", "main", "pass", True)
        assert past.scores["facts"].estimate.value == 0.85
        store.remember("run", "a", json.dumps(json.loads(stored) | {"format_version": 3}).encode())
    with pytest.raises(InputError, match="Upgrade judgekit"):
        runs()


def test_a_check_that_stopped_early_is_listed_with_the_figure_of_its_sample(
    write_jsonl, judgekit_cli
):
    Path("judgekit.toml").write_text(CONFIG)
    rows = [{"id": n, "expected": "a", "slice": "ab"[n % 40 > 0]} for n in range(2000)]
    write_jsonl("items.jsonl", [row | {"output": "ba"[row["id"] % 80 > 0]} for row in rows])
    judgekit_cli("check", "--save-baseline")
    judgekit_cli("check", "--stop-early", "--name", "early")
    past = runs("kept").runs[0]
    run = load_run(past.path)
    sample, further = (run.header.check[key] for key in ("sample", "further"))
    assert further  # the small slice, half of which fails, ran on
    passed = sum(run.items[row].scores["right"] for row in sample)
    assert past.scores["right"].estimate.value == pytest.approx(passed / len(sample))
    listing = judgekit_cli("runs", "--report-html", "page.html").stdout
    assert "stopped early" in listing
    assert "other items" not in Path("page.html").read_text()
