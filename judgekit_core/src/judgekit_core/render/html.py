"""Renders a report as one HTML file that needs no server and no network."""

import base64
import hashlib
import heapq
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup, escape

from judgekit_core.api.records import Example
from judgekit_core.api.report import Items, Section
from judgekit_core.codec import as_text, encode
from judgekit_core.render import plots
from judgekit_core.results import Item, Pair

MAX_ITEMS = 25_000
MAX_ITEMS_IN_NOTEBOOK = 500
MAX_TEXT_CHARS = 20_000


def to_html(report: Section, max_items: int = MAX_ITEMS) -> str:
    assets = files(__package__) / "page"
    style, script = ((assets / name).read_text("utf-8") for name in ("page.css", "items.js"))
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    return environment.from_string((assets / "page.html").read_text("utf-8")).render(
        report=report,
        style=Markup(style),
        script=Markup(script),
        # The page's policy runs this script and no other, should any text ever escape.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        kind=lambda block: type(block).__name__,
        plots=plots,
        items_json=lambda block: _items_json(block, max_items),
    )


def to_notebook(report: Section) -> str:
    """The page in a frame, so that its styles and the notebook's leave each other alone."""
    page = escape(to_html(report, MAX_ITEMS_IN_NOTEBOOK))
    style = "width:100%;height:560px;border:0;resize:vertical"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


def _items_json(block: Items, limit: int) -> Markup:
    total = 0

    def described(pair: Pair) -> dict[str, Any]:
        nonlocal total
        total += 1
        return _described(pair, block.lower_is_better)

    # What needs reading comes first, and is what stays when there are too many.
    rows = heapq.nsmallest(
        limit,
        map(described, block.pairs()),
        key=lambda row: [not row[flag] for flag in ("worse", "unscored", "better", "failed")],
    )
    data = {"rows": rows, "total": total, "lower": sorted(block.lower_is_better)}
    return Markup(encode(data).decode().replace("<", "\\u003c"))


def _described(pair: Pair, lower_is_better: frozenset[str]) -> dict[str, Any]:
    item = pair.candidate
    return {
        "id": item.id,
        "slice": item.slice,
        "input": _shortened(item.input),
        "expected": _shortened(item.expected),
        "note": pair.note,
        "worse": pair.worse,
        "better": pair.better,
        "unscored": None in item.scores.values(),
        "failed": any(
            score is not None and (score > 0 if metric in lower_is_better else score < 1)
            for metric, score in item.scores.items()
        ),
        "sides": [_side(side) for side in (pair.baseline, item) if side],
    }


def _side(item: Item) -> dict[str, Any]:
    return {
        "output": _shortened(item.output),
        "scores": item.scores,
        "reasons": item.reasons,
        "details": item.details,
        "passages": [
            [passage.id, _shortened(passage.text)]
            for passage in Example(item.id, context=item.context).passages
        ],
    }


def _shortened(value: Any) -> str | None:
    if value is None:
        return None
    text = as_text(value)
    return text if len(text) <= MAX_TEXT_CHARS else f"{text[:MAX_TEXT_CHARS]}… (see the run file)"
