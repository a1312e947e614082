import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from judgekit_core import load_run

ROWS = [{"id": n, "input": f"q{n}", "expected": f"Q{n}", "output": "Q1"} for n in range(4)]
CONFIG = """
dataset = "golden.jsonl"
[system]
use = "python"
function = "app:answer"
version = "1"
[metrics.same]
use = "exact"
[metrics.shaped]
use = "regex"
pattern = 'Q\\d'
"""


@pytest.fixture
def project(write_jsonl):
    Path("project").mkdir()
    write_jsonl("project/golden.jsonl", ROWS)
    Path("project/app.py").write_text("def answer(q):\n    print('noise')\n    return q.upper()\n")
    Path("project/judgekit.toml").write_text(CONFIG)
    return Path("project")


def test_run_writes_the_documented_run_file(project, judgekit_cli, read_jsonl):
    result = judgekit_cli("run", project / "judgekit.toml", "--out", "run.jsonl", "--json")
    assert json.loads(result.stdout)["metrics"]["same"]["passed"] == 4
    header, *items = read_jsonl("run.jsonl")
    assert {"format_version", "dataset_hash", "system", "metrics", "seed", "cost"} <= set(header)
    assert items[0] == {
        "id": "0",
        "slice": None,
        "output": "Q0",
        "scores": {"same": 1, "shaped": 1},
        "reasons": {},
        "seconds": pytest.approx(0, abs=60),
        "input": "q0",
        "expected": "Q0",
    }


def test_a_run_can_select_metrics(project, judgekit_cli):
    judgekit_cli("run", project, "--metric", "shaped", "--out", "run.jsonl")
    assert list(load_run("run.jsonl").header.metrics) == ["shaped"]


def test_regrading_uses_the_stored_outputs(project, judgekit_cli):
    judgekit_cli("run", project, "--out", "run.jsonl")
    (project / "app.py").write_text("raise RuntimeError")
    (project / "judgekit.toml").write_text(CONFIG.replace("\\d", "[12]"))
    assert (
        judgekit_cli("run", project, "--regrade", "run.jsonl", "--out", "run.jsonl").exit_code == 0
    )
    assert load_run("run.jsonl").columns.scores["shaped"] == [0, 1, 1, 0]


def test_regrading_in_place_loses_nothing_in_silence(project, judgekit_cli, write_jsonl):
    judgekit_cli("run", project, "--out", "run.jsonl")
    regrade = ["run", project, "--regrade", "run.jsonl", "--out", "run.jsonl"]
    before = Path("run.jsonl").read_bytes()
    assert judgekit_cli(*regrade, "--metric", "same").exit_code == 2
    write_jsonl("project/golden.jsonl", [row | {"expected": None} for row in ROWS])
    assert judgekit_cli(*regrade).exit_code == 3
    assert Path("run.jsonl").read_bytes() == before
    write_jsonl("project/golden.jsonl", ROWS[1:])
    assert "1 stored outputs are left out" in judgekit_cli(*regrade).stdout
    assert len(load_run("run.jsonl")) == 3
    assert [len(load_run(copy)) for copy in project.glob(".judgekit/runs/before-*")] == [4]


@pytest.mark.parametrize("option", ["--out", "--report-html", "--report-md"])
@pytest.mark.parametrize("name", ["golden.jsonl", "app.py", "judgekit.toml", "rubric.md"])
def test_no_output_replaces_an_input(project, judgekit_cli, option, name):
    (project / "rubric.md").write_text("A rubric for judgekit.")
    before = (project / name).read_bytes()
    assert judgekit_cli("run", project, option, project / name).exit_code == 2
    assert (project / name).read_bytes() == before


@pytest.mark.parametrize("option", ["--report-html", "--report-md", "--report-junit"])
def test_a_report_replaces_an_earlier_one_and_not_the_run(project, judgekit_cli, option):
    assert [judgekit_cli("run", project, option, "report").exit_code for _ in "ab"] == [0, 0]
    assert judgekit_cli("run", project, "--out", "run", option, "run").exit_code == 2
    assert len(load_run("run")) == 4


def test_a_run_from_a_newer_release_is_not_replaced(project, judgekit_cli):
    Path("run").write_text('{"format":"judgekit.run","format_version":9}')
    assert "Upgrade judgekit" in judgekit_cli("run", project, "--out", "run").stderr


def test_a_masked_output_is_not_regraded(project, judgekit_cli, monkeypatch):
    monkeypatch.setenv("DEMO_API_KEY", "made-up-credential")
    (project / "app.py").write_text("import os\ndef answer(q): return os.environ['DEMO_API_KEY']")
    judgekit_cli("run", project, "--out", "a")
    judgekit_cli("run", project, "--regrade", "a", "--out", "b")
    assert [{*load_run(name).scores("same").values()} for name in "ab"] == [{0}, {None}]


def test_a_run_file_is_not_taken_for_a_dataset(project, judgekit_cli):
    judgekit_cli("run", project, "--out", "run.jsonl")
    assert "it is a run file" in judgekit_cli("grade", "run.jsonl", "--grader", "exact").stderr


@pytest.mark.parametrize("values", [["a", "b"], ["a,b"], ["['a','b']"], ["[a,b]"]])
def test_a_list_in_another_form_than_json_is_refused(project, judgekit_cli, values):
    settings = [f"--set=forbidden={value}" for value in values]
    result = judgekit_cli("grade", project / "golden.jsonl", "--grader", "contains", *settings)
    assert result.exit_code == 2 and '["a", "b' in result.stderr


def test_grade_takes_settings_and_the_users_own_columns(judgekit_cli):
    Path("sums.csv").write_text("Truth,Reply\n10,about 10.4\n10,11\n")
    columns = ["--column", "expected=Truth", "--column", "output=Reply"]
    settings = ["--grader", "numeric", "--set", "tolerance=0.5"]
    assert judgekit_cli("grade", "sums.csv", *columns, *settings, "--out", "r.jsonl").exit_code == 0
    assert load_run("r.jsonl").columns.scores == {"numeric": [1, 0]}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("dataset =", "datset =", "Did you mean 'dataset'?"),
        ('"golden.jsonl"', '"gone.jsonl"', "gone.jsonl: cannot read it"),
        ('"golden.jsonl"', '"golden.jsonl', "line 2"),
        ('"golden.jsonl"', '"golden.jsonl"\nrepeats = 0', "repeats is 0"),
        ('"golden.jsonl"', '"golden.jsonl"\nconcurrency = "lots"', "'concurrency'"),
        ('"exact"', '"exakt"', "[metrics.same]: unknown grader or judge 'exakt'"),
        ('use = "exact"', "", "[metrics.same]: add `use`"),
        ("pattern", "patern", "Did you mean 'pattern'?"),
        ("Q\\d", "Q(", "[metrics.shaped]"),
        ("app:answer", "app:anser", "[system]"),
        ("app:answer", "app.answer", "module:name"),
    ],
)
def test_a_bad_config_gets_one_message(project, judgekit_cli, old, new, message):
    (project / "judgekit.toml").write_text(CONFIG.replace(old, new))
    result = judgekit_cli("run", project)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert result.stderr.count("\n") == 1


def test_runs_are_listed_and_the_cache_is_inspected_and_pruned(project, judgekit_cli):
    def ask(*words):
        return json.loads(judgekit_cli(*words, project, "--json").stdout)

    assert ask("runs") == {"runs": []}
    assert not (project / ".judgekit").exists()
    kept = ask("run")
    ask("run", "--out", "mine.jsonl")
    assert ask("runs")["runs"][1]["id"] == kept["id"]
    assert "app:answer" in judgekit_cli("runs", project).stdout
    assert ask("cache", "show")["kinds"]["answer"]["count"] == 4
    assert ask("cache", "prune", "--older-than", 1)["entries"] == 4
    assert ask("cache", "prune", "--older-than", 0, "--runs")["entries"] == 0
    assert [Path(run["path"]).name for run in ask("runs")["runs"]] == ["mine.jsonl"]
    assert (Path("mine.jsonl").exists(), Path(kept["path"]).exists()) == (True, False)


def test_events_are_json_on_request(project, judgekit_cli):
    result = judgekit_cli("grade", project / "golden.jsonl", "--grader", "exact", "--log", "json")
    assert json.loads(result.stderr.splitlines()[-1])["event"] == "run_finished"


def test_init_overwrites_nothing(judgekit_cli):
    Path("app.py").write_text("mine")
    result = judgekit_cli("init")
    assert (result.exit_code, [path.name for path in Path().iterdir()]) == (2, ["app.py"])
    assert Path("app.py").read_text() == "mine"


def test_a_closed_pipe_costs_neither_the_report_nor_the_exit_code(project):
    command = [sys.executable, "-m", "judgekit_core", "run", project, "--report-md", "report.md"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert (process.returncode, Path("report.md").exists()) == (0, True)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "judgekit_core", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "rich", "asyncio", "structlog", "openai", "flask", "jinja2"}


def test_redirected_json_is_utf8_whatever_the_code_page(write_jsonl):
    write_jsonl("data.jsonl", [{"output": "a", "expected": "a", "slice": "日本語 café"}])
    command = ["judgekit_core", "grade", "data.jsonl", "--grader", "exact", "--json"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.check_output([sys.executable, "-m", *command], env=environment)
    assert list(json.loads(printed.decode())["metrics"]["exact"]["slices"]) == ["日本語 café"]
