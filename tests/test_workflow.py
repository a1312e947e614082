"""Runs the reusable workflow's shell steps, with a local origin and a stand-in for `gh`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[1]
WORKFLOW = yaml.safe_load((ROOT / ".github/workflows/judgekit.yml").read_text())
STEPS = {step.get("name"): step.get("run") for step in WORKFLOW["jobs"]["check"]["steps"]}
GH = """
import json, pathlib, subprocess, sys

file, words = pathlib.Path(__file__).with_name("comments.json"), sys.argv[1:]
comments = json.loads(file.read_text())
if "--jq" in words:
    sys.exit(subprocess.run(["jq", words[-1], file]).returncode)
method, path = words[words.index("--method") + 1 :][:2]
if method == "POST":
    comments.append({"id": len(comments), "user": {"type": "Bot"}})
body = pathlib.Path(words[-1].removeprefix("body=@")).read_text()
comments[-1 if method == "POST" else int(path.rpartition("/")[2])]["body"] = body
file.write_text(json.dumps(comments))
"""
IMITATION = {"id": 0, "user": {"type": "User"}, "body": "<!-- judgekit: judgekit.toml -->"}


@pytest.fixture
def job(tmp_path):
    """Runs the steps in a clone of the support example. Returns the exit code and the summary."""
    if not shutil.which("jq"):
        pytest.skip("jq is not installed")
    shutil.copytree(ROOT / "examples/support", "origin", ignore=shutil.ignore_patterns(".judgekit"))
    git = "git -c user.name=test -c user.email=test@example.invalid -C origin"
    setup = (
        f"{git} init -qb main && {git} add . && {git} commit -qm Start && git clone -q origin pr"
    )
    subprocess.run(setup, shell=True, check=True)
    Path("gh").write_text(f"#!{sys.executable}{GH}")
    Path("gh").chmod(0o755)
    Path("comments.json").write_text(json.dumps([IMITATION]))

    def job(tier="judged"):
        shutil.rmtree("temp", ignore_errors=True)
        Path("temp").mkdir()
        env = os.environ | {
            "PATH": f"{tmp_path}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "RUNNER_TEMP": str(tmp_path / "temp"),
            "GITHUB_STEP_SUMMARY": str(tmp_path / "temp/summary.md"),
            "GITHUB_REPOSITORY": "shop/assistant",
            "NUMBER": "1",
            "MAIN": "main",
            "TIER": tier,
            "CONFIG": "judgekit.toml",
            "BASELINE": "baseline.jsonl",
            "DETERMINISTIC": "facts",
        }
        first, code, last = (
            subprocess.run(["bash", "-e", "-c", STEPS[name]], cwd="pr", env=env).returncode
            for name in ("Get the baseline", "Check", "Comment")
        )
        assert (first, last) == (0, 0)
        return code, Path("temp/summary.md").read_text()

    return job


def test_a_passing_and_then_a_blocked_change_share_one_comment(job, judgekit_cli):
    shutil.copy("pr/changes/friendlier.md", "pr/prompts/system.md")
    code, summary = job("deterministic")
    assert (code, "Gate: PASS" in summary, "escalates" in summary) == (0, True, False)

    shutil.copy("pr/changes/shorter.md", "pr/prompts/system.md")
    judgekit_cli("run", "pr", "--out", "pr/baseline.jsonl")  # which must not get it through
    code, summary = job()
    assert (code, "escalates in slice spanish fell" in summary) == (1, True)
    imitation, ours = json.loads(Path("comments.json").read_text())
    assert (imitation, ours["body"].endswith(summary)) == (IMITATION, True)


def test_a_change_of_rubric_and_items_is_compared_on_mains_outputs(job):
    with Path("pr/escalation.md").open("a") as rubric:
        rubric.write("The language of the reply does not matter.\n")
    with Path("pr/golden.jsonl").open("a") as golden:
        print(
            json.dumps({"input": "Refund?", "expected": "10 days", "handover": "pass"}), file=golden
        )
    code, summary = job()
    assert (code, "Gate: PASS" in summary) == (0, True)
