"""The record of past runs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import attrs
import msgspec

from judgekit_core.codec import encode
from judgekit_core.files import PathLike
from judgekit_core.report.model import Report, Reportable, Table
from judgekit_core.run import Header, Run
from judgekit_core.store import DEFAULT_FOLDER, Store


@attrs.frozen
class PastRun:
    header: Header
    path: str


def kept_path(store: Path, header: Header) -> Path:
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
    runs: Sequence[PastRun]
    """Newest first."""

    def rows(self) -> list[dict[str, Any]]:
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
    """A component in a few words."""
    return " ".join(_landmarks(identity))


def _landmarks(identity: Mapping[str, Any]) -> Iterator[str]:
    """A component's name, and the names and hashes of its parts, such as a model and a rubric."""
    yield str(identity.get("use", ""))
    for name, value in identity.get("settings", {}).items():
        if isinstance(value, Mapping) and "use" in value:
            yield from _landmarks(value)
        elif name in ("name", "function", "command") and value:
            yield str(value)
        elif name == "hash":
            yield str(value)[:8]
