"""Core's own systems and commands, which come through the same hooks as anyone's."""

from judgekit_core.api.hooks import hookimpl

JUDGEKIT_API = 1


@hookimpl
def register_systems() -> dict[str, str]:
    return {
        "python": "judgekit_core.engine.systems.function:python",
        "command": "judgekit_core.engine.systems.command:command",
        "http": "judgekit_core.engine.systems.http:Http",
    }


@hookimpl
def register_commands() -> dict[str, str]:
    return {
        "init": "judgekit_core.cli.commands.init:init",
        "run": "judgekit_core.cli.commands.run:run",
        "grade": "judgekit_core.cli.commands.run:grade",
        "runs": "judgekit_core.cli.commands.store:runs",
        "cache": "judgekit_core.cli.commands.store:cache",
        "plugins": "judgekit_core.cli.commands.plugins:plugins",
    }
