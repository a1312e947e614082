"""Exports names from a module that is not a package, importing each on first use."""

import ast
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any


def exports(file: str) -> dict[str, str]:
    """Each name that the `.pyi` stub beside `file` imports, with its relative module."""
    stub = ast.parse(Path(file).with_suffix(".pyi").read_bytes())
    imports = (node for node in stub.body if isinstance(node, ast.ImportFrom))
    return {alias.name: f".{node.module}" for node in imports for alias in node.names}


def attach_stub(namespace: dict[str, Any]) -> tuple[Callable[[str], Any], list[str]]:
    """The `__getattr__` and `__all__` for the module whose globals are `namespace`.

    `lazy_loader` serves packages only: used here, it would also put each name in the parent.
    """
    modules = exports(namespace["__file__"])

    def load(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
        module = importlib.import_module(modules[name], namespace["__package__"])
        namespace[name] = getattr(module, name)
        return namespace[name]

    return load, sorted(modules)
