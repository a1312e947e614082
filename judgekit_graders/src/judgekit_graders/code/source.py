"""Finds the program in a model's reply."""

import builtins
import re
import textwrap
from collections.abc import Iterator

_FENCE = re.compile(r"([ \t]*)(`{3,}|~{3,})[ \t]*([^`\s]*)[^`]*")
_FENCE_AFTER_PROSE = re.compile(r"([^`]*[^`\s])[ \t]*(```+[ \t]*\w*)[ \t]*")
_DEFINES = re.compile(r"^(?:(?:def|class|async def) +|(?=\w+ = lambda\b))(\w+)", re.MULTILINE)
_ASSIGNS = re.compile(r"^(\w+)(?:: [^=\n]+)? = ", re.MULTILINE)
_SETS = re.compile(r"(?:^|; *)(\w+) *=(?!=)|\bglobal ([\w, ]+)", re.MULTILINE)
_IMPORT = re.compile(r"^(?:from [\w.]+ )?import ([\w., *]+|\([\w,\s]+\))", re.MULTILINE)
_ALIAS = re.compile(r"\b([^\W\d][\w.]*)(?: +as +(\w+))?")
_FUTURE = re.compile(r"(?ms).*^from __future__ import [^\n]*\n|")
_STUB = re.compile(r'(?s)""".*?"""|#[^\n]*|\.\.\.|\bpass\b|raise NotImplemented[^\n]*')
_ONLY_PREPARES = re.compile(r"import \w|from [\w.]+ import |\w+ = |#|$")
_STARTS_AS_CODE = re.compile(r"\s*(?:(?:from|import|def|class|async def) |[#@]|\w+ = )")
_READS_INPUT = re.compile(r"\binput\(|\bstdin\b|\b(?:open|read)\(0|\bfileinput\b")
_PYTHON = ("", "py", "py3", "python", "python3")


def sources(output: str, setup: str, entry_point: str | None, tests: str = "") -> list[str]:
    """The programs that a reply may mean, likeliest first. The first that compiles is run.

    Without `tests` the program is a script: the last block that reads standard input.
    """
    text = output.removeprefix("\ufeff").replace("\r\n", "\n")
    before, blocks = _split(text)
    # Code that comes before the first fence has the fence in a string, or is closed by it.
    in_code = not blocks or _STARTS_AS_CODE.match(before) or before[:1].isspace()
    wanted = {entry_point or "", *_names(tests)} - set(_DEFINES.findall(tests))
    options = [_chosen(blocks, wanted)] if blocks else []
    if not tests and (scripts := [block for block in blocks if _READS_INPUT.search(block)]):
        options = [scripts[-1]]
    if in_code:
        options = [text, *options, before]
    found = (way for code in options if code.strip() for way in _ways(code, setup, entry_point))
    return list(dict.fromkeys(found))


def is_prompt(text: object, entry_point: str | None) -> bool:
    """Whether an item's input is code that ends with the docstring of the function to write."""
    return (
        isinstance(text, str)
        and bool(_STARTS_AS_CODE.match(text))
        and text.rstrip().endswith(('"""', "'''"))
        and _defines(text, entry_point)
    )


def wanted_globals(tests: str, setup: str, programs: list[str]) -> list[str]:
    """The names that the tests define and the candidate mentions. The tests may share a few."""
    code = "\n".join(programs)
    defined = {*_DEFINES.findall(tests)} - {*_DEFINES.findall(code)}
    defined |= _names(" ".join(map(" ".join, _SETS.findall(tests))))
    return sorted(defined & _names(code) - _names(setup))


def with_imports(program: str, tests: str, setup: str, entry_point: str | None) -> str:
    """The program, after those of the tests' imports that it uses and does not have."""
    lines = []
    for found in _IMPORT.finditer(tests):
        start = found[0].removesuffix(found[1])
        if start.split()[1:2] in (["solution"], ["__main__"], ["__future__"]):
            continue
        for alias in _ALIAS.finditer(found[1]):
            name = alias[2] or alias[1].partition(".")[0]
            used = rf"(?<![\w.]){name}" + (r"\.\w" if start == "import " else r"\b")
            bound = rf"(?m)\b(?:def|class) {name}\b|^{name} *=|^(?:from \S+ )?import .*\b{name}\b"
            if (
                name not in (entry_point, *vars(builtins))
                and re.search(used, program)
                and not re.search(bound, f"{setup}\n{program}")
            ):
                lines.append(f"try: {start}{alias[0]}\nexcept ImportError: pass\n")
    if not lines:
        return program
    return _FUTURE.sub(lambda head: head[0] + "".join(lines), program, count=1)


def _split(text: str) -> tuple[str, list[str]]:
    """The text before the first fence, and the Python blocks. The last need not be closed."""
    before: list[str] = []
    blocks: list[list[str]] = []
    lines, opening, margin = before, "", ""
    for line in text.split("\n"):
        if not opening and (split := _FENCE_AFTER_PROSE.fullmatch(line)):
            lines.append(split[1])
            line = split[2]
        fence = _FENCE.fullmatch(line)
        if fence and not opening:
            margin, opening, lines = fence[1], fence[2], []
            if fence[3].lower() in _PYTHON:
                blocks.append(lines)
        elif fence and fence[2].startswith(opening) and len(fence[1]) < len(margin) + 4:
            opening, lines = "", []
        else:
            lines.append(line.removeprefix(margin))
    return "\n".join(before), ["\n".join(block) for block in blocks]


def _chosen(blocks: list[str], wanted: set[str]) -> str:
    """The last block to define each wanted name, with the blocks and imports that those use.

    This leaves out a quoted original, an outline, examples of use and the model's own tests."""
    # An outline defines a name only if nothing else does.
    ranked = sorted(range(len(blocks)), key=lambda number: not _is_outline(blocks[number]))
    source = {name: number for number in ranked for name in _DEFINES.findall(blocks[number])}
    if not source:
        return blocks[0]
    chosen = {source[name] for name in wanted & source.keys() or source}
    last = max(chosen)
    for number, block in enumerate(blocks[:last]):
        if _DEFINES.search(block) or all(map(_ONLY_PREPARES.match, block.split("\n"))):
            names = set(_ASSIGNS.findall(block))
            source |= {name: number for name in names if not wanted & set(_DEFINES.findall(block))}
    used, pending = set(wanted), list(chosen)
    while pending:
        names = _names(block := blocks[pending.pop()])
        used |= names
        free = names - {*_DEFINES.findall(block), *re.findall(r"(\b\w+) = ", block)}
        needed = {source[name] for name in free & source.keys()} - chosen
        chosen |= needed
        pending += needed
    imports = [
        found[0]
        for number in sorted(set(range(last)) - chosen)
        for found in _IMPORT.finditer(blocks[number])
        if "*" in found[1] or (_names(found[1]) - {"as"}) & (used - source.keys())
    ]
    code = "\n".join(blocks[number] for number in sorted(chosen))
    return code if "__future__" in code else "\n".join([*imports, code])


def _names(code: str) -> set[str]:
    return set(re.findall(r"\w+", code))


def _is_outline(block: str) -> bool:
    """Whether no definition in the block has a body."""
    lines = _STUB.sub("", block).split("\n")
    return all(not line.strip() or line.rstrip().endswith(":") for line in lines)


def _ways(code: str, setup: str, entry_point: str | None) -> Iterator[str]:
    """The code as a program of its own, or as the body of the function that `setup` ends with."""
    alone = textwrap.dedent(code)
    if not setup or _defines(alone, entry_point):
        yield alone if _is_indented(code) else code
        return
    prompt = setup.rstrip() + "\n"
    if _is_indented(code):
        yield from (prompt + code, alone)
    else:  # a body may have lost its indentation, or only that of its first line
        yield from (code, prompt + textwrap.indent(code, "    "), f"{prompt}    {code}")


def _is_indented(code: str) -> bool:
    lines = (line for line in code.split("\n") if line.strip()[:1] not in ("", "#"))
    return next(lines, "")[:1].isspace()


def _defines(code: str, name: str | None) -> bool:
    return bool(name) and any(
        f"\n{keyword} {name}{after}" in f"\n{code}"
        for keyword in ("def", "async def", "class")
        for after in "(: "
    )
