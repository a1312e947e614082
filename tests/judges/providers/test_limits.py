"""Token limits, rate limits, retries and headers."""

import json
from pathlib import Path

import pytest

from judgekit_core import InputError, identify
from judgekit_judges import OpenAI
from judgekit_judges.providers.failures import ApiError
from mock_provider import Reply, Status, verdict

KEY = "gw-planted-0123456789abcdef"


def thinker(tokens):
    """A model that reasons for this many tokens before it answers."""

    def answer(seen):
        if (limit := seen.body["max_tokens"]) < tokens:
            return Reply(None, "length", tokens=(10, limit))
        return Reply(verdict(True), tokens=(10, tokens))

    return answer


def limits(mock):
    return [seen.body["max_tokens"] for seen in mock.seen]


def test_long_reasoning_gets_more_room_and_every_token_is_billed(
    api, mock, project, judgekit_cli, scores, read_jsonl
):
    mock.answer = thinker(9000)
    project(mock.toml(api), 3, top="concurrency = 1")
    judgekit_cli("run", "--out", "run.jsonl")
    assert (scores(), limits(mock)) == ([1, 1, 1], [4096, 25_000, 25_000, 25_000])
    assert read_jsonl("run.jsonl")[0]["cost"]["output_tokens"] == 4096 + 3 * 9000


@pytest.mark.parametrize(("settings", "sent"), [({}, [4096, 25_000]), ({"max_tokens": 50}, [50])])
def test_endless_reasoning_is_unscored_with_the_cause(api, mock, judge_once, settings, sent):
    mock.answer = thinker(10**6)
    result = judge_once(mock.table(api, **settings))
    assert (result.passed, limits(mock)) == (None, sent)
    assert "reasoning used up the token limit" in result.reason


def test_a_server_that_rejects_the_higher_limit_leaves_the_cause(mock, judge_once):
    mock.script += [Reply("{", "length"), Status(400, "max_tokens is too large: 25000")]
    assert "cut off" in judge_once(mock.table()).reason


def test_the_identity_of_a_model_with_default_settings_is_stable():
    """Stored cards and cache keys depend on every part of it."""
    assert identify(OpenAI("m")) == {
        "use": "openai",
        "version": "1",
        "settings": {
            "name": "m",
            "endpoint": "https://api.openai.com/v1",
            "temperature": 0.0,
            "max_tokens": 4096,
            "structured": True,
            "extra": {},
        },
    }


def gemini_limit(delay):
    quota = {"violations": [{"quotaId": "GenerateRequestsPerMinutePerProjectPerModel-FreeTier"}]}
    wait = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}
    return Status(429, "You exceeded your current quota", {"code": 429, "details": [quota, wait]})


def test_geminis_wait_is_read_from_the_body(mock, judge_once):
    assert ApiError(json.dumps([gemini_limit("37s").body]).encode(), 429).retry_after == 38
    mock.script += [gemini_limit("0.1s")]
    assert judge_once(mock.table()).passed is True
    assert mock.seen[1].time - mock.seen[0].time > 1


def test_a_request_too_large_for_the_rate_limit_is_not_retried(mock, judge_once):
    message = "Request too large for m on tokens per min (TPM): Limit 30000, Requested 40571."
    mock.script += [Status(429, message, {"type": "tokens", "code": "rate_limit_exceeded"})]
    assert "Request too large" in judge_once(mock.table()).reason
    assert len(mock.seen) == 1


@pytest.mark.parametrize("retries", [0, 7])
def test_retries_can_be_set(mock, judge_once, retries):
    mock.answer = lambda _: Status(503, headers={"retry-after-ms": "1"})
    assert judge_once(mock.table(retries=retries)).passed is None
    assert len(mock.seen) == retries + 1


def test_a_secret_header_is_sent_and_appears_nowhere(api, mock, project, judgekit_cli, monkeypatch):
    monkeypatch.setenv("GATEWAY", KEY)
    model = mock.toml(api)[:-1] + ', headers = { X-Team = "search", X-Pin = "Bearer ${GATEWAY}" }}'
    project(model, top="concurrency = 1")
    mock.script += [Status(500, KEY), Status(400, KEY), verdict(True, KEY)]
    result = judgekit_cli("run", "--out", "run.jsonl", "--log", "json")
    sent = mock.seen[0].headers
    assert (sent["X-Team"], sent["X-Pin"]) == ("search", f"Bearer {KEY}")
    assert KEY not in result.output
    assert [p for p in Path().rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()] == []


def test_only_headers_that_are_not_credentials_change_the_identity(monkeypatch):
    def identity(value, **headers):
        monkeypatch.setenv("VALUE", value)
        return identify(OpenAI("m", headers=headers))

    assert identity("a", Authorization="${VALUE}") == identity("b")
    assert identity("a", Route="${VALUE}") != identity("b", Route="${VALUE}")
    assert identity("a", Route="eu") != identity("a", Route="us")


def test_a_header_replaces_the_usual_one_and_needs_its_variable(mock, judge_once, monkeypatch):
    table = mock.table("anthropic", headers={"Anthropic-Version": "${VERSION}"})
    with pytest.raises(InputError, match="variable VERSION"):
        judge_once(table)
    monkeypatch.setenv("VERSION", "2023-06-01")
    judge_once(table)
    assert mock.seen[0].headers.getall("anthropic-version") == ["2023-06-01"]


def test_a_proxy_from_the_environment_is_used(mock, judge_once, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", mock.url)
    assert judge_once(mock.table(base_url="http://model.invalid/v1")).passed is True
    assert mock.seen[0].headers["Host"] == "model.invalid"
