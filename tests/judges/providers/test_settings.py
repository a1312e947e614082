import json
import time
from email.utils import formatdate

import genai_prices
import pytest

from judgekit_core import InputError, Request, Usage
from judgekit_judges import Anthropic, OpenAI
from judgekit_judges.providers.batches.record import batch_cost
from judgekit_judges.providers.failures import ApiError
from mock_provider import Reply, verdict

LISTED = [OpenAI("gpt-4o-mini"), OpenAI("gpt-5"), Anthropic("claude-sonnet-4-5")]


def listed_price(model, usage, **context):
    theirs = genai_prices.Usage(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
    )
    price = genai_prices.calc_price(
        theirs, model.name, provider_id=model.provider, price_context=context
    )
    return pytest.approx(float(price.total_price))


@pytest.mark.parametrize("model", LISTED, ids=lambda model: model.name)
def test_prices_agree_with_the_library(model):
    for usage in (Usage(1000, 200), Usage(5000, 10, 3000, 1000), Usage(300_000, 900, 1000)):
        assert model.price(usage) == listed_price(model, usage)
    usage = Usage(1000, 200)
    assert batch_cost(model, usage).dollars == listed_price(model, usage, processing="batch")


def test_an_unlisted_model_has_no_price_but_the_users():
    assert OpenAI("our-own-model").price(Usage(1000, 200)) is None
    own = OpenAI("gpt-5", input_price=0.15, output_price=0.6)
    assert own.price(Usage(1000, 200)) == pytest.approx(0.00027)


@pytest.mark.parametrize(
    ("api", "usage"),
    [
        ("anthropic", {"input_tokens": 60, "output_tokens": 7, "cache_read_input_tokens": 40}),
        ("openai", {"prompt_tokens": 100, "completion_tokens": 2, "total_tokens": 107}),
    ],
)
def test_every_billed_token_is_counted(api, usage, mock, project, judgekit_cli, read_jsonl):
    project(mock.toml(api), 1)
    mock.script += [Reply(verdict(True), merge={"usage": usage})]
    judgekit_cli("run", "--out", "run.jsonl")
    cost = read_jsonl("run.jsonl")[0]["cost"]
    assert (cost["input_tokens"], cost["output_tokens"], cost["dollars"]) == (100, 7, None)


def test_a_dry_run_prices_the_calls_and_makes_none(mock, project, judgekit_cli):
    project(mock.toml(name="gpt-4o-mini"))
    bill = json.loads(judgekit_cli("run", "--dry-run", "--json").stdout)
    assert (bill["calls"], mock.seen) == (6, [])
    assert bill["dollars"] == pytest.approx((bill["input_tokens"] * 0.15 + 1200 * 0.6) / 1e6)


def test_openai_itself_gets_the_newer_name_for_the_limit():
    assert OpenAI("gpt-5").body(Request("hi"), ())[1] == {
        "max_completion_tokens": 4096,
        "temperature": 0,
    }


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"use": "openai"}, "name the model"),
        ({"base_url": "localhost:8000"}, "not a URL"),
        ({"input_price": 1}, "both"),
        ({"input_price": -1, "output_price": 1}, "input_price"),
        ({"temperature": 3}, "temperature"),
        ({"requests_per_minute": 0}, "requests_per_minute"),
        ({"extra": {"api_key": "sk-made-up"}}, "api_key_env"),
        ({"extra": {"stream": True}}, "cannot set 'stream'"),
        ({"headers": {"api-key": "sk-pasted-by-mistake"}}, "environment variable"),
        ({"headers": {"X-Team": "a\nb"}}, "line break"),
        ({"retries": -1}, "retries"),
        ({"use": "ollama:llama3:8b"}, '"openai:llama3:8b", base_url = "http://localhost:11434/v1"'),
        ({"use": "gemini/gemini-x"}, 'openai:gemini-x.*api_key_env = "GEMINI_API_KEY"'),
        ({"use": "bedrock:some.model-v1:0"}, "litellm:bedrock/some.model-v1:0"),
        ({"use": "gpt-x"}, "PROVIDER:NAME"),
        ({"api_key_env": "sk-pasted-by-mistake"}, "not the key"),
        ({"api_key": "sk-pasted-by-mistake"}, "api_key_env"),
    ],
)
def test_bad_settings_are_explained(registry, table, words):
    with pytest.raises(InputError, match=words) as error:
        registry.model({"use": "openai:model", **table})
    assert "sk-pasted" not in str(error.value)


def test_retry_after_in_each_form():
    def wait(headers):
        return ApiError({}, 429, headers).retry_after

    assert wait({"retry-after-ms": "250", "retry-after": "9"}) == 0.25
    assert wait({"retry-after": "1.5"}) == 1.5
    date = formatdate(time.time() + 100, usegmt=True)
    assert wait({"retry-after": date}) == pytest.approx(100, abs=10)
    assert [wait({"retry-after": text}) for text in ("", "soon", "nan", "-1")] == [None] * 4


@pytest.mark.parametrize("body", [[{"error": {"message": "no"}}], {"error": "no"}, "no"])
def test_an_error_is_found_however_it_is_wrapped(body):
    assert str(ApiError(body, 400)) == "HTTP 400: no"
