"""Writes a simulated A/B test of a new prompt: `python simulate_experiment.py DAYS > events.csv`.

The new prompt hands over correctly 4 points more often, and is 3% slower. A simulated judge scores
each conversation. More days add users to the same experiment.
"""

import csv
import random
import sys

USERS_A_DAY = 600
dice, table = random.Random(1), csv.writer(sys.stdout, lineterminator="\n")
table.writerow(["user", "variant", "escalates", "latency_ms", "refused", "escalates_before"])

for user in range(USERS_A_DAY * int(sys.argv[1])):
    treated = dice.random() < 0.5
    usual = dice.uniform(0.65, 0.95)  # some users ask harder questions than others
    before = sum(dice.random() < usual for _ in range(20)) / 20
    for _ in range(dice.choice([1, 1, 2, 3, 8])):
        right = dice.random() < usual + 0.04 * treated
        verdict = "pass" if right == (dice.random() < 0.97) else "fail"
        table.writerow([
            f"u{user}",
            "treatment" if treated else "control",
            verdict if dice.random() > 0.01 else "",  # the judge fails to answer now and then
            round(dice.lognormvariate(6.7, 0.4) * (1 + 0.03 * treated)),
            int(dice.random() < 0.02),
            before,
        ])  # fmt: skip
