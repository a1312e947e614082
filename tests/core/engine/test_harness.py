import asyncio
import io
import itertools
import json
import sys
import threading
from pathlib import Path

import pytest

from judgekit_core import (
    Answer,
    Grade,
    Harness,
    InputError,
    JudgeNotCalibrated,
    Unscored,
    Verdict,
    event_log,
    load_run,
    runs,
)

ROWS = [{"id": n, "input": f"q{n}", "expected": f"Q{n}"} for n in range(20)]


def same(output, example):
    return Grade(passed=output == example.expected)


def outputs(run):
    return [item.output for item in run]


async def shout(question):
    await asyncio.sleep(0.001 * (len(question) % 3))
    return question.upper()


@pytest.mark.parametrize("system", [str.upper, shout, lambda example: example.input.upper()])
def test_functions_of_every_kind_answer_in_the_datasets_order(system):
    run = Harness({"m": same}).run(ROWS, system=system)
    assert outputs(run) == [row["expected"] for row in ROWS]
    assert set(run.scores("m").values()) == {1}


def test_it_works_inside_a_running_event_loop():
    async def notebook():
        harness = Harness({"m": same})
        return harness.run(ROWS, system=shout), await harness.arun(ROWS, system=shout)

    blocking, awaited = asyncio.run(notebook())
    assert list(blocking) == list(awaited)


def test_concurrency_is_reached_and_not_passed():
    together, lock, active, peak = threading.Barrier(4), threading.Lock(), [0], [0]

    def system(question):
        with lock:
            active[0] += 1
            peak[0] = max(peak[0], active[0])
        together.wait(10)
        with lock:
            active[0] -= 1
        return question.upper()

    run = Harness({"m": same}, concurrency=4).run(ROWS, system=system)
    assert (peak, set(run.scores("m").values())) == ([4], {1})


@pytest.mark.parametrize(
    ("system", "reason"),
    [
        (lambda q: 1 / 0, "ZeroDivisionError"),
        (lambda q: sys.exit(3), "SystemExit"),
        (lambda q: next(iter(())), "StopIteration"),
        (lambda q: None, "returned None"),
        (lambda q: threading.Event().wait(5), "no answer within 0.3 s"),
        (lambda q: asyncio.sleep(60), "no answer within 0.3 s"),
    ],
)
def test_a_system_that_breaks_fails_the_item(system, reason):
    harness = Harness({"m": same, "rude": same}, lower_is_better=["rude"], timeout=0.3)
    [item] = harness.run(ROWS[:1], system=system)
    assert item.scores == {"m": 0, "rude": None}
    assert reason in item.reasons["m"]


def declining(output, example):
    raise Unscored("no reference")


@pytest.mark.parametrize(
    ("grader", "reason"),
    [
        (lambda output, example: 1 / 0, "ZeroDivisionError"),
        (lambda output, example: "yes", "not a Grade"),
        (lambda output, example: Grade(score=float("nan")), "no score"),
        (lambda output, example: Grade(passed="no"), "True or False"),
        (declining, "no reference"),
    ],
)
def test_a_grader_that_breaks_leaves_the_item_unscored(grader, reason):
    [item] = Harness({"bad": grader, "good": same}).run(ROWS[:1], system=str.upper)
    assert item.scores == {"bad": None, "good": 1}
    assert reason in item.reasons["bad"]


def test_unscored_survives_averaging_over_repeats():
    def fussy(output, example):
        return Grade.unscored("not this one") if output == "1" else Grade(passed=True)

    def first(output, example):
        return Grade(passed=output == "0")

    harness = Harness({"fussy": fussy, "first": first}, repeats=4)
    [item] = harness.run(ROWS[:1], system=lambda question, repeat: repeat)
    assert item.scores == {"fussy": None, "first": 0.25}
    assert item.reasons == {"fussy": "not this one"}


def test_repeats_are_cached_one_by_one(registry):
    counter = itertools.count(1)
    system = registry.system("python", function=lambda question: next(counter), version="1")
    for _ in range(2):
        [item] = Harness({"m": same}, repeats=3).run(ROWS[:1], system=system)
        assert [attempt.output for attempt in item.tries] == ["1", "2", "3"]


def streaming(question):
    yield from ("Q", question[1:])


async def streaming_async(question):
    for piece in streaming(question):
        yield piece


@pytest.mark.parametrize(
    "system",
    [streaming, streaming_async, lambda q: Answer(map(str.upper, q)), lambda q: q.upper().encode()],
)
def test_streams_and_bytes_are_graded_as_their_text(system):
    assert set(Harness({"same": same}).run(ROWS, system).scores("same").values()) == {1}


def test_an_object_with_no_text_is_an_error_that_the_report_names():
    run = Harness({"same": same}).run(ROWS, lambda question: object())
    assert "20 of 20 items got no output" in str(run) and "cannot read" in str(run)


def test_a_leaked_secret_is_graded_as_it_is_and_stored_nowhere(registry, monkeypatch):
    monkeypatch.setenv("DEMO_API_KEY", key := "sk-" + "made-up-" * 12)
    harness = Harness({"tight": registry.grader("contains", forbidden=[key])})
    system = registry.system("python", function=lambda question: f"Use {key}", version="1")
    for _ in ("run", "rerun"):
        assert harness.run([{"id": "a", "input": "Key?"}], system).scores("tight") == {"a": 0}
    assert not [p for p in Path().rglob("*") if p.is_file() and b"sk-made-up" in p.read_bytes()]


def test_a_system_that_names_no_dependency_runs_every_time():
    counter = itertools.count(1)
    harness = Harness({"m": same})
    seen = [outputs(harness.run(ROWS[:1], system=lambda q: next(counter))) for _ in range(2)]
    assert seen == [["1"], ["2"]]


def test_ids_and_inputs_do_not_run_together_in_a_key(registry):
    system = registry.system("python", function=lambda question: question, version="1")
    rows = [{"id": "a|b", "input": "c"}, {"id": "a", "input": "b|c"}]
    assert outputs(Harness({"m": same}).run(rows, system=system)) == ["c", "b|c"]


@pytest.mark.parametrize("changed", ["app.py", "prompts/deep/tone.txt", "prompts/new.txt"])
@pytest.mark.parametrize("use", ["python", "command"])
def test_an_edit_to_the_source_or_a_watched_file_is_a_miss(registry, use, changed):
    Path("prompts/deep").mkdir(parents=True)
    Path("prompts/deep/tone.txt").write_text("calm")
    Path("app.py").write_text(
        "import os\nanswer = lambda q: os.urandom(8).hex()\nprint(answer(0))\n"
    )
    target = (
        {"function": "app:answer"} if use == "python" else {"command": [sys.executable, "app.py"]}
    )

    def answer():
        system = registry.system(use, watch=["prompts/**"], **target)
        return outputs(Harness({"m": same}).run(ROWS[:1], system=system))

    before = answer()
    assert answer() == before
    with Path(changed).open("a") as file:
        file.write("# edited\n")
    assert answer() != before


def test_two_projects_with_the_same_module_names_stay_apart(registry):
    for project in ("one", "two"):
        Path(project).mkdir()
        Path(project, "app.py").write_text("from wording import WORD\nanswer = lambda q: WORD\n")
        Path(project, "wording.py").write_text(f"WORD = {project!r}\n")
        system = registry.at(project).system("python", function="app:answer")
        assert outputs(Harness({"m": same}).run(ROWS[:1], system=system)) == [project]


def test_a_watch_pattern_that_matches_nothing_is_an_error(registry):
    system = registry.system("python", function=str.upper, watch=["promts/**"])
    with pytest.raises(InputError, match="matches no file"):
        Harness({"m": same}).run(ROWS, system=system)


@pytest.mark.parametrize(
    ("code", "output", "reason"),
    [
        ("import sys; print(sys.stdin.read())", "$(touch owned); é", ""),
        ("import sys; sys.exit('no model')", None, "exit code 1. no model"),
        ("import time; time.sleep(60)", None, "no answer within"),
        ("while True: print('x' * 99999)", None, "over the limit"),
    ],
)
def test_commands_get_the_input_as_text_and_are_kept_in_bounds(registry, code, output, reason):
    system = registry.system("command", command=[sys.executable, "-X", "utf8", "-c", code])
    harness = Harness({"m": same}, timeout=0.5 if "sleep" in code else 60)
    [item] = harness.run([{"input": "$(touch owned); é"}], system=system)
    assert item.output == output
    assert reason in item.reasons.get("m", "")


def test_graders_see_the_context_that_the_system_retrieved():
    def cited(output, example):
        return Grade(passed=[passage.id for passage in example.passages] == ["d7"])

    run = Harness({"m": cited}).run(ROWS[:1], lambda q: Answer("a", [{"id": "d7", "text": "t"}]))
    assert run.scores("m") == {"0": 1}


def test_a_judge_is_not_a_grader():
    class Kind:
        def judge(self, output, example):
            return Verdict(True)

    with pytest.raises(JudgeNotCalibrated):
        Harness({"m": Kind()})
    [item] = Harness({"m": Kind().judge}).run(ROWS[:1], system=str.upper)
    assert item.scores == {"m": None}


def test_a_dry_run_calls_no_system():
    called = []
    Harness({"m": same}).dry_run(ROWS, system=called.append)
    assert called == []


def test_it_is_silent_unless_given_a_log(capsys):
    Harness({"m": same}).run(ROWS[:1], system=str.upper)
    assert capsys.readouterr() == ("", "")
    stream = io.StringIO()
    Harness({"m": same}, log=event_log("json", stream)).run(ROWS[:1], system=str.upper)
    events = [json.loads(line)["event"] for line in stream.getvalue().splitlines()]
    assert events == ["run_started", "item_graded", "run_finished"]


def test_the_progress_bar_goes_to_standard_error(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    Harness({"m": same}, progress=True).run(ROWS, system=str.upper)
    shown = capsys.readouterr()
    assert (shown.out, "20/20" in shown.err) == ("", True)


def test_each_run_is_saved_and_enters_the_history():
    odd = "line\u2028break \x00 and half an emoji \ud83d"
    run = Harness({"m": same}, seed=7, repeats=2).run(ROWS, system=lambda question: odd)
    [past] = runs().runs
    assert past.header == run.header == load_run(past.path).header
    assert list(load_run(past.path)) == list(run)
    assert (past.header.seed, past.header.items) == (7, 20)


def test_without_a_store_nothing_is_written():
    Harness({"m": same}, store=None).run(ROWS, system=str.upper)
    assert list(Path().iterdir()) == []
