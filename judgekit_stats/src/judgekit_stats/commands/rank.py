"""`rank`."""

from typing import TYPE_CHECKING, Any

import click

from judgekit_core.toolkit import options
from judgekit_stats.commands.gate import declared_scales, scale_options

if TYPE_CHECKING:
    from judgekit_core import Registry, Reportable

FOR_FILES = ("lower_is_better", "columns", "shared", "kind", "unit", "percentile")


@click.command()
@click.argument("sources", nargs=-1, metavar="[CONFIG | RUN RUN...]")
@click.option("--by", metavar="METRIC", help="Rank on this [default: the mean of the metrics].")
@options.metrics_option
@click.option(
    "--max-unscored", type=float, help="The maximum share of unscored items [default: 0.02]."
)
@click.option("--stop-early", is_flag=True, help="Stop running a variant once it has clearly lost.")
@options.dry_run_option
@click.option("--fresh", is_flag=True, help="Reuse no output and no verdict.")
@click.option("--resume", is_flag=True, help="Reuse the outputs of an interrupted run.")
@options.harness_options
@click.option(
    "--lower-is-better",
    multiple=True,
    metavar="METRIC",
    help="A metric where lower is better. For a score table, give `score`.",
)
@options.columns_option
@scale_options
@click.option("--shared", is_flag=True, help="Rank on the items that all the runs have.")
@options.reporting
@click.pass_obj
def rank(registry: "Registry", /, sources: tuple[str, ...], **named: Any) -> "Reportable":
    """Find the best variant, those tied with it, and the cheapest.

    Runs the config's [variants]. Or give two or more run files, or tables of `id` and `score`.
    """
    from judgekit_stats.workflow import rank as ranking

    common = {key: named.pop(key) for key in ("by", "max_unscored", "only")}
    for_files = {key: named.pop(key) for key in FOR_FILES}
    are_files = len(sources) > 1
    for key, value in (named if are_files else for_files).items():
        if value is not None and value is not False and value not in ((), {}):
            option = f"--{key.replace('_', '-').removesuffix('s' * (key == 'columns'))}"
            raise click.UsageError(f"{option} is for {'a config' if are_files else 'run files'}.")
    if are_files:
        for_files |= common
        for_files["scales"] = declared_scales(for_files)
        metrics = for_files.pop("only")
        return ranking.rank_runs(sources, metrics=metrics, registry=registry, **for_files)
    if sources and sources[0].lower().endswith((".csv", ".tsv", ".json", ".jsonl", ".xlsx")):
        raise click.UsageError("give two or more runs or score tables, or one config.")
    job = ranking.dry_rank if named.pop("dry_run") else ranking.rank
    config = sources[0] if sources else "judgekit.toml"
    return job(config, metrics=common.pop("only"), registry=registry, **common, **named)
