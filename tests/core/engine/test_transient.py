"""An outage is retried and then unscored. Errors come from real libraries and a local server."""

import socket
import threading
import urllib.request
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import aiohttp
import anthropic
import botocore.config
import botocore.session
import httpx2
import openai
import pytest
import requests
from google.genai import errors as gemini_errors

from judgekit_core import (
    CannotFinish,
    Grade,
    Harness,
    InputError,
    TryAgain,
    Unscored,
    Verdict,
    load_run,
)
from judgekit_core.engine.transient import as_transient
from judgekit_judges import draft

ROWS = [{"id": n, "input": n, "output": "text"} for n in range(12)]


def passes(output, example):
    return True


@pytest.fixture(scope="module")
def server():
    """Answers with the status that the path starts with, and hangs up for `/0`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if status := int(self.path.split("/")[1]):
                self.send_response(status)
                self.send_header("Retry-After", "0")
                self.send_header("Content-Length", "0")
                self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


@pytest.fixture(scope="module")
def httpx_client():
    with httpx2.Client(trust_env=False) as client:
        yield client


async def with_aiohttp(url):
    async with aiohttp.request("GET", url, raise_for_status=True):
        pass


def sdk(kind):
    def call(url, client):
        kind(api_key="k", base_url=url, max_retries=0, http_client=client).models.list()

    return call


def with_requests(url, _):
    with requests.Session() as client:
        client.trust_env = False
        client.get(url).raise_for_status()


def with_botocore(url, _):
    config = botocore.config.Config(
        retries={"total_max_attempts": 1}, proxies={}, defaults_mode="legacy"
    )
    with BOTO_LOCK:
        client = BOTO.create_client(
            "bedrock-runtime",
            "us-east-1",
            endpoint_url=url,
            config=config,
            aws_access_key_id="a",
            aws_secret_access_key="b",
        )
    client.list_async_invokes()


BOTO, BOTO_LOCK = botocore.session.Session(), threading.Lock()
CLIENTS = {
    "requests": with_requests,
    "botocore": with_botocore,
    "urllib": lambda url, _: urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url),
    "httpx": lambda url, client: client.get(url).raise_for_status(),
    "aiohttp": lambda url, _: with_aiohttp(url),
    "openai": sdk(openai.OpenAI),
    "anthropic": sdk(anthropic.Anthropic),
}


@pytest.mark.parametrize("library", CLIENTS)
def test_connection_errors_429_and_5xx_are_outages_and_other_errors_fail(
    server, httpx_client, library
):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        refused = f"http://127.0.0.1:{closed.getsockname()[1]}"
        urls = [refused, *(f"{server}/{status}" for status in (0, 429, 500, 503, 400, 404))]
        run = Harness({"m": passes}).run(
            [{"input": url} for url in urls], lambda url: CLIENTS[library](url, httpx_client)
        )
    assert run.columns.scores["m"] == [None] * 5 + [0] * 2
    assert load_run(run.path).columns.outages == [0, 1, 2, 3, 4]


def test_geminis_errors_are_told_apart_by_their_code():
    assert as_transient(gemini_errors.ServerError(503, {}))
    assert as_transient(gemini_errors.ClientError(429, {})).throttled
    assert not as_transient(gemini_errors.ClientError(400, {}))


def test_an_explicit_cause_counts_and_an_error_in_a_handler_does_not():
    wrapped, in_handler = RuntimeError("agent failed"), KeyError("bug")
    wrapped.__cause__ = in_handler.__context__ = ConnectionResetError()
    assert as_transient(wrapped) and as_transient(ExceptionGroup("", [wrapped]))
    assert not as_transient(in_handler)
    assert not as_transient(ExceptionGroup("", [wrapped, in_handler]))


def test_a_system_that_recovers_is_scored():
    calls = Counter()

    def system(number):
        calls[number] += 1
        if calls[number] < 3:
            raise TryAgain("busy") if number % 2 else ConnectionError()
        return "fine"

    assert Harness({"m": passes}).run(ROWS, system).columns.scores["m"] == [1] * 12
    assert set(calls.values()) == {3}


def test_a_system_that_is_down_is_not_retried_for_every_item():
    calls = Counter()

    def system(number):
        calls[number] += 1
        raise ConnectionRefusedError

    run = Harness({"m": passes}, concurrency=1).run(ROWS, system)
    assert list(calls.values()) == [5] * 5 + [1] * 7
    assert len(run.columns.outages) == 12


@pytest.mark.parametrize("system", ["python", "command"])
def test_a_run_that_scores_nothing_exits_3(project, judgekit_cli, system):
    if system == "python":
        project("def answer(question): raise ConnectionError('no route')")
    else:
        project("", system='use = "command"\ncommand = "sh -c \'echo no route >&2; exit 75\'"')
    result = judgekit_cli("run")
    assert (result.exit_code, "no route" in result.stdout) == (3, True)


def test_grading_that_scores_nothing_exits_3(write_jsonl, judgekit_cli):
    write_jsonl("data.jsonl", ROWS)
    assert judgekit_cli("grade", "data.jsonl", "--grader", "exact").exit_code == 3


def test_what_is_left_unscored_is_retried_once_without_asking_the_system_again():
    generated, graded = Counter(), Counter()

    def system(number):
        generated[number] += 1
        if number == 0 and generated[0] == 1:
            raise Unscored("not yet")
        return "text"

    def grader(output, example):
        graded[example.input] += 1
        return Grade(False if graded[example.input] > example.input else None)

    run = Harness({"m": grader}, retry_unscored=True).run(ROWS[:3], system)
    assert run.columns.scores["m"] == [0, 0, None]
    assert (generated, graded) == ({0: 2, 1: 1, 2: 1}, {0: 1, 1: 2, 2: 2})


@pytest.mark.parametrize("error", [ConnectionError("refused"), TryAgain("HTTP 502")])
def test_a_plugin_judge_whose_provider_is_down_stops_the_run(error):
    def judge(output, example):
        raise error

    with pytest.raises(CannotFinish, match="not answering"):
        Harness({"m": draft(judge)}).run(ROWS)


@pytest.mark.parametrize("passed", [1, 5, 0.0, "pass"])
def test_a_verdict_that_is_not_a_bool_is_an_error_that_names_the_type(passed):
    with pytest.raises(InputError, match=f"type {type(passed).__name__}"):
        Harness({"m": draft(lambda output, example: Verdict(passed))}).run(ROWS)
