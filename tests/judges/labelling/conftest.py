"""A project of sums. Every label in these tests is true by construction."""

from pathlib import Path

import pytest

from judgekit_judges.labelling.queue import Mark

CONFIG = """\
dataset = "golden.jsonl"

[metrics.right]
use = "pointwise"
rubric = "rubric.md"
labels = "labels.jsonl"
model = { use = "scripted", truth = "answer", accuracy = 0.95 }
"""
RUBRIC = "---\nname: sums\nversion: 1\nfields: [input, answer]\n---\nThe sum\nis right.\n"


@pytest.fixture
def project(write_jsonl):
    """Writes the project, in which one output in four is wrong, and returns its items."""

    def write(items=200, config=CONFIG, more=""):
        rows = [
            {"id": f"q{n}", "slice": "rare" if n % 10 == 2 else "usual", "input": f"{n} + {n}?"}
            | {"answer": str(2 * n), "output": f"It is {2 * n}." if n % 4 else "No idea."}
            for n in range(items)
        ]
        write_jsonl("golden.jsonl", rows)
        Path("judgekit.toml").write_text(config + more)
        Path("rubric.md").write_text(RUBRIC)
        return rows

    write.config = CONFIG
    return write


@pytest.fixture
def pairwise_project(project, write_jsonl):
    """Two runs' outputs. The new ones are right and the old ones wrong, except every fourth."""
    config = CONFIG.replace("pointwise", "pairwise").replace(", accuracy = 0.95", "")
    rows = project(60, config)
    write_jsonl("new.jsonl", rows)
    flipped = [f"It is {r['answer']}." if r["output"] == "No idea." else "No idea." for r in rows]
    write_jsonl("old.jsonl", [r | {"output": text} for r, text in zip(rows, flipped, strict=True)])


@pytest.fixture
def draft_run(judgekit_cli):
    """Makes run.jsonl, with the verdicts of a judge that has no card."""

    def run():
        Path("draft.toml").write_text(Path("judgekit.toml").read_text() + "draft = true\n")
        done = judgekit_cli("run", "draft.toml", "--out", "run.jsonl")
        assert done.exit_code == 0, done.output

    return run


@pytest.fixture
def label_truly():
    def mark(sitting, position):
        outputs = sitting.outputs(position)
        if sitting.pairwise:
            return Mark("second" if outputs["first"] == "No idea." else "first")
        return Mark("pass" if outputs["output"].startswith("It is") else "fail")

    return lambda sitting, first=None: sitting.record(
        {position: mark(sitting, position) for position in range(first or len(sitting.items))}
    )


class Rater:
    """Uses the page as a person does: waiting for each item before the next key."""

    def __init__(self, page):
        self.page = page

    def wait(self):
        self.page.wait_for_selector("body[aria-busy=false]")

    def visit(self, url):
        self.page.goto(url)
        self.wait()
        return self.page

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.wait()


@pytest.fixture
def rater(page):
    return Rater(page)
