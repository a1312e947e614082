"""The packages as a user gets them: installed outside the checkout, with pip."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = [f"judgekit_{part}" for part in ("core", "graders", "stats", "judges")]


def run(*command, exits=0):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == exits, done.stdout + done.stderr
    return done.stdout + done.stderr * bool(exits)


def install(*arguments):
    if not Path("venv").exists():
        run(sys.executable, "-m", "venv", "--without-pip", "venv")
    pip = [sys.executable, "-m", "pip", "--python", "venv/bin/python"]
    run(*pip, "install", "-q", "--no-compile", *arguments)


def judgekit(*words, exits=0):
    return run("venv/bin/judgekit", *words, exits=exits)


@pytest.fixture
def source(tmp_path):
    """A copy of the packages as they are now, committed or not."""
    copy = tmp_path / "source"
    for name in PACKAGES:
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", copy)
    return copy


def test_from_wheels_a_package_at_a_time(source, write_jsonl):
    run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", *(source / n for n in PACKAGES))
    core, graders, stats, judges = (next(Path().glob(f"{name}-*.whl")) for name in PACKAGES)

    install(core, graders)
    assert "No module named 'numpy'" in run("venv/bin/python", "-c", "import numpy", exits=1)
    write_jsonl(
        "data.jsonl", [{"output": "a b", "expected": "a b"}, {"output": "c", "expected": 1}]
    )
    assert "2 of 2 1 50.0%" in " ".join(
        judgekit("grade", "data.jsonl", "--grader", "exact").split()
    )
    assert "judgekit-stats" in judgekit("check", exits=2)

    install(shutil.copytree(ROOT / "examples/grader_plugin", source / "plugin"))
    assert "acme-graders 1.0" in judgekit("plugins")
    graded = judgekit("grade", "data.jsonl", "--grader", "max_words", "--set", "limit=1", "--json")
    assert json.loads(graded)["metrics"]["max_words"]["passed"] == 1

    install(stats, judges)
    judgekit("init", "project")
    checked = judgekit("check", "project", "--json", "--report-html", "report.html")
    assert json.loads(checked)["status"] == "pass"
    assert json.loads(judgekit("plugins", "--json"))["broken"] == {}
    assert "could not be loaded" not in judgekit("plugins", "--json")


def test_from_a_git_url(source):
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Snapshot"]):
        run(*git, *words)
    install(f"git+{source.as_uri()}")
    shutil.rmtree(source)
    judgekit("init")
    assert json.loads(judgekit("check", "--json"))["status"] == "pass"
