"""One description of an item, for reports and for the labelling page. `page/item.js` draws it."""

import contextlib
import heapq
import json
from collections.abc import Iterator, Mapping
from importlib.resources import files
from typing import Any

import attrs

from judgekit_core.answers.parse import is_messages, parse_messages
from judgekit_core.api.errors import Unscored
from judgekit_core.api.records import Example
from judgekit_core.api.report import Items, Status
from judgekit_core.api.traits import Scale
from judgekit_core.codec import as_text, encode
from judgekit_core.results import Item, Pair, RunData, Try
from judgekit_core.scales import format_score, infer_scale, is_rate

Data = dict[str, Any]
Tags = Mapping[str, Status | None]

_RANKS = {"worse": 0, "unscored": 1, "better": 2, "failed": 3}


@attrs.frozen
class ItemView:
    """An item as a page shows it. Everything in it is displayed as inert text."""

    id: str
    fields: Mapping[str, Any] = attrs.Factory(dict)
    """Texts, JSON values or conversations, by name. The one called `context` holds passages."""
    answers: Mapping[str, Item | Try] = attrs.Factory(dict)
    """The answers to show side by side, by name."""
    slice: str | None = None
    tags: Tags = attrs.Factory(dict)
    """Short labels, each with its colour. A report offers a filter for each."""
    remarks: Mapping[str, str] = attrs.Factory(dict)
    """Texts to show below the answers, such as a judge's reason, by name."""
    quotes: tuple[str, ...] = ()
    """Texts to highlight in the context."""
    compare: bool = False
    """Whether to mark how the answers differ from the first one."""


@attrs.frozen
class _Scores:
    """Formats and colours scores by their metric's scale and direction."""

    lower_is_better: frozenset[str] = frozenset()
    scales: Mapping[str, Scale] = attrs.Factory(dict)
    _known: dict[tuple[str, float | None], tuple[str, str]] = attrs.Factory(dict)

    def __call__(self, metric: str, score: float | None) -> tuple[str, str]:
        """Return a score's text and its tone."""
        if (known := self._known.get((metric, score))) is None:
            known = self._known[metric, score] = self._shown(metric, score)
        return known

    def _shown(self, metric: str, score: float | None) -> tuple[str, str]:
        if score is None:
            return "unscored", "warn"
        lower = metric in self.lower_is_better
        scale = self.scales.get(metric) or infer_scale([score], lower)
        text = format_score(score, scale)
        if scale.bounds:
            return f"{text} of {scale.bounds[1]:g}", "plain"
        if not is_rate(scale):
            return text, "plain"
        tone = "pass" if score == (0 if lower else 1) else "fail"
        return tone if scale.kind == "pass_fail" and score in (0, 1) else text, tone

    def tags(self, item: Item) -> dict[str, Status | None]:
        """Return whether any of the item's metrics is unscored, and whether any failed."""
        tags: dict[str, Status | None] = {}
        for metric, score in item.scores.items():
            if score is None:
                tags["unscored"] = "warn"
            elif self(metric, score)[1] == "fail":
                tags["failed"] = "fail"
        return tags


def side_by_side(runs: Mapping[str, RunData], title: str = "Items") -> Items:
    """Return a report block with every run's answer to each item, under the run's name.

    Items that the runs score differently come first.
    """
    metrics = [(name, m) for run in runs.values() for name, m in run.header.metrics.items()]
    lower = frozenset(name for name, metric in metrics if metric.lower_is_better)
    scales = {name: metric.scale for name, metric in metrics if metric.scale}
    for name in {name for name, _ in metrics} - scales.keys():
        found = {score for run in runs.values() for score in run.columns.scores.get(name, ())}
        scales[name] = infer_scale((s for s in found if s is not None), name in lower)

    def views() -> Iterator[ItemView]:
        by_id: dict[str, dict[str, Item]] = {}
        for name, run in runs.items():
            for item in run:
                by_id.setdefault(item.id, {})[name] = item
        for answers in by_id.values():
            first, *others = answers.values()
            differ = any(other.scores != first.scores for other in others)
            tags: Tags = {"scores differ": "warn"} if differ else {}
            yield ItemView(first.id, _fields_of(first), answers, first.slice, tags)

    return Items(lambda: sorted(views(), key=lambda view: not view.tags), lower, scales, title)


def item_assets() -> tuple[str, str]:
    """Return the style sheet, and the script whose `itemView` draws the result of `view_data`."""
    folder = files(__package__) / "page"
    style, script = (
        "\n".join((folder / name).read_text("utf-8") for name in names)
        for names in (("base.css", "item.css"), ("text.js", "diff.js", "item.js"))
    )
    return style, script


def view_data(view: ItemView) -> Data:
    """Return an item as the JSON value that a page draws."""
    return _item(view, _Scores())


def block_json(block: Items, max_items: int, max_bytes: int) -> bytes:
    """Return a block's items as JSON. Those that changed or failed come first, and so are kept."""
    scores, total = _Scores(block.lower_is_better, block.scales), 0

    def encoded() -> Iterator[tuple[int, int, bytes]]:
        nonlocal total
        for total, row in enumerate(block.rows(), 1):
            view = _of_pair(row, scores) if isinstance(row, Pair) else row
            rank = min([_RANKS.get(tag, len(_RANKS)) for tag in view.tags] or [len(_RANKS)])
            yield rank, total, encode(_item(view, scores))

    rows = []
    for _, _, row in heapq.nsmallest(max_items, encoded()):
        if len(row) <= max_bytes:
            rows.append(row)
            max_bytes -= len(row)
    return b'{"total":%d,"rows":[%b]}' % (total, b",".join(rows))


def _fields_of(item: Item) -> Data:
    return {"input": item.input, "expected": item.expected, "context": item.dataset_context}


def _of_pair(pair: Pair, scores: _Scores) -> ItemView:
    item, tags = pair.candidate, scores.tags(pair.candidate)
    if pair.worse:
        tags["worse"] = "fail"
    if pair.better:
        tags["better"] = "pass"
    if pair.note:
        tags |= dict.fromkeys(pair.note.split(", "), "warn")
    answers = {"baseline": pair.baseline, "candidate": item} if pair.baseline else {"output": item}
    return ItemView(item.id, _fields_of(item), answers, item.slice, tags, compare=True)


def _item(view: ItemView, scores: _Scores) -> Data:
    # Named values go as lists, because a browser reorders an object's keys that look like numbers.
    data: Data = {
        "id": view.id,
        "slice": view.slice,
        "tags": [*view.tags.items()],
        "fields": [
            (name, _value(value))
            for name, value in view.fields.items()
            if value is not None and name != "context"
        ],
        "answers": [(name, _answer(answer, scores)) for name, answer in view.answers.items()],
        "compare": view.compare,
    }
    if context := view.fields.get("context"):
        data |= {"context": _passages(context), "quotes": view.quotes}
    if view.remarks:
        data["remarks"] = [*view.remarks.items()]
    return data


def _value(value: Any) -> Any:
    """Text, or the messages of a conversation."""
    if isinstance(value, str) and not value.startswith("[{"):
        return value
    with contextlib.suppress(Unscored, ValueError, RecursionError):
        if is_messages(structure := json.loads(value) if isinstance(value, str) else value):
            return parse_messages(structure)
    return as_text(value)


def _passages(context: Any) -> list[tuple[str, str]]:
    if isinstance(context, str) or (isinstance(context, Mapping) and "text" not in context):
        return [("", as_text(context))]
    return [(passage.id, passage.text) for passage in Example("", context=context).passages]


def _answer(answer: Item | Try, scores: _Scores) -> Data:
    if isinstance(answer, Item) and answer.tries:
        # The item's own output and reasons come from different tries, so only its means are used.
        means = [(metric, *scores(metric, score)) for metric, score in answer.scores.items()]
        return {"scores": means, "tries": [_answer(one, scores) for one in answer.tries]}
    data: Data = {
        "output": answer.output,
        "scores": [
            (metric, *scores(metric, score), answer.reasons.get(metric))
            for metric, score in answer.scores.items()
        ],
    }
    if answer.details:
        data["details"] = answer.details
    if answer.error:
        data["error"] = answer.error
    if answer.reasoning:
        data["reasoning"] = answer.reasoning
    if answer.messages:
        data["messages"] = answer.messages
    if answer.context:
        data["context"] = _passages(answer.context)
    if answer.seconds is not None or answer.usage or answer.cost is not None:
        tokens = answer.usage and answer.usage.input + answer.usage.output
        data["spent"] = answer.seconds, tokens, answer.cost
    return data
