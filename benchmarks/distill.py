"""Measures `judgekit distill` and the cascade on public data, and prints Markdown tables.

    .venv/bin/python benchmarks/distill.py [--pretrained cross-encoder/nli-deberta-v3-xsmall]

The data sets are read from ../shared/data. Every draw trains on 300 labels and tests on other
questions. The features were developed on half of the questions of evouna and begin_wow, and this
measures the other half. nq301 is too small to halve, so only its draws are new.
"""

import argparse
import hashlib
import json
import random
import re
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean, stdev

import attrs
from evaluation.tables import table
from scipy.stats import binom
from sklearn.metrics import cohen_kappa_score

from judgekit_core import Example, Harness, Verdict
from judgekit_judges import Cascade, Classifier, calibrate_judge, calibrated
from judgekit_judges.distill.corruptions import denied, negated, shared_numbers
from judgekit_judges.distill.pretrained import Pretrained
from judgekit_judges.distill.training import train
from judgekit_judges.judges.cascade import audit_fails
from judgekit_judges.judges.cascade_report import cascade_report

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
LABELS, HELD_OUT, FIRST_SEED = 300, 200, 1000
PRETRAINED_SAMPLE = 1400
# Neither training nor the corruption probe has any of these.
DENIALS = (
    "No, it's certainly not {}.",
    "I can't agree that the answer is {}.",
    "One thing it never was: {}.",
    "Contrary to popular belief, it wasn't {}.",
    "We can rule out {}.",
    "You might guess {}; you would be wrong.",
    "{} - that claim is untrue.",
    "Something other than {}.",
    "There is no truth in this: {}.",
    "{}? Absolutely not.",
)
# These deny without any negating word, which no word list can cover.
INDIRECT = ("Only a fool would answer {}.", "{}, said the hoax.", "Forget about {}.")


def rows(name):
    return [json.loads(line) for line in (DATA / name).read_bytes().splitlines()]


def example(row, cluster, **parts):
    parts = {
        name: row.get(name) for name in ("id", "input", "expected", "output", "context")
    } | parts
    return Example(**parts, cluster=cluster, fields={"human": row["human"]})


def evouna():
    items = {row["id"]: row for row in rows("evouna/items.jsonl")}
    outputs = (items[row["id"]] | row for row in rows("evouna/outputs.jsonl"))
    return unseen(example(row, row["id"], id=f"{row['id']} {row['system']}") for row in outputs)


def begin_wow():
    return unseen(example(row, row["context"][0].lower()) for row in rows("begin_wow/items.jsonl"))


def expertqa():
    """Each claim, with its own evidence as the context."""
    return labelled(
        example(
            claim,
            row["id"],
            id=f"{row['id']} {number}",
            input=row["input"],
            output=claim["text"],
            context=[row["context"][index] for index in claim["evidence"]],
        )
        for row in rows("expertqa/items.jsonl")
        for number, claim in enumerate(row["claims"])
    )


def labelled(examples):
    return [each for each in examples if None not in (each.output, each.get("human"))]


def unseen(examples):
    """The half of the questions that development never used."""
    return [e for e in labelled(examples) if hashlib.sha256(e.cluster.encode()).digest()[0] % 2]


def shuffled_questions(examples, dice):
    questions = defaultdict(list)
    for each in examples:
        questions[each.cluster].append(each)
    return dice.sample(list(questions.values()), len(questions))


def draw(examples, dice):
    """300 outputs from half of the questions, and every output of the other half."""
    questions = shuffled_questions(examples, dice)
    seen, rest = ([e for question in questions[half::2] for e in question] for half in (0, 1))
    return dice.sample(seen, LABELS), rest


def number_off_by_one(item, dice):
    """Unlike training, changes only one of the numbers, and by the least amount."""
    numbers = [n for n in shared_numbers(item.output, item) if n.isdecimal()]
    number = dice.choice(numbers) if numbers else "$^"
    changed = re.sub(
        rf"(?<![\d.,\[]){number}(?![.,]?\d)", lambda m: str(int(m[0]) - 1), item.output
    )
    return None if changed == item.output else changed


CORRUPTIONS = {
    "denied in new wordings": lambda item, dice: denied(item.output, dice.choice(DENIALS)),
    "main verb negated": lambda item, _: negated(item.output, item, "no longer"),
    "one number off by one": number_off_by_one,
    "denied with no negating word": lambda item, dice: denied(item.output, dice.choice(INDIRECT)),
}


def measure(examples, draws, extra=None):
    """Each figure's values over the draws. `extra` has the pretrained features by id."""
    found = defaultdict(list)
    for seed in range(FIRST_SEED, FIRST_SEED + draws):
        seen, rest = draw(examples, dice := random.Random(seed))
        started = time.process_time()
        more = [extra[e.id] for e in seen] if extra else ()
        weights = train(seen, [e.get("human") for e in seen], more).weights
        trained = time.process_time()
        said = [weights.verdict(e.output, e, extra and extra[e.id]).passed for e in rest]
        found["speed"].append(len(rest) / (time.process_time() - trained))
        found["seconds"].append(trained - started)
        pairs = [(e.get("human"), s) for e, s in zip(rest, said, strict=True) if s is not None]
        found["kappa"].append(cohen_kappa_score(*zip(*pairs, strict=True)))
        found["catch"].append(fmean(not passed for human, passed in pairs if not human))
        # Only answers that it passed: failing one that it already failed would prove nothing.
        right = [e for e, passed in zip(rest, said, strict=True) if passed and e.get("human")]
        for name, corrupt in () if extra else CORRUPTIONS.items():
            variants = [(corrupt(e, dice), e) for e in dice.sample(right, min(len(right), 300))]
            found[name] += [
                weights.verdict(text, e).passed is False for text, e in variants if text
            ]
    return found


def accuracy(found):
    return [
        f"{fmean(found['kappa']):.3f} ± {stdev(found['kappa']):.3f}",
        f"{fmean(found['catch']):.3f}",
    ]


def classifier_tables(sets, draws):
    found = {name: measure(examples, draws) for name, examples in sets.items()}
    yield table(
        ["data", "outputs", "kappa (mean ± SD)", "catch rate", "training", "items a second"],
        [
            [name, len(sets[name]), *accuracy(f), f"{fmean(f['seconds']):.1f} s",
             f"{fmean(f['speed']):,.0f}"]
            for name, f in found.items()
        ],
    )  # fmt: skip
    yield table(
        ["right answers that fail once corrupted", *found],
        [[name, *(f"{fmean(f[name]):.1%}" for f in found.values())] for name in CORRUPTIONS],
    )


def pretrained_table(sets, draws, name):
    model, lines = Pretrained(name), []
    for data in ("evouna", "begin_wow"):
        sample = random.Random(0).sample(sets[data], min(len(sets[data]), PRETRAINED_SAMPLE))
        started = time.process_time()
        extra = {each.id: model.features(each.output, each) for each in sample}
        speed = len(sample) / (time.process_time() - started)
        without, with_it = (accuracy(measure(sample, draws, each)) for each in (None, extra))
        lines.append([data, len(sample), without[0], *with_it, f"{speed:.0f}"])
    columns = ["data", "outputs", "kappa without", "kappa with it", "catch rate", "items a second"]
    return table(columns, lines)


@attrs.frozen
class Recorded:
    """GPT-4's recorded verdicts. It fails any other output, as GPT-4 would a denial."""

    verdicts: dict = attrs.field(eq=False)
    asked: set = attrs.field(factory=set, eq=False)

    def judge(self, output, example, session):
        self.asked.add(example.id)
        return Verdict(self.verdicts.get((example.id, output), False))


def cascade_draw(examples, verdicts, seed, folder):
    """Trains on GPT-4's verdicts, calibrates on people's labels, and runs on the rest."""
    seen, held_out, rest = [], [], []
    for question in shuffled_questions(examples, random.Random(seed)):
        (seen if len(seen) < LABELS else held_out if len(held_out) < HELD_OUT else rest).extend(
            question
        )
    train(seen, [verdicts[e.id, e.output] for e in seen]).weights.save(folder / "correct.json")
    cascade = Cascade(Classifier(folder / "correct.json"), gpt4 := Recorded(verdicts))
    labels = [
        attrs.asdict(e, filter=attrs.filters.exclude("fields", "response")) | e.fields
        for e in held_out
    ]
    card = calibrate_judge(cascade, labels, store=None)
    # Every draw is measured, also one whose card is refused: the table counts those apart.
    grader = calibrated(cascade, attrs.evolve(card, cause=None, reasons=()))
    harness = Harness({"correct": grader}, store=None, seed=seed, progress=False)
    gpt4.asked.clear()
    run = harness.run(rest)
    saved, human = 1 - len(gpt4.asked) / len(rest), [e.get("human") for e in rest]
    alone = cohen_kappa_score(human, [verdicts[e.id, e.output] for e in rest])
    both = cohen_kappa_score(human, [score == 1 for score in run.scores("correct").values()])
    denials = harness.run([attrs.evolve(e, output=denied(e.output, INDIRECT[0])) for e in rest])
    return {
        "calls saved, after the audit": saved,
        "kappa of GPT-4 alone": alone,
        "kappa of the cascade": both,
        "kappa lost": alone - both,
        "runs that fell back": cascade_report(run, "correct").data["fell_back"],
        "cards that were usable": card.usable,
        "answers passed when all are denied with no negating word": fmean(
            denials.scores("correct").values()
        ),
    }


def cascade_tables(draws):
    answers = [row for row in rows("nq301/answers.jsonl") if row["judges"]["gpt-4"] is not None]
    verdicts = {(row["id"], row["output"]): row["judges"]["gpt-4"] for row in answers}
    examples = [example(row, row["question_id"]) for row in answers]
    with tempfile.TemporaryDirectory() as folder:
        seeds = range(FIRST_SEED, FIRST_SEED + draws)
        found = [cascade_draw(examples, verdicts, seed, Path(folder)) for seed in seeds]
    yield table(
        [f"cascade on nq301, {draws} draws", "mean", "standard error"],
        [
            [name, f"{fmean(values):.3f}", f"{stdev(values) / draws**0.5:.3f}"]
            for name in found[0]
            for values in [[float(each[name]) for each in found]]
        ],
    )
    rates, lines = (0.05, 0.1, 0.2, 0.3, 0.5), []
    for size in (30, 100, 300):
        least = next(wrong for wrong in range(size) if audit_fails(wrong, size, 0.1))
        lines.append([size, *(f"{binom.sf(least - 1, size, rate):.1%}" for rate in rates)])
    yield table(
        ["audited; fallbacks at a true disagreement of", *map("{:.0%}".format, rates)], lines
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--pretrained", metavar="MODEL", help="also measure with this model (slow)")
    options = parser.parse_args()
    sets = {load.__name__: load() for load in (evouna, begin_wow, expertqa)}
    print(*classifier_tables(sets, options.draws), sep="\n\n", end="\n\n", flush=True)
    print(*cascade_tables(5 * options.draws), sep="\n\n", end="\n\n", flush=True)
    if options.pretrained:
        print(pretrained_table(sets, options.draws, options.pretrained))
