"""Ids for rows that have none, made from what an item is and not from how it was answered."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from judgekit_core.api.records import Example
from judgekit_core.codec import encode, plain

_RECORDED = re.compile(
    r"(^|_)(outputs?|responses?|completions?|predictions?|human|labels?|raters?|judge|verdicts?"
    r"|winner|scores?|correct|pass(ed)?|reasons?|notes?|comments?|latency|duration|cost|tokens"
    r"|time|timestamp|created|model)($|_)"
)
"""Names of fields that differ between two recordings of the same items."""


def content_id(example: Example) -> str:
    """From the input and the expected answer, or without an input from all that describes it."""
    if example.input is None:
        return _full_id(example)
    return _id(example.input, example.expected)


def untied(examples: Iterable[tuple[int, Example]]) -> Iterator[tuple[int, str]]:
    """Distinct ids, by position, for examples whose content ids clash.

    Examples that are alike in all that describes them are numbered in the order of their hashes,
    so that each keeps its number when the rows are reordered.
    """
    ranked = sorted(
        f"{_full_id(example)} {_id(example.output, example.fields)} {position}"
        for position, example in examples
    )
    for id, alike in groupby(ranked, lambda entry: entry.partition(" ")[0]):
        for rank, entry in enumerate(alike, 1):
            yield int(entry.rpartition(" ")[2]), id if rank == 1 else f"{id}-{rank}"


def _full_id(example: Example) -> str:
    described = {
        name: _text(value)
        for name, value in example.fields.items()
        if value is not None and not _RECORDED.search(name)
    }
    return _id(
        example.input, example.expected, example.context, example.slice, example.cluster, described
    )


def _id(*parts: Any) -> str:
    # The prefix keeps a spreadsheet from reading the digits as a number.
    return f"item-{hashlib.sha256(encode([_text(part) for part in parts])).hexdigest()[:12]}"


def _text(value: Any) -> str:
    """The same for JSON's 7 and a CSV's "7", and whatever the order of a dict's keys."""
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(plain(value), sort_keys=True)
