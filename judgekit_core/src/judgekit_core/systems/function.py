"""A Python function as the system under test."""

import functools
import importlib
import inspect
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs

from judgekit_core.calls.session import Session, blind
from judgekit_core.errors import InputError
from judgekit_core.identity import identify
from judgekit_core.records import Example
from judgekit_core.registry import Registry
from judgekit_core.secrets import describe
from judgekit_core.systems.watch import fingerprint


@attrs.frozen
class Python:
    """Calls the function with the item's input, or with the whole item when its first parameter
    is called `example` or annotated `Example`. Parameters called `context`, `seed` and `repeat`
    are filled in."""

    revision = 1

    function: Callable[..., Any]
    version: str | None = None
    watch: tuple[str, ...] = ()
    root: Path = Path()

    def identity(self) -> dict[str, Any]:
        name = getattr(self.function, "__qualname__", type(self.function).__name__)
        return {"function": name, "version": self.version, "watch": self.watch}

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
    if isinstance(function, str):
        function = _imported(function, registry.root.resolve())
    if not callable(function):
        raise InputError(f"{function!r} is not a function.")
    return Python(function, version, watch, registry.root)


def _imported(name: str, root: Path) -> Any:
    module_name, _, attribute = name.partition(":")
    if not attribute:
        raise InputError(f"write the function as module:name, as in 'app:answer', not {name!r}.")
    if str(root) in sys.path:
        sys.path.remove(str(root))
    sys.path.insert(0, str(root))  # its neighbours may be imported at any time
    file = root / f"{module_name}.py"
    try:
        module = (
            _executed(module_name, file) if file.is_file() else importlib.import_module(module_name)
        )
        return functools.reduce(getattr, attribute.split("."), module)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load {name!r} from {root}: {describe(error)}") from error


def _executed(name: str, file: Path) -> types.ModuleType:
    """The module as the file now reads. `import` could return another project's `app`, or an
    older version of this one, whose outputs would be cached under the new file's hash."""
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(file)
    exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    return module
