"""Writes traces.jsonl: simulated traffic to the agent, traced with the OpenTelemetry SDK.

Needs `pip install opentelemetry-sdk opentelemetry-exporter-otlp-json-file`.
"""

import json
from pathlib import Path

from agent import respond
from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

HERE = Path(__file__).parent


def genai(messages):
    said = [message for message in messages if message["role"] != "tool" and message["content"]]
    return json.dumps(
        [{"role": m["role"], "parts": [{"type": "text", "content": m["content"]}]} for m in said]
    )


def traced_turn(tracer, history, attributes):
    attributes |= {"gen_ai.operation.name": "invoke_agent", "gen_ai.input.messages": genai(history)}
    with tracer.start_as_current_span("invoke_agent support", attributes=attributes) as span:
        *steps, reply = respond(history, "none")
        for asked, result in zip(steps[::2], steps[1::2], strict=True):
            function = asked["tool_calls"][0]["function"]
            call = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": function["name"],
                "gen_ai.tool.call.arguments": function["arguments"],
                "gen_ai.tool.call.result": result["content"],
            }
            tracer.start_span(f"execute_tool {function['name']}", attributes=call).end()
        span.set_attribute("gen_ai.output.messages", genai([reply]))
    return reply


def main():
    scripts = [json.loads(line) for line in (HERE / "conversations.jsonl").read_text().splitlines()]
    careless = {"slice": "account", "turns": ["Close my account.", "Yes. My password is hunter22."]}
    with (HERE / "traces.jsonl").open("w") as file:
        provider = TracerProvider()
        exporter = FileSpanExporter(stream=file)
        provider.add_span_processor(BatchSpanProcessor(exporter, max_export_batch_size=8))
        for number, script in enumerate([*scripts, *scripts[:3], careless]):
            history = []
            for turn in script["turns"]:
                history.append({"role": "user", "content": turn})
                about = {"gen_ai.conversation.id": f"chat-{number}", "app.intent": script["slice"]}
                history.append(traced_turn(provider.get_tracer("bookshop"), history, about))
        provider.shutdown()


if __name__ == "__main__":
    main()
