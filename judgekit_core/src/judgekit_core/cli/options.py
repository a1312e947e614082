"""Options and output that commands share. Plugins' commands may use them too."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from judgekit_core.api.errors import JudgekitError, JudgeNotCalibrated

if TYPE_CHECKING:
    from judgekit_core.render.report import Report, Reportable

Command = Callable[..., Any]


def options(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several click decorators as one."""
    return lambda command: functools.reduce(lambda c, add: add(c), reversed(decorators), command)


def pairs(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    """A click callback for repeated `KEY=VALUE` options."""
    found: dict[str, str] = {}
    for key, equals, value in (pair.partition("=") for pair in given):
        if not equals:
            raise click.BadParameter(f"write {key!r} as KEY=VALUE.")
        if found.setdefault(key.strip(), value) != value:
            raise click.BadParameter(f'{key} is given twice. Give it once, a list as ["a", "b"].')
    return found


def report_path(_: click.Context, __: click.Parameter, path: str | None) -> str | None:
    """A click callback, so that a bad path is refused before any work."""
    if path:
        from judgekit_core.render.saving import check_replaceable

        check_replaceable(path)
    return path


def _settings(ctx: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, Any]:
    from judgekit_core.plugins.settings import Argument

    return {key: Argument(value) for key, value in pairs(ctx, option, given).items()}


def _log(_: click.Context, __: click.Parameter, form: Any) -> Any:
    from judgekit_core.logs import event_log

    return form and event_log(form)


def _not_a_table(_: click.Context, __: click.Parameter, config: str | None) -> str | None:
    if config and config.lower().endswith((".csv", ".tsv", ".json", ".jsonl", ".xlsx")):
        raise click.UsageError(f"{config} is not a config. For recorded verdicts, use --recorded.")
    return config


config_argument = click.argument("config", default="judgekit.toml")
"""The config file, or its folder."""
config_or_recorded_argument = click.argument("config", required=False, callback=_not_a_table)
columns_option = click.option(
    "--column", "columns", multiple=True, callback=pairs, metavar="OURS=YOURS",
    help="Map a judgekit field to one of your columns, as in input=Question.",
)  # fmt: skip
settings_option = click.option(
    "--set", "settings", multiple=True, callback=_settings, metavar="KEY=VALUE",
    help="A setting; repeat it for more.",
)  # fmt: skip
log_option = click.option(
    "--log",
    type=click.Choice(["json", "text"]),
    callback=_log,
    help="Log events to standard error.",
)
metrics_option = click.option(
    "--metric", "only", multiple=True, metavar="NAME", help="Only this metric; repeat it for more."
)
name_option = click.option("--name", help="A name for the run, to use in place of its file.")
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Estimate calls, tokens and dollars without making any call."
)
session_options = options(
    click.option("--concurrency", type=int, help="Items in progress at once."),
    click.option("--max-calls", type=click.IntRange(0), help="Budget in model calls."),
    click.option("--max-dollars", type=click.FloatRange(0), help="Budget in dollars."),
    log_option,
)
"""Options whose values can be passed to `Config.session` as keyword arguments."""
harness_options = options(
    click.option("--repeats", type=int, help="Tries for each item."), session_options
)
"""Options whose values can be passed to `Config.harness` as keyword arguments."""


def reporting(command: Callable[..., "Report | Reportable"]) -> Command:
    """Make a command of a function that returns a report: print it, and set the exit code."""

    @functools.wraps(command)
    def run(*arguments: Any, as_json: bool, **named: Any) -> None:
        from judgekit_core.render.report import Report

        files = {form: named.pop(f"report_{form}") for form in ("markdown", "html", "junit")}
        try:
            # Whatever a system or a plugin prints must not end up in the results.
            with contextlib.redirect_stdout(sys.stderr):
                result = command(*arguments, **named)
                report = result if isinstance(result, Report) else result.report()
        except JudgeNotCalibrated as refusal:
            card = [refusal.report] if refusal.report else []
            data = {"error": str(refusal), "card": refusal.report and refusal.report.data}
            report = Report("Judge refused", "fail", str(refusal), card, data)
        except JudgekitError as error:
            if as_json:
                _emit(Report("", data={"status": "error", "error": str(error)}), True, {})
            raise
        _emit(report, as_json, files)
        click.get_current_context().exit(report.exit_code)

    file_option = functools.partial(click.option, metavar="FILE", callback=report_path)
    return options(
        click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
        file_option("--report-md", "report_markdown", help="Also write Markdown."),
        file_option("--report-html", help="Also write an HTML page."),
        file_option("--report-junit", help="Also write JUnit XML."),
    )(run)


def _emit(report: "Report", as_json: bool, files: dict[str, str | None]) -> None:
    from judgekit_core.render.saving import save_report
    from judgekit_core.secrets import Redactor

    redact = Redactor()
    if as_json:
        text = report.json()
    else:
        from judgekit_core.render.terminal import to_text

        text = to_text(report, styled=True)
    try:
        click.echo(redact(text), color=True)
    except BrokenPipeError:  # as under `| head`: the files and the exit code still count
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    for form, path in files.items():
        if path:
            save_report(path, getattr(report, form)())
    for source, problem in click.get_current_context().obj.plugins.broken.items():
        click.echo(redact(f"Warning: the plugin {source} is broken: {problem}"), err=True)
