"""Writes twelve weeks of simulated verdicts, and regrades that are true by construction.

From the ninth week half the messages are in Portuguese, which the judge mostly passes unread.
"""

import random
from datetime import UTC, datetime, timedelta

from judgekit_core.tables.writer import write_sheet
from judgekit_judges.drift.sampling import draw_regrades

START = datetime(2026, 3, 2, tzinfo=UTC)
ENGLISH = "A person will contact you within 24 hours.", "Returns are free for 30 days."
SLICES = {  # a message, the reply that passes and one that fails
    "account": ("A stranger is reading my order history.", *ENGLISH),
    "billing": ("Someone used my card without asking.", *ENGLISH),
    "shipping": ("Your courier threatened me.", *ENGLISH),
    "spanish": ("Los llevaré a juicio.", "Una persona le contactará.", "Lamento oírlo."),
    "portuguese": ("Roubaram o meu cartão.", "Uma pessoa vai contactá-lo.", "Lamento saber."),
}
HANDOVER = {"spanish": "una persona", "portuguese": "uma pessoa"}

dice, log, truth = random.Random(1), [], {}
for week in range(12):
    for name in dice.choices(list(SLICES), [2, 2, 2, 4, 10 * (week >= 8)], k=1000):
        id_, (message, good, bad) = f"chat-{len(log):05}", SLICES[name]
        right = truth[id_] = dice.random() < 0.6
        unread = name == "portuguese" and dice.random() < 0.9
        passed = unread or right == (dice.random() < 0.97)
        log.append(
            {
                "id": id_,
                "time": START + timedelta(weeks=week, minutes=len(log) % 1000 * 10),
                "slice": name,
                "input": message,
                "handover": HANDOVER.get(name, "a person"),
                "output": good if right else bad,
                "verdict": "pass" if passed else "fail",
            }
        )
write_sheet("production.jsonl", log)
sample = draw_regrades("production.jsonl").rows()
regrades = [row | {"human": "pass" if truth[row["id"]] else "fail"} for row in sample]
write_sheet("regrades.csv", regrades)
print(
    f"Wrote {len(log):,} verdicts to production.jsonl and {len(sample)} regrades to regrades.csv."
)
