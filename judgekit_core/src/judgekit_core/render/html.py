"""Renders a report as one HTML file that needs no server and no network."""

import base64
import hashlib
from collections.abc import Iterator
from importlib.resources import files

import jinja2
from markupsafe import Markup, escape

from judgekit_core.api.report import Block, Items, Section
from judgekit_core.render import plots
from judgekit_core.render.items import block_json, item_assets

MAX_ITEMS = 25_000
MAX_ITEMS_IN_NOTEBOOK = 500
MAX_BYTES = 100 * 2**20
"""The most item data in one list. A much larger page is slow to open."""


def to_html(report: Section, max_items: int = MAX_ITEMS) -> str:
    """Return the report as an HTML page, with at most `max_items` in each list of items."""
    folder, (style, script) = files(__package__) / "page", item_assets()
    style += (folder / "report.css").read_text("utf-8")
    script += (folder / "report.js").read_text("utf-8")

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (folder / name).read_text("utf-8")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals["plots"] = plots
    page = environment.get_template("report.html").render(
        report=report,
        style=Markup(style),
        script=Markup(script),
        # The content security policy allows this script alone, in case any text is ever unescaped.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        kind=_kind,
    )
    # The items are most of the page, so they bypass the template, whose macros would copy them.
    before, _, after = page.encode(errors="replace").partition(b"</main>")
    parts = [before, b"</main>\n"]
    for block in _item_lists(report):
        data = block_json(block, max_items, MAX_BYTES).replace(b"<", b"\\u003c")
        parts += [b'<script type="application/json">', data, b"</script>"]
    return b"".join([*parts, after]).decode()


def to_notebook(report: Section) -> str:
    """Return the page in an iframe, which keeps its styles apart from the notebook's."""
    page = escape(to_html(report, MAX_ITEMS_IN_NOTEBOOK))
    style = "width:100%;height:560px;border:0;resize:vertical"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


def _kind(block: Block) -> str:
    return "Section" if isinstance(block, Section) else type(block).__name__


def _item_lists(section: Section) -> Iterator[Items]:
    for block in section.blocks:
        if isinstance(block, Items):
            yield block
        elif isinstance(block, Section):
            yield from _item_lists(block)
