"""Finds the project's modules that a Python file imports, by reading it.

Reading, unlike running, also finds the imports inside functions and in a command's script.
"""

import ast
import contextlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

_DYNAMIC = re.compile(rb"\b(import_module|__import__|spec_from_file_location|runpy|sys\.path)\b")


def project_modules(
    root: Path, files: Iterable[Path] = (), names: Iterable[str] = (), code: Iterable[str] = ()
) -> set[Path]:
    """The given files and named modules, and the project's modules that they or `code` import.

    When one of them chooses its imports at run time, every Python file under `root` counts.
    """
    waiting = list(files)
    folders = [root, root / "src", *(file.parent for file in waiting)]
    waiting += (file for name in names for file in _absolute(name, folders))
    waiting += (file for text in code for file in _imported(text.encode(), root / "-c", folders))
    found: set[Path] = set()
    is_dynamic = False
    while waiting:
        if (file := waiting.pop()) in found:
            continue
        found.add(file)
        if source := _python_source(file):
            is_dynamic = is_dynamic or bool(_DYNAMIC.search(source))
            waiting += _imported(source, file, folders)
    return found.union(_every_module(root)) if is_dynamic else found


def _python_source(file: Path) -> bytes | None:
    with file.open("rb") as opened:
        first = opened.readline(200)
        is_python = file.suffix == ".py" or (first.startswith(b"#!") and b"python" in first)
        return first + opened.read() if is_python else None


def _imported(source: bytes, file: Path, folders: Sequence[Path]) -> Iterator[Path]:
    try:
        nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):  # its content is in the hash, and it cannot import anything
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _absolute(alias.name, folders)
        elif isinstance(node, ast.ImportFrom):
            for name in (f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names):
                if not node.level:
                    yield from _absolute(name, folders)
                elif node.level <= len(file.parents):
                    yield from _inside(file.parents[node.level - 1], name)


def _absolute(name: str, folders: Sequence[Path]) -> list[Path]:
    found = [file for folder in folders for file in _inside(folder, name)]
    return found or [
        file for home in _package_folders(name.partition(".")[0]) for file in _inside(home, name)
    ]


def _package_folders(package: str) -> Iterator[Path]:
    """The folders that hold a package that is importable but not installed, or is editable."""
    if package in sys.stdlib_module_names or package.startswith("judgekit_"):
        return
    with contextlib.suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(package):
            for place in spec.submodule_search_locations or [spec.origin or ""]:
                if place and not re.search(r"(site|dist)-packages", place):
                    yield Path(place).parent


def _inside(folder: Path, name: str) -> Iterator[Path]:
    """The files that importing `name` from a folder runs: each package's, and the module's."""
    for part in name.split("."):
        for file in (folder / f"{part}.py", folder / part / "__init__.py"):
            if os.path.isfile(file):  # noqa: PTH113 - Path raises on a name that is too long
                yield file
        folder /= part


def _every_module(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root):
        if "pyvenv.cfg" in names and folder != str(root):
            subfolders.clear()
            continue
        subfolders[:] = [s for s in subfolders if s[0] != "." and s != "node_modules"]
        yield from (Path(folder, name) for name in names if name.endswith(".py"))
