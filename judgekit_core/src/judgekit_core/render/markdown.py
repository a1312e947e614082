"""Renders a report as GitHub Markdown that fits in one comment."""

import re
from collections.abc import Iterator, Sequence

from judgekit_core.api.report import Block, Items, Section, Table, Text, printable
from judgekit_core.render.saving import MARKDOWN_FOOTER

MAX_BYTES = 60_000
"""GitHub refuses a comment of over 65,536 characters. The rest is room for the caller's own."""
MARKS = {"pass": "✅ ", "warn": "⚠️ ", "fail": "❌ ", None: ""}

_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# GitHub finds mentions, references, links and emoji after it has undone any escapes, so these
# are broken with an invisible word joiner instead.
_LINKED = re.compile(r"@|#(?=\d)|:(?=//|[\w+-]+:)|\bwww(?=\.)|\bGH(?=-\d)", re.IGNORECASE)
_BLOCK_START = re.compile(r"^(\d*)([#+=-]|(?<=\d)[.)](?= |$))")


def to_markdown(report: Section) -> str:
    """Return the report as Markdown, with tables and cells shortened until it fits."""
    for rows, width in ((100, 2000), (30, 300), (8, 120)):
        parts = list(_render(report, 2, rows, width))
        if len(text := "\n\n".join(parts).encode()) < MAX_BYTES:
            return text.decode() + MARKDOWN_FOOTER
    whole_lines = text[: text.rindex(b"\n", 0, MAX_BYTES - 100)].decode()
    return (
        f"{whole_lines}\n\nThe rest is cut to fit. The HTML report has all of it.{MARKDOWN_FOOTER}"
    )


def escape(text: str, width: int) -> str:
    """Return `text` on one line of at most `width` characters, with its markup escaped."""
    text = " ".join(printable(text[: width + 1]).split())
    text = text if len(text) <= width else text[:width] + "…"
    text = _LINKED.sub("\\g<0>\u2060", text)
    return _MARKUP.sub(r"\\\g<0>", text).translate(_ENTITIES)


def _paragraphs(text: str, mark: str = "") -> Iterator[str]:
    for line in filter(str.strip, text.splitlines()):
        yield mark + _BLOCK_START.sub(r"\1\\\2", escape(line, 2000))
        mark = ""


def _render(block: Block, level: int, rows: int, width: int) -> Iterator[str]:
    match block:
        case Section():
            verdict = f": {block.status.upper()}" if block.status else ""
            yield f"{'#' * level} {MARKS[block.status]}{escape(block.title, 200)}{verdict}"
            yield from _paragraphs(block.summary)
            for inner in block.blocks:
                yield from _render(inner, min(level + 1, 6), rows, width)
        case Items():
            for inner in block.fallback:
                yield from _render(inner, level, rows, width)
        case Text():
            yield from _paragraphs(block.text, MARKS[block.tone])
        case Table() if block.rows:
            if block.title.strip():
                yield f"**{escape(block.title, 200)}**"
            lines = [_row(block.columns, width), "|" + " --- |" * len(block.columns)]
            lines += [_row(row, width, MARKS[tone]) for row, tone in block.toned()[:rows]]
            yield "\n".join(lines)
            if len(block.rows) > rows:
                yield f"And {len(block.rows) - rows:,} more rows."


def _row(cells: Sequence[str], width: int, mark: str = "") -> str:
    return f"| {mark}{' | '.join(escape(cell, width) for cell in cells)} |"
