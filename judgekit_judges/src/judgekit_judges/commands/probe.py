"""`probe`."""

from typing import TYPE_CHECKING, Any

import click

from judgekit_core.cli import options

if TYPE_CHECKING:
    from judgekit_core.registry import Registry
    from judgekit_core.report.model import Reportable


@click.command()
@click.argument("config", required=False)
@options.metrics_option
@click.option(
    "--probe", "probes", multiple=True, metavar="NAME", help="Only this probe; repeat it for more."
)
@click.option("--data", metavar="FILE", help="The items [default: the labels, or the dataset].")
@click.option(
    "--recorded", metavar="FILE", help="Ask no judge: read `id`, `winner_ab` and `winner_ba`."
)
@options.columns_option
@click.option("--dry-run", is_flag=True, help="Print calls, tokens and dollars, and call nothing.")
@click.option("--concurrency", type=int, help="Items under way at once.")
@click.option("--max-calls", type=click.IntRange(0), help="Budget in model calls.")
@click.option("--max-dollars", type=click.FloatRange(0), help="Budget in dollars.")
@options.log_option
@options.reporting
@click.pass_obj
def probe(
    registry: "Registry", /, config: str | None, recorded: str | None, **settings: Any
) -> "Reportable":
    """Test a judge for position, length, self-preference and injection bias."""
    if recorded is None:
        from judgekit_judges.probes.suite import probe_project

        return probe_project(config or "judgekit.toml", registry=registry, **settings)
    from judgekit_judges.probes.recorded import probe_recorded

    if config or any(settings[name] for name in ("only", "probes", "data", "dry_run")):
        raise click.UsageError("--recorded asks no judge, so leave out the config and its options.")
    return probe_recorded(recorded, settings["columns"])
