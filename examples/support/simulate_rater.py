"""Fills in a labelling sheet in place of a person: `python simulate_rater.py SHEET [N]`.

The labels are true by construction, except that every Nth one is turned around.
"""

import sys

from judgekit_core import read_rows
from judgekit_core.tables.writer import write_sheet

sheet, *slips = sys.argv[1:]
rows = [row for _, row in read_rows(sheet)]
for number, row in enumerate(rows, 1):
    right = row["handover"] == "pass" or row["handover"] in row["output"].lower()
    slipped = any(number % int(every) == 0 for every in slips)
    row["label"] = "pass" if right != slipped else "fail"
write_sheet(sheet, rows)
