"""CSV and TSV, whichever separator they were saved with."""

import csv
import re
from collections.abc import Collection, Iterator
from itertools import chain, islice

from judgekit_core.tables.grid import TITLE_ROWS, find_header
from judgekit_core.tables.limits import MAX_LINE_CHARS, Fault

GUARD = "'\u2060"
"""Put before text that a spreadsheet would run. The apostrophe is the usual guard; the invisible
word joiner tells ours from one that belongs to the text, as in `'+'`."""

_SEPARATORS = ",;\t|"
_HEADER_CHARS = 2**16


def delimited_grid(
    lines: Iterator[str], expect: Collection[str]
) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line and its cells, from the header on."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARS))  # the default is 128 Ki
    top: list[str] = []
    for text in islice(lines, TITLE_ROWS):
        top.append(text)
        if len(text) > _HEADER_CHARS:  # a row of data, and those below it may be as large
            break
    declared = re.match(r'"?sep=(.)', top[0], re.IGNORECASE) if top else None
    if declared:
        top[0] = "\n"
    separator, skipped = _layout(top, declared[1] if declared else _SEPARATORS, expect)
    # `a, b` pads its cells only if the header does: elsewhere a leading space is indentation.
    padded = bool(top) and 0 < top[skipped].count(f"{separator} ") == top[skipped].count(separator)
    guarded = False

    def watched() -> Iterator[str]:
        nonlocal guarded
        for text in chain(top[skipped:], lines):
            if text.isascii():
                yield text
            else:  # where files were joined, a byte-order mark would hide an opening quote
                guarded = guarded or GUARD in text
                yield text.removeprefix("\ufeff")

    reader = csv.reader(watched(), delimiter=separator, skipinitialspace=padded, strict=True)
    line = start = skipped + 1
    try:
        for cells in reader:
            yield line, [cell.removeprefix(GUARD) for cell in cells] if guarded else cells
            line = start + reader.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            cause = "a cell is over the limit of 16 Mi characters, or its quote is never closed"
        else:
            cause = "a quote in this row is not closed at the end of its cell"
        raise Fault(
            line, f'{cause}. Quote the whole cell, and write "" for each " in it.'
        ) from None


def _layout(top: list[str], separators: str, expect: Collection[str]) -> tuple[str, int]:
    """The separator that gives the best header, and the number of lines above that header."""

    def header(separator: str) -> tuple[int, int, int]:
        reader = csv.reader(
            (text[:_HEADER_CHARS] for text in top), delimiter=separator, skipinitialspace=True
        )
        rows, starts = [], [0]
        for cells in reader:
            rows.append(cells)
            starts.append(reader.line_num)
        known, names, place = find_header(rows, expect)
        return known, names, starts[place]

    found = {separator: header(separator) for separator in separators}
    best = max(found, key=lambda s: (found[s][0], found[s][1] > 1, -found[s][2], found[s][1]))
    return best, found[best][2]
