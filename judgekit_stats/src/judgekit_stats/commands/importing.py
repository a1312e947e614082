"""`import`."""

from typing import TYPE_CHECKING, Any

import click

from judgekit_core.cli import options

if TYPE_CHECKING:
    from judgekit_core.registry import Registry
    from judgekit_core.report.model import Report


@click.command("import")
@click.argument("file")
@click.option("--out", metavar="RUN", required=True, help="Where to save the run.")
@click.option("--tool", metavar="NAME", help="The importer [default: the one that knows FILE].")
@options.settings_option
@click.option(
    "--lower-is-better", multiple=True, metavar="METRIC", help="A metric that should fall."
)
@options.reporting
@click.pass_obj
def import_(registry: "Registry", /, file: str, out: str, **choices: Any) -> "Report":
    """Read results from Inspect, promptfoo or lm-evaluation-harness."""
    from judgekit_stats.importers.dispatch import import_run

    return import_run(file, out, registry=registry, **choices).report(registry)
