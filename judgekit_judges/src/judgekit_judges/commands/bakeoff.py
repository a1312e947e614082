"""`bakeoff`."""

from typing import TYPE_CHECKING, Any

import click

from judgekit_core.cli import options

if TYPE_CHECKING:
    from judgekit_core.registry import Registry
    from judgekit_core.report.model import Reportable


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--config", default="judgekit.toml", show_default=True, help="Where the judge is.")
@click.option("--metric", metavar="NAME", help="The pairwise judge, when there are several.")
@click.option("--shared", is_flag=True, help="Compare the items that both runs have.")
@click.option("--dry-run", is_flag=True, help="Print calls, tokens and dollars, and call nothing.")
@click.option("--concurrency", type=int, help="Items under way at once.")
@click.option("--max-calls", type=click.IntRange(0), help="Budget in model calls.")
@click.option("--max-dollars", type=click.FloatRange(0), help="Budget in dollars.")
@options.log_option
@options.reporting
@click.pass_obj
def bakeoff(registry: "Registry", /, a: str, b: str, **settings: Any) -> "Reportable":
    """Have a pairwise judge say which of two runs has the better outputs.

    A and B are run files, or tables of `id`, `input` and `output`.
    """
    from judgekit_judges.baking import bakeoff_project

    return bakeoff_project(a, b, registry=registry, **settings)
