"""A warm interpreter that forks one process for the tests and one for the candidate.

It hands on descriptors and never reads from them, so no fork inherits any tests, code or verdict.
Its standard input is a socket to the grader. When that closes, however the grader ended, it ends
what it started and then itself.
"""

import gc
import os
import resource
import signal
import site
import socket
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from . import candidate, tester
from .messages import receive, send

_WARM = ("bisect", "copy", "heapq", "itertools", "math", "random", "string")
_JOB, _LINK = 3, 4  # the only descriptors that a fork keeps, beside the standard three


class Unconfined:
    def make_scratch(self) -> str:
        import tempfile

        self._folder = tempfile.TemporaryDirectory(prefix="judgekit-", ignore_cleanup_errors=True)
        return self._folder.name

    def remove_scratch(self, path: str) -> None:
        self._folder.cleanup()

    def fork(self) -> int:
        return os.fork()


def main() -> None:
    settings = receive(0)
    sys.path[:] = sys.path[1:] + settings["packages"]
    sys.argv[:] = [""]
    sys.dont_write_bytecode = True
    site.setquit()
    for name in (*_WARM, *settings["preload"]):
        __import__(name)
    try:
        host = _host(settings)
    except OSError as error:
        send(0, str(error))
        return
    send(0, None)
    gc.freeze()  # a collection in a fork would otherwise copy every page
    with suppress(ConnectionError), socket.socket(fileno=0) as control:
        while _serve(control, host, settings["limits"]):
            pass
    os._exit(0)


def _host(settings: Mapping[str, Any]) -> Any:
    if not settings["confine"]:
        return Unconfined()
    from .confinement import Confinement

    return Confinement(settings["visible"], settings["hidden"], settings["scratch_bytes"])


def _serve(control: socket.socket, host: Any, limits: Mapping[str, list[int]]) -> bool:
    """Run one item's processes until the grader ends them. False when the grader has gone."""
    scratch = host.make_scratch()
    try:
        if not (descriptors := socket.recv_fds(control, 1, 3)[1]):
            return False
        *jobs, output = descriptors  # one job, when the candidate runs in the tests' process
        links = [end.detach() for end in socket.socketpair()]
        os.environ["HOME"] = os.environ["TMPDIR"] = scratch
        children = []
        try:
            for role, job, link in zip((tester.main, candidate.main), jobs, links, strict=False):
                if not (child := host.fork()):
                    _run_child(role, job, link, output, scratch, limits)
                children.append(child)
            for descriptor in descriptors + links:
                os.close(descriptor)
            control.recv(1)
        finally:
            _end(children)
        send(0, None)
        return True
    finally:
        host.remove_scratch(scratch)


def _run_child(
    role: Callable[[int, int], None],
    job: int,
    link: int,
    output: int,
    scratch: str,
    limits: Mapping[str, list[int]],
) -> None:
    try:
        os.setpgid(0, 0)
        nothing = os.open(os.devnull, os.O_RDONLY)
        for target, source in enumerate((nothing, output, output, job, link)):
            os.dup2(source, target)
        os.closerange(_LINK + 1, 64)  # the fork server never holds more than a dozen
        os.chdir(scratch)
        if "tempfile" in sys.modules:
            sys.modules["tempfile"].tempdir = scratch  # type: ignore[attr-defined]
        for name, limit in limits.items():
            with suppress(ValueError):  # the user's own limit is lower
                resource.setrlimit(getattr(resource, name), (limit[0], limit[-1]))
        role(_JOB, _LINK)
    finally:
        os._exit(1)


def _end(children: list[int]) -> None:
    for child in children:
        for kill in (os.kill, os.killpg):
            with suppress(ProcessLookupError, PermissionError):
                kill(child, signal.SIGKILL)
    for child in children:
        os.waitpid(child, 0)
