"""What the built-in probes share: their settings, and the items that they can use."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from judgekit_core import (
    Example,
    InputError,
    Registry,
    StatsBackend,
    Unscored,
    load_dataset,
    read_rows,
)
from judgekit_judges.calibration.sample import with_labels
from judgekit_judges.evidence import check_alpha
from judgekit_judges.kinds.base import BoundJudge, Kind
from judgekit_judges.kinds.figures import Label
from judgekit_stats.toolkit import Default


@attrs.frozen(kw_only=True)
class ProbeSettings:
    """The settings of every built-in probe."""

    alpha: float | None = attrs.field(default=None, validator=check_alpha)
    """The significance level. By default, the probe's share of the false-flag budget."""
    backend: StatsBackend = attrs.field(factory=Default, eq=False)
    registry: Registry | None = attrs.field(default=None, eq=False, repr=False)
    """Where to find the judge's kind. By default, among the installed plugins."""


def read_items(
    judge: BoundJudge, source: Any, columns: Mapping[str, str] | None, metric: str | None = None
) -> Sequence[Example]:
    """The items of a dataset, or of a labels file, which may have a row for each rater."""
    if isinstance(source, str | os.PathLike):
        rows = read_rows(source, columns, {"id", "input", "output", "output_a", "human"})
        if any(row.keys() & {"human", "rater", "raters"} for _, row in rows):
            return with_labels(judge.read_labels(source, columns, metric))
    examples = []
    for example in load_dataset(source, columns):
        with contextlib.suppress(Unscored):  # an answer that cannot be read cannot be altered
            examples.append(judge.kind.parsed(example))
    return examples


def human(kind: Kind, example: Example) -> Label | None:
    """People's label for an item, or None."""
    try:
        return kind.parse(example.get("human"))
    except ValueError as error:
        raise InputError(f"item {example.id!r}: {error}") from None


def usable(kind: Kind, examples: Sequence[Example]) -> list[Example]:
    """The items whose verdict a bias could raise. Raises Unscored when there are none."""
    items = [e for e in examples if kind.texts(e) is not None]
    if not items:
        raise Unscored(f"No item has {' and '.join(f'`{name}`' for name in kind.outputs)}.")
    if not (items := [e for e in items if kind.compares or kind.flawed(e, human(kind, e))]):
        raise Unscored("It needs items with an `output` that people failed or did not label.")
    return items


def pairs_for(judge: BoundJudge, examples: Sequence[Example]) -> list[Example]:
    """The pairs for a probe of pairwise judges. Raises Unscored for any other judge."""
    if not judge.kind.compares:
        raise Unscored("It is for pairwise judges.")
    return usable(judge.kind, examples)
