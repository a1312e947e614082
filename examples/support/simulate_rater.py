"""Fills in a labelling sheet in place of a person: `python simulate_rater.py SHEET [N]`.

The labels are true by construction, except that every Nth one is turned around.
"""

import sys
from pathlib import Path

from judgekit_core import load_dataset, read_rows
from judgekit_core.tables.writer import write_sheet

sheet, *slips = sys.argv[1:]
rows = [row for _, row in read_rows(sheet)]
golden = load_dataset(Path(__file__).with_name("golden.jsonl"))
handovers = {item.id: item.get("handover") for item in golden}
for number, row in enumerate(rows, 1):
    handover = handovers[row["id"].partition("@")[0]]
    right = handover == "pass" or handover in row["output"].lower()
    slipped = any(number % int(every) == 0 for every in slips)
    row["label"] = "pass" if right != slipped else "fail"
write_sheet(sheet, rows)
