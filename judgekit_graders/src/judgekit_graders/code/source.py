"""Finds the program in a model's reply."""

import re
import textwrap
from collections.abc import Iterator

from judgekit_graders.base import without_thinking

_FENCE = re.compile(r"([ \t]*)(`{3,}|~{3,})[ \t]*([^`\s]*)[^`]*")
_DEFINES = re.compile(r"^(?:def|class|async def) ", re.MULTILINE)
_ONLY_PREPARES = re.compile(r"import \w|from [\w.]+ import |\w+ = |#|$")
_STARTS_AS_CODE = re.compile(r"\s*(?:(?:from|import|def|class|async def) |[#@]|\w+ = )")
_PYTHON = ("", "py", "py3", "python", "python3")


def readings(output: str, setup: str, entry_point: str | None) -> list[str]:
    """The programs that a reply may mean, likeliest first. The first that compiles is run."""
    text = without_thinking(output.removeprefix("\ufeff").replace("\r\n", "\n"))
    before, blocks = _split(text)
    # Code that comes before the first fence has the fence in a string, or is closed by it.
    in_code = not blocks or _STARTS_AS_CODE.match(before) or before[:1].isspace()
    options = [_chosen(blocks)] if blocks else []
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


def _split(text: str) -> tuple[str, list[str]]:
    """The text before the first fence, and the Python blocks. The last need not be closed."""
    before: list[str] = []
    blocks: list[list[str]] = []
    lines, opening, margin = before, "", ""
    for line in text.split("\n"):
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


def _chosen(blocks: list[str]) -> str:
    """The blocks that define something and the imports before them, without examples of use."""
    defining = [number for number, block in enumerate(blocks) if _DEFINES.search(block)]
    if not defining:
        return blocks[0]
    return "\n".join(
        block
        for block in blocks[: defining[-1] + 1]
        if _DEFINES.search(block) or all(map(_ONLY_PREPARES.match, block.split("\n")))
    )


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
