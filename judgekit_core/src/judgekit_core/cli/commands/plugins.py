"""`plugins`."""

from typing import TYPE_CHECKING

import click

from judgekit_core.cli import options

if TYPE_CHECKING:
    from judgekit_core.plugins.registry import Registry
    from judgekit_core.render.report import Reportable


@click.command()
@options.reporting
@click.pass_obj
def plugins(registry: "Registry", /) -> "Reportable":
    """List every component, its distribution and its settings."""
    from judgekit_core.catalogue import list_plugins

    return list_plugins(registry)
