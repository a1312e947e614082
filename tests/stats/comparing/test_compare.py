"""Pairing two runs, and refusing two that cannot be paired."""

import itertools
import json
import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from judgekit_core import Harness, Header, InputError, Item, Metric, Run, Try
from judgekit_stats import compare

EXACT = Metric({"use": "exact", "version": "1", "settings": {}})


def run_of(scores, metric=EXACT, name="m", inputs=None, **header):
    items = [
        Item(id, None, f"answer {id}", {name: score}, input=(inputs or {}).get(id, id))
        for id, score in scores.items()
    ]
    return Run.of(Header(metrics={name: metric}, **header), items)


def repeated(tries):
    items = [
        Item(id, scores={"m": sum(row) / len(row)}, tries=tuple(Try("", {"m": s}) for s in row))
        for id, row in tries.items()
    ]
    return Run.of(Header(metrics={"m": EXACT}, repeats=len(items[0].tries)), items)


def test_six_worse_of_42():
    old = dict.fromkeys(range(42), 1)
    comparison = compare(old, old | dict.fromkeys(range(6), 0))
    assert comparison.difference.value == pytest.approx(-0.143, abs=5e-4)
    assert comparison.p_value == pytest.approx(stats.binomtest(0, 6).pvalue)
    assert comparison.change().worse == list("012345")


@given(st.lists(st.tuples(st.sampled_from([0, 0.5, 1]), st.sampled_from([0, 0.5, 1])), min_size=1))
def test_swapping_sides_mirrors_and_order_does_not_matter(pairs):
    old, new = (dict(enumerate(side)) for side in zip(*pairs, strict=True))
    forth, back = compare(old, dict(reversed(new.items()))), compare(new, old)
    assert forth.difference.value == pytest.approx(-back.difference.value)
    assert forth.p_value == back.p_value
    assert sorted(forth.change().worse) == sorted(back.change().better)


@pytest.mark.parametrize(("was", "now"), [(0.94, 0.89), (0.5, 0.2), (0.3, 0.9)])
def test_rechecks_leave_the_difference_unbiased(was, now):
    """The exact expectation, over every outcome of one item's three pairs of tries."""
    expectation = 0
    for first, *further in itertools.product(itertools.product((0, 1), repeat=2), repeat=3):
        chance = math.prod(
            (was if a else 1 - was) * (now if b else 1 - now) for a, b in [first, *further]
        )
        rechecks = {"q": further} if first[0] != first[1] else None
        found = compare({"q": first[0]}, {"q": first[1]}, rechecks=rechecks)
        expectation += chance * found.difference.value
    assert expectation == pytest.approx(now - was)


def test_broken_items_are_told_from_flaky_ones():
    old, new = {"a": 1, "b": 1, "c": 0, "d": 1}, {"a": 0, "b": 0, "c": 1, "d": 1}
    rechecks = {"a": [(1, 0), (None, 1)], "b": [(1, 0), (1, 1)], "c": [(0, 1)]}
    items = compare(old, new, rechecks=rechecks).report().data["metrics"]["score"]["items"]
    assert (items["broken"], items["flaky"], items["fixed"]) == (["a"], ["b"], ["c"])


def test_rechecks_of_one_direction_are_called_out():
    old, new = {"a": 1, "b": 0}, {"a": 0, "b": 1}
    assert "one way" in compare(old, new, rechecks={"a": [(1, 1)]}).notes[0]
    assert not compare(old, new, rechecks={"a": [(1, 1)], "b": [(1, 1)]}).notes


def test_unequal_repeats_use_the_first_tries():
    old, new = (
        repeated({"a": [1, 1, 0, 0], "b": [0, 1, 1, 1]}),
        repeated({"a": [1, 1], "b": [0, 1]}),
    )
    assert compare(old, new).difference.value == compare(new, old).difference.value == 0


def test_different_items_are_refused_until_shared():
    old, new = {"a": 1, "b": 1, "c": 1}, {"b": 1, "c": 0, "d": 0}
    with pytest.raises(InputError, match=r"1 only in the baseline \(a\).*\(d\).*--shared"):
        compare(old, new)
    assert compare(old, new, shared=True).difference.value == -0.5
    with pytest.raises(InputError, match="share none"):
        compare({"a": 1}, {"b": 1}, shared=True)


def test_an_id_with_another_input_is_another_item():
    old, new = run_of({"a": 1, "b": 1}), run_of({"a": 0, "b": 1}, inputs={"a": "new question"})
    with pytest.raises(InputError, match=r"1 with another input or expected answer \(a\)"):
        compare(old, new)
    assert compare(old, new, shared=True).change().n == 1


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"metric": Metric({**EXACT.identity, "version": "2"})}, "version was '1' and is now '2'"),
        ({"name": "other"}, "m: only the baseline has it"),
        ({"metric": Metric(EXACT.identity, card={"models": ["v2"]})}, "was v1 and is now v2"),
    ],
)
def test_different_grading_is_refused(new, message):
    old = run_of({"a": 1}, Metric(EXACT.identity, card={"models": ["v1"]}))
    with pytest.raises(InputError, match=f"(?s){message}.*judgekit run --regrade"):
        compare(old, run_of({"a": 1}, **new))


def test_a_spreadsheet_pairs_with_json_and_with_a_run(write_jsonl):
    Path("a.csv").write_text("\ufeff ID ;Score;Slice\r\n7;PASS;x\r\n007;0,5;x\r\n\r\n9;;y\r\n")
    rows = [{"id": "007", "score": 1}, {"id": 7, "score": 0}, {"id": 9, "score": 1}]
    for new in write_jsonl("b.jsonl", rows), run_of({"007": 1, "7": 0, "9": 1}):
        comparison = compare("a.csv", new)
        assert comparison.change(slice="x").difference.value == -0.25
        assert comparison.change(slice="y").difference.value is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,score\na,1\na,0\n", "line 3: the id 'a' is also on line 2"),
        ("id,score\na,good\n", "line 2: 'good' is not a number"),
        ("id,mark\na,1\n", "no `score` column .*--column score=YOURS"),
        ("name,score\na,1\n", "no `id` column"),
    ],
)
def test_bad_tables_name_the_line_and_cause(text, message):
    Path("a.csv").write_text(text)
    with pytest.raises(InputError, match=f"a.csv.*{message}"):
        compare("a.csv", {"a": 1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rechecks": {"z": [(1, 0)]}}, "ids that the runs do not: z"),
        ({"rechecks": {"a": [1, 0]}}, "pairs"),
        ({"slices": {"x": ["a"]}}, "none of the items' ids"),
        ({"metrics": ["scor"]}, "Did you mean 'score'"),
        ({"composites": {"c": {"most": ["score"]}}}, "not understood"),
        ({"composites": {"c": {"all": ["nope"]}}}, "unknown metric 'nope'"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(InputError, match=message):
        compare({"a": 1}, {"a": 0}, **options)


def test_composites():
    scores = [(1, 0), (1, 1), (0, 0), (None, 0)]
    metrics = {"right": EXACT, "rude": Metric(EXACT.identity, lower_is_better=True)}
    items = [Item(str(n), scores=dict(zip(metrics, s, strict=True))) for n, s in enumerate(scores)]
    run = Run.of(Header(metrics=metrics), items)
    composites = {
        "both": {"all": ["right", "rude"]},
        "either": {"any": ["right", "rude"]},
        "weighed": {"mean": {"right": 3, "rude": 1}},
    }
    comparison = compare(run, run, composites=composites)
    found = [comparison.change(name) for name in composites]
    assert [change.candidate for change in found] == pytest.approx([1 / 3, 1, 2 / 3])
    assert {change.n for change in found} == {3}


def test_a_slice_called_overall_keeps_its_row():
    rows = compare({"a": 1, "b": 1}, {"a": 0, "b": 1}, slices={"a": "overall"}).rows()
    assert [(row["slice"], row["difference"]) for row in rows] == [(None, -0.5), ("overall", -1)]


def test_commands_show_the_items(judgekit_cli):
    run_of({"a": 1, "b": 1}).save("old.jsonl")
    run_of({"a": 0, "b": 1}).save("new.jsonl")
    done = judgekit_cli("compare", "old.jsonl", "new.jsonl", "--json")
    assert done.exit_code == 0
    assert json.loads(done.stdout)["metrics"]["m"]["items"]["worse"] == ["a"]
    for runs in ["new.jsonl"], ["old.jsonl", "new.jsonl"]:
        assert judgekit_cli("report", *runs, "--out", f"{len(runs)}.html").exit_code == 0
        assert Path(f"{len(runs)}.html").read_text().count("answer a") >= len(runs)


def test_a_judge_that_was_recalibrated_is_another_judge():
    old, same, new = (
        Run.of(Header(metrics={"m": Metric({}, card=card)}), [Item("a", scores={"m": 1})])
        for card in ({"models": ["x"]}, {"generation": 0}, {"models": ["x"], "generation": 1})
    )
    assert compare(old, same).difference.value == 0
    with pytest.raises(InputError, match="recalibrated"):
        compare(old, new)


def test_runs_held_to_other_schemas_are_refused(registry):
    harness = Harness({"valid": registry.grader("json_schema")})
    rows = [{"id": 1, "output": "3", "schema": {"type": kind}} for kind in ("integer", "string")]
    with pytest.raises(InputError, match="another input or expected answer"):
        compare(*(harness.run([row]) for row in rows))
