"""`batch`: model calls at half price, submitted now and collected later."""

from typing import TYPE_CHECKING, Any

import click

from judgekit_core.toolkit import options, store_argument

if TYPE_CHECKING:
    from judgekit_core import Registry, Reportable


@click.group()
def batch() -> None:
    """Make model calls at half price, through batch APIs."""


@batch.command()
@options.config_argument
@options.metrics_option
@click.option("--regrade", metavar="RUN", help="Judge that run's stored outputs, not the system's.")
@options.harness_options
@options.reporting
@click.pass_obj
def submit(
    registry: "Registry",
    /,
    config: str,
    only: tuple[str, ...],
    regrade: str | None,
    **overrides: Any,
) -> "Reportable":
    """Submit the calls that `run` would make, except those in the cache."""
    from judgekit_core import load_config, load_run
    from judgekit_core.toolkit import Replay
    from judgekit_judges.providers.batches.submit import submit_batch

    project = load_config(config, registry)
    dataset = project.load_dataset()
    if not regrade:
        return submit_batch(project.harness(only, **overrides), dataset, project.build_system())
    replay = Replay.of(load_run(regrade))
    harness = project.harness(only, **overrides | {"repeats": replay.repeats})
    return submit_batch(harness, replay.covered(dataset), replay)


@batch.command()
@store_argument
@options.reporting
def collect(store: str) -> "Reportable":
    """Put finished batches' replies in the cache.

    Exits 3 while a batch is running, or if all of a batch's calls failed.
    """
    from judgekit_judges.providers.batches.collect import collect_batches

    return collect_batches(store)


@batch.command("list")
@store_argument
@options.reporting
def list_(store: str) -> "Reportable":
    """List the batches that were submitted."""
    from judgekit_judges.providers.batches.record import list_batches

    return list_batches(store)


@batch.command()
@click.argument("id")
@store_argument
@options.reporting
def forget(id: str, store: str) -> "Reportable":
    """Stop waiting for a batch, so that its calls can be submitted again."""
    from judgekit_judges.providers.batches.record import forget_batch

    return forget_batch(id, store)


@batch.command()
@click.argument("id")
@click.argument("provider_id")
@store_argument
@options.reporting
def confirm(id: str, provider_id: str, store: str) -> "Reportable":
    """Give an unconfirmed batch the id that its provider shows."""
    from judgekit_judges.providers.batches.record import confirm_batch

    return confirm_batch(id, provider_id, store)
