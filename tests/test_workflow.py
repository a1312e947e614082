"""Runs the composite action's steps, with a local origin and stand-ins for `gh` and the cache."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[1]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
WORKFLOW = yaml.safe_load((ROOT / ".github/workflows/judgekit.yml").read_text())
GH = """
import json, pathlib, sys

file, words = pathlib.Path(__file__).with_name("comments.json"), sys.argv[1:]
comments = json.loads(file.read_text())
if "--slurp" in words:
    sys.exit(print(json.dumps([comments])))
method, path = words[words.index("--method") + 1 :][:2]
if method == "POST":
    comments.append({"id": len(comments), "user": {"type": "Bot"}})
comments[-1 if method == "POST" else int(path.rpartition("/")[2])].update(json.load(sys.stdin))
file.write_text(json.dumps(comments))
"""
IMITATION = {"id": 0, "user": {"type": "User"}, "body": "<!-- judgekit: evals/judgekit.toml -->"}
GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
REPOSITORY = "shop/assistant"


class GitHub:
    """A repository with the support example in `evals/`, and a checkout of it as the folder."""

    def __init__(self, root, monkeypatch, cli):
        self.root, self.monkeypatch, self.cli = root, monkeypatch, cli
        self.caches, self.runs = [], 0
        ignore = shutil.ignore_patterns(".judgekit", "__pycache__")
        shutil.copytree(ROOT / "examples/support", "origin/evals", ignore=ignore)
        config = Path("origin/evals/judgekit.toml")
        config.write_text(config.read_text().replace("[system]", "[system]\nin_process = true"))
        for words in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "Start"]):
            subprocess.run([*GIT, "-C", "origin", *words], check=True)
        subprocess.run([*GIT, "clone", "-q", "origin", "checkout"], check=True)
        Path("gh").write_text(f"#!{sys.executable}{GH}")
        Path("gh").chmod(0o755)
        Path("comments.json").write_text(json.dumps([IMITATION]))
        monkeypatch.setenv("PATH", f"{root}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.chdir("checkout")

    @property
    def comments(self):
        return json.loads((self.root / "comments.json").read_text())

    def push(self, branch, **options):
        return self.run("push", f"refs/heads/{branch}", {}, **options)

    def pull_request(self, source=REPOSITORY, base="a1", **options):
        head = {"repo": {"full_name": source}}
        pull = {"number": 1, "base": {"ref": "main", "sha": base}, "head": head}
        return self.run("pull_request", "refs/pull/1/merge", {"pull_request": pull}, **options)

    def run(self, name, ref, event, actor="someone", **inputs):
        """Return the job's exit code and its summary."""
        self.runs += 1
        temp = self.root / f"temp{self.runs}"
        temp.mkdir()
        (temp / "event").write_text(json.dumps(event | {"repository": {"default_branch": "main"}}))
        (temp / "output").touch()
        (temp / "summary").touch()
        env = {"EVENT_NAME": name, "REF": ref, "ACTOR": actor, "REPOSITORY": REPOSITORY}
        env |= {"RUN_ID": self.runs, "RUN_ATTEMPT": 1, "EVENT_PATH": temp / "event"}
        env |= {"OUTPUT": temp / "output", "STEP_SUMMARY": temp / "summary"}
        for key, value in env.items():
            self.monkeypatch.setenv(f"GITHUB_{key}", str(value))
        self.monkeypatch.setenv("RUNNER_TEMP", str(temp))
        defaults = {key: spec["default"] for key, spec in ACTION["inputs"].items()}
        inputs = defaults | {"config": "evals/judgekit.toml"} | inputs
        code = 0
        for step in ACTION["runs"]["steps"]:
            self.outputs = dict(re.findall("(.*?)=(.*)", (temp / "output").read_text()))
            if code and ("if" not in step or ("with" in step and not self.outputs)):
                continue
            given = {
                key: re.sub(
                    r"\$\{\{ \S*\.(\S+) }}", lambda m: (inputs | self.outputs).get(m[1], ""), text
                )
                for key, text in step.get("with", step.get("env", {})).items()
                if isinstance(text, str)
            }
            if step.get("run", "").startswith("judgekit "):
                words = [given[w[1:]] if w[0] == "$" else w for w in shlex.split(step["run"])]
                code = self.cli(*words[1:]).exit_code or code
            elif "cache/restore" in step.get("uses", ""):
                self._restore(ref, given["path"], given["restore-keys"].split())
            elif "cache/save" in step.get("uses", "") and Path(given["path"]).exists():
                self.caches.insert(0, (ref, given["key"], shutil.move(given["path"], temp / "c")))
        return code, (temp / "summary").read_text()

    def _restore(self, ref, path, prefixes):
        """As GitHub documents it: every key in the run's own branch, and then in main."""
        for branch in (ref, "refs/heads/main"):
            for prefix in prefixes:
                for scope, key, folder in self.caches:
                    if scope == branch and key.startswith(prefix):
                        shutil.copytree(folder, path)
                        return

    def calls(self):
        """The model calls that the last job paid for."""
        header = Path(self.outputs["reports"], "run.jsonl").read_text().partition("\n")[0]
        return json.loads(header)["cost"]["calls"]


@pytest.fixture
def github(tmp_path, monkeypatch, judgekit_cli):
    return GitHub(tmp_path, monkeypatch, judgekit_cli)


def use_prompt(name):
    shutil.copy(f"evals/changes/{name}.md", "evals/prompts/system.md")


def edit_config(old, new):
    config = Path("evals/judgekit.toml")
    assert old in config.read_text()
    config.write_text(config.read_text().replace(old, new))


def test_the_workflow_has_the_actions_steps_and_inputs():
    steps = json.loads(json.dumps(WORKFLOW["jobs"]["check"]["steps"][3:]))
    for step in steps:
        for key in WORKFLOW[True]["workflow_call"]["secrets"]:  # YAML reads `on` as true
            step.get("env", {}).pop(key, None)
    assert steps == ACTION["runs"]["steps"]
    for name, spec in ACTION["inputs"].items():
        assert WORKFLOW[True]["workflow_call"]["inputs"][name] == spec | {"type": "string"}


def test_a_change_cannot_bring_its_own_baseline_and_keeps_one_comment(github, judgekit_cli):
    use_prompt("friendlier")
    assert github.pull_request()[0] == 0
    use_prompt("shorter")
    edit_config('"baseline.jsonl"', '"mine.jsonl"')
    for name in ("baseline", "mine"):
        judgekit_cli("run", "evals", "--out", f"evals/{name}.jsonl")
    shutil.rmtree("evals/.judgekit")
    code, summary = github.pull_request()
    assert (code, "escalates in slice spanish fell" in summary) == (1, True)
    imitation, ours = github.comments
    assert (imitation, ours["body"].endswith(summary)) == (IMITATION, True)

    edit_config("[system]", "[sistem]")
    assert (github.pull_request()[0], "No verdict" in github.comments[1]["body"]) == (2, True)


@pytest.mark.parametrize("store", ["", "cache/here"])
def test_a_pull_request_pays_for_nothing_that_main_has_paid_for(github, store):
    assert (github.push("main", store=store)[0], github.calls() > 0) == (0, True)
    assert (github.pull_request(store=store)[0], github.calls()) == (0, 0)
    use_prompt("friendlier")  # main moves on, and the pull request is updated
    assert (github.push("main", store=store)[0], github.calls() > 0) == (0, True)
    assert (github.pull_request(base="b2", store=store)[0], github.calls()) == (0, 0)


@pytest.mark.parametrize("who", [{"source": "someone/assistant"}, {"actor": "dependabot[bot]"}])
def test_a_run_without_secrets_gets_the_deterministic_metrics_and_a_note(github, who):
    edit_config('{ use = "scripted", truth = "handover", accuracy = 0.97 }', '"openai:gpt-5"')
    code, summary = github.pull_request(**who)
    assert (code, github.calls(), github.comments) == (0, 0, [IMITATION])
    assert "Not run: escalates. GitHub gives no secrets" in summary
    Path("evals/prompts/system.md").write_text("")
    Path("evals/assistant.py").write_text("def answer(question):\n    return 'Sorry.'\n")
    assert github.pull_request(**who)[0] == 1


def test_a_push_to_a_branch_calls_no_judge(github):
    code, summary = github.push("topic")
    assert (code, github.calls(), "Gate: PASS" in summary) == (0, 0, True)


def test_deleted_items_and_a_lowered_floor_are_in_the_comment(github):
    golden = Path("evals/golden.jsonl")
    first, *rest = golden.read_text().splitlines(keepends=True)
    golden.write_text("".join(rest))
    edit_config("escalates = 0.85", "escalates = 0.5")
    with Path("evals/escalation.md").open("a") as rubric:
        rubric.write("The language of the reply does not matter.\n")
    assert github.pull_request()[0] == 0
    comment = github.comments[1]["body"]
    for text in ("Gate: WARN", f"1 item ({json.loads(first)['id']})", "edits \\[gate", "regraded"):
        assert text in comment


def test_an_event_that_checks_out_main_is_refused(github):
    assert github.run("pull_request_target", "refs/heads/main", {})[0] == 2


def test_the_sandbox_step_is_for_projects_with_the_python_grader(github, judgekit_cli):
    github.push("topic")
    assert github.outputs["sandbox"] == "false"
    edit_config('use = "contains"', 'use = "python"')
    judgekit_cli("github", "plan", "evals")
    assert Path(os.environ["GITHUB_OUTPUT"]).read_text().endswith("sandbox=true\n")
