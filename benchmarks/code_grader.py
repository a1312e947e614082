"""Candidates a second: the confined grader against one fresh, unconfined interpreter each.

    python benchmarks/code_grader.py HUMANEVAL.jsonl

The file has HumanEval's problems as `input`, `expected`, `test` and `entry_point`. Both ways grade
the canonical solutions with one thread a core, in alternating rounds. The grader starts cold in
every round.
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


if __name__ == "__main__":
    main(sys.argv[1])
