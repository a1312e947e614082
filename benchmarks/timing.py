"""Times whole processes, and prints Markdown tables."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

JUDGEKIT = Path(sys.executable).with_name("judgekit")


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    cpu: float
    """Processor seconds, with those of the children that it waited for."""

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def timed(command, folder, exits=(0,), env=None):
    """Wall time, peak memory and processor time of one process, and what it printed.

    Linux counts the parent's own peak towards a child's, so callers keep theirs small.
    """
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=folder,
            env=os.environ | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        printed = output.read()
    if process.returncode not in exits:
        sys.exit(f"{command} exited with {process.returncode}:\n{printed[-2000:]}")
    return Timing(seconds, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime), printed


@contextlib.contextmanager
def mock_judge(latency):
    """Start mock_judge.py. Yields its URL, and a function for the calls since it was last asked."""
    command = [sys.executable, Path(__file__).with_name("mock_judge.py"), str(latency)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as mock:

        def calls():
            print(file=mock.stdin, flush=True)
            return int(mock.stdout.readline())

        yield mock.stdout.readline().strip(), calls


def median(timings):
    return Timing(*map(statistics.median, zip(*timings, strict=True)))


def write_rows(path, rows):
    with Path(path).open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
