"""Candidates a second: the confined grader against one fresh, unconfined interpreter each.

    python benchmarks/code_grader.py HUMANEVAL.jsonl

The file has HumanEval's problems as `input`, `expected`, `test` and `entry_point`. Both ways grade
the canonical solutions with one thread a core, in alternating rounds. The grader starts cold in
every round. Then come tests with many calls or large arguments, each against a fresh interpreter,
as written and with an import that forces the candidate into a process of its own.
"""

import json
import resource
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from judgekit_core import Example
from judgekit_graders import Python

ROUNDS, COPIES = 5, 3
CORES = Python().workers
HEAVY = {
    "100,000 calls": ("def f(x): return x + 1", "for i in range(100000): assert f(i) == i + 1"),
    "1,000 searches of 100,000 items": (
        "import bisect\ndef f(a, x): return bisect.bisect_left(a, x)",
        "a = list(range(100000))\nfor i in range(1000): assert f(a, i) == i",
    ),
    "20,000 method calls": (
        "class C:\n n = 0\n def add(s): s.n += 1; return s.n",
        "c = C()\nfor i in range(20000): assert c.add() == i + 1",
    ),
}


def fresh(problems):
    def passes(problem):
        program = "{input}{expected}\n{test}\ncheck({entry_point})".format_map(problem)
        return subprocess.run([sys.executable, "-I", "-c", program]).returncode == 0

    with ThreadPoolExecutor(CORES) as threads:
        return sum(threads.map(passes, problems))


def confined(problems):
    grader = Python()

    def passes(problem):
        example = Example(problem["id"], problem["input"], fields=problem)
        return grader.grade(problem["expected"], example).passed

    with ThreadPoolExecutor(CORES) as threads:
        return sum(threads.map(passes, problems))


def processor_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def seconds(function, *arguments):
    """The best of three times on the clock."""
    times = []
    for _ in range(3):
        started = time.perf_counter()
        result = function(*arguments)
        times.append(time.perf_counter() - started)
        if getattr(result, "returncode", 0) or not getattr(result, "passed", True):
            sys.exit(f"failed: {result}")
    return min(times)


def main(path):
    problems = [json.loads(line) for line in Path(path).read_bytes().splitlines()] * COPIES
    rates, costs = {fresh: [], confined: []}, {fresh: [], confined: []}
    for _ in range(ROUNDS):
        for way in rates:
            started, used = time.perf_counter(), processor_seconds()
            if (passed := way(problems)) != len(problems):
                sys.exit(f"{way.__name__}: only {passed} of {len(problems)} passed")
            rates[way].append(len(problems) / (time.perf_counter() - started))
            costs[way].append((processor_seconds() - used) / len(problems) * 1000)
    print(f"{len(problems)} candidates on {CORES} cores, medians of {ROUNDS} rounds")
    for way in rates:
        rate, cost = statistics.median(rates[way]), statistics.median(costs[way])
        print(f"{way.__name__:9}{rate:6.0f} a second, {cost:5.1f} ms of processor time each")
    ratios = sorted(ours / theirs for theirs, ours in zip(*rates.values(), strict=True))
    print(f"ratio    {statistics.median(ratios):6.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})")
    for name, (code, tests) in HEAVY.items():
        plain = seconds(subprocess.run, [sys.executable, "-I", "-c", f"{code}\n{tests}"])
        grader, example = Python(timeout=60), Example("1", fields={"tests": tests})
        ratios = [
            seconds(grader.grade, prefix + code, example) / plain for prefix in ("", "import os\n")
        ]
        print(f"{name}: {ratios[0]:.1f} times plain Python, {ratios[1]:.1f} in two processes")


if __name__ == "__main__":
    main(sys.argv[1])
