"""`dataset from-traces`: one item for each conversation in a trace file."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from judgekit_core import InputError, Message, Text
from judgekit_core.toolkit import MASK, PathLike, Redactor, as_chat, as_text, digest, unknown
from judgekit_judges.datasets.conversations import conversations
from judgekit_judges.datasets.draft import DEFAULT_DRAFT, Case, Draft, Dropped, check_out
from judgekit_judges.datasets.exchanges import NO_MESSAGES, Exchange, read_exchange
from judgekit_judges.datasets.masking import masked
from judgekit_judges.datasets.sampling import interleaved, shuffled
from judgekit_judges.datasets.spans import Span, decoded
from judgekit_judges.datasets.trace_files import read_traces


def dataset_from_traces(
    file: PathLike,
    out: PathLike | None = DEFAULT_DRAFT,
    *,
    by: str | None = None,
    sample: int | None = None,
    seed: int = 0,
    expect_calls: bool = False,
    force: bool = False,
) -> Draft:
    """Read OpenTelemetry JSON or a Langfuse export, and write one item for each conversation.

    Duplicates are removed and secrets are masked. The attribute named `by` becomes the slice, and
    a `sample` of that many items is spread evenly over the slices. With `expect_calls`, the tool
    calls that were made become `expected_calls`. Returns the Draft.
    """
    if sample is not None and sample < 1:
        raise InputError(f"sample is {sample}. Give a number of conversations, 1 or more.")
    check_out(out, file)
    traces = read_traces(file)
    if by and not any(_field(spans, by) for spans in traces.values()):
        spans = (span for some in list(traces.values())[:50] for span in some)
        raise unknown(
            "field", by, {name for s in spans for name, _ in _fields(s.attributes)}, str(file)
        )
    exchanges, dropped, redact = [], [], Redactor()
    for spans_of_one in traces.values():
        try:
            exchanges.append(read_exchange(spans_of_one))
        except Dropped as drop:
            dropped.append(Dropped(drop.reason, masked(drop.example, redact)))
    distinct: dict[str, Case] = {}
    for conversation in conversations(exchanges):
        case = _item(conversation, by, expect_calls, redact)
        if distinct.setdefault(case["id"], case) is not case:
            dropped.append(Dropped("it is a duplicate", case["input"]))
    order = shuffled(distinct.values(), lambda case: case["id"], seed)
    for case in interleaved(order, lambda case: case.get("slice"))[sample or len(order) :]:
        dropped.append(Dropped("it is not in the sample", distinct.pop(case["id"])["input"]))
    cases = list(distinct.values())
    draft = Draft(cases, dropped, "conversations", notes=list(_notes(cases, dropped, len(traces))))
    return draft.save(out, force)


def _item(conversation: Exchange, by: str | None, expect_calls: bool, redact: Redactor) -> Case:
    response = conversation.response
    messages = [_masked(message, redact) for message in response.messages]
    asked = [message.text for message in messages if message.role == "user"]
    calls = [call for message in messages for call in message.tool_calls]
    replies = [message.text for message in messages if message.role == "assistant"]
    made = [{"name": c.name, "arguments": c.arguments or {}} for c in calls]
    script = digest(_normal(asked))
    answers = _normal(replies), [(call.name, call.arguments, call.is_error) for call in calls]
    case = {
        "id": f"trace-{digest(script, *answers)[:12]}",
        "input": asked[0],
        "turns": asked[1:] or None,
        "output": replies[-1] if replies else "",
        "messages": list(_chat(messages)),
        "context": masked(response.context, redact) or None,
        "expected_calls": made if expect_calls else None,
        "slice": masked(_field(conversation.spans, by), redact) if by else None,
        "cluster": script[:12],
        "latency": response.seconds and round(response.seconds, 6),
        "usage": response.usage and attrs.asdict(response.usage),
        "cost": response.cost and round(response.cost, 12),
        "trace_id": conversation.spans[0].trace,
    }
    return {name: value for name, value in case.items() if value is not None}


def _normal(texts: Sequence[str]) -> list[str]:
    return [" ".join(text.casefold().split()) for text in texts]


def _masked(message: Message, redact: Redactor) -> Message:
    calls = tuple(
        attrs.evolve(c, arguments=masked(c.arguments, redact), result=masked(c.result, redact))
        for c in message.tool_calls
    )
    text, reasoning = masked([message.text, message.reasoning], redact)
    return Message(message.role, text, reasoning, calls)


def _chat(messages: Sequence[Message]) -> Iterator[dict[str, Any]]:
    """OpenAI chat messages, with the reasoning and the marks of failed calls."""
    for number, message in enumerate(messages):
        calls = tuple(
            attrs.evolve(
                call,
                id=call.id or f"call_{number}_{index}",
                result=(call.result or "") if call.is_error else call.result,
            )
            for index, call in enumerate(message.tool_calls)
        )
        turn, *results = as_chat([attrs.evolve(message, tool_calls=calls)])
        yield turn | ({"reasoning_content": message.reasoning} if message.reasoning else {})
        failed = {call.id for call in calls if call.is_error}
        for result in results:
            yield result | ({"is_error": True} if result["tool_call_id"] in failed else {})


def _field(spans: Sequence[Span], name: str) -> str | None:
    """The first value of an attribute, or of a dotted path into one."""
    for span in spans:
        near = {key: value for key, value in span.attributes.items() if name.startswith(key)}
        if value := dict(_fields(near)).get(name):
            return value
    return None


def _fields(attributes: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in attributes.items():
        if isinstance(value := decoded(value), dict):
            yield from _fields(value, f"{prefix}{key}.")
        elif isinstance(value, list):  # such as tags
            if all(isinstance(part, str) for part in value):
                yield prefix + key, ", ".join(sorted(value))
        elif value is not None:
            yield prefix + key, as_text(value)


def _notes(cases: Sequence[Case], dropped: Sequence[Dropped], traces: int) -> Iterator[Text]:
    yield Text(f"Traces read: {traces:,}.")
    if any(drop.reason == NO_MESSAGES for drop in dropped):
        yield Text(
            "Many instrumentations record no messages by default. For OpenTelemetry's, set "
            "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only.",
            "warn",
        )
    if cases:
        count = sum(MASK in as_text(case) for case in cases)
        yield Text(f"Conversations with a masked secret: {count:,}. Personal data is not masked.")
