"""The record of past runs."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import attrs
import msgspec

from judgekit_core.api.report import Table
from judgekit_core.codec import encode
from judgekit_core.files import PathLike
from judgekit_core.render.report import Report, Reportable
from judgekit_core.results import Header
from judgekit_core.storage.run import Run
from judgekit_core.storage.store import DEFAULT_FOLDER, Store


@attrs.frozen
class PastRun:
    """A run's header, and the file that it was saved to."""

    header: Header
    path: str


def kept_path(store: Path, header: Header) -> Path:
    """The file in a store's folder for a run that is saved nowhere else."""
    return store / "runs" / f"{header.id}.jsonl"


def record(run: Run, store: Store, out: PathLike | None) -> Run:
    """Save a run to `out`, or else in the store's folder, and add it to the history."""
    if out is None and store.folder:
        out = kept_path(store.folder, run.header)
    if out is not None:
        run = run.save(out)
        store.remember("run", run.header.id, encode(PastRun(run.header, str(Path(out).absolute()))))
    return run


@attrs.frozen
class History(Reportable):
    """The runs that a store remembers."""

    runs: Sequence[PastRun]
    """Newest first."""

    def rows(self) -> list[dict[str, Any]]:
        """One row for each run."""
        return [
            {
                "id": run.header.id,
                "created": run.header.created,
                "items": run.header.items,
                "dataset_hash": run.header.dataset_hash,
                "system": run.header.system,
                "metrics": {name: metric.identity for name, metric in run.header.metrics.items()},
                "seed": run.header.seed,
                "cost": attrs.asdict(run.header.cost),
                "path": run.path,
            }
            for run in self.runs
        ]

    def report(self) -> Report:
        """A table of the runs."""
        rows = [
            [
                header.id,
                f"{header.dataset} {header.dataset_hash[:8]} ({header.items:,})",
                brief(header.system) if header.system else "recorded",
                "\n".join(f"{name}: {brief(m.identity)}" for name, m in header.metrics.items()),
                str(header.seed),
                "unknown" if header.cost.dollars is None else f"${header.cost.dollars:.4f}",
            ]
            for header in (run.header for run in self.runs)
        ]
        return Report(
            "Runs",
            summary="" if rows else "None yet. `judgekit check`, `run` and `grade` add them.",
            blocks=[Table("", ["run", "dataset", "system", "metrics", "seed", "cost"], rows)],
            data={"runs": self.rows()},
        )


def runs(store: PathLike = DEFAULT_FOLDER, limit: int | None = None) -> History:
    """The runs made with a store."""
    with closing(Store.existing(store)) as opened:
        newest = list(opened.recall("run").values())[::-1][:limit]
    return History([msgspec.json.decode(value, type=PastRun) for value in newest])


def brief(identity: Mapping[str, Any]) -> str:
    """A component in a few words, with its parts, such as a rubric and a model."""
    settings = identity.get("settings", {})
    parts = []
    for key, value in settings.items():
        if _is_component(value):
            parts.append(f"{key} {_named(value)}")
        elif isinstance(value, list | tuple) and value and all(map(_is_component, value)):
            parts.append(f"{len(value)} {key}")
    label = next((settings[k] for k in ("function", "command", "name") if settings.get(k)), None)
    words = " ".join(str(word) for word in (identity.get("use"), label) if word)
    return f"{words} with {' and '.join(parts)}" if parts else words


def _is_component(value: Any) -> bool:
    return isinstance(value, Mapping) and "use" in value


def _named(part: Mapping[str, Any]) -> str:
    """A rubric by its name, version and hash, and a model as a config writes it."""
    settings = part.get("settings", {})
    if {"name", "version", "hash"} <= settings.keys():
        return f"{settings['name']} (version {settings['version']}, {settings['hash']!s:.8})"
    return f"{part['use']}:{settings['name']}" if settings.get("name") else brief(part)
