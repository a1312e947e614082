"""The base class of a kind of judge, and a judge bound to its kind."""

import contextlib
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Any, ClassVar

import attrs

from judgekit_core import (
    Example,
    Finding,
    InputError,
    Registry,
    Scale,
    Session,
    StatsBackend,
    Traits,
    Unscored,
    Verdict,
    identify,
)
from judgekit_core.toolkit import (
    Adapter,
    Source,
    adapt_judge,
    digest,
    parse_label,
    plain,
)
from judgekit_judges.conversations import answered, without_reasoning
from judgekit_judges.evidence import POINTWISE_SHARES
from judgekit_judges.kinds.bar import Bar, Shortfall
from judgekit_judges.kinds.figures import UNSCORED, Figures, Judged, Label, Rate, kappa, rate
from judgekit_judges.rubric import Rubric
from judgekit_judges.traits import JudgeTraits
from judgekit_stats.toolkit import ADJUDICATED, Labels, read_labels

Scores = tuple[float | None, float | None]


class Kind:
    """What a kind of judge defines. Subclass it, and offer it through `register_judge_kinds`.

    A subclass must set `labels`. By default its judges answer about one output with
    `Verdict(label=...)`, and the labels score evenly from 0 for the first to 1 for the last.
    """

    labels: Sequence[Label] = ()
    """Every label that people and the judge can give, worst first."""
    outputs: ClassVar[tuple[str, ...]] = ("output",)
    """The fields of a labelled item that hold the judged texts."""
    compares: ClassVar[bool] = False
    """Its judges compare two runs, and so cannot score one."""
    bar_settings: ClassVar[tuple[str, ...]] = ()
    """Which of `catch_rate`, `failures` and `position` its bar uses."""
    false_flags: ClassVar[Mapping[str, float]] = POINTWISE_SHARES
    """Each built-in probe's share of the 5% budget for false flags."""
    note: ClassVar[str] = ""
    """A sentence for the card on how its figures are computed."""

    def for_judge(self, traits: Traits) -> "Kind":
        """The kind for a judge with these traits, where its labels depend on the judge."""
        return self

    # Labels

    def name(self, label: Label) -> str:
        """How a label is written in files and reports."""
        return str(label)

    def parse(self, value: Any) -> Label | None:
        """The label in a cell, or None when it is empty. Raises ValueError for anything else."""
        for label in self.labels:
            if str(value).strip().casefold() == self.name(label).casefold() and value is not None:
                return label
        with contextlib.suppress(ValueError):
            if parse_label(value) is None:  # it knows the many ways to write an empty cell
                return None
        raise ValueError(f"{value!r:.60} is not a label. Write {self.wording}, or leave it empty.")

    def consensus(self, labels: Sequence[Any]) -> Label | None:
        """The label of an item on which no majority of raters agrees. None leaves the item out."""
        return None

    @property
    def wording(self) -> str:
        """The labels in words, as in "a, b or tie"."""
        *others, last = map(self.name, self.labels)
        return f"{', '.join(others)} or {last}"

    @property
    def labels_file(self) -> str:
        """The labels file that it needs, in words."""
        columns = ", ".join(f"`{name}`" for name in self.outputs)
        return f"a file with {columns} and `human` ({self.wording}), as `judgekit label` makes"

    def parsed(self, example: Example) -> Example:
        """A labelled item with its answer parsed. Raises Unscored when it cannot be read."""
        return answered(example)

    def texts(self, example: Example) -> tuple[str, ...] | None:
        """The judged texts of a labelled item, or None when it has none."""
        return None if example.output is None else (example.output,)

    def unit(self, example: Example) -> Hashable:
        """The item's independent unit: its cluster, or else the item itself."""
        return (example.id,) if example.cluster is None else example.cluster

    # Asking and scoring

    async def ask(
        self, judge: Adapter[object], texts: Sequence[str], example: Example, session: Session
    ) -> Verdict:
        """The judge's verdict on `texts`. A judge that raises gives one without a value."""
        return await session.verdict(judge.component, texts[0], without_reasoning(example))

    @property
    def scale(self) -> Scale:
        """The scale of its scores."""
        return Scale("share")

    def score(self, label: Label) -> float:
        """The score that a label gives in a run."""
        return self.labels.index(label) / (len(self.labels) - 1)

    # Figures

    def distance(self, human: Label, judge: Label) -> float:
        """How much a disagreement counts in kappa, from 0 to 1."""
        return float(human != judge)

    def outcome(self, human: Label, judge: Label) -> str:
        """The name under which a card counts this outcome, and lists it if it is a mistake."""
        return "agreements" if human == judge else "disagreements"

    def rates(self) -> Mapping[str, Rate]:
        """Extra rates for the card, by name: functions of people's label and the judge's."""
        return {}

    def for_kappa(self, scored: Sequence[Judged]) -> Sequence[Judged]:
        """The items that kappa is computed on."""
        return scored

    def findings(self, items: Sequence[Judged], backend: StatsBackend) -> dict[str, Finding]:
        """Bias findings that belong on the card, by name."""
        return {}

    def shortfalls(
        self, overall: Figures, findings: Mapping[str, Finding], bar: Bar
    ) -> Iterable[Shortfall]:
        """Its own reasons to refuse a judge, beside kappa and unscored items."""
        return ()

    def figures(self, items: Sequence[Judged], backend: StatsBackend) -> Figures:
        """The figures of a group of items."""
        labels, cells = self.labels, Counter(item.cell for item in items)
        scored = [item for item in items if item.verdict.value is not None]
        columns: dict[Label, str] = {**{x: self.name(x) for x in labels}, UNSCORED: UNSCORED}
        counts: Counter[str] = Counter()
        for cell in product(labels, labels):
            counts[self.outcome(*cell)] += cells[cell]
        counted = self.for_kappa(scored)
        return Figures(
            {columns[a]: {name: cells[a, b] for b, name in columns.items()} for a in labels},
            rate(scored, labels, lambda human, judge: human == judge, backend),
            attrs.evolve(kappa(counted, labels, self.distance, backend), n=len(scored)),
            {name: rate(scored, labels, f, backend) for name, f in self.rates().items()},
            dict(counts),
            one_label=len({item.human for item in counted}) < 2,
        )

    # Probes

    def flawed(self, example: Example, label: Label | None) -> tuple[str, ...] | None:
        """The item's texts with the flawed one first, or None when `label` finds no flaw."""
        return None if label == self.labels[-1] else self.texts(example)

    async def contrast(
        self,
        judge: "BoundJudge",
        versions: tuple[str, str],
        rivals: Sequence[str],
        example: Example,
        session: Session,
    ) -> Scores:
        """Scores from 0 to 1 for two versions of an output. `rivals` are its item's other texts."""
        worst, best = self.score(self.labels[0]), self.score(self.labels[-1])
        scores = []
        for text in versions:
            said = (await judge.ask([text], attrs.evolve(example, output=text), session)).value
            scores.append(None if said is None else (self.score(said) - worst) / (best - worst))
        return scores[0], scores[1]


@attrs.frozen
class BoundJudge:
    """A judge of any kind, adapted once and paired with its kind."""

    adapter: Adapter[object]
    kind: Kind

    @cached_property
    def traits(self) -> JudgeTraits:
        """What the judge declares about itself."""
        return JudgeTraits(**attrs.asdict(self.adapter.traits, recurse=False))

    @property
    def rubric(self) -> Rubric | None:
        """The judge's rubric, when it declares one."""
        return rubric if isinstance(rubric := self.traits.rubric, Rubric) else None

    @cached_property
    def identity(self) -> Mapping[str, Any]:
        """The judge's identity, as JSON values."""
        return dict(plain(identify(self.adapter.component)))

    @cached_property
    def key(self) -> str:
        """A hash of the identity, under which the store keeps what it knows of the judge."""
        return digest(self.identity)

    def fitted(self, settings: Mapping[str, Any]) -> "BoundJudge":
        """The judge with the settings that its `Traits.fit` returned."""
        if not settings:
            return self
        component: Any = self.adapter.component
        return BoundJudge(adapt_judge(attrs.evolve(component, **settings)), self.kind)

    async def ask(self, texts: Sequence[str], example: Example, session: Session) -> Verdict:
        """The verdict on `texts`. Its value is one of the kind's labels, or None."""
        verdict = await self.kind.ask(self.adapter, texts, example, session)
        if (said := verdict.value) is None or (
            said in self.kind.labels
            and isinstance(said, bool) == isinstance(self.kind.labels[0], bool)
        ):
            return verdict
        return Verdict(None, f"the judge answered {said!r:.60}, not {self.kind.wording}")

    def read_labels(
        self,
        source: Source | Labels,
        columns: Mapping[str, str] | None = None,
        metric: str | None = None,
        option: str = "--column",
        **reading: str | None,
    ) -> Labels:
        """The labels in `source` that are for `metric` or for the judge's rubric.

        `reading` may give the file's `sheet` and `encoding`. `option` is how users map columns.
        """
        names = metric, self.rubric.name if self.rubric else None
        labels = read_labels(source, columns, self.kind.parse, option, **reading).only(*names)
        if metric and (other := {item.criterion for item in labels} - {None, *names}):
            raise InputError(
                f"{labels.name}: these labels are for {other.pop()!r}, and cannot calibrate "
                f"{metric!r}. Run `judgekit label --metric {metric}` or, if the metric was "
                "renamed, change the file's `criterion`."
            )
        items = []
        for item in labels:
            tied = list(item.by_rater.values()) if item.label is None else []
            if tied and (label := self.kind.consensus(tied)) is not None:
                item = attrs.evolve(item, by_rater={**item.by_rater, ADJUDICATED: label})
            try:
                example = self.kind.parsed(item.example)
            except Unscored as problem:
                raise labels.error(item, f"{problem}. Correct the row, or remove it.") from None
            items.append(item if example is item.example else attrs.evolve(item, example=example))
        return attrs.evolve(labels, items=items)


def bind(judge: object, registry: Registry | None = None) -> BoundJudge:
    """Pair a judge with the registered kind that it names in `Traits.kind`."""
    if isinstance(judge, BoundJudge):
        return judge
    adapter = adapt_judge(judge)
    name = adapter.traits.kind
    kind = (registry or Registry.discover()).build("judge_kinds", name, {})
    if not isinstance(kind, Kind) or len((kind := kind.for_judge(adapter.traits)).labels) < 2:
        raise InputError(
            f"the kind of judge {name!r} must subclass judgekit_judges.Kind and have at least two "
            "`labels`."
        )
    return BoundJudge(adapter, kind)
