"""Finds the command, runs it, and turns errors into messages and exit codes."""

import atexit
import contextlib
import gc
import os
import sys
from typing import Any

import click

from judgekit_core.api.errors import CannotFinish, InputError, JudgekitError
from judgekit_core.plugins.registry import Registry

INTERRUPTED = 130


class Shell(click.Group):
    """Its commands come from the registry, which every command receives as `ctx.obj`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """The names of the commands that can be loaded."""
        working = []
        for name in _registry(ctx).names("commands"):
            with contextlib.suppress(InputError):  # `judgekit plugins` shows what is wrong
                self.get_command(ctx, name)
                working.append(name)
        return working

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        """The command with this name. Raises InputError if there is none."""
        command: click.Command = _registry(ctx).find("commands", cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command, and turn an error into a message and an exit code."""
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            message = "\nInterrupted. Finished model calls are cached for the next run."
            click.echo(message + self._how_to_resume(ctx), err=True)
            ctx.exit(INTERRUPTED)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except Exception as error:
            if os.environ.get("JUDGEKIT_TRACEBACK"):
                raise
            hint = self._how_to_resume(ctx) if isinstance(error, CannotFinish) else ""
            ctx.exit(_explain(error, hint))

    def _how_to_resume(self, ctx: click.Context) -> str:
        command = self.get_command(ctx, ctx.invoked_subcommand or "plugins")
        can_resume = any(option.name == "resume" for option in command.params)
        return " To keep the system's finished outputs too, add --resume." if can_resume else ""


def _registry(ctx: click.Context) -> Registry:
    if ctx.obj is None:
        ctx.obj = Registry.discover()
    registry: Registry = ctx.obj
    return registry


def _explain(error: Exception, hint: str) -> int:
    from judgekit_core.api.report import printable
    from judgekit_core.secrets import Redactor, describe

    if isinstance(error, JudgekitError):
        message, code = str(error), error.exit_code
    else:  # Python's own exit code would be 1, which here means "blocked"
        message, code = f"{describe(error)}. Set JUDGEKIT_TRACEBACK=1 to see where.", 3
    click.echo(f"Error: {printable(Redactor()(message))}{hint}", err=True)
    return code


@click.group(
    cls=Shell, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="judgekit-core", prog_name="judgekit")
def cli() -> None:
    """Can this judge be trusted, and should this change be blocked?

    Start with `judgekit init`, then `judgekit check`.

    \b
    Exit codes: 0 pass or warn; 1 blocked, judge refused or bias flagged;
    2 bad input or usage; 3 could not finish.
    """


def main() -> None:
    """The entry point of the `judgekit` command."""
    # Runs make millions of short-lived records and few cycles: collect garbage less often.
    gc.set_threshold(200_000)
    # Windows would write redirected output, such as `--json`, in its legacy code page.
    encoding = None if sys.stdout.isatty() else "utf-8"
    sys.stdout.reconfigure(encoding=encoding, errors="replace")  # type: ignore[union-attr]
    atexit.register(gc.freeze)  # and not at all on the way out
    cli(prog_name="judgekit")
