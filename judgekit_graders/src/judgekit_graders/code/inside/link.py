"""The conversation between the tests and the candidate. Either may ask, and each waits its turn."""

import _thread
import builtins
import copy
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn

from . import mirrors
from .frames import receive, send
from .values import Values

STREAMS = {"stdout": sys, "stderr": sys, "stdin": sys, "input": builtins, "print": builtins}
"""What tests replace in order to feed a program or to read what it prints."""
ORIGINAL_STREAMS = {name: getattr(owner, name) for name, owner in STREAMS.items()}
ENDED = "the candidate ended before the tests did"


def _contents(value: Any) -> Any:
    base = mirrors.base_among(type(value), mirrors.GROWING)
    return base and mirrors.GROWING[base](value)


class Link:
    """One end. A subclass says what the other end may do, and what happens when it breaks off."""

    def __init__(self, descriptor: int, classes: Mapping[str, type], keys: Iterator[int]) -> None:
        self._descriptor = descriptor
        self._turn = _thread.RLock()
        self._runner: Any = None
        self.values = Values(self.ask, classes, keys)
        self._operations: dict[str, Callable[..., Any]] = {
            "getattr": getattr,
            "setattr": setattr,
            "delattr": delattr,
            "copy": copy.copy,
            "deepcopy": copy.deepcopy,
            "contents": _contents,
            "resume": lambda method, *arguments: method(*arguments),
            "await": self._await,
        }

    def ask(self, operation: str, /, *arguments: Any, **keywords: Any) -> Any:
        """Have the other side do something, and return or raise what it did."""
        with self._turn:
            self._send(operation, (arguments, tuple(keywords.items()), self.streams()))
            failed, outcome = self.serve()
        if not failed:
            return outcome
        if isinstance(outcome, StopIteration) and operation not in ("__next__", "resume"):
            # It would quietly cut short a test such as all(map(check, cases)).
            raise RuntimeError("StopIteration was raised outside an iterator")
        raise outcome

    def serve(self) -> tuple[bool, Any]:
        """Do what the other side asks, until it answers: whether it failed, and with what."""
        while True:
            match self._receive():
                case "return", [value]:
                    return False, value
                case "raise", [BaseException() as error]:
                    return True, error
                case str(operation), [tuple(arguments), tuple(keywords), tuple(streams)]:
                    try:
                        reply = "return", self.perform(operation, arguments, keywords, streams)
                    except BaseException as error:
                        reply = "raise", error.with_traceback(None)
                    del arguments, keywords  # so that containers nobody kept can be dropped
                    self._send(reply[0], reply[1:])
                    del reply
                case _:
                    self.break_off("the candidate sent a message that makes no sense")

    def perform(self, operation: str, arguments: Any, keywords: Any, streams: Any) -> Any:
        if operation in mirrors.METHODS:
            target, *rest = arguments
            return getattr(type(target), operation)(target, *rest, **dict(keywords))
        return self._operations[operation](*arguments)

    def streams(self) -> tuple[tuple[str, Any], ...]:
        return ()

    def break_off(self, reason: str) -> NoReturn:
        """End this process. An exception would not do: a test could catch it."""
        raise NotImplementedError

    def _await(self, awaitable: Any) -> Any:
        import asyncio

        async def finish() -> Any:
            return await awaitable

        self._runner = self._runner or asyncio.Runner()
        return self._runner.run(finish())

    def _send(self, subject: str, values: tuple[Any, ...]) -> None:
        try:
            send(self._descriptor, [subject, self.values.pack(values)])
        except OSError:
            self.break_off(ENDED)
        except Exception as error:
            self.break_off(f"a value could not cross between the processes: {error!r}")

    def _receive(self) -> tuple[Any, list[Any]]:
        try:
            subject, message = receive(self._descriptor)
            if subject == "broken":
                self.break_off(str(message))
            return subject, self.values.unpack(message)
        except (EOFError, ConnectionError):
            self.break_off(ENDED)
        except BaseException:
            self.break_off("the candidate sent a message that makes no sense")
