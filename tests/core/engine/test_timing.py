"""A hung system ends at its timeout, fails only its own item and lets the process exit."""

import asyncio
import itertools
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from judgekit_core import Harness, load_config, load_run

JUDGEKIT = str(Path(sys.executable).with_name("judgekit"))
ROWS = [{"id": text, "input": text, "expected": text.upper()} for text in "abcd"]
ONLY_B_FAILS = {"a": 1, "b": 0, "c": 1, "d": 1}


def same(output, example):
    return output == example.expected


def backtrack():
    re.match(r"(x+)+y", "x" * 60)


def spin():
    while True:
        pass


async def ignore_cancellation():
    while True:
        try:
            await asyncio.sleep(600)
        except asyncio.CancelledError:
            continue


async def endless():
    while True:
        yield ""


@pytest.mark.parametrize(
    "hang",
    [lambda: time.sleep(600), backtrack, spin, ignore_cancellation, endless],
    ids=["sleep", "regex", "loop", "uncancellable", "stream"],
)
def test_an_async_function_that_hangs_fails_only_its_own_item(hang):
    async def system(question):
        await asyncio.sleep(0.001 if question == "b" else 0.05)
        if question != "b":
            return question.upper()
        result = hang()
        return await result if asyncio.iscoroutine(result) else result

    run = Harness({"m": same}, timeout=0.4).run(ROWS, system)
    assert run.scores("m") == ONLY_B_FAILS
    assert "no answer within 0.4 s" in run.items[1].error


def test_async_items_that_block_are_not_charged_for_each_other():
    async def system(question):
        await asyncio.sleep(0.001)
        time.sleep(0.25)
        await asyncio.sleep(0.001)
        return question.upper()

    run = Harness({"m": same}, timeout=0.7).run(ROWS, system)
    assert set(run.scores("m").values()) == {1}
    assert all(0.25 <= item.seconds < 0.7 for item in run)


def test_the_programs_own_alarm_is_put_back():
    async def system(question):
        return question.upper()

    previous = signal.signal(signal.SIGALRM, handler := lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 600)
    try:
        Harness({"m": same}).run(ROWS, system)
        assert signal.getsignal(signal.SIGALRM) is handler
        assert signal.getitimer(signal.ITIMER_REAL)[0] > 500
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def test_a_thread_that_spins_is_stopped():
    stopped = threading.Event()

    def system(question):
        try:
            return spin() if question == "b" else question.upper()
        finally:
            if question == "b":
                stopped.set()

    assert Harness({"m": same}, timeout=0.5).run(ROWS, system).scores("m") == ONLY_B_FAILS
    assert stopped.wait(10)


def test_an_endless_stream_stops_at_the_size_limit():
    pieces = itertools.count()
    [item] = Harness({"m": same}).run(ROWS[:1], lambda q: ("x" * 2**20 for _ in pieces))
    assert "over the limit" in item.error
    assert next(pieces) == 17


def test_at_concurrency_one_no_call_overlaps_one_that_timed_out():
    alone = threading.Lock()

    def system(question):
        assert not alone.locked()
        with alone:
            time.sleep(0.8 if question == "b" else 0)
        return question.upper()

    run = Harness({"m": same}, timeout=0.3, concurrency=1).run(ROWS, system)
    assert run.scores("m") == ONLY_B_FAILS


def test_a_plugin_system_that_takes_the_session_times_out_too():
    class Plugin:
        async def generate(self, example, session):
            await session.timed(asyncio.sleep, 0.01)
            await asyncio.sleep(600 if example.id == "b" else 0)
            return example.input.upper()

    assert Harness({"m": same}, timeout=0.3).run(ROWS, Plugin()).scores("m") == ONLY_B_FAILS


def test_a_hung_to_thread_does_not_keep_a_script_alive():
    script = """if True:
        import asyncio, time
        from judgekit_core import Harness
        harness = Harness({"m": lambda output, example: True}, timeout=0.2)
        print(harness.run([{"input": 600}], lambda s: asyncio.to_thread(time.sleep, s)).items[0].error)
    """  # noqa: E501
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert b"no answer within" in done.stdout


APP = """
    import os, re, time
    from concurrent.futures import ThreadPoolExecutor

    def answer(question):
        print("noise")
        time.sleep(0.02 if question == "b" else 0.1)
        if question == "b":
            open("pid", "w").write(str(os.getpid()))
            {}
        return question.upper()
"""


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("hang", "reason"),
    [
        ("re.match(r'(a|aa)+b', 'a' * 200)", "no answer within 0.5 s"),
        ("ThreadPoolExecutor().submit(time.sleep, 600).result()", "no answer within 0.5 s"),
        ("os._exit(7)", "exit code 7"),
    ],
)
def test_a_named_function_that_hangs_or_crashes_fails_only_its_own_item(project, hang, reason):
    project(APP.format(hang), "abcd", timeout=0.5)
    config = load_config()
    run = config.harness().run(config.load_dataset(), config.build_system())
    assert run.scores("m") == ONLY_B_FAILS
    assert reason in run.items[1].error
    assert not is_running(int(Path("pid").read_text()))


def test_ctrl_c_stops_a_regex_and_resume_keeps_the_finished_outputs(project, judgekit_cli):
    hang = "os.environ.get('HANG') and re.match(r'(a|aa)+b', 'a' * 200)"
    project(APP.format(hang), "acdb", concurrency=1)
    command = ["env", "HANG=1", JUDGEKIT, "run"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    while not (Path("pid").exists() and Path("pid").read_text()):
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    stdout, stderr = process.communicate(timeout=60)
    assert (process.returncode, stdout, b"Traceback" in stderr) == (130, b"", False)
    assert not is_running(int(Path("pid").read_text()))
    for reused in (3, 0):  # a finished run leaves nothing to resume
        assert judgekit_cli("run", "--resume", "--out", "run.jsonl").exit_code == 0
        run = load_run("run.jsonl")
        assert (run.header.reused, set(run.scores("m").values())) == (reused, {1})


def test_a_named_function_is_loaded_once_and_exits_normally(project, judgekit_cli):
    project("""
        import atexit
        seen = []
        atexit.register(lambda: open("seen", "a").write("".join(sorted(seen))))
        answer = lambda question: seen.append(question) or question.upper()
    """)
    assert judgekit_cli("run").exit_code == 0
    assert Path("seen").read_text() == "abc"


@pytest.mark.parametrize(
    "value",
    ["Text(up)", "Letter(up)", "Answer(Text(up), context=[Text(up)])", "Response(Text(up))"],
)
def test_a_named_function_may_return_text_of_a_class_that_only_it_has(project, value):
    project(f"""
        import enum
        from judgekit_core import Answer, Response
        Letter = enum.Enum("Letter", dict(zip("ABC", "ABC")), type=str)

        def answer(question):
            class Text(str): ...
            up = question.upper()
            return {value}
    """)
    subprocess.run([JUDGEKIT, "run", "--out", "run.jsonl"], check=True, timeout=60)
    assert [item.output for item in load_run("run.jsonl").items] == ["A", "B", "C"]


def test_an_item_that_the_worker_cannot_unpickle_is_refused(project):
    project("answer = str")
    script = """
from judgekit_core import Example, Harness, Registry
class Question: ...
system = Registry.discover().system("python", function="app:answer")
Harness({"m": lambda output, example: True}).run([Example("a", Question())], system)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert b"InputError: an item cannot be sent" in done.stderr


def test_a_worker_ends_quietly_when_the_run_is_killed(project):
    project(APP.format("time.sleep(0.3)"), "b")
    process = subprocess.Popen([JUDGEKIT, "run"], stderr=subprocess.PIPE)
    while not Path("pid").exists():
        assert process.poll() is None
        time.sleep(0.02)
    process.terminate()
    assert b"Traceback" not in process.communicate(timeout=60)[1]
