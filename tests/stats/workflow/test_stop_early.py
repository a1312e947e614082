"""`check --stop-early`, the tries that a baseline stores, and the rechecks that a run keeps."""

import json
import shutil
from pathlib import Path

import pytest

from judgekit_core import InputError, load_run
from judgekit_stats import audit, check, compare, gate, gate_runs
from judgekit_stats.estimating.pairs import draw_pairs

APP = """
import json, random
from collections import Counter
from pathlib import Path

HERE, SEEN = Path(__file__).parent, Counter()


async def answer(question):
    state, number = json.loads((HERE / "state.json").read_text()), int(question)
    with (HERE / "calls").open("a") as calls:
        calls.write(".")
    SEEN[state["seed"], number] += 1
    if number in state["flaky"]:
        luck = random.Random(f"{state['seed']} {number} {SEEN[state['seed'], number]}")
        return luck.choice(["yes", "no"])
    return "no" if number in state["broken"] else "yes"
"""
CONFIG = """
dataset = "golden.jsonl"
baseline = "baseline.jsonl"
[system]
use = "python"
function = "counted_app:answer"
in_process = true
[metrics.right]
use = "exact"
[gate]
"""


def project(items, gate="", rare=0, flaky=()):
    """The first `rare` items are a slice. Saves a baseline, and returns the result of that."""
    Path("counted_app.py").write_text(APP)
    Path("judgekit.toml").write_text(CONFIG + gate)
    dataset(range(items), rare)
    system(flaky=flaky, seed=0)
    return check(save_baseline=True)


def dataset(numbers, rare=0):
    rows = (
        {"id": f"q{n}", "input": str(n), "expected": "yes", "slice": "rare" if n < rare else None}
        for n in numbers
    )
    Path("golden.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def system(broken=(), flaky=(), seed=1):
    state = {"broken": list(broken), "flaky": list(flaky), "seed": seed}
    Path("state.json").write_text(json.dumps(state))
    Path("calls").write_text("")


def calls():
    return len(Path("calls").read_text())


def test_a_harmless_change_passes_on_a_few_items(judgekit_cli):
    project(600)
    system()
    done = judgekit_cli("check", "--stop-early", "--json", "--out", "run.jsonl")
    found = json.loads(done.stdout)
    assert (done.exit_code, found["status"], found["stopped_early"]) == (0, "pass", True)
    assert (found["items_run"], found["items_total"]) == (calls(), 600)
    assert calls() <= 150
    assert not any(found["changes"].values())
    assert load_run("run.jsonl").header.skipped == 600 - calls()

    again = judgekit_cli("gate", "baseline.jsonl", "run.jsonl")
    assert "Gate: PASS\n" in again.stdout
    assert f"{calls()} of 600 items ran" in again.stdout
    assert "Removed" not in again.stdout
    assert "unscored" not in again.stdout
    assert gate(compare("baseline.jsonl", "run.jsonl")).status == "pass"
    assert judgekit_cli("report", "baseline.jsonl", "run.jsonl").exit_code == 0
    # These items cannot show that a floor of 100% is met.
    stricter = judgekit_cli("gate", "baseline.jsonl", "run.jsonl", "--min", "1")
    assert (stricter.exit_code, "too few to decide" in stricter.stdout) == (3, True)


def test_a_collapse_blocks_at_the_first_look_and_a_rare_slice_is_still_run():
    project(600, "stop_early = true", rare=10)
    system(broken=range(600))
    assert (check().status, calls() <= 60) == ("fail", True)
    system(broken=range(10))
    result = check()
    assert (result.status, "slice rare" in result.reasons[0]) == ("fail", True)
    system()
    assert (check(stop_early=False).status, calls()) == ("pass", 600)


def test_removed_and_added_items_are_told_from_those_not_run():
    project(400)
    dataset(range(2, 403))
    system(broken=[400, 401, 402])
    result = check(stop_early=True, out="run.jsonl")
    assert (result.status, calls() < 300) == ("warn", True)
    assert (result.changes.removed, len(result.changes.added)) == (["q0", "q1"], 3)
    assert gate_runs("baseline.jsonl", "run.jsonl").reasons == result.reasons
    assert check(stop_early=True, min=0.995).status == "fail"  # only the new items fail


def test_answers_edited_to_match_broken_outputs_still_warn():
    project(1000)
    text = Path("golden.jsonl").read_text()
    Path("golden.jsonl").write_text(text.replace('"expected": "yes"', '"expected": "no"', 2))
    system(broken=[0, 1])
    result = check(stop_early=True)
    assert (result.status, "favour the new outputs" in result.reasons[0]) == ("warn", True)


def test_only_labels_of_this_baseline_make_every_item_run():
    project(300)
    system(broken=range(20))
    check(out="run.jsonl")
    rows = (drawn.row() | {"label": True} for drawn in draw_pairs("baseline.jsonl", "run.jsonl"))
    Path("comparison-labels.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    system()
    assert "Every item ran, because people's labels" in str(check(stop_early=True))
    system(broken=[299])
    check(save_baseline=True)
    assert "Stopped early" in str(check(stop_early=True))


def test_a_partial_run_becomes_a_baseline_by_no_route(judgekit_cli):
    project(300)
    check(stop_early=True, out="run.jsonl")
    shutil.copy("run.jsonl", "baseline.jsonl")
    for words in (
        ["check"],
        ["check", "--baseline", "run.jsonl"],
        ["gate", "run.jsonl", "run.jsonl"],
        ["run", "--regrade", "run.jsonl", "--out", "other.jsonl"],
    ):
        done = judgekit_cli(*words)
        assert (done.exit_code, "stopped early" in done.stderr) == (2, True), words
    for refused in (compare, lambda *runs: audit(runs)):
        with pytest.raises(InputError, match="stopped early"):
            refused("run.jsonl", "run.jsonl")
    assert "Every item ran" in str(check(stop_early=True, save_baseline=True))
    assert load_run("baseline.jsonl").columns.scores["right"] == [1] * 300


def test_with_no_baseline_every_item_runs():
    project(120)
    Path("baseline.jsonl").unlink()
    Path("judgekit.toml").write_text(CONFIG.replace('baseline = "baseline.jsonl"', ""))
    system()
    assert "Every item ran, because there is no baseline" in str(check(stop_early=True))
    assert calls() == 120


def test_a_steady_system_pays_for_thirty_more_calls_and_stores_one_try():
    assert "None of 30 items scored differently" in str(project(100))
    assert (calls(), load_run("baseline.jsonl").header.repeats) == (130, 1)
    before = Path("baseline.jsonl").stat().st_mtime_ns
    system()
    assert "so it is kept" in str(check(save_baseline=True))
    assert (calls(), Path("baseline.jsonl").stat().st_mtime_ns) == (100, before)


@pytest.mark.parametrize(("setting", "tries"), [("", 8), ("rechecks = 0", 1), ("rechecks = 1", 4)])
def test_a_flaky_system_stores_tries_for_rechecks(setting, tries):
    result = project(40, setting, flaky=range(20, 40))
    assert load_run("baseline.jsonl").header.repeats == tries
    assert ("8 tries of each are stored" in str(result)) == (not setting)


@pytest.mark.parametrize("early", [False, True])
def test_the_saved_run_keeps_its_rechecks(early):
    project(150, flaky=range(130, 150))
    system(broken=range(0 if early else 7), flaky=range(130, 150))
    result = check(stop_early=early, out="run.jsonl")
    again = gate_runs("baseline.jsonl", "run.jsonl")
    assert result.comparison.metrics["right"].rounds
    assert (again.status, again.reasons) == (result.status, result.reasons)
    assert again.rows() == result.rows()
    if not early:  # against another baseline they would be of the wrong items
        check(save_baseline=True, repeats=1)
        assert not compare("baseline.jsonl", "run.jsonl").metrics["right"].rounds


def test_a_damaged_record_is_refused():
    project(300)
    check(stop_early=True, out="run.jsonl")
    text = Path("run.jsonl").read_text()
    Path("run.jsonl").write_text(text.replace('"sample":[', '"sample":[9999,', 1))
    with pytest.raises(InputError, match="line 1: its record of the check is damaged"):
        gate_runs("baseline.jsonl", "run.jsonl")


@pytest.mark.parametrize("baseline", [True, False])
def test_a_system_that_raises_on_every_item_is_blocked_however_few(baseline):
    project(3)
    if not baseline:
        Path("baseline.jsonl").unlink()
        Path("judgekit.toml").write_text(CONFIG.replace('baseline = "baseline.jsonl"', ""))
    Path("state.json").write_text("{}")
    result = check()
    assert (result.status, "No item got an output." in result.reasons) == ("fail", True)


JUDGES = """
from judgekit_core import Verdict


class Cheap:
    def judge(self, output, example, session):
        return Verdict("good" in output, confidence=0.95)


class Dear:
    def judge(self, output, example, session):
        with open("calls", "a") as calls:
            calls.write("." * example.id.isdigit())
        return Verdict("good" in output and "trick" not in output)
"""
CASCADE = """
dataset = "golden.jsonl"
[metrics.right]
use = "cascade"
first = { use = "staged_judges:Cheap" }
then = { use = "staged_judges:Dear" }
labels = "labels.jsonl"
"""


@pytest.mark.parametrize(("output", "status"), [("good too", "pass"), ("good trick", "fail")])
def test_a_cascade_audits_once_before_the_verdict_stands(output, status):
    def write(name, rows):
        Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))

    Path("staged_judges.py").write_text(JUDGES)
    Path("judgekit.toml").write_text(CASCADE)
    labels = ((n, n % 2 == 0) for n in range(80))
    write(
        "labels.jsonl",
        ({"id": f"l{n}", "output": f"{'good' * ok} {n}", "human": ok} for n, ok in labels),
    )
    write("golden.jsonl", ({"id": n, "input": n, "output": "good"} for n in range(1000)))
    check(save_baseline=True)
    write("golden.jsonl", ({"id": n, "input": n, "output": output} for n in range(1000)))
    Path("calls").write_text("")
    result = check(stop_early=True)
    ran = result.report().data["items_run"]
    assert (result.status, ran <= 200) == (status, True)
    assert calls() == (30 if status == "pass" else ran)


PAID = """
from judgekit_core import Answer, Registry, Request

MODEL = Registry.discover().model("scripted")


class Paid:
    async def generate(self, example, session):
        await session.ask(MODEL, Request(example.input))
        return Answer("yes" if (int(example.input) + session.repeat) % 2 else "no", cost={cost})
"""
BUDGETS = [(None, 0, 8), (280, 0, 4), (90, 0, 1), (70, 0, 1), (None, 0.05, 2)]


@pytest.mark.parametrize(("budget", "cost", "tries"), BUDGETS)
def test_saving_stores_the_tries_that_the_budget_allows(budget, cost, tries):
    Path("paid_app.py").write_text(PAID.format(cost=cost))
    python = 'use = "python"\nfunction = "counted_app:answer"\nin_process = true'
    Path("judgekit.toml").write_text(CONFIG.replace(python, 'use = "paid_app:Paid"'))
    dataset(range(60))
    result = check(save_baseline=True, max_calls=budget)
    assert (result.status, load_run("baseline.jsonl").header.repeats) == ("pass", tries)
    assert ("budget" in " ".join(result.notes[:-1])) == (tries < 8)
    assert "so it is kept" in str(check(save_baseline=True))


@pytest.mark.parametrize(("lowered", "status"), [(0, "pass"), (150, "fail")])
def test_a_rating_with_repeats_stops_with_the_full_checks_verdict(write_jsonl, lowered, status):
    Path("stars.py").write_text("def stars(output, example):\n    return int(output)\n")
    metric = '[metrics.stars]\nuse = "stars:stars"\nkind = "rating"\nbounds = [1, 5]\n'
    Path("judgekit.toml").write_text(f'dataset = "rated.jsonl"\nrepeats = 2\n{metric}')
    for count, options in ((0, {"save_baseline": True}), (lowered, {"stop_early": True})):
        rows = [{"id": n, "output": str(3 + n % 3 - 2 * (n < count))} for n in range(600)]
        write_jsonl("rated.jsonl", rows)
        result = check(**options)
    assert result.status == check().status == status
    assert result.comparison.candidate.header.skipped
