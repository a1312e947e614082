"""Reads Inspect's .eval format, which is a ZIP of JSON files."""

import posixpath
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from judgekit_stats.workflow.importers.foreign import load_json

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile


def read_archive(path: Path, file: IO[bytes]) -> dict[str, Any]:
    """Return the log in the shape of a .json log. Its samples are read one at a time."""
    archive = zipfile.ZipFile(file)
    names = dict.fromkeys(archive.namelist())  # a retried sample is in the ZIP twice
    chunks = defaultdict(list)
    for name in names:
        folder, entry = posixpath.split(name.removesuffix(".json"))
        if entry.isdecimal():
            chunks[folder].append(int(entry))

    def load(name: str) -> Any:
        return load_json(path, archive.open(name))

    def sequence(folder: str) -> list[Any]:
        return [part for start in sorted(chunks[folder]) for part in load(f"{folder}/{start}.json")]

    def chunked(folder: str) -> Any:
        """A sample that is stored as a folder, with its messages in numbered files."""
        sample, messages = load(f"{folder}/sample.json"), sequence(f"{folder}/messages")
        metadata = f"{folder}/metadata.json"
        return sample | {
            "metadata": load(metadata) if metadata in names else {},
            "messages": [m for a, b in sample.get("message_refs") or () for m in messages[a:b]],
            "attachments": {str(n): a for n, a in enumerate(sequence(f"{folder}/attachments"))},
        }

    def samples() -> Iterator[Any]:
        for name in filter(lambda name: name.startswith("samples/"), names):
            if name.endswith("/sample.json"):
                yield chunked(posixpath.dirname(name))
            elif name.removesuffix(".json").rpartition("_epoch_")[2].isdecimal():
                yield load(name)

    log: dict[str, Any] = load("header.json" if "header.json" in names else "_journal/start.json")
    reductions = load("reductions.json") if "reductions.json" in names else None
    return log | {"samples": samples(), "reductions": reductions}
