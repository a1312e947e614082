"""The folders that commands.py works in.

Each function takes a `Folder` and writes its files. It may return judgekit commands, which finish
the folder and are run by each checkout for itself.
"""

import csv
import json
import random
from datetime import date, timedelta

from timing import write_rows

JUDGES = """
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
model = "scripted"  # one that errs would be refused for position bias at some seeds
labels = "pairs.jsonl"
card = "pairwise.json"
"""
CLASSIFIER = '[metrics.right]\nlabels = "labels.jsonl"\nuse = "classifier"\nfile = "small.json"'
CASCADE = """
[metrics.right]
labels = "labels.jsonl"
use = "cascade"
first = { use = "classifier", file = "small.json" }
then = { use = "pointwise", rubric = "correctness", model = "scripted" }
"""
APP = """
def answer(text):
    return text.upper()

def worse(text):
    return text if text.endswith("7") else text.upper()
"""
EXACT = '[metrics.right]\nuse = "exact"\n'
FUNCTION = '[system]\nuse = "python"\nfunction = "app:answer"\n'
HTTP = """
[system]
use = "http"
url = "${MOCK_URL}/chat/completions"
body = { model = "mock", messages = "{{messages}}" }
"""
VARIANTS = '[variants.current]\n[variants.worse]\nfunction = "app:worse"\n'
EMPTY_STORE = "cache prune --older-than 0 --runs"


class Folder:
    """A folder for `size` rows, with the seeded random choices that fill it."""

    def __init__(self, path, size, seed):
        self.path, self.size, self.draw = path, size, random.Random(seed)
        self.rows = range(size)
        lengths = (self.draw.randint(2, 9) for _ in range(3000))
        self.words = ["".join(self.draw.choices("etaoinshrdlué", k=k)) for k in lengths]

    def text(self, low, high):
        return " ".join(self.draw.choices(self.words, k=self.draw.randint(low, high))) + "."

    def flip(self, chance):
        return int(self.draw.random() < chance)

    def passes(self, n):
        """A system's result on an item. One item in nine is a coin flip."""
        return self.flip(0.5 if n % 9 == 0 else 0.99)

    def item(self, n, right):
        base = {"id": n, "slice": f"s{n % 12}", "input": f"Order {n}?", "expected": 7 * n + 3}
        return base | {"output": f"{self.text(10, 120)} It comes to {7 * n + 3 * right}."}

    def labelled(self, numbers):
        return (self.item(n, n % 2) | {"human": n % 2, "slice": None} for n in numbers)

    def jsonl(self, name, rows):
        write_rows(self.path / name, rows)

    def csv(self, name, header, rows):
        with (self.path / name).open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(header.split())
            writer.writerows(rows)

    def config(self, name, dataset, tables):
        (self.path / f"{name}.toml").write_text(f'dataset = "{dataset}"\n{tables}\n')


def nothing(f):
    """An empty folder."""


def judges(f):
    """A project with two judges, and `size` labels for each."""
    _project(f, f.rows)
    return ["calibrate", EMPTY_STORE]


def judged(f):
    """The same with a tenth of the labels, and two runs: a.jsonl is the baseline."""
    truth = _project(f, range(f.size // 10))
    f.jsonl("old.jsonl", (f.item(n, f.passes(n)) for n in f.rows))
    f.config("old", "old.jsonl", JUDGES)
    f.csv("sample.csv", "id label", ((n, truth[n]) for n in f.draw.sample(f.rows, f.size // 10)))
    return ["calibrate", "run old.toml --out a.jsonl", "run --out b.jsonl", EMPTY_STORE]


def _project(f, labelled):
    def pair(n):
        a, b = f.item(n, n % 2), f.item(n, 1 - n % 2)
        sides = {"output_a": a["output"], "output_b": b["output"]}
        return a | sides | {"human": "ba"[n % 2], "slice": None}

    truth = list(map(f.passes, f.rows))
    f.jsonl("new.jsonl", map(f.item, f.rows, truth))
    f.jsonl("labels.jsonl", f.labelled(labelled))
    f.jsonl("pairs.jsonl", map(pair, labelled))
    f.config("judgekit", "new.jsonl", JUDGES)
    return truth


def tables(f):
    """Scores, verdicts and ratings that other tools made."""
    truth = list(enumerate(map(f.passes, f.rows)))
    for name in range(4):
        f.csv(f"t{name}.csv", "id score slice", ((n, f.passes(n), n % 5) for n in f.rows))
    rows = ((n, t, t ^ f.flip(0.05), n % 12, *f.draw.choices("ab", k=2)) for n, t in truth)
    f.csv("recorded.csv", "id human judge slice winner_ab winner_ba", rows)
    rows = ((n, rater, t ^ f.flip(0.05), n % 12) for n, t in truth for rater in "xyz")
    f.csv("ratings.csv", "id rater label slice", rows)
    logged = {"target": "a", "resps": [["a"]], "filter": "none", "metrics": ["acc"]}
    rows = (
        {"doc_id": n, "doc": {"q": f.text(5, 60)}, "doc_hash": f"{n:012}", "acc": t} | logged
        for n, t in truth
    )
    f.jsonl("samples.jsonl", rows)


def log(f):
    """A judge's verdicts in production, and people's on a twentieth of them."""
    days = [date(2026, 1, 5) + timedelta(day) for day in range(140)]
    texts = [f.text(3, 12) for _ in range(1000)]
    rows = ((n, f.draw.choice(days), n % 3 > 0, n % 7, "Why?", 1, texts[n % 1000]) for n in f.rows)
    f.csv("log.csv", "id time verdict slice input expected output", rows)
    f.csv("regrades.csv", "id human", ((n, (n % 3 > 0) ^ f.flip(0.03)) for n in f.rows[::20]))
    f.jsonl("labels.jsonl", f.labelled(range(200)))
    f.config("judgekit", "labels.jsonl", JUDGES.split("[metrics.better]")[0])
    return ["calibrate"]


def events(f):
    """The events of an A/B test, five to a user."""
    users, arms = (f.draw.randrange(f.size // 5) for _ in f.rows), ("control", "treatment")
    rows = ((u, arms[u % 2], f.flip(0.8), round(f.draw.lognormvariate(6, 0.5), 1)) for u in users)
    f.csv("events.csv", "user variant good ms", rows)


def answers(f):
    """Recorded answers for each grader, in a file of its name."""

    def choice(n):
        options = [f.text(2, 8) for _ in range(4)]
        output = f"{f.text(10, 120)} The answer is {'ABCD'[n % 4 * f.passes(n)]}."
        return {"id": n, "choices": options, "expected": "ABCD"[n % 4], "output": output}

    def math(n):
        output = rf"{f.text(10, 120)} So $\boxed{{\frac{{{n + f.passes(n)}\sqrt{{8}}}}{{4}}}}$."
        return {"id": n, "expected": rf"\frac{{{n + 1}}}{{\sqrt{{2}}}}", "output": output}

    def conversation(n):
        expected = [{"name": "find_order", "arguments": {"order": n + 1 - f.passes(n)}}]
        return {"id": n, "messages": _chat(f, n), "expected": "done", "expected_calls": expected}

    f.jsonl("numeric.jsonl", (f.item(n, f.passes(n)) for n in f.rows))
    for make in (choice, math, conversation):
        f.jsonl(f"{make.__name__}.jsonl", map(make, f.rows))


def _chat(f, n):
    function = {"name": "find_order", "arguments": json.dumps({"order": n})}
    call = {"id": "1", "type": "function", "function": function}
    return [
        {"role": "user", "content": f.text(5, 30)},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": f.text(10, 60)},
        {"role": "assistant", "content": f"<think>{f.text(10, 60)}</think>{f.text(10, 60)} done"},
    ]


def systems(f):
    """Systems that do no work, with a config for each and a baseline."""
    (f.path / "app.py").write_text(APP)
    rows = ({"id": n, "input": f"item {n}", "expected": f"ITEM {n}"} for n in f.rows)
    f.jsonl("items.jsonl", rows)
    f.config("judgekit", "items.jsonl", FUNCTION + EXACT)
    f.config("latency", "items.jsonl", FUNCTION + '[metrics.seconds]\nuse = "latency"')
    f.config("http", "items.jsonl", HTTP + EXACT)
    f.config("variants", "items.jsonl", FUNCTION + EXACT + VARIANTS)
    return ["check --save-baseline", EMPTY_STORE]


def history(f):
    """A store with `size` runs."""
    f.jsonl("items.jsonl", (f.item(n, f.passes(n)) for n in range(200)))
    code = "import judgekit_core as c; h = c.Harness({'n': c.Registry.discover().grader('exact')})"
    return [["-c", f"{code}\nfor _ in range({f.size}): h.run('items.jsonl')"]]


def distilled(f):
    """Labelled outputs to train on, and a classifier that was trained on 300 others."""
    f.jsonl("train.jsonl", f.labelled(f.rows))
    f.jsonl("small.jsonl", f.labelled(range(f.size, f.size + 300)))
    f.jsonl("labels.jsonl", f.labelled(range(f.size + 300, f.size + 600)))
    f.jsonl("items.jsonl", (f.item(n, f.passes(n)) for n in f.rows))
    f.config("classifier", "items.jsonl", CLASSIFIER)
    f.config("cascade", "items.jsonl", CASCADE)
    calibrations = ["calibrate classifier.toml", "calibrate cascade.toml"]
    return ["distill small.jsonl --out small.json", *calibrations, EMPTY_STORE]


def sources(f):
    """Documents with `size` sections in all, and as many traces in Langfuse's format."""
    (f.path / "docs").mkdir()
    for first in f.rows[::10]:
        sections = (
            f"## Part {n}\n\n" + " ".join(f.text(8, 20).capitalize() for _ in range(6))
            for n in range(first, first + 10)
        )
        (f.path / "docs" / f"{first}.md").write_text("\n\n".join(sections))

    def trace(n):
        *asked, answer = _chat(f, n)
        ids = {"id": f"o{n}", "traceId": f"t{n}", "type": "GENERATION"}
        times = {"startTime": "2026-05-18T10:00:00Z", "endTime": "2026-05-18T10:00:02Z"}
        return ids | times | {"input": asked, "output": answer}

    f.jsonl("traces.jsonl", map(trace, f.rows))
