"""`calibrate`."""

from typing import TYPE_CHECKING, Any

import click

from judgekit_core.toolkit import options

if TYPE_CHECKING:
    from judgekit_core import Registry, Reportable


@click.command()
@options.config_or_recorded_argument
@options.metrics_option
@click.option("--tuning", is_flag=True, help="Measure on the tuning set, and keep no card.")
@click.option("--fresh", is_flag=True, help="Ask the judge again, bypassing the cache.")
@options.dry_run_option
@click.option(
    "--recorded",
    metavar="FILE",
    help="Use recorded verdicts: a table of `id`, `human`, `judge` and `slice`.",
)
@options.columns_option
@click.option(
    "--bar", multiple=True, callback=options.pairs, metavar="KEY=VALUE",
    help="With --recorded, override a threshold, as in kappa=0.7.",
)  # fmt: skip
@options.session_options
@options.reporting
@click.pass_obj
def calibrate(
    registry: "Registry",
    /,
    config: str | None,
    recorded: str | None,
    columns: dict[str, str],
    bar: dict[str, str],
    **settings: Any,
) -> "Reportable":
    """Measure a judge against people's labels, and make its card."""
    from judgekit_judges.calibration.configured import bar_of
    from judgekit_judges.calibration.project import calibrate_project
    from judgekit_judges.calibration.recorded import calibrate_recorded
    from judgekit_judges.kinds.pass_fail import PassFail

    if recorded is None:
        if columns or bar:
            raise click.UsageError(
                "--column and --bar go with --recorded. In a config, set `label_columns` and `bar`."
            )
        return calibrate_project(config or "judgekit.toml", registry=registry, **settings)
    if config or any(settings[name] for name in ("only", "tuning", "fresh", "dry_run")):
        raise click.UsageError("--recorded calls no judge. Leave out the config and its options.")
    return calibrate_recorded(recorded, columns, bar=bar_of(bar, registry, PassFail()))
