"""`judgekit rank`, on configs, runs and score tables."""

import json
from pathlib import Path

import pytest

from judgekit_core import Answer, Harness, InputError, JudgeNotCalibrated, Usage, runs
from judgekit_stats import rank, rank_runs

APP = """
from functools import partial
from judgekit_core import Answer, Unscored

def answer(question, right, cost, down=0):
    with open("calls.txt", "a") as calls:
        calls.write(".")
    if int(question) < down:
        raise Unscored("the provider is down")
    return Answer("yes" if int(question) % 100 < right else "no", cost=cost)

large = partial(answer, right=90, cost=0.03)
medium = partial(answer, right=89, cost=0.02)
small = partial(answer, right=30, cost=0.01)
lucky = partial(answer, right=100, cost=0.001, down=40)
"""
DRAFT = """
[metrics.judged]
use = "pointwise"
rubric = "correctness"
draft = true
model = { use = "scripted", pass_if = "no" }
"""


@pytest.fixture
def project(write_jsonl, request):
    module = f"app_{request.node.originalname}"  # in-process modules outlive a test
    Path(f"{module}.py").write_text(APP)
    write_jsonl("items.jsonl", [{"id": n, "input": str(n), "expected": "yes"} for n in range(200)])

    def write(*names, more=""):
        variants = "".join(f'[variants.{n}]\nfunction = "{module}:{n}"\n' for n in names)
        Path("judgekit.toml").write_text(
            'dataset = "items.jsonl"\n[system]\nuse = "python"\nin_process = true\n'
            f'[metrics.correct]\nuse = "exact"\n{more}\n{variants}'
        )

    return write


@pytest.fixture
def tables(write_jsonl):
    return lambda **scores: [
        write_jsonl(f"{name}.jsonl", [{"id": n, "score": s} for n, s in enumerate(values)])
        for name, values in scores.items()
    ]


def test_the_best_the_tied_and_the_cheapest(project, judgekit_cli):
    project("small", "medium", "large")
    done = judgekit_cli("rank", "--json", "--report-html", "page.html")
    found = json.loads(done.stdout)
    assert done.exit_code == 0
    assert (found["best"], found["tied"]) == ("large", ["large", "medium"])
    assert found["cheapest"] == "medium"
    small = found["variants"][-1]
    assert (small["beaten_by"], small["score"]["value"]) == ("large", 0.3)
    assert small["cost"] == pytest.approx(0.01)
    assert small["latency"] > 0
    assert "Quality against cost" in Path("page.html").read_text()


def test_stopping_early_stops_calling_a_loser(project):
    project("small", "medium", "large")
    ranking = rank(stop_early=True)
    ran = {row["variant"]: row["items"] for row in ranking.rows()}
    assert ranking.tied == ["large", "medium"]
    assert ran["small"] < 60 < ran["large"] == 200
    assert len(Path("calls.txt").read_text()) == sum(ran.values())
    skipped = {run.name: run.header.skipped for run in runs().runs}
    assert skipped == {name: 200 - count for name, count in ran.items()}
    with pytest.raises(InputError, match="stopped early"):  # and no older run answers to its name
        rank_runs(["small", "large"])
    assert rank_runs(["medium", "large"]).tied == ranking.tied
    assert f"Stopping early ran {sum(ran.values())} of 600 items" in str(ranking)


@pytest.mark.parametrize("options", [[], ["--stop-early"]])
def test_an_outage_names_no_winner(project, judgekit_cli, options):
    project("large", "lucky")
    done = judgekit_cli("rank", "--json", *options)
    found = json.loads(done.stdout)
    assert (done.exit_code, found["best"], found["cheapest"]) == (3, None, None)
    assert {*found["tied"]} == {"large", "lucky"}


def test_a_draft_judge_is_shown_and_never_ranked_on(project):
    project("small", "large", more=DRAFT)
    with pytest.raises(JudgeNotCalibrated, match="draft judge"):
        rank(by="judged")
    assert not Path("calls.txt").exists()
    ranking = rank()
    assert (ranking.tied, ranking.lineup.objective.name) == (["large"], "correct")
    assert "judged comes from a draft judge" in str(ranking)


def test_a_floor_on_a_draft_does_not_lose_the_ranking(project):
    project("medium", "large", more=DRAFT + "[gate]\nmin = { judged = 0.5 }")
    assert "The gate cannot check large" in rank().notes[0]


@pytest.mark.parametrize("stop_early", [False, True])
def test_a_winner_that_breaks_a_ceiling_is_pointed_out(project, stop_early):
    project("small", "large", more='[metrics.usd]\nuse = "cost"\n[gate]\nmax = { usd = 0.02 }')
    ranking = rank(stop_early=stop_early)
    assert ranking.best == "large"
    assert ranking.notes[0].startswith("But the gate blocks large: usd")


def test_free_variants_are_compared_by_tokens_and_the_cheapest_is_gated():
    items = [{"id": n, "input": n, "expected": "a", "slice": str(n < 20)} for n in range(200)]
    harness = Harness({"right": lambda output, example: output == "a"}, store=None)

    def run(wrong, tokens):
        return harness.run(
            items, lambda n: Answer("ab"[n in wrong], usage=Usage(tokens, 1), cost=0)
        )

    ranking = rank_runs({"long": run(range(50, 60), 900), "short": run(range(14), 100)})
    assert (ranking.best, ranking.cheapest) == ("long", "short")
    assert "the gate blocks a change from long to short: right in slice True" in ranking.notes[0]


def test_the_dry_run_and_the_budget_cover_every_variant(project, judgekit_cli):
    project("small", "large", more=DRAFT)
    assert json.loads(judgekit_cli("rank", "--dry-run", "--json").stdout)["calls"] == 400
    assert not Path("calls.txt").exists()
    assert judgekit_cli("rank", "--max-calls", 250).exit_code == 3  # enough for either alone


def test_tables_are_named_by_their_stems_and_lower_can_be_better(tables, judgekit_cli):
    files = tables(slow=[3 + n % 5 for n in range(60)], quick=[1 + n % 3 for n in range(60)])
    assert "has no declared direction" in str(rank_runs(files))
    for options, best in [([], "slow"), (["--lower-is-better", "score"], "quick")]:
        assert json.loads(judgekit_cli("rank", *files, "--json", *options).stdout)["tied"] == [best]
    assert (
        json.loads(judgekit_cli("rank", *files, "--json", "--unit", "s").stdout)["best"] == "quick"
    )


def test_different_items_need_shared(tables):
    files = tables(a=[1] * 50 + [0] * 50, b=[1] * 40 + [0] * 10, c=[0] * 100)
    with pytest.raises(InputError, match="different items"):
        rank_runs(files)
    ranking = rank_runs(files, shared=True)
    assert [row["score"].value for row in ranking.rows()] == [1, 0.8, 0]


def test_runs_rank_on_the_mean_of_their_metrics_or_on_one():
    metrics = {name: lambda output, example, name=name: name in output for name in "xy"}
    harness, items = Harness(metrics, store=None), [{"id": n, "input": n} for n in range(40)]
    graded = {
        "x": harness.run(items, lambda n: "x"),
        "y": harness.run(items, lambda n: "y" + "x" * (n % 2)),
    }
    assert rank_runs(graded).tied == ["y"]
    assert rank_runs(graded, by="x").tied == ["x"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["a.jsonl"], "two or more"),
        (["a.jsonl", "a.jsonl"], "given twice"),
        (["a.jsonl", "b.jsonl", "--stop-early"], "--stop-early is for a config"),
        (["a.jsonl", "b.jsonl", "--by", "other"], "unknown metric"),
        (["--shared"], "--shared is for run files"),
    ],
)
def test_bad_usage(tables, judgekit_cli, words, message):
    tables(a=[1, 0], b=[1, 1])
    done = judgekit_cli("rank", *words)
    assert (done.exit_code, message in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    ("name", "field", "tied"),
    [("gsm8k", "correct", ["175b_verification"]), ("evouna", "human", ["newbing", "gpt4"])],
)
def test_real_systems(data, read_jsonl, name, field, tied):
    systems = {}
    for row in read_jsonl(data / name / "outputs.jsonl"):
        systems.setdefault(row["system"], {})[row["id"]] = row[field]
    ranking = rank_runs(systems)
    assert ranking.tied == tied
    known = json.loads((data / name / "expected.json").read_text())["systems"]
    for row in ranking.rows():
        figures = known[row["variant"]].get("human", known[row["variant"]])
        assert [row["score"].low, row["score"].high] == pytest.approx(figures["wilson95"])
