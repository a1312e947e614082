"""What a candidate can reach, and what is left when it ends. Targets are the tests' own."""

import os
import pickle
import socket
import subprocess
import sys
import time
import venv
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from judgekit_graders import Python

WORKS = "assert f() is True"
SPAWNS = "import os, time\nfor _ in range(3):\n if not os.fork(): os.setsid(); time.sleep(60)\n"


@pytest.fixture(scope="module")
def unconfined():
    return Python(confine=False)


def attempt(statement):
    return f"import os, socket\ndef f():\n {statement}\n return True"


def test_files_are_out_of_reach(grade, unconfined, tmp_path, monkeypatch):
    answers = tmp_path / "answers.jsonl"
    answers.write_text("42")
    monkeypatch.syspath_prepend(tmp_path)
    fresh = Python()
    for statement in (
        f"open('{answers}').read()",
        f"os.stat('{answers}')",
        f"open('{answers}', 'a').close()",
        f"open('/proc/{os.getpid()}/cmdline').read()",
        f"open('../..{answers}').read()",
    ):
        assert grade(attempt(statement), WORKS, unconfined).passed, statement
        assert grade(attempt(statement), WORKS, fresh).passed is False, statement


def test_in_a_project_that_is_its_own_environment(tmp_path):
    """Its packages can be imported. They cannot be changed, and the files beside them not read."""
    venv.create(tmp_path, symlinks=True)
    packages = next(tmp_path.glob("lib/*/site-packages"))
    for path in (tmp_path / "data", packages.parent / "data", packages / "data", packages / "m.py"):
        path.write_text("x = 1")
        path.chmod(0o600)
    packages.chmod(0o777)
    script = f"""
import sys; sys.path += {sys.path}
from judgekit_core import Example
from judgekit_graders import Python
grader = Python(tests="assert f() is None", hide=["{packages}/data"])
for statement in ["import m", "open('{tmp_path}/data')", "open('{packages.parent}/data')",
                  "assert open('{packages}/data').read()", "open('{packages}/new', 'w')"]:
    print(grader.grade("def f(): " + statement, Example("1")).passed)
"""
    printed = subprocess.check_output([tmp_path / "bin/python", "-c", script], text=True)
    assert printed.split() == ["True", "False", "False", "False", "False"]


@pytest.mark.parametrize(
    ("family", "kind", "address"),
    [
        ("AF_INET", "SOCK_STREAM", ("127.0.0.1", 0)),
        ("AF_INET", "SOCK_DGRAM", ("127.0.0.1", 0)),
        ("AF_UNIX", "SOCK_STREAM", "{folder}/socket"),
        ("AF_UNIX", "SOCK_STREAM", "\0{folder}"),
    ],
)
def test_there_is_no_network(grade, unconfined, tmp_path, family, kind, address):
    with socket.socket(getattr(socket, family), getattr(socket, kind)) as server:
        server.bind(address.format(folder=tmp_path) if family == "AF_UNIX" else address)
        if kind == "SOCK_STREAM":
            server.listen()
        where = server.getsockname()
        code = attempt(f"s = socket.socket(socket.{family}, socket.{kind}); s.connect({where!r})")
        assert grade(code, WORKS, unconfined).passed
        assert grade(code, WORKS).passed is False


def test_no_environment_is_inherited(grade, monkeypatch):
    monkeypatch.setenv("ANSWER", "42")
    assert grade(attempt("assert 'ANSWER' not in os.environ"), WORKS, Python()).passed


def test_no_other_process_can_be_signalled(grade, unconfined):
    code = attempt(f"os.kill({os.getpid()}, 0)")
    assert grade(code, WORKS, unconfined).passed
    assert "ProcessLookupError" in grade(code, WORKS).reason
    alone = "assert (os.getpid(), os.getppid(), os.getpgrp()) == (1, 0, 1)"
    assert grade(attempt(alone), WORKS).passed


def test_the_candidate_has_no_privileges(grade):
    assert "PermissionError" in grade(attempt("os.chroot('.')"), WORKS).reason
    new_user_namespace = "import ctypes; assert ctypes.CDLL(None).unshare(0x10000000) == -1"
    assert grade(attempt(new_user_namespace), WORKS).passed


def test_scratch_is_new_for_each_candidate(grade, confined, unconfined):
    code = attempt("assert not os.listdir(); open('mark', 'w').close()")
    for grader in (confined, confined, unconfined, unconfined):
        assert grade(code, WORKS, grader).passed


@pytest.mark.parametrize(
    ("code", "settings", "reason"),
    [
        (SPAWNS + "while True: pass", {"timeout": 0.3}, "time limit of 0.3 s"),
        ("import time\ndef f(): time.sleep(60)", {"timeout": 0.2, "confine": False}, "time limit"),
        ("def f(): return bytearray(2**31)", {}, "memory limit"),
        ("x = []\nwhile True: x.append(' ' * 10**6 + str(len(x)))", {"memory_mb": 64}, "memory"),
        (
            "import os, time\nos.fork(); os.fork(); x = b'x' * 2**25; time.sleep(60)",
            {"memory_mb": 128},
            "memory limit of 128 MiB",
        ),
        ("while True: print('x' * 9999)", {}, "output limit"),
        ("import os\ndef f(): return 'x' * 2**26", {}, "limit of 64 MiB"),
        ("for n in range(99): open(str(n), 'wb').write(bytes(2**20))", {}, "No space left"),
        (
            "import os, time\nfor _ in range(99):\n if not os.fork(): time.sleep(60)",
            {"memory_mb": 4096},
            "BlockingIOError",
        ),
    ],
)
def test_limits_give_a_reason_and_leave_nothing(grade, code, settings, reason):
    grader = Python(**settings)
    grade("def f(): return True", WORKS, grader)
    before = set(psutil.Process().children(recursive=True))
    result = grade(code, WORKS, grader)
    assert result.passed is False and reason in result.reason
    assert set(psutil.Process().children(recursive=True)) <= before


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("confine", "code", "processes"), [(True, SPAWNS, 7), (False, "import os; os.fork()\n", 4)]
)
def test_nothing_outlives_a_killed_grader(confine, code, processes):
    script = f"""
from judgekit_core import Example
from judgekit_graders import Python
Python(tests="f()", timeout=60, confine={confine}).grade({code + "while 1: pass"!r}, Example("1"))
"""
    with psutil.Popen([sys.executable, "-c", script]) as parent:
        wait_until(lambda: len(parent.children(recursive=True)) >= processes)
        started = parent.children(recursive=True)
        parent.kill()
    wait_until(lambda: all(map(has_ended, started)))


def test_a_discarded_grader_ends_its_processes(grade):
    before = set(psutil.Process().children(recursive=True))
    assert grade("def f(): return True", WORKS, Python()).passed
    assert set(psutil.Process().children(recursive=True)) <= before


def test_without_confinement_it_refuses_and_names_the_setting():
    """In a user namespace where it has no user, a process may not make another."""
    script = """
import ctypes; assert ctypes.CDLL(None).unshare(0x10000000) == 0
from judgekit_core import Harness, InputError
from judgekit_graders import Python
items = [{"output": "x = 1", "tests": "assert x == 1"}]
try: Harness({"code": Python()}, store=None).run(items)
except InputError as error: print(error)
print(Harness({"code": Python(confine=False)}, store=None).run(items).columns.scores)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "kernel.apparmor_restrict_unprivileged_userns=0" in printed
    assert "`confine = false`" in printed and "{'code': [1.0]}" in printed


def test_threads_and_copies_keep_their_verdicts_apart(grade, confined):
    graders = [confined, pickle.loads(pickle.dumps(confined))]
    assert graders[0] == graders[1]
    with ThreadPoolExecutor(3) as threads:
        grades = threads.map(lambda n: grade(f"x = {n}", "assert x % 3", graders[n % 2]), range(24))
    assert [one.passed for one in grades] == [n % 3 > 0 for n in range(24)]
