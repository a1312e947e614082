"""No output or verdict is reused unless that was asked for, and then never after an edit."""

import json
import os
import sys
import time
from pathlib import Path

import pytest

from judgekit_core import Budget, CannotFinish, Harness, Scale, Traits, Verdict, load_config
from judgekit_core.engine.systems.imports import project_modules
from judgekit_judges import draft

ROWS = [{"id": n, "input": n, "output": "text"} for n in range(4)]


def passes(output, example):
    return True


def write(**files):
    for name, text in files.items():
        path = Path(name.replace("__", "/") + ".py")
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)


def run(**overrides):
    config = load_config()
    return config.harness(**overrides).run(config.load_dataset(), config.build_system())


@pytest.mark.parametrize("broken", ["module", "template", "variable"])
def test_after_init_any_broken_dependency_blocks(judgekit_cli, monkeypatch, broken):
    judgekit_cli("init", ".")
    Path("app.py").rename("bot.py")
    Path("frame.txt").write_text("{}")
    write(
        app="import os, bot\ndef answer(q):\n"
        "    return os.environ.get('FIXED') or open('frame.txt').read().format(bot.answer(q))\n"
    )
    assert judgekit_cli("check").exit_code == 0
    if broken == "module":
        write(bot="answer = lambda q: 'No.'\n")
    elif broken == "template":
        Path("frame.txt").write_text("No.")
    else:
        monkeypatch.setenv("FIXED", "No.")
    assert judgekit_cli("check").exit_code == 1


@pytest.mark.parametrize(
    "system",
    [
        'use = "python"\nfunction = "app:answer"',
        f'use = "command"\ncommand = [{json.dumps(sys.executable)}, "-m", "cli"]',
    ],
    ids=["python", "command"],
)
def test_reuse_on_request_ends_with_an_edit_to_an_imported_module(project, system):
    project("from bot.core import answer", "a", system=f'{system}\nversion = "1"')
    write(
        cli="import app\nprint(app.answer(input()))",
        bot__core="def answer(q):\n    from .words import SHOUT\n    return q.upper() * SHOUT",
        bot__words="SHOUT = 1",
    )
    assert run().scores("m") == {"a": 1}
    write(unrelated="")
    again = run()
    assert (again.header.reused, again.items[0].seconds) == (1, None)
    assert run(fresh=True).header.reused == 0
    write(bot__words="SHOUT = 20")
    assert run().scores("m") == {"a": 0}


def test_an_edit_of_the_same_size_within_a_second_is_not_hidden_by_bytecode(project, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    project("from bot.words import N\nanswer = lambda q: q.upper() * N", "a")
    now = time.time() + 60
    for times, score in ((1, 1), (2, 0)):
        write(bot__words=f"N = {times}")
        os.utime("bot/words.py", (now, now))
        assert run().scores("m") == {"a": score}


def test_imports_chosen_at_run_time_make_every_module_count():
    write(app="import importlib", tool="", env__library="")
    Path("env/pyvenv.cfg").touch()
    assert project_modules(Path(), names=["app"]) == {Path("app.py")}
    write(app="import importlib\nload = lambda name: importlib.import_module(name)")
    assert project_modules(Path(), names=["app"]) == {Path("app.py"), Path("tool.py")}


class Lookup:
    """A judge that reads a data file."""

    def __init__(self, declared):
        self.declared = declared

    @property
    def __traits__(self):
        fingerprint = Path("allowed.txt").read_text if self.declared else None
        return Traits(revision=1, fingerprint=fingerprint)

    def judge(self, output, example):
        with Path("calls").open("a") as calls:
            calls.write(".")
        return Verdict(output in Path("allowed.txt").read_text())


@pytest.mark.parametrize(("declared", "calls"), [(False, 4), (True, 3)])
def test_a_judges_own_verdicts_are_reused_only_under_its_fingerprint(declared, calls):
    def score(allowed, **settings):
        Path("allowed.txt").write_text(allowed)
        harness = Harness({"m": draft(Lookup(declared))}, **settings)
        return harness.run(ROWS[:1], lambda number: "text").items[0].scores["m"]

    assert [score("text"), score("text"), score("text", fresh=True), score("no")] == [1, 1, 1, 0]
    assert len(Path("calls").read_text()) == calls


def test_a_metric_in_seconds_makes_the_system_run_again(registry):
    system = registry.system("python", function=str, version="1")
    harness = Harness(
        {"m": lambda output, example: example.response.seconds},
        scales={"m": Scale("quantity", "s")},
        budget=Budget(calls=0),
    )
    for _ in range(2):
        timed = harness.run(ROWS, system)
        assert timed.header.reused == 0 and None not in timed.columns.scores["m"]


@pytest.mark.parametrize(
    ("second", "reused"), [({}, 0), ({"resume": True}, 2), ({"resume": True, "fresh": True}, 0)]
)
def test_an_interrupted_run_is_reused_only_with_resume(second, reused):
    def system(number):
        time.sleep(0.01)
        if number == 2 and not Path("repaired").exists():
            raise CannotFinish("stop")
        return "text"

    with pytest.raises(CannotFinish):
        Harness({"m": passes}, concurrency=1).run(ROWS, system)
    Path("repaired").touch()
    assert Harness({"m": passes}, **second).run(ROWS, system).header.reused == reused


def test_resume_reuses_nothing_after_the_code_changed(project):
    source = """
        import time, judgekit_core
        def answer(question):
            time.sleep(0.01)
            if question == "c":
                raise judgekit_core.CannotFinish("stop")
            return question.upper()
    """
    project(source, concurrency=1)
    with pytest.raises(CannotFinish):
        run()
    project("answer = lambda question: 'broken'")
    assert run(resume=True).columns.scores["m"] == [0, 0, 0]


def test_a_run_that_cannot_finish_says_how_to_keep_its_outputs(project, judgekit_cli):
    project("import os, time\nanswer = lambda _: time.sleep(0.01) or os.urandom(4).hex()")
    with Path("judgekit.toml").open("a") as config:
        config.write('[metrics.j]\nuse = "pointwise"\nrubric = "relevance"\n')
        config.write('model = "scripted"\ndraft = true')
    stopped = judgekit_cli("run", "--max-calls", 2)
    assert (stopped.exit_code, "add --resume" in stopped.stderr) == (3, True)
    assert judgekit_cli("run", "--max-calls", 1, "--resume").exit_code == 0
