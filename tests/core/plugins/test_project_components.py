"""`use = "module:name"` loads a component from the project, with no packaging."""

import json
from pathlib import Path

import pytest

from judgekit_core import InputError, Scale, hookimpl, identify, load_config
from judgekit_stats import check

MINE = """
import attrs
from judgekit_core import Decision, Estimate, Finding, Grade, Verdict

@attrs.frozen
class MaxWords:
    limit: int = 50
    def grade(self, output, example):
        return Grade(passed=len(output.split()) <= self.limit)

def short(output, example, limit: int = 3):
    return len(output) <= limit

def length(output, example, unit: str = "characters"):
    return len(output)

def misnamed(text, item):
    return True

class Says:
    def judge(self, output, example):
        return Verdict("yes" in output)

def says(output, example):
    return Verdict("yes" in output)

def never(comparison, why: str = "no"):
    return Decision("fail", [why])

def biased(judge, examples, session):
    return Finding(Estimate(1, 1, 1, len(examples)), True, "Always biased.")
"""
LABELS = [
    {"id": n, "output": f"{'yes' if n % 2 else 'no'} {n}", "human": bool(n % 2)} for n in range(200)
]


@pytest.fixture
def project(write_jsonl):
    Path("project").mkdir()
    Path("project/mine.py").write_text(MINE)
    Path("project/app.py").write_text("def answer(question):\n    return 'yes it is'")
    write_jsonl("project/data.jsonl", [{"id": "a", "input": "Is it?"}])
    write_jsonl("project/labels.jsonl", LABELS)

    def configure(metric, more=""):
        Path("project/judgekit.toml").write_text(
            'dataset = "data.jsonl"\n[system]\nuse = "python"\nfunction = "app:answer"\n'
            f"[metrics.m]\n{metric}\n{more}"
        )
        return load_config("project")

    return configure


def score(config):
    return config.harness().run(config.load_dataset(), config.build_system()).scores("m")["a"]


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ('use = "mine:MaxWords"\nlimit = 2', 0),
        ('use = "mine:short"\nlimit = 20', 1),
        ('use = "mine:length"', 9),
        ('use = "mine:Says"\nlabels = "labels.jsonl"', 1),
        ('use = "mine:says"\nlabels = "labels.jsonl"', 1),
    ],
)
def test_a_grader_or_judge_scores(project, metric, expected):
    assert score(project(metric)) == expected


def test_a_judge_without_labels_never_scores(project, judgekit_cli):
    project('use = "mine:Says"')
    assert judgekit_cli("run", "project").exit_code == 1
    assert score(project('use = "mine:says"')) is None


def test_a_gate_and_a_probe(project, judgekit_cli):
    project('use = "mine:says"\nlabels = "labels.jsonl"')
    assert judgekit_cli("check", "project", "--save-baseline").exit_code == 0
    checked = judgekit_cli("check", "project", "--gate", "mine:never", "--set", "why=007")
    assert (checked.exit_code, "007" in checked.stdout) == (1, True)
    probed = judgekit_cli("probe", "project", "--probe", "mine:biased")
    assert (probed.exit_code, "Always biased." in probed.stdout) == (1, True)


def test_the_grade_command_loads_from_the_current_folder(project, judgekit_cli, monkeypatch):
    monkeypatch.chdir("project")
    graded = judgekit_cli(
        "grade", "labels.jsonl", "--grader", "mine:short", "--set", "limit=4", "--json"
    )
    assert json.loads(graded.stdout)["metrics"]["mine:short"]["passed"] == 5


def test_the_identity_does_not_depend_on_what_is_loaded_next(project):
    alone = identify(project('use = "mine:MaxWords"').build_metric("m"))
    config = project('use = "mine:MaxWords"')
    grader = config.build_metric("m")
    config.build_system()
    assert identify(grader) == alone
    Path("project/mine.py").write_text(MINE.replace("<= self", "< self"))
    assert identify(load_config("project").build_metric("m")) != alone


@pytest.mark.parametrize(
    ("use", "message"),
    [
        ("mine:Absent", r"\[metrics\.m\]: cannot load 'mine:Absent'"),
        ("absent:short", "No module named 'absent'"),
        ("mine:misnamed", r"call its parameters \(output, example\)"),
    ],
)
def test_a_mistake_is_named(project, use, message):
    with pytest.raises(InputError, match=message):
        project(f'use = "{use}"').harness()


def test_a_metric_declares_its_scale_unless_the_grader_has_that_setting(project):
    assert project('use = "mine:short"\nunit = "s"').scale("m") == Scale("quantity", "s")
    config = project('use = "mine:length"\nkind = "quantity"\nunit = "words"')
    assert (config.scale("m"), config.metric("m").settings) == (
        Scale("quantity"),
        {"unit": "words"},
    )
    with pytest.raises(InputError, match="Did you mean 'rating'"):
        project('use = "mine:short"\nkind = "ratings"').scale("m")


def test_a_pairwise_judge_from_a_factory_scores_no_run(project):
    class First:
        def prefer(self, first, second, example):
            raise NotImplementedError

    class Plugin:
        @hookimpl
        def register_judges(self):
            return {"first": lambda name: First()}

    config = project('use = "mine:short"', '[metrics.p]\nuse = "first"\nname = "a"\ndraft = true')
    config.registry.register(Plugin())
    assert list(config.harness().metrics) == ["m"]


def test_a_changed_data_file_regrades_the_baseline(project):
    Path("project/mine.py").write_text(
        f"{MINE}\nfrom pathlib import Path\n"
        "def allowed(output, example, file: Path):\n    return file.read_text() not in output\n"
    )
    more = '[metrics.n]\nuse = "mine:length"\nkind = "quantity"'
    project('use = "mine:allowed"\nfile = "banned.txt"', more)
    Path("project/banned.txt").write_text("never")
    check("project", save_baseline=True)
    Path("project/banned.txt").write_text("yes")
    assert "regraded" in str(check("project")).lower()
