"""Counts the judge calls of real `check` commands, with stopping and a cascade, on public data."""

import json
import random
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from judgekit_core import Verdict
from judgekit_judges import distill_classifier
from judgekit_stats import check

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
TRAINING, HELD_OUT = 300, 200
JUDGE = '{ use = "stopping_calls:Recorded" }'
METRICS = {
    "judge": 'use = "stopping_calls:Recorded"',
    "cascade": 'use = "cascade"\nfirst = { use = "classifier", file = "correct.json" }\n'
    f"then = {JUDGE}",
}
WAYS = [(name, early) for name in METRICS for early in (False, True)]
ASKED = set()
"""The outputs that the judge has seen. A model's replies are cached, so each is paid for once."""


class Recorded:
    """Stands in for a paid judge, by replaying a recorded verdict."""

    def judge(self, output, example, session):
        ASKED.add((example.id, output))
        return Verdict(example.get("verdicts").get(output, False))


def rows(name):
    return [json.loads(line) for line in (DATA / name).read_bytes().splitlines()]


def evouna():
    """Each question, with the five systems' answers. People's labels are the verdicts."""
    questions = {row["id"]: row | {"answers": {}} for row in rows("evouna/items.jsonl")}
    for row in rows("evouna/outputs.jsonl"):
        if row["output"] and row["human"] is not None:
            questions[row["id"]]["answers"][row["system"]] = row | {"verdict": row["human"]}
    return [question for question in questions.values() if len(question["answers"]) == 5]


def nq301():
    """Each question, with its answers by number. The verdicts are GPT-4's."""
    found = defaultdict(list)
    for row in rows("nq301/answers.jsonl"):
        if row["judges"]["gpt-4"] is not None:
            found[row["question_id"]].append(row | {"verdict": row["judges"]["gpt-4"]})
    return [a[0] | {"id": id, "answers": dict(enumerate(a))} for id, a in found.items()]


def item(question, answer):
    verdicts = {each["output"]: each["verdict"] for each in question["answers"].values()}
    parts = {name: question[name] for name in ("id", "input", "expected")}
    return parts | {"output": answer["output"], "verdicts": verdicts}


def write(path, items):
    path.write_text("".join(json.dumps(row) + "\n" for row in items))


def prepare(folder, questions, dice):
    """Trains the classifier and writes the held-out labels. Returns the questions left over."""
    rest = dice.sample(questions, len(questions))
    for name, size, label in (("train", TRAINING, "verdict"), ("held_out", HELD_OUT, "human")):
        labelled = []
        while len(labelled) < size:
            question = rest.pop()
            labelled += [
                item(question, answer) | {"id": f"{question['id']} {key}", "human": answer[label]}
                for key, answer in question["answers"].items()
            ]
        write(folder / f"{name}.jsonl", labelled)
    distill_classifier(folder / "train.jsonl", folder / "correct.json")
    return rest


def config(folder, name, seed):
    (path := folder / f"{name}.toml").write_text(
        f'dataset = "golden.jsonl"\nbaseline = "{name}.jsonl"\nseed = {seed}\n'
        f'[metrics.correct]\n{METRICS[name]}\nlabels = "held_out.jsonl"\n'
    )
    return path


def measure(folder, baseline, candidates, dice):
    """Yields each check's calls and verdicts. Calibration and the baseline are not counted."""
    write(folder / "golden.jsonl", baseline)
    for name in METRICS:
        check(config(folder, name, 0), save_baseline=True)
    for candidate in candidates:
        seed, totals = dice.randrange(2**31), Counter()
        write(folder / "golden.jsonl", candidate)
        outputs = {(row["id"], row["output"]) for row in candidate}
        for name, early in WAYS:
            ASKED.clear()
            blocked = check(config(folder, name, seed), stop_early=early).status == "fail"
            if (name, early) == WAYS[0]:
                full = blocked
                totals.update(checks=1, items=len(candidate), blocks=full)
            totals[name, early] += len(ASKED & outputs)
            totals[name, early, "missed"] += full and not blocked
            totals[name, early, "added"] += blocked and not full
        yield totals


def evouna_totals(seed=0):
    """Swapping in another real system, and swapping it in for a random tenth of the answers."""
    dice, whole, tenth = random.Random(seed), Counter(), Counter()
    with tempfile.TemporaryDirectory() as name:
        questions = prepare(folder := Path(name), evouna(), dice)
        systems = {
            system: [item(question, question["answers"][system]) for question in questions]
            for system in questions[0]["answers"]
        }
        for system, baseline in systems.items():
            others = [items for other, items in systems.items() if other != system]
            mixed = [
                [pair[dice.random() < 0.1] for pair in zip(baseline, items, strict=True)]
                for items in others[:2]
            ]
            found = list(measure(folder, baseline, [*others, *mixed], dice))
            whole, tenth = sum(found[:4], whole), sum(found[4:], tenth)
    return whole, tenth


def nq301_totals(seed=0, checks=20):
    """Each side is a random one of the answers to each question."""
    dice = random.Random(seed)
    with tempfile.TemporaryDirectory() as name:
        questions = prepare(folder := Path(name), nq301(), dice)
        sides = (
            [item(q, dice.choice([*q["answers"].values()])) for q in questions]
            for _ in range(1 + checks)
        )
        return sum(measure(folder, next(sides), sides, dice), Counter())
