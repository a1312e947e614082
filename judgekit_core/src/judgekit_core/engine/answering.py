"""Calls a system's function once, and reads whatever it returns into a `Response`."""

import asyncio
import inspect
from collections.abc import AsyncIterable, Callable, Iterable
from typing import Any

import attrs

from judgekit_core.answers.parse import StreamReader, is_plain, parse_answer, stream_of
from judgekit_core.api.answers import Answer, Response
from judgekit_core.engine.timing import Stopwatch

MAX_OUTPUT_CHARS = 16 * 2**20


async def read_answer(watch: Stopwatch, call: Callable[[], Any], on_loop: bool) -> Response:
    """The parsed answer with its latency. The call and its stream share one timeout.

    A call that is not `on_loop` runs in a thread, and may still return something to await.
    """
    if on_loop:
        result = await watch.on_loop(_called(call))
    else:
        result = await watch.in_thread(lambda: _drained(call()))
        if inspect.isawaitable(result) or _stream(result) is not None:
            result = await watch.on_loop(_called(lambda: result))
    if _stream(result) is not None:
        result = await watch.in_thread(_drained, result)
    if type(result) is str and len(result) <= MAX_OUTPUT_CHARS and is_plain(result):
        return Response(result, seconds=round(watch.seconds, 6))  # the usual case, quickly
    response = _parsed(result)
    if response.seconds is not None:
        return response
    return attrs.evolve(response, seconds=round(watch.seconds, 6))


def _stream(result: Any) -> Iterable[Any] | AsyncIterable[Any] | None:
    if type(result) is str:
        return None
    return stream_of(result.output if isinstance(result, Answer) else result)


async def _called(call: Callable[[], Any]) -> Any:
    """The call's result, with an asynchronous stream read to its end."""
    result = call()
    if inspect.isawaitable(result):
        result = await result
    if not isinstance(stream := _stream(result), AsyncIterable):
        return result
    reader, chunks = StreamReader(), 0
    async for chunk in stream:
        _add(reader, chunk)
        if (chunks := chunks + 1) % 256 == 0:  # a stream that never waits must still time out
            await asyncio.sleep(0)
    return _with_output(result, reader.response())


def _drained(result: Any) -> Any:
    """The result, with a blocking stream read to its end."""
    if not isinstance(stream := _stream(result), Iterable) or isinstance(stream, AsyncIterable):
        return result
    reader = StreamReader()
    for chunk in stream:
        _add(reader, chunk)
    return _with_output(result, reader.response())


def _add(reader: StreamReader, chunk: Any) -> None:
    reader.add(chunk)
    _check_size(reader.size)


def _with_output(result: Any, response: Response) -> Answer | Response:
    return attrs.evolve(result, output=response) if isinstance(result, Answer) else response


def _parsed(result: Any) -> Response:
    output = result.output if isinstance(result, Answer) else result
    if output is None and (result is None or result.messages is None):
        raise TypeError("it returned None, not an output")
    if isinstance(output, str):
        _check_size(len(output))
    response = parse_answer(result)
    _check_size(len(response.text))
    return response


def _check_size(characters: int) -> None:
    if characters > MAX_OUTPUT_CHARS:
        raise ValueError("its output is over the limit of 16 Mi characters")
