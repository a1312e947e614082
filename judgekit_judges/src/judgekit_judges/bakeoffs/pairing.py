"""Joins the answers of two runs, or of two tables, into pairs."""

import os
from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import Any

import attrs

from judgekit_core import (
    Example,
    InputError,
    Item,
    Message,
    Run,
    Unscored,
    load_dataset,
    load_run,
)
from judgekit_core.toolkit import Source, as_chat, digest, is_run_file
from judgekit_judges.conversations import answered
from judgekit_judges.judges.pairs import Side
from judgekit_judges.kinds.pairwise import joined_contexts

_SHARED = ("input", "expected", "context", "slice", "cluster")
_shared = attrgetter(*_SHARED)


@attrs.frozen
class Entry:
    """One side's answer to one item."""

    example: Example
    output: str | None
    messages: tuple[Message, ...] = ()
    unscored: str | None = None
    """Why there is no output, when that is not the system's fault."""


@attrs.frozen
class Pairing:
    """Both sides' answers to one item."""

    pair: Example
    """The item with `output_a` and `output_b`, as a file of labelled pairs would have it."""
    a: Entry
    b: Entry

    def by_default(self) -> tuple[Side | None, str]:
        """The winner and the reason when an output is missing.

        A system that breaks loses the item. A provider that breaks leaves it unscored.
        """
        if why := self.a.unscored or self.b.unscored:
            return None, why
        if self.a.output is not None:
            return "a", "B gave no output."
        if self.b.output is not None:
            return "b", "A gave no output."
        return "tie", "Neither gave an output."


def name_of(source: Any, fallback: str) -> str:
    """The path of a run or a table, or `fallback` when it has none."""
    path = source.path if isinstance(source, Run) else source
    return os.fspath(path) if isinstance(path, str | os.PathLike) else fallback


def pairings_of(
    a: Run | Source, b: Run | Source, dataset: Iterable[Example], shared: bool
) -> list[Pairing]:
    """Pair the items by id. Unless `shared`, it is an error for the two sides' items to differ.

    `dataset` supplies the fields that a run does not record.
    """
    names = name_of(a, "A"), name_of(b, "B")
    first, second = _entries(a, names[0]), _entries(b, names[1])
    common = [i for i, x in first.items() if i in second and _same(x.example, second[i].example)]
    if not common:
        raise InputError("{} and {} share no item. Run both on one dataset.".format(*names))
    if not shared and (odd := {*first, *second}.difference(common)):
        raise InputError(
            f"{names[0]} and {names[1]} differ in {len(odd):,} of their items, such as "
            f"{min(odd)!r}, which one lacks or has with another input. Run both on one dataset, "
            f"or compare the {len(common):,} that they share, with --shared."
        )
    known = {example.id: example for example in dataset if example.id in first}
    return [_pairing(first[id_], second[id_], known) for id_ in common]


def _entries(source: Run | Source, name: str) -> dict[str, Entry]:
    if isinstance(source, str | os.PathLike) and is_run_file(source):
        source = load_run(source)
    if isinstance(source, Run):
        entries = {item.id: _of_item(item) for item in source}
    else:
        entries = {example.id: _of_row(example) for example in load_dataset(source)}
    if all(entry.output is None for entry in entries.values()):
        raise InputError(f"{name}: no item has an `output`. Give a run, or a table with outputs.")
    return entries


def _of_row(example: Example) -> Entry:
    try:
        response = answered(example).response
    except Unscored as problem:
        return Entry(example, None, unscored=str(problem))
    return Entry(example, response.text, response.messages) if response else Entry(example, None)


def _of_item(item: Item) -> Entry:
    example = Example(
        item.id, item.input, item.expected, None, item.context, item.slice, item.cluster
    )
    scores = item.tries[0].scores if item.tries else item.scores
    if item.output is None and all(score is None for score in scores.values()):
        return Entry(example, None, unscored=item.error or "no output")
    return Entry(example, item.output, tuple(item.messages or ()))


def _same(a: Example, b: Example) -> bool:
    return a.input is None or b.input is None or a.input == b.input


def _pairing(a: Entry, b: Entry, dataset: Mapping[str, Example]) -> Pairing:
    """The item as the judge sees it, which must not depend on which run is called A."""
    one, two = a.example, b.example
    sources = [one]
    if one.fields != two.fields or _shared(one) != _shared(two):
        sources = sorted((one, two), key=digest)
    if (known := dataset.get(one.id)) and _same(known, one) and _same(known, two):
        sources.append(known)
    values: dict[str, Any] = {}
    fields: dict[str, Any] = {}
    for source in reversed(sources):
        values |= {n: x for n, x in zip(_SHARED, _shared(source), strict=True) if x is not None}
        fields |= source.fields
    fields.pop("messages", None)
    fields |= {"output_a": a.output, "output_b": b.output}
    fields |= {f"messages_{s}": as_chat(x.messages) for s, x in (("a", a), ("b", b)) if x.messages}
    if None not in (one.context, two.context) and one.context != two.context:
        # Each system retrieved its own passages, and its output cites them by their numbers.
        fields |= {"context_a": one.context, "context_b": two.context}
        values["context"] = joined_contexts([one.context, two.context])
    return Pairing(Example(one.id, **values, fields=fields), a, b)
