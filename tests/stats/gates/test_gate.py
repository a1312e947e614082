"""What the gates decide."""

import itertools
import json
from pathlib import Path

import attrs
import numpy as np
import pytest
from scipy import stats

from judgekit_core import (
    Decision,
    Example,
    Header,
    InputError,
    Item,
    JudgeNotCalibrated,
    Metric,
    Run,
)
from judgekit_core.results import Try
from judgekit_stats import compare, gate
from judgekit_stats.conformance import check_gate


def moved(items, worse, better=0, **options):
    """The first items get worse, and the last get better."""
    old = {id: int(id < items - better) for id in range(items)}
    return compare(old, {id: int(id >= worse) for id in old}, **options)


@attrs.frozen
class Always:
    status: str = "pass"

    def decide(self, comparison):
        return Decision(self.status, ["as always"])


@pytest.mark.parametrize(
    ("items", "worse", "better", "status", "words"),
    [
        (10, 3, 0, "warn", "not distinguishable at n = 10"),
        (20, 6, 0, "warn", "under 30 items needs stronger evidence"),
        (8, 6, 1, "warn", "not distinguishable"),
        (10, 6, 0, "fail", "fell by 60.0 points"),
        (40, 2, 0, "warn", "fell by 5.0 points"),
        (150, 12, 7, "pass", "not distinguishable at n = 150"),
        (29, 8, 0, "fail", "fell by 27.6 points"),
        (42, 6, 0, "fail", "fell by 14.3 points"),
        (42, 5, 0, "warn", "not distinguishable at n = 42"),
        (200, 6, 0, "fail", "fell by 3.0 points"),
        (1000, 20, 0, "warn", "under the margin of 3.0 points"),
        (150, 0, 0, "pass", "could have caught is about 4.0 points"),
        (150, 0, 20, "pass", "got better"),
    ],
)
def test_size_and_evidence(items, worse, better, status, words):
    result = gate(moved(items, worse, better))
    assert result.status == status
    assert words in result.reasons[0]


def test_a_flat_total_does_not_hide_a_slice():
    result = gate(moved(120, 12, 12, slices={i: "hard" if i < 30 else "easy" for i in range(120)}))
    assert (result.status, result.comparison.difference.value) == ("fail", 0)
    assert "slice hard" in result.reasons[0]
    assert [row["slice"] for row in result.rows() if row["status"] == "fail"] == ["hard"]


def test_a_small_slice_blocks_only_on_overwhelming_evidence():
    slices = {i: "few" if i < 14 else "rest" for i in range(300)}
    result = gate(moved(300, 6, 0, slices=slices))
    assert result.status == "warn"
    assert any("slice of under 15 items" in reason for reason in result.reasons)
    assert gate(moved(300, 12, 12, slices=slices)).status == "fail"


def test_a_collapse_never_passes_though_it_is_one_cluster():
    assert gate(moved(100, 50, clusters={id: id // 50 for id in range(100)})).status == "warn"


def test_a_cluster_is_one_piece_of_evidence():
    assert gate(moved(100, 20)).status == "fail"
    assert gate(moved(100, 20, clusters={id: id // 10 for id in range(100)})).status == "warn"


def test_rechecks_sharpen_and_clear():
    noise = {id: [(1, 0), (0, 1), (0, 1)] for id in range(7, 10)}
    noise |= {id: [(1, 0)] for id in range(96, 100)}
    broken = {id: [(1, 0)] * 3 for id in range(7)}
    assert gate(moved(100, 10, 4)).status == "warn"
    assert gate(moved(100, 10, 4, rechecks=noise | broken)).status == "fail"
    luck = {id: [(0, 1), (1, 1), (0, 0)] for id in range(6)}
    assert gate(moved(42, 6, rechecks=luck)).status == "pass"


@pytest.mark.parametrize("use", ["default", "threshold", Always()])
def test_unscored_cannot_pass(use):
    old, new = dict(enumerate([1, 1, 1, 0, 0])), dict(enumerate([1, 1, 1, None, None]))
    result = gate(compare(old, new), use)
    assert (result.status, result.report().exit_code) == ("fail", 3)
    assert "3 of 5" in result.reasons[0]
    assert "got better" not in str(result)
    assert gate(compare(old, new), use, max_unscored={"score": 0.4}).finished


def test_floors_count_unscored_as_failed_and_a_score_on_the_floor_meets_it():
    old = dict.fromkeys(range(100), 1)
    comparison = compare(old, old | {0: None, 1: None, 2: 0})
    assert gate(comparison, min=0.97).status == "pass"
    assert "2 unscored counted as failed" in gate(comparison, min=0.975).reasons[0]


def test_mandatory_slices():
    comparison = moved(100, 1, slices={id: "legal" if id < 5 else "chat" for id in range(100)})
    assert gate(comparison, mandatory={"legal": 0.8}).status == "pass"
    assert gate(comparison, mandatory={"legal": {"score": 1}}).status == "fail"
    assert gate(comparison, mandatory={"safety": 0.5}).status == "fail"


def test_margins():
    assert gate(moved(100, 10), max_drop=0.2).status == "warn"
    assert gate(moved(1000, 20), max_drop={"score": 0.01}).status == "fail"
    assert gate(moved(10, 1), "threshold", max_drop=0.1).status == "pass"
    assert gate(moved(10, 2), "threshold", max_drop=0.1).status == "fail"


def test_lower_is_better_on_its_own_scale():
    fast = {id: 200 + id for id in range(60)}
    slow, close = ({id: ms * by for id, ms in fast.items()} for by in (1.2, 1.01))
    assert gate(compare(fast, slow, lower_is_better=True)).status == "fail"
    assert gate(compare(fast, close, lower_is_better=True)).status == "warn"
    assert gate(compare(slow, fast, lower_is_better=True)).status == "pass"
    assert gate(compare(fast, fast, lower_is_better=True), max=220).status == "fail"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"min": {"scor": 0.5}}, "Did you mean 'score'"),
        ({"max_drop": 5}, "Write 5% as 0.05"),
        ({"max_drop": -0.03}, "0 or more"),
        ({"min": float("nan")}, "finite"),
        ({"max": 0.5}, "higher is better"),
        ({"max_unscored": 5}, "Write 5% as 0.05"),
        ({"minimum": 0.5}, "unknown setting"),
    ],
)
def test_a_limit_that_could_not_work_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        gate(moved(40, 1), **settings)


def test_zero_is_called_out():
    nothing = dict.fromkeys(range(40), 0)
    assert "configuration error" in gate(moved(40, 40)).reasons[0]
    assert gate(compare(nothing, nothing)).status == "warn"
    assert gate(compare(nothing, nothing, lower_is_better=True)).status == "pass"


def test_only_draft_scores_cannot_be_gated_and_imported_ones_are_marked():
    trusted, draft, imported = (
        Run.of(Header(metrics={"m": Metric({}, trust)}), [Item("a", scores={"m": 1})])
        for trust in ("calibrated", "draft", "imported")
    )
    for sides in (trusted, draft), (draft, trusted):
        with pytest.raises(JudgeNotCalibrated, match="draft"):
            gate(compare(*sides), Always())
    assert "not calibrated here" in str(gate(compare(imported, imported)))


def test_conformance(registry):
    check_gate(registry.gate("default"))
    check_gate(registry.gate("threshold", max_drop=0.05))
    with pytest.raises(AssertionError, match="must not pass"):
        check_gate(Always("pass"))
    with pytest.raises(AssertionError, match="must not block"):
        check_gate(Always("fail"))


@pytest.mark.parametrize("sizes", [(6, 6, 6), (8, 7, 3), (4, 9, 14)])
def test_the_budget_holds_exactly_across_slices(sizes):
    """The chance of a block, summed over every way that the changed items could have gone."""
    slices = {(s, i): f"s{s}" for s in range(3) for i in range(30)}
    layout = compare(slices.fromkeys(slices, 1), slices.fromkeys(slices, 1), slices=slices)
    chance = 0
    for worse in itertools.product(*(range(size + 1) for size in sizes)):
        lost = np.array([i < w for w in worse for i in range(30)])
        changed = np.array([i < size for size in sizes for i in range(30)])
        sides = [(lost | ~changed)[:, None] * 1.0, ~lost[:, None] * 1.0]
        scores = attrs.evolve(layout.metrics["score"], baseline=sides[0], candidate=sides[1])
        if gate(attrs.evolve(layout, metrics={"score": scores})).status == "fail":
            chance += stats.binom.pmf(worse, sizes, 0.5).prod()
    assert 0.01 < chance <= 0.028


@pytest.mark.parametrize("slices", [None, {id: id % 5 for id in range(150)}])
def test_without_rechecks_it_blocks_the_whole_set_as_the_textbook_does(slices):
    for worse, better in itertools.product(range(1, 30), range(0, 16, 3)):
        sure = stats.binomtest(worse, worse + better).pvalue < 0.05
        textbook = sure and (worse - better) / 150 >= 0.03
        whole = gate(moved(150, worse, better, slices=slices)).rows()[0]
        assert (whole["status"] == "fail") == textbook


def test_a_slice_spelt_two_ways_is_one_slice():
    names = ["Café", "cafe\u0301"] * 10 + ["rest"] * 100
    old = [{"id": id, "score": id < 108, "slice": name} for id, name in enumerate(names)]
    new = [row | {"score": row["id"] >= 12} for row in old]
    for comparison in compare(old, new), moved(120, 12, 12, slices=dict(enumerate(names))):
        assert "slice Café fell by 60.0 points" in gate(comparison).reasons[0]
        assert gate(comparison).status == "fail"


def test_a_flaky_item_does_not_shrink_the_smallest_drop_that_could_be_caught():
    assert "about 15.0 points" in gate(moved(40, 1, rechecks={0: [(1, 0), (1, 1)]})).reasons[0]
    steady = {id: [(1, 0)] * 3 for id in range(6)}
    assert [gate(moved(40, n, rechecks=steady)).status for n in (5, 6)] == ["warn", "fail"]


@pytest.mark.parametrize("name", ["slices", "clusters", "rechecks"])
def test_what_is_not_a_mapping_is_named(name):
    with pytest.raises(InputError, match=f"{name} is a list"):
        moved(2, 1, **{name: ["a", "b"]})


def test_rechecks_of_unequal_lengths():
    rechecks = {0: [], 1: [(1, None), (0, 1)], 2: [(1, 0)] * 3, 9: [(1, 0)]}
    scores = moved(40, 3, rechecks=rechecks).metrics["score"]
    assert scores.losses[[0, 1, 2, 9]].tolist() == [1, 0, 1, 0]
    assert [len(pairs) for pairs in scores.rounds.values()] == [1, 2, 4]


def test_a_worse_item_shows_the_output_and_reason_of_its_worst_try():
    good, bad = Try("Paris", {"m": 1}), Try("No idea", {"m": 0}, {"m": "is not the answer"})
    header = Header(metrics={"m": Metric({})}, repeats=2)
    runs = (Run.of(header, [Item.of(Example("a", "?"), [good, last])]) for last in (good, bad))
    assert "“No idea” is not the answer" in " ".join(compare(*runs).report().markdown().split())


def test_real_reruns_of_one_agent_block_no_pair(data, read_jsonl):
    rows = read_jsonl(data / "tau_airline" / "rewards.jsonl")
    runs = [{r["id"]: r["score"] for r in rows if r["trial"] == trial} for trial in range(4)]
    statuses = [gate(compare(*pair)).status for pair in itertools.permutations(runs, 2)]
    assert len(statuses) == 12 and "fail" not in statuses


def test_gaps_that_could_hide_a_block_warn():
    old = dict.fromkeys(range(200), 1)
    two_worse, gaps = old | {0: 0, 1: 0}, dict.fromkeys(range(2, 6))
    assert gate(compare(old, two_worse)).status == "pass"
    for sides in (old, two_worse | gaps), (old | gaps, two_worse | dict.fromkeys(gaps, 0)):
        result = gate(compare(*sides))
        assert result.status == "warn" and "depends on 4 unscored items" in result.reasons[0]
    assert gate(compare(old | gaps, two_worse | gaps)).status == "pass"
    assert gate(compare(old, old | gaps)).status == "pass"


def test_any_gate_is_called_with_no_baseline_and_under_the_floors():
    alone = compare(None, {"a": 1, "b": 0}, slices={"b": "legal"})
    assert gate(alone, Always("fail")).reasons == ["as always"]
    assert gate(alone, Always(), min=0.5).status == "pass"
    assert "under its floor" in gate(alone, Always(), min=0.6).reasons[0]
    assert gate(alone, Always(), mandatory={"legal": 1}).status == "fail"
    assert gate(alone, Always("warn"), min=0.5).status == "warn"


def test_a_gate_named_in_the_project_gets_its_settings_and_the_floors():
    Path("fixed_gate.py").write_text(
        "from judgekit_core import Decision\n"
        "class Fixed:\n"
        "    def __init__(self, status: str): self.status = status\n"
        "    def decide(self, comparison): return Decision(self.status)\n"
    )
    assert gate(moved(10, 1), "fixed_gate:Fixed", status="warn", min=0.9).status == "warn"
    assert gate(moved(10, 2), "fixed_gate:Fixed", status="pass", min=0.9).status == "fail"


def test_a_draft_metric_is_advisory_and_takes_no_limit():
    header = Header(metrics={"right": Metric({}), "tone": Metric({}, "draft")})
    old, new = (
        Run.of(header, [Item(str(n), scores={"right": 1, "tone": tone}) for n in range(40)])
        for tone in (1, 0)
    )
    comparison = compare(old, new, composites={"both": {"all": ["right", "tone"]}})
    result = gate(comparison, min=0.9)
    assert result.status == "pass"
    assert "Advisory, from a draft judge and not gated: tone: 100.0% to 0.0%" in result.reasons[1]
    for limit in {"min": {"tone": 0.5}}, {"max_drop": {"both": 0.1}}:
        with pytest.raises(JudgeNotCalibrated, match="cannot apply to"):
            gate(comparison, **limit)


def test_the_report_counts_reused_outputs():
    header = Header(metrics={"m": Metric({})}, system={"use": "python"}, reused=1)
    run = Run.of(header, [Item("a", scores={"m": 1})])
    report = gate(compare(run, run)).report()
    assert report.data["reused"] == 1 and "reused from earlier runs: 1" in report.markdown()


def test_gsm8k_through_the_commands(data, read_jsonl, write_jsonl, judgekit_cli):
    items = {item["id"]: item for item in read_jsonl(data / "gsm8k" / "items.jsonl")}
    outputs = read_jsonl(data / "gsm8k" / "outputs.jsonl")
    runs = ["175b_verification", "175b_finetuning"]
    for name in runs:
        rows = [items[o["id"]] | {"output": o["output"]} for o in outputs if o["system"] == name]
        judgekit_cli("grade", write_jsonl("in.jsonl", rows), "--grader", "numeric", "--out", name)
    blocked = judgekit_cli("gate", *runs, "--json")
    assert (blocked.exit_code, json.loads(blocked.stdout)["status"]) == (1, "fail")
    found = json.loads(blocked.stdout)["metrics"]["numeric"]
    assert found["difference"] == pytest.approx((301 - 499) / 882)
    assert judgekit_cli("gate", *reversed(runs)).exit_code == 0
    assert judgekit_cli("gate", *reversed(runs), "--min", "numeric=0.6").exit_code == 1
