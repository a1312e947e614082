"""`probe`."""

from typing import TYPE_CHECKING, Any

import click

from judgekit_core.toolkit import options

if TYPE_CHECKING:
    from judgekit_core import Registry, Reportable


@click.command()
@options.config_or_recorded_argument
@options.metrics_option
@click.option(
    "--probe", "probes", multiple=True, metavar="NAME", help="Only this probe; repeat it for more."
)
@click.option("--data", metavar="FILE", help="The items [default: the labels, or the dataset].")
@click.option(
    "--recorded",
    metavar="FILE",
    help="Use recorded verdicts: a table of `id`, `winner_ab` and `winner_ba`.",
)
@options.columns_option
@options.dry_run_option
@options.session_options
@options.reporting
@click.pass_obj
def probe(
    registry: "Registry", /, config: str | None, recorded: str | None, **settings: Any
) -> "Reportable":
    """Test a judge for bias.

    The built-in probes are position, length, self_preference, injection and corruption.
    """
    if recorded is None:
        from judgekit_judges.probes.suite import probe_project

        return probe_project(config or "judgekit.toml", registry=registry, **settings)
    from judgekit_judges.probes.recorded import probe_recorded

    if config or any(settings[name] for name in ("only", "probes", "data", "dry_run")):
        raise click.UsageError("--recorded calls no judge. Leave out the config and its options.")
    return probe_recorded(recorded, settings["columns"])
