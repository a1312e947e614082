"""The labels file: what goes into it, who can read it, and what it survives."""

import csv
import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import pytest

from judgekit_core.api.errors import CannotFinish, InputError
from judgekit_core.tables.reader import read_rows
from judgekit_core.tables.writer import write_sheet
from judgekit_judges.labelling.project import label, open_sitting
from judgekit_judges.labelling.queue import Mark
from judgekit_stats.labels import read_labels

SYSTEM = '[system]\nuse = "python"\nfunction = "{}:answer"\n'


@pytest.fixture
def result(judgekit_cli):
    def run(*words):
        done = judgekit_cli(*words, "--json")
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout)

    return run


def ids(sitting):
    return [item["id"] for item in sitting.items]


@pytest.mark.parametrize("stratify", [False, True])
def test_calibrate_estimate_and_agreement_read_the_file_as_it_is(
    project, draft_run, label_truly, result, stratify
):
    project()
    draft_run()
    ann = open_sitting(rater="ann", sources=["run.jsonl"], stratify=stratify)
    label_truly(ann)
    bob = open_sitting(rater="bob", size=40)
    assert ids(bob) == ids(ann)[:40]
    assert bob.marks == {}
    label_truly(bob)

    labels = read_labels("labels.jsonl")
    passes, weights = [item.label for item in labels], [item.weight or 2 for item in labels]
    assert sum(weights) == pytest.approx(200)
    card = result("calibrate")
    assert (card["usable"], card["n"], card["human_kappa"]["value"]) == (True, 100, 1)
    estimate = result("estimate", "run.jsonl", "labels.jsonl")
    assert estimate["estimate"]["low"] < 0.75 < estimate["estimate"]["high"]
    assert estimate["overall"]["labels_alone"]["value"] == pytest.approx(fmean(passes, weights))
    assert estimate["warnings"] == []
    assert result("agreement", "labels.jsonl")["fleiss_kappa"] == 1
    if stratify:
        assert fmean(passes) < 0.68
        assert "The estimates use the sampling weights; the counts do not." in card["notes"]


def test_pairs_stand_in_random_order_and_make_a_pairwise_card(
    pairwise_project, label_truly, result, read_jsonl
):
    ann = open_sitting(rater="ann", sources=["old.jsonl", "new.jsonl"])
    bob = open_sitting(rater="bob")
    label_truly(ann)
    label_truly(bob)
    firsts = [row["shown_first"] for row in read_jsonl("labels.jsonl") if "rater" in row]
    assert 18 < firsts[:60].count("a") < 42
    assert firsts[:60] != firsts[60:]
    winners = {item.id: item.label for item in read_labels("labels.jsonl")}
    assert winners == {f"q{n}": "b" if n % 4 else "a" for n in range(60)}
    assert open_sitting(rater="ann").marks == ann.marks
    card = result("calibrate")
    assert (card["usable"], card["kappa"]) == (True, 1)
    assert result("agreement", "labels.jsonl")["fleiss_kappa"] == 1


def test_a_system_is_asked_once_for_the_sample_alone_with_no_card(project):
    project(more=SYSTEM.format("fickle"))
    Path("fickle.py").write_text(
        "import os\ndef answer(question):\n"
        "    with open('calls', 'a') as calls:\n        calls.write('.')\n"
        "    return os.urandom(4).hex()\n"
    )
    ann, bob = open_sitting(rater="ann", size=20), open_sitting(rater="bob")
    assert ann.items == bob.items
    assert len(Path("calls").read_text()) == 20
    grown = open_sitting(rater="ann", size=30)
    assert grown.items[:20] == ann.items
    assert len(set(ids(grown))) == 30
    assert "cannot tell whether it has changed" in grown.notes[0]


def test_a_sample_does_not_grow_once_the_system_has_changed(project):
    project(more=SYSTEM.format("edited"))
    Path("edited.py").write_text("def answer(question):\n    return 'one'\n")
    open_sitting(rater="ann", size=3)
    Path("edited.py").write_text("def answer(question):\n    return 'another'\n")
    with pytest.raises(InputError, match="the system has changed"):
        open_sitting(rater="ann", size=6)
    assert len(open_sitting(rater="ann").items) == 3


def test_a_sample_does_not_grow_after_a_change_in_an_unwatched_file(project):
    project(more=SYSTEM.format("reading"))
    Path("reading.py").write_text(
        "from pathlib import Path\ndef answer(question):\n    return Path('reply').read_text()\n"
    )
    Path("reply").write_text("one")
    open_sitting(rater="ann", size=3)
    assert open_sitting(rater="ann", size=5).notes == []
    Path("reply").write_text("another")
    with pytest.raises(InputError, match="now gets another output"):
        open_sitting(rater="ann", size=8)
    assert len(open_sitting(rater="ann").items) == 5


def test_a_crash_in_a_run_stays_in_the_sample(project, draft_run):
    project(8, project.config.replace("[metrics", SYSTEM.format("brittle") + "[metrics"))
    Path("brittle.py").write_text("def answer(question):\n    return 1 / int(question[0])\n")
    draft_run()
    outputs = {i["id"]: i["output"] for i in open_sitting(rater="a", sources="run.jsonl").items}
    assert (len(outputs), outputs["q0"], outputs["q1"]) == (8, "", "1.0")


def test_it_resumes_with_labels_skips_notes_and_undos(project):
    project()
    ann = open_sitting(rater="Ann")
    ann.record({0: Mark("pass"), 1: Mark("skip", "unsure"), 2: Mark("fail"), 3: Mark("pass")})
    ann.record({2: Mark(), 3: Mark("fail", "on second thoughts")})
    again = open_sitting(rater=" ann ")
    assert (again.rater, again.marks) == ("Ann", ann.marks)
    assert [item.label for item in read_labels("labels.jsonl")][:4] == [True, None, None, False]
    assert "labelled 2 of 100" in again.report().summary


def test_a_label_is_synced_and_a_failed_write_leaves_no_trace(project, monkeypatch):
    project()
    sitting, synced = open_sitting(rater="ann"), []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_size))
    sitting.record({0: Mark("pass")})
    before = Path("labels.jsonl").read_bytes()
    assert synced == [len(before)]

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(CannotFinish, match="Free some space"):
        sitting.record({1: Mark("pass")})
    assert (Path("labels.jsonl").read_bytes(), list(sitting.marks)) == (before, [0])


def test_a_line_torn_at_any_byte_loses_nothing_else(project):
    project(3)
    open_sitting(rater="ann").record({0: Mark("pass"), 1: Mark("fail", "naïve")})
    other, path = open_sitting(rater="bob"), Path("labels.jsonl")
    whole = path.read_bytes()
    start = whole.rindex(b"\n", 0, -1) + 1
    for end in [*range(start + 1, len(whole) - 1, 23), whole.index("ï".encode()) + 1]:
        path.write_bytes(whole[:end])
        resumed = open_sitting(rater="ann")
        assert resumed.marks == {0: Mark("pass")}
        assert "labels.jsonl.torn" in resumed.notes[0]
        assert Path("labels.jsonl.torn").read_bytes().endswith(whole[start:end] + b"\n")
    path.write_bytes(whole[:30])  # in the very first row
    assert open_sitting(rater="ann").items == other.items
    for end, votes in ((-9, 2), (-1, 3)):  # while another rater is at work
        path.write_bytes(whole[:end])
        other.record({2: Mark("pass")})
        assert sum(len(item.by_rater) for item in read_labels(path)) == votes


def test_two_processes_share_one_sample_and_one_file(project):
    project()
    script = (
        "import sys\nfrom judgekit_judges.labelling.project import open_sitting\n"
        "from judgekit_judges.labelling.queue import Mark\n"
        "print(flush=True), input()\nsitting = open_sitting(rater=sys.argv[1], size=50)\n"
        "for n in range(50): sitting.record({n: Mark('pass', 'x' * 9000)})"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    raters = [subprocess.Popen([sys.executable, "-c", script, name], **pipes) for name in "ab"]
    for rater in raters:
        rater.stdout.readline()
    for rater in raters:
        os.write(rater.stdin.fileno(), b"\n")
    for rater in raters:
        rater.communicate(timeout=60)
    assert [item.by_rater for item in read_labels("labels.jsonl")] == [{"a": True, "b": True}] * 50
    assert len(Path("labels.jsonl").read_bytes().splitlines()) == 150


@pytest.mark.parametrize("name", ["labels.csv", "labels.xlsx", "labels.jsonl"])
def test_a_file_of_the_users_own_is_never_written_to(project, name):
    project(config=project.config.replace("labels.jsonl", name))
    write_sheet(name, [{"id": "mine", "output": "4", "human": "pass"}])
    before = Path(name).read_bytes()
    sitting = open_sitting(rater="ann")
    sitting.record({0: Mark("pass")})
    assert 'set labels = "labels.labelled.jsonl"' in sitting.notes[1]
    assert open_sitting(rater="ann").marks == {0: Mark("pass")}
    with pytest.raises(InputError, match="Name a new one"):
        open_sitting(rater="ann", labels=name)
    assert Path(name).read_bytes() == before


def test_samples_that_would_bias_each_other_are_not_mixed(project, draft_run, write_jsonl):
    rows = project()
    draft_run()
    open_sitting(rater="ann", sources=["run.jsonl"], stratify=True, size=20)
    open_sitting(rater="ann", labels="random.jsonl")
    before = Path("labels.jsonl").read_bytes()
    for problem, arguments in {
        "cannot grow": {"size": 30, "sources": ["run.jsonl"]},
        "another --from": {"size": 30},
        "other items": {"sources": [rows[:150]]},
        "other outputs": {"sources": [[row | {"output": "New."} for row in rows]]},
        "not stratified": {"labels": "random.jsonl", "stratify": True},
    }.items():
        with pytest.raises(InputError, match=f"{problem}.*--labels"):
            open_sitting(rater="bob", **arguments)
    assert len(open_sitting(rater="bob", sources=["run.jsonl"], stratify=True).items) == 20
    assert Path("labels.jsonl").read_bytes() == before


def test_a_panels_disagreements_are_queued_and_kept_off_the_card(
    project, draft_run, label_truly, result
):
    judge = '{{ use = "pointwise", rubric = "rubric.md", model = {{ use = "scripted", {} }} }}'
    models = ['pass_if = "It"', 'pass_if = "is"', 'pass_if = "is.*[^8][.]"']
    judges = ", ".join(map(judge.format, models))
    head = project.config.partition("use =")[0]
    project(config=f'{head}use = "panel"\nlabels = "labels.jsonl"\njudges = [{judges}]\n')
    with pytest.raises(InputError, match="no disagreements"):
        open_sitting(rater="ann", disagreements=True)
    draft_run()
    label_truly(open_sitting(rater="ann"))
    disputed = open_sitting(rater="ann", disagreements=True)
    assert [item["output"][-2:] for item in disputed.items] == ["8."] * 30
    label_truly(disputed)
    assert len(open_sitting(rater="ann", disagreements=True).marks) == 30
    assert result("calibrate")["n"] == 100


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_a_filled_sheet_reads_back_with_its_weights(project, draft_run, result, name):
    project()
    draft_run()
    result("label", "--rater", "ann", "--from", "run.jsonl", "--stratify", "--export", name)
    rows = [row for _, row in read_rows(name)]
    assert set(rows[0]) == {"id", "input", "answer", "output", "rater", "sampling", "judgekit_key"}
    for row in rows:  # as a person leaves it: sorted, with ids that the spreadsheet has mangled
        row |= {"id": "Jan-07", "label": "No" if row["output"] == "No idea." else " PASS"}
    write_sheet(name, sorted(rows, key=lambda row: row["input"]))
    assert result("label", "--rater", "ann", "--import", name)["labelled"] == 100
    labels = read_labels("labels.jsonl")
    assert all(i.weight and i.label == (i.example.output != "No idea.") for i in labels)
    assert "0 of them new" in label(rater="ann", from_sheet=name).notes[0]
    with pytest.raises(InputError, match="may hold labels"):
        label(rater="ann", to_sheet=name)


def test_a_sheet_has_no_formula_and_is_read_whole_or_not_at_all(project):
    project()
    label(
        rater="ann",
        sources=[[{"input": "@A1", "output": "=1+1"}, {"output": "-2"}]],
        to_sheet="s.csv",
    )
    with Path("s.csv").open(encoding="utf-8-sig") as file:
        assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader(file) for cell in row)
    first, second = (row for _, row in read_rows("s.csv"))
    write_sheet("s.csv", [first | {"label": "pass"}, second | {"label": "maybe"}])
    with pytest.raises(InputError, match="line 3: 'maybe' is not a label"):
        label(rater="ann", from_sheet="s.csv")
    with pytest.raises(InputError, match=r"line 2: .* not in bob's queue"):
        label(rater="bob", from_sheet="s.csv")
    assert not any(item.by_rater for item in read_labels("labels.jsonl"))


def test_an_old_sheet_does_not_undo_a_later_correction(project):
    project()
    open_sitting(rater="ann", size=3).record({0: Mark("pass"), 1: Mark("pass")})
    label(rater="ann", to_sheet="s.csv").record({0: Mark("fail")})
    first, *others = (row for _, row in read_rows("s.csv"))
    write_sheet("s.csv", [first, *(row | {"label": "fail"} for row in others)])
    assert [row["label"] for row in label(rater="ann", from_sheet="s.csv").rows()] == ["fail"] * 3


def test_a_sheet_of_pairs_is_mapped_back_to_a_and_b(pairwise_project):
    label(rater="ann", sources=["old.jsonl", "new.jsonl"], to_sheet="s.csv")
    rows = [row for _, row in read_rows("s.csv")]
    picks = ["second" if row["first"] == "No idea." else "first" for row in rows]
    write_sheet("s.csv", [row | {"label": pick} for row, pick in zip(rows, picks, strict=True)])
    assert label(rater="ann", from_sheet="s.csv").report().data["labels"] == {"b": 45, "a": 15}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--rater", " "], "not a valid rater name"),
        (["--size", "0"], "from 1 to 5,000"),
        (["--from", "nowhere.jsonl"], "cannot read it"),
        (["--from", "golden.jsonl"] * 3, "give --from once"),
        (["--disagreements"], "not a panel"),
        (["--metric", "rihgt"], "Did you mean 'right'"),
    ],
)
def test_bad_input_gets_one_message_and_writes_no_labels(project, judgekit_cli, words, message):
    project()
    done = judgekit_cli("label", "--rater", "ann", "--export", "s.csv", *words)
    assert (done.exit_code, message in done.stderr) == (2, True), done.output
    assert not Path("labels.jsonl").exists()


def test_keys_stay_out_of_the_file(project, monkeypatch):
    project()
    monkeypatch.setenv("SOME_API_KEY", "not-a-real-key-123")
    open_sitting(rater="ann", sources=[[{"output": "it is not-a-real-key-123"}]])
    assert "not-a-real-key" not in Path("labels.jsonl").read_text()


def test_the_stored_format_resumes_and_a_newer_one_is_refused(project):
    project()
    shutil.copy(Path(__file__).parents[2] / "formats" / "labelling-1.jsonl", "labels.jsonl")
    marks = open_sitting(rater="first").marks
    assert marks == {0: Mark("pass"), 1: Mark("skip", "unsure"), 2: Mark()}
    Path("labels.jsonl").write_text('{"format_version": 2, "drawn_from": "a", "label": null}\n')
    with pytest.raises(InputError, match="Upgrade judgekit"):
        open_sitting(rater="first")
