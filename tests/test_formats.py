"""Files as each version of the run file and the store left them. Never regenerate them."""

import shutil
from pathlib import Path

import pytest

from judgekit_core import inspect_cache, load_config, load_run, runs
from judgekit_core.toolkit import Replay
from judgekit_stats import compare


@pytest.fixture(autouse=True)
def project(tmp_path):
    shutil.copytree(Path(__file__).parent / "formats" / "project-1", tmp_path, dirs_exist_ok=True)
    Path(".judgekit").mkdir()
    shutil.move("store.sqlite", ".judgekit")


def test_the_run_file_opens_whole():
    run = load_run("run.jsonl")
    assert run.scores("same") == {"a": 1, "b": 0, "c": 0, "d": None}
    assert run.scores("right") == {"a": 1, "b": 0, "c": 0, "d": 1}
    a, _, crashed, _ = run
    assert (a.slice, a.cluster, a.input, a.expected) == ("es", "c1", "sí", ["SÍ"])
    assert [(t.output, t.context) for t in a.tries] == [("SÍ", ["A passage."])] * 2
    assert "no answer" in crashed.error
    assert run.header.metrics["right"].trust == "calibrated"
    assert "Judge card for right" in str(run)


def test_the_store_has_its_history():
    [past] = runs().runs
    assert past.header == load_run("run.jsonl").header
    assert {"answer", "completion"} <= set(str(inspect_cache()).split())


def test_a_new_run_finds_the_card_and_the_cache_and_compares_with_the_old():
    config = load_config()
    run = config.harness().run(config.load_dataset(), config.build_system())
    assert run.header.cost.calls == 0
    assert list(run) == list(load_run("run.jsonl"))
    regraded = config.harness().run(config.load_dataset(), Replay.of(load_run("run.jsonl")))
    assert "+0.0" in str(compare(regraded, run))


def test_version_2_of_the_run_file_opens_whole():
    run = load_run(Path(__file__).parent / "formats" / "run-2.jsonl")
    agent, down = run
    assert (agent.output, agent.reasoning, agent.context) == ("Booked.", "Try it.", ["A passage."])
    assert [(c.name, c.result) for m in agent.messages for c in m.tool_calls] == [("book", "ok")]
    assert (agent.usage.input, agent.cost, agent.seconds > 0) == (7, 0.25, True)
    assert (down.outage, down.scores, run.columns.outages) == (True, {"same": None}, [1])
    assert run.header.metrics["same"].scale.kind == "pass_fail"
