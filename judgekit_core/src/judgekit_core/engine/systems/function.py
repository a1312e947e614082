"""A Python function as the system under test."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs

from judgekit_core.api.errors import InputError
from judgekit_core.api.records import Example
from judgekit_core.engine.session import Session, blind
from judgekit_core.engine.systems.watch import fingerprint
from judgekit_core.plugins.identity import identify
from judgekit_core.plugins.loading import load_function
from judgekit_core.plugins.registry import Registry


@attrs.frozen
class Python:
    """Calls the function with the item's input, or with the whole item when its first parameter
    is called `example` or annotated `Example`. Parameters called `context`, `seed` and `repeat`
    are filled in."""

    revision = 1

    function: Callable[..., Any] = attrs.field()
    version: str | None = None
    watch: tuple[str, ...] = ()
    root: Path = Path()
    name: str | None = None

    @function.validator
    def _check_function(self, _: Any, function: object) -> None:
        if not callable(function):
            raise InputError(f"{function!r:.80} is not a function.")

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker loads a named function afresh: the one that it has may be from an earlier run.
        settings = self.version, self.watch, self.root
        return (
            (_named, (self.name, *settings)) if self.name else (Python, (self.function, *settings))
        )

    def identity(self) -> dict[str, Any]:
        name = getattr(self.function, "__qualname__", type(self.function).__name__)
        return {"function": self.name or name, "version": self.version, "watch": self.watch}

    def fingerprint(self) -> Any:
        function = inspect.unwrap(getattr(self.function, "func", self.function))
        source = getattr(inspect.getmodule(function), "__file__", None) or getattr(
            function, "__globals__", {}
        ).get("__file__")
        sources = [Path(source)] if source and Path(source).is_file() else []
        files = fingerprint(self.version, self.watch, self.root, sources)
        return files and [files, identify(self.function)]

    @functools.cached_property
    def _wants(self) -> tuple[bool, list[str]]:
        try:
            first, *others = inspect.signature(self.function).parameters.values()
        except ValueError:  # a built-in with no signature
            return False, []
        whole = first.name == "example" or first.annotation in (Example, "Example")
        return whole, [p.name for p in others if p.name in ("context", "seed", "repeat")]

    async def generate(self, example: Example, session: Session) -> Any:
        whole, wanted = self._wants
        extras = {
            "context": example.context,
            "seed": session.seed + session.repeat,
            "repeat": session.repeat,
        }
        call = functools.partial(self.function, **{name: extras[name] for name in wanted})
        return await session.timed(call, blind(example) if whole else example.input)


def python(
    function: Any, registry: Registry, version: str | None = None, watch: tuple[str, ...] = ()
) -> Python:
    """A function, or its name as `module:function`."""
    root = registry.root.resolve()
    if isinstance(function, str):
        return _named(function, version, watch, root)
    return Python(function, version, watch, root)


def _named(name: str, version: str | None, watch: tuple[str, ...], root: Path) -> Python:
    return Python(load_function(name, root), version, watch, root, name)
