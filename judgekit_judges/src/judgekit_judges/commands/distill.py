"""`distill`."""

from typing import TYPE_CHECKING, Any

import click

from judgekit_core.toolkit import options

if TYPE_CHECKING:
    from judgekit_core import Reportable


@click.command()
@click.argument("table")
@click.option("--out", required=True, metavar="FILE", help="The classifier's JSON file.")
@click.option("--metric", metavar="NAME", help="For a run: the calibrated judge to learn from.")
@click.option("--dataset", metavar="FILE", help="For a run: its dataset, for the items' context.")
@click.option(
    "--pretrained", metavar="MODEL", help="Add an NLI or embedding model, by name or folder."
)
@click.option(
    "--corruptions/--no-corruptions", default=True,
    help="Learn to fail denials and changed numbers [default: on].",
)  # fmt: skip
@options.columns_option
@options.reporting
def distill(table: str, out: str, **settings: Any) -> "Reportable":
    """Train a classifier judge on labels, or on a judge's verdicts.

    TABLE has outputs with `human` labels, or is a run.
    """
    from judgekit_judges.distill.workflow import distill_classifier

    return distill_classifier(table, out, **settings)
