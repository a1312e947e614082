"""The candidate's process. Nothing here is trusted: the candidate can rewrite all of it."""

import os
from itertools import count
from types import CodeType, ModuleType
from typing import Any, NoReturn

from .frames import receive, send
from .link import STREAMS, Link
from .prompt import new_module, run_setup


class CandidateLink(Link):
    def __init__(self, descriptor: int, job: dict[str, Any]) -> None:
        self._readings = job["readings"]
        self._namespace = new_module()
        classes = run_setup(job["setup"], job["entry_point"], self._namespace)
        super().__init__(descriptor, classes, count(1, 2))
        self._operations |= {"load": self._load, "name": self._name}

    def perform(self, operation: str, arguments: Any, keywords: Any, streams: Any) -> Any:
        before = [(name, getattr(STREAMS[name], name)) for name, _ in streams]
        try:
            _replace(streams)
            return super().perform(operation, arguments, keywords, streams)
        finally:
            _replace(before)

    def break_off(self, reason: str) -> NoReturn:
        try:
            send(self._descriptor, ["broken", reason])
        finally:
            os._exit(1)

    def _load(self) -> None:
        exec(_first_that_compiles(self._readings), self._namespace)

    def _name(self, name: str) -> tuple[Any, ...]:
        if name not in self._namespace or isinstance(self._namespace[name], ModuleType):
            return ()
        return (self._namespace[name],)


def main(job: int, link: int) -> None:
    settings = receive(job)
    os.close(job)
    CandidateLink(link, settings).serve()


def _replace(streams: Any) -> None:
    for name, stream in streams:
        setattr(STREAMS[name], name, stream)


def _first_that_compiles(readings: list[str]) -> CodeType:
    errors = []
    for source in readings:
        try:
            return compile(source, "<candidate>", "exec")
        except SyntaxError as error:
            errors.append(error)
    raise errors[0]
