"""`compare`, `gate` and `report`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from judgekit_core.toolkit import options

if TYPE_CHECKING:
    from judgekit_core import Registry, Scale
    from judgekit_stats.comparing.comparison import Comparison
    from judgekit_stats.gates.result import GateResult


def _limit(_: click.Context, __: click.Parameter, given: Sequence[str]) -> Any:
    try:
        limits = {m.strip(): float(value) for m, _, value in (g.rpartition("=") for g in given)}
    except ValueError:
        raise click.BadParameter("write a number, as in 0.9, or METRIC=0.9.") from None
    if "" in limits and len(given) > 1:
        raise click.BadParameter("give one number for every metric, or METRIC=NUMBER for each.")
    return limits.get("", limits or None)


def _limit_option(name: str, text: str) -> Any:
    return click.option(name, multiple=True, callback=_limit, metavar="[METRIC=]N", help=text)


def _scale_option(name: str, value: str, text: str) -> Any:
    return click.option(name, multiple=True, metavar=f"[METRIC=]{value}", help=text)


def declared_scales(named: dict[str, Any]) -> "dict[str, Scale]":
    """Remove the scale options from a command's arguments, and return them by metric."""
    from judgekit_core import Scale
    from judgekit_stats.comparing.paired import SECONDS

    declared: dict[str, dict[str, Any]] = {}
    for key in ("kind", "unit", "percentile"):
        for metric, _, value in (given.rpartition("=") for given in named.pop(key)):
            metric = metric or (named["only"][0] if len(named["only"]) == 1 else "score")
            declared.setdefault(metric, {"kind": "quantity"})[key] = value
    try:
        for keys in declared.values():
            if "percentile" in keys:
                keys["percentile"] = click.FloatRange(0, 100, True, True)(keys["percentile"])
        scales = {metric: Scale(**keys) for metric, keys in declared.items()}
    except ValueError:
        raise click.UsageError("--kind is pass_fail, share, rating or quantity.") from None
    named["lower_is_better"] += tuple(m for m, s in scales.items() if s.unit in {*SECONDS, "USD"})
    return scales


policy_options = options.options(
    _limit_option("--min", "A floor for the candidate's score."),
    _limit_option("--max", "A ceiling, where lower is better."),
    _limit_option("--max-drop", "The margin [default: 0.03 for a rate]."),
    _limit_option("--max-unscored", "The maximum share of unscored items [default: 0.02]."),
    click.option("--gate", "use", metavar="NAME", help="Another registered gate."),
    options.settings_option,
)
"""Their values arrive as keyword arguments, which `gate_settings` collects."""
labels_option = click.option(
    "--labels", metavar="FILE",
    help="People's labels of this comparison [default: the project's comparison-labels.jsonl].",
)  # fmt: skip
reading_options = options.options(
    options.metrics_option,
    click.option(
        "--lower-is-better",
        multiple=True,
        metavar="METRIC",
        help="A metric where lower is better. For a score table, give `score`.",
    ),
    options.columns_option,
    click.option("--config", metavar="FILE", help="Take [gate] and `stats` from this config."),
)
scale_options = options.options(
    _scale_option("--kind", "KIND", "What the scores are: pass_fail, share, rating or quantity."),
    _scale_option("--unit", "UNIT", "A quantity's unit. With a time or USD, lower is better."),
    _scale_option("--percentile", "N", "Gate a quantity on this percentile, not on its mean."),
)
pairing_options = options.options(
    reading_options,
    scale_options,
    click.option(
        "--higher-is-better",
        is_flag=True,
        help="Declare that higher is better, where nothing says so.",
    ),
    click.option("--no-config", is_flag=True, help="Ignore a judgekit.toml that is nearby."),
    click.option("--shared", is_flag=True, help="Compare the items that both sides have."),
    click.option("--stats", metavar="NAME", help="The stats backend for the intervals."),
)


def gate_settings(named: dict[str, Any]) -> dict[str, Any]:
    """Remove the values of `policy_options` from a command's arguments, and return them."""
    given = {
        name: named.pop(name, None) for name in ("min", "max", "max_drop", "max_unscored", "use")
    }
    settings: dict[str, Any] = named.pop("settings", {})
    return settings | {name: value for name, value in given.items() if value is not None}


def _arguments(registry: "Registry", named: dict[str, Any]) -> dict[str, Any]:
    """A command's options as keyword arguments for `gate_runs`."""
    config, ignore = named.pop("config"), named.pop("no_config")
    if config and ignore:
        raise click.UsageError("give --config or --no-config, not both.")
    if (higher := named.pop("higher_is_better")) and named["lower_is_better"]:
        raise click.UsageError("give --lower-is-better or --higher-is-better, not both.")
    settings = gate_settings(named) | {"scales": declared_scales(named)}
    settings |= {"lower_is_better": False} if higher else {}
    settings |= {"config": config or not ignore, "metrics": named.pop("only")}
    return named | settings | {"registry": registry}


@click.command()
@click.argument("baseline")
@click.argument("candidate")
@pairing_options
@options.reporting
@click.pass_obj
def compare(registry: "Registry", /, baseline: str, candidate: str, **named: Any) -> "Comparison":
    """Show how two runs differ, by metric, slice and item.

    Each is a run file, or a table of `id`, `score` and optionally `slice` and `cluster`.
    """
    from judgekit_stats.workflow.saved_runs import compare_runs

    return compare_runs(baseline, candidate, **_arguments(registry, named))


@click.command()
@click.argument("baseline")
@click.argument("candidate")
@policy_options
@labels_option
@pairing_options
@options.reporting
@click.pass_obj
def gate(registry: "Registry", /, baseline: str, candidate: str, **named: Any) -> "GateResult":
    """Decide whether a candidate run is blocked.

    Each is a run file, or a table of `id`, `score` and optionally `slice` and `cluster`. A
    judgekit.toml beside them, or in the current folder, supplies the policy.
    """
    from judgekit_stats.workflow.saved_runs import gate_runs

    return gate_runs(baseline, candidate, **_arguments(registry, named))


@click.command()
@click.argument("run")
@click.argument("candidate", required=False)
@click.option(
    "--out", "--report-html", default="report.html", show_default=True, metavar="FILE",
    callback=options.report_path, help="The page to write. A name that ends in .md gets Markdown.",
)  # fmt: skip
@policy_options
@labels_option
@pairing_options
@click.pass_obj
def report(
    registry: "Registry", /, run: str, candidate: str | None, out: str, **named: Any
) -> None:
    """Write a run or a comparison as an HTML page.

    With a CANDIDATE, RUN is its baseline, and the page has the verdict that `gate` gives.
    """
    from judgekit_core import JudgeNotCalibrated, load_run
    from judgekit_core.toolkit import save_report
    from judgekit_stats.workflow.saved_runs import compare_runs, gate_runs

    if candidate:
        arguments = _arguments(registry, named)
        try:
            page = gate_runs(run, candidate, **arguments).report()
        except JudgeNotCalibrated:  # drafts have figures to show, but no verdict
            page = compare_runs(run, candidate, **arguments).report()
    else:
        page = load_run(run).report(registry, named["stats"] or "default")
    save_report(out, page.markdown() if out.endswith(".md") else page.html())
    click.echo(f"Wrote {out}." + (f" Gate: {page.status.upper()}" if page.status else ""))
