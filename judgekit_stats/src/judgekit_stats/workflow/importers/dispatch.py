"""Finds the importer for a file."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import InputError, Registry, Run
from judgekit_core.toolkit import PathLike, check_replaceable, describe, reading, unknown
from judgekit_stats.workflow.importers.foreign import SeveralSystems


def import_run(
    path: PathLike,
    out: PathLike | None = None,
    *,
    tool: str | None = None,
    settings: Mapping[str, Any] | None = None,
    lower_is_better: Collection[str] = (),
    registry: Registry | None = None,
) -> Run:
    """Return another tool's results as a run, and save it to `out` if that is given.

    `tool` names the importer, which is otherwise the one that recognises the file.
    """
    source, registry = Path(path), registry or Registry.discover()
    if out is not None and Path(out).resolve() == source.resolve():
        raise InputError(f"{path}: the run would replace the file itself. Choose another --out.")
    importer = registry.build("importers", tool or _recognised(source, registry), settings or {})
    run: Run = importer.read(source)
    metrics = dict(run.header.metrics)
    for name in lower_is_better:
        if name not in metrics:
            raise unknown("metric", name, metrics, str(path))
        metrics[name] = attrs.evolve(metrics[name], lower_is_better=True)
    run = attrs.evolve(run, header=attrs.evolve(run.header, metrics=metrics))
    if out is None:
        return run
    check_replaceable(out)
    return run.save(out)


def import_runs(
    path: PathLike, out: PathLike, *, settings: Mapping[str, Any] | None = None, **options: Any
) -> list[Run]:
    """Like `import_run`, but return a run for each system in the file, as `OUT-NAME.jsonl`."""
    try:
        return [import_run(path, out, settings=settings, **options)]
    except SeveralSystems as several:
        stem = Path(out)
        if stem.exists():  # a script would go on to gate that old file
            raise InputError(f"{several}\nOr delete {out}, to get a run for each.") from None
        return [
            import_run(
                path,
                stem.with_stem(f"{stem.stem}-{name}"),
                settings={**(settings or {}), **choice},
                **options,
            )
            for name, choice in several.choices.items()
        ]


def _recognised(path: Path, registry: Registry) -> str:
    names = registry.names("importers")
    found, failures = [], []
    for name in names:
        try:
            if registry.build("importers", name, {}).recognises(path):
                found.append(name)
        except Exception as error:  # a broken importer must not stop the others
            failures.append(f"\nThe importer {name} failed on it: {describe(error)}")
    if len(found) == 1:
        return found[0]
    with reading(path):  # a missing file has its own message
        cause = "several importers recognise it" if found else "no importer recognises it"
    raise InputError(
        f"{path}: {cause}. Name one with --tool: {', '.join(found or names)}. A plain table of "
        f"id and score needs no import: give it to `judgekit gate`.{''.join(failures)}"
    )
