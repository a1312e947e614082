"""Tells whether the code of a class or function has changed."""

import ast
import dis
import functools
import inspect
import sys
from collections import defaultdict
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from judgekit_core.codec import digest
from judgekit_core.secrets import is_secret

_CONSTRUCTORS = ("__init__", "__post_init__", "__attrs_post_init__")


def source_hash(definition: Any) -> str:
    """Of its source, of what it uses from its own module, and of the texts that it reads there,
    such as a prompt that was loaded from a file."""
    texts = {
        name: value
        for function in _functions(definition)
        for name in function.__code__.co_names
        if name.isupper() and isinstance(value := function.__globals__.get(name), str)
        if not is_secret(name, value)
    }
    return digest(_source(definition), texts)[:12]


@functools.lru_cache(maxsize=256)
def reassigned(kind: type) -> set[str]:
    """The attributes that a class sets after construction: its working state."""
    return {
        step.argval
        for base in kind.__mro__
        for function in _functions(base)
        if function.__name__ not in _CONSTRUCTORS
        for step in dis.get_instructions(function)
        if step.opname == "STORE_ATTR"
    }


def _functions(definition: Any) -> list[FunctionType]:
    members = vars(definition).values() if isinstance(definition, type) else [definition]
    return [member for member in members if inspect.isfunction(member)]


@functools.lru_cache(maxsize=256)
def _source(definition: Any) -> Any:
    try:
        own = inspect.getsource(definition)
    except (OSError, TypeError):  # typed at a prompt
        members = [definition] if inspect.isroutine(definition) else vars(definition).values()
        return repr([_bytecode(m.__code__) for m in members if hasattr(m, "__code__")])
    names = {name for function in _functions(definition) for name in _names(function.__code__)}
    names |= {base.__name__ for base in getattr(definition, "__bases__", ())}
    return own, sorted(_used(names, sys.modules.get(definition.__module__)))


def _used(names: set[str], module: Any) -> set[str]:
    """The module's statements that define these names, and those that they use in turn."""
    try:
        text = inspect.getsource(module)
    except (OSError, TypeError):  # a notebook
        return set()
    defining = defaultdict(list)
    for statement in ast.parse(text).body:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            for node in ast.walk(statement):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    defining[node.id].append(statement)
        elif isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            defining[statement.name].append(statement)  # type: ignore[arg-type]
    lines, found, waiting = text.split("\n"), set(), list(names)
    while waiting:
        for used in defining.pop(waiting.pop(), ()):
            found.add("\n".join(lines[used.lineno - 1 : used.end_lineno]))
            waiting += (node.id for node in ast.walk(used) if isinstance(node, ast.Name))
    return found


def _names(code: Any) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _names(inner)


def _bytecode(code: Any) -> Any:
    constants = [_bytecode(c) if inspect.iscode(c) else c for c in code.co_consts]
    return code.co_code, code.co_names, constants
