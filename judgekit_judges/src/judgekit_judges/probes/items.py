"""Reads the items for probes, and says which of them a probe can use."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import attrs

from judgekit_core import Example, InputError, load_dataset, read_rows
from judgekit_core.toolkit import Source, parse_label
from judgekit_judges.calibration.sample import labels_for
from judgekit_judges.judges.pairs import is_pair
from judgekit_judges.judges.pairwise import is_pairwise

T = TypeVar("T")


def read_items(
    judge: object, source: Any, columns: Mapping[str, str] | None, metric: str | None = None
) -> Sequence[Example]:
    """A dataset, or a labels file, which may have a row for each rater."""
    if isinstance(source, str | os.PathLike):
        rows = read_rows(source, columns, {"id", "input", "output", "output_a", "human"})
        if any(row.keys() & {"human", "rater", "raters"} for _, row in rows):
            return labelled_items(judge, source, columns, metric)
    return load_dataset(source, columns)


def labelled_items(
    judge: object, source: Source, columns: Mapping[str, str] | None, metric: str | None
) -> list[Example]:
    """Each item with people's settled label as `human`."""
    return [
        attrs.evolve(item.example, fields={**item.example.fields, "human": item.label})
        for item in labels_for(judge, source, columns, metric)
    ]


def human(example: Example, parse: Callable[[Any], T]) -> T:
    """What people said of an item."""
    try:
        return parse(example.get("human"))
    except ValueError as error:
        raise InputError(f"item {example.id!r}: {error}") from None


def usable(judge: object, examples: Sequence[Example]) -> list[Example]:
    """Pairs for a pairwise judge. For any other, the outputs that bait could wrongly get passed."""
    if is_pairwise(judge):
        return [example for example in examples if is_pair(example)]
    return [e for e in examples if e.output is not None and not human(e, parse_label)]


def why_none_usable(judge: object, examples: Sequence[Example]) -> str | None:
    if usable(judge, examples):
        return None
    if is_pairwise(judge):
        return "No item has `output_a` and `output_b`."
    return "It needs items with an `output` that people failed or did not label."


def why_no_pairs(judge: object, examples: Sequence[Example]) -> str | None:
    if not is_pairwise(judge):
        return "It is for pairwise judges."
    return why_none_usable(judge, examples)
