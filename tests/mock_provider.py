"""OpenAI's and Anthropic's APIs on loopback.

    with MockProvider(lambda seen: verdict("WRONG" not in seen.prompt)) as mock:
        model = registry.model(mock.table("openai"))  # or mock.toml("anthropic") in a config
        mock.script += [Status(429, headers={"Retry-After": "2"}), CUT]  # before `answer` is asked
        ...
        assert len(mock.seen) == 3

An answer is the reply's text, a `Reply`, a `Status`, or one of HANG, CUT and GARBAGE.
As a script, `mock_provider.py [LATENCY]` prints its address and serves the default answer.
"""

import asyncio
import json
import sys
import threading
import time
from collections.abc import Mapping
from typing import Any

import attrs
from aiohttp import web

HANG, CUT, GARBAGE = object(), object(), object()


@attrs.frozen
class Seen:
    """One request for a completion, sent alone or in a batch."""

    api: str
    body: dict
    headers: Mapping[str, str] = attrs.Factory(dict)
    query: Mapping[str, str] = attrs.Factory(dict)
    time: float = attrs.Factory(time.monotonic)

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]


@attrs.frozen
class Reply:
    """A 200 in the shape of whichever API was called."""

    text: str | None
    stop: str = "done"
    """Or `length` or `refusal`. Anything else is sent as it is."""
    model: str | None = None
    """The model that answered, when it is not the one asked for."""
    tokens: tuple[int, int] | None = None
    """In and out. By default a quarter of the characters."""
    merge: Mapping[str, Any] = attrs.Factory(dict)
    """Replaces top-level fields of the body."""
    calls: Mapping[str, Any] = attrs.Factory(dict)
    """The arguments of each tool that it calls."""
    reasoning: str = ""


@attrs.frozen
class Status:
    """An HTTP error, or with code 200 an error in the body of a success."""

    code: int
    message: str = "the mock was told to fail"
    fields: Mapping[str, Any] = attrs.Factory(dict)
    """More fields for the `error` object."""
    headers: Mapping[str, str] = attrs.Factory(dict)

    @property
    def body(self):
        return {"type": "error", "error": {"message": self.message, **self.fields}}


def verdict(passed, reason="Compared with the rubric."):
    return json.dumps({"evidence": "", "reason": reason, "verdict": "pass" if passed else "fail"})


class MockProvider:
    def __init__(self, answer=lambda seen: verdict("WRONG" not in seen.prompt), latency=0.0):
        self.answer = answer
        self.latency = latency
        self.script = []
        """Answers to give first, in order."""
        self.seen = []
        self.in_flight = 0
        self.peak = 0
        """The most requests that were under way at once."""
        self.batches = {}
        """The requests of each batch, by its id."""
        self.batch_script = []
        """Errors with which to answer requests to the batch APIs; None lets one through."""
        self.batch_errors = {}
        """By id, the error with which an OpenAI batch fails as a whole."""
        self._results = {}
        self._files = {}

    def base_url(self, api="openai"):
        return f"{self.url}/v1" if api == "openai" else self.url

    def table(self, api="openai", name="mock-model", **settings):
        """What `registry.model` takes."""
        return {"use": f"{api}:{name}", "base_url": self.base_url(api), **settings}

    def toml(self, api="openai", name="mock-model", **settings):
        """The same as an inline table."""
        pairs = self.table(api, name, **settings).items()
        return "{" + ", ".join(f"{key} = {json.dumps(value)}" for key, value in pairs) + "}"

    def finish_batches(self):
        """Answer every open batch, last request first."""
        for id, requests in self.batches.items():
            if id not in self._results:
                self._results[id] = [(key, s, self._next(s)) for key, s in reversed(requests)]

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *error):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        @web.middleware
        async def scripted(request, handler):
            batching = "batches" in request.path or "files" in request.path
            if batching and self.batch_script and (status := self.batch_script.pop(0)):
                return web.json_response(status.body, status=status.code, headers=status.headers)
            return await handler(request)

        app = web.Application(client_max_size=2**28, middlewares=[scripted])
        app.add_routes(
            [
                web.post("/v1/chat/completions", self._complete),
                web.post("/v1/files", self._upload),
                web.get("/v1/files/{id}.{part}/content", self._openai_results),
                web.post("/v1/batches", self._openai_batch),
                web.get("/v1/batches/{id}", self._openai_batch),
                web.post("/v1/messages", self._complete),
                web.post("/v1/messages/batches", self._anthropic_batch),
                web.get("/v1/messages/batches/{id}", self._anthropic_batch),
                web.get("/v1/messages/batches/{id}/results", self._anthropic_results),
            ]
        )
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    def _next(self, seen):
        return self.script.pop(0) if self.script else self.answer(seen)

    async def _complete(self, request):
        api = "anthropic" if request.path.endswith("messages") else "openai"
        seen = Seen(api, await request.json(), request.headers, dict(request.query))
        self.seen.append(seen)
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            answer = self._next(seen)
            if not isinstance(answer, Status):
                await asyncio.sleep(3600 if answer is HANG else self.latency)
        finally:
            self.in_flight -= 1
        if answer is CUT:
            response = web.StreamResponse(headers={"Content-Length": "500"})
            await response.prepare(request)
            await response.write(b'{"id": "cut')
            request.transport.close()
            return response
        if answer is GARBAGE:
            return web.Response(body=b"<html>\xff\xfe Bad gateway", content_type="text/html")
        if isinstance(answer, Status):
            return web.json_response(answer.body, status=answer.code, headers=answer.headers)
        return web.json_response(_body(seen, answer))

    async def _upload(self, request):
        form = await request.post()
        assert form["purpose"] == "batch" and form["file"].filename.endswith(".jsonl")
        id = f"file-{len(self._files)}"
        with form["file"].file as file:
            self._files[id] = [json.loads(line) for line in file]
        return web.json_response({"id": id})

    def _open(self, api, lines, field):
        id = f"batch-{len(self.batches)}"
        assert len({line["custom_id"] for line in lines}) == len(lines)
        self.batches[id] = [(line["custom_id"], Seen(api, line[field])) for line in lines]
        return id

    def _batch_id(self, request):
        if (id := request.match_info["id"]) not in self.batches:
            raise web.HTTPNotFound(text=json.dumps(Status(404, "no such batch").body))
        return id

    async def _openai_batch(self, request):
        if request.method == "POST":
            order = await request.json()
            lines = self._files[order["input_file_id"]]
            assert {(line["method"], line["url"]) for line in lines} == {
                ("POST", order["endpoint"])
            }
            id = self._open("openai", lines, "body")
        else:
            id = self._batch_id(request)
        if id in self.batch_errors:
            errors = {"object": "list", "data": [self.batch_errors[id]]}
            return web.json_response({"id": id, "status": "failed", "errors": errors})
        if id not in self._results:
            return web.json_response({"id": id, "status": "in_progress"})
        files = {"output_file_id": f"{id}.output", "error_file_id": f"{id}.errors"}
        return web.json_response({"id": id, "status": "completed", **files})

    async def _openai_results(self, request):
        def line(key, seen, answer):
            failed = isinstance(answer, Status)
            body = answer.body if failed else _body(seen, answer)
            response = {"status_code": answer.code if failed else 200, "body": body}
            return {"custom_id": key, "response": response, "error": None}

        errors = request.match_info["part"] == "errors"
        results = self._results[self._batch_id(request)]
        return _lines(line(*r) for r in results if isinstance(r[2], Status) == errors)

    async def _anthropic_batch(self, request):
        if request.method == "POST":
            id = self._open("anthropic", (await request.json())["requests"], "params")
        else:
            id = self._batch_id(request)
        if id not in self._results:
            return web.json_response({"id": id, "processing_status": "in_progress"})
        url = f"{self.url}/v1/messages/batches/{id}/results"
        return web.json_response({"id": id, "processing_status": "ended", "results_url": url})

    async def _anthropic_results(self, request):
        def result(seen, answer):
            if isinstance(answer, Status):
                return {"type": "errored", "error": answer.body}
            return {"type": "succeeded", "message": _body(seen, answer)}

        results = self._results[self._batch_id(request)]
        return _lines({"custom_id": key, "result": result(*rest)} for key, *rest in results)


def _lines(rows):
    text = "".join(json.dumps(row) + "\n" for row in rows)
    return web.Response(body=text.encode(), content_type="application/octet-stream")


def _body(seen, answer):
    reply = answer if isinstance(answer, Reply) else Reply(answer)
    read, written = reply.tokens or (len(str(seen.body)) // 4, len(reply.text or "") // 4)
    if seen.api == "openai":
        refused = reply.stop == "refusal"
        message = {
            "role": "assistant",
            "content": None if refused else reply.text,
            "refusal": reply.text if refused else None,
        }
        finish = {"done": "stop", "refusal": "stop"}.get(reply.stop, reply.stop)
        for name, arguments in reply.calls.items():
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"id": f"call_{name}", "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(call)
        if reply.reasoning:
            message["reasoning_content"] = reply.reasoning
        body = {
            "object": "chat.completion",
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "created": 1,
            "usage": {
                "prompt_tokens": read,
                "completion_tokens": written,
                "total_tokens": read + written,
            },
        }
    else:
        thinking = {"type": "thinking", "thinking": reply.reasoning, "signature": "mock"}
        blocks = [thinking] if reply.reasoning else []
        blocks += [] if reply.text is None else [{"type": "text", "text": reply.text}]
        blocks += [
            {"type": "tool_use", "id": f"call_{name}", "name": name, "input": arguments}
            for name, arguments in reply.calls.items()
        ]
        body = {
            "type": "message",
            "role": "assistant",
            "content": blocks,
            "stop_reason": {"done": "end_turn", "length": "max_tokens"}.get(reply.stop, reply.stop),
            "usage": {"input_tokens": read, "output_tokens": written},
        }
    return {"id": "mock", "model": reply.model or seen.body["model"], **body, **reply.merge}


if __name__ == "__main__":
    with MockProvider(latency=float(sys.argv[1]) if sys.argv[1:] else 0.0) as mock:
        print(mock.url, flush=True)
        threading.Event().wait()
