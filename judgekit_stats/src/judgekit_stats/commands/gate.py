"""`compare`, `gate` and `report`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from judgekit_core.toolkit import options

if TYPE_CHECKING:
    from judgekit_core import Registry
    from judgekit_stats.comparing.comparison import Comparison
    from judgekit_stats.gates.policy import Policy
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


policy_options = options.options(
    _limit_option("--min", "A floor for the candidate's score."),
    _limit_option("--max", "A ceiling, where lower is better."),
    _limit_option("--max-drop", "The drop that matters [default: 0.03]."),
    _limit_option("--max-unscored", "The most that may be unscored [default: 0.02]."),
    click.option("--gate", "use", metavar="NAME", help="Another registered gate."),
    options.settings_option,
)
"""They arrive as keyword arguments for `gate_settings`."""
shared_option = click.option(
    "--shared", is_flag=True, help="Compare the items that both sides have."
)
reading_options = options.options(
    options.metrics_option,
    click.option(
        "--lower-is-better", multiple=True, metavar="METRIC", help="In a table, that is `score`."
    ),
    options.columns_option,
    click.option("--config", metavar="FILE", help="Take [gate] and `stats` from this config."),
)
pairing_options = options.options(
    reading_options,
    shared_option,
    click.option("--stats", metavar="NAME", help="The stats backend for the intervals."),
)


def gate_settings(named: dict[str, Any]) -> dict[str, Any]:
    """Takes the values of `policy_options` out of a command's arguments."""
    given = {
        name: named.pop(name, None) for name in ("min", "max", "max_drop", "max_unscored", "use")
    }
    settings: dict[str, Any] = named.pop("settings", {})
    return settings | {name: value for name, value in given.items() if value is not None}


def _compared(
    registry: "Registry", baseline: str, candidate: str, named: dict[str, Any]
) -> "tuple[Comparison, Policy]":
    from judgekit_stats.comparing import pairing
    from judgekit_stats.gates.policy import read_policy

    config, only, stats = named.pop("config"), named.pop("only"), named.pop("stats")
    if config:
        from judgekit_core import load_config

        config = load_config(config, registry)
    policy = read_policy(config, gate_settings(named), registry, only)
    comparison = pairing.compare(
        baseline,
        candidate,
        metrics=only,
        composites=policy.composites,
        stats=stats or (config and config.stats),
        registry=registry,
        **named,
    )
    return comparison, policy


@click.command()
@click.argument("baseline")
@click.argument("candidate")
@pairing_options
@options.reporting
@click.pass_obj
def compare(registry: "Registry", /, baseline: str, candidate: str, **named: Any) -> "Comparison":
    """Show how two runs differ, by metric, slice and item.

    Each is a run file, or a table of `id`, `score` and, if you like, `slice` and `cluster`.
    """
    return _compared(registry, baseline, candidate, named)[0]


@click.command()
@click.argument("baseline")
@click.argument("candidate")
@policy_options
@pairing_options
@options.reporting
@click.pass_obj
def gate(registry: "Registry", /, baseline: str, candidate: str, **named: Any) -> "GateResult":
    """Decide whether a candidate run is blocked.

    Each is a run file, or a table of `id`, `score` and, if you like, `slice` and `cluster`.
    """
    comparison, policy = _compared(registry, baseline, candidate, named)
    return policy.apply(comparison)


@click.command()
@click.argument("run")
@click.argument("candidate", required=False)
@click.option(
    "--out", "--report-html", default="report.html", show_default=True, metavar="FILE",
    callback=options.report_path, help="The page to write. A name that ends in .md gets Markdown.",
)  # fmt: skip
@policy_options
@pairing_options
@click.pass_obj
def report(
    registry: "Registry", /, run: str, candidate: str | None, out: str, **named: Any
) -> None:
    """Write a run or a comparison as an HTML page.

    With a CANDIDATE, RUN is its baseline, and the page has the gate's verdict.
    """
    from judgekit_core import load_run
    from judgekit_core.toolkit import save_report

    if candidate:
        comparison, policy = _compared(registry, run, candidate, named)
        draft = any(scores.trust == "draft" for scores in comparison.metrics.values())
        page = (comparison if draft else policy.apply(comparison)).report()
    else:
        page = load_run(run).report(registry, named["stats"] or "default")
    save_report(out, page.markdown() if out.endswith(".md") else page.html())
    click.echo(f"Wrote {out}.")
