"""Renders a report for the terminal."""

from collections.abc import Iterator

import rich.box
import rich.console
import rich.table
import rich.text

from judgekit_core.api.report import Block, Items, Section, Table, Text, printable

COLOURS = {"pass": "green", "warn": "yellow", "fail": "red", None: ""}
MAX_ROWS = 60
UNWRAPPED_WIDTH = 120


def to_text(report: Section, styled: bool = False) -> str:
    """Return the report as text. With `styled`, use the terminal's colours, if there is one."""
    console = rich.console.Console(force_jupyter=False, force_terminal=None if styled else False)
    if not console.is_terminal:
        console.width = UNWRAPPED_WIDTH
    with console.capture() as captured:
        for part in _render(report):
            # The terminal wraps paragraphs itself, so that a message can be copied whole.
            console.print(part, soft_wrap=isinstance(part, rich.text.Text))
            console.print()
    return "\n".join(line.rstrip() for line in captured.get().rstrip().split("\n"))


def _plain(text: str, style: str = "") -> rich.text.Text:
    return rich.text.Text(printable(text), style)


def _render(block: Block) -> Iterator[rich.console.RenderableType]:
    match block:
        case Section():
            heading = _plain(block.title, "bold")
            if block.status:
                heading.append(": ").append(block.status.upper(), COLOURS[block.status])
            yield rich.text.Text("\n").join(filter(None, [heading, _plain(block.summary)]))
            for inner in block.blocks:
                yield from _render(inner)
        case Items():
            for inner in block.fallback:
                yield from _render(inner)
        case Text():
            yield _plain(block.text, COLOURS[block.tone])
        case Table() if block.rows:
            table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for column in block.columns:
                table.add_column(_plain(column), overflow="fold")
            for row, tone in block.toned()[:MAX_ROWS]:
                table.add_row(*map(_plain, row), style=COLOURS[None if tone == "pass" else tone])
            hidden = len(block.rows) - MAX_ROWS
            more = [_plain(f"and {hidden:,} more rows: see --json or --report-html")] * (hidden > 0)
            yield rich.console.Group(
                *[_plain(block.title, "bold")] * bool(block.title), table, *more
            )
