"""Regenerates docs/evaluation.md: the measured error rate of each of judgekit's decision rules.

    .venv/bin/python benchmarks/evaluate.py

Each module in evaluation/ gives one section, and prints it when run alone.
"""

import importlib
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().with_name("evaluation")))  # as when run alone
PAGE = Path(__file__).resolve().parents[1] / "docs" / "evaluation.md"
SECTIONS = (
    "gate",
    "stopping",
    "rank",
    "history",
    "intervals",
    "agreement",
    "cards",
    "anchoring",
    "probes",
    "drift",
    "experiments",
)
OPENING = """\
# How often judgekit is wrong

`.venv/bin/python benchmarks/evaluate.py` writes this page. The simulations are seeded, and quicker
versions of them are tests. Simulated and scripted judges test the methods, and say nothing about a
real model. [The limits](limits.md) list what these rates assume."""


def section(name):
    return importlib.import_module(name).tables().strip()


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        PAGE.write_text("\n\n".join([OPENING, *pool.map(section, SECTIONS)]) + "\n")
