"""Ends a system's child process."""

import asyncio
import contextlib
import os
import signal
import sys


def kill(process: asyncio.subprocess.Process) -> None:
    """Kill a process that was started in a new session, and on POSIX whatever it started."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
