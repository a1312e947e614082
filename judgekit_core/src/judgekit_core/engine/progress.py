"""The progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(total: int, wanted: bool | None) -> Iterator[Callable[..., None]]:
    """Yields a function to call for each item, or with a count. None shows it on a terminal."""
    if not (sys.stderr.isatty() if wanted is None else wanted):
        yield lambda count=1: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("Grading", total=total)
        done, step = 0, total // 1000 + 1

        def advance(count: int = 1) -> None:
            nonlocal done
            done += count
            if done % step < count:
                bar.update(task, completed=done)

        yield advance
