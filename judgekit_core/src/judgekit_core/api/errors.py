"""Errors whose message is meant for the user. Each kind has its exit code."""

from collections.abc import Iterable
from typing import Any


class JudgekitError(Exception):
    """An error that the user can fix. The message gives the cause and the remedy."""

    exit_code = 2


class InputError(JudgekitError, ValueError):
    """A bad file, setting or argument."""


class JudgeNotCalibrated(JudgekitError):
    """A judge was asked to score without a usable card."""

    exit_code = 1

    def __init__(self, message: str, report: Any = None) -> None:
        super().__init__(message)
        self.report = report
        """The `Report` of the card that was refused, or None."""


class CannotFinish(JudgekitError):
    """The work stopped early: a provider is down, the budget is spent or the disk is full."""

    exit_code = 3


class Unscored(Exception):
    """Raised by a system, grader or judge to leave one item unscored. The message is the reason."""


def unknown(what: str, name: object, valid: Iterable[str], where: str = "") -> InputError:
    """The error for a name that does not exist, with the names that do."""
    from difflib import get_close_matches

    names = sorted(valid)
    guess = "".join(f" Did you mean {n!r}?" for n in get_close_matches(str(name), names, 1))
    choices = f"Choose from: {', '.join(names)}." if names else "There are none to choose from."
    return InputError(f"{where and where + ': '}unknown {what} {name!r}.{guess} {choices}")
