"""`agreement`."""

from typing import TYPE_CHECKING, Any

import click

from judgekit_core.toolkit import options

if TYPE_CHECKING:
    from judgekit_stats.raters.result import Agreement


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "--scale",
    type=click.Choice(["nominal", "ordinal", "interval"]),
    help="The level of measurement, for Krippendorff's alpha [default: nominal].",
)
@click.option("--order", metavar="LOW,...,HIGH", help="The labels of an ordinal scale, in order.")
@click.option("--bar", type=float, help="Exit with 1 below this [default: warn below 0.6].")
@click.option(
    "--by",
    type=click.Choice(["cohen_kappa", "fleiss_kappa", "krippendorff_alpha", "gwet_ac1"]),
    help="The coefficient for --bar [default: Fleiss' kappa, or alpha on an ordered scale].",
)
@click.option("--criterion", metavar="NAME", help="Only this criterion.")
@click.option(
    "--rater", "raters", multiple=True, metavar="NAME", help="Only this rater; repeat it for more."
)
@click.option("--disputed", metavar="SHEET", help="Write the disputed items, to adjudicate.")
@options.columns_option
@options.reporting
def agreement(
    files: tuple[str, ...], order: str | None, disputed: str | None, **settings: Any
) -> "Agreement":
    """Measure how well people agree. FILE has id, rater and label."""
    from judgekit_stats.raters import study

    result = study.agreement(*files, order=order.split(",") if order else (), **settings)
    if disputed:
        result.save_disputed(disputed)
    return result
