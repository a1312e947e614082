"""`run` and `grade`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judgekit_core.cli import options

if TYPE_CHECKING:
    from judgekit_core.api.protocols import System
    from judgekit_core.plugins.registry import Registry
    from judgekit_core.render.report import Report
    from judgekit_core.storage.run import Run

out_option = click.option(
    "--out", metavar="RUN", help="Where to save the run [default: the store]."
)


@click.command()
@options.config_argument
@out_option
@options.name_option
@options.metrics_option
@options.dry_run_option
@click.option("--regrade", metavar="RUN", help="Grade that run's stored outputs, not the system's.")
@click.option("--fresh", is_flag=True, help="Reuse no output and no verdict.")
@click.option("--resume", is_flag=True, help="Reuse the outputs of an interrupted run.")
@options.harness_options
@options.reporting
@click.pass_obj
def run(
    registry: "Registry",
    /,
    config: str,
    out: str | None,
    only: tuple[str, ...],
    dry_run: bool,
    regrade: str | None,
    **overrides: Any,
) -> "Report":
    """Run the system over the dataset and grade it."""
    import attrs

    from judgekit_core.api.report import Text
    from judgekit_core.config import load_config
    from judgekit_core.engine.systems.replay import Replay
    from judgekit_core.storage.history import locate_run
    from judgekit_core.storage.runfile import load_run

    project = load_config(config, registry)
    dataset = project.load_dataset()
    system: System | None
    notes, replay = [], None
    regrade = regrade and str(locate_run(regrade, project.store))
    in_place = bool(regrade and out and Path(out).resolve() == Path(regrade).resolve())
    if regrade:
        if only and in_place:
            raise click.UsageError(f"--metric would erase the other scores in {out}. Leave it out.")
        system = replay = Replay.of(load_run(regrade))
        dataset = replay.covered(dataset)
        if left := replay.left_out(dataset):
            notes.append(Text(left, "warn"))
        overrides["repeats"] = replay.repeats
    else:
        system = project.build_system()
    harness = project.harness(only, **overrides)
    if dry_run:
        return harness.dry_run(dataset, system).report()
    done = harness.run(dataset, system, out=None if in_place else out)
    report = _report(
        replay.replaced_by(done) if replay and in_place else done, registry, project.stats
    )
    return attrs.evolve(report, blocks=[*notes, *report.blocks])


@click.command()
@click.argument("data")
@click.option("--grader", "name", required=True, help="The grader, which also names the metric.")
@options.settings_option
@options.columns_option
@click.option("--sheet", help="The sheet to read, in a workbook that has several.")
@click.option("--encoding", help="A CSV file's encoding [default: detected].")
@out_option
@click.option("--name", "run_name", help="A name for the run, to use in place of its file.")
@options.log_option
@options.reporting
@click.pass_obj
def grade(
    registry: "Registry",
    /,
    data: str,
    name: str,
    settings: dict[str, Any],
    columns: dict[str, str],
    sheet: str | None,
    encoding: str | None,
    out: str | None,
    run_name: str | None,
    log: Any,
) -> "Report":
    """Grade recorded outputs, with no config."""
    from judgekit_core.api.errors import InputError
    from judgekit_core.dataset import load_dataset
    from judgekit_core.engine.harness import Harness

    if name in registry.names("judges"):
        raise InputError(
            f"{name!r} is a judge, and needs a card. Put it in a config with its labels."
        )
    metrics = {name: registry.build("graders", name, settings)}
    harness = Harness(metrics, name=run_name, registry=registry, log=log)
    dataset = load_dataset(data, columns, sheet=sheet, encoding=encoding)
    return _report(harness.run(dataset, out=out), registry)


def _report(run: "Run", registry: "Registry", stats: str = "default") -> "Report":
    """The run's report. One that scored no item at all is unfinished, which is exit code 3."""
    import attrs

    report = run.report(registry, stats)
    if any(score is not None for scores in run.columns.scores.values() for score in scores):
        return report
    return attrs.evolve(
        report, summary=f"No item could be scored. {report.summary}", finished=False
    )
