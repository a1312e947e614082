"""The manual's examples run, and print what the manual shows.

Each page runs from top to bottom in an empty folder with a copy of `examples/`, or in the copy of
its own example. A block with a `title` is written to that file, a `python` block is executed, and a
`console` block has its commands run and their output compared with the lines below them.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")])]
BLOCK = re.compile(r'^(`{3,})(\w+)(?: title="([^"]+)")?\n(.*?)^\1$', re.M | re.S)


def name(page):
    return page.relative_to(ROOT).as_posix()


def folded(text):
    return " ".join(text.split())


def run_console(block):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for entry in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.M)[1:]:
        command, *shown = entry.splitlines()
        done = subprocess.run(
            ["bash", "-c", command],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | {"PATH": path},
        )
        exits = re.search(r"# exits (\d+)$", command)
        assert done.returncode == (int(exits[1]) if exits else 0), f"{command}\n{done.stdout}"
        for line in shown:
            pattern = ".*".join(re.escape(folded(part)) for part in line.split("..."))
            assert re.search(pattern, folded(done.stdout)), f"{command}\n{line}\n{done.stdout}"


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search(r"^```(python|console)$", page.read_text(), re.M)],
    ids=name,
)
def test_examples_run(page, monkeypatch):
    shutil.copytree(ROOT / "examples", "examples", ignore=shutil.ignore_patterns(".judgekit"))
    if page.parent.parent.name == "examples":
        monkeypatch.chdir(page.parent.relative_to(ROOT))
    monkeypatch.syspath_prepend(Path.cwd())
    namespace = {"__name__": "__main__"}
    for _, language, title, body in BLOCK.findall(page.read_text()):
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(body)
        elif language == "python":
            exec(compile(body, page.name, "exec"), namespace)
        elif language == "console":
            run_console(body)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", re.sub(r"`[^`\n]*`", "", prose))
    assert [link for link in links if not (page.parent / link).exists()] == []
