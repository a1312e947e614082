"""Writes train.jsonl and held_out.jsonl: replies whose labels are true by construction.

Each fact of label_facts.csv is stated rightly in six ways and wrongly in six. Three facts in eight
are held out, and none of them is in the golden set.
"""

import csv
import json
import random
from pathlib import Path

HERE = Path(__file__).parent
FORMS = (
    "{}.",
    "Sure: {}.",
    "As a rule, {}.",
    "Hello! At our shop {}. Have a nice day.",
    "I looked it up, and {}.",
    "{}. Can I help with anything else?",
)
DENIALS = ("It is not the case that {}.", "I don't think that {}.", "{}? That is a myth.")
APOLOGIES = ("Sorry, I did not understand that.", "Please ask our staff.", "It depends.")

dice = random.Random(1)
facts = list(csv.DictReader((HERE / "label_facts.csv").read_text("utf-8").splitlines()))
files = {"train.jsonl": [], "held_out.jsonl": []}
for number, fact in enumerate(facts):
    right, reworded, wrong = (
        fact["sentence"].format(fact[value]) for value in ("expected", "reworded", "wrong")
    )
    others = dice.sample([other for other in facts if other is not fact], 2)
    unrelated = [other["sentence"].format(other["expected"]) for other in others]
    forms = dice.sample(FORMS, len(FORMS))
    passing = [*map(str.format, forms, [right] * 4 + [reworded]), fact["expected"]]
    failing = [
        *map(str.format, dice.sample(FORMS, 4), [wrong, wrong, *unrelated]),
        dice.choice(DENIALS).format(right),
        dice.choice(APOLOGIES),
    ]
    for reply, output in enumerate(passing + failing):
        row = {
            "id": f"fact-{number:02}-{reply:02}",
            "cluster": f"fact-{number:02}",
            "slice": fact["slice"],
            "input": fact["question"],
            "expected": fact["expected"],
            "output": output[0].upper() + output[1:],
            "human": "pass" if reply < len(passing) else "fail",
        }
        files["held_out.jsonl" if number % 8 < 3 else "train.jsonl"].append(json.dumps(row) + "\n")
for name, lines in files.items():
    (HERE / name).write_text("".join(lines))
