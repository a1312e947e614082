"""`judgekit check`, from a project's first run to a blocked change."""

import asyncio
import json
from pathlib import Path
from xml.etree import ElementTree

import attrs
import pytest
from scipy import stats

from judgekit_core import Decision, InputError, load_run
from judgekit_stats import acheck, audit, check

APP = """
from pathlib import Path

HERE = Path(__file__).parent


def old(number, repeat):
    with (HERE / "calls").open("a") as calls:
        calls.write("x")
    # The last eight items are flaky: right on every other try.
    return "no" if number >= 92 and (number + repeat) % 2 else "yes"


def new(number, repeat):
    broken, shift = map(int, (HERE / "prompt").read_text().split())
    answer = old(number, repeat + shift)
    return "no" if number < broken else answer
"""
CONFIG = """
dataset = "golden.jsonl"
{top}
[system]
use = "python"
function = "app:new"
watch = ["prompt"]
in_process = true
[metrics.right]
use = "exact"
{rest}
"""
BASELINE = 'baseline = "baseline.jsonl"'
OLD_SYSTEM = """[baseline_system]
use = "python"
function = "app:old"
version = 1
in_process = true"""


@pytest.fixture
def project(write_jsonl):
    def write(top=BASELINE, rest="", broken=0, shift=0, items=100):
        rows = [{"id": n, "input": n, "expected": "yes"} for n in range(items)]
        write_jsonl("golden.jsonl", rows)
        Path("app.py").write_text(APP)
        Path("prompt").write_text(f"{broken} {shift}")
        Path("calls").write_text("")
        Path("judgekit.toml").write_text(CONFIG.format(top=top, rest=rest))

    return write


def calls():
    return len(Path("calls").read_text())


def test_from_the_first_run_to_a_block(project, judgekit_cli):
    project(top="")
    first = judgekit_cli("check")
    assert first.exit_code == 0
    assert "--save-baseline" in first.stdout
    project()
    missing = judgekit_cli("check")
    assert (missing.exit_code, calls()) == (2, 0)
    assert "the baseline is missing" in missing.stderr
    assert judgekit_cli("check", "--save-baseline").exit_code == 0
    assert json.loads(judgekit_cli("check", "--json").stdout)["status"] == "pass"
    project(broken=10)
    files = ["--report-md", "r.md", "--report-html", "r.html", "--report-junit", "r.xml"]
    assert judgekit_cli("check", *files, "--out", "run.jsonl").exit_code == 1
    assert all("fell by 10.0 points" in Path(name).read_text() for name in files[1::2])
    assert ElementTree.parse("r.xml").find(".//failure") is not None
    assert len(load_run("run.jsonl")) == 100
    assert judgekit_cli("check", "--max-drop", "0.2").exit_code == 0


@pytest.mark.parametrize(
    ("top", "rest", "paid"),
    [(BASELINE, "[gate]\nrechecks = 3", 100 + 7 * 10), ("", OLD_SYSTEM, 2 * (100 + 15 * 15))],
    ids=["stored repeats", "baseline system"],
)
def test_rechecks_find_the_broken_items_and_come_from_the_cache(project, top, rest, paid):
    project(top, rest)
    if top:
        check(save_baseline=True)
    project(top, rest, broken=7, shift=1)
    assert check(rechecks=0).status == "warn"
    result = check()
    assert (result.status, calls()) == ("fail", paid)
    items = result.report().data["metrics"]["right"]["items"]
    assert items["broken"] == list("0123456")
    assert items["flaky"] and set(items["flaky"]) <= {str(n) for n in range(92, 100)}
    assert (check().reasons, calls()) == (result.reasons, paid)


def test_rechecks_keep_to_whole_rounds_of_repeats(project):
    project(f"{BASELINE}\nrepeats = 2")
    check(save_baseline=True, repeats=5)
    project(f"{BASELINE}\nrepeats = 2", broken=7, shift=1)
    assert (check().status, calls()) == ("fail", 2 * (100 + 7))


def test_a_saved_baseline_is_used_though_the_config_names_none(project):
    project(top="")
    check(save_baseline=True)
    project(top="", broken=10)
    assert check().status == "fail"


def test_an_audit_rechecks_as_check_would_with_an_unnamed_baseline(project):
    project(top="", items=5)
    check(save_baseline=True, repeats=3)
    assert audit("judgekit.toml", reruns=1, drop=0.9).rechecks == 2


def test_with_no_baseline_the_configs_backend_gives_the_intervals(project, judgekit_cli):
    project(top='stats = "bayesian"')
    found = json.loads(judgekit_cli("check", "--json").stdout)["metrics"]["right"]
    assert found["mean"]["low"] == pytest.approx(stats.beta.ppf(0.025, 96.5, 4.5))


def test_a_warning_says_how_to_get_rechecks(project):
    project()
    check(save_baseline=True, repeats=1)
    project(broken=7, shift=1)
    assert "--save-baseline --repeats 8" in str(check())


def test_limits_follow_the_chosen_metrics(project):
    rest = """[metrics.loose]
use = "normalized"
[gate]
min = { both = 0.99, right = 0.9 }
composites = { both = { all = ["right", "loose"] } }"""
    project("", rest)
    assert "both is 96.0%" in check().reasons[0]
    assert check(metrics=["right"]).status == "pass"
    assert check(min={"right": 0.5}).status == "fail"
    assert check(min={"both": 0.5}).status == "pass"


@pytest.mark.parametrize(
    "rest", ["min = { rihgt = 0.9 }", "rechecks = -1", 'use = "nope"', "x = 1"]
)
def test_a_bad_policy_costs_no_call(project, rest):
    project("", f"[gate]\n{rest}")
    with pytest.raises(InputError, match=r"judgekit.toml, \[gate\]"):
        check()
    assert calls() == 0


def test_a_ceiling_waits_for_its_metric(project):
    project("", '[metrics.yes]\nuse = "exact"\nlower_is_better = true\n[gate]\nmax = 0.5')
    assert "over its ceiling" in check().reasons[0]
    assert check(metrics=["right"]).status == "pass"


def test_a_good_baseline_is_not_lost(project):
    project(rest="[gate]\nmin = 0.9")
    check(save_baseline=True)
    saved = Path("baseline.jsonl").read_bytes()
    project(rest="[gate]\nmin = 0.9", broken=50)
    assert "not saved" in str(check(save_baseline=True))
    with pytest.raises(InputError, match="would replace the baseline"):
        check(out="baseline.jsonl")
    with pytest.raises(InputError, match="not a run file"):
        check(save_baseline=True, baseline="golden.jsonl")
    assert Path("baseline.jsonl").read_bytes() == saved


def test_a_dry_run_calls_nothing(project, judgekit_cli):
    project("", OLD_SYSTEM)
    assert (judgekit_cli("check", "--dry-run").exit_code, calls()) == (0, 0)


def test_inside_an_event_loop(project):
    async def notebook():
        return check().status, (await acheck()).status

    project("", OLD_SYSTEM, broken=20)
    assert asyncio.run(notebook()) == ("fail", "fail")


def test_crashes_are_named_and_a_dead_run_is_no_baseline(project):
    project()
    check(save_baseline=True)
    saved = Path("baseline.jsonl").read_bytes()
    Path("prompt").write_text("not numbers")
    assert "100 of the candidate's 100 items got no output" in str(check())
    assert check(save_baseline=True).status == "fail"
    assert Path("baseline.jsonl").read_bytes() == saved


@pytest.mark.parametrize("saved", [False, True])
def test_a_plugin_gate_is_always_called_and_keeps_the_floors(project, registry, saved):
    @attrs.frozen
    class Fixed:
        status: str

        def decide(self, comparison):
            return Decision(self.status, ["so I say"])

    registry.add("gates", "fixed", Fixed)
    project(top="")
    if saved:
        check(save_baseline=True)
    for settings, status in [
        ('status = "fail"', "fail"),
        ('status = "pass"\nmin = 0.9', "pass"),
        ('status = "pass"\nmin = { right = 0.99 }', "fail"),
    ]:
        project("", f'[gate]\nuse = "fixed"\n{settings}')
        assert check(registry=registry).status == status


def test_reuse_is_reported_and_fresh_reuses_nothing(project, judgekit_cli):
    project()
    check(save_baseline=True)
    project()
    found = json.loads(judgekit_cli("check", "--json", "--out", "run.jsonl").stdout)
    assert (found["reused"], calls()) == (100, 0)
    for command in (["check"], ["gate", "baseline.jsonl", "run.jsonl"]):
        assert "reused from earlier runs: 100." in judgekit_cli(*command).stdout
    found = json.loads(judgekit_cli("check", "--json", "--fresh").stdout)
    assert (found["reused"], calls()) == (0, 100)
