"""`experiment plan` and `experiment analyze`."""

from typing import TYPE_CHECKING, Any

import click

from judgekit_core.toolkit import options

if TYPE_CHECKING:
    from judgekit_stats.experiments.plan import Plan
    from judgekit_stats.experiments.result import Analysis

_terms = options.options(
    click.option("--lower-is-better", is_flag=True, help="A gain is a fall in the metric."),
    click.option(
        "--guardrail", "guardrails", multiple=True, callback=options.pairs, metavar="NAME=MARGIN",
        help="How far a metric may rise (50, or 10% of the control's mean) or fall (-0.02). "
        "Add its sd, as in 50,sd=400, for the size to allow for it.",
    ),
    click.option("--covariate", metavar="NAME", help="A column measured before the experiment."),
    click.option("--control", metavar="NAME", help="The control arm.  [default: control]"),
    click.option("--split", type=float, help="The treatment's share of units.  [default: 0.5]"),
    click.option("--unit", type=click.Choice(["user", "event"]), help="What is split at random."),
    click.option("--fixed", is_flag=True, help="Analyse once, at the planned size."),
    click.option("--alpha", type=float, help="The two-sided error rate.  [default: 0.05]"),
    click.option("--max-unscored", type=float, help="The maximum unscored share [default: 0.05]."),
)  # fmt: skip


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in settings.items()
        if value is not None and value is not False and value != {}
    }


@click.group()
def experiment() -> None:
    """Plan an online A/B test, and decide it."""


@experiment.command()
@click.option("--metric", required=True, metavar="NAME", help="The column that decides.")
@click.option("--effect", required=True, type=float, help="The minimum detectable effect.")
@click.option("--rate", type=float, help="The control's pass rate, as people would score it.")
@click.option("--sd", type=float, help="The standard deviation of a user's mean score.")
@click.option("--card", metavar="FILE", help="Take the judge's errors from its card.")
@click.option("--catch-rate", type=float, help="The share of real failures that the judge fails.")
@click.option("--false-alarm-rate", type=float, help="The share of real passes that it fails.")
@click.option("--correlation", type=float, help="The covariate's correlation with the metric.")
@click.option("--power", default=0.8, show_default=True, help="The chance of finding the gain.")
@_terms
@click.option("--out", metavar="FILE", help="Write the plan here.")
@options.reporting
def plan(**settings: Any) -> "Plan":
    """Size an A/B test and write its plan. Write 2 points as 0.02."""
    from judgekit_stats.experiments.plan import plan_experiment

    return plan_experiment(**_given(settings))


@experiment.command()
@click.argument("events")
@click.option("--plan", metavar="FILE", help="The plan that was written before the test.")
@click.option("--metric", metavar="NAME", help="With no plan: the column that decides.")
@_terms
@options.columns_option
@options.reporting
def analyze(**settings: Any) -> "Analysis":
    """Answer ship (exit code 0), hold (1) or keep running (3).

    EVENTS is a table with a row for each event: its variant, its user and a column for each metric.
    """
    from judgekit_stats.experiments.analysis import analyze_experiment

    return analyze_experiment(**_given(settings))
