"""`runs` and `cache`."""

from typing import TYPE_CHECKING

import click

from judgekit_core.cli import options

if TYPE_CHECKING:
    from judgekit_core.plugins.registry import Registry
    from judgekit_core.render.report import Reportable


def _store(_: click.Context, __: click.Parameter, project: str) -> object:
    from pathlib import Path

    from judgekit_core.config import DEFAULT_CONFIG, load_config
    from judgekit_core.storage.store import DEFAULT_FOLDER

    if Path(project).is_dir() and not (Path(project) / DEFAULT_CONFIG).exists():
        return (
            Path(project)
            if (Path(project) / "store.sqlite").exists()
            else Path(project, DEFAULT_FOLDER)
        )
    registry: Registry = click.get_current_context().obj
    return load_config(project, registry).store


store_argument = click.argument("store", default=".", metavar="[CONFIG]", callback=_store)
"""A click argument that turns a config or a project's folder into the path of its store."""


@click.command()
@store_argument
@click.option(
    "--limit", type=click.IntRange(1), default=20, show_default=True, help="Runs to list."
)
@options.reporting
@click.pass_obj
def runs(registry: "Registry", /, store: str, limit: int) -> "Reportable":
    """List past runs with their scores, and warn of a gradual decline."""
    from judgekit_core.storage import listing

    return listing.runs(store, limit, registry)


@click.group()
def cache() -> None:
    """Inspect or prune the cache."""


@cache.command()
@store_argument
@options.reporting
def show(store: str) -> "Reportable":
    """Show what the cache holds."""
    from judgekit_core.storage.maintenance import inspect_cache

    return inspect_cache(store)


@cache.command()
@store_argument
@click.option(
    "--older-than",
    "days",
    type=click.FloatRange(0),
    required=True,
    metavar="DAYS",
    help="Delete entries older than this many days; 0 deletes all.",
)
@click.option("--runs", is_flag=True, help="Also delete old run files in the store's folder.")
@options.reporting
def prune(store: str, days: float, runs: bool) -> "Reportable":
    """Delete old cache entries."""
    from judgekit_core.storage.maintenance import prune_cache

    return prune_cache(store, days=days, runs=runs)
