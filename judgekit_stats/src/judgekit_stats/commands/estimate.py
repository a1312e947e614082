"""`estimate`."""

from typing import TYPE_CHECKING, Any

import click

from judgekit_core.toolkit import options

if TYPE_CHECKING:
    from judgekit_core import Reportable


@click.command()
@click.argument("run")
@click.argument("labels")
@click.option("--metric", metavar="NAME", help="The metric that people labelled.")
@click.option("--baseline", metavar="RUN", help="Estimate the change from this run.")
@click.option(
    "--baseline-labels", metavar="FILE", help="Labels for a sample of the baseline's outputs."
)
@options.columns_option
@click.option(
    "--label-column", "label_columns", multiple=True, callback=options.pairs,
    metavar="OURS=YOURS", help="Like --column, for LABELS, as in label=Verdict.",
)  # fmt: skip
@options.reporting
def estimate(run: str, labels: str, **settings: Any) -> "Reportable":
    """Estimate the pass rate that people would have given.

    RUN is a run file, or a table of id, score and slice. LABELS has people's labels for a random
    sample of its outputs or, with --baseline, for the pairs that `judgekit label` drew from both.
    """
    from judgekit_stats.estimating import correction

    return correction.estimate(run, labels, **settings)
