"""Optional structured logs of a run's events."""

import sys
from typing import Any, Literal, TextIO


def event_log(form: Literal["json", "text"] = "json", stream: TextIO | None = None) -> Any:
    """A structlog logger for `Harness(log=...)`. It leaves structlog's global settings alone."""
    import structlog

    stream = stream or sys.stderr
    renderer: Any = (
        structlog.processors.JSONRenderer(default=str)
        if form == "json"
        else structlog.dev.ConsoleRenderer(colors=stream.isatty())
    )
    stamp = structlog.processors.TimeStamper(fmt="iso")
    return structlog.wrap_logger(structlog.PrintLogger(stream), processors=[stamp, renderer])
