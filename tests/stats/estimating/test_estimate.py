import contextlib
import json

import numpy as np
import pytest
import statsmodels.api as sm

from judgekit_core import Header, InputError, Item, Metric, Run
from judgekit_stats import estimate
from judgekit_stats.estimating.ppi import Columns, fit
from judgekit_stats.exact import wilson


def world(seed=0, n=1000, rate=0.7, catch=0.7, alarm=0.03):
    """People's labels and a lenient judge's verdicts, true by construction."""
    generator = np.random.default_rng(seed)
    human = generator.random(n) < rate
    judge = generator.random(n) < np.where(human, 1 - alarm, 1 - catch)
    return dict(enumerate(human.tolist())), dict(enumerate(judge.tolist()))


def pick(human, ids):
    return {id_: human[id_] for id_ in ids}


def holds(found, truth):
    return found.low <= truth <= found.high


def run_of(judge, metrics=("ok",)):
    header = Header(metrics={name: Metric({}, "draft") for name in metrics})
    items = (
        Item(str(i), "ab"[i % 2], f"output {i}", dict.fromkeys(metrics, float(verdict)))
        for i, verdict in judge.items()
    )
    return Run.of(header, items)


def test_it_is_the_regression_estimate():
    human, judge = world()
    y, f = (np.array(list(column.values()), float) for column in (human, judge))
    line = sm.OLS(y[:100], sm.add_constant(f[:100])).fit().params
    found = estimate(judge, pick(human, range(100))).overall
    assert (found.estimate.value, found.reliance) == pytest.approx((line @ [1, f.mean()], line[1]))
    assert holds(found.estimate, y.mean()) and not holds(found.estimate, found.judge)


def test_a_judge_that_says_nothing_leaves_wilsons_interval():
    human, _ = world()
    found = estimate(dict.fromkeys(human, 1), pick(human, range(50))).estimate
    plain = wilson(sum(pick(human, range(50)).values()), 50)
    assert (found.low, found.high) == pytest.approx((plain.low, plain.high))


def test_a_judge_that_was_never_wrong_is_not_taken_to_be_perfect():
    human, _ = world(n=20_000)
    found = estimate(human, pick(human, range(30))).estimate
    assert found.high - found.low > 0.15


def test_100_labels_are_worth_170_on_nq301(data, read_jsonl):
    rows, generator = read_jsonl(data / "nq301/answers.jsonl"), np.random.default_rng(0)
    judge = {n: row["judges"]["gpt-4"] for n, row in enumerate(rows)}
    human = {n: row["human"] for n, row in enumerate(rows)}
    samples = (generator.choice(len(rows), 100, replace=False).tolist() for _ in range(200))
    found = [estimate(judge, pick(human, ids)).overall for ids in samples]
    assert np.mean([holds(f.estimate, 577 / 1065) for f in found]) >= 0.93
    assert np.mean([f.worth for f in found]) >= 170


@pytest.mark.parametrize("design", ["random", "stratified", "clustered"])
@pytest.mark.parametrize(("rate", "catch"), [(0.5, 0.7), (0.95, 0.98), (0.8, 0.1)])
def test_coverage(design, rate, catch):
    generator, hits = np.random.default_rng(0), []
    unit = np.arange(400) // (5 if design == "clustered" else 1)
    for _ in range(300):
        human = (generator.random(400) < rate)[unit]
        judge = generator.random(400) < np.where(human, 0.97, 1 - catch)
        weight = np.zeros(400)
        for rows in map(np.flatnonzero, [judge, ~judge] if design == "stratified" else [unit >= 0]):
            weight[rows[:60]] = len(rows) / max(len(rows[:60]), 1)
        found = fit(Columns(1.0 * judge, 1.0 * human, weight, unit)).interval(0.95, 0)
        hits.append(holds(found, rate))
    assert np.mean(hits) >= 0.92


@pytest.mark.parametrize("mark", [{"skipped": True}, {"sampling": "random"}])
def test_skipping_the_judges_mistakes_widens_the_interval(mark):
    human, judge = world(catch=0.5)
    rows = [
        {"id": i, "label": human[i] if human[i] == judge[i] else None} for i in range(0, 999, 4)
    ]
    # Unmarked empty rows are just the rest of a dataset, and so say nothing.
    assert not holds(estimate(judge, rows[:100]).estimate, 0.7)
    found = estimate(judge, [row | mark for row in rows[:100]])
    assert holds(found.estimate, 0.7) and "skipped or passed over" in found.warnings[0]
    labels = [row | mark for row in rows[:100]]
    change = estimate(judge, labels, baseline=judge, baseline_labels=labels).difference.overall
    assert change.estimate.low < -0.2


def test_stopping_before_the_end_of_a_drawn_sample_costs_nothing():
    human, judge = world()
    rows = [{"id": i, "label": human[i], "sampling": "random"} for i in range(0, 1000, 5)]
    stopped = estimate(judge, rows[:80] + [row | {"label": None} for row in rows[80:]])
    assert (stopped.estimate, stopped.warnings) == (estimate(judge, rows[:80]).estimate, [])


def test_the_first_rows_of_a_run_that_gets_harder_are_refused():
    human, judge = world(rate=np.linspace(0.9, 0.5, 1000))
    with pytest.raises(InputError, match="consecutive items"):
        estimate(judge, pick(human, range(40)))


def test_a_label_of_an_output_that_differs_by_a_sign_is_refused():
    run = run_of({0: True, 1: False})
    assert estimate(run, [{"id": 0, "output": ' "output  0"', "label": True}]).overall.labels == 1
    with pytest.raises(InputError, match="another output"):
        estimate(run, [{"id": 0, "output": "output -0", "label": True}])


def test_a_sample_of_failures_needs_its_weights():
    human, judge = world()
    strata = [[i for i in judge if judge[i] == verdict] for verdict in (True, False)]
    rows = [{"id": i, "label": human[i], "weight": len(s) / 50} for s in strata for i in s[:50]]
    by_stratum = sum(row["label"] * row["weight"] for row in rows) / 1000
    result = estimate(judge, rows)
    assert result.estimate.value == pytest.approx(by_stratum) and not result.warnings
    with pytest.raises(InputError, match=r"not a random sample.*50% of the labelled items"):
        estimate(judge, pick(human, [row["id"] for row in rows]))
    with pytest.raises(InputError, match="no `weight`"):
        estimate(judge, [{"id": 1, "label": True, "sampling": "stratified"}])


def test_samples_picked_for_peoples_failures_or_the_judges_mistakes_are_refused():
    human, judge = world(catch=0.9, alarm=0.15)
    for picked in ([i for i in human if not human[i]], [i for i in human if human[i] != judge[i]]):
        with pytest.raises(InputError, match="not a random sample"):
            estimate(judge, pick(human, picked[:40]))
    human, judge = world(rate=0.5, catch=0.9, alarm=0.1)
    with pytest.raises(InputError, match="picked as its mistakes"):
        estimate(judge, pick(human, [i for i in human if human[i] != judge[i]][:40]))


def test_labels_that_all_fail_are_doubted_though_the_judge_saw_nothing():
    human, _ = world()
    failures = pick(human, [i for i in human if not human[i]][:20])
    assert "failed every" in estimate(dict.fromkeys(human, 1), failures).warnings[0]


def test_queued_disagreements_are_left_out():
    human, judge = world()
    fair = [{"id": i, "label": human[i], "sampling": "random"} for i in range(80)]
    queued = [{"id": i, "label": False, "sampling": "disagreements"} for i in range(80, 120)]
    result = estimate(judge, fair + queued)
    assert result.estimate == estimate(judge, fair).estimate
    assert "40 picked as disagreements" in result.notes[0]
    with pytest.raises(InputError, match="no usable labels"):
        estimate(judge, queued)


def test_equal_labels_from_unequal_slices_are_weighted():
    human = {i: i >= 100 for i in range(1000)}
    slices = {i: "large" if passed else "overall" for i, passed in human.items()}
    judge = dict.fromkeys(human, True)
    result = estimate(judge, pick(human, range(50, 150)), slices=slices)
    assert result.estimate.value == pytest.approx(0.9)
    assert result.slices["overall"].estimate.value == 0 and "mix of slices" in result.warnings[0]
    with pytest.raises(InputError, match="none of the 900 items of the slice 'large'"):
        estimate(judge, pick(human, range(50)), slices=slices)


def test_a_slice_without_labels_is_not_estimable():
    human, judge = world()
    result = estimate(judge, pick(human, range(50)), slices={998: "rare", 999: "rare"})
    assert result.slices["rare"].estimate.percent() == "not estimable"


def test_unscored_items_are_not_failures():
    human, judge = world()
    judge |= {i: None for i in human if not human[i] and i % 2}
    found = estimate(judge, pick(human, range(200))).overall
    assert holds(found.estimate, np.mean([*human.values()]))
    assert found.scored < found.items == 1000


def test_copies_in_a_cluster_are_no_more_evidence():
    human, judge = world(n=200)
    rows = [{"id": i, "score": judge[i // 5], "cluster": i // 5} for i in range(1000)]
    copied = estimate(rows, {i: human[i // 5] for i in range(300)}).estimate
    plain = estimate(judge, pick(human, range(60))).estimate
    assert copied.high - copied.low == pytest.approx(plain.high - plain.low, rel=0.1)


@pytest.mark.parametrize("start", [0, 75, 150], ids=["paired", "overlapping", "apart"])
def test_a_difference_that_the_judge_gets_backwards(start):
    hits = 0
    for seed in range(40):
        old, old_judge = world(seed, 400, rate=0.7, catch=0.95)
        new, new_judge = world(seed + 99, 400, rate=0.6, catch=0.4)
        labels = {"baseline_labels": pick(old, range(start, start + 150))}
        with contextlib.suppress(InputError):  # a fair sample is refused now and then: a miss
            found = estimate(new_judge, pick(new, range(150)), baseline=old_judge, **labels)
            change = found.difference.overall
            hits += holds(change.estimate, -0.1) and not holds(change.estimate, change.judge)
    assert hits >= 33


def test_the_command(judgekit_cli, write_jsonl):
    human, judge = world()
    run_of(judge).save("run.jsonl")
    rows = [{"id": i, "label": human[i], "output": f"output {i}"} for i in range(100)]
    words = "estimate", "run.jsonl", write_jsonl("labels.jsonl", rows)
    found = json.loads(judgekit_cli(*words, "--json").stdout)
    assert found["estimate"]["value"] == estimate(judge, pick(human, range(100))).estimate.value
    assert found["slices"]["a"]["labels"] == 50
    both = judgekit_cli(*words, "--baseline", words[1], "--baseline-labels", words[2])
    assert "from the baseline is +0.0 (-3.7 to +3.7)" in " ".join(both.stdout.split())


@pytest.mark.parametrize(
    ("run", "labels", "settings", "message"),
    [
        (run_of({1: 1}), [{"id": 1, "label": 1, "output": "else"}], {}, "has another output"),
        (run_of({1: 1}, ("a", "b")), {1: 1}, {}, "say which --metric"),
        (run_of({1: 1}), {1: 1}, {"metric": "okay"}, "Did you mean 'ok'"),
        ({1: 1}, {2: 1}, {}, "1 whose ids are not in the run"),
        ({1: 4}, {1: 1}, {}, "scores from 0 to 1"),
        ({1: 1}, {1: 1}, {"baseline": {1: 1}}, "Give both"),
    ],
)
def test_bad_input(run, labels, settings, message):
    with pytest.raises(InputError, match=message):
        estimate(run, labels, **settings)


def test_clusters_that_only_the_labels_name_widen_the_interval():
    run = [{"id": n, "score": n % 2} for n in range(1000)]
    labels = [{"id": n, "label": n // 20 % 2} for n in range(200)]
    clustered = [row | {"cluster": row["id"] // 20} for row in labels]
    alone, together = (estimate(run, rows).rows()[0] for rows in (labels, clustered))
    assert together["high"] - together["low"] > 2 * (alone["high"] - alone["low"])
