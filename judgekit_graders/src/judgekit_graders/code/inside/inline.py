"""Runs a candidate in the tests' own process, as long as it stays within a harmless subset.

The candidate can reach only what it makes and what the tests pass to it, because:

1. Its builtins and imports are allowlists of functions that look up nothing by name.
2. It may use any attribute only on its own classes and their instances. On any other object it may
   only read the public attributes that built-in data has, so it reaches no frame and no globals,
   and changes no module or class.
3. Its classes have no base and none of the special methods that compare, calculate or iterate.
4. It cannot name an exception that skips a test, exits or ends an iteration.

At its first step outside the subset the process ends, and the item starts again with the candidate
in a process of its own.
"""

import ast
import builtins
import re
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any, NoReturn

from .prompt import MODULE, first_that_compiles, setup_source

_GUARD = "<own>"  # not an identifier, so that no program can rebind it
_SPECIAL_METHODS = ("__init__", "__len__", "__repr__", "__str__")
_BUILTINS = re.compile(
    "abs|all|any|bin|bool|bytearray|bytes|callable|chr|classmethod|complex|dict|divmod|enumerate"
    "|filter|float|format|frozenset|hash|hex|input|int|isinstance|iter|len|list|map|max|min|object"
    "|oct|ord|pow|print|range|repr|reversed|round|set|slice|sorted|staticmethod|str|sum|tuple|zip"
    "|property|Exception|[A-Z][A-Za-z]+Error"
)
LIBRARIES = {
    "bisect": "(bisect|insort)(_left|_right)?",
    "collections": "Counter|OrderedDict|defaultdict|deque",
    "functools": "cache|lru_cache|reduce",
    "heapq": "heap(ify|pop|push|pushpop|replace)|merge|nlargest|nsmallest",
    "itertools": "[a-z][a-z_]*",
    "math": "[a-z][a-z0-9]*",
    "re": "compile|escape|findall|finditer|fullmatch|match|search|split|sub|I|IGNORECASE",
    "string": "ascii_[a-z]+|digits|punctuation|whitespace",
    "sys": "maxsize|setrecursionlimit",
    "typing": "Any|Callable|Dict|Iterable|Iterator|List|Optional|Sequence|Set|Tuple|Union",
}
_DATA = (int, float, str, bytes, list, set, Counter, OrderedDict, defaultdict, deque, re.Match)
# A format string can name any attribute.
_METHODS = {name for kind in (*_DATA, re.Pattern) for name in dir(kind) if name[0] != "_"}
_METHODS -= {"format", "format_map"}


def load(
    sources: list[str], setup: str, entry_point: str | None, leave: Callable[[], NoReturn]
) -> dict[str, Any]:
    """Run the candidate and return its globals. Calls `leave`, then or later, to give up."""
    try:
        trees = [
            first_that_compiles(sources, ast.PyCF_ONLY_AST)
            for sources in (setup_source(setup), sources)
        ]
        # The tests have their own copy of a class in `setup`, and only the link can match them.
        if "class " in setup or not all(_restrict(tree) for tree in trees):
            leave()
        prompt, program = (compile(tree, "<candidate>", "exec") for tree in trees)
    except Exception:  # the other process will try each source, and say what is wrong
        leave()
    namespace = {"__name__": MODULE, "__builtins__": _Builtins(leave)}
    exec(prompt, namespace)
    namespace.pop(entry_point or "", None)
    exec(program, namespace)
    return namespace


def _restrict(tree: ast.AST) -> bool:
    """Guard each attribute that is not a method of built-in data. False outside the subset."""
    pending = [tree]
    for node in pending:
        if isinstance(node, ast.Constant):
            continue
        if isinstance(node, ast.Match):  # its patterns read attributes
            return False
        for part in _parts(node):
            if isinstance(part, ast.AST):
                pending.append(part)
            elif isinstance(part, str) and not _is_allowed(part, node):
                return False
        if isinstance(node, ast.Attribute) and not (
            node.attr in _METHODS and isinstance(node.ctx, ast.Load)
        ):
            guard = ast.copy_location(ast.Name(_GUARD, ast.Load()), node)
            node.value = ast.copy_location(ast.Call(guard, [node.value], []), node)
    return True


def _is_allowed(name: str, node: ast.AST) -> bool:
    if name in _SPECIAL_METHODS:
        return isinstance(node, ast.FunctionDef)
    if name == "__name__":  # set to "__main__", it would make the candidate's code the tests'
        return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    return name != "*" and not name.endswith("__")


def _parts(node: ast.AST) -> Iterator[Any]:
    for value in vars(node).values():
        if type(value) is list:
            yield from value
        elif type(value) is not int:
            yield value


class _Builtins(dict[str, Any]):
    """All that the candidate can name without defining it."""

    def __init__(self, leave: Callable[[], NoReturn]) -> None:
        self._leave = leave
        owned: set[type] = set()

        def own(value: Any) -> Any:
            if not (type(value) in owned or (type(value) is type and value in owned)):
                leave()
            return value

        def define(body: Any, name: str, /, *bases: Any, **keywords: Any) -> Any:
            if keywords or any(base is not object for base in bases):
                leave()
            owned.add(made := builtins.__build_class__(body, name))
            return made

        def library(name: str, _globals: Any, _locals: Any, _names: Any, level: int) -> Any:
            if level or name not in LIBRARIES:
                leave()
            module = import_module(name)

            class Library:
                def __getattr__(self, member: str) -> Any:
                    if not re.fullmatch(LIBRARIES[name], member):
                        leave()
                    found = getattr(module, member)
                    found = raise_limit if found is sys.setrecursionlimit else found
                    setattr(self, member, found)
                    return found

            owned.add(Library)
            return Library()

        def raise_limit(limit: int) -> None:
            if limit < sys.getrecursionlimit():  # the tests share it
                leave()
            sys.setrecursionlimit(limit)

        def advance(*arguments: Any) -> Any:
            try:
                return next(*arguments)
            except StopIteration:  # it would quietly cut short all(map(check, cases))
                leave()

        super().__init__(__build_class__=define, __import__=library, next=advance)
        self[_GUARD] = own

    def __missing__(self, name: str) -> Any:
        if not (_BUILTINS.fullmatch(name) and hasattr(builtins, name)):
            self._leave()
        if name in ("print", "input"):  # tests may replace them at any time
            return getattr(builtins, name)
        return self.setdefault(name, getattr(builtins, name))
