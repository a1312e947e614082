"""A lock for a file that several processes append to."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from judgekit_core import CannotFinish
from judgekit_core.toolkit import cannot_write

WAIT_SECONDS = 60


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold an exclusive lock for `path`. Raises CannotFinish after a minute's wait."""
    from filelock import FileLock, Timeout

    try:
        real = path.resolve()
        real.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(real.with_name(f".{real.name}.lock"), timeout=WAIT_SECONDS):
            yield
    except Timeout:
        raise CannotFinish(
            f"{path}: another judgekit command has locked it. Wait for that one, or stop it."
        ) from None
    except OSError as error:
        raise cannot_write(path, error) from None
