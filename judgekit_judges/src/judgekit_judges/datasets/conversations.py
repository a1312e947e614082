"""Joins the traces of one conversation."""

from collections.abc import Iterable, Iterator, Sequence

import attrs

from judgekit_core import Message, Response, Usage
from judgekit_judges.datasets.exchanges import Exchange

_History = tuple[object, ...]


def conversations(exchanges: Iterable[Exchange]) -> list[Exchange]:
    """The exchanges, joined by their session id, or without one by the history that they repeat."""
    joined: list[Exchange] = []
    sessions: dict[str, int] = {}
    waiting: dict[tuple[str | None, _History], list[int]] = {}
    for new in sorted(exchanges, key=lambda exchange: exchange.spans[0].start or 0):
        *earlier, (_, whole) = _histories(new.response.messages)
        position, overlap = sessions.get(new.session or ""), None
        for index, history in reversed(earlier):
            if candidates := waiting.get((new.session, history)):
                position, overlap = candidates.pop(), index
                break
        if position is None:
            position = len(joined)
            joined.append(new)
        else:
            joined[position] = _continued(joined[position], new, overlap)
        if new.session:
            sessions[new.session] = position
        waiting.setdefault((new.session, whole), []).append(position)
    return joined


def _histories(messages: Sequence[Message]) -> Iterator[tuple[int, _History]]:
    """Yield each message's index, with the conversation up to and including it.

    Only that message's tool calls count, since many applications leave earlier ones out.
    """
    said: _History = ()
    for index, message in enumerate(messages):
        if message.role != "system" and message.text:
            said += (message.role, message.text)
        yield index, (*said, *((call.name, call.id) for call in message.tool_calls))


def _continued(old: Exchange, new: Exchange, overlap: int | None) -> Exchange:
    """Join two exchanges. `overlap` is the index, among the new messages, of the last old one."""
    was, now = old.response, new.response
    if overlap is None:
        last_turn = max(at for at, message in enumerate(now.messages) if message.role == "user")
        messages = was.messages + now.messages[last_turn:]
    elif was.messages[-1].tool_calls:  # the new copy has their results
        messages = was.messages[:-1] + now.messages[overlap:]
    else:
        messages = was.messages + now.messages[overlap + 1 :]
    usage = None
    if was.usage and now.usage:
        usage = Usage(
            *map(sum, zip(attrs.astuple(was.usage), attrs.astuple(now.usage), strict=True))
        )
    response = Response(
        messages=messages,
        context=now.context or was.context,
        seconds=_sum(was.seconds, now.seconds),
        usage=usage,
        cost=_sum(was.cost, now.cost),
    )
    return Exchange([*old.spans, *new.spans], old.session, response)


def _sum(first: float | None, second: float | None) -> float | None:
    """None when either is unknown: a partial sum would understate the total."""
    return None if first is None or second is None else first + second
