"""`dataset review`."""

from typing import TYPE_CHECKING, Any

import click

from judgekit_core.toolkit import options
from judgekit_judges.commands.label import page_options

if TYPE_CHECKING:
    from judgekit_core import Registry, Reportable


@click.command()
@click.argument("draft", metavar="FILE")
@click.option(
    "--out", metavar="FILE",
    help="The golden set, as JSONL [default: the config's dataset, or golden.jsonl].",
)  # fmt: skip
@click.option("--reviewer", metavar="NAME", help="Who is reviewing [default: your login name].")
@page_options
@options.reporting
@click.pass_obj
def review(registry: "Registry", /, draft: str, **settings: Any) -> "Reportable":
    """Accept, edit or reject each case of a draft, on a local page.

    Accepted cases are added to the golden set at once. Run it again to resume.
    """
    from judgekit_judges.labelling.review import review_dataset

    return review_dataset(draft, registry=registry, **settings)
