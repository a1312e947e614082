"""Records the trace files beside this script with each project's own libraries.

    pip install aiohttp attrs openai langfuse opentelemetry-exporter-otlp-json-file \\
        opentelemetry-instrumentation-genai-openai openinference-instrumentation-openai
    python record.py genai | genai-bare | openinference | langfuse
    pip install 'langfuse<4' && python record.py langfuse-traces
    pip install 'openai<2' 'wrapt<2' opentelemetry-sdk==1.37.0 \\
        opentelemetry-instrumentation-openai==0.47.5 opentelemetry-semantic-conventions-ai==0.4.13
    python record.py genai-older

Each file holds the same conversations with a mock of OpenAI's API on loopback. Langfuse's server
is not run: what its SDK sends is put into the types of its API, with a made-up price.
"""

import contextlib
import json
import os
import sys
from datetime import UTC, datetime
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[2]))

from mock_provider import MockProvider, Reply, Status  # noqa: E402

CONVERSATIONS = {
    "orders": ["Where is my order?", "It is 104."],
    "policy": ["How long do refunds take?"],
    "broken": ["Cancel order 999."],
    "outage": ["Are you there?"],
}
DOCUMENTS = [{"id": "refunds", "content": "Refunds take 10 days."}]
TEMPLATE = "Context: Refunds take 10 days.\nQuestion: {}"


def model(seen):
    replies = {
        "Where is my order?": "What is the order number?",
        "It is 104.": {"find_order": {"order": 104}},
        "shipped": "Order 104 has shipped.",
        "Cancel order 999.": {"cancel_order": {"order": 999}},
        "no such order": "I cannot find order 999.",
        TEMPLATE.format("How long do refunds take?"): "Ten days.",
    }
    if (reply := replies.get(seen.prompt)) is None:
        return Status(500)
    calls = reply if isinstance(reply, dict) else {}
    return Reply(None if calls else reply, calls=calls, tokens=(100, 10))


def play(client, tracing):
    """The application. `tracing` wraps its turns, its retrieval and its tools in spans."""
    for topic, turns in CONVERSATIONS.items():
        history = [{"role": "system", "content": "You work in a bookshop."}]
        for turn in turns:
            with contextlib.suppress(Exception), tracing.turn(topic, turn) as finish:
                if topic == "policy":
                    tracing.retrieval(turn)
                    turn = TEMPLATE.format(turn)
                history.append({"role": "user", "content": turn})
                finish(answer(client, tracing, history))


def answer(client, tracing, history):
    while True:
        reply = client.chat.completions.create(model="mock", messages=history).choices[0].message
        history.append(reply.model_dump(exclude_none=True))
        if not reply.tool_calls:
            return reply.content
        for call in reply.tool_calls:
            result = "shipped"
            try:
                with tracing.tool(call, result):
                    if call.function.name == "cancel_order":
                        raise LookupError("no such order")
            except LookupError as error:
                result = str(error)
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})


class Bare:
    """Only the model calls are traced, so each is a trace of its own."""

    def turn(self, topic, text):
        return contextlib.nullcontext(lambda reply: None)

    def retrieval(self, query):
        pass

    def tool(self, call, result):
        return contextlib.nullcontext()


class GenAI:
    def __init__(self, provider):
        from opentelemetry.util.genai.handler import TelemetryHandler

        self.tracer, self.handler = provider.get_tracer("shop"), TelemetryHandler(provider)

    @contextlib.contextmanager
    def turn(self, topic, text):
        attributes = {"gen_ai.conversation.id": f"chat-{topic}", "metadata.topic": topic}
        with self.tracer.start_as_current_span("POST /chat", attributes=attributes):
            yield lambda reply: None

    def retrieval(self, query):
        with self.handler.retrieval() as invocation:
            invocation.documents = DOCUMENTS

    @contextlib.contextmanager
    def tool(self, call, result):
        with self.handler.tool(call.function.name) as invocation:
            invocation.tool_call_id, invocation.arguments = call.id, call.function.arguments
            yield
            invocation.tool_result = result


class OpenInference:
    def __init__(self, provider):
        from openinference.instrumentation import OITracer, TraceConfig

        self.tracer = OITracer(provider.get_tracer("shop"), TraceConfig())

    def span(self, name, kind):
        return self.tracer.start_as_current_span(name, openinference_span_kind=kind)

    @contextlib.contextmanager
    def turn(self, topic, text):
        from openinference.instrumentation import using_attributes

        about = using_attributes(session_id=f"chat-{topic}", metadata={"topic": topic})
        with about, self.span("chat", "agent") as span:
            span.set_input(text)
            yield span.set_output

    def retrieval(self, query):
        from openinference.instrumentation import get_retriever_attributes

        with self.span("search", "retriever") as span:
            span.set_attributes(get_retriever_attributes(documents=DOCUMENTS))

    @contextlib.contextmanager
    def tool(self, call, result):
        with self.span(call.function.name, "tool") as span:
            span.set_tool(name=call.function.name, parameters={})
            span.set_input(json.loads(call.function.arguments))
            yield
            span.set_output(result)


class Langfuse:
    def __init__(self, client):
        self.observation = client.start_as_current_observation

    @contextlib.contextmanager
    def turn(self, topic, text):
        from langfuse import propagate_attributes

        about = propagate_attributes(session_id=f"chat-{topic}", metadata={"topic": topic})
        with self.observation(name="chat", input={"question": text}) as span, about:
            yield lambda reply: span.update(output=reply)

    def retrieval(self, query):
        with self.observation(name="search", as_type="retriever", input=query, output=DOCUMENTS):
            pass

    @contextlib.contextmanager
    def tool(self, call, result):
        arguments = json.loads(call.function.arguments)
        with self.observation(name=call.function.name, as_type="tool", input=arguments) as span:
            yield
            span.update(output=result)


def observation(span):
    """The fields that Langfuse's API gives for a span from its SDK."""
    get = span.attributes.get
    usage = json.loads(get("langfuse.observation.usage_details", "{}"))
    tokens = {"input": usage.get("prompt_tokens"), "output": usage.get("completion_tokens")}
    return {
        "id": f"{span.context.span_id:016x}",
        "traceId": f"{span.context.trace_id:032x}",
        "parentObservationId": span.parent and f"{span.parent.span_id:016x}",
        "type": get("langfuse.observation.type").upper(),
        "name": span.name,
        "startTime": datetime.fromtimestamp(span.start_time / 1e9, UTC),
        "endTime": datetime.fromtimestamp(span.end_time / 1e9, UTC),
        "level": get("langfuse.observation.level", "DEFAULT" if span.status.is_ok else "ERROR"),
        "input": get("langfuse.observation.input"),
        "output": get("langfuse.observation.output"),
        "usageDetails": tokens | {"total": usage["total_tokens"]} if usage else {},
        "costDetails": {"total": 0.001} if usage else {},
        "sessionId": get("session.id"),
        "metadata": {"topic": get("langfuse.trace.metadata.topic")},
    }


def as_traces():
    """The recorded observations in the types of API version 1, as `GET /traces/ID` gives them."""
    from langfuse.api import ObservationsView, TraceWithFullDetails

    rows = json.loads((HERE / "langfuse.json").read_text())["data"]
    for row in rows:
        for side in ("input", "output"):
            with contextlib.suppress(TypeError, ValueError):
                row[side] = json.loads(row.get(side))
    for root in (row for row in rows if not row.get("parentObservationId")):
        usage = {"input": 0, "output": 0, "total": 0}
        inside = [
            ObservationsView(**row, usage=usage, environment="default")
            for row in rows
            if row["traceId"] == root["traceId"]
        ]
        yield TraceWithFullDetails(
            **{key: root.get(key) for key in ("input", "output", "sessionId", "metadata", "name")},
            id=root["traceId"],
            timestamp=root["startTime"],
            totalCost=sum(one.cost_details.get("total", 0) for one in inside),
            observations=inside,
            htmlPath="/",
            scores=[],
            tags=[],
            public=False,
            environment="default",
        ).json()


def record(name, mock):
    from opentelemetry.sdk.trace import SpanLimits, TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    # Events hold stack traces, with the paths of whoever ran this.
    provider, memory = TracerProvider(span_limits=SpanLimits(max_events=0)), InMemorySpanExporter()
    if name == "langfuse":
        import langfuse
        from langfuse.api import ObservationsV2Meta, ObservationsV2Response, ObservationV2
        from langfuse.api.core.pydantic_utilities import parse_obj_as
        from langfuse.openai import OpenAI

        keys = {"public_key": "none", "secret_key": "none", "base_url": mock.url}
        sdk = langfuse.Langfuse(**keys, tracer_provider=provider, span_exporter=memory)
        play(OpenAI(base_url=mock.base_url(), api_key="none", max_retries=0), Langfuse(sdk))
        sdk.flush()
        rows = map(observation, memory.get_finished_spans())
        data = [parse_obj_as(ObservationV2, row | {"projectId": "shop"}) for row in rows]
        page = ObservationsV2Response(data=data, meta=ObservationsV2Meta())
        (HERE / "langfuse.json").write_text(page.json() + "\n")
        return

    from openai import OpenAI

    provider.add_span_processor(SimpleSpanProcessor(memory))
    if name == "openinference":
        from openinference.instrumentation.openai import OpenAIInstrumentor
    elif name == "genai-older":  # OpenLLMetry's, with `gen_ai.prompt.N` attributes
        from opentelemetry.instrumentation.openai import OpenAIInstrumentor
    else:
        os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "span_only"
        from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    kinds = {"genai": GenAI, "openinference": OpenInference}
    tracing = kinds[name](provider) if name in kinds else Bare()
    play(OpenAI(base_url=mock.base_url(), api_key="none", max_retries=0), tracing)
    with (HERE / f"{name}.jsonl").open("w") as file:
        if name not in kinds:  # as the SDK's console exporter writes them
            file.writelines(
                span.to_json(indent=None) + "\n" for span in memory.get_finished_spans()
            )
        else:
            from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter

            FileSpanExporter(stream=file).export(memory.get_finished_spans())


if __name__ == "__main__":
    if sys.argv[1] == "langfuse-traces":
        (HERE / "langfuse-traces.jsonl").write_text("".join(f"{one}\n" for one in as_traces()))
    else:
        with MockProvider(model, latency=0.05) as server:
            record(sys.argv[1], server)
