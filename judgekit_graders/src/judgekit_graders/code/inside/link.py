"""Requests between the tests and the candidate. Either may ask, and serves the other meanwhile."""

import _thread
import copy
import resource
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext, suppress
from sys import getrecursionlimit, setrecursionlimit
from typing import Any, NoReturn

from . import comparing
from .messages import receive, send
from .operators import IMMUTABLE, METHODS
from .values import Values

ENDED = "the candidate ended before the tests did"
_MALFORMED = "the candidate sent a malformed message"
_STACK_BYTES = 2**21  # each thread's stack counts against the memory limit
_NO_LOCK = nullcontext()


class ExtraFrames:
    """Raises the recursion limit, so that the link's own frames do not count against it."""

    def __init__(self, frames: int) -> None:
        self._frames = frames

    def __enter__(self) -> None:
        setrecursionlimit(getrecursionlimit() + self._frames)

    def __exit__(self, *_: object) -> None:
        with suppress(RecursionError, ValueError):  # the program has lowered it meanwhile
            setrecursionlimit(getrecursionlimit() - self._frames)


_FOR_A_REQUEST, _FOR_NESTED_VALUES = ExtraFrames(8), ExtraFrames(5000)


class Link:
    """One end. A subclass says what the other end may do, and what happens when it aborts.

    After `allow_threads`, each thread that asks is served by its own thread at the other end.
    """

    def __init__(self, descriptor: int, classes: Mapping[str, type], keys: Iterator[int]) -> None:
        self._descriptor = descriptor
        self._keys = keys
        self._turn = _thread.RLock()
        self._thread = _thread._local()
        self._inboxes: dict[int, Any] = {}  # by channel, which is a pair of threads
        self._loop: Any = None
        self.values = Values(self.ask, classes, keys, self._awaited)
        self._operations: dict[str, Callable[..., Any]] = {
            "getattr": getattr,
            "setattr": setattr,
            "delattr": delattr,
            "copy": copy.copy,
            "deepcopy": copy.deepcopy,
            "contents": comparing.contents,
            "subscript": lambda kind, key: kind[key],
            "signature": _signature,
            "plain": comparing.plain_value,
            "resume": lambda method, *arguments: method(*arguments),
            "await": self._await,
        }

    def allow_threads(self) -> None:
        from queue import SimpleQueue

        _thread.stack_size(_STACK_BYTES)
        _, most = resource.getrlimit(resource.RLIMIT_NPROC)
        resource.setrlimit(resource.RLIMIT_NPROC, (most, most))
        self._new_inbox = SimpleQueue[Any]
        self._inboxes[0], self._thread.channel = self._new_inbox(), 0
        self._decoded = self._new_inbox()
        self.values.is_concurrent = True
        _thread.start_new_thread(self._dispatch, ())

    def ask(self, operation: str, /, *arguments: Any, **keywords: Any) -> Any:
        """Have the other side do something, and return or raise what it did."""
        if self._inboxes:
            failed, outcome = self._exchange(operation, arguments, keywords)
        else:
            with self._turn:
                failed, outcome = self._exchange(operation, arguments, keywords)
        if not failed:
            return outcome
        if isinstance(outcome, StopIteration) and operation not in ("__next__", "resume"):
            # It would quietly cut short a test such as all(map(check, cases)).
            raise RuntimeError("StopIteration was raised outside an iterator")
        raise outcome

    def serve(self, sent: tuple[Any, ...] = ()) -> tuple[bool, Any]:
        """Do what the other side asks, until it answers: whether it failed, and with what."""
        while True:
            match self._receive():
                case "return", [value]:
                    return False, value
                case "argument", [int(place)] if 0 <= place < len(sent):
                    return False, sent[place]
                case "raise", [BaseException() as error]:
                    return True, error
                case str(operation), [tuple(arguments), tuple(keywords), tuple(changes)]:
                    try:
                        with _FOR_A_REQUEST:
                            reply = "return", self.perform(operation, arguments, keywords, changes)
                    except BaseException as error:
                        reply = "raise", error.with_traceback(None)
                    if reply[0] == "return" and type(reply[1]) in IMMUTABLE:  # f(text) is text
                        places = [n for n, given in enumerate(arguments) if given is reply[1]]
                        reply = ("argument", places[0]) if places else reply
                    del arguments, keywords  # so that containers nobody kept can be dropped
                    self._send(reply[0], reply[1:])
                    del reply
                case _:
                    self.abort(_MALFORMED)

    def perform(self, operation: str, arguments: Any, keywords: Any, changes: Any) -> Any:
        if operation in METHODS:
            target, *rest = arguments
            return getattr(type(target), operation)(target, *rest, **dict(keywords))
        return self._operations[operation](*arguments)

    def changes(self) -> tuple[Any, ...]:
        """The interpreter state that goes with a request."""
        return ()

    def abort(self, reason: str) -> NoReturn:
        """End this process. An exception would not do: a test could catch it."""
        raise NotImplementedError

    def loop(self) -> Any:
        """The event loop that runs this side's coroutines for the other side."""
        import asyncio

        with self._turn:
            if self._loop is None or self._loop.is_closed():
                self._loop = asyncio.new_event_loop()
                _thread.start_new_thread(self._loop.run_forever, ())
        return self._loop

    def _exchange(self, operation: str, arguments: Any, keywords: Any) -> tuple[bool, Any]:
        self._send(operation, (arguments, tuple(keywords.items()), self.changes()))
        return self.serve(arguments)

    async def _awaited(self, awaitable: Any) -> Any:
        import asyncio

        self._loop = asyncio.get_running_loop()
        try:
            started = self.ask("await", awaitable, done := Outcome(self._loop))
            failed, outcome = await done.future
        except asyncio.CancelledError:
            started()
            raise
        if failed:
            raise outcome
        return outcome

    def _await(self, awaitable: Any, report: Callable[[bool, Any], None]) -> Callable[[], bool]:
        """Start it, and return a function that cancels it."""
        import asyncio

        async def finish() -> None:
            try:
                outcome = False, await awaitable
            except BaseException as error:
                outcome = True, error
            report(*outcome)

        running = asyncio.run_coroutine_threadsafe(finish(), self.loop())
        return lambda: running.cancel()

    def _send(self, subject: str, values: tuple[Any, ...]) -> None:
        try:
            with self._turn if self._inboxes else _NO_LOCK, _FOR_NESTED_VALUES:
                send(self._descriptor, [self._channel(), subject, self.values.pack(values)])
        except OSError:
            self.abort(ENDED)
        except Exception as error:
            self.abort(f"a value could not cross between the processes: {error!r}")

    def _channel(self) -> int:
        if not self._inboxes:
            return 0
        if not hasattr(self._thread, "channel"):
            self._thread.channel = next(self._keys)
            self._inboxes[self._thread.channel] = self._new_inbox()
        return self._thread.channel  # type: ignore[no-any-return]

    def _receive(self) -> tuple[Any, list[Any]]:
        try:
            if not self._inboxes:
                with _FOR_NESTED_VALUES:
                    _, subject, message = self._read()
                    return subject, self.values.unpack(message)
            _, subject, message = self._inboxes[self._thread.channel].get()
            with self._turn, _FOR_NESTED_VALUES:
                self._decoded.put(None)
                return subject, self.values.unpack(message)
        except BaseException as error:
            self.abort(f"{_MALFORMED}: {type(error).__name__}")

    def _read(self) -> Any:
        try:
            message = receive(self._descriptor)
        except (EOFError, ConnectionError):
            self.abort(ENDED)
        if message[1] == "broken":
            self.abort(str(message[2]))
        return message

    def _dispatch(self) -> None:
        """Hand each message to its thread, in order: a later one may refer to an earlier one."""
        try:
            while True:
                channel = (message := self._read())[0]
                if channel not in self._inboxes:
                    self._inboxes[channel] = self._new_inbox()
                    _thread.start_new_thread(self._serve_channel, (channel,))
                self._inboxes[channel].put(message)
                self._decoded.get()
        except BaseException as error:
            self.abort(f"{_MALFORMED}: {type(error).__name__}")

    def _serve_channel(self, channel: int) -> None:
        self._thread.channel = channel
        self.serve()
        self.abort(_MALFORMED)


def _signature(function: Any) -> tuple[Any, ...]:
    import inspect

    def given(source: Any, *names: str) -> tuple[Any, ...]:
        pairs = ((name, getattr(source, name)) for name in names)
        return tuple(pair for pair in pairs if pair[1] is not inspect.Signature.empty)

    found = inspect.signature(function)
    parameters = found.parameters.values()
    described = [(p.name, int(p.kind), given(p, "default", "annotation")) for p in parameters]
    return tuple(described), given(found, "return_annotation")


class Outcome:
    """Exported to the other side, which calls it when an awaited call has finished."""

    def __init__(self, loop: Any) -> None:
        self.future = loop.create_future()

    def __call__(self, failed: bool, outcome: Any) -> None:
        def settle() -> None:
            if not self.future.done():
                self.future.set_result((failed, outcome))

        if not self.future.done():
            self.future.get_loop().call_soon_threadsafe(settle)
