"""Opens run files."""

import re
from functools import partial

import attrs
import msgspec

from judgekit_core.api.errors import InputError
from judgekit_core.files import PathLike, check_format, has_content, reading
from judgekit_core.results import RUN_FORMAT, Header
from judgekit_core.storage.history import locate_run
from judgekit_core.storage.run import Line, Run, RunBuilder

MAX_LINE_BYTES = 256 * 2**20
"""Above a dataset's limit, because an item's line holds all its repeats."""
_BATCH_SIZE = 16


class _Read(Line):
    """A line with the defaults of `Item`, which takes several times longer to decode."""

    slice: str | None = None
    output: str | None = None
    scores: dict[str, float | None] = {}  # noqa: RUF012
    reasons: dict[str, str] = {}  # noqa: RUF012


def is_run_file(path: PathLike) -> bool:
    """Whether the first line of a file marks it as a run file. A past run's id or name counts."""
    with reading(locate_run(path)) as file:
        return b'"judgekit.run"' in file.readline(2**20)


def check_replaceable(path: PathLike) -> None:
    """Raise InputError unless a path is free or holds a run, so that a typo loses no data."""
    if not has_content(path):
        return
    if not is_run_file(path):
        raise InputError(f"{path}: not a run file, so it is not replaced. Choose another path.")
    with reading(path) as file:
        if version := re.search(rb'"format_version": ?(\d{1,9})', file.readline(2**20)):
            check_format(path, "run file", int(version[1]), RUN_FORMAT)


def load_run(path: PathLike) -> Run:
    """Read a run file, or the past run with that id or name, checking that it is whole."""
    path = locate_run(path)
    if not is_run_file(path):
        raise InputError(
            f"{path}: not a run file: its first line is not a judgekit header. "
            "Make one with `judgekit run`, `judgekit grade` or `judgekit import`."
        )
    remedy = "Restore the file, or run again."
    decode = msgspec.json.Decoder(_Read).decode
    number = 1
    with reading(path) as file:
        lines = iter(partial(file.readline, MAX_LINE_BYTES), b"")
        try:
            first = msgspec.json.decode(next(lines).removeprefix(b"\xef\xbb\xbf"), type=dict)
            check_format(path, "run file", first.get("format_version"), RUN_FORMAT)
            header = msgspec.convert(first, Header)
            builder = RunBuilder(header.metrics)
            items: list[Line] = []
            kept: list[bytes] = []
            for line in lines:
                number += 1
                if line := line.rstrip():
                    items.append(decode(line))
                    kept.append(line)
                if len(kept) == _BATCH_SIZE:
                    builder.extend(items, kept)
                    items, kept = [], []
            builder.extend(items, kept)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(f"{path}, line {number}: damaged ({error}). {remedy}") from None
    run = builder.build(header)
    if len(run) != header.items:
        raise InputError(f"{path}: holds {len(run)} items of {header.items}. {remedy}")
    if len(set(run.columns.ids)) != len(run):
        raise InputError(f"{path}: an id appears twice. {remedy}")
    return attrs.evolve(run, path=path)
