"""`bakeoff`."""

from typing import TYPE_CHECKING, Any

import click

from judgekit_core.toolkit import options

if TYPE_CHECKING:
    from judgekit_core import Registry, Reportable


@click.command()
@click.argument("a")
@click.argument("b")
@click.option(
    "--config",
    default="judgekit.toml",
    show_default=True,
    help="The config that defines the judge.",
)
@click.option("--metric", metavar="NAME", help="The pairwise judge, when there are several.")
@click.option("--shared", is_flag=True, help="Compare the items that both runs have.")
@options.dry_run_option
@options.session_options
@options.reporting
@click.pass_obj
def bakeoff(registry: "Registry", /, a: str, b: str, **settings: Any) -> "Reportable":
    """Ask a pairwise judge which of two runs is better.

    A and B are run files, or tables of `id`, `input` and `output`.
    """
    from judgekit_judges.bakeoffs.run import bakeoff_project

    return bakeoff_project(a, b, registry=registry, **settings)
