"""Reads what happened in one trace: its messages, retrieved context, latency, tokens and cost."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from judgekit_core import Message, Response, ToolCall, Unscored
from judgekit_core.toolkit import as_text, is_messages, parse_answer, parse_messages
from judgekit_judges.datasets.draft import Dropped
from judgekit_judges.datasets.spans import Span, decoded, members, non_negative

NO_MESSAGES = "no message content was recorded"
_INPUTS = ("gen_ai.input.messages", "llm.input_messages.", "gen_ai.prompt.")
_OUTPUTS = ("gen_ai.output.messages", "llm.output_messages.", "gen_ai.completion.")
_SESSION = ("gen_ai.conversation.id", "session.id")
_DOCUMENT = re.compile(r"retrieval\.documents\.(\d+)\.document\.(id|content)")
_NO_REPLY = {"gen_ai.output.messages": [{"role": "assistant", "content": ""}]}


@attrs.frozen
class Exchange:
    """One trace, or several that were joined into a conversation."""

    spans: Sequence[Span]
    session: str | None
    response: Response


def read_exchange(spans: Sequence[Span]) -> Exchange:
    """The exchange in one trace's spans. Raises Dropped when they hold none that can be read."""
    ids = {span.id for span in spans}
    roots = [span for span in spans if span.parent not in ids or span.parent == span.id]
    try:
        response = _from_models(spans)
        messages = _with_root_messages(response.messages, roots)
    except Unscored as reason:
        raise Dropped("its messages cannot be read", f"{spans[0].trace}: {reason}") from None
    if not any(message.role == "user" for message in messages):
        raise Dropped(NO_MESSAGES, spans[0].trace)
    starts = [span.start for span in spans if span.start is not None]
    ends = [span.end for span in spans if span.end is not None]
    session = next((s.attributes[k] for k in _SESSION for s in spans if s.attributes.get(k)), None)
    response = Response(
        messages=_with_errors(messages, spans),
        context=[passage for span in spans for passage in _retrieved(span.attributes)],
        seconds=non_negative(max(ends) - min(starts)) if starts and ends else None,
        usage=response.usage,
        cost=_cost(spans, roots),
    )
    return Exchange(spans, session and str(session), response)


def _has(span: Span, prefixes: tuple[str, ...]) -> bool:
    return any(key.startswith(prefixes) for key in span.attributes)


def _tool_name(span: Span) -> Any:
    return span.attributes.get("gen_ai.tool.name") or span.attributes.get("tool.name")


def _from_models(spans: Sequence[Span]) -> Response:
    """The conversation that the model and tool spans hold. A failed call has an empty reply."""
    if not any(_has(span, _INPUTS + _OUTPUTS) or _tool_name(span) for span in spans):
        return Response()
    converted = []
    for span in spans:
        attributes = dict(span.attributes)
        if _has(span, _INPUTS) and span.failed and not _has(span, _OUTPUTS):
            attributes |= _NO_REPLY
        converted.append({"attributes": attributes})
    return parse_answer(converted)


def _with_root_messages(
    messages: tuple[Message, ...], roots: Sequence[Span]
) -> tuple[Message, ...]:
    """The messages with the application's own input and output, where its root span has them.

    A model's prompt may wrap the question in a template, and its reply may be changed afterwards.
    """
    root = roots[0] if len(roots) == 1 else None
    if root is None or _has(root, _INPUTS) or _tool_name(root):
        return messages
    given, made = (_unwrapped(root.attributes.get(f"{side}.value")) for side in ("input", "output"))
    asked = parse_messages(given) if is_messages(given) else ()
    users = [at for at, message in enumerate(messages) if message.role == "user"]
    before, after = (messages[: users[-1]], messages[users[-1] + 1 :]) if users else ((), messages)
    if asked and asked[-1].role == "user" and not any(m.tool_calls for m in before):
        messages = asked + after
    elif isinstance(given, str) and users and given in messages[users[-1]].text:
        messages = (*before, Message("user", given), *after)
    elif given is not None and not users:
        messages = (Message("user", as_text(given)), *after)
    if made is None and root.failed:
        made = ""
    elif is_messages(made):
        made = parse_answer(made).text
    if made is None or (after and not isinstance(made, str)):
        return messages if after else (*messages, Message("assistant"))
    if after and not after[-1].tool_calls:
        return (*messages[:-1], attrs.evolve(after[-1], text=made))
    return (*messages, Message("assistant", as_text(made)))


def _unwrapped(value: Any) -> Any:
    """The one value inside a function's arguments, such as `{"args": ["Hi"], "kwargs": {}}`."""
    whole = value = decoded(value)
    while isinstance(value, dict | list) and not is_messages(value):
        inside = [part for part in (value.values() if isinstance(value, dict) else value) if part]
        if len(inside) != 1:
            return whole
        value = inside[0]
    return value if isinstance(value, str | dict | list) else whole


def _with_errors(messages: Sequence[Message], spans: Sequence[Span]) -> tuple[Message, ...]:
    """The messages with a mark on each call whose own span failed."""
    tools = [span for span in spans if _tool_name(span)]

    def marked(call: ToolCall) -> ToolCall:
        by_id = [s for s in tools if call.id and s.attributes.get("gen_ai.tool.call.id") == call.id]
        own = by_id or [span for span in tools if _tool_name(span) == call.name]
        return attrs.evolve(call, is_error=True) if own and all(s.failed for s in own) else call

    return tuple(attrs.evolve(m, tool_calls=tuple(map(marked, m.tool_calls))) for m in messages)


def _retrieved(attributes: Mapping[str, Any]) -> Iterator[str | dict[str, str]]:
    numbered: dict[int, dict[str, Any]] = {}
    for key, value in attributes.items():
        if found := _DOCUMENT.fullmatch(key):
            numbered.setdefault(int(found[1]), {})[found[2]] = value
    listed = decoded(attributes.get("gen_ai.retrieval.documents")) or []
    listed = members(listed).get("documents", listed)
    documents = [numbered[at] for at in sorted(numbered)] or listed
    for document in documents if isinstance(documents, list) else [documents]:
        parts = members(document)
        texts = (parts[key] for key in ("content", "text", "pagecontent") if key in parts)
        text = as_text(next(texts, "" if "id" in parts else document))
        yield {"id": str(parts["id"]), "text": text} if "id" in parts else text


def _cost(spans: Sequence[Span], roots: Sequence[Span]) -> float | None:
    """The root's total, or else the sum over the model calls. None if a call has no price."""

    def price(span: Span) -> float | None:
        return non_negative(
            span.attributes.get("llm.cost.total", span.attributes.get("gen_ai.usage.cost"))
        )

    calls = [span for span in spans if span not in roots and _has(span, _OUTPUTS)]
    if any(price(span) is None for span in calls) and any(price(span) for span in calls):
        return None
    if len(roots) == 1 and (total := price(roots[0])) is not None:
        return total
    totals = {span.parent for span in spans if price(span)}  # a parent repeats its children's
    prices = [known for s in spans if s.id not in totals and (known := price(s)) is not None]
    return sum(prices) if prices else None
