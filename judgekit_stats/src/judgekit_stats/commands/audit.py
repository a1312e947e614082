"""`audit`."""

from typing import TYPE_CHECKING, Any

import click

from judgekit_core.toolkit import options
from judgekit_stats.commands.gate import (
    declared_scales,
    gate_settings,
    policy_options,
    reading_options,
    scale_options,
)

if TYPE_CHECKING:
    from judgekit_core import Registry
    from judgekit_stats.auditing.findings import Audit


@click.command()
@click.argument("runs", nargs=-1)
@click.option(
    "--drop",
    default=0.05,
    show_default=True,
    help="Report how many items detect a drop of this size.",
)
@click.option(
    "--drop-in",
    metavar="METRIC",
    help="The metric in which to simulate drops [default: the first].",
)
@click.option("--rechecks", type=int, help="Further tries where the two sides disagree.")
@click.option("--reruns", type=int, help="Simulated reruns [default: 10,000, fewer if large].")
@click.option("--seed", type=click.IntRange(0), default=0, help="The simulation's seed.")
@policy_options
@reading_options
@scale_options
@options.harness_options
@options.reporting
@click.pass_obj
def audit(registry: "Registry", /, runs: tuple[str, ...], **named: Any) -> "Audit":
    """Measure a gate's false blocks and power on your own data.

    RUNS are several runs or tables from one system, or one run made with --repeats. Given a
    config instead, or nothing, it runs that config's system four times.
    """
    from judgekit_stats.auditing.audit import audit

    settings = gate_settings(named)
    settings["scales"] = declared_scales(named)
    given = runs or named["config"] or "judgekit.toml"
    return audit(given, metrics=named.pop("only"), registry=registry, **named | settings)
