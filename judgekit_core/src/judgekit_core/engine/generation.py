"""Gets the system's answer to an item: from the cache or by calling it, with retries."""

import functools
from typing import Any

import attrs

from judgekit_core.answers.nodes import decoded
from judgekit_core.answers.parse import is_messages, parse_messages
from judgekit_core.answers.turns import as_chat
from judgekit_core.answers.usage import total
from judgekit_core.api.answers import Message, Response
from judgekit_core.api.errors import Unscored
from judgekit_core.api.records import Example
from judgekit_core.codec import as_text
from judgekit_core.engine.answering import read_answer
from judgekit_core.engine.calls.retries import Service
from judgekit_core.engine.calls.tally import Tally
from judgekit_core.engine.fields import unlabelled
from judgekit_core.engine.journal import Journal
from judgekit_core.engine.session import Session
from judgekit_core.engine.systems.project import ProjectSystem
from judgekit_core.engine.systems.replay import Replay
from judgekit_core.engine.timing import Stopwatch
from judgekit_core.engine.transient import Outage, raising_transient
from judgekit_core.plugins.adapt import adapt_system


class Generator:
    """Produces one system's answers.

    With `needs_timing`, nothing is read from the cache, because a reused answer has no latency.
    """

    def __init__(
        self,
        system: object,
        fingerprint: Any,
        session: Session,
        needs_timing: bool,
        journal: Journal | None,
    ) -> None:
        self._system = adapt_system(system)
        self._fingerprint = fingerprint
        self._reuse = not needs_timing
        self._journal = journal
        self._service = Service(
            "the system", session.log, required=False, retries=self._system.traits.retries
        )
        self.reused = 0
        """How many answers came from the cache."""

    async def answer(self, example: Example, session: Session) -> Response | None:
        """The answer, or None in a dry run that would have to pay for it.

        Raises what the system raised, or `Outage`.
        """
        if isinstance(replay := self._system.component, Replay):
            stored: Response = replay.generate(example, session)
            return stored
        tally = Tally()
        session, example = session.for_system(tally, self._reuse), unlabelled(example)
        try:
            response, reused = await self._stored_or_new(example, session)
        except Unscored as reason:
            if session.dry_run:
                return None
            raise Outage(str(reason)) if tally.outage else reason from None
        if reused or tally.cached:
            self.reused += reused or tally.cached == len(tally.usages)
            return attrs.evolve(response, seconds=None)
        return response

    async def _stored_or_new(self, example: Example, session: Session) -> tuple[Response, bool]:
        def make() -> Any:
            return self._new(example, session)

        def key() -> str:
            return session.key(self._system, self._fingerprint, attrs.evolve(example, output=None))

        if self._fingerprint is not None:
            return await session.cached(key(), Response, make, lambda _: True)
        if self._journal is None:
            return await make(), False
        if self._reuse and (earlier := self._journal.find(key)):
            return earlier, True
        response = await make()
        self._journal.add(key, response)
        return response, False

    async def _new(self, example: Example, session: Session) -> Response:
        if session.dry_run and not self._system.traits.runs_in_dry_run:
            raise Unscored("this is a dry run")
        if turns := script_of(example):
            response = await self._conversation(turns, example, session)
        else:
            response = await self._reply(example, session)
        if (tally := session.tally) is None or not tally.usages:
            return response
        return attrs.evolve(
            response,
            usage=response.usage or (None if None in tally.usages else total(tally.usages)),
            cost=_sum(tally.dollars) if response.cost is None else response.cost,
        )

    async def _conversation(self, turns: list[str], example: Example, session: Session) -> Response:
        """Answer each user turn with the history so far. The item's `input` opens the history."""
        history: tuple[Message, ...] = ()
        if is_messages(example.input):
            history = parse_messages(example.input)
        elif example.input is not None:
            turns = [as_text(example.input), *turns]
        replies: list[Response] = []
        for turn in turns:
            history += (Message("user", turn),)
            asked = attrs.evolve(example, input=as_chat(history))
            replies.append(await self._reply(asked, session))
            history += _new_messages(replies[-1])
        usages = [reply.usage for reply in replies]
        return Response(
            replies[-1].text,
            "\n\n".join(reply.reasoning for reply in replies if reply.reasoning),
            history,
            next((reply.context for reply in replies[::-1] if reply.context is not None), None),
            _sum([reply.seconds for reply in replies]),
            None if None in usages else total(usages),
            _sum([reply.cost for reply in replies]),
        )

    async def _reply(self, example: Example, session: Session) -> Response:
        return await self._service.call(lambda: raising_transient(self._attempt(example, session)))

    async def _attempt(self, example: Example, session: Session) -> Response:
        system, tally = self._system, session.tally
        if isinstance(system.component, ProjectSystem):  # which keeps its own time
            return await system.component.generate(example, session)
        assert tally is not None
        extra = {"session": session} if system.takes_session else {}
        call = functools.partial(system.call, example, **extra)
        inside, working = tally.inside(), tally.working
        watch = Stopwatch(session.timer, tally.inside)
        response = await read_answer(watch, call, system.takes_session or system.is_async)
        # Calls that overlap each add to `working`, but took no longer than they were waited for.
        delegated = min(tally.inside() - inside, tally.working - working)
        return attrs.evolve(response, seconds=round(watch.seconds + delegated, 6))


def script_of(example: Example) -> list[str] | None:
    """The user turns of an item that is a script: its `turns`, when that is a list of texts."""
    turns = decoded(example.fields.get("turns"))
    if isinstance(turns, list | tuple) and turns and all(isinstance(t, str) for t in turns):
        return list(turns)
    return None


def _new_messages(reply: Response) -> tuple[Message, ...]:
    """A reply's own messages. A system may return the whole conversation."""
    roles = [message.role for message in reply.messages]
    start = len(roles) - roles[::-1].index("user") if "user" in roles else 0
    return reply.messages[start:] or (Message("assistant", reply.text, reply.reasoning),)


def _sum(values: list[float | None]) -> float | None:
    """None when any value is unknown: a partial sum would understate the total."""
    return None if None in values else sum(filter(None, values), 0.0)
