"""`import`."""

from typing import TYPE_CHECKING, Any

import click

from judgekit_core.toolkit import options

if TYPE_CHECKING:
    from judgekit_core import Registry, Report


@click.command("import")
@click.argument("file")
@click.option("--out", metavar="RUN", required=True, help="Where to save the run.")
@click.option("--tool", metavar="NAME", help="The importer [default: detected from FILE].")
@options.settings_option
@click.option(
    "--lower-is-better", multiple=True, metavar="METRIC", help="A metric where lower is better."
)
@options.reporting
@click.pass_obj
def import_(registry: "Registry", /, file: str, out: str, **choices: Any) -> "Report":
    """Read another tool's results as a run.

    FILE is from Inspect, promptfoo or lm-evaluation-harness. If it compares several prompts or
    providers, each gets its own run, as in RUN-v1.jsonl.
    """
    import shlex

    from judgekit_core import Report, Text
    from judgekit_stats.workflow.importers.dispatch import import_runs

    runs = import_runs(file, out, registry=registry, **choices)
    reports, paths = [run.report(registry) for run in runs], [str(run.path) for run in runs]
    if len(runs) == 1:
        return reports[0]
    summary = (
        f"{file} holds {len(runs)} systems, so each has its own run: {', '.join(paths)}.\n"
        f"Next: judgekit gate {shlex.join(paths[:2])}"
    )
    blocks = [block for report in reports for block in (Text(report.summary), *report.blocks)]
    return Report("Import", None, summary, blocks, {"runs": [report.data for report in reports]})
