import json
from pathlib import Path

import pytest
from distributed import LocalCluster

from judgekit_core import Budget, CannotFinish, Harness, InputError, load_config, load_run
from judgekit_core.engine import cluster as cluster_module

APP = """
import os, pathlib, signal

HERE = pathlib.Path(__file__).parent

def answer(number):
    with (HERE / "calls").open("a") as calls:
        print(os.getpid(), file=calls)
    if number == 150 and (HERE / "die").exists():
        (HERE / "die").unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    return number * 2 + (number % 7 == 0)
"""
CONFIG = """
dataset = "golden.jsonl"
[system]
use = "python"
function = "app:answer"
version = "1"
[metrics.doubled]
use = "numeric"
"""


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=tmp_path_factory.mktemp("dask"),
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def local(write_jsonl):
    """The project's scores without a cluster."""
    write_jsonl("golden.jsonl", [{"id": n, "input": n, "expected": 2 * n} for n in range(400)])
    Path("app.py").write_text(APP)
    Path("judgekit.toml").write_text(CONFIG)
    config = load_config()
    run = config.harness(store="elsewhere").run(config.load_dataset(), config.build_system())
    Path("calls").unlink()
    return list(run)


@pytest.mark.parametrize("kill", [False, True])
def test_a_cluster_gives_the_local_scores(local, address, judgekit_cli, kill):
    Path("judgekit.toml").write_text(f"cluster = {json.dumps(address)}\n{CONFIG}")
    if kill:
        Path("die").touch()
    result = judgekit_cli("run", "--out", "run.jsonl")
    assert result.exit_code == 0, result.output
    assert list(load_run("run.jsonl")) == local
    assert not Path("die").exists()
    calls = Path("calls").read_text()
    assert len(set(calls.split())) >= 2

    judgekit_cli("run", "--out", "again.jsonl")
    assert (list(load_run("again.jsonl")), Path("calls").read_text()) == (local, calls)


def test_a_budget_is_refused_since_it_could_not_be_kept(address, registry):
    harness = Harness({"m": registry.grader("exact")}, cluster=address, budget=Budget(calls=5))
    with pytest.raises(InputError, match="budget cannot be enforced"):
        harness.run([{"output": "a"}])


def test_a_scheduler_that_has_stopped_is_named(registry, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.3)
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as stopped:
        address = stopped.scheduler_address
    with pytest.raises(CannotFinish, match="no Dask scheduler answers"):
        Harness({"m": registry.grader("exact")}, cluster=address).run([{"output": "a"}])


def test_workers_use_the_projects_own_grader_as_it_is_now(address, write_jsonl):
    write_jsonl("golden.jsonl", [{"id": "a", "output": "four"}])
    Path("mine.py").write_text(
        "import sizes\ndef size(output, example):\n    return sizes.of(output)"
    )
    Path("judgekit.toml").write_text('dataset = "golden.jsonl"\n[metrics.m]\nuse = "mine:size"')
    for body, score in (("len(text)", 4), ("2 * len(text)", 8)):
        Path("sizes.py").write_text(f"def of(text):\n    return {body}")
        config = load_config()
        assert config.harness(cluster=address).run(config.load_dataset()).scores("m") == {
            "a": score
        }
