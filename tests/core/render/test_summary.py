import pytest

from judgekit_core import Answer, Harness, Header, Item, Metric, Run, Scale, Try, Usage
from judgekit_graders import Exact, Latency, Tokens


def run_of(scale, scores, **fields):
    header = Header(metrics={"m": Metric({}, scale=scale)}, **fields)
    return Run.of(header, [Item(str(n), scores={"m": score}) for n, score in enumerate(scores)])


@pytest.mark.parametrize(
    ("scale", "scores", "shown"),
    [
        (Scale("rating", bounds=(1, 5)), [1] * 40, "mean from 1 to 5"),
        (Scale("quantity", "s"), [0.1, 0.15] * 20, "0.125 s (0.11"),
        (Scale("quantity", "errors"), [0, 1] * 20, "0.5 errors"),
        (Scale("quantity", "s", percentile=95), [0.45] * 95 + [30] * 5, "30 s"),
    ],
)
def test_a_declared_scale_is_shown_in_its_own_units(scale, scores, shown):
    text = str(run_of(scale, scores))
    assert shown in text
    assert "passed" not in text and "%" not in text.replace("95% interval", "")


def test_a_quantitys_interval_does_not_depend_on_its_unit():
    dollars, cents = (
        run_of(Scale("quantity"), [4 * unit, 6 * unit] * 20).report().data["metrics"]["m"]["mean"]
        for unit in (0.001, 100)
    )
    assert (dollars.low * 1e5, dollars.high * 1e5) == pytest.approx((cents.low, cents.high))


def test_a_percentile_is_taken_over_tries_and_not_their_means():
    header = Header(
        metrics={"m": Metric({}, scale=Scale("quantity", "s", percentile=95))}, repeats=2
    )
    tries = (Try("a", {"m": 1.0}), Try("a", {"m": 9.0}))
    run = Run.of(header, [Item(str(n), scores={"m": 5.0}, tries=tries) for n in range(10)])
    assert run.report().data["metrics"]["m"]["mean"].value == 9


def test_latency_tokens_and_cost_need_no_metric():
    items = [
        Item(str(n), seconds=30 if n < 5 else 0.5, usage=Usage(n, 1), cost=0.01) for n in range(100)
    ]
    run = Run.of(Header(metrics={}), items)
    figures = run.report().data["per_answer"]
    assert figures["latency"] == {"n": 100, "mean": 1.975, "p95": 30, "total": 197.5}
    assert (figures["tokens"]["total"], figures["cost"]["total"]) == (5050, pytest.approx(1))
    assert all(text in str(run) for text in ("30 s", "5,050", "0.01 USD"))


def test_a_run_of_a_system_shows_what_its_answers_took():
    metrics = {"right": Exact(), "speed": Latency(percentile=95), "size": Tokens()}
    run = Harness(metrics, store=None).run(
        [{"input": "a", "expected": "a"}], lambda text: Answer(text, usage=Usage(3, 4))
    )
    [item], figures = run, run.report().data["per_answer"]
    assert item.scores == {"right": 1, "speed": figures["latency"]["p95"], "size": 7}
    assert figures["cost"] is None


def test_says_how_many_outputs_were_reused():
    assert "2 of 3 outputs were reused" in str(run_of(None, [1, 0, 1], reused=2))
    assert "reused" not in str(run_of(None, [1, 0, 1]))


def test_two_spellings_of_a_slice_are_one_row():
    items = [Item(name, name, scores={"m": 1}) for name in ("café", "cafe\u0301")]
    report = Run.of(Header(metrics={"m": Metric({})}), items).report()
    assert [row["total"] for row in report.data["metrics"]["m"]["slices"].values()] == [2]
