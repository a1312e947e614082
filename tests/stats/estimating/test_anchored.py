"""Labels of a comparison, from the draw to the verdict. They are true by construction."""

import re

import attrs
import numpy as np
import pytest

from judgekit_core import Header, InputError, Item, Message, Metric, Run, Scale, ToolCall
from judgekit_stats import draw_pairs, estimate, gate_runs

N = 400


def run_of(outputs, judge=lambda text: True, metric=Metric({}), slices=1):  # noqa: B008
    items = (
        Item(f"q{n}", f"s{n % slices}", text, {"ok": float(judge(text))}, input=str(n))
        for n, text in enumerate(outputs)
    )
    return Run.of(Header(metrics={"ok": metric}), items)


def reworded(bad=lambda n: False, word="fine"):
    """Every even output changes."""
    return [f"good {n}" if n % 2 else f"{'bad' if bad(n) else word} {n}" for n in range(N)]


OLD = run_of([f"good {n}" for n in range(N)])
HARMLESS, BROKEN = run_of(reworded()), run_of(reworded(lambda n: n % 10 == 0))
MISJUDGED = run_of(reworded(), lambda text: not text.endswith("0"))


def labels_for(new, size=None, old=OLD):
    rows = [output.row() for output in draw_pairs(old, new, size=size)]
    return [row | {"label": "bad" not in row["output"]} for row in rows]


def test_the_draw_is_blind_repeatable_and_leaves_out_identical_outputs():
    rows = labels_for(BROKEN, 1000)
    assert sorted(int(row["input"]) for row in rows[::2]) == list(range(0, N, 2))
    assert [row["input"] for row in rows[::2]] == [row["input"] for row in rows[1::2]]
    assert 70 < sum("good" in row["output"] for row in rows[::2]) < 130
    assert labels_for(BROKEN, 30) == rows[:60]
    assert not draw_pairs(OLD, OLD)


def test_the_same_text_after_other_tool_calls_is_another_output():
    def agent(tool, call_id):
        turns = (Message("assistant", "Done.", tool_calls=(ToolCall(tool, {}, call_id),)),)
        return Run.of(OLD.header, [Item("a", None, "Done.", {"ok": 1.0}, messages=turns)])

    assert not draw_pairs(agent("book", "1"), agent("book", "2"))
    assert len(draw_pairs(agent("book", "1"), agent("cancel", "1"))) == 2


def test_a_crash_is_labelled_and_an_outage_or_an_edited_input_is_not():
    edits = [{"output": None}, {"output": None, "outage": True}, {"output": "x", "input": "?"}]
    edits.append({"output": None, "scores": {"ok": None}})
    new = Run.of(OLD.header, [attrs.evolve(OLD.items[n], **e) for n, e in enumerate(edits)])
    assert {row["output"] for row in labels_for(new)} == {"", "good 0"}


def test_a_drop_that_the_judge_misses_is_blocked():
    assert gate_runs(OLD, BROKEN).status == "pass"
    result = gate_runs(OLD, BROKEN, labels=labels_for(BROKEN))
    assert result.status == "fail" and "by people's labels" in result.reasons[0]
    people = result.report().data["people"]["ok"]["estimate"]
    assert people == estimate(BROKEN, labels_for(BROKEN), baseline=OLD).estimate
    assert people.low < -0.1 < people.high


def test_a_drop_that_only_the_judge_sees_passes_but_floors_still_apply():
    labels = labels_for(MISJUDGED)
    assert gate_runs(OLD, MISJUDGED).status == "fail"
    assert gate_runs(OLD, MISJUDGED, labels=labels).status == "pass"
    assert gate_runs(OLD, MISJUDGED, labels=labels, min=0.95).status == "fail"


def test_too_few_labels_never_pass_and_the_advised_size_settles_it():
    few = gate_runs(OLD, HARMLESS, labels=labels_for(HARMLESS, 10))
    assert few.status == "warn"
    size = int(re.search(r"--size (\d+)", few.reasons[0])[1])
    assert gate_runs(OLD, HARMLESS, labels=labels_for(HARMLESS, size)).status == "pass"
    assert gate_runs(OLD, MISJUDGED, labels=labels_for(MISJUDGED, 10)).status == "fail"


@pytest.mark.parametrize("done", [0, 1, 380])
def test_an_unfinished_sample_never_passes(done):
    rows = labels_for(HARMLESS, 200)
    rows[done:] = [row | {"label": None} for row in rows[done:]]
    result = gate_runs(OLD, HARMLESS, labels=rows)
    assert result.status == "warn" and "unfinished" in result.reasons[0]


def test_a_hand_picked_sample_neither_passes_nor_blocks():
    rows = labels_for(BROKEN, 200)
    kind = [row for row in rows if int(row["input"]) % 10]
    assert gate_runs(OLD, BROKEN, labels=kind).status == "warn"
    assert estimate(BROKEN, kind, baseline=OLD).estimate.low < -0.099
    cruel = [row for row in rows if int(row["input"]) % 100 == 0]
    assert gate_runs(OLD, BROKEN, labels=cruel).status == "warn"


def test_labels_for_other_outputs_are_refused():
    labels = labels_for(HARMLESS)
    one_more = run_of(reworded(lambda n: n == 0))
    for old, new in ((OLD, one_more), (OLD, BROKEN), (HARMLESS, OLD)):
        with pytest.raises(InputError, match="none of these labels was drawn for this comparison"):
            gate_runs(old, new, labels=labels)
    with pytest.raises(InputError, match="none of these labels"):
        gate_runs(OLD, HARMLESS, labels=[{"id": "q0", "label": True}])
    with pytest.raises(InputError, match="was edited"):
        gate_runs(OLD, HARMLESS, labels=[row | {"output": "other"} for row in labels])
    with pytest.raises(InputError, match="both runs of a comparison"):
        estimate(HARMLESS, labels)


def test_a_broken_slice_is_blocked_though_the_total_is_flat():
    old = run_of([f"{'bad' if n % 20 == 1 else 'good'} {n}" for n in range(N)], slices=10)
    new = run_of([f"{'bad' if n % 20 == 0 else 'fine'} {n}" for n in range(N)], slices=10)
    result = gate_runs(old, new, labels=labels_for(new, N, old))
    assert result.status == "fail" and result.reasons[0].startswith("ok in slice s0: by people")


def test_labels_that_confirm_the_judges_block_do_not_lift_it():
    old = run_of([f"good {n}" for n in range(N)], slices=20)
    outputs = [f"{'bad' if n % 40 == 0 else 'good'} {n}" for n in range(N)]
    new = run_of(outputs, lambda text: "good" in text, slices=20)
    assert gate_runs(old, new).status == "fail"
    assert gate_runs(old, new, labels=labels_for(new, N, old)).status == "fail"


def test_a_slice_that_only_the_judge_blocks_asks_for_labels_and_then_passes():
    old = run_of([f"good {n}" for n in range(N)], slices=10)
    new = run_of(reworded(), lambda text: int(text.split()[1]) % 40 > 0, slices=10)
    few = gate_runs(old, new, labels=labels_for(new, 40, old))
    [asked] = [reason for reason in few.reasons if "slice s0: by people" in reason]
    size = int(re.search(r"--size (\d+)", asked)[1])
    assert few.status == "fail"
    assert gate_runs(old, new, labels=labels_for(new, size, old)).status == "pass"


def test_where_lower_is_better_more_passes_are_the_drop():
    lower = Metric({}, "calibrated", lower_is_better=True)
    old, new = (run_of([item.output for item in run], metric=lower) for run in (BROKEN, OLD))
    assert gate_runs(old, new, labels=labels_for(new, old=old)).status == "fail"
    assert gate_runs(new, old, labels=labels_for(old, 200, new)).status == "pass"


def test_a_lower_is_better_grader_is_refused_because_no_rubric_says_what_passes():
    old, new = (run_of([text], metric=Metric({}, lower_is_better=True)) for text in "ab")
    with pytest.raises(InputError, match="a label of pass could mean"):
        draw_pairs(old, new)


def test_a_run_that_stopped_early_is_neither_labelled_nor_corrected():
    stopped = attrs.evolve(BROKEN, header=attrs.evolve(BROKEN.header, skipped=1))
    with pytest.raises(InputError, match="stopped early"):
        draw_pairs(OLD, stopped)
    with pytest.raises(InputError, match="stopped early"):
        estimate(stopped, {"q0": True})


def test_the_threshold_gate_applies_its_margin_to_peoples_figure():
    new = run_of(reworded(lambda n: n < 6))
    settings = {"labels": labels_for(new, 200), "use": "threshold"}
    assert gate_runs(OLD, new, max_drop=0.005, **settings).status == "fail"
    assert gate_runs(OLD, new, max_drop=0.01, **settings).status == "pass"


def test_tables_and_quantities_are_refused():
    with pytest.raises(InputError, match="need both runs' outputs"):
        draw_pairs({"a": 1}, {"a": 0})
    timed = run_of(["a"], metric=Metric({}, scale=Scale("quantity", "s")))
    with pytest.raises(InputError, match="not a pass rate"):
        draw_pairs(timed, timed)


def test_a_judge_that_is_harsh_on_the_candidate_rarely_blocks_a_harmless_change():
    generator, alone, anchored = np.random.default_rng(0), [], []
    for _ in range(40):
        old, new = (
            run_of(
                [f"{'bad' if generator.random() < 0.1 else word} {n}" for n in range(150)],
                lambda text, alarm=alarm: "bad" not in text and generator.random() > alarm,
            )
            for word, alarm in (("good", 0.02), ("fine", 0.25))
        )
        alone.append(gate_runs(old, new).status)
        anchored.append(gate_runs(old, new, labels=labels_for(new, 140, old)).status)
    assert alone.count("fail") >= 35 and anchored.count("fail") <= 3
