"""judgekit beside its peers, whole process, in one run. docs/measurements.md has the method.

    .venv/bin/python benchmarks/speed.py FOLDER [WORKLOAD...]

The peers are installed in FOLDER the first time, which needs npm and Node 22.22 or newer. Their
drivers and the script that cuts them off from the network are in ../shared/peers; it needs root.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import JUDGEKIT, median, mock_judge, print_heading, print_row, timed, write_rows

HERE = Path(__file__).resolve().parent
DRIVERS = HERE.parents[1] / "shared" / "peers"
ROUNDS = 3
LATENCY = 0.05
PEERS = {  # name: driver, what to install, how it starts
    "pydantic-evals": (
        "run_pydevals.py",
        "pydantic-evals pydantic-ai-slim[openai]",
        ["bin/python", "-c", "import pydantic_evals"],
    ),
    "deepeval": ("run_deepeval.py", "deepeval", ["bin/python", "-c", "import deepeval"]),
    "inspect": ("run_inspect.py", "inspect-ai openai", ["bin/inspect", "--help"]),
    "promptfoo": ("run_promptfoo.py", None, ["node_modules/.bin/promptfoo", "--help"]),
}
CONFIG = """
dataset = "items.jsonl"
[metrics.correct]
use = "pointwise"
rubric = "rubric.md"
model = "openai:gpt-6-luna"
labels = "labels.jsonl"
card = "card.json"
"""
RUBRIC = """---
name: correct
version: 1
---
The answer names the same city as the reference.
"""


def items(count, prefix="q", wrong_every=5):
    for n in range(count):
        yield {
            "id": f"{prefix}{n}",
            "input": f"What is the capital of region {prefix}{n}?",
            "expected": f"City{n}",
            "output": f"City{n}" if n % wrong_every else f"WRONG{n}",
        }


class Bench:
    def __init__(self, peers, scratch, url, calls):
        self.peers, self.scratch, self.calls = peers, scratch, calls
        path = f"{peers}/promptfoo/node_modules/.bin:{os.environ['PATH']}"
        os.environ.update(MOCK_URL=url, OPENAI_BASE_URL=url, PATH=path)
        del os.environ["PYTHONDONTWRITEBYTECODE"]  # an installed package has its bytecode
        os.environ["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def measure(self, workload, count, command, folder, **options):
        """Time a command, checking its pass rate and the calls that it made."""
        if workload == "cached":
            timed(command, folder, **options)
        self.calls()
        timing, printed = timed(command, folder, **options)
        rate = rf'"pass_rate": 0\.(8|7999)|{count * 0.8:,.0f} passed|"passed": {count * 0.8:.0f}'
        assert re.search(rf"{rate}|80\.0%", printed), printed[-2000:]
        assert self.calls() == (count if workload == "judge" else 0), command
        return timing

    def peer(self, name, workload, count):
        driver, packages, (program, *arguments) = PEERS[name]
        folder = self.folder()
        if workload == "start":
            return timed([self.peers / name / program, *arguments], folder)[0]
        python = self.peers / name / "bin/python" if packages else sys.executable
        command = [python, DRIVERS / driver, workload, count]
        # promptfoo exits with 100 when an item fails. A new home gives each run an empty cache.
        return self.measure(
            workload, count, command, folder, exits=(0, 100), env={"HOME": str(folder)}
        )

    def ours(self, workload, count):
        folder = self.folder()
        if workload == "start":
            return timed([JUDGEKIT, "--help"], folder)[0]
        write_rows(folder / "items.jsonl", items(count))
        command = ["grade", "items.jsonl", "--grader", "exact"]
        if workload != "exact":
            labelled = items(60, "label", wrong_every=2)
            labels = (row | {"human": "WRONG" not in row["output"]} for row in labelled)
            write_rows(folder / "labels.jsonl", labels)
            (folder / "rubric.md").write_text(RUBRIC)
            (folder / "judgekit.toml").write_text(CONFIG)
            timed([JUDGEKIT, "calibrate"], folder)
            command = ["run", "--concurrency", 64]
        return self.measure(workload, count, [JUDGEKIT, *command, "--out", "run.jsonl"], folder)

    def race(self, title, workload, count, heat):
        """Every peer runs a heat. Then the fastest and judgekit take turns at the full size."""
        entrants = [name for name in PEERS if (name, workload) != ("pydantic-evals", "cached")]
        heats = {name: self.peer(name, workload, heat).seconds for name in entrants}
        fastest = min(heats, key=heats.get)
        rounds = [
            (self.ours(workload, count), self.peer(fastest, workload, count)) for _ in range(ROUNDS)
        ]
        ours, theirs = map(median, zip(*rounds, strict=True))
        others = ", ".join(f"{name} {seconds:.1f}" for name, seconds in heats.items())
        ratio = f"{theirs.seconds / ours.seconds:.1f}×"
        print_row(title, ours, f"{fastest}: {theirs}", ratio, f"{heat:,}: {others}")

    def million(self):
        small, large = (
            median(self.ours("exact", n) for _ in range(ROUNDS)) for n in (10**5, 10**6)
        )
        ratio = f"{large.seconds / small.seconds:.1f}× the time"
        print_row("1,000,000 exact matches", large, f"100,000: {small}", ratio, "")

    def gate(self):
        folder = self.folder()
        for name, every in (("a", 5), ("b", 7)):
            rows = items(100_000, wrong_every=every)
            write_rows(
                folder / "d.jsonl", (r | {"slice": f"s{n % 50}"} for n, r in enumerate(rows))
            )
            timed([JUDGEKIT, "grade", "d.jsonl", "--grader", "exact", "--out", name], folder)
        parse = "import json\nfor name in 'ab':\n  for line in open(name): json.loads(line)"
        commands = [JUDGEKIT, "gate", "a", "b"], [sys.executable, "-c", parse]
        rounds = [[timed(c, folder, exits=(0, 1))[0] for c in commands] for _ in range(ROUNDS)]
        ours, floor = map(median, zip(*rounds, strict=True))
        ratio = f"{ours.seconds / floor.seconds:.1f}× the time"
        print_row("gate, 2 × 100,000 items, 50 slices", ours, f"json: {floor}", ratio, "")

    def warm_up(self):
        """Compile everyone's bytecode before any timing."""
        for workload in ("start", "judge"):
            self.ours(workload, 10)
            for name in PEERS:
                self.peer(name, workload, 10)


WORKLOADS = {
    "start": lambda bench: bench.race("start", "start", 0, heat=0),
    "exact": lambda bench: bench.race("100,000 exact matches", "exact", 100_000, heat=5000),
    "judge": lambda bench: bench.race("2,000 judged", "judge", 2000, heat=2000),
    "cached": lambda bench: bench.race("the same from the cache", "cached", 2000, heat=400),
    "million": Bench.million,
    "gate": Bench.gate,
}


def install(peers):
    for name, (_, packages, _) in PEERS.items():
        if (peers / name).exists():
            continue
        if packages:
            subprocess.run([sys.executable, "-m", "venv", peers / name], check=True)
            command = [peers / name / "bin/pip", "install", "-q", *packages.split()]
        else:
            command = ["npm", "install", "--silent", "--prefix", peers / name, name]
        subprocess.run(command, check=True)


def main(folder, *chosen):
    peers = Path(folder).resolve()
    if not os.environ.get("ISOLATED"):
        install(peers)
        again = [DRIVERS / "isolate.sh", sys.executable, __file__, peers, *chosen]
        sys.exit(subprocess.run(again, env=os.environ | {"MOCK_PYTHON": sys.executable}).returncode)
    with tempfile.TemporaryDirectory() as scratch, mock_judge(LATENCY) as mock:
        bench = Bench(peers, Path(scratch), *mock)
        bench.warm_up()
        print_heading("workload", "judgekit", "against", "ratio", "heats (items: seconds)")
        for name in chosen or WORKLOADS:
            WORKLOADS[name](bench)


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
