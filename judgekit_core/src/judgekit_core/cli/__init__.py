"""The command line: a shell around commands that plugins supply."""

from judgekit_core.cli import options
from judgekit_core.cli.shell import main

__all__ = ["main", "options"]
