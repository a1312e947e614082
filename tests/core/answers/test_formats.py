"""One exchange in each supported format, made with that format's own library."""

import json
from functools import reduce
from pathlib import Path

import pytest

from judgekit_core import Answer, ToolCall, Unscored, Usage
from judgekit_core.toolkit import as_text, fold_stream, parse_answer, parse_messages

ASKED, THOUGHT, PREAMBLE = "Where is order 7?", "Maybe Lyon?", "Let me look."
ARGUMENTS, RESULT, FINAL = {"orderId": 7}, "depot 3", "It is in Lille."
JSON = json.dumps(ARGUMENTS)
USAGE = Usage(input=30, output=12, cache_read=10)


def check(value, text=FINAL, result=RESULT, usage=None, reasoning=THOUGHT, is_error=False):
    """The value reads the same as objects, as JSON, as JSON text and in our own stored form."""
    response = parse_answer(value)
    assert (response.text, response.reasoning, response.usage) == (text, reasoning, usage)
    calls = [(c.name, c.arguments, c.result, c.is_error) for c in response.tool_calls]
    assert calls == [("locate", ARGUMENTS, result, is_error)]
    assert parse_messages(as_text(response.messages)) == response.messages
    return response


def check_all(value, **expected):
    assert check(value, **expected) == parse_answer(as_text(value))


def check_reply(value, **expected):
    check_all(value, **{"text": PREAMBLE, "result": None, "usage": USAGE} | expected)


def check_stream(chunks, **expected):
    check_reply(chunks, **expected)
    assert parse_answer(iter([*chunks, None])) == parse_answer(chunks)


def test_openai_chat():
    from openai.types.chat import ChatCompletion, ChatCompletionChunk

    base = {"id": "1", "created": 0, "model": "m"}
    usage = {"prompt_tokens": 30, "completion_tokens": 12, "total_tokens": 42}
    usage["prompt_tokens_details"] = {"cached_tokens": 10}
    call = {"id": "c1", "type": "function", "function": {"name": "locate", "arguments": JSON}}

    def completion(**message):
        message["role"] = "assistant"
        choices = [{"index": 0, "finish_reason": "stop", "message": message}]
        return ChatCompletion(**base, object="chat.completion", choices=choices, usage=usage)

    def chunk(usage=None, finish=None, **delta):
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}] if not usage else []
        return ChatCompletionChunk(
            **base, object="chat.completion.chunk", choices=choices, usage=usage
        )

    reply = completion(content=PREAMBLE, tool_calls=[call], reasoning_content=THOUGHT)
    check_reply(reply)
    result = {"role": "tool", "tool_call_id": "c1", "content": RESULT}
    history = [{"role": "user", "content": ASKED}, reply.choices[0].message, result]
    check_all([*history, completion(content=FINAL).choices[0].message])
    check(Answer(completion(content=FINAL), messages=history), usage=USAGE)
    check_stream(
        [
            chunk(role="assistant", content="<thi"),
            chunk(content=f"nk>{THOUGHT}</think>{PREAMBLE}"),
            chunk(tool_calls=[{"index": 0, "id": "c1", "function": {"name": "locate"}}]),
            *(chunk(tool_calls=[{"index": 0, "function": {"arguments": c}}]) for c in JSON),
            chunk(finish="tool_calls"),
            chunk(usage=usage),
        ]
    )
    custom = {"id": "c", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}
    made = parse_answer(completion(tool_calls=[custom])).tool_calls
    assert made == (ToolCall("sql", {"input": "SELECT 1"}, "c"),)
    assert parse_answer(completion(refusal="No.")).text == "No."


def test_openai_responses():
    from openai.types import responses as r

    def said(text):
        content = [r.ResponseOutputText(type="output_text", text=text, annotations=[])]
        return r.ResponseOutputMessage(
            id="m", type="message", role="assistant", status="completed", content=content
        )

    def response(*output, status="completed"):
        usage = {"input_tokens": 30, "output_tokens": 12}
        usage["input_tokens_details"] = {"cached_tokens": 10}
        return r.Response.construct(
            object="response", status=status, output=list(output), usage=usage
        )

    summary = [{"type": "summary_text", "text": THOUGHT}]
    thought = r.ResponseReasoningItem(id="r", type="reasoning", summary=summary)
    call = r.ResponseFunctionToolCall(
        type="function_call", call_id="c1", name="locate", arguments=JSON
    )
    reply = response(thought, said(PREAMBLE), call)
    check_reply(reply)
    result = {"type": "function_call_output", "call_id": "c1", "output": RESULT}
    check_all([{"role": "user", "content": ASKED}, *reply.output, result, said(FINAL)])
    events = [
        r.ResponseCreatedEvent(
            type="response.created", sequence_number=0, response=response(status="in_progress")
        ),
        r.ResponseCompletedEvent(type="response.completed", sequence_number=1, response=reply),
    ]
    check_stream(events)
    with pytest.raises(Unscored, match="ended before"):
        fold_stream(events[:1])
    with pytest.raises(Unscored, match="failed"):
        parse_answer(response(status="failed"))

    mcp = r.response_output_item.McpCall(
        id="c", type="mcp_call", server_label="s", name="locate", arguments=JSON, output=RESULT
    )
    check_all(response(thought, said(PREAMBLE), mcp, said(FINAL)), usage=USAGE)
    search = r.ResponseFunctionWebSearch(
        id="w", type="web_search_call", status="completed", action={"type": "search", "query": "q"}
    )
    custom = r.ResponseCustomToolCall(type="custom_tool_call", call_id="c", name="sql", input="1")
    files = r.ResponseFileSearchToolCall(
        id="f", type="file_search_call", status="completed", queries=[]
    )
    for item, name in (
        (search, "web_search"),
        (files, "file_search"),
        (custom, "sql"),
        (mcp, "locate"),
    ):
        for value in item, [item], response(item, said(FINAL)):
            assert [call.name for call in parse_answer(value).tool_calls] == [name]


def test_anthropic():
    from anthropic import types as t
    from pydantic import TypeAdapter

    usage = t.Usage(input_tokens=20, output_tokens=12, cache_read_input_tokens=10)

    def message(*content, usage=usage):
        return t.Message(
            id="1", type="message", role="assistant", model="m", content=content, usage=usage
        )

    def text(text):
        return t.TextBlock(type="text", text=text)

    thought = t.ThinkingBlock(type="thinking", thinking=THOUGHT, signature="s")
    use = t.ToolUseBlock(type="tool_use", id="c1", name="locate", input=ARGUMENTS)
    reply = message(thought, text(PREAMBLE), use)
    check_reply(reply)
    check_reply(reply.content, usage=None)
    result = t.ToolResultBlockParam(
        type="tool_result",
        tool_use_id="c1",
        content=[{"type": "text", "text": RESULT}],
        is_error=True,
    )
    turns = [ASKED, reply.content, [result], [text("It is in "), text("Lille.")]]
    roles = ["user", "assistant"] * 2
    history = [{"role": r, "content": c} for r, c in zip(roles, turns, strict=True)]
    check_all(history, is_error=True)

    def block(index, start, *deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}

    events = [
        {
            "type": "message_start",
            "message": message(usage=usage.model_copy(update={"output_tokens": 1})),
        },
        *block(
            0,
            thought.model_copy(update={"thinking": ""}),
            {"type": "thinking_delta", "thinking": THOUGHT},
        ),
        *block(1, text(""), *({"type": "text_delta", "text": c} for c in PREAMBLE)),
        *block(
            2,
            use.model_copy(update={"input": {}}),
            *({"type": "input_json_delta", "partial_json": c} for c in JSON),
        ),
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use"},
            "usage": {"output_tokens": 12},
        },
        {"type": "message_stop"},
    ]
    events = TypeAdapter(list[t.RawMessageStreamEvent]).validate_python(events)
    check_stream(events)
    with pytest.raises(Unscored, match="ended before"):
        fold_stream(events[:5])

    search = t.ServerToolUseBlock(type="server_tool_use", id="s", name="web_search", input={})
    error = {"type": "web_search_tool_result_error", "error_code": "unavailable"}
    found = t.WebSearchToolResultBlock(
        type="web_search_tool_result", tool_use_id="s", content=error
    )
    response = parse_answer(message(text(PREAMBLE), search, found, text(FINAL)))
    assert (response.text, [call.is_error for call in response.tool_calls]) == (FINAL, [True])


def test_gemini():
    from google.genai import types as t

    usage = t.GenerateContentResponseUsageMetadata(
        prompt_token_count=30,
        candidates_token_count=8,
        thoughts_token_count=4,
        cached_content_token_count=10,
    )

    def response(*parts, finish="STOP"):
        candidate = t.Candidate(content=t.ModelContent(list(parts)), finish_reason=finish)
        return t.GenerateContentResponse(candidates=[candidate], usage_metadata=usage)

    parts = [
        t.Part(text=THOUGHT, thought=True, thought_signature=b"\xff"),
        t.Part(text=PREAMBLE),
        t.Part.from_function_call(name="locate", args=ARGUMENTS),
    ]
    check_reply(response(*parts))
    check_reply(response(*parts).model_dump(mode="json", by_alias=True, exclude_none=True))
    check_stream([*(response(part, finish=None) for part in parts[:2]), response(parts[2])])
    result = t.Part.from_function_response(name="locate", response={"error": RESULT})
    history = [t.UserContent(ASKED), t.ModelContent(parts), t.UserContent(result)]
    expected = {"result": '{"error":"depot 3"}', "is_error": True}
    check_all([*history, t.ModelContent(FINAL)], **expected)
    final = response(t.Part(text=FINAL))
    final.automatic_function_calling_history = history
    check_all(final, usage=USAGE, **expected)


def test_bedrock():
    from botocore.session import Session
    from botocore.validate import ParamValidator

    service = Session().get_service_model("bedrock-runtime")

    def valid(shape, value):
        report = ParamValidator().validate(value, service.shape_for(shape))
        assert not report.has_errors(), report.generate_report()
        return value

    use = {"toolUseId": "c1", "name": "locate"}
    content = [
        {"reasoningContent": {"reasoningText": {"text": THOUGHT, "signature": "s"}}},
        {"text": PREAMBLE},
        {"toolUse": use | {"input": ARGUMENTS}},
    ]
    message = {"role": "assistant", "content": content}
    usage = {"inputTokens": 20, "outputTokens": 12, "totalTokens": 42, "cacheReadInputTokens": 10}
    figures = {"usage": usage, "metrics": {"latencyMs": 1}}
    reply = {"output": {"message": message}, "stopReason": "tool_use"} | figures
    check_reply(valid("ConverseResponse", reply) | {"ResponseMetadata": {}})
    result = {"toolResult": {"toolUseId": "c1", "content": [{"text": RESULT}], "status": "error"}}
    history = [
        {"role": "user", "content": [{"text": ASKED}]},
        message,
        {"role": "user", "content": [result]},
        {"role": "assistant", "content": [{"text": FINAL}]},
    ]
    check_all([valid("Message", each) for each in history], is_error=True)

    def delta(index, **delta):
        return {"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}}

    events = [
        {"messageStart": {"role": "assistant"}},
        delta(0, reasoningContent={"text": THOUGHT}),
        delta(1, text=PREAMBLE),
        {"contentBlockStart": {"contentBlockIndex": 2, "start": {"toolUse": use}}},
        *(delta(2, toolUse={"input": c}) for c in JSON),
        {"contentBlockStop": {"contentBlockIndex": 2}},
        {"messageStop": {"stopReason": "tool_use"}},
        {"metadata": figures},
    ]
    check_stream([valid("ConverseStreamOutput", event) for event in events])
    assert parse_answer({"ResponseMetadata": {}, "stream": iter(events)}) == parse_answer(events)
    with pytest.raises(Unscored, match="Slow down"):
        fold_stream([*events[:3], {"throttlingException": {"message": "Slow down"}}])


def test_langchain():
    from langchain_core import messages as m
    from langchain_core.load import dumpd

    usage = {"input_tokens": 30, "output_tokens": 12, "total_tokens": 42}
    usage["input_token_details"] = {"cache_read": 10}
    call = {"name": "locate", "args": ARGUMENTS, "id": "c1"}
    content = [
        {"type": "reasoning", "reasoning": THOUGHT},
        {"type": "text", "text": PREAMBLE},
        {"type": "tool_use", "id": "c1", "name": "locate", "input": ARGUMENTS},
    ]
    reply = m.AIMessage(content, tool_calls=[call], usage_metadata=usage)
    check_reply(reply)
    result = m.ToolMessage(RESULT, tool_call_id="c1", status="error", id="other")
    history = [
        m.SystemMessage("Be brief."),
        m.HumanMessage(ASKED),
        reply,
        result,
        m.AIMessage(FINAL),
    ]
    for form in history, {"messages": history}, m.messages_to_dict(history), dumpd(history):
        check_all(form, usage=USAGE, is_error=True)
    chunks = [
        m.AIMessageChunk("", additional_kwargs={"reasoning_content": THOUGHT}),
        m.AIMessageChunk(PREAMBLE, tool_call_chunks=[{"name": "locate", "id": "c1", "index": 0}]),
        *(m.AIMessageChunk("", tool_call_chunks=[{"args": c, "index": 0}]) for c in JSON),
        m.AIMessageChunk("", usage_metadata=usage),
    ]
    check_stream(chunks)
    check_reply(sum(chunks[1:], chunks[0]))
    broken = m.AIMessage(
        "", invalid_tool_calls=[{"name": "pay", "args": "{", "id": "c", "error": "x"}]
    )
    assert parse_answer(broken).tool_calls == (ToolCall("pay", "{", "c"),)


@pytest.mark.parametrize(
    "form", ["result", "model_messages", "full_stream", "ui_stream", "ui_message"]
)
def test_vercel(form):
    """vercel.mjs made the sample with version 6 of the `ai` package."""
    samples = json.loads(Path(__file__).with_name("vercel.json").read_text())
    check_all(samples["ok"][form], usage=USAGE if form in ("result", "full_stream") else None)
    failed = parse_answer(samples["failing"][form])
    assert (failed.text, [call.is_error for call in failed.tool_calls]) == (FINAL, [True])


@pytest.fixture
def tracing():
    """A tracer provider, and a function that returns its finished spans."""
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, lambda: list(exporter.get_finished_spans())


def otlp(attributes):
    """A span in OTLP's JSON encoding, which writes integers as text."""
    kinds = {str: "stringValue", int: "intValue"}
    return {
        "attributes": [
            {"key": key, "value": {kinds[type(value)]: str(value)}}
            for key, value in attributes.items()
            if type(value) in kinds
        ]
    }


def test_opentelemetry(tracing, monkeypatch):
    from opentelemetry.util.genai import types as t
    from opentelemetry.util.genai.handler import TelemetryHandler

    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY")
    provider, spans = tracing
    call = t.ToolCallRequestPart(ARGUMENTS, "locate", "c1")
    parts = [t.ReasoningPart(THOUGHT), t.TextPart(PREAMBLE), call]
    history = [
        t.InputMessage("user", [t.TextPart(ASKED)]),
        t.InputMessage("assistant", parts),
        t.InputMessage("tool", [t.ToolCallResponsePart(RESULT, "c1")]),
    ]
    final = t.OutputMessage("assistant", [t.TextPart(FINAL)], "stop")
    check_all([*history, final])

    handler = TelemetryHandler(provider)

    def chat(messages, reply):
        with handler.inference("openai") as span:
            span.input_messages, span.output_messages = messages, [reply]
            span.input_tokens, span.output_tokens, span.cache_read_input_tokens = 15, 6, 5

    chat(history[:1], t.OutputMessage("assistant", parts, "tool_call"))
    with handler.tool("locate") as span:
        span.tool_call_id, span.arguments, span.tool_result = "c1", ARGUMENTS, RESULT
    chat(history, final)
    check(spans(), usage=USAGE)
    check([json.loads(span.to_json()) for span in reversed(spans())], usage=USAGE)
    check(dict(spans()[2].attributes), usage=Usage(15, 6, 5))
    check(otlp(spans()[2].attributes), usage=Usage(15, 6, 5))
    # A call that the last span's history leaves out is still a call.
    chat(history[:1], final)
    check([spans()[1], spans()[3]], usage=Usage(15, 6, 5), reasoning="")
    check([spans()[0], spans()[3]], usage=USAGE, reasoning="", result=None)
    with pytest.raises(Unscored, match="no messages"):
        parse_answer({"attributes": {"gen_ai.operation.name": "chat"}})


def test_openinference(tracing):
    from openinference import instrumentation as oi

    provider, spans = tracing
    tracer = oi.OITracer(provider.get_tracer("test"), oi.TraceConfig())
    call = oi.ToolCall(id="c1", function=oi.ToolCallFunction(name="locate", arguments=ARGUMENTS))
    contents = [{"type": "reasoning", "text": THOUGHT}, {"type": "text", "text": PREAMBLE}]
    attributes = oi.get_llm_attributes(
        input_messages=[
            oi.Message(role="user", content=ASKED),
            oi.Message(role="assistant", contents=contents, tool_calls=[call]),
            oi.Message(role="tool", tool_call_id="c1", content=RESULT),
        ],
        output_messages=[oi.Message(role="assistant", content=FINAL)],
        token_count=oi.TokenCount(prompt=30, completion=12, prompt_details={"cache_read": 10}),
    )
    check_all(attributes, usage=USAGE)
    nested = {"openinference": {"span": {"kind": "LLM"}}}
    for key, value in attributes.items():
        *path, last = key.split(".")
        reduce(lambda outer, name: outer.setdefault(name, {}), path, nested)[last] = value
    check({"attributes": nested}, usage=USAGE)
    with tracer.start_as_current_span("tool", openinference_span_kind="tool") as span:
        span.set_tool(name="locate", parameters={})
        span.set_input(ARGUMENTS)
        span.set_output(RESULT)
    tracer.start_span("chat", openinference_span_kind="llm", attributes=attributes).end()
    check(spans(), usage=USAGE)
    check(spans()[0], text="", reasoning="")


def test_tool_call_tags():
    call = json.dumps({"name": "locate", "arguments": ARGUMENTS})
    text = f"<think>{THOUGHT}</think>\n{PREAMBLE}\n<tool_call>\n{call}\n</tool_call>"
    check_reply(text, usage=None)
    check_reply({"role": "assistant", "content": text}, usage=None)
