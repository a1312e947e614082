"""Submit, exit and collect, against a mock on loopback."""

import json
from pathlib import Path

import click
import pytest

from judgekit_core import InputError, Store
from judgekit_judges import OpenAI
from judgekit_judges.providers.batches.record import list_batches
from mock_provider import Reply, Status, verdict

SAMPLES = Path(__file__).parents[2] / "formats"


@pytest.fixture
def batch(judgekit_cli):
    def run(*words, exits=0):
        result = judgekit_cli("batch", *words, "--json")
        assert result.exit_code == exits, result.output
        return json.loads(result.stdout)

    return run


def prompts(mock, id):
    return [seen.prompt for _, seen in mock.batches[id]]


def test_replies_out_of_order_and_some_failed(api, mock, project, batch, judgekit_cli, scores):
    healthy = mock.answer
    mock.answer = lambda seen: Reply(healthy(seen), tokens=(1000, 200))
    expected = project(mock.toml(api, input_price=0.15, output_price=0.6), 12)
    [submitted] = batch("submit")["batches"]
    assert (submitted["calls"], len(mock.seen)) == (11, 1)
    assert batch("submit")["batches"] == []
    assert batch("collect", exits=3)["batches"] == batch("list")["batches"] == [submitted]

    mock.script += [Status(500, "overloaded"), Reply("{", "length", tokens=(1000, 200))]
    mock.finish_batches()
    [collected] = batch("collect")["batches"]
    assert (collected["answered"], collected["failed"]) == (9, 2)
    assert collected["dollars"] == pytest.approx(10 * 0.00027 / 2)
    assert "overloaded" in judgekit_cli("batch", "list").stdout
    assert batch("collect")["batches"] == []

    judgekit_cli("run", "--out", "run.jsonl")
    assert (scores(), len(mock.seen)) == (expected, 3)


def test_a_reply_that_no_judge_can_read_is_submitted_again(
    mock, project, batch, judgekit_cli, scores
):
    expected = project(mock.toml())
    for script in (["gibberish"] * 3, []):
        batch("submit")
        mock.script += script
        mock.finish_batches()
        batch("collect")
    assert [len(calls) for calls in mock.batches.values()] == [5, 2]
    judgekit_cli("run", "--out", "run.jsonl")
    assert (scores(), len(mock.seen)) == (expected, 2)


def test_collecting_changes_no_score_of_a_run_in_between(
    mock, project, batch, judgekit_cli, scores
):
    expected = project(mock.toml())
    batch("submit")
    judgekit_cli("run")
    mock.answer = lambda _: verdict(False)
    mock.finish_batches()
    batch("collect")
    judgekit_cli("run", "--out", "run.jsonl")
    assert scores() == expected


def test_a_batch_goes_without_what_the_model_rejects(mock, project, batch):
    project(mock.toml())
    mock.script += [Status(400, "temperature is not supported")]
    batch("submit")
    assert [("temperature" in seen.body) for _, seen in mock.batches["batch-0"]] == [False] * 5


def test_no_batch_is_sent_after_the_trial_call_is_rejected(api, mock, project, batch):
    project(mock.toml(api))
    mock.script += [Status(400, "Unknown parameter: 'reasoning_efort'")]
    assert "reasoning_efort" in batch("submit", exits=3)["error"]
    assert (mock.batches, batch("list")["batches"]) == ({}, [])


def test_collect_exits_3_when_every_call_failed(api, mock, project, batch):
    project(mock.toml(api))
    batch("submit")
    mock.answer = lambda _: Status(400, "no access to this model")
    mock.finish_batches()
    assert "Every call of batch-0 failed" in batch("collect", exits=3)["notes"][0]


def test_calls_cut_off_at_the_default_limit_get_more_room_next_time(mock, project, batch):
    project(mock.toml())
    batch("submit")
    mock.script += [Reply(None, "length")] * 3
    mock.finish_batches()
    batch("collect")
    batch("submit")
    assert [seen.body["max_tokens"] for _, seen in mock.batches["batch-1"]] == [25_000] * 2


@pytest.mark.parametrize(
    ("settings", "bytes_per_token"), [({}, 4), ({}, 2), ({"batch_tokens": 3000}, 4)]
)
def test_batches_keep_to_the_limit_on_queued_tokens(
    mock, project, batch, judgekit_cli, scores, settings, bytes_per_token
):
    expected = project(mock.toml(**settings), 30)
    error = {"message": "Enqueued token limit reached for m. Limit: 3,000 enqueued tokens."}
    for _ in range(15):
        done = judgekit_cli("batch", "submit").exit_code == 0
        assert batch("submit", exits=0 if done else 3)["batches"] == []
        id, calls = list(mock.batches.items())[-1]
        if sum(len(str(seen.body["messages"])) for _, seen in calls) / bytes_per_token > 3000:
            mock.batch_errors[id] = error
        mock.finish_batches()
        if judgekit_cli("batch", "collect").exit_code == 0 and done:
            break
    assert len(mock.batch_errors) == (0 if settings else 1 + (bytes_per_token == 2))
    trials = len(mock.seen)
    judgekit_cli("run", "--out", "run.jsonl")
    assert (scores(), len(mock.seen)) == (expected, trials)


def test_a_model_under_test_goes_first_and_no_invented_output_is_judged(
    mock, project, batch, judgekit_cli, scores
):
    judging = mock.answer
    mock.answer = lambda seen: f"Re {seen.prompt}" if seen.prompt[0] == "q" else judging(seen)
    project(mock.toml(), more=f'[system]\nuse = "model"\nmodel = {mock.toml(name="app")}')
    for _ in range(2):
        batch("submit")
        mock.finish_batches()
        batch("collect")
    assert prompts(mock, "batch-0") == ["q1", "q2", "q3", "q4", "q5"]
    assert ["Re q" in prompt for prompt in prompts(mock, "batch-1")] == [True] * 5
    judgekit_cli("run", "--out", "run.jsonl")
    assert (scores(), len(mock.seen)) == ([1] * 6, 2)


def test_a_function_under_test_must_have_cached_outputs(mock, project, batch, judgekit_cli):
    Path("batched_app.py").write_text("def answer(question):\n    return f'Re {question}'\n")
    system = '[system]\nuse = "python"\nfunction = "batched_app:answer"\n'
    project(mock.toml(), top="repeats = 2", more=system)
    assert "`version` or `watch`" in batch("submit", exits=2)["error"]
    project(mock.toml(), top="repeats = 2", more=system + "version = 1")
    batch("submit")
    assert ["Re q" in prompt for prompt in prompts(mock, "batch-0")] == [True] * 11
    mock.finish_batches()
    batch("collect")
    judgekit_cli("run")
    assert len(mock.seen) == 1


def test_a_stored_runs_outputs_can_be_submitted(mock, project, batch, judgekit_cli):
    project(mock.toml(), more='[metrics.short]\nuse = "regex"\npattern = "answer"')
    judgekit_cli("run", "--metric", "short", "--out", "run.jsonl")
    batch("submit", "--regrade", "run.jsonl")
    mock.finish_batches()
    batch("collect")
    assert judgekit_cli("run", "--regrade", "run.jsonl").exit_code == 0
    assert len(mock.seen) == 1


def test_the_budget_holds_and_the_rest_follows_later(mock, project, batch):
    project(mock.toml(input_price=0, output_price=100, max_tokens=100), 30)
    assert batch("submit", "--max-calls", 5, exits=3)["batches"][0]["calls"] == 4
    # At worst $0.005 each, after the $0.0018 of the one ordinary call.
    assert batch("submit", "--max-dollars", 0.05, exits=3)["batches"][0]["calls"] == 9
    assert batch("submit")["batches"][0]["calls"] == 14


@pytest.mark.parametrize("limits", [(2, 10**6), (100, 4200)])
def test_batches_are_split_at_the_providers_limits(mock, project, batch, monkeypatch, limits):
    monkeypatch.setattr(OpenAI, "batch_limits", limits)
    project(mock.toml())
    assert [row["calls"] for row in batch("submit")["batches"]] == [2, 2, 1]


@pytest.mark.parametrize(("code", "words"), [(404, "no batch API"), (400, "Submit again")])
def test_a_rejected_submission_is_not_retried_or_recorded(api, mock, project, batch, code, words):
    project(mock.toml(api))
    mock.batch_script += [None] * (api == "openai") + [Status(code)]  # the upload goes through
    assert words in batch("submit", exits=3)["error"]
    assert (mock.batches, batch("list")["batches"]) == ({}, [])


def test_a_batch_that_may_have_started_is_not_sent_again(api, mock, project, batch):
    project(mock.toml(api))
    mock.batch_script += [None] * (api == "openai") + [Status(504)]
    assert "may have started" in batch("submit", exits=3)["error"]
    assert batch("submit", exits=3)["batches"] == []
    [doubtful] = batch("collect", exits=3)["batches"]
    batch("forget", doubtful["id"])
    assert batch("submit")["batches"][0]["calls"] == 4


def test_a_kill_just_after_the_provider_accepts_loses_nothing(
    mock, project, batch, judgekit_cli, scores, monkeypatch
):
    async def killed(*arguments):
        await start(*arguments)
        raise click.Abort

    project(mock.toml(name="another"))
    batch("submit")
    batch("forget", "batch-0")
    expected, start = project(mock.toml()), OpenAI.start_batch
    monkeypatch.setattr(OpenAI, "start_batch", killed)
    judgekit_cli("batch", "submit")
    [doubtful] = batch("list")["batches"]
    assert f"batch confirm {doubtful['id']}" in batch("submit", exits=3)["notes"][-1]
    mock.finish_batches()
    batch("confirm", doubtful["id"], "batch-0")
    assert "answers other calls" in batch("collect", exits=3)["notes"][0]
    batch("confirm", "batch-0", "batch-1")
    batch("collect")
    judgekit_cli("run", "--out", "run.jsonl")
    assert (scores(), len(mock.seen), len(mock.batches)) == (expected, 2, 2)


def test_a_lost_batch_holds_up_no_other_and_can_be_forgotten(api, mock, project, batch):
    project(mock.toml(api))
    batch("submit", "--max-calls", 3, exits=3)
    batch("submit")
    mock.finish_batches()
    mock.batch_script += [Status(404, "no such batch")]
    result = batch("collect", exits=3)
    assert [row["state"] for row in result["batches"]] == ["submitted", "collected"]
    assert "forget batch-0" in result["notes"][0]
    assert "batch-0" in batch("forget", "batch-9", exits=2)["error"]
    batch("forget", "batch-0")
    assert batch("submit")["batches"][0]["calls"] == 1


def test_no_key_is_stored(mock, project, batch, monkeypatch):
    key = "sk-planted-0123456789abcdef"
    monkeypatch.setenv("TEAM_CREDENTIAL", key)
    project(mock.toml(base_url=f"{mock.base_url()}?key={key}"))
    assert "api_key_env" in batch("submit", exits=2)["error"]
    project(mock.toml(api_key_env="TEAM_CREDENTIAL"))
    batch("submit")
    mock.script += [Status(400, key), verdict(True, key)]
    mock.finish_batches()
    batch("collect")
    assert [p for p in Path().rglob("*") if p.is_file() and key.encode() in p.read_bytes()] == []


def remember(value):
    store = Store()
    store.remember("batch", "sample", value)
    store.close()


@pytest.mark.parametrize("version", [1, 2])
def test_every_format_opens(version):
    remember((SAMPLES / f"batch-{version}.json").read_bytes())
    [batch] = list_batches().batches
    assert (batch.id, batch.model.name, len(batch.waiting)) == ("batch_abc123", "gpt-4o-mini", 2)


@pytest.mark.parametrize(
    ("value", "words"),
    [(b'{"format": 3}', "Upgrade"), (b'{"format": 1}', "damaged"), (b"{", "damaged")],
)
def test_a_newer_or_damaged_record_is_refused(value, words):
    remember(value)
    with pytest.raises(InputError, match=words):
        list_batches()


def test_claims_takes_two_rounds_and_pays_for_no_stand_in(mock, write_jsonl, batch, judgekit_cli):
    def answer(seen):
        if "claims" in seen.body["response_format"]["json_schema"]["schema"]["properties"]:
            return json.dumps({"claims": ["The shop opens at nine."]})
        check = {"number": "1", "passage": "1", "quote": "nine", "reason": ""}
        return json.dumps({"checks": [check | {"verdict": "supported"}]})

    mock.answer = answer
    rows = [{"id": n, "output": f"At nine, {n}.", "context": f"Open at nine {n}"} for n in "abcd"]
    write_jsonl("data.jsonl", rows)
    Path("judgekit.toml").write_text(
        f'dataset = "data.jsonl"\n[metrics.m]\nuse = "claims"\ndraft = true\nmodel = {mock.toml()}'
    )
    for _ in range(2):
        batch("submit")
        mock.finish_batches()
        batch("collect")
    assert judgekit_cli("run").exit_code == 0
    assert ([len(calls) for calls in mock.batches.values()], len(mock.seen)) == ([3, 3], 2)
