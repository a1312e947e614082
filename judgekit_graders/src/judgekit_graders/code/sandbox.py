"""Keeps warm templates, gives them work, and holds that work to its limits."""

import os
import select
import socket
import subprocess
import sys
import time
import weakref
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import Grade, InputError
from judgekit_graders.base import fail
from judgekit_graders.code import view
from judgekit_graders.code.inside.frames import frame, receive, send

OUTPUT_MIB = 8
SCRATCH_MIB = 64
PROCESSES = 64
OPEN_FILES = 128
_TICK = 0.1  # seconds between looks at the memory of a candidate's processes together
_START = "import sys; sys.path.insert(0, sys.argv[1]); from inside.template import main; main()"
_ENVIRONMENT = {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@attrs.frozen
class Terms:
    """What a candidate may use."""

    seconds: float
    memory_mb: int
    confine: bool
    hide: tuple[Path, ...]


class Pool:
    """As many templates as threads have used it at once. A copy starts its own."""

    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._idle: list[Template] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Pool, (self._terms,)

    def warm(self) -> None:
        self._idle.append(self._take())

    def run(self, tests: Mapping[str, Any], candidate: Mapping[str, Any]) -> Grade:
        jobs = frame(tests), frame(candidate)
        template = self._take()
        try:
            grade = template.run(*jobs)
        except (OSError, EOFError) as error:
            template.close()
            return Grade.unscored(f"the sandbox broke down: {error!r}")
        except BaseException:
            template.close()
            raise
        self._idle.append(template)
        return grade

    def _take(self) -> "Template":
        with suppress(IndexError):
            while not (template := self._idle.pop()).is_usable():
                pass
            return template
        return Template(self._terms)


class Template:
    """The grader's end of one template process, which lives as long as this object."""

    def __init__(self, terms: Terms) -> None:
        if not hasattr(os, "fork"):
            raise InputError("the python grader needs Linux or macOS. On Windows, use WSL 2.")
        if terms.confine and sys.platform != "linux":
            raise _refusal("it needs Linux")
        self._terms, self._owner = terms, os.getpid()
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
            send(self._control.fileno(), _settings(terms))
            problem = receive(self._control.fileno())
        except (OSError, EOFError):
            raise InputError(f"the python grader could not start {sys.executable}.") from None
        if problem:
            raise _refusal(problem)

    def is_usable(self) -> bool:
        return self._owner == os.getpid() and self._process.poll() is None

    def run(self, tests: bytes, code: bytes) -> Grade:
        with ExitStack() as stack:
            ours, theirs = zip(*(socket.socketpair() for _ in range(2)), strict=True)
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
            ours[0].sendall(tests)
            ours[1].sendall(code)
            grade = self._watch(ours[0].fileno(), output)
            self._control.sendall(b".")
            receive(self._control.fileno())  # every process of the pair has ended
        return grade

    def _watch(self, verdict: int, output: int) -> Grade:
        events = select.poll()
        for descriptor in (verdict, output):
            events.register(descriptor, select.POLLIN)
        started = looked = time.monotonic()
        printed = 0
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
                    passed, reason = receive(verdict)
                except (EOFError, ConnectionError):
                    return fail("the tests' process ended without a verdict")
                return Grade(passed=passed, reason=reason.encode(errors="replace").decode())
            if (now := time.monotonic()) - started > self._terms.seconds:
                return fail(f"timed out: stopped at the time limit of {self._terms.seconds:g} s")
            if now - looked >= _TICK:
                if self._memory_used() > self._terms.memory_mb * 2**20:
                    return fail(f"stopped at the memory limit of {self._terms.memory_mb} MiB")
                looked = time.monotonic()

    def _memory_used(self) -> int:
        """The kernel limits each process. This is for many of them, and for shared memory."""
        import psutil

        used = 0
        for process in psutil.Process(self._process.pid).children(recursive=True):
            with suppress(psutil.Error):
                used += process.memory_info().rss
        return used


def _settings(terms: Terms) -> dict[str, Any]:
    limits = {"RLIMIT_CORE": 0, "RLIMIT_FSIZE": SCRATCH_MIB * 2**20, "RLIMIT_NOFILE": OPEN_FILES}
    limits["RLIMIT_DATA"] = terms.memory_mb * 2**20
    if terms.confine:  # outside a user namespace this would count all of the user's processes
        limits["RLIMIT_NPROC"] = PROCESSES
    return {
        "confine": terms.confine,
        "packages": view.packages(),
        "visible": view.visible(),
        "hidden": view.hidden(terms.hide),
        "scratch_bytes": SCRATCH_MIB * 2**20,
        "limits": limits,
    }


def _environment() -> dict[str, str]:
    """Some builds of Python find their own shared library only through LD_LIBRARY_PATH."""
    return _ENVIRONMENT | {"LD_LIBRARY_PATH": str(Path(sys.base_prefix, "lib"))}


def _refusal(cause: str) -> InputError:
    return InputError(
        f"the python grader cannot confine candidates on this machine ({cause}). Use Linux 5.14 "
        "or later with user namespaces allowed, or set `confine = false` to run them unconfined, "
        "with your files and network open to them."
    )


def _close(control: socket.socket, process: "subprocess.Popen[bytes]", owner: int) -> None:
    with control:
        if owner == os.getpid():  # a forked copy of the grader leaves the original's alone
            with suppress(OSError):
                control.shutdown(socket.SHUT_RDWR)
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
