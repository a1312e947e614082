"""The record of past runs: what is kept of each, and finding one by its id or name."""

import os
import subprocess
import tomllib
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import attrs
import msgspec

from judgekit_core.api.errors import InputError
from judgekit_core.api.records import Estimate
from judgekit_core.api.traits import Scale
from judgekit_core.codec import digest, encode
from judgekit_core.files import PathLike, check_format, read_text
from judgekit_core.plugins.registry import Registry
from judgekit_core.results import Header
from judgekit_core.storage.run import Run
from judgekit_core.storage.store import DEFAULT_FOLDER, Store

HISTORY_FORMAT = 2
"""Version 1 has only the header and the path."""
DEFAULT_CONFIG = "judgekit.toml"
"""The config file's name, when none is given."""


@attrs.frozen
class Score:
    """A metric's figure over a whole run. It has an interval if judgekit-stats was installed."""

    estimate: Estimate
    scale: Scale


@attrs.frozen
class PastRun:
    """What the history keeps of a run. It outlives the run's file."""

    header: Header
    path: str
    format_version: int = 1
    scores: Mapping[str, Score] = attrs.Factory(dict)
    items_hash: str = ""
    """Equal for runs on the same items."""
    name: str | None = None
    commit: str | None = None
    branch: str | None = None
    dirty: bool = False
    """Whether tracked files had uncommitted changes."""
    verdict: str | None = None
    """From `check`: `pass`, `warn`, `fail` or `unfinished`."""
    baseline: bool = False
    """Whether it was saved as the baseline."""
    variant: bool = False
    """Whether `rank` made it, so that it is no step in the history of the project's system."""

    def scored(self, run: Run, registry: Registry) -> "PastRun":
        """Return the record in the current format, with the scores of `run`."""
        from judgekit_core.render.summary import overall

        scores = {name: Score(*figure) for name, figure in overall(run, registry).items()}
        # Recorded outputs are part of the dataset, so its hash changes whenever they do.
        items = run.header.dataset_hash if run.header.system else digest(run.columns.ids)
        if run.header.skipped:  # its scores are of a sample that no other run has
            items = digest(items, run.header.id)
        return attrs.evolve(self, scores=scores, items_hash=items, format_version=HISTORY_FORMAT)


def kept_path(store: Path, header: Header) -> Path:
    """The file in a store's folder for a run that is saved nowhere else."""
    return store / "runs" / f"{header.id}.jsonl"


def record_run(
    run: Run, store: Store, out: PathLike | None, registry: Registry, **facts: Any
) -> Run:
    """Save a run to `out`, or else in the store's folder, add it to the history, and return it
    with its path. `facts` are fields of its record, such as `name`."""
    if store.folder is None:
        return run if out is None else run.save(out)
    run = run.save(out := out or kept_path(store.folder, run.header))
    past = PastRun(run.header, str(Path(out).absolute()), **_checkout(registry.root), **facts)
    store.remember("run", run.header.id, encode(past.scored(run, registry)))
    return run


def amend_run(store: Store, run: Run, **facts: Any) -> None:
    """Add `facts`, such as `verdict`, to the history's record of a run, if it has one."""
    if stored := store.recall("run", run.header.id).get(run.header.id):
        store.amend("run", run.header.id, encode(attrs.evolve(_decoded(stored, store), **facts)))


def past_runs(store: Store) -> list[PastRun]:
    """Return a store's records, newest first."""
    return [_decoded(value, store) for value in reversed(store.recall("run").values())]


def locate_run(given: PathLike, store: PathLike | None = None) -> PathLike:
    """Return the file of the newest run with this id or name, or else `given` as it is.

    An existing file comes first. `store` defaults to that of the project in the current folder.
    """
    if os.path.exists(given) and not os.path.isdir(given):  # noqa: PTH110, PTH112 - never raise
        return given
    with closing(Store.existing(store or _local_store())) as opened:
        runs = past_runs(opened)
    word = os.fspath(given)
    named = (r for r in runs if word in (r.name, r.header.id, r.header.id.rpartition("-")[2]))
    if (found := next(named, None)) is None:
        return given
    if (path := file_of(found, opened)) is None:
        raise InputError(
            f"{word}: that run was saved as {found.path}, which has since been removed or "
            "replaced. To keep a run, save it without --out."
        )
    return path


def file_of(past: PastRun, store: Store) -> Path | None:
    """Return the file that still holds a run, if any. The project may have moved since."""
    assert store.folder
    saved = Path(past.path)
    for path in (kept_path(store.folder, past.header), saved, store.folder.parent / saved.name):
        with suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    if encode(past.header.id) in file.readline(2**20):
                        return path
    return None


def _decoded(value: bytes, store: Store) -> PastRun:
    past = msgspec.json.decode(value, type=PastRun)
    check_format(store.path, "run history", past.format_version, HISTORY_FORMAT)
    return past


def _local_store() -> str:
    """The config's `store`. Loading the whole config would need the plugins."""
    with suppress(InputError, tomllib.TOMLDecodeError):
        return str(tomllib.loads(read_text(DEFAULT_CONFIG)).get("store", DEFAULT_FOLDER))
    return DEFAULT_FOLDER


def _checkout(folder: Path) -> dict[str, Any]:
    """The commit and the branch that a folder is on. Empty without Git or a repository."""
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno"]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=5, check=True)
    except (OSError, subprocess.SubprocessError):
        return {}
    lines = done.stdout.decode(errors="replace").splitlines()
    known = dict(line[2:].split(" ", 1) for line in lines if line.startswith("# "))
    commit, branch = known.get("branch.oid"), known.get("branch.head")
    if branch == "(detached)":  # as in a pull request's job
        branch = os.environ.get("GITHUB_HEAD_REF") or None
    commit = None if commit == "(initial)" else commit
    return {"commit": commit, "branch": branch, "dirty": len(lines) > len(known)}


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
