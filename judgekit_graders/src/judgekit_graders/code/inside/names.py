"""Decides which of the names in the tests are the candidate's."""

import ast
import builtins
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Any

from .shared import OFFER, claims, names_in

_ALIASES = {"np": "numpy", "numpy": "numpy", "pd": "pandas", "pandas": "pandas", "pytest": "pytest"}
_ASSERTS_ON_CALL = re.compile(r"assert(?:\w*\(| +(?:not +)?)(\w+)\(")


class Names(dict[str, Any]):
    """The tests' builtins. Only a name that nothing trusted defines is the candidate's."""

    def __init__(self, tests: str) -> None:
        super().__init__(vars(builtins))
        self._tests = tests
        self[OFFER] = self.offer
        self.find: Callable[[str], tuple[Any, ...] | None] | None = None
        self.assign: Callable[..., None] = lambda name, *value: None
        self.on_module: Callable[[str], object] = lambda name: None
        """Called with each module that the tests use without importing it."""
        self.subjects: set[str] = set()
        """Names that are the candidate's, although a builtin or a module has them too."""
        self.lacking: set[str] = set()
        """The builtins among them that the candidate does not define, which keep their meaning."""
        self.supplied = False
        """Whether the candidate has any name that the tests asked for."""
        self.used = False
        self.consulted = False
        """Whether the tests did more with the candidate than import names that it has."""

    def __missing__(self, name: str) -> Any:
        if self.find is None:
            raise KeyError(name)
        if name not in self.subjects and (module := self._module(name)):
            self.on_module(name)
            return self.setdefault(name, module)
        self.used = self.consulted = True
        if (found := self.find(name)) == ():  # the candidate imported it, and so can this process
            with suppress(ImportError):
                return import_module(_ALIASES.get(name, name))
        if not found and name in self.subjects and name in vars(builtins):
            self.lacking.add(name)
            return self.setdefault(name, vars(builtins)[name])
        if not found:
            raise KeyError(name)
        self.supplied = True
        return found[0]

    def expose(self, suite: dict[str, Any]) -> None:
        """For `"f" in globals()`: put the candidate's names that the tests quote among theirs."""
        if re.search(r"\b(?:globals|locals|dir)\(\)", self._tests):
            for name in set(re.findall(r"""["']([A-Za-z]\w*)["']""", self._tests)) - {
                *self,
                *suite,
            }:
                self.used = True
                if self.find and not self._module(name) and (found := self.find(name)):
                    suite[name], self.supplied = found[0], True

    def offer(self, name: str, value: Any) -> None:
        """Give the candidate a constant of the tests', unless it has a global of that name."""
        if self.find and self.find(name) is None:
            self.assign(name, value)

    def as_module(self, suite: dict[str, Any]) -> ModuleType:
        """`solution` and `__main__` for the tests, whose attributes are the candidate's globals."""
        names = self

        class Solution(ModuleType):
            def __getattr__(self, name: str) -> Any:
                return names._imported(suite, name)

            def __setattr__(self, name: str, value: Any) -> None:
                if name.startswith("__") or name in vars(self):  # the tests have it too
                    super().__setattr__(name, value)
                if not name.startswith("__"):
                    names.assign(name, value)

            def __delattr__(self, name: str) -> None:
                vars(self).pop(name, None)
                names.assign(name)

        return Solution("__main__")

    def _imported(self, suite: dict[str, Any], name: str) -> Any:
        """For `from solution import f`. Only what the tests name: runners ask for their hooks."""
        if not name.startswith("__") and re.search(rf"\b{re.escape(name)}\b", self._tests):
            with suppress(KeyError):
                consulted = self.consulted
                found = suite[name] if name in suite else self[name]
                self.consulted = consulted
                if name not in self.lacking:
                    return found
        raise AttributeError(name)

    def _module(self, name: str) -> Any:
        """Tests may rely on the candidate's `import math`, but not on its `math.isclose`."""
        if name in sys.stdlib_module_names or name in _ALIASES:
            for member in re.findall(rf"\b{name}\.(\w+)", self._tests):
                with suppress(ImportError):
                    if hasattr(module := import_module(_ALIASES.get(name, name)), member):
                        return module
        return None


def tested_builtins(tests: str) -> set[str]:
    """Builtins that can only mean the candidate's function, as in `assert sum(1, 2) == 3`.

    That is so when an assertion names nothing else, or the tests import the name from it.
    """
    if "solution import" not in tests and vars(builtins).keys().isdisjoint(
        _ASSERTS_ON_CALL.findall(tests)
    ):
        return set()
    tree, found = ast.parse(tests), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module == "solution":
            found |= {alias.name for alias in node.names}
    for claim in claims(tree):
        if len(names := {name.id for name in names_in(claim)}) == 1:
            found |= names
    stored = re.findall(r"\b(\w+) = ", tests)
    return found & vars(builtins).keys() - set(stored)
