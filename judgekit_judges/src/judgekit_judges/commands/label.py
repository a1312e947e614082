"""`label`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from judgekit_core.toolkit import options

if TYPE_CHECKING:
    from judgekit_core import Registry, Reportable


def page_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options of a command that serves a page."""
    ports = click.IntRange(0, 65535)
    port = click.option(
        "--port", type=ports, default=0, help="The page's port [default: any free]."
    )
    browser = click.option("--browser/--no-browser", default=True, help="Open it in a browser.")
    return port(browser(command))


@click.command()
@options.config_argument
@click.option("--rater", required=True, metavar="NAME", help="Who is labelling.")
@click.option("--metric", metavar="NAME", help="The judged metric, if there are several.")
@click.option(
    "--from", "sources", multiple=True, metavar="RUN",
    help="Label this run's or table's outputs; twice to compare [default: the config's].",
)  # fmt: skip
@click.option("--size", type=int, help="Items in the sample [default: 100, or as drawn before].")
@click.option("--stratify", is_flag=True, help="Draw more failures and small slices, with weights.")
@click.option("--disagreements", is_flag=True, help="Label what a panel's judges disagreed on.")
@click.option(
    "--wanted", is_flag=True, help="Draw only the extra labels that an undecided card needs."
)
@click.option("--labels", metavar="FILE", help="Where labels go [default: the metric's `labels`].")
@click.option("--export", "to_sheet", metavar="SHEET", help="Write a sheet to fill in; no page.")
@click.option("--import", "from_sheet", metavar="SHEET", help="Add a filled-in sheet's labels.")
@page_options
@options.reporting
@click.pass_obj
def label(registry: "Registry", /, config: str, **settings: Any) -> "Reportable":
    """Label a sample of outputs, on a local page or in a sheet.

    Run it again to resume, or under another --rater for a second opinion on the same sample.
    After an undecided `calibrate`, it draws the labels that the card needs.
    """
    from judgekit_judges.labelling import project

    return project.label(config, registry=registry, **settings)
