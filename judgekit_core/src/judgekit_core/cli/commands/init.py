"""`init`."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from judgekit_core.plugins.registry import Registry


@click.command()
@click.argument("folder", default=".", metavar="[DIR]")
@click.pass_obj
def init(registry: "Registry", /, folder: str) -> None:
    """Write a small project on which `check` passes offline."""
    import shlex

    from judgekit_core.scaffold import init_project

    for path in init_project(folder, registry):
        click.echo(f"wrote {path}")
    where = "" if folder == "." else f" {shlex.quote(folder)}"
    click.echo(
        f"\nNext: judgekit check{where}\nThen delete a line of prompts/facts.md and check again."
    )
