"""A Python function as the system under test."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs

from judgekit_core.api.answers import Response
from judgekit_core.api.errors import InputError
from judgekit_core.api.records import Example
from judgekit_core.codec import digest
from judgekit_core.engine.session import Session
from judgekit_core.engine.systems.calling import UserFunction
from judgekit_core.engine.systems.imports import project_modules
from judgekit_core.engine.systems.isolation import Isolated
from judgekit_core.engine.systems.project import ProjectSystem
from judgekit_core.plugins.identity import identify
from judgekit_core.plugins.loading import load_function
from judgekit_core.plugins.registry import Registry


@attrs.frozen
class Python(ProjectSystem):
    """A function object runs in this process. One that is named as `module:function` runs in a
    worker process, which can be stopped whatever the function is doing."""

    function: Callable[..., Any] | str
    in_process: bool = False

    def described(self) -> dict[str, Any]:
        if isinstance(function := self.function, str):
            return {"function": function}
        return {"function": getattr(function, "__qualname__", type(function).__name__)}

    def code_hash(self) -> str:
        if isinstance(self.function, str):
            module = self.function.partition(":")[0]
            return self.hash_of(project_modules(self.root, names=[module]))
        function = inspect.unwrap(getattr(self.function, "func", self.function))
        source = getattr(inspect.getmodule(function), "__file__", None) or getattr(
            function, "__globals__", {}
        ).get("__file__")
        files = [Path(source).resolve()] if source and Path(source).is_file() else []
        return digest(self.hash_of(project_modules(self.root, files)), identify(self.function))

    async def prepare(self, session: Session) -> None:
        """Load the function, so that a mistake in it is reported before anything is spent."""
        await super().prepare(session)
        if self._is_isolated:
            await self._isolated(session)
        else:
            _ = self._loaded

    async def generate(self, example: Example, session: Session) -> Response:
        if self._is_isolated:
            return await (await self._isolated(session)).answer(example, session.repeat)
        return await self._loaded.answer(session.timer, example, session.seed, session.repeat)

    @property
    def _is_isolated(self) -> bool:
        return isinstance(self.function, str) and not self.in_process

    @functools.cached_property
    def _loaded(self) -> UserFunction:
        named = self.function
        return UserFunction(load_function(named, self.root) if isinstance(named, str) else named)

    async def _isolated(self, session: Session) -> Isolated:
        return await session.resource(
            (Isolated, self.function, self.root),
            lambda: Isolated(str(self.function), self.root, session),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # A Dask worker is a process of its own already, and loads the function once for a run.
        settings: dict[str, Any] = {"version": self.version, "watch": self.watch, "root": self.root}
        return functools.partial(Python, **settings), (self.function, True)


def python(
    function: Any,
    registry: Registry,
    version: str | None = None,
    watch: tuple[str, ...] = (),
    in_process: bool = False,
) -> Python:
    """A function, or its name as `module:function`."""
    if isinstance(function, str) and not function.partition(":")[2]:
        raise InputError(
            f"write the function as module:name, as in 'app:answer', not {function!r}."
        )
    if not (isinstance(function, str) or callable(function)):
        raise InputError(f"{function!r:.80} is not a function.")
    return Python(function, in_process, version=version, watch=watch, root=registry.root.resolve())
