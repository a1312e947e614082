"""The candidate's process. Nothing here is trusted: the candidate can rewrite all of it."""

import atexit
import os
import sys
import types
from itertools import count
from typing import Any, NoReturn

from . import state
from .link import Link
from .messages import receive, send
from .prompt import MODULE, first_that_compiles, run_setup


class Globals:
    """The candidate's globals, as the tests may read and set them."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._replaced: dict[str, list[Any]] = {}

    def find(self, name: str) -> tuple[Any, ...] | None:
        """The value as a tuple of one, an empty tuple for a module, or None if there is none."""
        if name not in self._namespace:
            return None
        value = self._namespace[name]
        return () if isinstance(value, types.ModuleType) else (value,)

    def assign(self, name: str, *value: Any) -> None:
        """Set it. Without a value, undo the last assignment, as a patch does when it ends."""
        replaced = self._replaced.setdefault(name, [])
        if value and name in self._namespace:
            replaced.append(self._namespace[name])
        if value or replaced:
            self._namespace[name] = value[0] if value else replaced.pop()
        else:
            self._namespace.pop(name, None)


class CandidateLink(Link):
    """Does whatever the tests ask."""

    def __init__(self, descriptor: int, job: dict[str, Any]) -> None:
        self._sources = job["sources"]
        self._module = sys.modules[MODULE] = types.ModuleType(MODULE)
        self._namespace = vars(self._module)
        classes = run_setup(job["setup"], job["entry_point"], self._namespace)
        super().__init__(descriptor, classes, count(1, 2))
        self.values.on_class = self._namespace.setdefault  # such as the tests' own ListNode
        names = Globals(self._namespace)
        self._operations |= {
            "load": lambda: exec(first_that_compiles(self._sources), self._namespace),
            "name": names.find,
            "assign": names.assign,
            "program": self._program,
            "subclass": _subclass,
            "inherited": _inherited,
            "member": lambda kind, name: vars(kind)[name],
            "environment": lambda: tuple(os.environ.items()),
        }

    def perform(self, operation: str, arguments: Any, keywords: Any, changes: Any) -> Any:
        if not changes:
            return super().perform(operation, arguments, keywords, changes)
        with state.applied(changes, self.loop):
            return super().perform(operation, arguments, keywords, changes)

    def abort(self, reason: str) -> NoReturn:
        try:
            send(self._descriptor, [0, "broken", reason])
        finally:
            os._exit(1)

    def _program(self, text: str) -> tuple[int, str, str]:
        """Run it as a script on that input. Returns its exit code, output and last error line."""
        from tempfile import TemporaryFile

        code = first_that_compiles(self._sources)
        with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
            stdin.write(text.encode(errors="replace"))
            stdin.seek(0)
            if not (child := os.fork()):
                for number, file in enumerate((stdin, stdout, stderr)):
                    os.dup2(file.fileno(), number)
                self._run_as_script(code)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            stdout.seek(0)
            stderr.seek(0)
            output, errors = (file.read().decode(errors="replace") for file in (stdout, stderr))
        return status, output, errors.strip().rpartition("\n")[2]

    def _run_as_script(self, code: types.CodeType) -> NoReturn:
        status = 1
        try:
            sys.modules["__main__"], self._namespace["__name__"] = self._module, "__main__"
            sys.stdin = sys.__stdin__ = os.fdopen(0)  # type: ignore[misc]
            try:
                exec(code, self._namespace)
            except SystemExit as stop:
                if stop.code:
                    raise
            status = 0
            # What the interpreter would do on its way out.
            if threading := sys.modules.get("threading"):
                threading._shutdown()
            atexit._run_exitfuncs()
            for stream in (sys.stdout, sys.__stdout__, *self._namespace.values()):
                if hasattr(type(stream), "flush") and not getattr(stream, "closed", False):
                    stream.flush()  # type: ignore[union-attr]
        except BaseException as error:
            os.write(2, f"\n{error!r}".encode(errors="replace"))
        finally:
            os._exit(status)


def main(job: int, descriptor: int) -> None:
    settings = receive(job)
    os.close(job)
    link = CandidateLink(descriptor, settings)
    if settings["threads"]:
        link.allow_threads()
    link.serve()


def _subclass(_: type, name: str, bases: Any, members: Any, keywords: Any) -> type:
    return types.new_class(name, bases, dict(keywords), lambda body: body.update(members))


def _inherited(kind: type, name: str, instance: Any) -> Any:
    member = vars(kind)[name]
    return type(member).__get__(member, instance, kind if instance is None else type(instance))
