"""Turns whatever a system returned, or a file recorded, into a `Response`."""

import math
import re
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping
from typing import Any, SupportsFloat

import attrs

from judgekit_core.answers.chunks import Chunks, is_chunks
from judgekit_core.answers.messages import is_conversation, read
from judgekit_core.answers.nodes import decoded, to_json, unreadable
from judgekit_core.answers.tags import may_have_tags, split_tags
from judgekit_core.answers.transcript import Transcript
from judgekit_core.answers.usage import parse_usage, total
from judgekit_core.api.answers import Answer, Message, Response
from judgekit_core.api.errors import Unscored
from judgekit_core.codec import as_text

_JSON_START = re.compile(r'[\s\[]*+\{\s*+"')


def parse_answer(value: Any) -> Response:
    """Separates an answer's final text, reasoning, messages and usage.

    Takes text, a JSON value, an SDK's reply or synchronous stream, a list of messages, an `Answer`
    or a `Response`. JSON that is in no message format is the answer itself, and becomes its text.
    Raises Unscored for a structure that cannot be read."""
    if isinstance(value, str):
        return Response(value) if is_plain(value) else _from_text(value)
    if isinstance(value, Response):
        return value
    if isinstance(value, Answer):
        return _from_answer(value)
    if isinstance(value, bytes):
        return parse_answer(value.decode())
    if isinstance(stream := stream_of(value), Iterable):
        return fold_stream(stream)
    if not isinstance(json := to_json(value), str):
        return _from_json(json) or Response(as_text(value))
    if json == repr(value):  # which can hold the prompt, the reasoning or a tool's result
        raise unreadable(f"the {type(value).__name__} as an answer", json)
    return parse_answer(json)  # an enum's value, a date, or an object's own text


def is_plain(text: str) -> bool:
    """A fast test for text that `parse_answer` would return as it is."""
    return "{" not in text and not may_have_tags(text)


def parse_messages(value: Any) -> tuple[Message, ...]:
    """A conversation in any supported format, as objects, JSON or JSON text, as `Message` records.

    Raises Unscored when it cannot be read."""
    transcript = Transcript()
    read(to_json(decoded(value)), transcript)
    return transcript.messages()


def is_messages(value: Any) -> bool:
    """Whether a value, such as an item's `input`, is in a supported message format."""
    try:
        return not isinstance(value, str) and is_conversation(to_json(value))
    except Unscored:
        return False


def _from_text(text: str) -> Response:
    if _JSON_START.match(text) and (value := decoded(text)) is not text:
        return _from_json(value) or Response(text)
    final, reasoning, calls = split_tags(text)
    messages = (Message("assistant", final, reasoning, calls),) if calls else ()
    return Response(final, reasoning, messages)


def _from_json(value: Any) -> Response | None:
    try:
        if is_chunks(value):
            return fold_stream(value)
        return _from_conversation(value) if is_conversation(value) else None
    except RecursionError:
        raise Unscored("cannot read the answer: it is nested too deeply") from None


def _from_conversation(value: Any) -> Response:
    transcript = Transcript()
    read(value, transcript)
    return attrs.evolve(_from_messages(transcript.messages()), usage=total(transcript.usages))


def _from_messages(messages: tuple[Message, ...]) -> Response:
    replies = [message for message in messages if message.role == "assistant"]
    reasoning = "\n\n".join(reply.reasoning for reply in replies if reply.reasoning)
    return Response(replies[-1].text if replies else "", reasoning, messages)


def _from_answer(answer: Answer) -> Response:
    response = Response() if answer.output is None else parse_answer(answer.output)
    if answer.messages is not None:
        before = _from_conversation(to_json(decoded(answer.messages)))
        response = before if answer.output is None else _continued(before, response)
    usage = parse_usage(answer.usage)
    if usage is None and answer.usage is not None:
        raise unreadable("the token counts in `usage`", answer.usage)
    cost = answer.cost
    if cost is not None and not (isinstance(cost, SupportsFloat) and 0 <= float(cost) < math.inf):
        raise unreadable("`cost` as a number of dollars", str(cost))
    return attrs.evolve(
        response,
        context=response.context if answer.context is None else answer.context,
        usage=usage or response.usage,
        cost=response.cost if cost is None else float(cost),
    )


def _continued(before: Response, reply: Response) -> Response:
    """The conversation followed by the reply, unless it already ends with that reply."""
    added = reply.messages or (Message("assistant", reply.text, reply.reasoning),)
    last = before.messages[-1] if before.messages else Message("user")
    if last.role == "assistant" and (
        _text_and_calls(last) == _text_and_calls(added[-1])
        if reply.messages
        else last.text == reply.text
    ):
        added = ()
    whole = _from_messages(before.messages + added)
    return attrs.evolve(
        reply,
        reasoning=whole.reasoning or reply.reasoning,
        messages=whole.messages,
        usage=total([before.usage, reply.usage]) if added else before.usage or reply.usage,
    )


def _text_and_calls(message: Message) -> object:
    return message.text, [(call.name, call.arguments, call.id) for call in message.tool_calls]


def stream_of(value: Any) -> Iterable[Any] | AsyncIterable[Any] | None:
    """The chunks to iterate over when a value is a stream, and otherwise None."""
    if isinstance(value, Mapping) and "ResponseMetadata" in value:  # Bedrock's converse_stream
        value = value.get("stream")
    if isinstance(value, Iterator | AsyncIterable) or type(value).__name__ == "EventStream":
        return value  # type: ignore[no-any-return]
    return None


class StreamReader:
    """Folds a stream into a `Response`, one chunk at a time.

    A chunk is text, an SDK's chunk or its JSON, None, or an `Answer` that adds to the stream."""

    def __init__(self) -> None:
        self._chunks = Chunks()
        self._answer = Answer(None)

    @property
    def size(self) -> int:
        """The characters of content so far, with every chunk counted as at least one."""
        return self._chunks.size

    def add(self, chunk: Any) -> None:
        """Takes the next chunk. Raises Unscored for one that cannot be read or reports an error."""
        if isinstance(chunk, Answer):
            self._answer = chunk
            chunk = None
        self._chunks.add(chunk)

    def response(self) -> Response:
        """The answer that the chunks make up."""
        answer = self._answer
        if answer.output is None or answer.output == "":
            answer = attrs.evolve(answer, output=self._chunks.folded() or answer.output)
        return _from_answer(answer)


def fold_stream(chunks: Iterable[Any]) -> Response:
    """Reads a whole stream of text or SDK chunks into a `Response`. Raises Unscored."""
    reader = StreamReader()
    for chunk in chunks:
        reader.add(chunk)
    return reader.response()
