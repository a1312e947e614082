"""`check`."""

from typing import TYPE_CHECKING, Any

import click

from judgekit_core.toolkit import options
from judgekit_stats.commands.gate import gate_settings, labels_option, policy_options

if TYPE_CHECKING:
    from judgekit_core import Registry, Reportable


@click.command()
@options.config_argument
@click.option(
    "--baseline", metavar="RUN", help="The run to compare with, in place of the config's."
)
@click.option("--save-baseline", is_flag=True, help="Accept this run as the baseline.")
@click.option("--out", metavar="RUN", help="Where to save the run [default: the store].")
@options.name_option
@options.dry_run_option
@click.option(
    "--rechecks", type=int, help="Rounds of further tries for a flaky system; 0 for none."
)
@click.option(
    "--stop-early/--no-stop-early", default=None, help="Stop once the verdict is settled."
)
@options.metrics_option
@click.option("--fresh", is_flag=True, help="Reuse no output and no verdict.")
@click.option("--resume", is_flag=True, help="Reuse the outputs of an interrupted run.")
@click.option("--shared", is_flag=True, hidden=True, expose_value=False)  # always so
@policy_options
@labels_option
@options.harness_options
@options.reporting
@click.pass_obj
def check(
    registry: "Registry", /, config: str, only: tuple[str, ...], dry_run: bool, **named: Any
) -> "Reportable":
    """Say whether a change is blocked: run, compare and gate.

    A judge with labels and no matching card is calibrated first. If a grader or an item has
    changed, the baseline's stored outputs are graded again.
    """
    from judgekit_stats.workflow import check as checking

    settings = gate_settings(named)
    job = checking.dry_check if dry_run else checking.check
    return job(config, metrics=only, registry=registry, **named | settings)
