"""Hashes the source of a class or function, so that an edit gives it a new identity."""

import ast
import functools
import inspect
import marshal
import symtable
import sys
import tokenize
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

from judgekit_core.codec import digest
from judgekit_core.secrets import is_secret

_CONSTRUCTORS = ("__init__", "__post_init__", "__attrs_post_init__")


def source_hash(definition: Any, follow_imports: bool) -> str:
    """A hash of its source, of the module-level code that it uses, and of the texts in the
    upper-case globals that it reads, such as a prompt that was loaded from a file.

    With `follow_imports`, what it imports from the other modules of its project counts too.
    """
    texts = {
        name: value
        for function in _functions(definition)
        for name, value in inspect.getclosurevars(function).globals.items()
        if name.isupper() and isinstance(value, str) and not is_secret(name, value)
    }
    return digest(source_of(definition, follow_imports), texts)[:12]


@functools.lru_cache(maxsize=1024)
def reassigned(cls: type) -> set[str]:
    """The attributes that a class sets after construction: its working state."""
    return {
        f"_{base.__name__.lstrip('_')}{node.attr}" if node.attr.startswith("__") else node.attr
        for base in cls.__mro__
        for function in _functions(base)
        if function.__name__ not in _CONSTRUCTORS
        for node in _nodes(function)
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    }


def _functions(definition: Any) -> list[FunctionType]:
    members = vars(definition).values() if isinstance(definition, type) else [definition]
    return [member for member in members if inspect.isfunction(member)]


def _nodes(definition: Any) -> Iterable[ast.AST]:
    with suppress(OSError, SyntaxError):  # no source, or a lambda inside a longer statement
        text = inspect.getsource(definition)
        return ast.walk(ast.parse(f"if True:\n{text}" if text[0].isspace() else text))
    return ()


@functools.lru_cache(maxsize=1024)
def source_of(definition: Any, follow_imports: bool) -> Any:
    """Its text and the statements that it uses, as they were when this was first called."""
    try:
        lines, first = inspect.getsourcelines(definition)
    except (OSError, TypeError):  # a class in a notebook, or anything typed at a prompt
        if isinstance(definition, type):
            return [source_of(function, follow_imports) for function in _functions(definition)]
        code = getattr(definition, "__code__", None)
        return code and marshal.dumps(code.replace(co_filename=""), 2).hex()
    try:
        module = sys.modules[definition.__module__]
        text, file = inspect.getsource(module), Path(inspect.getfile(module))
    except (KeyError, OSError, TypeError):  # a function in a notebook
        return "".join(lines), []
    names = set(_globals(symtable.symtable(text, file.name, "exec"), first, first + len(lines)))
    if isinstance(definition, type):
        names |= {base.__name__ for base in definition.__bases__}
        names |= _class_constants(definition)
    depth = module.__name__.count(".") + (file.stem == "__init__")
    root = file.parents[min(depth, len(file.parents) - 1)] if follow_imports else None
    return "".join(lines), sorted(set(_statements_used(names, text, file, root, set())))


def _globals(table: symtable.SymbolTable, start: int, stop: int) -> Iterator[str]:
    """The global names that the functions between two lines of a module refer to."""
    for child in table.get_children():
        if isinstance(child, symtable.Function) and start <= child.get_lineno() < stop:
            yield from child.get_globals()
        yield from _globals(child, start, stop)


def _class_constants(cls: type) -> set[str]:
    """The names that a class's own constants are made from, as in `threshold = LIMIT`."""
    body = next((node.body for node in _nodes(cls) if isinstance(node, ast.ClassDef)), [])
    return {name for node in body if isinstance(node, ast.Assign) for name in _names(node.value)}


def _names(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _statements_used(
    names: set[str], text: str, file: Path, root: Path | None, seen: set[tuple[Path, str]]
) -> Iterator[str]:
    """The statements of a module that define `names`, and those that they use in turn.

    The name `*` stands for all of them. Imports of modules under `root` are followed.
    """
    defining: dict[str, list[ast.stmt]] = defaultdict(list)
    for statement in ast.parse(text).body:
        for name in _defined(statement):
            defining[name].append(statement)
    lines, waiting = text.split("\n"), [*defining] if "*" in names else [*names]
    while waiting:
        if (file, name := waiting.pop()) in seen:
            continue
        seen.add((file, name))
        for statement in defining.get(name, ()):
            if not isinstance(statement, ast.Import | ast.ImportFrom):
                yield "\n".join(lines[statement.lineno - 1 : statement.end_lineno])
                waiting += _names(statement)
            elif root:
                for other, wanted in _imported(statement, name, file, root):
                    with tokenize.open(other) as source:
                        yield from _statements_used({wanted}, source.read(), other, root, seen)


def _defined(statement: ast.stmt) -> Iterator[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield statement.name
    elif isinstance(statement, ast.Import | ast.ImportFrom):
        yield from map(_bound, statement.names)
    elif isinstance(statement, ast.Assign | ast.AnnAssign):
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                yield node.id


def _bound(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _imported(
    statement: ast.Import | ast.ImportFrom, name: str, file: Path, root: Path
) -> Iterator[tuple[Path, str]]:
    """The project's files that an import takes `name` from, each with its name there."""
    for alias in (alias for alias in statement.names if _bound(alias) == name):
        if isinstance(statement, ast.Import):
            places = [(root.joinpath(*alias.name.split(".")), "*")]
        else:
            start = file.parents[statement.level - 1] if statement.level else root
            module = start.joinpath(*(statement.module or "").split("."))
            places = [(module, alias.name), (module / alias.name, "*")]
        for place, wanted in places:
            files = Path(f"{place}.py"), place / "__init__.py"
            yield from ((other, wanted) for other in files if other.is_file())
