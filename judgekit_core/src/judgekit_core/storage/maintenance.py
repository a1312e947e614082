"""Inspecting and pruning the cache."""

import time
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import attrs

from judgekit_core.api.report import Table
from judgekit_core.files import PathLike
from judgekit_core.render.report import Report, Reportable
from judgekit_core.storage import history
from judgekit_core.storage.store import DEFAULT_FOLDER, Store


@attrs.frozen
class Entries:
    """The cache entries of one kind, with the dates of the oldest and the newest."""

    count: int
    bytes: int
    oldest: str
    newest: str


@attrs.frozen
class CacheContents(Reportable):
    """What a store's cache holds, and how much was just pruned from it."""

    store: str
    kinds: Mapping[str, Entries]
    """`completion` is a model's reply, `answer` a system's output, `verdict` a judge's."""
    pruned: int | None = None
    pruned_runs: int = 0

    def report(self) -> Report:
        """A table of the entries by kind."""
        rows = [
            [kind, f"{e.count:,}", f"{e.bytes / 1000:,.1f} kB", e.oldest, e.newest]
            for kind, e in self.kinds.items()
        ]
        held = sum(entries.count for entries in self.kinds.values())
        done = (
            ""
            if self.pruned is None
            else f"Deleted {self.pruned:,} entries and {self.pruned_runs:,} runs. "
        )
        return Report(
            "Cache",
            summary=f"{done}{self.store} holds {held:,} entries.",
            blocks=[Table("", ["kind", "entries", "size", "oldest", "newest"], rows)],
            data={"entries": held, **attrs.asdict(self)},
        )


def inspect_cache(store: PathLike = DEFAULT_FOLDER) -> CacheContents:
    """Return the number and the size of the cache's entries in the folder `store`."""
    with closing(Store.existing(store)) as opened:
        sizes = opened.cache_sizes()
    kinds = {
        kind: Entries(count, size, _day(first), _day(last))
        for kind, count, size, first, last in sizes
    }
    return CacheContents(str(store), kinds)


def prune_cache(
    store: PathLike = DEFAULT_FOLDER, *, days: float, runs: bool = False
) -> CacheContents:
    """Delete entries older than `days`. With `runs`, also the old run files in the store's own
    folder; a run that was saved elsewhere is never touched."""
    before = time.time() - days * 86_400
    with closing(Store.existing(store)) as opened:
        old_runs = [
            (run.header.id, file)
            for run in (history.past_runs(opened) if runs else ())
            if datetime.fromisoformat(run.header.created).timestamp() < before
            and (file := history.kept_path(Path(store), run.header)).exists()
        ]
        for id, file in old_runs:
            opened.forget("run", id)
            file.unlink()
        pruned = opened.prune(before)
    return attrs.evolve(inspect_cache(store), pruned=pruned, pruned_runs=len(old_runs))


def _day(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).date().isoformat()
