"""`drift`: sample production verdicts, chart people's regrades, and look for the cause."""

from typing import TYPE_CHECKING, Any

import click

from judgekit_core.toolkit import options

if TYPE_CHECKING:
    from judgekit_core import Registry, Reportable

project_options = options.options(
    click.option("--config", default="judgekit.toml", metavar="FILE", show_default=True),
    click.option("--metric", metavar="NAME", help="The judged metric, if there are several."),
)


@click.group()
def drift() -> None:
    """Monitor a pass/fail judge in production, against people's regrades."""


@drift.command()
@click.argument("production")
@click.option("--out", required=True, metavar="FILE", help="A new .csv, .tsv, .xlsx or .jsonl.")
@click.option("--rate", default=0.05, show_default=True, help="The share to draw.")
@click.option("--since", metavar="DATE", help="Only verdicts from then on.")
@click.option("--until", metavar="DATE", help="Only verdicts before then.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="Show people this column too.")
@options.columns_option
@project_options
@options.reporting
@click.pass_obj
def sample(registry: "Registry", /, **settings: Any) -> "Reportable":
    """Draw verdicts for people to regrade blind.

    PRODUCTION is a table with `id`, `time`, `verdict` and `output`. The same ids are drawn
    every time.
    """
    from judgekit_judges.drift.sampling import draw_regrades

    return draw_regrades(registry=registry, **settings)


@drift.command()
@click.argument("production")
@click.argument("regrades", nargs=-1, required=True)
@click.option("--since", metavar="DATE", help="Count verdicts from then on.")
@options.columns_option
@click.option(
    "--regrade-column", "regrade_columns", multiple=True, callback=options.pairs,
    metavar="OURS=YOURS", help="Like --column, for REGRADES, as in human=Grade.",
)  # fmt: skip
@project_options
@options.reporting
@click.pass_obj
def check(registry: "Registry", /, **settings: Any) -> "Reportable":
    """Chart agreement and catch rate by week.

    PRODUCTION is a table with `id`, `time` and `verdict`, and REGRADES have `id` and `human`.
    A sustained drop exits 1 and voids the card.
    """
    from judgekit_judges.drift.check import check_drift

    return check_drift(registry=registry, **settings)


@drift.command()
@project_options
@options.dry_run_option
@options.session_options
@options.reporting
@click.pass_obj
def rejudge(registry: "Registry", /, **settings: Any) -> "Reportable":
    """See whether the judge's model has changed.

    Judges the calibration set twice without the cache. A change exits 1 and voids the card.
    """
    from judgekit_judges.drift import rejudging

    return rejudging.rejudge(registry=registry, **settings)
