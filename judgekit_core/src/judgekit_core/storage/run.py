"""A run: every item's output and scores, and what produced them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import attrs

from judgekit_core.codec import encode
from judgekit_core.files import PathLike, writing
from judgekit_core.render.report import Report, Reportable
from judgekit_core.results import Columns, Header, Item, RunData
from judgekit_core.storage.disk_list import DiskList

if TYPE_CHECKING:
    from judgekit_core.plugins.registry import Registry


class RunBuilder:
    """Collects items as they come."""

    def __init__(self, metrics: Iterable[str]) -> None:
        self._items = DiskList(Item)
        self._columns = Columns({metric: [] for metric in metrics})
        self._slices: dict[str | None, str | None] = {}

    def add(self, item: Item, line: bytes) -> None:
        """Add an item that is already encoded as `line`."""
        columns = self._columns
        if item.error or (item.tries and any(t.error for t in item.tries)):
            columns.errors.append(len(columns.ids))
            if item.outage:
                columns.outages.append(len(columns.ids))
        for one in item.tries or (item,):
            if one.seconds is not None:
                columns.seconds.append(one.seconds)
            if one.usage is not None:
                columns.tokens.append(one.usage.input + one.usage.output)
            if one.cost is not None:
                columns.dollars.append(one.cost)
        self._items.append(line)
        columns.ids.append(item.id)
        columns.slices.append(self._slices.setdefault(item.slice, item.slice))
        columns.clusters.append(item.cluster)
        for metric, column in columns.scores.items():
            column.append(item.scores.get(metric))

    def build(self, header: Header) -> "Run":
        return Run(attrs.evolve(header, items=len(self._items)), self._items, self._columns)


_OPTIONAL = (
    *("input", "expected", "cluster", "details", "context", "error", "references"),
    *("reasoning", "seconds", "usage", "cost"),
)


def encode_item(item: Item) -> bytes:
    """An item's line. Fields that it does not use are left out."""
    line: dict[str, Any] = {
        "id": item.id,
        "slice": item.slice,
        "output": item.output,
        "scores": item.scores,
        "reasons": item.reasons,
    }
    for name in _OPTIONAL:
        if (value := getattr(item, name)) is not None:
            line[name] = value
    if item.masked:
        line["masked"] = True
    if item.outage:
        line["outage"] = True
    if item.messages:
        line["messages"] = item.messages
    if item.tries:
        line["tries"] = item.tries
    return encode(line)


@attrs.frozen(repr=False, eq=False)
class Run(RunData, Reportable):
    """A finished run. Its items stay on disk when there are many."""

    header: Header
    items: DiskList[Item]
    columns: Columns
    path: PathLike | None = None

    @classmethod
    def of(cls, header: Header, items: Iterable[Item]) -> "Run":
        builder = RunBuilder(header.metrics)
        for item in items:
            builder.add(item, encode_item(item))
        return builder.build(header)

    def __repr__(self) -> str:
        return f"<Run of {len(self)} items: {', '.join(self.header.metrics)}>"

    def scores(self, metric: str) -> dict[str, float | None]:
        """One metric's scores by item id."""
        return dict(zip(self.columns.ids, self.columns.scores[metric], strict=True))

    def rows(self) -> list[dict[str, Any]]:
        """One row an item, for `pandas.DataFrame(run.rows())`."""
        return [
            {"id": item.id, "slice": item.slice, "input": item.input, "output": item.output}
            | {f"score.{metric}": score for metric, score in item.scores.items()}
            | {f"reason.{metric}": reason for metric, reason in item.reasons.items()}
            for item in self
        ]

    def save(self, path: PathLike) -> "Run":
        with writing(path) as file:
            file.write(encode(attrs.asdict(self.header)) + b"\n")
            file.writelines(self.items.blocks())
        return attrs.evolve(self, path=path)

    def report(self, registry: "Registry | None" = None, stats: str = "default") -> Report:
        from judgekit_core.render.summary import summarise

        return summarise(self, registry, stats)
