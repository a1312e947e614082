"""Keeps warm fork servers, gives them work, and holds that work to its limits."""

import os
import select
import socket
import subprocess
import sys
import time
import weakref
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import Grade, InputError
from judgekit_graders.base import fail
from judgekit_graders.code import view
from judgekit_graders.code.inside.messages import UNUSED, frame, receive, send

OUTPUT_MIB = 8
SCRATCH_MIB = 64
PROCESSES = 64
WITH_THREADS = 256  # each thread of the tests has a partner in the candidate's process
OPEN_FILES = 128
MAX_EXTENSION = 3  # times the time limit, for the time that calls spend between the processes
_TICK = 0.1  # seconds between looks at the memory of a candidate's processes together
_START = "import sys; sys.path.insert(0, sys.argv[1]); from inside.forkserver import main; main()"
_ENVIRONMENT = {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_ENVIRONMENT |= {"PATH": "/usr/bin:/bin", "MALLOC_ARENA_MAX": "2"}


@attrs.frozen
class Limits:
    """What a candidate may use."""

    seconds: float
    memory_mb: int
    confine: bool
    hide: tuple[Path, ...]
    preload: tuple[str, ...] = ()
    """Modules that are imported once, and not for each item."""


class Pool:
    """As many fork servers as threads have used it at once. A copy starts its own."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._idle: list[ForkServer] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Pool, (self._limits,)

    def warm(self) -> None:
        self._idle.append(self._take())

    def run(self, tests: dict[str, Any], candidate: dict[str, Any], inline: bool) -> Grade:
        """Grade in two processes. With `inline`, first try whether one is safe."""
        server = self._take()
        try:
            grade = _grade(server, tests, candidate, inline)
        except (OSError, EOFError) as error:
            server.close()
            return Grade.unscored(f"the sandbox broke down: {error!r}")
        except BaseException:
            server.close()
            raise
        self._idle.append(server)
        return grade

    def _take(self) -> "ForkServer":
        with suppress(IndexError):
            while not (server := self._idle.pop()).is_usable():
                pass
            return server
        return ForkServer(self._limits)


class ForkServer:
    """The grader's end of one fork server process, which lives as long as this object."""

    def __init__(self, limits: Limits) -> None:
        if not hasattr(os, "fork"):
            raise InputError("the python grader needs Linux or macOS. On Windows, use WSL 2.")
        if limits.confine and sys.platform != "linux":
            raise _refusal("it needs Linux")
        self._limits, self._owner = limits, os.getpid()
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-SsP", "-X", "utf8", "-c", _START, str(Path(__file__).parent)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=_environment(),
                start_new_session=True,
            )
        self.close = weakref.finalize(self, _close, self._control, self._process, self._owner)
        try:
            send(self._control.fileno(), _settings(limits))
            problem = receive(self._control.fileno())
        except (OSError, EOFError):
            raise InputError(f"the python grader could not start {sys.executable}.") from None
        if problem:
            raise _refusal(problem)

    def is_usable(self) -> bool:
        return self._owner == os.getpid() and self._process.poll() is None

    def run(self, *jobs: bytes) -> Grade | None:
        """Start a process for each job. None if the candidate needs a process of its own."""
        with ExitStack() as stack:
            ours, theirs = zip(*(socket.socketpair() for _ in jobs), strict=True)
            output, written = os.pipe()
            stack.callback(os.close, output)
            for end in ours:
                stack.enter_context(end)
            try:
                socket.send_fds(self._control, [b"."], [*(e.fileno() for e in theirs), written])
            finally:
                os.close(written)
                for end in theirs:
                    end.close()
            for end, job in zip(ours, jobs, strict=True):
                end.sendall(job)
            grade = self._watch(ours[0].fileno(), output)
            self._control.sendall(b".")
            receive(self._control.fileno())  # every process of the pair has ended
        return grade

    def _watch(self, verdict: int, output: int) -> Grade | None:
        events = select.poll()
        for descriptor in (verdict, output):
            events.register(descriptor, select.POLLIN)
        started = looked = time.monotonic()
        printed, allowed = 0, self._limits.seconds
        while True:
            ready = dict(events.poll(_TICK * 1000))
            if output in ready:
                printed += (size := len(os.read(output, 2**16)))
                if printed > OUTPUT_MIB * 2**20:
                    return fail(f"stopped at the output limit of {OUTPUT_MIB} MiB")
                if not size:
                    events.unregister(output)
            if verdict in ready:
                try:
                    subject, *details = receive(verdict)
                except (EOFError, ConnectionError):
                    return fail("the tests' process ended without a verdict")
                if subject == "separate":
                    return None
                if subject == "verdict":
                    passed, reason = details
                    return Grade(passed=passed, reason=reason.encode(errors="replace").decode())
                allowed = min(allowed + details[0], MAX_EXTENSION * self._limits.seconds)
            if (now := time.monotonic()) - started > allowed:
                return fail(f"timed out: stopped at the time limit of {self._limits.seconds:g} s")
            if now - looked >= _TICK:
                if self._memory_used() > self._limits.memory_mb * 2**20:
                    return fail(f"stopped at the memory limit of {self._limits.memory_mb} MiB")
                looked = time.monotonic()

    def _memory_used(self) -> int:
        """The kernel limits each process. This is for many of them, and for shared memory."""
        import psutil

        used = 0
        for process in psutil.Process(self._process.pid).children(recursive=True):
            with suppress(psutil.Error):
                used += process.memory_info().rss
        return used


def _grade(
    server: ForkServer, tests: dict[str, Any], candidate: dict[str, Any], inline: bool
) -> Grade:
    grade = server.run(frame(tests | candidate)) if inline else None
    # In one process the candidate could starve the tests of memory, so only two may say unscored.
    if grade is not None and grade.passed is not None:
        return grade
    grade = server.run(frame(tests), frame(candidate))
    assert grade is not None
    if grade.passed is None and grade.reason.startswith(UNUSED):
        # While it loaded, the candidate could have taken a file name or the last process.
        control = server.run(frame(tests), frame(candidate | {"sources": [""]}))
        if control is not None and not control.reason.startswith(UNUSED):
            return fail(f"loading the candidate broke the tests{grade.reason.removeprefix(UNUSED)}")
    return grade


def _settings(limits: Limits) -> dict[str, Any]:
    rlimits = {
        "RLIMIT_CORE": [0],
        "RLIMIT_FSIZE": [SCRATCH_MIB * 2**20],
        "RLIMIT_NOFILE": [OPEN_FILES],
        "RLIMIT_DATA": [limits.memory_mb * 2**20],
    }
    if limits.confine:  # outside a user namespace this would count all of the user's processes
        rlimits["RLIMIT_NPROC"] = [PROCESSES, WITH_THREADS]
    return {
        "confine": limits.confine,
        "preload": limits.preload,
        "packages": view.packages(),
        "visible": view.visible(),
        "hidden": view.hidden(limits.hide),
        "scratch_bytes": SCRATCH_MIB * 2**20,
        "limits": rlimits,
    }


def _environment() -> dict[str, str]:
    """Some builds of Python find their own shared library only through LD_LIBRARY_PATH."""
    return _ENVIRONMENT | {"LD_LIBRARY_PATH": str(Path(sys.base_prefix, "lib"))}


def _refusal(cause: str) -> InputError:
    return InputError(
        f"the python grader cannot confine candidates on this machine ({cause}). Use Linux 5.14 "
        "or later with user namespaces allowed: on Ubuntu 24.04 and GitHub's ubuntu-latest, run "
        "`sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`. Or set `confine = false` "
        "to run them unconfined, with your files and network open to them."
    )


def _close(control: socket.socket, process: "subprocess.Popen[bytes]", owner: int) -> None:
    with control:
        if owner == os.getpid():  # a forked copy of the grader leaves the original's alone
            with suppress(OSError):
                control.shutdown(socket.SHUT_RDWR)
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
