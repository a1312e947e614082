"""`github`: the steps of the composite action and the reusable workflow."""

from typing import TYPE_CHECKING

import click

from judgekit_core.toolkit import options

if TYPE_CHECKING:
    from judgekit_core import Registry, Report

store_option = click.option(
    "--store", default="", metavar="DIR", help="The store's folder [default: the config's]."
)


@click.group()
def github() -> None:
    """Run the steps of a GitHub Actions job."""


@github.command()
@options.config_argument
@store_option
@click.pass_obj
def plan(registry: "Registry", /, config: str, store: str) -> None:
    """Write the cache's path and keys as step outputs."""
    from judgekit_stats.workflow.github import Job, plan_job

    plan_job(Job.current(config), store, registry)


@github.command()
@options.config_argument
@store_option
@click.option("--baseline", default="", metavar="RUN", help="The baseline [default: the config's].")
@click.option(
    "--deterministic-metrics", "names", default="", metavar="'A B'",
    help="The metrics that run when no judge does [default: all but the judged ones].",
)  # fmt: skip
@options.reporting
@click.pass_obj
def check(registry: "Registry", /, config: str, store: str, baseline: str, names: str) -> "Report":
    """Run `check` against the base branch's baseline."""
    from judgekit_stats.workflow.github import Job, check_job

    return check_job(Job.current(config), store, baseline, names.split(), registry)


@github.command()
@options.config_argument
def publish(config: str) -> None:
    """Put the report in the job summary and a pull-request comment."""
    from judgekit_stats.workflow.github import Job, publish_report

    publish_report(Job.current(config))
