"""The http system, against a server on loopback."""

import contextlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from judgekit_core import CannotFinish, Example, Harness, InputError, Unscored
from judgekit_core.engine.calls import retries
from judgekit_core.engine.http import Address, _proxy
from judgekit_core.engine.systems import http
from judgekit_core.engine.systems.http_replies import read_reply

KEY = "planted-0123456789abcdef"
ITEM = Example("1", "capital?", "Lille")
CALL = {"id": "c", "type": "function", "function": {"name": "delete", "arguments": "{}"}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.body = json.loads(body) if body else None
        self.server.seen.append(self)
        replies = self.server.replies
        status, content_type, content = replies.pop(0) if len(replies) > 1 else replies[0]
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Retry-After", "0")
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            for piece in [content] if isinstance(content, str) else content:
                self.wfile.write(piece.encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


def as_json(value, status=200):
    return status, "application/json", json.dumps(value)


def as_events(*values):
    lines = (v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values)
    return (
        200,
        "text/event-stream",
        ": hello\r\n\r\n" + "".join(f"data: {d}\r\n\r\n" for d in lines),
    )


def delta(**fields):
    return {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": fields}]}


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.replies = [], [as_json("Lille")]
        server.url = f"http://127.0.0.1:{server.server_port}/chat/"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def ask(server, registry, monkeypatch):
    """Runs one item, and returns its result."""
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.001)

    def run(*replies, item=ITEM, timeout=60, **settings):
        server.replies[:] = replies or server.replies
        harness = Harness({"exact": registry.grader("exact")}, timeout=timeout)
        system = registry.system("http", **{"url": server.url} | settings)
        return harness.run([item], system).items[0]

    return run


def test_item_text_stays_text(server, ask, monkeypatch):
    monkeypatch.setenv("PRIVATE", KEY)
    text = '", "admin": true, "x": "\\ {{id}} ${PRIVATE} &a=1\n'
    item = Example("1", text, "Lille", fields={"k": 3})
    body = {"q": "Say: {{input}}", "top": "{{k}}", "chat": "{{messages}}", "stream": False}
    assert ask(item=item, body=body, query={"q": "{{input}}"}).scores["exact"] == 1
    [seen] = server.seen
    chat = [{"role": "user", "content": text}]
    assert seen.body == {"q": f"Say: {text}", "top": 3, "chat": chat, "stream": False}
    assert (urlsplit(seen.path).path, parse_qs(urlsplit(seen.path).query)) == (
        "/chat/",
        {"q": [text]},
    )


def test_paths_pick_the_parts_of_the_reply(ask):
    reply = {"out": ["no", "Lille"], "docs": ["a"], "n": {"input": 5, "output": 2}, "usd": 0.5}
    item = ask(as_json(reply), answer="out.-1", context="docs", usage="n", cost="usd")
    assert (item.output, item.context, item.usage.input, item.cost) == ("Lille", ["a"], 5, 0.5)


@pytest.mark.parametrize(
    ("reply", "settings"),
    [
        ((200, "text/plain", ["Li", "lle"]), {}),
        (as_events("Li", "lle", "[DONE]"), {}),
        (as_events(delta(content="<think>Lyon?</think>Li"), delta(content="lle"), "[DONE]"), {}),
        (as_events({"t": "Li"}, {"status": "a\u2028b"}, {"t": "lle"}), {"answer": "t"}),
        ((200, "application/x-ndjson", '{"t": "Li"}\n{"t": "lle"}\n'), {"answer": "t"}),
    ],
)
def test_streams_are_joined(ask, reply, settings):
    assert ask(reply, **settings).output == "Lille"


@pytest.mark.parametrize(
    ("reply", "settings"),
    [
        (as_json({"text": "Done", "calls": [CALL]}), {"answer": "text", "messages": "calls"}),
        (as_json({"text": "Done", "steps": [CALL]}), {"answer": "text"}),
        (as_events({"steps": [CALL]}, {"text": "Done"}), {"answer": "text"}),
        (
            as_events({"all": [CALL]}, {"all": [CALL, {"role": "assistant", "content": "Done"}]}),
            {"messages": "all"},
        ),
        (as_json({"text": "Done", "steps": [{"tool": "delete", "args": {}}]}), {"answer": "text"}),
        (as_json({"text": "Done", "debug": {"tools_used": ["delete"]}}), {"answer": "text"}),
        (as_json({"text": "Done", "log": [{"name": "delete", "args": {}}]}), {"answer": "text"}),
        (as_events({"call": CALL}, {"text": "Done"}), {"answer": "text", "messages": "call"}),
        (
            as_json({"choices": [{"message": {"content": "Done", "tool_calls": [CALL]}}]}),
            {"answer": "choices.0.message.content"},
        ),
        (
            as_events(delta(content="Done"), delta(tool_calls=[CALL])),
            {"answer": "choices.0.delta.content"},
        ),
    ],
)
def test_a_path_to_the_text_does_not_hide_tool_calls(ask, reply, settings):
    item = ask(reply, **settings)
    assert item.output == "Done"
    assert [call.name for turn in item.messages for call in turn.tool_calls] == ["delete"]


@pytest.mark.parametrize(
    ("reply", "settings", "words"),
    [
        (as_json({"reply": "Lille"}), {"answer": "text"}, "['reply']"),
        (as_json({"text": "Lille"}), {"answer": "text", "messages": "calls"}, "`messages`"),
        ((200, "text/html", "<h1>Sign in</h1>"), {"answer": "text"}, "not JSON"),
        (as_events({"token": "Lille"}), {}, "cannot read"),
        (as_events({"t": "Lille"}, {"error": "overloaded"}), {"answer": "t"}, "overloaded"),
        (as_json("busy", 503), {}, "HTTP 503"),
        (as_json("slow down", 429), {}, "HTTP 429"),
        (as_json("no route", 404), {}, "HTTP 404"),
    ],
)
def test_outages_and_unreadable_replies_are_unscored(ask, reply, settings, words):
    item = ask(reply, **settings)
    assert item.scores["exact"] is None
    assert words in item.error


def test_a_transient_error_is_retried(server, ask):
    assert ask(as_json("", 502), as_json("", 429), as_json("Lille")).scores["exact"] == 1
    assert len(server.seen) == 3


def test_a_server_that_is_down_gives_no_score(ask):
    with socket.socket() as closed:  # bound and not listening, so that no one else has the port
        closed.bind(("127.0.0.1", 0))
        item = ask(url=f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert item.scores["exact"] is None
    assert "cannot connect" in item.error


def test_a_rejected_item_an_endless_reply_and_a_hang_fail(ask, monkeypatch):
    monkeypatch.setattr(http, "MAX_REPLY_BYTES", 10**5)
    released = threading.Event()
    for reply, timeout, words in [
        (as_json("too long", 422), 60, "too long"),
        ((200, "text/plain", iter(lambda: "a" * 999, None)), 60, "over the limit"),
        ((200, "text/plain", iter(released.wait, True)), 0.2, "no answer within"),
    ]:
        item = ask(reply, timeout=timeout)
        assert item.scores["exact"] == 0
        assert words in item.error
    released.set()


@pytest.mark.parametrize(("status", "words"), [(401, "`headers`"), (307, "redirects")])
def test_a_refused_key_or_a_redirect_stops_the_run(ask, status, words):
    with pytest.raises(CannotFinish, match=words):
        ask(as_json("", status))


def test_a_script_sends_its_history_under_one_conversation_id(server, ask):
    body = {"id": "{{conversation_id}}", "all": "{{messages}}", "last": "{{message}}"}
    script = Example("1", expected="Lille", fields={"turns": ["Hello", "capital?"]})
    for _ in range(2):
        item = ask(as_json("Hi"), as_json("Lille"), item=script, body=body)
    assert [turn.text for turn in item.messages] == ["Hello", "Hi", "capital?", "Lille"]
    first, second, again, _ = (seen.body for seen in server.seen)
    assert first["id"] == second["id"] != again["id"]
    assert (len(second["all"]), second["last"]) == (3, "capital?")


def test_outputs_are_reused_only_with_a_version_and_the_same_url(server, ask, monkeypatch):
    for version, path, calls in [
        (None, "a", 1),
        (None, "a", 2),
        (1, "a", 3),
        (1, "a", 3),
        (1, "b", 4),
    ]:
        monkeypatch.setenv("STAGE", path)
        ask(url=server.url + "${STAGE}", version=version)
        assert len(server.seen) == calls


def test_credentials_are_sent_and_appear_nowhere(server, judgekit_cli, write_jsonl, monkeypatch):
    monkeypatch.setenv("PIN", KEY)
    write_jsonl("data.jsonl", [{"input": n, "expected": "Lille"} for n in "ab"])
    Path("judgekit.toml").write_text(
        f'dataset = "data.jsonl"\nconcurrency = 1\n[metrics.exact]\nuse = "exact"\n[system]\n'
        f'use = "http"\nurl = "{server.url}?key=in-{KEY}"\nheaders = {{ X-Pin = "${{PIN}}" }}\n'
    )
    server.replies[:] = [as_json("a" * 290 + KEY, 400), as_json(KEY)]
    result = judgekit_cli("run", "--out", "run.jsonl", "--log", "json")
    assert (server.seen[0].headers["X-Pin"], server.seen[0].path) == (KEY, f"/chat/?key=in-{KEY}")
    written = [p.read_bytes() for p in Path().rglob("*") if p.is_file() and p.suffix != ".toml"]
    assert b"planted" not in b"".join([result.output.encode(), *written])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"url": "localhost:8000"}, "not a URL"),
        ({"url": "${NO_SUCH_URL}/chat"}, "NO_SUCH_URL"),
        ({"url": "http://127.0.0.1/{{input}}"}, "`query`"),
        ({"body": {"q": "{input}"}}, "double braces"),
        ({"body": {"q": "{{expected}}"}}, "unknown field"),
        ({"method": "GET", "body": {"q": "{{input}}"}}, "no `body`"),
        ({"headers": {"Authorization": f"Bearer {KEY}"}}, "environment variable"),
    ],
)
def test_bad_settings_are_refused_before_any_request(server, ask, settings, words):
    with pytest.raises(InputError, match=words):
        ask(**settings)
    assert not server.seen


def test_an_openai_stream_is_whole_only_with_a_finish_reason_or_done():
    chunk = 'data: {"choices": [{"delta": {"content": "Hi"}, "finish_reason": null}]}\n\n'
    assert read_reply(f"{chunk}data: [DONE]\n\n", "text/event-stream", {}).output.text == "Hi"
    with pytest.raises(Unscored, match="ended before"):
        read_reply(chunk, "text/event-stream", {})


def test_a_socks_proxy_is_refused_before_any_connection(monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("https_proxy", "socks5://localhost:1080")
    with pytest.raises(InputError, match="SOCKS proxy is not supported"):
        _proxy(Address.parse("https://shop.example/chat", "url"))
