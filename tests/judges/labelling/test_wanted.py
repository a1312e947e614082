"""`judgekit label` draws what an undecided card asks for. The judges here are scripted."""

import json
from collections import Counter
from pathlib import Path

import pytest

from judgekit_core import InputError
from judgekit_judges import open_sitting
from judgekit_stats.labels import read_labels


@pytest.fixture
def card(judgekit_cli):
    return lambda: json.loads(judgekit_cli("calibrate", "--json").stdout)


def slices(items):
    return Counter(item["slice"] for item in items)


@pytest.mark.parametrize("more", ["", "split = 0.5\n"])
def test_it_draws_the_wanted_labels_once(project, label_truly, card, more):
    project(600, project.config.replace("0.95", "1.0"), more)
    label_truly(open_sitting(rater="ann", size=20))
    first = card()
    assert first["labels_wanted"]
    ann = open_sitting(rater="ann")
    assert slices(ann.items[20:]) == first["labels_wanted"]
    assert open_sitting(rater="bob").items == ann.items
    label_truly(ann, 25)
    assert open_sitting(rater="ann").items == ann.items
    label_truly(ann)
    assert card()["n"] == first["n"] + sum(first["labels_wanted"].values())


def test_labels_in_a_file_of_the_users_own_are_carried_over(
    project, write_jsonl, label_truly, card
):
    rows = project(600)
    write_jsonl("labels.jsonl", [r | {"human": r["output"] != "No idea."} for r in rows[:30]])
    wanted = card()["labels_wanted"]
    ann = open_sitting(rater="ann")
    assert slices(ann.items) == wanted
    label_truly(ann)
    assert open_sitting(rater="ann").items == ann.items
    labels = read_labels("labels.labelled.jsonl")
    assert len(labels) == 30 + sum(wanted.values())
    assert all(item.label == (item.example.output != "No idea.") for item in labels)


@pytest.mark.parametrize("given", [True, False])
def test_failures_come_from_a_run_that_has_more(
    project, write_jsonl, label_truly, card, judgekit_cli, given
):
    rows = project(300, project.config.replace("0.95", "1.0"))
    Path("graded.toml").write_text(
        'dataset = "golden.jsonl"\n[metrics.says]\nuse = "regex"\npattern = "It is.*"\n'
    )
    for name, every in (("old.jsonl", 2), ("new.jsonl", 100)):
        texts = [f"It is {2 * n}." if n % every else "No idea." for n in range(300)]
        write_jsonl("golden.jsonl", [r | {"output": x} for r, x in zip(rows, texts, strict=True)])
        assert judgekit_cli("run", "graded.toml", "--out", name).exit_code == 0
    label_truly(open_sitting(rater="ann"))
    wanted = card()["labels_wanted"]
    options = {"sources": ["new.jsonl", "old.jsonl"] * given, "wanted": given}
    ann = open_sitting(rater="ann", **options)
    new = ann.items[100:]
    assert slices(new) == wanted
    # Random within the run: its passes are drawn too, or the catch rate would be biased.
    assert 0.25 < sum(item["output"] == "No idea." for item in new) / len(new) < 0.75
    label_truly(ann, 105)
    assert open_sitting(rater="ann", **options).items == ann.items
    label_truly(ann)
    assert card()["usable"]


def test_it_says_when_there_are_too_few_outputs_or_no_card(project, label_truly, card):
    project(25)
    label_truly(open_sitting(rater="ann", size=20))
    with pytest.raises(InputError, match="no card of 'right' needs more labels"):
        open_sitting(rater="ann", wanted=True)
    card()
    sitting = open_sitting(rater="ann")
    assert len(sitting.items) > 20
    assert "Too few unlabelled outputs" in " ".join(sitting.notes)


def test_a_sample_of_a_run_is_topped_up_from_that_run(project, draft_run, label_truly, card):
    rows = project(300, project.config.replace("0.95", "1.0"))
    draft_run()
    Path("golden.jsonl").write_text("\n".join(json.dumps(r | {"output": "New."}) for r in rows))
    label_truly(open_sitting(rater="ann", sources=["run.jsonl"], size=20))
    wanted = card()["labels_wanted"]
    new, outputs = open_sitting(rater="ann").items[20:], {r["id"]: r["output"] for r in rows}
    assert len(new) == sum(wanted.values()) > 0
    assert all(item["output"] == outputs[item["id"]] for item in new)
