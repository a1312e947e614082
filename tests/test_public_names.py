"""Every public name can be imported and has a docstring, and toolkits keep their names."""

import ast
import importlib
import inspect
from pathlib import Path

import pytest

from judgekit_core.lazy import exports

PACKAGES = ["judgekit_core", "judgekit_graders", "judgekit_stats", "judgekit_judges"]
TOOLKITS = ["judgekit_core.toolkit", "judgekit_stats.toolkit"]


def documented(module):
    """The module's names that have a docstring. A constant's is the string after it."""
    body = ast.parse(Path(module.__file__).read_bytes()).body
    for node, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield from [node.name] if ast.get_docstring(node) else []
        elif isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(following, ast.Expr):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            yield from [ast.unparse(target)] if isinstance(following.value, ast.Constant) else []


@pytest.mark.parametrize("name", PACKAGES + TOOLKITS)
def test_every_exported_name_has_a_docstring(name):
    public, missing = importlib.import_module(name), []
    for export, origin in exports(public.__file__).items():
        value, home = getattr(public, export), importlib.import_module(origin, public.__package__)
        if getattr(value, "__qualname__", None) == export:  # it may be imported from elsewhere
            home = inspect.getmodule(value)
        if not (value.__doc__ if inspect.ismodule(value) else export in set(documented(home))):
            missing.append(f"{home.__name__}:{export}")
    assert not missing, f"write a docstring for {', '.join(missing)}"


@pytest.mark.parametrize("name", PACKAGES + TOOLKITS)
def test_every_public_method_has_or_inherits_a_docstring(name):
    public, missing = importlib.import_module(name), set()
    for cls in filter(inspect.isclass, (getattr(public, export) for export in public.__all__)):
        for attribute, member in inspect.getmembers(cls):
            function = member.fget if isinstance(member, property) else member
            is_ours = inspect.isfunction(function) and "judgekit" in str(function.__module__)
            if is_ours and not attribute.startswith("_") and not inspect.getdoc(member):
                missing.add(function.__qualname__)
    assert not missing, f"write a docstring for {', '.join(sorted(missing))}"


@pytest.mark.parametrize("name", TOOLKITS)
def test_a_toolkits_names_stay_out_of_the_top_level(name):
    toolkit = importlib.import_module(name)
    package = importlib.import_module(toolkit.__package__)
    values = {
        export: getattr(toolkit, export) for export in {*toolkit.__all__} - {*package.__all__}
    }
    assert [export for export, value in values.items() if vars(package).get(export) is value] == []


def test_the_api_stays_small():
    api = Path(importlib.import_module("judgekit_core.api").__file__).parent
    assert sum(len(file.read_bytes().splitlines()) for file in api.glob("*.py")) < 1000
