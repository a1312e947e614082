"""The records of a run: its header, its items and their scores."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import attrs

from judgekit_core.api.answers import Message, Response, Usage
from judgekit_core.api.calls import Cost
from judgekit_core.api.records import Example
from judgekit_core.api.traits import Scale
from judgekit_core.files import PathLike

RUN_FORMAT = 2

Trust = Literal["grader", "calibrated", "draft", "imported"]
"""Where scores came from: a grader, a judge with a usable card or without one, or another
tool's judge, which has not been calibrated here."""


@attrs.frozen
class Metric:
    """What a run records of one metric. A grader can supply it through `Traits.metric`."""

    identity: Mapping[str, Any]
    trust: Trust = "grader"
    lower_is_better: bool = False
    card: Mapping[str, Any] | None = None
    scale: Scale | None = None
    """None when neither the grader nor the config declared one."""
    direction_assumed: bool = False
    """Whether an importer could not tell which way is better, and so took higher."""


@attrs.frozen(kw_only=True)
class Header:
    """The first line of a run file."""

    format: Literal["judgekit.run"] = "judgekit.run"
    format_version: int = RUN_FORMAT
    id: str = ""
    created: str = ""
    items: int = 0
    dataset: str = ""
    dataset_hash: str = ""
    system: Mapping[str, Any] | None = None
    """None for recorded outputs."""
    metrics: Mapping[str, Metric]
    repeats: int = 1
    seed: int = 0
    cost: Cost = attrs.Factory(Cost)
    reused: int = 0
    """How many outputs came from the cache, without calling the system."""
    skipped: int = 0
    """How many items were not run, because a check stopped early. They are there, unscored."""
    check: Mapping[str, Any] | None = None
    """What `check` added to the items' scores: its rechecks, and its sample if it stopped early."""
    unreviewed: int = 0
    """How many items a model wrote and no person has reviewed. No gate accepts such a run."""


@attrs.frozen
class Try:
    """One output for an item, and how it scored."""

    output: str | None
    scores: dict[str, float | None]
    reasons: dict[str, str] = attrs.Factory(dict)
    details: dict[str, Any] | None = None
    context: Any = None
    """The context, when the system supplied it."""
    error: str | None = None
    """Why the system gave no output."""
    masked: bool = False
    """Whether a secret was taken out of the output after it was graded."""
    reasoning: str | None = None
    messages: tuple[Message, ...] = ()
    seconds: float | None = attrs.field(default=None, eq=False)
    """The latency, without queueing. None for a recorded or reused output."""
    usage: Usage | None = None
    cost: float | None = None
    outage: bool = False
    """Whether a transient error, such as HTTP 503, outlasted the retries and left no output."""


@attrs.frozen
class Item:
    """One line of a run file. With repeats, the scores are means and `tries` has each repeat."""

    id: str
    slice: str | None = None
    output: str | None = None
    scores: dict[str, float | None] = attrs.Factory(dict)
    reasons: dict[str, str] = attrs.Factory(dict)
    input: Any = None
    expected: Any = None
    cluster: str | None = None
    details: dict[str, Any] | None = None
    context: Any = None
    error: str | None = None
    tries: tuple[Try, ...] = ()
    masked: bool = False
    references: dict[str, str] | None = None
    """A hash of each field, such as `tests`, that a grader compares the output with."""
    reasoning: str | None = None
    messages: tuple[Message, ...] = ()
    seconds: float | None = attrs.field(default=None, eq=False)
    """The latency, without queueing. None for a recorded or reused output."""
    usage: Usage | None = None
    cost: float | None = None
    outage: bool = False
    """Whether any try was lost to an outage."""
    dataset_context: Any = None
    """The dataset's own context, unless the system supplied another."""

    @classmethod
    def of(
        cls, example: Example, tries: Sequence[Try], references: dict[str, str] | None = None
    ) -> "Item":
        """An example with its tries. The output and its parts are those of the first try."""
        first = tries[0]
        scores, reasons = _combined(tries) if len(tries) > 1 else (first.scores, first.reasons)
        return cls(
            example.id,
            example.slice,
            first.output,
            scores,
            reasons,
            example.input,
            example.expected,
            example.cluster,
            first.details,
            first.context,
            first.error,
            tuple(tries) if len(tries) > 1 else (),
            first.masked,
            references,
            first.reasoning,
            first.messages,
            first.seconds,
            first.usage,
            first.cost,
            any(t.outage for t in tries) if len(tries) > 1 else first.outage,
            example.context if any(t.context is None for t in tries) else None,
        )

    def all_tries(self) -> list[Try]:
        """Each try. Unlike `tries`, it is not empty for an item that had only one."""
        return list(self.tries) or [Try(*(getattr(self, f.name) for f in attrs.fields(Try)))]


def response_of(stored: Try | Item) -> Response:
    """The parsed answer that a try or an item recorded."""
    return Response(
        stored.output or "",
        stored.reasoning or "",
        stored.messages,
        stored.context,
        stored.seconds,
        stored.usage,
        stored.cost,
    )


def _combined(tries: Sequence[Try]) -> tuple[dict[str, float | None], dict[str, str]]:
    """Each metric's mean, and the reason of an unscored try, or else of the lowest-scoring one."""
    means: dict[str, float | None] = {}
    reasons = {}
    for metric in tries[0].scores:
        scored = [score for t in tries if (score := t.scores[metric]) is not None]
        # One unscored try leaves the item unscored.
        means[metric] = sum(scored) / len(tries) if len(scored) == len(tries) else None
        worst = min(tries, key=lambda t: (t.scores[metric] is not None, t.scores[metric] or 0))
        if metric in worst.reasons:
            reasons[metric] = worst.reasons[metric]
    return means, reasons


@attrs.frozen
class Columns:
    """What statistics need of a run, in the items' order, without decoding the items again."""

    scores: dict[str, list[float | None]]
    ids: list[str] = attrs.Factory(list)
    slices: list[str | None] = attrs.Factory(list)
    clusters: list[str | None] = attrs.Factory(list)
    errors: list[int] = attrs.Factory(list)
    """The positions of the items for which a try gave no output."""
    outages: list[int] = attrs.Factory(list)
    """The positions, among `errors`, of the items that lost a try to an outage."""
    seconds: list[float] = attrs.Factory(list)
    """The latency of each try that has one. Likewise `tokens` and `dollars`."""
    tokens: list[int] = attrs.Factory(list)
    dollars: list[float] = attrs.Factory(list)


@attrs.frozen(repr=False, eq=False)
class RunData:
    """What a report reads of a run. `Run` adds the methods that save it and report on it."""

    header: Header
    items: Sequence[Item]
    columns: Columns
    path: PathLike | None = None
    """The file that it was read from or written to."""

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Item]:
        return iter(self.items)


@attrs.frozen
class Pair:
    """One item of the candidate, beside the baseline's when there is one."""

    baseline: Item | None
    candidate: Item
    worse: bool = False
    better: bool = False
    note: str = ""
    """A word on the change, such as `broken` or `flaky`."""
