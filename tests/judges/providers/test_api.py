"""Both providers against a mock on loopback."""

import json
import random
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from judgekit_core import CannotFinish, InputError, identify
from judgekit_judges import OpenAI
from mock_provider import CUT, GARBAGE, HANG, MockProvider, Reply, Status, verdict

KEY = "sk-planted-0123456789abcdef"
DAILY = "GenerateRequestsPerDayPerProjectPerModel-FreeTier"


def test_what_was_sent_and_who_answered_are_recorded(api, mock, judge_once):
    mock.script += [Reply(verdict(False), model="mock-model-2027")]
    result = judge_once(mock.table(api))
    assert (result.passed, result.models) == (False, ("mock-model-2027",))
    assert result.details["replies"] == [verdict(False)]
    [seen] = mock.seen
    if api == "openai":
        sent = {"max_tokens": 4096, "temperature": 0, "response_format": "json_schema"}
        assert seen.body["response_format"]["json_schema"]["strict"] is True
        assert [message["role"] for message in seen.body["messages"]] == ["system", "user"]
    else:
        sent = {"max_tokens": 4096, "output_format": "json_schema"}
        assert "verdict" in seen.body["output_config"]["format"]["schema"]["required"]
        assert seen.body["system"] and "temperature" not in seen.body
    assert result.sent == sent
    assert seen.headers["Content-Type"] == "application/json"
    assert judge_once(mock.table(api)) == result
    assert len(mock.seen) == 1


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(None), "empty"),
        (Reply(verdict(True), "refusal"), "refused"),
        (Reply("It passes."), "JSON"),
        (Status(400, "the prompt is too long for max_tokens"), "too long"),
    ],
)
def test_an_unusable_reply_is_unscored_and_not_cached(api, mock, judge_once, reply, cause):
    mock.script += [reply]
    result = judge_once(mock.table(api))
    assert result.passed is None
    assert cause in result.reason
    assert judge_once(mock.table(api)).passed is True
    assert len(mock.seen) == 2


@pytest.mark.parametrize(
    ("api", "stop"),
    [
        ("openai", "content_filter"),
        ("anthropic", "schema_enforcement_failed"),
        ("anthropic", "model_context_window_exceeded"),
    ],
)
def test_other_early_stops_are_unscored(api, stop, mock, judge_once):
    mock.script += [Reply(verdict(True), stop)]
    assert judge_once(mock.table(api)).passed is None


def test_a_rejected_temperature_is_dropped_once_for_the_whole_run(
    api, mock, project, judgekit_cli, scores, read_jsonl
):
    healthy = mock.answer
    refusal = Status(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    mock.answer = lambda seen: refusal if "temperature" in seen.body else healthy(seen)
    expected = project(mock.toml(api, temperature=0), top="concurrency = 1")
    result = judgekit_cli("run", "--out", "run.jsonl", "--log", "json")
    assert scores() == expected
    assert len(mock.seen) == 7
    assert result.stderr.count("parameter_dropped") == 1
    assert "temperature" not in read_jsonl("run.jsonl")[1]["details"]["right"]["sent"]


def test_an_error_that_quotes_a_prompt_changes_no_other_call(mock, project, judgekit_cli, scores):
    healthy = mock.answer
    quoting = Status(400, "blocked content: 'what temperature does it burn at'")
    mock.answer = lambda seen: quoting if "answer 0" in seen.prompt else healthy(seen)
    expected = project(mock.toml(), top="concurrency = 1")
    judgekit_cli("run", "--out", "run.jsonl")
    assert scores() == [None, *expected[1:]]
    assert all("temperature" in s.body for s in mock.seen if "answer 0" not in s.prompt)


def test_several_parameters_can_be_rejected_in_turn(mock, judge_once):
    def answer(seen):
        for name in ("max_tokens", "temperature", "response_format"):
            if name in seen.body:
                return Status(400, f"Unsupported parameter: '{name}'", {"param": name})
        return verdict(True)

    mock.answer = answer
    assert judge_once(mock.table()).sent == {"max_completion_tokens": 4096}


@pytest.mark.parametrize(
    ("api", "headers", "wait"),
    [("openai", {"Retry-After": "2"}, 2), ("anthropic", {"retry-after-ms": "150"}, 0.15)],
)
def test_retry_after_is_waited_out(api, headers, wait, mock, judge_once):
    mock.script += [Status(429, headers=headers)]
    assert judge_once(mock.table(api)).passed is True
    first, second = mock.seen
    assert second.time - first.time >= wait


@pytest.mark.parametrize(
    "fault",
    [Status(500), Status(529), Status(200), Reply("", merge={"choices": 1, "content": 1})],
)
def test_transient_errors_are_retried(api, fault, mock, judge_once):
    mock.script += [fault, CUT, GARBAGE]
    assert judge_once(mock.table(api)).passed is True
    assert len(mock.seen) == 4


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (Status(401), "was refused"),
        (Status(429, fields={"type": "insufficient_quota"}), "quota"),
        (Status(429, fields={"details": {"error_code": "enforced_spend_limit_reached"}}), "quota"),
        (Status(402), "quota"),
        (Status(429, fields={"details": [{"violations": [{"quotaId": DAILY}]}]}), "quota"),
        (Status(404), "not found"),
    ],
)
def test_a_permanent_error_stops_at_once_and_keeps_what_is_done(
    api, status, words, mock, project, judgekit_cli, scores
):
    expected = project(mock.toml(api), top="concurrency = 1")
    mock.script += [verdict(False), verdict(True), status]
    result = judgekit_cli("run", "--out", "run.jsonl")
    assert (result.exit_code, len(mock.seen)) == (3, 3)
    assert words in result.stderr
    assert judgekit_cli("run", "--out", "run.jsonl").exit_code == 0
    assert (scores(), len(mock.seen)) == (expected, 7)


def test_a_server_that_is_not_there_stops_the_run(api, judge_once):
    with socket.socket() as closed:  # bound and not listening, so that no one else has the port
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(CannotFinish, match=f"cannot connect to {url}"):
            judge_once({"use": f"{api}:model", "base_url": url})


def test_a_provider_that_fails_30_percent_of_calls_changes_no_score(
    api, mock, project, judgekit_cli, scores
):
    dice, healthy = random.Random(1), mock.answer
    faults = [Status(429), Status(500), HANG, CUT, GARBAGE]
    mock.answer = lambda seen: dice.choice(faults) if dice.random() < 0.3 else healthy(seen)
    expected = project(mock.toml(api), 150, top="timeout = 0.5\nconcurrency = 32")
    judgekit_cli("run", "--out", "run.jsonl")
    assert all(score in (None, right) for score, right in zip(scores(), expected, strict=True))
    assert scores().count(None) < 30 and len(mock.seen) > 180
    mock.answer = healthy
    project(mock.toml(api), 150)
    judgekit_cli("run", "--out", "run.jsonl")
    assert scores() == expected


def test_a_budget_holds_at_full_concurrency(mock, project, judgekit_cli):
    mock.latency = 0.01
    mock.answer = lambda _: Reply(verdict(True), tokens=(300, 100))
    project(mock.toml(input_price=1, output_price=10, max_tokens=100), 100, "concurrency = 64")
    assert judgekit_cli("run", "--max-dollars", 0.05).exit_code == 3
    assert 0.04 < len(mock.seen) * 0.0013 <= 0.05
    paid = len(mock.seen)
    assert judgekit_cli("run", "--max-calls", 10).exit_code == 3
    assert len(mock.seen) == paid + 10


def test_a_planted_key_is_sent_and_appears_nowhere(api, mock, project, judgekit_cli, monkeypatch):
    monkeypatch.setenv("TEAM_CREDENTIAL", KEY)  # not a name that marks it as a secret
    project(mock.toml(api, api_key_env="TEAM_CREDENTIAL"), top="concurrency = 1")
    echoes = [Status(500, KEY), Status(400, KEY), verdict(True, KEY), KEY]
    mock.script += [*echoes, Status(401, f"Incorrect API key provided: {KEY}")]
    reports = ["--report-md", "r.md", "--report-html", "r.html", "--log", "json"]
    results = [judgekit_cli("run", "--json", *reports)]
    mock.script += echoes
    results += [judgekit_cli("run", "--out", "run.jsonl", *reports)]
    assert mock.seen[0].headers["Authorization"] == f"Bearer {KEY}"
    assert "[redacted]" in results[0].stderr and "[redacted]" in Path("run.jsonl").read_text()
    assert not any(KEY in result.output for result in results)
    assert [p for p in Path().rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()] == []


def test_the_usual_variables_apply(api, mock, judge_once, monkeypatch):
    monkeypatch.setenv(f"{api.upper()}_BASE_URL", mock.base_url(api))
    monkeypatch.setenv(f"{api.upper()}_API_KEY", KEY + "\n")
    assert judge_once(f"{api}:model").passed is True
    assert mock.seen[0].headers["Authorization"] == f"Bearer {KEY}"


def test_a_providers_key_does_not_go_to_another_server(api, mock, judge_once, monkeypatch):
    monkeypatch.setenv(f"{api.upper()}_API_KEY", KEY)
    judge_once(mock.table(api))
    assert KEY not in str(dict(mock.seen[0].headers))


@pytest.mark.parametrize(("key", "words"), [("", "needs a key"), (f"{KEY}\nx", "line break")])
def test_a_missing_or_mangled_key_is_named(mock, judge_once, monkeypatch, key, words):
    monkeypatch.setenv("MY_KEY", key)
    with pytest.raises(InputError, match=words):
        judge_once(mock.table(api_key_env="MY_KEY"))
    assert not mock.seen


def test_credentials_in_a_url_are_sent_and_not_recorded(mock, registry, judge_once):
    url = mock.base_url().replace("//", f"//team:{KEY}@") + f"?api-version=1&key={KEY}"
    table = mock.table(base_url=url)
    model = registry.model(table)
    assert identify(model)["settings"]["endpoint"] == f"{mock.base_url()}?api-version=1"
    assert KEY not in repr(model)
    assert judge_once(table).passed is True
    assert mock.seen[0].headers["Authorization"].startswith("Basic ")
    assert mock.seen[0].query == {"api-version": "1", "key": KEY}


def test_whatever_can_change_a_reply_misses_the_cache(mock, judge_once):
    changes = [{}, {"name": "other"}, {"temperature": 1}, {"max_tokens": 9}, {"extra": {"seed": 1}}]
    for change in [*changes, *changes, {"requests_per_minute": 600}]:
        judge_once(mock.table(**change))
    assert len(mock.seen) == len(changes)
    with MockProvider() as elsewhere:
        judge_once(elsewhere.table())
        assert len(elsewhere.seen) == 1


def test_a_cached_run_imports_no_sdk(api, mock, project, judgekit_cli):
    project(mock.toml(api))
    judgekit_cli("run")
    script = (
        "import json, sys, judgekit_core; config = judgekit_core.load_config(); "
        "run = config.harness().run(config.load_dataset()); "
        "print(json.dumps([run.header.cost.cached, *sys.modules]))"
    )
    cached, *modules = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert cached == 6
    assert not {"openai", "anthropic", "aiohttp", "litellm", "pydantic", "genai_prices"} & set(
        modules
    )


def test_a_key_that_the_system_loads_with_its_address_goes_to_no_other(
    mock, monkeypatch, judgekit_cli, write_jsonl
):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.setenv(name, "")  # so that it is removed after the test
        monkeypatch.delenv(name)
    monkeypatch.setattr(OpenAI, "home", mock.base_url("openai"))
    loaded = {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{mock.url}/gateway"}
    Path("app.py").write_text(f"import os\nos.environ.update({loaded})\nanswer = str")
    write_jsonl("golden.jsonl", [{"id": "a", "input": "Why?"}])
    Path("judgekit.toml").write_text(
        'dataset = "golden.jsonl"\n[system]\nuse = "python"\nfunction = "app:answer"\n'
        '[metrics.m]\nuse = "pointwise"\nrubric = "relevance"\nmodel = "openai:m"\ndraft = true'
    )
    result = judgekit_cli("run")
    assert (result.exit_code, mock.seen) == (2, [])
    assert "OPENAI_BASE_URL changed" in result.stderr
