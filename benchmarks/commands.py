"""Times each command and its Python function, at a usual size and at ten times that.

    .venv/bin/python benchmarks/commands.py [SEED]

The inputs are drawn from the seed, so a new seed gives inputs that nothing was tuned to. A command
is timed as a whole process. A function is timed in a new process too, with the imports that it
causes, and includes making its report's text. Judges are scripted, and start with an empty cache.
"""

import csv
import random
import shlex
import shutil
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

from timing import JUDGEKIT, print_heading, print_row, timed, write_rows

USUAL = 2000
CONFIG = """
dataset = "new.jsonl"
baseline = "a.jsonl"
[metrics.amount]
use = "numeric"
[metrics.right]
use = "pointwise"
rubric = "correctness"
model = { use = "scripted", accuracy = 0.97 }
labels = "labels.jsonl"
card = "card.json"
[metrics.better]
use = "pairwise"
rubric = "preference"
model = { use = "scripted", accuracy = 0.97 }
labels = "pairs.jsonl"
card = "pairwise.json"
"""
# What it works on, as a multiple of the size; the command; the same in Python.
JOBS = [
    (1, "check", "stats.check()"),
    (1, "run", "(c := core.load_config()).harness().run(c.load_dataset())"),
    (1, "run --dry-run", "(c := core.load_config()).harness().dry_run(c.load_dataset())"),
    (
        1,
        "grade new.jsonl --grader numeric",
        "core.Harness({'n': core.Registry.discover().grader('numeric')}).run('new.jsonl')",
    ),
    (1, "compare a.jsonl b.jsonl", "stats.compare('a.jsonl', 'b.jsonl')"),
    (1, "gate a.jsonl b.jsonl", "stats.gate(stats.compare('a.jsonl', 'b.jsonl'))"),
    (
        1,
        "report a.jsonl b.jsonl --report-html r.html",
        "stats.gate(stats.compare('a.jsonl', 'b.jsonl')).report().html()",
    ),
    (
        0.1,
        "audit t0.csv t1.csv t2.csv t3.csv",
        "stats.audit([f't{n}.csv' for n in range(4)])",
    ),
    (
        0.1,
        "calibrate --metric right --fresh",
        "judges.calibrate_project(only=['right'], fresh=True)",
    ),
    (1, "calibrate --recorded recorded.csv", "judges.calibrate_recorded('recorded.csv')"),
    (0.1, "probe", "judges.probe_project()"),
    (1, "probe --recorded recorded.csv", "judges.probe_recorded('recorded.csv')"),
    (1, "bakeoff a.jsonl b.jsonl", "judges.bakeoff_project('a.jsonl', 'b.jsonl')"),
    (1, "agreement ratings.csv", "stats.agreement('ratings.csv')"),
    (
        1,
        "estimate b.jsonl sample.csv --metric right",
        "stats.estimate('b.jsonl', 'sample.csv', metric='right')",
    ),
    (
        1,
        "label --rater me --metric right --from b.jsonl --labels mine.jsonl --export s.csv",
        "judges.label(rater='me', metric='right', sources=['b.jsonl'], labels='mine.jsonl', "
        "to_sheet='s.csv')",
    ),
    (
        50,
        "drift sample log.csv --metric right --out s.csv",
        "judges.draw_regrades('log.csv', 's.csv', metric='right')",
    ),
    (
        50,
        "drift check log.csv regrades.csv --metric right",
        "judges.check_drift('log.csv', 'regrades.csv', metric='right')",
    ),
    (
        50,
        "experiment analyze events.csv --metric good --guardrail ms=10%",
        "stats.analyze_experiment('events.csv', metric='good', guardrails={'ms': '10%'})",
    ),
    (1, "import samples.jsonl --out i.jsonl", "stats.import_run('samples.jsonl', 'i.jsonl')"),
    (0, "power --card --kappa 0.8", "stats.sample_size(card=True, kappa=0.8)"),
    (
        0,
        "experiment plan --metric good --rate 0.8 --effect 0.02 --out plan.json",
        "stats.plan_experiment('good', rate=0.8, effect=0.02)",
    ),
    (0, "init new", "core.init_project('new')"),
    (0, "plugins", "core.list_plugins()"),
    (0, "runs", "core.runs()"),
    (0, "cache show", "core.inspect_cache()"),
]
# The words of a command, beside its first, that its row is named by.
QUALIFIERS = ("--dry-run", "--recorded", "--card", "sample", "check", "analyze", "plan", "show")
IN_PYTHON = """
import time, judgekit_core as core, judgekit_stats as stats, judgekit_judges as judges
started = time.perf_counter()
str({})
print(time.perf_counter() - started)
"""


def write_csv(path, header, rows):
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header.split())
        writer.writerows(rows)


def write_project(folder, size, draw):
    words = ["".join(draw.choices("etaoinshrdlué", k=draw.randint(2, 9))) for _ in range(3000)]

    def text(low, high):
        return " ".join(draw.choices(words, k=draw.randint(low, high))) + "."

    def flip(chance):
        return int(draw.random() < chance)

    def item(n, right):
        base = {"id": n, "slice": f"s{n % 12}", "input": f"Order {n}?", "expected": 7 * n + 3}
        return base | {"output": f"{text(10, 120)} It comes to {7 * n + 3 * right}."}

    def pair(n):
        sides = {"output_a": item(n, n % 2)["output"], "output_b": item(n, 1 - n % 2)["output"]}
        return item(n, 1) | sides | {"human": "ba"[n % 2], "slice": None}

    def ability(n):
        return 0.5 if n % 9 == 0 else 0.99

    truth = [flip(ability(n)) for n in range(size)]
    few, many = range(size // 10), range(50 * size)
    write_rows(folder / "old.jsonl", (item(n, flip(ability(n))) for n in range(size)))
    write_rows(folder / "new.jsonl", (item(n, right) for n, right in enumerate(truth)))
    labels = (item(n, n % 2) | {"human": n % 2, "slice": None} for n in few)
    write_rows(folder / "labels.jsonl", labels)
    write_rows(folder / "pairs.jsonl", map(pair, few))
    logged = {"target": "a", "resps": [["a"]], "filter": "none", "metrics": ["acc"]}
    write_rows(
        folder / "samples.jsonl",
        (
            {"doc_id": n, "doc": {"q": text(5, 60)}, "doc_hash": f"{n:012}", "acc": right} | logged
            for n, right in enumerate(truth)
        ),
    )
    for name in range(4):
        rows = ((n, flip(ability(n)), n % 5) for n in few)
        write_csv(folder / f"t{name}.csv", "id score slice", rows)
    rows = ((n, t, t ^ flip(0.05), n % 12, *draw.choices("ab", k=2)) for n, t in enumerate(truth))
    write_csv(folder / "recorded.csv", "id human judge slice winner_ab winner_ba", rows)
    rows = ((n, r, t ^ flip(0.05), n % 12) for n, t in enumerate(truth) for r in "xyz")
    write_csv(folder / "ratings.csv", "id rater label slice", rows)
    rows = ((n, truth[n]) for n in draw.sample(range(size), len(few)))
    write_csv(folder / "sample.csv", "id label", rows)
    days = [date(2026, 1, 5) + timedelta(day) for day in range(140)]
    rows = ((n, draw.choice(days), n % 3 > 0, n % 7, "Why?", 1, text(3, 12)) for n in many)
    write_csv(folder / "log.csv", "id time verdict slice input expected output", rows)
    rows = ((n, (n % 3 > 0) ^ flip(0.03)) for n in many[::20])
    write_csv(folder / "regrades.csv", "id human", rows)
    users = (draw.randrange(len(many) // 5) for _ in many)
    arms = "control", "treatment"
    rows = ((u, arms[u % 2], flip(0.8), round(draw.lognormvariate(6, 0.5), 1)) for u in users)
    write_csv(folder / "events.csv", "user variant good ms", rows)

    for dataset, out in (("old.jsonl", "a.jsonl"), ("new.jsonl", "b.jsonl")):
        (folder / "judgekit.toml").write_text(CONFIG.replace("new.jsonl", dataset))
        timed([JUDGEKIT, "run", "--out", out], folder)
    timed([JUDGEKIT, "calibrate"], folder)
    timed([JUDGEKIT, "cache", "prune", "--older-than", 0, "--runs"], folder)


def measure(project, command, call):
    def in_a_copy(words):
        with tempfile.TemporaryDirectory() as scratch:
            return timed(words, shutil.copytree(project, f"{scratch}/copy"), exits=(0, 1, 3))

    timing, printed = in_a_copy([JUDGEKIT, *shlex.split(command)])
    assert "Error:" not in printed, printed
    _, printed = in_a_copy([sys.executable, "-c", IN_PYTHON.format(call)])
    return timing, f"{float(printed.splitlines()[-1]):.2f} s"


def main(seed=0):
    with tempfile.TemporaryDirectory() as usual, tempfile.TemporaryDirectory() as large:
        for folder, size in ((usual, USUAL), (large, 10 * USUAL)):
            write_project(Path(folder), size, random.Random(seed))
        print_heading("command", "rows", "CLI", "Python", "CLI, 10×", "Python, 10×")
        for share, command, call in JOBS:
            name = " ".join(
                word for word in command.split() if word in {command.split()[0], *QUALIFIERS}
            )
            larger = measure(large, command, call) if share else ("", "")
            rows = f"{share * USUAL:,.0f}" if share else ""
            print_row(f"`{name}`", rows, *measure(usual, command, call), *larger)


if __name__ == "__main__":
    main(*sys.argv[1:])
