"""`power`."""

from typing import TYPE_CHECKING, Any

import click

from judgekit_core.toolkit import options

if TYPE_CHECKING:
    from judgekit_stats.power.sizing import Sizing


@click.command()
@click.option("--half-width", type=float, help="Items for this margin of error on a pass rate.")
@click.option("--difference", type=float, help="Items to detect this difference of pass rates.")
@click.option("--card", is_flag=True, help="Labels to certify or refuse a judge.")
@click.option("--rate", default=0.5, show_default=True, help="The pass rate that you expect.")
@click.option("--disagreement", type=float, help="The share of items that only one system passes.")
@click.option("--kappa", type=float, help="The judge's true kappa, for a card.")
@click.option("--catch-rate", type=float, help="The share of real failures that the judge fails.")
@click.option("--false-alarm-rate", type=float, help="The share of real passes that it fails.")
@click.option("--items", type=int, help="Also say what this many items or labels would give.")
@click.option("--power", default=0.8, show_default=True, help="The chance of success to plan for.")
@options.reporting
def power(**settings: Any) -> "Sizing":
    """Say how many items or labels you need. Write 5% as 0.05."""
    from judgekit_stats.power.sizing import sample_size

    return sample_size(**settings)
