"""A run: every item's output and scores, and what produced them."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import msgspec

from judgekit_core.api.answers import Message, Usage
from judgekit_core.codec import encode
from judgekit_core.files import PathLike, writing
from judgekit_core.render.report import Report, Reportable
from judgekit_core.results import Columns, Header, Item, RunData, Try
from judgekit_core.storage.disk_list import DiskList

if TYPE_CHECKING:
    from judgekit_core.plugins.registry import Registry


class Line(msgspec.Struct, omit_defaults=True, gc=False):
    """An `Item` as it is written, without the fields that it does not use.

    The harness makes these directly, which takes a tenth of the time that an `Item` does.
    """

    id: str
    slice: str | None
    output: str | None
    scores: dict[str, float | None]
    reasons: dict[str, str]
    input: Any = None
    expected: Any = None
    cluster: str | None = None
    details: dict[str, Any] | None = None
    context: Any = None
    error: str | None = None
    tries: tuple[Try, ...] = ()
    masked: bool = False
    references: dict[str, str] | None = None
    reasoning: str | None = None
    messages: tuple[Message, ...] = ()
    seconds: float | None = None
    usage: Usage | None = None
    cost: float | None = None
    outage: bool = False
    dataset_context: Any = None

    @classmethod
    def of(cls, item: Item) -> "Line":
        """The line of an item."""
        return cls(**attrs.asdict(item, recurse=False))

    def as_item(self) -> Item:
        """The item that the line stands for."""
        return Item(**msgspec.structs.asdict(self))

    def as_try(self) -> Try:
        """The line's output and scores, as one try of several."""
        return Try(**{field.name: getattr(self, field.name) for field in attrs.fields(Try)})


class RunBuilder:
    """Collects items as they come."""

    def __init__(self, metrics: Iterable[str]) -> None:
        self._items = DiskList(Item)
        self._columns = Columns({metric: [] for metric in metrics})
        self._slices: dict[str | None, str | None] = {}

    def add(self, item: Item, line: bytes) -> None:
        """Add an item that is already encoded as `line`."""
        self.extend([item], [line])

    def extend(self, items: Sequence[Item | Line], lines: list[bytes]) -> None:
        """Add items with their encoded lines. One call for many is much faster than `add`."""
        columns, shared = self._columns, self._slices.setdefault
        for position, item in enumerate(items, len(columns.ids)):
            for one in item.tries or (item,):
                if (one.error or item.error) and position not in columns.errors[-1:]:
                    columns.errors.append(position)
                if one.seconds is not None:
                    columns.seconds.append(one.seconds)
                if one.usage is not None:
                    columns.tokens.append(one.usage.input + one.usage.output)
                if one.cost is not None:
                    columns.dollars.append(one.cost)
            if item.outage:
                columns.outages.append(position)
            columns.ids.append(item.id)
            columns.slices.append(shared(item.slice, item.slice))
            columns.clusters.append(item.cluster)
        for metric, column in columns.scores.items():
            column += [item.scores.get(metric) for item in items]
        self._items.extend(lines)

    def build(self, header: Header) -> "Run":
        """The run of the items added so far."""
        return Run(attrs.evolve(header, items=len(self._items)), self._items, self._columns)


def encode_item(item: Item) -> bytes:
    """An item's line in a run file."""
    return encode(Line.of(item))


@attrs.frozen(repr=False, eq=False)
class Run(RunData, Reportable):
    """A finished run. Its items stay on disk when there are many."""

    header: Header
    items: DiskList[Item]
    columns: Columns
    path: PathLike | None = None

    @classmethod
    def of(cls, header: Header, items: Iterable[Item]) -> "Run":
        """A run made of a header and its items."""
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
        """Write the run file atomically, and return the run with its new path."""
        with writing(path) as file:
            file.write(encode(attrs.asdict(self.header)) + b"\n")
            file.writelines(self.items.blocks())
        return attrs.evolve(self, path=path)

    def report(self, registry: "Registry | None" = None, stats: str = "default") -> Report:
        """Each metric overall and by slice, with intervals from the stats backend `stats`."""
        from judgekit_core.render.summary import summarise

        return summarise(self, registry, stats)
