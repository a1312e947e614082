"""Whole processes under faults: nothing is lost, paid for twice or half-written."""

import json
import os
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from judgekit_core import load_run, runs
from judgekit_judges import load_card
from mock_provider import MockProvider, verdict

JUDGEKIT = str(Path(sys.executable).with_name("judgekit"))
ITEMS, LABELS, CONCURRENCY = 160, 40, 4
SCORES = [float(n % 4 > 0) for n in range(ITEMS)]
STORE = Path(".judgekit/store.sqlite")
KEY = "sk-planted-0123456789abcdef"


@pytest.fixture
def mock(write_jsonl, monkeypatch):
    """A judged project, and the provider that it calls."""
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def rows(prefix, count):
        for n in range(count):
            output = f"{'right' if n % 4 else 'WRONG'} {prefix}{n}"
            yield {"id": f"{prefix}{n}", "input": "q", "output": output, "human": n % 4 > 0}

    write_jsonl("golden.jsonl", rows("item", ITEMS))
    write_jsonl("labels.jsonl", rows("label", LABELS))
    Path("rubric.md").write_text("---\nname: right\nversion: 1\n---\nThe output is right.\n")
    with MockProvider() as provider:
        Path("judgekit.toml").write_text(f"""
            dataset = "golden.jsonl"
            concurrency = {CONCURRENCY}
            [metrics.right]
            use = "pointwise"
            rubric = "rubric.md"
            labels = "labels.jsonl"
            card = "card.json"
            model = {provider.toml(api_key_env="OPENAI_API_KEY")}
        """)
        yield provider


def start(*words, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([JUDGEKIT, *words], **pipes, **options)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_pays_again_only_for_the_calls_in_flight(mock, judgekit_cli, stop):
    draw, total = random.Random(stop), ITEMS + LABELS
    # During calibration, around the card's writing, during the run, and around the run's writing.
    moments = [draw.randrange(5, LABELS - 10), LABELS, draw.randrange(60, 150), total]
    asked, reached = set(), threading.Event()

    def answer(seen):
        asked.add(seen.prompt)
        if len(asked) >= moment:
            reached.set()
        return verdict("WRONG" not in seen.prompt)

    mock.answer, mock.latency = answer, 0.005
    for moment in moments:
        reached.clear()
        process = start("run", "--out", "run.jsonl")
        assert reached.wait(60)
        threading.Event().wait(draw.uniform(0, 0.015))
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1] or moment == total
        assert process.returncode in (-stop, 130) or moment == total
        with closing(sqlite3.connect(STORE)) as store:
            assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert not Path("card.json").exists() or load_card("card.json").n == LABELS
        assert not Path("run.jsonl").exists() or len(load_run("run.jsonl")) == ITEMS
    assert judgekit_cli("run", "--out", "run.jsonl").exit_code == 0
    assert load_run("run.jsonl").columns.scores == {"right": SCORES}
    assert total <= len(mock.seen) <= total + CONCURRENCY * len(moments)


def test_a_kill_while_a_file_is_written_leaves_the_old_one():
    Path("run.jsonl").write_text("old")
    code = """if True:
        import os, judgekit_core.files
        with judgekit_core.files.writing("run.jsonl") as file:
            file.write(b"new" * 10**6)
            os.kill(os.getpid(), 9)
    """
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    assert Path("run.jsonl").read_text() == "old"


def test_four_processes_share_one_new_store(mock, judgekit_cli):
    processes = [start("run", "--out", f"run{n}.jsonl") for n in range(4)]
    assert [(p.communicate()[1], p.returncode) for p in processes] == [("", 0)] * 4
    assert [load_run(run.path).columns.scores for run in runs().runs] == [{"right": SCORES}] * 4
    assert json.loads(judgekit_cli("run", "--json").stdout)["cost"]["calls"] == 0


@pytest.mark.parametrize("out", ["run.jsonl", None])
@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        ("cat /dev/zero >filler 2>/dev/null; truncate -s -40k filler", "Free some space|has room"),
        ("cat /dev/zero >filler 2>/dev/null", "Free some space|has room"),
        ("mount -o remount,ro $PWD", "can write to|is writable"),
    ],
)
def test_a_full_or_read_only_disk_leaves_existing_files_whole(write_jsonl, fault, remedy, out):
    if subprocess.run(["unshare", "-Urm", "true"]).returncode:
        pytest.skip("user namespaces are needed to mount a small disk")
    write_jsonl("data.jsonl", [{"id": n, "output": "a", "expected": "a"} for n in range(2000)])
    grade = f"{JUDGEKIT} grade ../data.jsonl --grader exact"
    script = f"""
        mkdir disk && mount -t tmpfs -o size=1m none disk && cd disk
        {grade} --out run.jsonl >/dev/null && cp run.jsonl ../before.jsonl
        {fault}
        {grade} {f"--out {out}" if out else ""}; code=$?
        cp -r . ../after; exit $code
    """
    done = subprocess.run(["unshare", "-Urm", "bash", "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (3, 1), done.stderr
    assert any(words in done.stderr for words in remedy.split("|"))
    assert Path("after/run.jsonl").read_bytes() == Path("before.jsonl").read_bytes()
    assert len(runs("after/.judgekit").runs) == 1
    assert not list(Path("after").rglob("*.tmp"))


def execute(statement):
    with closing(sqlite3.connect(STORE, isolation_level=None)) as store:
        store.execute(statement)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: STORE.write_bytes(b"not a database" * 99), "damaged"),
        (lambda: os.truncate(STORE, 9000), "damaged"),
        (lambda: execute("DROP TABLE cache"), "damaged"),
        (lambda: execute("PRAGMA user_version = 99"), "Upgrade judgekit"),
    ],
)
def test_a_damaged_or_newer_store_is_named_and_left_alone(mock, judgekit_cli, damage, message):
    judgekit_cli("run")
    damage()
    before = STORE.read_bytes()
    result = judgekit_cli("run")
    assert (result.exit_code, STORE.read_bytes()) == (2, before)
    assert "store.sqlite" in result.stderr
    assert message in result.stderr


def test_a_damaged_cache_entry_is_made_again(mock, judgekit_cli):
    judgekit_cli("run")
    execute("UPDATE cache SET value = x'7b22ff'")
    assert judgekit_cli("run", "--out", "run.jsonl").exit_code == 0
    assert load_run("run.jsonl").columns.scores == {"right": SCORES}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-40], "line 11: damaged"),
        (lambda text: text.rsplit(b"\n", 2)[0], "holds 9 items of 10"),
        (lambda text: text.replace(b'"id":"3"', b'"id":"4"'), "twice"),
        (lambda text: text.replace(b'\n{"id":"3"', b'\n<<<<<<< HEAD\n{"id":"3"'), "line 5"),
        (lambda text: text.replace(b'"exact":1.0', b'"exact":"yes"'), "line 2: damaged"),
        (lambda text: text.replace(b'"format_version":2', b'"format_version":3'), "Upgrade"),
        (lambda text: text[:100], "line 1: damaged"),
    ],
)
def test_a_damaged_or_newer_run_file_is_named(write_jsonl, judgekit_cli, damage, message):
    write_jsonl("data.jsonl", [{"id": n, "output": "a", "expected": "a"} for n in range(10)])
    judgekit_cli("grade", "data.jsonl", "--grader", "exact", "--out", "good.jsonl")
    Path("bad.jsonl").write_bytes(damage(Path("good.jsonl").read_bytes()))
    result = judgekit_cli("gate", "good.jsonl", "bad.jsonl")
    assert result.exit_code == 2
    assert result.stderr.startswith("Error: bad.jsonl")
    assert message in result.stderr


def test_a_planted_key_reaches_no_output_or_file(mock, judgekit_cli):
    Path("app.py").write_text(
        "import os\n"
        "def answer(example):\n"
        "    said = f\"{example.id} {os.environ['OPENAI_API_KEY']}\"\n"
        "    if example.id.endswith('7'): raise ValueError(said)\n"
        "    return said\n"
    )
    with Path("judgekit.toml").open("a") as config:
        config.write('[system]\nuse = "python"\nfunction = "app:answer"\nversion = "1"\n')
    mock.answer = lambda seen: verdict("WRONG" not in seen.prompt, seen.headers["Authorization"])
    reports = ["--report-md", "r.md", "--report-html", "r.html", "--report-junit", "r.xml"]
    results = [
        judgekit_cli("run", "--out", "run.jsonl", "--log", "json", *reports),
        judgekit_cli("calibrate", "--json"),
        judgekit_cli("runs", "--json"),
    ]
    assert [result.exit_code for result in results] == [0, 0, 0]
    assert "[redacted]" in Path("run.jsonl").read_text()
    files = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    assert not any(KEY.encode() in text for text in [*files, *(r.output_bytes for r in results)])


@pytest.mark.parametrize(
    ("words", "start_of_file", "message"),
    [
        (["run", "big"], b"", "limit of 16 MiB"),
        (["report", "big"], b'{"format":"judgekit.run","x":"', "line 1"),
        (["grade", "big", "--grader", "exact"], b'{"id":"', "limit"),
    ],
)
def test_a_huge_line_is_refused_under_a_memory_cap(words, start_of_file, message):
    Path("big").write_bytes(start_of_file + b"a" * 2**21)
    os.truncate("big", 8 * 2**30)
    process = start(
        *words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30,) * 2)
    )
    assert message in process.communicate()[1]
    assert process.returncode == 2
